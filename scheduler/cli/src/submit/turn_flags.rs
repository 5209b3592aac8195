//! The flags that say how a turn is queued, and whether and how it is followed.

use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;
use clap::Args;
use lanes_client::{fresh_id, text, wording};
use lanes_proto::v1::{GetResultRequest, State, SubmitResponse, Task, Turn, TurnResult};
use prost_types::Duration;

use crate::context::{Context, detachable};
use crate::course::Course;
use crate::exit::Exit;
use crate::follow::{self, View};
use crate::{args, output, read};

#[derive(Args)]
pub struct TurnFlags {
    /// Return once the request is stored, and print the task's name
    #[arg(short, long)]
    detach: bool,
    /// Print the final message alone
    #[arg(short, long)]
    quiet: bool,
    /// Attach an image or a document (repeatable)
    #[arg(long = "file", value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Make the command safe to repeat: the same id gives the first turn, or refuses other content
    #[arg(long, value_name = "ID")]
    request_id: Option<String>,
    /// Cancel the turn if it is still queued after this long; 0 for no limit
    #[arg(long, value_name = "DURATION", value_parser = args::duration)]
    pub ttl: Option<Duration>,
}

impl TurnFlags {
    /// There is always one, so that a request whose connection breaks can be sent again.
    pub fn request_id(&self) -> String {
        self.request_id.clone().unwrap_or_else(fresh_id)
    }

    /// Queues a turn by the given call, and follows it unless told not to.
    pub async fn queue(
        &self,
        cx: &mut Context,
        call: impl AsyncFnOnce(&mut Context) -> Result<SubmitResponse>,
    ) -> Result<Exit> {
        let mut stored = None;
        let began = SystemTime::now();
        let exit = detachable(async {
            let response = call(cx).await?;
            for remark in &response.remarks {
                output::remark(text::clean(remark));
            }
            if self.detach || cx.home.is_inside_lane() {
                self.leave(cx, &response);
                return Ok(Exit::Done);
            }
            let task = stored.insert(response.task.unwrap_or_default());
            self.stay(cx, task, response.turn.unwrap_or_default().seq, began).await
        })
        .await?;
        match (exit, stored) {
            (Exit::Detached, Some(task)) => follow::say_detached(&task),
            (Exit::Detached, None) => output::remark("`lanes ls` shows whether it was stored."),
            _ => {}
        }
        Ok(exit)
    }

    fn leave(&self, cx: &Context, response: &SubmitResponse) {
        let name = response.task.as_ref().map(|task| task.name.as_str()).unwrap_or_default();
        let sets_up = response.task.as_ref().is_some_and(|task| task.state() == State::SettingUp);
        cx.print(response, |_| text::inline(name));
        if cx.home.is_inside_lane() {
            output::remark(wording::END_YOUR_TURN);
        } else if let Some(turn) = response.turn.as_ref().filter(|_| !cx.json && !self.quiet)
            && (response.repeated
                || turn.state() == State::Failed
                || (turn.state() == State::Queued && !sets_up))
        {
            output::remark(wording::outcome(name, turn));
        }
    }

    async fn stay(
        &self,
        cx: &mut Context,
        task: &Task,
        seq: u32,
        began: SystemTime,
    ) -> Result<Exit> {
        let result_only = self.quiet || cx.json;
        let view = if result_only { View::Nothing } else { View::Text };
        let mut course = Course::new(task, view, began);
        let turn = course.follow_turn(cx, seq).await?;
        let exit = course.conclude(cx, &turn).await?;
        if result_only {
            print_result(cx, task, &turn).await?;
        }
        if follow::was_shut_down(&turn) {
            return Ok(exit);
        }
        if console::user_attended_stderr() {
            match course.outcome() {
                Some(task) => cx.opened_task(task).await,
                None => cx.opened_turn(&task.id, &turn).await,
            }
        }
        if task.delegate && !cx.scheduler.task(&task.id).await?.settled {
            let name = text::word(&task.name);
            output::remark(format!("{name} has not settled; `lanes wait {name}` waits for that."));
        }
        Ok(exit)
    }
}

async fn print_result(cx: &mut Context, task: &Task, turn: &Turn) -> Result<()> {
    if turn.start_time.is_some() && !follow::was_shut_down(turn) {
        let request = GetResultRequest { task: task.id.clone(), turn: turn.seq };
        let (result, rest) = read::fetch(cx, request).await?;
        return read::print(cx, &result, rest).await;
    }
    let (check, turn) = (task.check.clone(), Some(turn.clone()));
    let result = TurnResult { task: task.name.clone(), turn, check, ..TurnResult::default() };
    read::print(cx, &result, None).await
}
