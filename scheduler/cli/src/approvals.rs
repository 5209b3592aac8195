//! `approvals`, `approve` and `deny`.

use anyhow::{Context as _, Result, bail, ensure};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use clap_complete::ArgValueCandidates;
use lanes_client::approval::{self, Answer, Request, Shortcut};
use lanes_client::commands::with_commands;
use lanes_client::{CallError, Client, stream};
use lanes_proto::v1::{AnswerRequest, Approval, Decision};
use tonic::Status;

use super::args::TaskArg;
use super::completions;
use super::context::{Context, detachable};
use super::exit::Exit;
use super::question::{self, Question};
use super::screen::{self, Screen};

/// List the requests and questions that wait for you, with what each would run or change
#[derive(Args)]
pub struct Approvals {
    /// Only this task's
    #[arg(add = ArgValueCandidates::new(completions::tasks))]
    task: Option<String>,
}

/// Allow a request, or choose one of its options
#[derive(Args)]
#[command(after_help = "\
Examples:
  lanes approve deploy
  lanes approve deploy 7 --option staging")]
pub struct Approve {
    #[command(flatten)]
    task: TaskArg,
    /// From `lanes approvals`. Without it, the request is shown and you are asked
    id: Option<String>,
    /// Also allow requests like it from now on, if the agent offers that
    #[arg(long)]
    always: bool,
    /// Take this one of the agent's options, by its name or id
    #[arg(long, value_name = "NAME", conflicts_with = "always", allow_hyphen_values = true)]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    option: Option<String>,
}

/// Refuse a request
#[derive(Args)]
pub struct Deny {
    #[command(flatten)]
    task: TaskArg,
    /// From `lanes approvals`; needed when several wait
    id: Option<String>,
    /// Take this one of the agent's ways to refuse, by its name or id
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    option: Option<String>,
}

impl Approvals {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let approvals = cx.scheduler.approvals(&self.task.unwrap_or_default()).await?;
        cx.print_all(&approvals, |approvals| match approvals {
            [] => "Nothing waits for approval.".into(),
            approvals => listing(approvals),
        });
        Ok(Exit::Done)
    }
}

impl Approve {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let Some(id) = self.id else { return detachable(self.ask(cx)).await };
        let decision = if self.always { Decision::AllowAlways } else { Decision::Allow };
        give(cx, reply(self.task.task, id, self.option, decision)).await
    }

    /// Asks about each request that waits. One that goes away gives its place to those that wait then.
    async fn ask(&self, cx: &mut Context) -> Result<Exit> {
        let mut waiting = pending(cx, &self.task.task).await?;
        ensure!(
            screen::can_ask(),
            "without a terminal to ask on, name the request:\n{}",
            listing(&waiting)
        );
        let mut screen = Screen::new();
        while !waiting.is_empty() {
            let mut question = Question::new(&waiting.remove(0));
            if let Some(wanted) = self.wanted(&question.request)? {
                question.narrow_to(&wanted);
            }
            if let Some(reply) = ask_while_it_waits(cx, &mut screen, question).await? {
                give(cx, reply).await?;
                continue;
            }
            screen.remark(question::GONE);
            waiting = pending(cx, &self.task.task).await?;
        }
        Ok(Exit::Done)
    }

    /// The answer that the flags ask for.
    fn wanted(&self, request: &Request) -> Result<Option<Answer>> {
        let Some(name) = &self.option else {
            let always = request.by_shortcut(Shortcut::AllowAlways);
            return Ok(always.filter(|_| self.always).cloned());
        };
        let Some(answer) = request.called(name) else {
            let id = &request.id;
            bail!("`{name}` is not one option of approval {id}; leave --option out to see them");
        };
        Ok(Some(answer.clone()))
    }
}

/// `None` if the request is withdrawn or answered elsewhere first.
pub async fn ask_while_it_waits(
    cx: &mut Context,
    screen: &mut Screen,
    mut question: Question,
) -> Result<Option<AnswerRequest>> {
    let (id, task_id) = (question.request.id.clone(), question.request.task_id.clone());
    let mut changes = stream::watch(&cx.scheduler, vec![task_id.clone()]);
    question.show(screen);
    loop {
        let line = question.line();
        tokio::select! {
            typed = screen.read(Some(&line)) => {
                if let Some(reply) = question.take(screen, &typed.context("the request still waits")?) {
                    return Ok(Some(reply));
                }
            }
            change = changes.message() => {
                change?;
                if cx.scheduler.approvals(&task_id).await?.iter().all(|open| open.id != id) {
                    return Ok(None);
                }
            }
        }
    }
}

impl Deny {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let task = self.task.task;
        let id = match self.id {
            Some(id) => id,
            None => {
                let mut approvals = pending(cx, &task).await?;
                ensure!(approvals.len() == 1, "several wait; name one:\n{}", listing(&approvals));
                approvals.remove(0).id
            }
        };
        let mut option = None;
        // Without the option, the scheduler says what became of a request that no longer waits.
        if let Some(name) = self.option
            && let Some(approval) =
                cx.scheduler.approvals(&task).await?.iter().find(|one| one.id == id)
        {
            let allows = Request::new(approval).called(&name).is_some_and(|answer| answer.allows);
            ensure!(!allows, "`{name}` would allow the request; `lanes approve` takes that option");
            option = Some(name);
        }
        give(cx, reply(task, id, option, Decision::Deny)).await
    }
}

pub fn listing(approvals: &[Approval]) -> String {
    approvals.iter().map(with_commands).collect::<Vec<_>>().join("\n\n")
}

/// At least one.
async fn pending(cx: &mut Context, task: &str) -> Result<Vec<Approval>> {
    let approvals = cx.scheduler.approvals(task).await?;
    let none = || CallError(Status::not_found(format!("nothing of {task} waits for approval")));
    if approvals.is_empty() { Err(none().into()) } else { Ok(approvals) }
}

/// An option takes the place of the decision.
fn reply(task: String, id: String, option: Option<String>, decision: Decision) -> AnswerRequest {
    let decision = if option.is_some() { Decision::Unspecified } else { decision };
    AnswerRequest {
        task,
        id,
        decision: decision.into(),
        option: option.unwrap_or_default(),
        ..Default::default()
    }
}

pub async fn give(cx: &mut Context, reply: AnswerRequest) -> Result<Exit> {
    let approval = cx.scheduler.call(Client::answer, reply).await?;
    cx.print(&approval, approval::answered);
    Ok(Exit::Done)
}
