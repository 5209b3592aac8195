//! Whether a steer has reached a harness's own record of the session, from which its model reads.

use std::path::Path;

use serde_json::Value;

use crate::records::Records;
use crate::wire::text;

/// The steers of one turn, each with the length that the record had when it was sent.
#[derive(Default)]
pub struct Sent(Vec<(String, u64)>);

impl Sent {
    pub fn note(&mut self, params: &Value, records: &dyn Records, file: Option<&Path>) {
        let length = file.map_or(0, |file| records.length(file));
        self.0.push((text(&params["prompt"][0]["text"]).to_owned(), length));
    }

    /// Where the record stood at the first of them.
    pub fn start(&self) -> Option<u64> {
        self.0.first().map(|&(_, length)| length)
    }

    /// Those that no entry has, of the entries that are part of the conversation.
    pub fn missing(
        &self,
        records: &(dyn Records + 'static),
        file: &Path,
        is_conversation: impl Fn(&Value) -> bool,
    ) -> Vec<String> {
        let is_missing = |(words, from): &&(String, u64)| {
            let mut entries = records.json_lines::<Value>(file, *from);
            !entries.any(|entry| is_conversation(&entry) && holds(&entry, words.trim()))
        };
        self.0.iter().filter(is_missing).map(|(words, _)| words.clone()).collect()
    }
}

/// Only as whole lines, since `ok` is in many a tool's output. A command is recorded in other words.
fn holds(value: &Value, words: &str) -> bool {
    match value {
        Value::String(text) if words.starts_with('/') => {
            words.split_whitespace().next().is_some_and(|command| text.contains(command))
        }
        Value::String(text) => format!("\n{}\n", text.trim()).contains(&format!("\n{words}\n")),
        Value::Array(items) => items.iter().any(|item| holds(item, words)),
        Value::Object(fields) => fields.values().any(|field| holds(field, words)),
        _ => false,
    }
}
