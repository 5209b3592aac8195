//! `.lanes.toml`, a project's own settings.

use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::bounds::{Cost, Size, Tokens};
use crate::toml_file;

pub const FILE: &str = ".lanes.toml";
pub const DEFAULT_REPAIRS: u32 = 2;
const MOST_REPAIRS: u32 = 20;
/// Of the file, and of a command that is given in its place.
const MOST_BYTES: usize = 64 << 10;

/// A project's settings for Lanes. Every key is optional.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Project {
    #[serde(skip)]
    pub path: PathBuf,
    /// Gives each agent's task a worktree.
    pub worktree: bool,
    /// The agent for this project's tasks.
    pub harness: Option<String>,
    /// Ignored files and folders that a new worktree gets, with `*` and `**`.
    pub copy: Vec<String>,
    /// A command that runs in a new worktree, before the first prompt.
    pub setup: Option<String>,
    /// A command that says by its exit status whether the work is done.
    pub check: Option<String>,
    /// How often a failure goes back to the agent. Default: 2.
    #[cfg_attr(test, schemars(range(max = MOST_REPAIRS)))]
    pub repairs: Option<u32>,
    /// Each task's budget in dollars.
    pub max_cost: Option<Cost>,
    /// Each task's budget in tokens.
    pub max_tokens: Option<Tokens>,
    /// The bound on each lane's processes.
    pub memory: Option<Size>,
}

impl Project {
    /// That of a checkout, if it has one.
    pub fn load(checkout: &Path) -> Result<Option<Self>> {
        let path = checkout.join(FILE);
        let unreadable = || format!("cannot read {}", path.display());
        let file = match fs::metadata(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            file => file.with_context(unreadable)?,
        };
        // A clone may bring a link to a device or a pipe.
        let is_fit = file.is_file() && file.len() <= MOST_BYTES as u64;
        ensure!(is_fit, "{} must be a file of at most {} KiB", path.display(), MOST_BYTES >> 10);
        let project: Self = toml_file::parse(&fs::read(&path).with_context(unreadable)?, &path)?;
        let checked = project.check().with_context(|| path.display().to_string())?;
        Ok(Some(Self { path, ..checked }))
    }

    fn check(self) -> Result<Self> {
        for name in &self.copy {
            let is_within = |part| matches!(part, Component::Normal(_) | Component::CurDir);
            ensure!(
                !name.is_empty() && Path::new(name).components().all(is_within),
                "`copy` takes paths within the repository, and `{name}` is not one"
            );
        }
        Ok(Self {
            setup: command(self.setup.as_deref().unwrap_or_default())?,
            check: command(self.check.as_deref().unwrap_or_default())?,
            repairs: self.repairs.map(repairs).transpose()?,
            ..self
        })
    }
}

/// A set-up or a check. An empty one is none.
pub fn command(text: &str) -> Result<Option<String>> {
    ensure!(text.len() <= MOST_BYTES, "a set-up or a check is at most {} KiB", MOST_BYTES >> 10);
    ensure!(!text.contains('\0'), "a set-up or a check cannot hold a NUL byte");
    Ok(Some(text.trim().replace("\r\n", "\n")).filter(|command| !command.is_empty()))
}

pub fn repairs(count: u32) -> Result<u32> {
    ensure!(count <= MOST_REPAIRS, "`repairs` is {count}, and must be at most {MOST_REPAIRS}");
    Ok(count)
}
