//! The ways in which a model fails, and what a turn must then say.

use clap::ValueEnum;
use serde_json::Value;

/// The causes for which Lanes continues a turn unasked. No other fault may get one.
const LIMIT: &str = "rate_limited";
const OUTAGE: &str = "provider_unavailable";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Fault {
    #[value(name = "400")]
    BadRequest,
    #[value(name = "401")]
    Unauthorized,
    #[value(name = "403")]
    Forbidden,
    #[value(name = "429")]
    RateLimited,
    /// A 429 that asks for a wait of four hours.
    RetryAfter,
    #[value(name = "500")]
    ServerError,
    Overloaded,
    CutStream,
    Refused,
    OutputLimit,
    Filtered,
    Empty,
    Overflow,
    Loop,
}

impl Fault {
    pub fn name(self) -> String {
        self.to_possible_value().expect("no fault is hidden").get_name().to_owned()
    }

    /// What the scripted model plays for every request.
    pub fn script(self) -> &'static str {
        match self {
            Self::BadRequest => "fail 400",
            Self::Unauthorized => "fail 401",
            Self::Forbidden => "fail 403",
            Self::RateLimited => "fail 429",
            Self::RetryAfter => "fail limit 4h",
            Self::Refused => "say 'It listens after all.'",
            Self::ServerError => "fail 500",
            Self::Overloaded => "fail overloaded",
            Self::CutStream => "say 'The first half '; end cut",
            Self::OutputLimit => "say 'The first half '; end limit",
            Self::Filtered => "say 'The first half '; end filtered",
            Self::Empty => "say ''",
            Self::Overflow => "fail overflow",
            Self::Loop => "sh 'echo same'; again",
        }
    }

    /// Whether a failed turn has this fault's own cause, or one of its words in the message.
    pub fn is_named_by(self, turn: &Value) -> bool {
        let (cause, words): (_, &[&str]) = match self {
            Self::BadRequest => (None, &["400"]),
            Self::Unauthorized => (Some("auth_required"), &[]),
            Self::Forbidden => (None, &["403"]),
            Self::RateLimited | Self::RetryAfter => (Some(LIMIT), &[]),
            Self::ServerError | Self::Overloaded | Self::CutStream | Self::Refused => {
                (Some(OUTAGE), &[])
            }
            Self::OutputLimit => (Some("max_tokens"), &[]),
            Self::Filtered => (Some("refusal"), &["filter"]),
            Self::Empty => (Some("no_output"), &["empty"]),
            Self::Overflow => (None, &["context", "too long", "input token count"]),
            Self::Loop => (Some("looping"), &[]),
        };
        let message = turn["message"].as_str().unwrap_or_default().to_lowercase();
        let is_continued = turn["cause"] == LIMIT || turn["cause"] == OUTAGE;
        cause.is_some_and(|cause| turn["cause"] == cause)
            || (!is_continued && words.iter().any(|word| message.contains(word)))
    }
}
