//! What Codex uses. Each thread's rollout has its calls as they end; a subagent is a thread.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::Value;

use crate::dialect::Setting;
use crate::records::Records;
use crate::spending::{Spend, Tally};
use crate::tail::Tail;
use crate::wire::text;

const COUNTS: [&str; 4] =
    ["input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens"];

pub struct Usage {
    records: Rc<dyn Records>,
    /// Holds the rollouts, in folders by year, month and day.
    sessions: PathBuf,
    session: String,
    is_loaded: bool,
    /// Those of the session and of its subagents.
    rollouts: Vec<PathBuf>,
    examined: BTreeSet<PathBuf>,
    tail: Tail,
    pub tally: Tally,
}

impl Usage {
    pub fn new(setting: &Setting) -> Self {
        Self {
            records: setting.records.clone(),
            sessions: setting.folder("CODEX_HOME", ".codex").join("sessions"),
            session: String::new(),
            is_loaded: !setting.launch.session.is_empty(),
            rollouts: Vec::new(),
            examined: BTreeSet::new(),
            tail: Tail::new(setting.records.clone(), &[r#""token_usage_record""#]),
            tally: Tally::default(),
        }
    }

    pub fn begin_turn(&mut self, session: &str) {
        if !self.session.is_empty() {
            return;
        }
        session.clone_into(&mut self.session);
        if self.is_loaded {
            let mut files = self.days().into_iter().flat_map(|day| self.records.list(&day));
            self.rollouts.extend(files.find(|file| is_of_thread(file, session)));
            self.examined.extend(self.rollouts.clone());
        }
        self.find_new_rollouts();
        self.tail.skip(self.rollouts.clone());
    }

    /// The session's own.
    pub fn rollout(&mut self) -> Option<PathBuf> {
        self.find_new_rollouts();
        self.rollouts.iter().find(|file| is_of_thread(file, &self.session)).cloned()
    }

    /// The latest first.
    fn days(&self) -> Vec<PathBuf> {
        let within = |folders: Vec<PathBuf>| {
            Vec::from_iter(folders.iter().flat_map(|folder| self.records.list(folder)))
        };
        let mut days = within(within(self.records.list(&self.sessions)));
        days.sort_by(|a, b| b.cmp(a));
        days
    }

    /// A thread begins in the folder of the day. Its first line names the session that it serves.
    pub fn find_new_rollouts(&mut self) {
        let Some(today) = self.days().into_iter().next() else { return };
        for file in self.records.list(&today) {
            if self.examined.contains(&file) {
                continue;
            }
            let Some(head) = self.records.json_lines::<Value>(&file, 0).next() else { continue };
            if head["payload"]["session_id"] == *self.session {
                self.rollouts.push(file.clone());
            }
            self.examined.insert(file);
        }
    }

    pub fn spent(&mut self) -> Spend {
        for file in &self.rollouts {
            for entry in self.tail.news(file) {
                let (thread, usage) = (&entry["payload"]["thread_id"], &entry["payload"]["usage"]);
                // A subagent's rollout may begin with a copy of its parent's.
                if entry["type"] != "token_usage_record" || !is_of_thread(file, text(thread)) {
                    continue;
                }
                let spend = Spend::tokens(usage, COUNTS).with_cache_in_input();
                // A prompt's answer counts no subagent.
                match *thread == *self.session {
                    true => self.tally.recorded(&spend),
                    false => self.tally.add(&spend),
                }
            }
        }
        self.tally.news()
    }
}

fn is_of_thread(file: &Path, thread: &str) -> bool {
    file.file_stem().is_some_and(|name| name.to_string_lossy().ends_with(thread))
}
