//! Reading an agent's errors: which words are the cause, and what they say of a session.

use lane_harnesses::wire::{LABEL_BYTES, MESSAGE_BYTES, METHOD_NOT_FOUND, cut, explain};
use serde_json::Value;

const RESOURCE_NOT_FOUND: i64 = -32002;

/// A JSON-RPC error, with its stack traces and timings set apart.
pub struct AgentError {
    pub json: Value,
    pub trace: String,
}

impl AgentError {
    pub fn new(mut json: Value) -> Self {
        let mut trace = String::new();
        for pointer in ["/message", "/data", "/data/details", "/data/message"] {
            let Some(Value::String(text)) = json.pointer_mut(pointer) else { continue };
            let cause: Vec<_> = plain_lines(text).collect();
            let has_trace =
                text.lines().filter(|line| !line.trim().is_empty()).count() > cause.len();
            if has_trace && !cause.is_empty() {
                trace += &format!("{}\n", cut(text.trim_end(), MESSAGE_BYTES));
                *text = cause.join("\n");
            }
        }
        Self { json, trace }
    }

    /// ACP has no code for a session that exists and is busy.
    pub fn speaks_of_a_lock(&self) -> bool {
        let signs = ["lock", "locked", "in use", "busy", "active writer", "another process"];
        has_phrase(&explain(&self.json), &signs)
    }

    /// Whether a refused load says that the session itself is gone. Any other cause can be mended.
    pub fn says_session_is_gone(&self, session: &str) -> bool {
        const PLAIN_WORDS: &[&str] =
            &["session not found", "no such session", "unknown session", "not have the session"];
        const OTHER_CAUSES: &[&str] =
            &["settings", "config", "configuration", "model", "provider", "module", "mcp", "cwd"];
        const SUBJECTS: &[&str] = &["session", "sessionid", "thread", "conversation", "rollout"];
        const ABSENCES: &[&str] = &[
            "not found",
            "not find",
            "cannot find",
            "not exist",
            "not have",
            "no such",
            "no longer",
            "no session",
            "no previous",
            "no conversation",
            "no rollout",
            "no thread",
            "unknown sessionid",
            "invalid session",
            "gone",
            "deleted",
            "expired",
            "corrupt",
            "corrupted",
        ];
        let reason = explain(&self.json);
        if has_phrase(&reason, PLAIN_WORDS) {
            return true;
        }
        if self.speaks_of_a_lock() || has_phrase(&reason, OTHER_CAUSES) {
            return false;
        }
        let names_it = reason.contains(session) || has_phrase(&reason, SUBJECTS);
        let names_nothing_else = ABSENCES.contains(&words(&reason).trim());
        matches!(self.json["code"].as_i64(), Some(RESOURCE_NOT_FOUND | METHOD_NOT_FOUND))
            || (names_it && has_phrase(&reason, ABSENCES))
            || names_nothing_else
    }
}

/// The line of an adapter's standard error that best says why it failed.
pub fn cause_in(stderr: &str) -> Option<String> {
    let speaks_of_failure = |line: &&str| {
        let line = line.to_lowercase();
        ["error", "exception", "fatal", "panic", "fail"].iter().any(|sign| line.contains(sign))
    };
    let stderr = without_colours(stderr);
    let lines: Vec<_> = plain_lines(&stderr).filter(|line| !is_routine(line)).collect();
    // What is indented belongs to a line above it, like the fields of a printed error.
    let heads: Vec<_> =
        lines.iter().copied().filter(|line| !line.starts_with([' ', '\t'])).collect();
    let line = heads.iter().copied().rfind(speaks_of_failure);
    let line =
        line.or_else(|| lines.iter().copied().rfind(|line| line.contains(char::is_alphabetic)));
    line.map(|line| cut(line.trim(), LABEL_BYTES))
}

/// A heading such as `--- Errors ---`, or what a log says when all is well.
fn is_routine(line: &str) -> bool {
    let is_heading = line.starts_with("---") && line.ends_with("---");
    is_heading || line.contains("[INFO]") || line.contains("[DEBUG]")
}

fn without_colours(text: &str) -> String {
    let mut parts = text.split("\x1b[");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |plain, part| {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        plain + rest.strip_prefix('m').unwrap_or(rest)
    })
}

/// The lines that are neither blank, nor part of a stack trace, nor timings.
fn plain_lines(text: &str) -> impl Iterator<Item = &str> {
    let mut in_trace = false;
    text.lines().filter(move |line| {
        let is_indented = line.starts_with([' ', '\t']);
        let line = line.trim();
        let begins_trace = ["Traceback (most recent", "stack backtrace:", "Stack backtrace:"]
            .iter()
            .any(|start| line.starts_with(start));
        in_trace = begins_trace || (is_indented && (in_trace || line.starts_with("at ")));
        !(in_trace || line.is_empty() || line.starts_with("Node.js v") || is_timing(line))
    })
}

/// Such as `[session/create] phase=settings durationMs=12`, or `load took 31ms`.
fn is_timing(line: &str) -> bool {
    let is_span = |word: &str| word.strip_suffix("ms").is_some_and(|n| n.parse::<f64>().is_ok());
    let measures = line.contains("Ms=") || line.split([' ', '=', '(', ')', ',']).any(is_span);
    measures && !has_phrase(line, &["error", "failed", "timeout", "timed out", "retry", "again"])
}

/// In lower case, with one space around each.
fn words(text: &str) -> String {
    let text = text.to_lowercase();
    let words = text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    words.fold(" ".to_owned(), |all, word| all + word + " ")
}

fn has_phrase(text: &str, phrases: &[&str]) -> bool {
    let words = words(text);
    phrases.iter().any(|phrase| words.contains(&format!(" {phrase} ")))
}
