//! Runs the config's `notify` command when a turn, a check or a landing ends, when work is paused or
//! over its budget, or when a person is needed.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use lanes_proto::Word;
use lanes_proto::json::to_json;
use lanes_proto::v1::Cause;
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use crate::configuration::Configuration;
use crate::engine::{Observer, Reader};
use crate::view;
use lanes_core::{Approval, Event, Pause, PauseReason, TaskId, TurnKey};
use lanes_setup::subprocess::{self, Bounds};

/// How many events may wait for the command. Later ones are dropped.
const BACKLOG: usize = 256;
const BOUNDS: Bounds = Bounds { time: Duration::from_secs(10), output: 0 };
/// How long a scheduler that is going away waits for the events that are left.
const GRACE: Duration = Duration::from_secs(1);

/// Runs one command at a time, in the order of the events.
pub struct Notifier {
    finish: oneshot::Sender<()>,
    delivery: JoinHandle<()>,
}

struct Notice {
    command: Vec<String>,
    event: String,
}

enum Occasion<'a> {
    Ended,
    Asked(&'a Approval),
    Held,
    Checked,
    LandingEnded,
    OverBudget,
}

impl Notifier {
    pub fn start(configuration: Configuration) -> (Self, Observer) {
        let (queue, notices) = mpsc::channel(BACKLOG);
        let observer = move |reader: &Reader, events: &[Event]| {
            announce(reader, events, &configuration.get().notify, &queue);
            true
        };
        let (finish, finishing) = oneshot::channel();
        (Self { finish, delivery: tokio::spawn(deliver(notices, finishing)) }, Box::new(observer))
    }

    pub async fn finish(mut self) {
        drop(self.finish);
        if tokio::time::timeout(GRACE, &mut self.delivery).await.is_err() {
            self.delivery.abort();
            tracing::warn!(
                "the stop cut the notify command short, and dropped any events behind it"
            );
        }
    }
}

fn announce(reader: &Reader, events: &[Event], command: &[String], queue: &mpsc::Sender<Notice>) {
    if command.is_empty() {
        return;
    }
    // Held turns make one notice for each task, and none where the end of a turn tells of them.
    let mut announced = BTreeSet::new();
    announced.extend(events.iter().filter_map(|event| match event {
        Event::Ended(turn) if !turn.is_job() => Some(turn.key.task),
        _ => None,
    }));
    for event in events {
        let of_task = |task, occasion| describe(reader, last_turn(reader, task), occasion);
        let described = match event {
            // A turn that Lanes continues has no outcome yet.
            Event::Ended(turn) if !turn.is_job() && turn.continued_by.is_none() => {
                describe(reader, turn.key, Occasion::Ended)
            }
            Event::Checked(task) => of_task(*task, Occasion::Checked),
            Event::LandingEnded(task) => of_task(*task, Occasion::LandingEnded),
            Event::OverBudget(Some(task)) => of_task(*task, Occasion::OverBudget),
            Event::OverBudget(None) => {
                Some(bare("over_budget", "the day's budget is spent".to_owned()))
            }
            Event::Paused(scope) => reader.world.pauses.get(scope).and_then(describe_pause),
            Event::Asked(id) => {
                let approval = &reader.world.approvals[*id];
                describe(reader, approval.turn, Occasion::Asked(approval))
            }
            Event::Held(key) if announced.insert(key.task) => {
                describe(reader, *key, Occasion::Held)
            }
            _ => None,
        };
        let Some(event) = described else { continue };
        let notice = Notice { command: command.to_vec(), event: format!("{event}\n") };
        if queue.try_send(notice).is_err() {
            let kind = event["event"].as_str();
            tracing::warn!(kind, "the notify command is behind, so an event was dropped");
        }
    }
}

/// Its `summary` holds no word of an agent's, so it can be shown anywhere.
fn bare(kind: &str, summary: String) -> Value {
    json!({ "event": kind, "summary": summary, "task": null, "turn": null, "approval": null, "pause": null })
}

/// Nothing for what a person has just done.
fn describe_pause(pause: &Pause) -> Option<Value> {
    let view = Some(view::pause(pause)).filter(|_| pause.reason != PauseReason::ByHand)?;
    let mut event = bare("harness_paused", view.message.clone());
    event["pause"] = to_json(&view);
    Some(event)
}

fn last_turn(reader: &Reader, id: TaskId) -> TurnKey {
    let task = reader.records().task(id).ok();
    id.turn(task.and_then(|task| reader.world.current_seq(&task)).unwrap_or(1))
}

fn describe(reader: &Reader, key: TurnKey, occasion: Occasion) -> Option<Value> {
    let row = reader.records().task(key.task).ok()?;
    let task = view::task(reader.world, &row);
    let turn = reader.view_turn(key).ok()?;
    let name = &task.name;
    let state = turn.state().word();
    let (kind, summary, approval) = match occasion {
        Occasion::Ended => {
            let mut summary = format!("{name}: turn {} {state}", key.seq);
            if turn.cause() != Cause::Unspecified {
                summary += &format!(" ({})", turn.cause().word());
            }
            if task.held > 0 {
                summary += &format!(", {} held", task.held);
            }
            ("turn_ended", summary, None)
        }
        Occasion::Asked(approval) => {
            let what = if approval.question.is_some() { "answer" } else { "approval" };
            let approval = Some(to_json(&view::approval(&row, approval)));
            ("approval_needed", format!("{name} waits for your {what}"), approval)
        }
        Occasion::Checked => {
            let verdict = if task.check.as_ref()?.failed { "did not pass" } else { "passed" };
            ("checked", format!("{name} {verdict} its check"), None)
        }
        Occasion::LandingEnded => {
            let verb = if row.did_not_land() { "did not land" } else { "landed" };
            ("landing_ended", format!("{name} {verb}"), None)
        }
        Occasion::OverBudget => ("over_budget", format!("{name} has {}", row.excess()?), None),
        Occasion::Held => ("turns_held", format!("{name} is held until you resume it"), None),
    };
    let mut event = bare(kind, summary);
    (event["task"], event["turn"]) = (to_json(&task), to_json(&turn));
    event["approval"] = approval.into();
    Some(event)
}

async fn deliver(mut notices: mpsc::Receiver<Notice>, mut finishing: oneshot::Receiver<()>) {
    loop {
        let notice = tokio::select! {
            biased;
            Some(notice) = notices.recv() => notice,
            _ = &mut finishing => return,
        };
        if let Err(error) = run(notice).await {
            tracing::warn!(error = format!("{error:#}"), "the notify command failed");
        }
    }
}

async fn run(Notice { command: words, event }: Notice) -> Result<()> {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).current_dir("/").env_remove("NOTIFY_SOCKET");
    let output = subprocess::run(&mut command, event.as_bytes(), BOUNDS).await?;
    ensure!(output.status.success(), "{}: {}", output.status, output.stderr);
    Ok(())
}
