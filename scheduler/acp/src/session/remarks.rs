//! What Lanes itself has to say of a task, each thing once.

use std::future::pending;
use std::time::SystemTime;

use lanes_client::{text, wording};
use lanes_proto::v1::{State, Task, Turn};
use tokio::time::{Instant, sleep_until};

pub struct Wait {
    /// The step or the state, and what it waits for. Who is in the way changes too often to count.
    kind: (u32, i32, i32),
    words: String,
}

pub struct Remarks {
    wait: Option<Wait>,
    /// When `wait` is to be told, unless it has been.
    due: Option<Instant>,
    /// Notes up to then have been told, or are old news.
    noted: SystemTime,
    /// The turn and the job that the last verdict came after, and its words.
    verdict: (u32, u32, String),
}

impl Remarks {
    pub fn new() -> Self {
        Self { wait: None, due: None, noted: SystemTime::now(), verdict: Default::default() }
    }

    pub fn set_wait(&mut self, wait: Option<Wait>) {
        if wait.as_ref().map(|wait| wait.kind) != self.wait.as_ref().map(|wait| wait.kind) {
            self.due = Some(Instant::now() + wording::BRIEF_WAIT);
        }
        self.wait = wait;
    }

    /// Gives the words for a wait once it has lasted. Safe to cancel.
    pub async fn lasting_wait(&mut self) -> String {
        let (Some(wait), Some(due)) = (&self.wait, self.due) else { return pending().await };
        sleep_until(due).await;
        self.due = None;
        wait.words.clone()
    }

    /// Such as why a set-up failed, or why repairs stopped.
    pub fn notes(&mut self, task: &Task) -> Vec<String> {
        let since = self.noted;
        let mut news = Vec::new();
        for note in task.notes.iter().filter(|note| !note.report) {
            let time = note.time.and_then(|time| time.try_into().ok()).unwrap_or(since);
            if time > since {
                news.push(note.text.clone());
                self.noted = self.noted.max(time);
            }
        }
        news
    }

    /// What came of a settled task's landing or check.
    pub fn verdict(&mut self, task: &Task) -> Option<String> {
        let words = match (&task.landing, &task.check) {
            _ if !task.settled => return None,
            (Some(landing), _) => wording::landing(landing),
            (None, Some(check)) if task.state() == State::Completed => {
                wording::check_outcome(check)
            }
            _ => return None,
        };
        let verdict = (task.turn, task.job, words.clone());
        (std::mem::replace(&mut self.verdict, verdict) != self.verdict).then_some(words)
    }
}

/// What the task waits for while nothing of it runs, or else what the editor's own turn does.
pub fn wait(task: &Task, own: Option<u32>) -> Option<Wait> {
    let queued = |step: &&Turn| step.state() == State::Queued;
    let turn = |seq| task.turns.iter().filter(queued).find(|turn| Some(turn.seq) == seq);
    let step = match task.state() {
        State::SettingUp | State::Checking => task.jobs.iter().find(queued),
        _ => turn(Some(task.turn)).or(turn(own)),
    };
    match (step, task.state()) {
        (Some(step), _) => Some(Wait {
            kind: (step.seq, step.state, step.waiting_for),
            words: wording::outcome(&task.name, step),
        }),
        (None, State::WaitingForChildren | State::Landing) => Some(Wait {
            kind: (task.turn, task.state, task.waiting_for),
            words: format!("{}: {}", text::inline(&task.name), wording::task_state(task)),
        }),
        _ => None,
    }
}
