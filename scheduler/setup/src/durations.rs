//! Durations, as the config and the command line write them.

use std::collections::BTreeMap;

use lanes_proto::Timeout;
use serde::Deserialize;

const MINUTE: u64 = 60_000;

/// A `timeouts` table.
pub type Timeouts = BTreeMap<Timeout, Span>;

/// A duration in milliseconds.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Span(pub u64);

impl TryFrom<toml::Value> for Span {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        parse_duration(&crate::toml_file::as_typed(&value)).map(|duration| Self(millis(duration)))
    }
}

pub fn parse_duration(text: &str) -> Result<std::time::Duration, String> {
    let mut units = text.split(|c: char| !c.is_alphabetic());
    if units.any(|unit| unit == "M") {
        return Err(format!("`M` in `{text}` could be minutes or months; write `m` or `months`"));
    }
    humantime::parse_duration(text).map_err(|error| {
        format!("`{text}` is not a duration such as \"90s\", \"30m\" or \"2h\": {error}")
    })
}

/// Rounds up, so that a short limit never becomes none, and stops at a century.
pub fn millis(duration: std::time::Duration) -> u64 {
    const CENTURY: u64 = 100 * 365 * 24 * 60 * MINUTE;
    duration.as_nanos().div_ceil(1_000_000).min(CENTURY.into()) as u64
}
