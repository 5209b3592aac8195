//! Why a model's reply ended, for a harness that neither tells nor records that. `preload.cjs`
//! sees it in the provider's own stream.

use serde_json::Value;

use crate::dialect::{Setting, Start, preload};
use crate::failure::stop_filtered;
use crate::wire::{label, text};

const FILE: &str = "finish-preload.cjs";
const SCRIPT: &str = include_str!("preload.cjs");

/// As the APIs of OpenAI, Anthropic and Google say it.
const AT_THE_LIMIT: [&str; 4] = ["length", "max_output_tokens", "max_tokens", "MAX_TOKENS"];
const FILTERED: [&str; 8] = [
    "content_filter",
    "refusal",
    "SAFETY",
    "RECITATION",
    "BLOCKLIST",
    "PROHIBITED_CONTENT",
    "SPII",
    "IMAGE_SAFETY",
];

pub fn watch_in_node(setting: &Setting) -> Start {
    setting.preloading(FILE, SCRIPT)
}

pub fn watch_in_bun(setting: &Setting) -> Start {
    let file = setting.own_file(FILE);
    let own = setting.variable("BUN_OPTIONS").unwrap_or_default();
    // Bun would take quotes for part of the name.
    let escape = |c: char| (c.is_whitespace() || r#"\"'"#.contains(c)).then_some('\\');
    let path = file.to_string_lossy();
    let path: String = path.chars().flat_map(|c| escape(c).into_iter().chain([c])).collect();
    let variables = vec![
        ("BUN_OPTIONS".into(), format!("{own} --preload {path}")),
        ("LANES_BUN_OPTIONS".into(), own),
    ];
    Start { variables, files: vec![(file, preload(SCRIPT))], ..Start::default() }
}

pub fn is_filtered(reason: &str) -> bool {
    FILTERED.contains(&reason)
}

/// The reasons of one turn.
#[derive(Default)]
pub struct Finish {
    /// That of any call, which may be one that the harness made for itself, such as for a title.
    latest: Option<String>,
    of_reply: Option<String>,
}

impl Finish {
    pub fn incoming(&mut self, frame: &Value) {
        if text(&frame["method"]) == "_lanes/finish" {
            self.latest = Some(label(&frame["params"]["reason"]));
        }
    }

    /// The call that has just ended was a reply in the conversation.
    pub fn reply_ended(&mut self) {
        self.of_reply = self.latest.take();
    }

    pub fn reason(&self) -> Option<&str> {
        self.of_reply.as_deref()
    }

    /// Corrects an `end_turn` whose last reply was cut short.
    pub fn correct(&self, frame: &mut Value) {
        match self.reason().filter(|_| frame["result"]["stopReason"] == "end_turn") {
            Some(reason) if is_filtered(reason) => stop_filtered(frame),
            Some(reason) if AT_THE_LIMIT.contains(&reason) => {
                frame["result"]["stopReason"] = "max_tokens".into();
            }
            _ => {}
        }
    }
}
