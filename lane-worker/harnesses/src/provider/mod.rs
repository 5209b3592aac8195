//! Telling a provider's limit or outage from any other error.
//!
//! Lanes continues such a turn unasked, so whatever is in doubt is neither.

mod reset;
mod retry;
mod words;

use std::time::{Duration, SystemTime};

use lanes_proto::v1::Cause;
use lanes_proto::worker::Outcome;
use serde_json::Value;

pub use self::retry::Retry;
pub use self::words::http_status;
use crate::wire::{QUOTA_EXCEEDED, explain, label, text};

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
            None => words::fault_in(&explain(error)),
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
