//! `steer`.

use anyhow::Result;
use clap::Args;
use lanes_client::{Client, fresh_id, text};
use lanes_proto::v1::{Environment, State, SteerRequest, SteerResponse, Steered};

use super::args::TaskArg;
use super::context::Context;
use super::exit::Exit;
use super::prompt;

/// Put words into the running turn, without stopping it or its tools
#[derive(Args)]
#[command(after_help = "\
Example:
  lanes steer docs 'Leave the README alone'

Where the harness cannot take them, or no turn runs, they become the next turn. It says which. \
It exits 1 if the lane ended just as they were sent, so that nobody knows whether they arrived.")]
pub struct Steer {
    #[command(flatten)]
    task: TaskArg,
    /// What to say, or - to read it from standard input
    prompt: String,
    /// Make the command safe to repeat: the same id and words are sent once
    #[arg(long, value_name = "ID")]
    request_id: Option<String>,
}

impl Steer {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let request = SteerRequest {
            task: self.task.task,
            text: prompt::read(&self.prompt, &[])?.text,
            environment: Some(Environment::current()),
            request_id: self.request_id.unwrap_or_else(fresh_id),
        };
        let response = cx.scheduler.call_traced(Client::steer, request).await?;
        cx.print(&response, said);
        Ok(if response.steered() == Steered::Unknown { Exit::Failed } else { Exit::Done })
    }
}

fn said(response: &SteerResponse) -> String {
    let name = response.task.as_ref().map(|task| text::inline(&task.name)).unwrap_or_default();
    let turn = response.turn.clone().unwrap_or_default();
    let seq = turn.seq;
    match response.steered() {
        Steered::IntoTurn if turn.state() == State::Queued => {
            format!("{name}: it is parked, so that goes with its continuation, turn {seq}")
        }
        Steered::IntoTurn => format!("{name}: steered turn {seq}"),
        Steered::NextTurn => {
            let wait = text::sentence(&text::inline(&turn.waiting_detail));
            let wait = if turn.waiting_detail.is_empty() { "" } else { &wait };
            format!(
                "{name}: no running turn could take that, so it is the next turn, {seq}. {wait}"
            )
            .trim_end()
            .to_owned()
        }
        _ => format!(
            "{name}: turn {seq} ended as that was sent. It may have arrived, so it is not sent again."
        ),
    }
}
