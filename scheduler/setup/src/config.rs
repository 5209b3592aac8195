//! `config.toml`, with a default for everything.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use lanes_proto::Timeout;
use lanes_proto::worker::{Limits, McpServer};
use serde::Deserialize;

use crate::harness::{self, Harness};

pub const MOST_LANES: usize = 64;

const MINUTE: u64 = 60_000;

#[derive(Clone, Debug)]
pub struct Config {
    pub lanes: usize,
    pub default_harness: Option<String>,
    pub checkout: Sharing,
    pub notify: Vec<String>,
    /// Built-in and configured alike.
    pub harnesses: BTreeMap<String, Harness>,
    timeouts: Timeouts,
    mcp: BTreeMap<String, Mcp>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sharing {
    #[default]
    Exclusive,
    Shared,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    lanes: Option<usize>,
    default_harness: Option<String>,
    checkout: Sharing,
    notify: Vec<String>,
    timeouts: Timeouts,
    harness: BTreeMap<String, HarnessTable>,
    mcp: BTreeMap<String, Mcp>,
}

/// A `[harness.NAME]` table, which defines a harness or changes a built-in one.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HarnessTable {
    pub command: Option<Vec<String>>,
    pub max_concurrent: Option<usize>,
    pub env: BTreeMap<String, String>,
    pub options: BTreeMap<String, String>,
    pub authenticate: Option<String>,
    pub trust_load: Option<bool>,
    timeouts: Timeouts,
    mcp: BTreeMap<String, Mcp>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Mcp {
    command: Vec<String>,
    env: BTreeMap<String, String>,
    url: String,
    headers: BTreeMap<String, String>,
}

type Timeouts = BTreeMap<Timeout, Span>;

/// A duration in milliseconds.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
struct Span(u64);

impl TryFrom<toml::Value> for Span {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        parse_duration(&text).map(|duration| Self(millis(duration)))
    }
}

/// Reads a duration as the config and the command line write it.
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

impl Config {
    /// The file's bytes. One that does not exist is empty.
    pub fn read(path: &Path) -> Result<Vec<u8>> {
        match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            bytes => bytes.with_context(|| format!("cannot read {}", path.display())),
        }
    }

    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(&Self::read(path)?, path)
    }

    pub fn parse(bytes: &[u8], path: &Path) -> Result<Self> {
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        ensure!(!malformed, "{} is not UTF-8; save it as that", path.display());
        // The parser's own message quotes the line, which may hold a key.
        let file = toml::from_str(&text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            let line = before.matches('\n').count() + 1;
            anyhow::anyhow!("{}, line {line}: {}", path.display(), error.message())
        })?;
        Self::check(file).with_context(|| path.display().to_string())
    }

    fn check(file: File) -> Result<Self> {
        let File { lanes, default_harness, checkout, notify, timeouts, harness, mcp } = file;
        let lanes = lanes.unwrap_or(4);
        ensure!(
            (1..=MOST_LANES).contains(&lanes),
            "`lanes` is {lanes}, and must be from 1 to {MOST_LANES}"
        );
        for (name, server) in mcp.iter().chain(harness.values().flat_map(|table| &table.mcp)) {
            ensure!(
                server.command.is_empty() != server.url.is_empty(),
                "MCP server `{name}` needs either `command` or `url`"
            );
        }
        let mut harnesses = harness::built_in();
        for (name, table) in harness {
            ensure!(
                table.max_concurrent != Some(0),
                "`max_concurrent` of harness `{name}` must be at least 1"
            );
            ensure!(
                !table.timeouts.contains_key(&Timeout::Stale),
                "`stale` belongs under [timeouts], not under harness `{name}`"
            );
            let harness = harnesses.entry(name.clone()).or_insert_with(|| Harness::named(&name));
            harness.configure(table);
            ensure!(
                !harness.command.is_empty(),
                "harness `{name}` needs a `command`, such as [\"my-agent\", \"--acp\"]"
            );
        }
        match default_harness.as_deref() {
            Some(harness::SHELL) => bail!(
                "`default_harness` cannot be `shell`: a prompt meant for an agent would run as a command"
            ),
            Some(name) if !harnesses.contains_key(name) => {
                bail!("`default_harness` is `{name}`, and there is no such harness")
            }
            _ => Ok(Self { lanes, default_harness, checkout, notify, harnesses, timeouts, mcp }),
        }
    }

    pub fn stale(&self) -> u64 {
        self.timeouts.get(&Timeout::Stale).map_or(Timeout::Stale.default_millis(), |span| span.0)
    }

    /// A task's own limits, then its harness's, then the config's, then the defaults.
    pub fn limits(&self, harness: &Harness, own: &BTreeMap<Timeout, u64>) -> Limits {
        let limit = |name: Timeout| {
            let configured = harness
                .table
                .as_ref()
                .and_then(|table| table.timeouts.get(&name))
                .or(self.timeouts.get(&name));
            own.get(&name)
                .copied()
                .or(configured.map(|span| span.0))
                .unwrap_or(name.default_millis())
        };
        Limits::from_fn(limit)
    }

    pub fn mcp_servers(&self, harness: &Harness) -> Vec<McpServer> {
        let own = harness.table.iter().flat_map(|table| &table.mcp);
        let servers: BTreeMap<_, _> = self.mcp.iter().chain(own).collect();
        let server = |(name, server): (&String, &Mcp)| McpServer {
            name: name.clone(),
            command: server.command.clone(),
            url: server.url.clone(),
            values: if server.url.is_empty() { server.env.clone() } else { server.headers.clone() },
        };
        servers.into_iter().map(server).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Config> {
        Config::parse(text.as_bytes(), Path::new("config.toml"))
    }

    #[test]
    fn the_nearest_limit_wins_and_zero_is_kept() {
        let config = parse("\u{feff}[timeouts]\r\nidle = \"1h\"\r\ntool = 0\r\n[harness.pi]\r\ntimeouts = { idle = \"2h\", warm = \"1s\" }\r\n").unwrap();
        let limits = config.limits(&config.harnesses["pi"], &[(Timeout::Warm, 5)].into());
        assert_eq!(
            (limits.idle, limits.tool, limits.warm, limits.startup),
            (120 * MINUTE, 0, 5, 2 * MINUTE)
        );
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, expected) in [
            ("\nlane = 2", "line 2: unknown field `lane`"),
            ("lanes = 65", "from 1 to 64"),
            ("[timeouts]\nidle = \"soon\"", "`soon` is not a duration"),
            ("[timeouts]\nidle = \"10M\"", "minutes or months"),
            ("[timeouts]\nidle = 30", "`30` is not a duration"),
            ("[timeouts]\nidel = \"1m\"", "`idel`"),
            ("[harness.mine]\nenv = {}", "needs a `command`"),
            ("default_harness = \"shell\"", "cannot be `shell`"),
            ("[mcp.docs]", "either `command` or `url`"),
        ] {
            let error = format!("{:#}", parse(text).unwrap_err());
            assert!(error.contains(expected), "{text}: {error}");
        }
    }
}
