//! When an error says that a limit or an outage ends.

use std::time::{Duration, SystemTime};

use jiff::fmt::friendly::SpanParser;
use jiff::{SpanRelativeTo, Timestamp};

/// What stands before a time, or before how long to wait.
const LEADS: [&str; 13] = [
    "try again in ",
    "try again after ",
    "try again at ",
    "retry in ",
    "retry after ",
    "retry-after: ",
    "server requested ",
    "reset in ",
    "resets in ",
    "reset after ",
    "resets after ",
    "reset at ",
    "resets at ",
];
/// No limit runs for longer than a month.
const LONGEST: Duration = Duration::from_secs(32 * 24 * 60 * 60);
/// As in `1 day, 2 hours, 3 minutes, 4 seconds`.
const WORDS_IN_A_SPAN: usize = 8;

/// A time that names its offset from UTC. Any other could be hours out.
pub fn instant(text: &str) -> Option<SystemTime> {
    text.parse::<Timestamp>().ok()?.try_into().ok()
}

pub fn is_plausible(reset: SystemTime, now: SystemTime) -> bool {
    reset.duration_since(now).is_ok_and(|wait| wait <= LONGEST)
}

pub fn in_words(message: &str, now: SystemTime) -> Option<SystemTime> {
    let message = message.to_lowercase().replace(" and ", " ").replace(" utc", "z");
    LEADS.iter().find_map(|lead| {
        let (_, rest) = message.split_once(lead)?;
        let words: Vec<_> = rest.trim_start_matches('~').split_whitespace().collect();
        (1..=words.len().min(WORDS_IN_A_SPAN)).rev().find_map(|count| {
            let phrase = words[..count].join(" ");
            let phrase = phrase.trim_end_matches(|c: char| !c.is_alphanumeric());
            let seconds = || phrase.parse().ok().filter(|_| lead.ends_with(": "));
            let wait = span(phrase).or_else(|| seconds().map(Duration::from_secs));
            instant(phrase).or_else(|| now.checked_add(wait?))
        })
    })
}

fn span(text: &str) -> Option<Duration> {
    // `10:30:00` would parse as a span, and may be a time of day.
    let span = SpanParser::new().parse_span(text).ok().filter(|_| !text.contains(':'))?;
    span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}
