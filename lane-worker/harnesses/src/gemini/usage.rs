//! What Gemini uses. Its chats have each call as it ends, and a failed prompt's answer has none.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::Value;

use crate::records::Records;
use crate::spending::{Spend, Tally};
use crate::tail::Tail;
use crate::wire::label;

/// How much of a session's id is in the name of its chat.
const SHORT_ID: usize = 8;

pub struct Usage {
    records: Rc<dyn Records>,
    /// Holds a folder for each project.
    projects: PathBuf,
    session: String,
    chat: Option<PathBuf>,
    tail: Tail,
    /// A reply is written again whenever one of its tool calls changes.
    counted: HashSet<String>,
    pub tally: Tally,
}

impl Usage {
    pub fn new(records: Rc<dyn Records>, projects: PathBuf) -> Self {
        Self {
            tail: Tail::new(records.clone(), &[r#""tokens":"#]),
            records,
            projects,
            session: String::new(),
            chat: None,
            counted: HashSet::new(),
            tally: Tally::default(),
        }
    }

    pub fn begin_turn(&mut self, session: &str) {
        if self.session.is_empty() {
            session.clone_into(&mut self.session);
            // Read and not skipped, since an old reply may be written again.
            self.spent();
            self.tally = Tally::default();
        }
    }

    fn find_chat(&self) -> Option<PathBuf> {
        let end = format!("-{}.jsonl", self.session.get(..SHORT_ID)?);
        let projects = self.records.list(&self.projects);
        let chats = projects.iter().flat_map(|project| self.records.list(&project.join("chats")));
        let is_ours = |chat: &PathBuf| {
            let head = || self.records.json_lines::<Value>(chat, 0).next().unwrap_or_default();
            chat.to_string_lossy().ends_with(&end) && head()["sessionId"] == *self.session
        };
        chats.filter(is_ours).max_by_key(|chat| self.records.length(chat))
    }

    pub fn spent(&mut self) -> Spend {
        self.chat = self.chat.take().or_else(|| self.find_chat());
        if let Some(chat) = self.chat.clone() {
            let own = self.read(&chat);
            self.tally.recorded(&own);
            // A prompt's answer counts no subagent.
            for chat in self.records.list(&chat.with_file_name(&self.session)) {
                let more = self.read(&chat);
                self.tally.add(&more);
            }
        }
        self.tally.news()
    }

    fn read(&mut self, chat: &Path) -> Spend {
        let replies = self.tail.news(chat).filter(|reply| reply["tokens"].is_object());
        let spend = |reply: Value| {
            let tokens = &reply["tokens"];
            let spend = Spend::tokens(tokens, ["input", "output", "cached", ""]);
            spend.with_cache_in_input().with_reasoning(&tokens["thoughts"])
        };
        replies.filter(|reply| self.counted.insert(label(&reply["id"]))).map(spend).collect()
    }
}
