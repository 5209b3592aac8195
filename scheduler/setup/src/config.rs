//! `config.toml`, with a default for everything.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use lanes_proto::Timeout;
use lanes_proto::v1::{Budget, Environment, McpServer};
use lanes_proto::worker::Limits;
use serde::Deserialize;

use crate::bounds::{self, Cost, Size, Tokens};
use crate::durations::Timeouts;
pub use crate::durations::{millis, parse_duration};
use crate::harness::{self, Harness, HarnessTable, SESSION, Unusable};
use crate::mcp::Mcp;
use crate::toml_file;

pub const MOST_LANES: usize = 64;

#[derive(Clone, Debug)]
pub struct Config {
    pub lanes: usize,
    pub default_harness: Option<String>,
    pub checkout: Sharing,
    pub notify: Vec<String>,
    pub on_limit: OnLimit,
    pub questions: Questions,
    /// For each task, and for all of a day's work.
    pub budget: Budget,
    pub daily_budget: Budget,
    /// What a new lane must leave free. The defaults depend on how much there is.
    pub min_free_memory: Option<u64>,
    pub min_free_disk: Option<u64>,
    pub keep_awake: bool,
    /// Built-in and configured alike.
    pub harnesses: BTreeMap<String, Harness>,
    memory: Option<u64>,
    priority: Priority,
    timeouts: Timeouts,
    mcp: BTreeMap<String, Mcp>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Sharing {
    #[default]
    Exclusive,
    Shared,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum OnLimit {
    #[default]
    Wait,
    Fail,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Questions {
    #[default]
    Ask,
    Skip,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
enum Priority {
    #[default]
    Low,
    Normal,
}

/// The config of Lanes. Every key is optional.
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct File {
    /// The most workers at once. Default: 4.
    #[cfg_attr(test, schemars(range(min = 1, max = MOST_LANES)))]
    lanes: Option<usize>,
    /// For a task that names none. Default: the only one installed.
    default_harness: Option<String>,
    /// Whether tasks in one git checkout take turns, as by default, or share it.
    checkout: Sharing,
    /// A command that gets each event as JSON on standard input.
    notify: Vec<String>,
    /// Whether a task waits out a limit or an outage, as by default, or fails.
    on_limit: OnLimit,
    /// Whether an agent's questions wait for you, as by default, or are declined.
    questions: Questions,
    /// Each task's budget in dollars.
    max_cost: Option<Cost>,
    /// Each task's budget in tokens.
    max_tokens: Option<Tokens>,
    /// The budget in dollars for all of a day's work.
    max_daily_cost: Option<Cost>,
    /// The budget in tokens for all of a day's work.
    max_daily_tokens: Option<Tokens>,
    /// The bound on each lane's processes.
    memory: Option<Size>,
    /// The memory that a new lane must leave free.
    min_free_memory: Option<Size>,
    /// The disk that a new lane must leave free.
    min_free_disk: Option<Size>,
    /// Whether agents' work yields the processor and the disk, as by default.
    priority: Priority,
    /// Keeps the machine from idle sleep while a turn runs. Default: true.
    keep_awake: Option<bool>,
    /// The limits on waiting.
    #[cfg_attr(test, schemars(schema_with = "crate::schema::timeouts"))]
    timeouts: Timeouts,
    /// Harnesses of your own, and changes to built-in ones, by name.
    harness: BTreeMap<String, HarnessTable>,
    /// The MCP servers that every agent gets, by name.
    mcp: BTreeMap<String, Mcp>,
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
        Self::check(toml_file::parse(bytes, path)?).with_context(|| path.display().to_string())
    }

    fn check(file: File) -> Result<Self> {
        let budget = bounds::budget(file.max_cost, file.max_tokens);
        let daily_budget = bounds::budget(file.max_daily_cost, file.max_daily_tokens);
        let File { default_harness, harness, mcp, .. } = file;
        let lanes = file.lanes.unwrap_or(4);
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
            if let Some(global) = table.timeouts.keys().find(|timeout| timeout.is_global()) {
                bail!("`{}` belongs under [timeouts], not under harness `{name}`", global.name());
            }
            let harness = harnesses.entry(name.clone()).or_insert_with(|| Harness::named(&name));
            harness.configure(table);
            ensure!(
                !harness.command.is_empty(),
                "harness `{name}` needs a `command`, such as [\"my-agent\", \"--acp\"]"
            );
            ensure!(
                harness.open.is_empty() || harness.open.iter().any(|word| word.contains(SESSION)),
                "`open` of harness `{name}` must hold {SESSION}, as in [\"my-agent\", \"--resume\", \"{SESSION}\"]"
            );
        }
        match default_harness.as_deref() {
            Some(harness::SHELL) => bail!(
                "`default_harness` cannot be `shell`: a prompt meant for an agent would run as a command"
            ),
            Some(name) if !harnesses.contains_key(name) => {
                bail!("`default_harness` is `{name}`, and there is no such harness")
            }
            _ => Ok(Self {
                lanes,
                default_harness,
                checkout: file.checkout,
                notify: file.notify,
                on_limit: file.on_limit,
                questions: file.questions,
                budget,
                daily_budget,
                min_free_memory: file.min_free_memory.map(|size| size.0),
                min_free_disk: file.min_free_disk.map(|size| size.0),
                keep_awake: file.keep_awake.unwrap_or(true),
                memory: file.memory.map(|size| size.0),
                priority: file.priority,
                harnesses,
                timeouts: file.timeouts,
                mcp,
            }),
        }
    }

    pub fn harness(&self, name: &str) -> Result<&Harness, Unusable> {
        self.harnesses.get(name).ok_or_else(|| Unusable::unknown(name))
    }

    /// The harness of a task that names none.
    pub fn default_harness(
        &self,
        environment: Option<&Environment>,
        directory: &Path,
    ) -> Result<&Harness, Unusable> {
        if let Some(name) = &self.default_harness {
            return self.harness(name);
        }
        let agents = self.harnesses.values().filter(|harness| !harness.runs_commands);
        match agents
            .filter(|harness| harness.find(environment, directory).is_some())
            .collect::<Vec<_>>()[..]
        {
            [only] => Ok(only),
            [] => {
                Err(Unusable::NotInstalled("no agent is installed; `lanes harness ls` says how to get one, and `-a shell` runs a command".into()))
            }
            ref several => {
                let names: Vec<_> = several.iter().map(|harness| harness.name.as_str()).collect();
                Err(Unusable::BadChoice(format!(
                    "choose a harness with -a, or set `default_harness` in the config; installed: {}",
                    names.join(", ")
                )))
            }
        }
    }

    /// As `[timeouts]` has it, or else the default.
    pub fn timeout(&self, name: Timeout) -> u64 {
        self.timeouts.get(&name).map_or(name.default_millis(), |span| span.0)
    }

    /// A task's own limits, then its harness's, then the config's, then the defaults.
    pub fn limits(&self, harness: &Harness, own: &BTreeMap<Timeout, u64>) -> Limits {
        let limit = |name: Timeout| {
            let of_harness = || Some(harness.table.as_ref()?.timeouts.get(&name)?.0);
            own.get(&name).copied().or_else(of_harness).unwrap_or_else(|| self.timeout(name))
        };
        Limits {
            memory: harness.memory().or(self.memory).unwrap_or(0),
            keeps_priority: self.priority == Priority::Normal,
            ..Limits::from_fn(limit)
        }
    }

    pub fn mcp_servers(&self, harness: &Harness) -> Vec<McpServer> {
        let own = harness.table.iter().flat_map(|table| &table.mcp);
        let servers: BTreeMap<_, _> = self.mcp.iter().chain(own).collect();
        servers.into_iter().map(|(name, table)| table.server(name)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: u64 = 60_000;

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
    fn a_table_gives_or_takes_away_the_command_that_opens_a_session() {
        let config = parse(
            "[harness.mine]\ncommand = ['my']\nopen = ['my', '--id={session}']\n[harness.codex]\nopen = []",
        );
        let config = config.unwrap();
        let open = |name: &str| config.harnesses[name].open_command("s 1");
        assert_eq!(open("mine").unwrap(), ["my", "--id=s 1"]);
        assert_eq!(open("pi").unwrap(), ["pi", "--session", "s 1"]);
        assert_eq!([open("codex"), open("shell")], [None, None]);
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
            ("[harness.pi]\nopen = [\"pi\"]", "must hold {session}"),
            ("default_harness = \"shell\"", "cannot be `shell`"),
            ("max_cost = 0", "`0` is not a bound on cost"),
            ("max_daily_tokens = \"2 million\"", "not a bound on tokens"),
            ("memory = 8", "`8` is not a size"),
            ("priority = \"high\"", "`low` or `normal`"),
            ("on_limit = \"stop\"", "`wait` or `fail`"),
            ("[harness.pi.timeouts]\nbackoff = \"1s\"", "`backoff` belongs under [timeouts]"),
            ("[mcp.docs]", "either `command` or `url`"),
        ] {
            let error = format!("{:#}", parse(text).unwrap_err());
            assert!(error.contains(expected), "{text}: {error}");
        }
    }
}
