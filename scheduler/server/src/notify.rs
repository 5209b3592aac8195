//! Runs the config's `notify` command when a turn ends or a person is needed.

use std::time::Duration;

use anyhow::{Result, ensure};
use lanes_proto::Word;
use lanes_proto::json::to_json;
use lanes_proto::v1::Cause;
use serde_json::json;
use tokio::process::Command;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use crate::engine::{self, Core, Engine};
use lanes_core::{Approval, Changed, TurnKey};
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

#[derive(Clone, Copy)]
enum Event<'a> {
    Ended,
    Asked(&'a Approval),
    Held,
}

impl Notifier {
    pub async fn start(engine: &Engine) -> engine::Result<Self> {
        let (queue, notices) = mpsc::channel(BACKLOG);
        let observed = engine.read(move |core| {
            core.observe(move |core, changed| {
                announce(core, changed, &queue);
                true
            });
            Ok(())
        });
        observed.await?;
        let (finish, finishing) = oneshot::channel();
        Ok(Self { finish, delivery: tokio::spawn(deliver(notices, finishing)) })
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

fn announce(core: &Core, changed: &Changed, queue: &mpsc::Sender<Notice>) {
    if core.config.notify.is_empty() {
        return;
    }
    let ended = changed.ended.iter().map(|&key| (key, Event::Ended));
    let asked = changed.asked.iter().map(|&id| &core.world.approvals[id]);
    let asked = asked.map(|approval| (approval.turn, Event::Asked(approval)));
    // One event for each task, and none where the end of a turn tells of it.
    let held = changed.held.chunk_by(|a, b| a.task == b.task).map(|keys| (keys[0], Event::Held));
    let held = held.filter(|(key, _)| changed.ended.iter().all(|ended| ended.task != key.task));
    for (key, event) in ended.chain(asked).chain(held) {
        let Some(event) = describe(core, key, event) else { continue };
        if queue.try_send(Notice { command: core.config.notify.clone(), event }).is_err() {
            tracing::warn!(task = %key.task, turn = key.seq, "the notify command is behind, so an event was dropped");
        }
    }
}

/// One line of JSON. Its `summary` holds no word of an agent's, so it can be shown anywhere.
fn describe(core: &Core, key: TurnKey, event: Event) -> Option<String> {
    let row = core.task(key.task).ok().filter(|task| !task.spec.listing)?;
    let (task, turn) = (core.world.view_task(&row), core.view_turn(key).ok()?);
    let (name, state) = (&task.name, turn.state().word());
    let (kind, summary, approval) = match event {
        Event::Ended => {
            let mut summary = format!("{name}: turn {} {state}", key.seq);
            if turn.cause() != Cause::Unspecified {
                summary += &format!(" ({})", turn.cause().word());
            }
            if task.held > 0 {
                summary += &format!(", {} held", task.held);
            }
            ("turn_ended", summary, None)
        }
        Event::Asked(approval) => {
            let approval = Some(to_json(&approval.view(&row)));
            ("approval_needed", format!("{name} waits for your approval"), approval)
        }
        Event::Held => ("turns_held", format!("{name} is held until you resume it"), None),
    };
    let (task, turn) = (to_json(&task), to_json(&turn));
    let event = json!({ "event": kind, "summary": summary, "task": task, "turn": turn, "approval": approval });
    Some(format!("{event}\n"))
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
