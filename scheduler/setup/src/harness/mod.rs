//! How to start each agent, and what has been verified about it.

mod built_in;
mod table;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lane_harnesses::Facts;
use lanes_proto::v1::{Budget, Environment, Policy, Verdict};
use serde::{Deserialize, Serialize};

pub use built_in::built_in;
pub use lane_harnesses::Asking;
pub use table::{Figure, HarnessTable};

pub const SHELL: &str = "shell";
/// Stands for the session's id in [`Harness::open`].
pub const SESSION: &str = "{session}";

#[derive(Clone, Debug, Default)]
pub struct Harness {
    pub name: String,
    pub command: Vec<String>,
    /// Starts its own interface on a [`SESSION`]. Empty if none is known.
    pub open: Vec<String>,
    /// The command that installs it.
    pub install: String,
    /// The worker's module for its oddities.
    pub dialect: String,
    pub trust_load: bool,
    /// With `None`, its adapter is never started before its session may be opened.
    pub reads_at_start: Option<Vec<String>>,
    /// Its prompts are commands. It has no login, MCP server, probe or limit.
    pub runs_commands: bool,
    /// The verdict that ships with Lanes.
    pub probed: Option<Probed>,
    /// What the config says of it.
    pub table: Option<HarnessTable>,
}

/// Why a task cannot have the harness that it names, or a default one.
#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error("{0}")]
    Unknown(String),
    #[error("{0}")]
    NotInstalled(String),
    #[error("{0}")]
    BadChoice(String),
}

impl Unusable {
    pub fn unknown(name: &str) -> Self {
        Self::Unknown(format!("there is no harness `{name}`; `lanes harness ls` lists them"))
    }
}

impl From<Unusable> for tonic::Status {
    fn from(unusable: Unusable) -> Self {
        match unusable {
            Unusable::Unknown(message) => Self::not_found(message),
            Unusable::NotInstalled(message) => Self::failed_precondition(message),
            Unusable::BadChoice(message) => Self::invalid_argument(message),
        }
    }
}

/// What a probe found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probed {
    pub verdict: Verdict,
    pub version: String,
    pub limit: usize,
}

/// Whether this variable has a say in whose account the harness uses.
pub fn decides_login(harness: &str, variable: &str) -> bool {
    let matches = |pattern: &&str| match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(end), _) => variable.ends_with(end),
        (_, Some(start)) => variable.starts_with(start),
        _ => variable == *pattern,
    };
    variable == "HOME" || lane_harnesses::facts(harness).login_variables.iter().any(matches)
}

impl Harness {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    fn facts(&self) -> &'static Facts {
        lane_harnesses::facts(&self.dialect)
    }

    pub fn asking(&self) -> Asking {
        self.facts().asking
    }

    pub fn configure(&mut self, table: HarnessTable) {
        if let Some(command) = &table.command {
            self.command.clone_from(command);
            self.install.clear();
            self.reads_at_start = None;
        }
        self.reads_at_start = table.reads_at_start.clone().or(self.reads_at_start.take());
        if let Some(open) = &table.open {
            self.open.clone_from(open);
        }
        self.trust_load = table.trust_load.unwrap_or(self.trust_load);
        self.table = Some(table);
    }

    /// What to tell a person who starts a task on it, if the project has not verified it.
    pub fn caveat(&self) -> Option<String> {
        let name = &self.name;
        (!self.facts().verified).then(|| {
            format!("Lanes has not been tested with {name}, and may not see its failures: check the result.")
        })
    }

    /// The command that starts its own interface on a session, to be run in the session's directory.
    pub fn open_command(&self, session: &str) -> Option<Vec<String>> {
        let words = self.open.iter().map(|word| word.replace(SESSION, session));
        (!self.open.is_empty()).then(|| words.collect())
    }

    pub fn reports(&self, figure: Figure) -> bool {
        let facts = self.facts();
        match (self.table.as_ref().and_then(|table| table.reports.as_ref()), figure) {
            (Some(figures), _) => figures.contains(&figure),
            (None, Figure::Cost) => facts.reports_cost,
            (None, Figure::Tokens) => facts.reports_tokens,
        }
    }

    /// The bounds that the config gives its tasks.
    pub fn budget(&self) -> Budget {
        let of = |table: &HarnessTable| crate::bounds::budget(table.max_cost, table.max_tokens);
        self.table.as_ref().map(of).unwrap_or_default()
    }

    /// The bound that its table gives its lanes.
    pub fn memory(&self) -> Option<u64> {
        Some(self.table.as_ref()?.memory?.0)
    }

    pub fn max_concurrent(&self) -> Option<usize> {
        self.table.as_ref()?.max_concurrent
    }

    /// How many of its adapters may live at once, given the user's own probe if there was one.
    pub fn limit(&self, probed: Option<&Probed>) -> usize {
        let earned = probed
            .or(self.probed.as_ref())
            .filter(|probed| probed.verdict == Verdict::VerifiedCrossSession);
        let default =
            if self.runs_commands { usize::MAX } else { earned.map_or(1, |probed| probed.limit) };
        self.max_concurrent().unwrap_or(default)
    }

    /// Its program, on the `PATH` that its adapter would get.
    pub fn find(&self, environment: Option<&Environment>, directory: &Path) -> Option<PathBuf> {
        let own = self.table.as_ref().and_then(|table| table.env.get("PATH")).map(Into::into);
        let inherited = || {
            environment
                .map_or_else(|| std::env::var_os("PATH"), |given| given.get("PATH").map(Into::into))
        };
        which::which_in(self.command.first()?, own.or_else(inherited), directory).ok()
    }

    pub fn require(
        &self,
        environment: Option<&Environment>,
        directory: &Path,
    ) -> Result<(), Unusable> {
        if self.find(environment, directory).is_some() {
            return Ok(());
        }
        let (name, program) = (&self.name, &self.command[0]);
        match self.install.as_str() {
            "" => Err(Unusable::NotInstalled(format!(
                "cannot find `{program}`, the program of harness `{name}`: it must be an executable file, on PATH or named by its path. No shell reads `command`, so `~` is not expanded and each argument is its own string"
            ))),
            install => Err(Unusable::NotInstalled(format!(
                "{name} is not installed: `{program}` is not on PATH. Install it with: {install}"
            ))),
        }
    }

    /// Whether a task with this policy and these options acts without asking.
    pub fn never_asks(
        &self,
        policy: Policy,
        options: &BTreeMap<String, String>,
    ) -> Result<bool, Unusable> {
        let name = &self.name;
        match self.asking() {
            Asking::Unknown => Ok(false),
            Asking::Never => Ok(true),
            Asking::With { options: needed, by_default, .. } => {
                let differs = needed
                    .iter()
                    .find(|(key, value)| options.get(*key).is_some_and(|chosen| chosen != value));
                if let Some((key, value)) = differs.filter(|_| policy.needs_asking()) {
                    return Err(Unusable::BadChoice(format!(
                        "{name} asks only with {key} `{value}`, so this --approve policy rules out another {key}"
                    )));
                }
                let chosen = !needed.is_empty()
                    && needed.iter().all(|(key, value)| {
                        options.get(*key).map_or(by_default, |chosen| chosen == value)
                    });
                Ok(!policy.needs_asking() && !chosen)
            }
        }
    }
}
