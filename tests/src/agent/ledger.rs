//! What the agents themselves saw, for judging Lanes without asking it.

use std::collections::HashSet;
use std::fs::File;
use std::time::Duration;

use anyhow::Result;
use nix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use super::folder::{Folder, append_line, open_append};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Entry {
    pub pid: u32,
    pub parent: u32,
    pub session: Option<String>,
    /// `CLOCK_MONOTONIC`, comparable with [`Ledger::now`].
    pub at: Duration,
    #[serde(flatten)]
    pub event: Event,
}

/// An event is recorded before the client can see its effect.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Start,
    Authenticate {
        method: String,
    },
    New,
    Load,
    Fork {
        source: String,
    },
    Set {
        option: String,
        value: String,
    },
    Prompt {
        text: String,
    },
    /// It arrived, whether or not it was taken.
    Steer {
        text: String,
    },
    Cancel,
    /// The client answered the `ask`, `question` or `request` of this name: with the chosen option's kind,
    /// `cancelled`, `error CODE`, or the JSON of any other result.
    Answer {
        name: String,
        answer: String,
    },
    /// The prompt was answered: with its stop reason, `error`, or `raw`.
    End {
        outcome: String,
    },
    /// A `note` step was reached.
    Note {
        text: String,
    },
    /// A `spawn` or `sh` step started this process.
    Child {
        child: u32,
    },
    Overlap {
        of: Overlap,
    },
    /// A signal leaves no such entry.
    Exit {
        code: i32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Overlap {
    /// A session was loaded while another copy, or a process it spawned, still held it.
    Adapters,
    /// A prompt arrived while an earlier one of its session was unanswered.
    Turns,
}

/// The entries of all copies that share a [`Folder`], oldest first.
#[derive(Clone, Debug)]
pub struct Ledger {
    pub entries: Vec<Entry>,
}

impl Ledger {
    pub fn now() -> Duration {
        clock_gettime(ClockId::CLOCK_MONOTONIC).expect("the monotonic clock exists").into()
    }

    pub fn count(&self, event: &Event) -> usize {
        self.entries.iter().filter(|entry| entry.event == *event).count()
    }

    /// The latest delivery of the prompt `text`, which tells its process and session.
    pub fn delivery(&self, text: &str) -> Option<&Entry> {
        let event = Event::Prompt { text: text.into() };
        self.entries.iter().rfind(|entry| entry.event == event)
    }

    pub fn noted(&self, text: &str) -> bool {
        self.count(&Event::Note { text: text.into() }) > 0
    }

    pub fn prompts(&self) -> Vec<&str> {
        let texts = self.entries.iter().filter_map(|entry| match &entry.event {
            Event::Prompt { text } => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    pub fn steers(&self) -> Vec<&str> {
        let texts = self.entries.iter().filter_map(|entry| match &entry.event {
            Event::Steer { text } => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    /// Texts that arrived again, in any session. A `# comment` makes a script unique.
    pub fn repeated_prompts(&self) -> Vec<&str> {
        let mut seen = HashSet::new();
        self.prompts().into_iter().filter(|text| !seen.insert(*text)).collect()
    }

    pub fn overlaps(&self) -> Vec<&Entry> {
        self.entries.iter().filter(|entry| matches!(entry.event, Event::Overlap { .. })).collect()
    }

    /// Every copy of the agent and every process that one started.
    pub fn pids(&self) -> Vec<u32> {
        let pids = self.entries.iter().filter_map(|entry| match entry.event {
            Event::Start => Some(entry.pid),
            Event::Child { child } => Some(child),
            _ => None,
        });
        pids.collect()
    }
}

pub(super) struct Recorder(File);

impl Recorder {
    pub fn open(folder: &Folder) -> Result<Self> {
        open_append(&folder.ledger_file()).map(Self)
    }

    /// Aborts when the entry cannot be written: a ledger with gaps would pass broken code.
    pub fn record(&self, session: Option<&str>, event: Event) {
        let entry = Entry {
            pid: std::process::id(),
            parent: std::os::unix::process::parent_id(),
            session: session.map(Into::into),
            at: Ledger::now(),
            event,
        };
        if let Err(error) = append_line(&self.0, &entry) {
            eprintln!("cannot write the ledger: {error}");
            std::process::abort();
        }
    }
}
