//! Tells the processes that tools started from the harness's own.

use std::collections::HashSet;
use std::time::Duration;

use crate::machine::Moment;
use lane_shared::tree::{self, Process, Signal};

/// A tool may be running already when the worker reads that it was called.
const HEAD_START: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Census {
    /// The processes that were there before the turn's first tool call, and their sessions.
    earlier: HashSet<u32>,
    earlier_sessions: HashSet<u32>,
    tool_called: bool,
    /// The process sessions that tools left behind.
    left: HashSet<u32>,
}

impl Census {
    /// Returns the names of the background processes.
    pub fn survey(&mut self, moment: Moment) -> Vec<String> {
        if moment == Moment::Recount && self.left.is_empty() {
            return Vec::new();
        }
        let processes = tree::descendants();
        self.left.retain(|&session| processes.iter().any(|process| process.session == session));
        match moment {
            Moment::BeforePrompt => {
                *self = Self { left: std::mem::take(&mut self.left), ..Self::default() };
                self.remember(processes.iter());
            }
            Moment::FirstTool => {
                self.tool_called = true;
                self.remember(processes.iter().filter(|process| process.age > HEAD_START));
            }
            Moment::WorkEnded => {
                let sessions = processes.iter().map(|process| process.session);
                self.left.extend(sessions.filter(|new| !self.earlier_sessions.contains(new)));
            }
            Moment::Recount => {}
        }
        let left = processes.into_iter().filter(|process| self.left.contains(&process.session));
        left.map(|process| process.name).collect()
    }

    fn remember<'a>(&mut self, processes: impl Iterator<Item = &'a Process>) {
        for process in processes {
            self.earlier.insert(process.pid);
            self.earlier_sessions.insert(process.session);
        }
    }

    /// Whether a process runs in a process session that a tool began, in this turn or before.
    pub fn finds_tool(&self) -> bool {
        tree::descendants().iter().any(|Process { session, .. }| {
            self.left.contains(session)
                || (self.tool_called && !self.earlier_sessions.contains(session))
        })
    }

    /// One round of KILL for what this turn's tools started. Returns how many it found.
    pub fn kill_tools(&self) -> usize {
        let of_this_turn = |process: &Process| {
            !self.earlier.contains(&process.pid)
                && !self.left.contains(&process.session)
                && (self.tool_called || !self.earlier_sessions.contains(&process.session))
        };
        let tools: Vec<_> = tree::descendants().into_iter().filter(of_this_turn).collect();
        tools.iter().for_each(|process| process.signal(Signal::Kill));
        tools.len()
    }
}
