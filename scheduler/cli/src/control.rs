//! `interrupt`, `resume`, `cancel` and `share`: steering turns that are already stored.

use std::collections::VecDeque;

use anyhow::Result;
use clap::Args;
use lanes_client::{Client, stream, text, wording};
use lanes_proto::v1::{
    GetTaskRequest, InterruptResponse, LandingState, LaneState, State, Task, TaskRequest,
    TurnRequest, TurnsResponse,
};

use super::args;
use super::context::{Context, detachable};
use super::exit::Exit;
use super::several::TaskArgs;

/// Stop a task's running turn, check or landing, and its children; the conversation stays
#[derive(Args)]
pub struct Interrupt {
    #[command(flatten)]
    tasks: TaskArgs,
    /// Only if it is this turn
    #[arg(long, value_name = "N", value_parser = args::turn)]
    turn: Option<u32>,
    /// Return once the request is stored, before the turn has ended
    #[arg(short, long)]
    detach: bool,
}

/// Skip a turn that did not complete, and release those that are held behind it
#[derive(Args)]
pub struct Resume {
    #[command(flatten)]
    tasks: TaskArgs,
}

/// Drop a task's queued and held turns, and call off its check or landing
#[derive(Args)]
pub struct Cancel {
    #[command(flatten)]
    tasks: TaskArgs,
    /// Only this turn
    #[arg(long, value_name = "N", value_parser = args::turn)]
    turn: Option<u32>,
}

/// Let a task run beside others in its checkout
#[derive(Args)]
pub struct Share {
    #[command(flatten)]
    tasks: TaskArgs,
}

impl Interrupt {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        // All are told to stop before any is waited for.
        let mut responses = VecDeque::new();
        for task in &self.tasks.tasks {
            let request = TurnRequest { task: task.clone(), turn: self.turn.unwrap_or(0) };
            responses.push_back(cx.scheduler.call_once(Client::interrupt, request).await);
        }
        let follow = async |cx: &mut Context, _| {
            let Some(mut response) = responses.pop_front().transpose()? else {
                return Ok(Exit::Done);
            };
            let mut exit = Exit::Done;
            let end_is_to_come = !response.already_finished && response.storage_error.is_empty();
            if !self.detach && end_is_to_come && !cx.home.is_inside_lane() {
                exit = detachable(until_stopped(cx, &mut response)).await?;
            }
            cx.print(&response, interrupted);
            Ok(exit)
        };
        self.tasks.each(cx, follow).await
    }
}

/// Keeps the response up to date until its turn has ended and the children have settled.
async fn until_stopped(cx: &mut Context, response: &mut InterruptResponse) -> Result<Exit> {
    let task = response.task.as_ref().map(|task| task.id.clone()).unwrap_or_default();
    let seq = response.turn.as_ref().map(|turn| turn.seq);
    let before_turn = seq.map_or(0, |seq| seq + 1);
    let request =
        GetTaskRequest { task: task.clone(), turn_limit: 1, before_turn, look_afresh: false };
    let mut changes = stream::watch(&cx.scheduler, vec![task]);
    while changes.message().await?.is_some() {
        let mut task = cx.scheduler.call(Client::get_task, request.clone()).await?;
        response.turn = task.turns.pop().filter(|_| seq.is_some());
        let has_ended = response.turn.as_ref().is_none_or(|turn| turn.state().is_final())
            && task.lane_state() != LaneState::AfterTurn
            && !matches!(
                task.state(),
                State::WaitingForChildren | State::SettingUp | State::Checking | State::Landing
            );
        response.task = Some(task);
        if has_ended {
            break;
        }
    }
    Ok(Exit::Done)
}

fn interrupted(response: &InterruptResponse) -> String {
    let task = response.task.clone().unwrap_or_default();
    let name = text::inline(&task.name);
    let state = match &response.turn {
        Some(turn) => format!("{} is {}", wording::subject(turn), wording::turn_state(turn)),
        None => format!("the task is {}", wording::standing(&task)),
    };
    let mut said = match response.already_finished {
        true => format!("{name}: nothing to stop; {state}"),
        false if response.turn.as_ref().is_some_and(|turn| turn.state() == State::Completed) => {
            let after = called_off(&task);
            let after = after.as_deref().unwrap_or("what went on after it is interrupted");
            format!("{name}: {state}; {after}")
        }
        false => format!("{name}: {state}"),
    };
    if !response.storage_error.is_empty() {
        said += &format!("\n{}", wording::stopping_unstored(&response.storage_error));
    } else if task.held > 0 {
        said += &format!("\n{}", wording::held(&task));
    } else if response.already_finished && task.queued > 0 {
        said += &format!("\n`lanes cancel {}` drops queued turns", text::word(&name));
    }
    said
}

impl Resume {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let resume = async |cx: &mut Context, task| {
            let response = cx
                .scheduler
                .call_once(Client::resume, TaskRequest { task, ..TaskRequest::default() })
                .await?;
            cx.print(&response, |response| changed(response, "released", "no turn is held"));
            Ok(Exit::Done)
        };
        self.tasks.each(cx, resume).await
    }
}

impl Cancel {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let cancel = async |cx: &mut Context, task| {
            let request = TurnRequest { task, turn: self.turn.unwrap_or(0) };
            let response = cx.scheduler.call_once(Client::cancel, request).await?;
            let nothing = response.task.as_ref().and_then(called_off).unwrap_or_else(|| {
                "nothing is queued; `lanes interrupt` stops a turn that has started".into()
            });
            cx.print(&response, |response| changed(response, "cancelled", &nothing));
            Ok(Exit::Done)
        };
        self.tasks.each(cx, cancel).await
    }
}

/// Where a task's landing or check stands, if that may just have been called off.
fn called_off(task: &Task) -> Option<String> {
    let landing = task.landing.as_ref().filter(|landing| landing.state() == LandingState::Failed);
    let check = task.check.as_ref().filter(|check| check.failed && check.job == 0);
    landing.map(wording::landing).or(check.map(|_| "the check is called off".into()))
}

fn changed(response: &TurnsResponse, verb: &str, nothing: &str) -> String {
    let name = response.task.as_ref().map(|task| text::inline(&task.name)).unwrap_or_default();
    match response.turns.as_slice() {
        [] => format!("{name}: {nothing}"),
        turns => format!("{name}: {verb} {}", wording::turns(turns)),
    }
}

impl Share {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let share = async |cx: &mut Context, task| {
            let task = cx
                .scheduler
                .call(Client::share, TaskRequest { task, ..TaskRequest::default() })
                .await?;
            cx.print(&task, |task| format!("{} now shares its checkout", text::inline(&task.name)));
            Ok(Exit::Done)
        };
        self.tasks.each(cx, share).await
    }
}
