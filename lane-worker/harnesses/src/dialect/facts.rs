//! What is always true of a harness, and ACP has no way to say.

use std::path::PathBuf;

use super::{Dialect, Plain, Setting};

pub struct Facts {
    pub name: &'static str,
    /// Starts its adapter.
    pub command: &'static [&'static str],
    /// Starts its own interface on `{session}`, with a program that [`Self::install`] brings.
    /// Empty if none is known.
    pub open: &'static [&'static str],
    /// The command that installs it.
    pub install: &'static str,
    /// How to log in, if its own list of methods does not say it well.
    pub login: Option<&'static str>,
    pub asking: Asking,
    /// It sets these for its tools, and refuses to start, or acts as a subagent, under them.
    pub nested_variables: &'static [&'static str],
    /// It passes the suite and the matrix of `cargo xtask harnesses`, so Lanes sees its failures.
    pub verified: bool,
    /// Its prompts are commands. It has no login, MCP server, probe or limit.
    pub runs_commands: bool,
    /// The files of its directory that its adapter reads before a session is asked for. With `None`
    /// it may read any, or write, so it is never started ahead of that.
    pub reads_at_start: Option<&'static [&'static str]>,
    /// How far it goes when it is started ahead.
    pub head_start: fn(&Setting) -> HeadStart,
    /// All history comes before the answer to `session/load`, so none is waited for.
    pub replays_first: bool,
    /// It loads a session without replaying the history.
    pub trust_load: bool,
    /// It takes a turn that does not complete out of its session, and deletes an empty session.
    pub forgets_failed_turns: bool,
    /// It offers to fork, but not from a fresh adapter into another directory.
    pub cannot_fork: bool,
    /// It accepts MCP servers and never starts them.
    pub ignores_mcp: bool,
    /// The agent is a child of the adapter, which does not notice its death.
    pub works_in_child: bool,
    /// The types of file, beside text and images, that reach its model when embedded.
    pub embeds: &'static [&'static str],
    /// Lanes can count its tokens, and its cost in dollars, so a task may be bounded by them.
    pub reports_tokens: bool,
    pub reports_cost: bool,
    /// The variables that decide whose account it uses, beside `HOME`. A `*` at either end stands
    /// for anything.
    pub login_variables: &'static [&'static str],
    pub dialect: fn(&Setting) -> Box<dyn Dialect>,
}

/// What a harness, as the person has set it up, may do while its directory is another task's.
#[derive(Clone, Debug, PartialEq)]
pub enum HeadStart {
    Nothing,
    /// Its adapter starts in this folder, and goes to its directory by itself.
    Elsewhere(PathBuf),
    Adapter,
    /// Its session opens too. That runs no code of the person's, stores no new session, and reads
    /// only these files and folders. A relative one is also looked for above the directory.
    Session {
        reads: Vec<PathBuf>,
    },
}

/// When a harness asks before it acts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Asking {
    /// As it sees fit: Lanes knows no way to change that.
    Unknown,
    Never,
    /// Only with these session options and variables, and what its [`Dialect::start`] adds.
    With {
        options: &'static [(&'static str, &'static str)],
        env: &'static [(&'static str, &'static str)],
        /// They are what it starts with.
        by_default: bool,
        /// Other values of those options with which it does nothing unasked, such as a plan mode.
        as_strict: &'static [(&'static str, &'static str)],
    },
}

impl Facts {
    /// An agent that is taken at its word.
    pub const PLAIN: Self = Self {
        name: "",
        command: &[],
        open: &[],
        install: "",
        login: None,
        asking: Asking::Unknown,
        nested_variables: &[],
        verified: false,
        runs_commands: false,
        reads_at_start: None,
        head_start: |_| HeadStart::Adapter,
        replays_first: false,
        trust_load: false,
        forgets_failed_turns: false,
        cannot_fork: false,
        ignores_mcp: false,
        works_in_child: false,
        embeds: &[],
        reports_tokens: false,
        reports_cost: false,
        login_variables: &["*_API_KEY", "*_BASE_URL"],
        dialect: |setting| Box::new(Plain(setting.facts)),
    };

    /// Whether it asks once `option` has this value; `None` if that option is not known to matter.
    pub fn asks_with(&self, option: &str, value: &str) -> Option<bool> {
        let Asking::With { options, as_strict, .. } = self.asking else { return None };
        let matters = options.iter().any(|(name, _)| *name == option);
        matters.then(|| options.iter().chain(as_strict).any(|&known| known == (option, value)))
    }
}
