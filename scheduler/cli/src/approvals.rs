//! `approvals`, `approve` and `deny`.

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use clap_complete::ArgValueCandidates;
use lanes_proto::Word;
use lanes_proto::v1::{AnswerRequest, Approval, Decision, ListApprovalsRequest};
use tonic::Status;

use super::args::TaskArg;
use super::context::Context;
use super::exit::{Exit, Refusal};
use super::screen::{self, Screen};
use super::wording::{self, offers};
use super::{completions, text};
use lanes_client::Client;

/// List the requests that wait for you, with what each would run or change
#[derive(Args)]
pub struct Approvals {
    /// Only this task's
    #[arg(add = ArgValueCandidates::new(completions::tasks))]
    task: Option<String>,
}

/// Allow a request
#[derive(Args)]
pub struct Approve {
    #[command(flatten)]
    task: TaskArg,
    /// From `lanes approvals`. Without it, the request is shown and you are asked
    id: Option<String>,
    /// Also allow requests like it from now on, if the agent offers that
    #[arg(long)]
    always: bool,
    /// Take this one of the agent's options, by its name or id
    #[arg(long, value_name = "NAME", conflicts_with = "always", requires = "id")]
    option: Option<String>,
}

/// Refuse a request
#[derive(Args)]
pub struct Deny {
    #[command(flatten)]
    task: TaskArg,
    /// From `lanes approvals`; needed when several wait
    id: Option<String>,
    /// Take this one of the agent's options, by its name or id
    #[arg(long, value_name = "NAME")]
    option: Option<String>,
}

impl Approvals {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let request = ListApprovalsRequest { task: self.task.unwrap_or_default() };
        let approvals = cx.call(Client::list_approvals, request).await?.approvals;
        cx.print_all(&approvals, |approvals| match approvals {
            [] => "Nothing waits for approval.".into(),
            approvals => listing(approvals),
        });
        Ok(Exit::Done)
    }
}

impl Approve {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let allow = if self.always { Decision::AllowAlways } else { Decision::Allow };
        if let (Some(id), Some(option)) = (&self.id, self.option) {
            let request =
                AnswerRequest { task: self.task.task, id: id.clone(), option, decision: 0 };
            return send(cx, request).await;
        }
        if let Some(id) = self.id {
            return answer(cx, self.task.task, id, allow).await;
        }
        let approvals = pending(cx, &self.task.task).await?;
        ensure!(
            screen::can_ask(),
            "without a terminal to ask on, name the request:\n{}",
            listing(&approvals)
        );
        let mut screen = Screen::new();
        for approval in approvals {
            screen.forget_typing();
            screen.remark(&wording::request(&approval));
            let asked =
                if self.always { "Allow always? [y]es, [n]o:" } else { question(&approval) };
            let decision = loop {
                let typed = screen.ask(asked).await.context("the request still waits")?;
                match (self.always, typed.as_str(), decision(&approval, &typed)) {
                    (true, "y" | "yes", _) => break allow,
                    (_, _, Some(decision)) => break decision,
                    _ => {}
                }
            };
            answer(cx, approval.task_id, approval.id, decision).await?;
        }
        Ok(Exit::Done)
    }
}

impl Deny {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let id = match self.id {
            Some(id) => id,
            None => {
                let mut approvals = pending(cx, &self.task.task).await?;
                ensure!(approvals.len() == 1, "several wait; name one:\n{}", listing(&approvals));
                approvals.remove(0).id
            }
        };
        match self.option {
            Some(option) => {
                send(cx, AnswerRequest { task: self.task.task, id, option, decision: 0 }).await
            }
            None => answer(cx, self.task.task, id, Decision::Deny).await,
        }
    }
}

/// The choices that the agent offers.
pub fn question(approval: &Approval) -> &'static str {
    match (offers(approval, "allow_once"), offers(approval, "allow_always")) {
        (true, true) => "Allow? [y]es, [a]lways, [n]o:",
        (true, false) => "Allow? [y]es, [n]o:",
        (false, true) => "Allow? [a]lways, [n]o:",
        (false, false) => "The agent offers no way to allow it. [n]o:",
    }
}

/// What an answer to [`question`] means, if anything.
pub fn decision(approval: &Approval, typed: &str) -> Option<Decision> {
    match typed {
        "y" | "yes" if offers(approval, "allow_once") => Some(Decision::Allow),
        "a" | "always" if offers(approval, "allow_always") => Some(Decision::AllowAlways),
        "n" | "no" => Some(Decision::Deny),
        _ => None,
    }
}

fn listing(approvals: &[Approval]) -> String {
    approvals.iter().map(wording::request_with_commands).collect::<Vec<_>>().join("\n\n")
}

/// At least one.
async fn pending(cx: &mut Context, task: &str) -> Result<Vec<Approval>> {
    let request = ListApprovalsRequest { task: task.into() };
    let approvals = cx.call(Client::list_approvals, request).await?.approvals;
    let none = || Refusal(Status::not_found(format!("nothing of {task} waits for approval")));
    if approvals.is_empty() { Err(none().into()) } else { Ok(approvals) }
}

async fn answer(cx: &mut Context, task: String, id: String, decision: Decision) -> Result<Exit> {
    let request = AnswerRequest { task, id, decision: decision.into(), ..AnswerRequest::default() };
    send(cx, request).await
}

async fn send(cx: &mut Context, request: AnswerRequest) -> Result<Exit> {
    let approval = cx.call(Client::answer, request).await?;
    cx.print(&approval, |approval| {
        let title = approval.tool.as_ref().map(|tool| tool.title.as_str()).unwrap_or_default();
        text::inline(&format!("{}: {} {title}", approval.task, approval.state().word()))
    });
    Ok(Exit::Done)
}
