//! When a subscription's limit ends, from Codex's own words.

use jiff::civil::{DateTime, Time};
use jiff::{ToSpan, ZonedDateTime};

/// In Unix time. It writes `try again at 1:05 PM`, with the date before that unless it is today's.
pub fn in_words(message: &str, now: &ZonedDateTime) -> Option<i64> {
    let (_, when) = message.rsplit_once("ry again at ")?;
    let when = when.trim().trim_end_matches('.');
    let local = match when.split_once(", ") {
        Some((day, rest)) => {
            let day = day.trim_end_matches(char::is_alphabetic);
            DateTime::strptime("%b %d %Y %I:%M %p", format!("{day} {rest}")).ok()?
        }
        None => now.date().to_datetime(Time::strptime("%I:%M %p", when).ok()?),
    };
    // It drops the seconds, so only the end of that minute is sure to be late enough.
    let local = local.checked_add(1.minute()).ok()?;
    Some(now.time_zone().to_ambiguous_timestamp(local).later().ok()?.as_second())
}
