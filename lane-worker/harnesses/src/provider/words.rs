//! What an error's words alone say of its cause.

use super::Fault;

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

fn of_status(status: u64) -> Fault {
    match status {
        429 => Fault::Limit,
        408 | 500 | 502..=504 | 520..=524 | 529 => Fault::Outage,
        _ => Fault::Neither,
    }
}

pub fn fault_in(message: &str) -> Fault {
    let words = words(message);
    let says = |phrases| has_phrase(&words, phrases);
    let before = |status| words.find(&format!(" {status} ")).map_or("", |at| &words[..=at]);
    match http_status(message) {
        _ if says(TOO_MUCH) => Fault::Neither,
        Some(status) if has_phrase(before(status), OTHER_SOURCES) => Fault::Neither,
        Some(402 | 403) if says(&["usage limit"]) => Fault::Limit,
        Some(status) => of_status(status),
        None if says(OTHER_SOURCES) => Fault::Neither,
        None if says(LIMITS) => Fault::Limit,
        None if says(OUTAGES) => Fault::Outage,
        None => Fault::Neither,
    }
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
