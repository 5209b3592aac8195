//! What Cline uses. It sends no figures, and after each call rewrites a file of messages that has
//! them. A subagent has such a file too.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::Deserialize;
use serde_json::{Deserializer, Value};

use crate::records::Records;
use crate::spending::Spend;

const LIST: &str = r#""messages":"#;

pub struct Usage {
    records: Rc<dyn Records>,
    /// The session's.
    pub folder: PathBuf,
    files: BTreeMap<PathBuf, Progress>,
}

#[derive(Default)]
struct Progress {
    length: u64,
    /// The last message that was read, and where it stood. It seldom moves.
    last: Option<(String, u64)>,
    /// The time of the last reply that was counted.
    counted_until: u64,
}

#[derive(Deserialize)]
struct Message {
    id: String,
    #[serde(default)]
    ts: u64,
    #[serde(default)]
    metrics: Value,
}

impl Usage {
    pub fn new(records: Rc<dyn Records>) -> Self {
        Self { records, folder: PathBuf::new(), files: BTreeMap::new() }
    }

    pub fn spent(&mut self) -> Spend {
        let mut files = self.records.list(&self.folder);
        files.retain(|file| file.to_string_lossy().ends_with(".messages.json"));
        let read =
            |file: PathBuf| self.files.entry(file.clone()).or_default().read(&*self.records, &file);
        files.into_iter().map(read).collect()
    }
}

impl Progress {
    fn read(&mut self, records: &dyn Records, file: &Path) -> Spend {
        let length = records.length(file);
        if std::mem::replace(&mut self.length, length) == length {
            return Spend::default();
        }
        let resumed = self.last.as_ref().and_then(|(id, at)| {
            let messages = messages(&text_from(records, file, *at), *at);
            (messages.first()?.0.id == *id).then_some(messages)
        });
        let whole = || {
            let text = text_from(records, file, 0);
            let start = text.find(LIST)? + LIST.len();
            Some(messages(&text[start..], start as u64))
        };
        let messages = resumed.or_else(whole).unwrap_or_default();
        self.last = messages.last().map(|(message, at)| (message.id.clone(), *at));

        let counted = self.counted_until;
        let replies = messages.iter().map(|(message, _)| message);
        let replies = replies.filter(|reply| reply.metrics.is_object() && reply.ts > counted);
        let spend = |reply: &Message| {
            self.counted_until = self.counted_until.max(reply.ts);
            let names = ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"];
            let spend = Spend::tokens(&reply.metrics, names).with_cache_in_input();
            spend.costing(reply.metrics["cost"].as_f64())
        };
        replies.map(spend).collect()
    }
}

fn text_from(records: &dyn Records, file: &Path, from: u64) -> String {
    let mut bytes = Vec::new();
    let _ = records.open(file, from).map(|mut file| file.read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The messages of a list that `text` is part of, and where each stands, if `text` does at `start`.
fn messages(text: &str, start: u64) -> Vec<(Message, u64)> {
    let mut rest = text;
    let next = || {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || matches!(c, '[' | ','));
        let at = start + (text.len() - rest.len()) as u64;
        let mut values = Deserializer::from_str(rest).into_iter();
        let message = values.next()?.ok()?;
        rest = &rest[values.byte_offset()..];
        Some((message, at))
    };
    std::iter::from_fn(next).collect()
}
