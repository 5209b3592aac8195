//! Telling a provider's limit or outage from any other error.
//!
//! Lanes continues such a turn unasked, so whatever is in doubt is neither.

mod reset;
mod retry;

use std::time::{Duration, SystemTime};

use lanes_proto::v1::Cause;
use lanes_proto::worker::Outcome;
use serde_json::Value;

pub use self::retry::Retry;
use crate::wire::{QUOTA_EXCEEDED, explain, label, text};

const LIMITS: &[&str] = &[
    "rate limit",
    "rate limits",
    "rate limited",
    "ratelimiterror",
    "too many requests",
    "usage limit",
    "quota exceeded",
    "quota exhausted",
    "insufficient quota",
    "your current quota",
    "your daily quota",
    "resource exhausted",
];
const OUTAGES: &[&str] = &[
    "overloaded",
    "at capacity",
    "internal server error",
    "server had an error",
    "service unavailable",
    "bad gateway",
    "gateway timeout",
    "connection error",
    "connection refused",
    "connection reset",
    "connection closed",
    "connection lost",
    "all connection attempts failed",
    "connect to local model provider",
    "econnrefused",
    "econnreset",
    "socket hang up",
    "fetch failed",
    "cannot connect to api",
    "unable to connect to api",
    "stream disconnected",
    "stream ended before",
    "no finish reason",
    "missing finish reason",
    "without finish reason",
    "without a finish",
    "stream closed",
];
/// No wait mends a request that is larger than the context, or than a minute's allowance.
const TOO_MUCH: &[&str] = &["context length", "context window", "too long", "too large"];
/// What else has quotas, connections and overloads.
const OTHER_SOURCES: &[&str] =
    &["disk", "mcp", "hook", "tool", "command", "function", "method", "operator", "database"];
/// A number that follows one of these is an HTTP status.
const BEFORE_A_STATUS: [&str; 6] = ["http", "status", "statuscode", "code", "error", "rejected"];
const UNITS: [&str; 7] = ["token", "tokens", "ms", "s", "seconds", "bytes", "characters"];

/// What a dialect may know of an error that its words do not tell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Limit,
    Outage,
    Neither,
}

impl Fault {
    const ALL: [Self; 3] = [Self::Limit, Self::Outage, Self::Neither];

    fn word(self) -> &'static str {
        match self {
            Self::Limit => "limit",
            Self::Outage => "outage",
            Self::Neither => "neither",
        }
    }

    /// Makes a JSON-RPC error one of this kind, whatever it says.
    pub fn mark(self, mut error: Value) -> Value {
        remark(&mut error, "fault", self.word().into());
        error
    }

    fn of(error: &Value) -> Self {
        let marked = Self::ALL.into_iter().find(|it| error["lanes"]["fault"] == it.word());
        match marked {
            Some(fault) => fault,
            None if error["code"] == QUOTA_EXCEEDED => Self::Limit,
            None => Self::in_words(&explain(error)),
        }
    }

    fn of_status(status: u64) -> Self {
        match status {
            429 => Self::Limit,
            408 | 500 | 502..=504 | 520..=524 | 529 => Self::Outage,
            _ => Self::Neither,
        }
    }

    fn in_words(message: &str) -> Self {
        let words = words(message);
        let says = |phrases| has_phrase(&words, phrases);
        let before = |status| words.find(&format!(" {status} ")).map_or("", |at| &words[..=at]);
        match http_status(message) {
            _ if says(TOO_MUCH) => Self::Neither,
            Some(status) if has_phrase(before(status), OTHER_SOURCES) => Self::Neither,
            Some(402 | 403) if says(&["usage limit"]) => Self::Limit,
            Some(status) => Self::of_status(status),
            None if says(OTHER_SOURCES) => Self::Neither,
            None if says(LIMITS) => Self::Limit,
            None if says(OUTAGES) => Self::Outage,
            None => Self::Neither,
        }
    }
}

/// Adds to an error how long the provider said to wait.
fn retry_after(error: &mut Value, wait: Duration) {
    remark(error, "wait", wait.as_secs_f64().into());
}

/// Adds to an error when the provider said that it ends, in Unix time.
pub fn resets_at(error: &mut Value, seconds: f64) {
    remark(error, "reset", seconds.into());
}

/// Adds to an error that it holds only for the models whose names contain this.
pub fn only_for(error: &mut Value, models: &str) {
    remark(error, "models", models.into());
}

fn remark(error: &mut Value, key: &str, value: Value) {
    if let Some(error) = error.as_object_mut() {
        let remarks = error.entry("lanes").or_insert(Value::Null);
        if !remarks.is_object() {
            *remarks = Value::Null;
        }
        remarks[key] = value;
    }
}

/// The models that an error holds for. Empty if it holds for all, or if that is not known.
pub fn models(error: &Value) -> String {
    label(&error["lanes"]["models"])
}

/// The outcome of a JSON-RPC error that came at `now`, if it is a limit or an outage.
pub fn outcome(error: &Value, now: SystemTime) -> Option<Outcome> {
    let reason = explain(error);
    let (cause, detail) = match Fault::of(error) {
        Fault::Limit => (Cause::RateLimited, format!("The agent met a limit: {reason}")),
        Fault::Outage => (Cause::ProviderUnavailable, format!("The provider failed: {reason}")),
        Fault::Neither => return None,
    };
    let span = |key: &str| Duration::try_from_secs_f64(error["lanes"][key].as_f64()?).ok();
    let reset = reset::instant(text(&error["data"]["resetsAt"]))
        .or_else(|| SystemTime::UNIX_EPOCH.checked_add(span("reset")?))
        .or_else(|| now.checked_add(span("wait")?))
        .or_else(|| reset::in_words(&reason, now));
    let reset_time = reset.filter(|&reset| reset::is_plausible(reset, now)).map(Into::into);
    Some(Outcome { reset_time, models: models(error), ..Outcome::failed(cause, detail) })
}

/// The first HTTP status of failure that a message names as such, or begins with.
pub fn http_status(message: &str) -> Option<u64> {
    let words = format!("http{}", words(message));
    let words: Vec<_> = words.split(' ').collect();
    words.windows(3).find_map(|three| {
        let is_named = BEFORE_A_STATUS.contains(&three[0]) && !UNITS.contains(&three[2]);
        three[1].parse().ok().filter(|status| is_named && (400..600).contains(status))
    })
}

fn has_phrase(words: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| words.contains(&format!(" {phrase} ")))
}

/// In lower case, with one space around each. A number keeps its points and commas.
fn words(text: &str) -> String {
    let text = text.to_lowercase();
    let pieces = text.split(|c: char| !c.is_alphanumeric() && c != '.' && c != ',');
    let words = pieces.map(|it| it.trim_matches(['.', ','])).filter(|word| !word.is_empty());
    words.fold(" ".to_owned(), |all, word| all + word + " ")
}
