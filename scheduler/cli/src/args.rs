//! Arguments that several verbs take.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use clap_complete::ArgValueCandidates;
use lanes_proto::v1::Budget;
use lanes_setup::bounds::{self, Cost, Size, Tokens};
use lanes_setup::config::parse_duration;

use super::completions;

#[derive(Args)]
pub struct TaskArg {
    /// A name, an id or a unique id prefix
    #[arg(value_name = "TASK", add = ArgValueCandidates::new(completions::tasks))]
    pub task: String,
}

#[derive(Args)]
pub struct BudgetFlags {
    /// Stop the task when it has cost this many dollars, with its children; or `none`
    #[arg(long, value_name = "DOLLARS", value_parser = bounds::parse_cost)]
    max_cost: Option<Cost>,
    /// Stop the task when it has used this many tokens, such as 2M, cached ones included; or `none`
    #[arg(long, value_name = "COUNT", value_parser = bounds::parse_tokens)]
    max_tokens: Option<Tokens>,
    /// Stop a turn when its processes together hold more memory than this, such as 8G; or `none`
    #[arg(long, value_name = "SIZE", value_parser = bounds::parse_size)]
    memory: Option<Size>,
}

impl BudgetFlags {
    pub fn given(&self) -> Option<Budget> {
        Some(bounds::budget(self.max_cost, self.max_tokens)).filter(|it| *it != Budget::default())
    }

    pub fn memory(&self) -> Option<u64> {
        self.memory.map(|size| size.0)
    }
}

pub fn duration(text: &str) -> Result<prost_types::Duration, String> {
    let duration = parse_duration(text)?;
    duration.try_into().map_err(|_| "that is too long a time".into())
}

pub fn turn(text: &str) -> Result<u32, &'static str> {
    text.parse().ok().filter(|&turn| turn > 0).ok_or("turns are numbered from 1")
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.into(), value.into())).ok_or("it needs a name, `=` and a value")
}

/// The absolute path of a directory that exists; by default the current one.
pub fn directory(given: Option<&Path>) -> Result<String> {
    let path = absolute(given.unwrap_or(Path::new(".")))?;
    ensure!(Path::new(&path).is_dir(), "{path} is not a directory");
    Ok(path)
}

pub fn absolute(path: &Path) -> Result<String> {
    let path: PathBuf = std::path::absolute(path)
        .with_context(|| format!("cannot find {} from the current directory", path.display()))?;
    Ok(path.to_str().with_context(|| format!("{} is not valid UTF-8", path.display()))?.into())
}

#[derive(Args)]
pub struct OptionFlags {
    /// The agent's model; `lanes harness ls NAME` lists them
    #[arg(long, add = ArgValueCandidates::new(|| completions::offered("model")))]
    model: Option<String>,
    /// The agent's mode
    #[arg(long, add = ArgValueCandidates::new(|| completions::offered("mode")))]
    mode: Option<String>,
    /// Any other session option that the agent offers (repeatable)
    #[arg(short, long = "option", value_name = "KEY=VALUE", value_parser = pair)]
    options: Vec<(String, String)>,
}

impl OptionFlags {
    pub fn given(self) -> BTreeMap<String, String> {
        let named = [("model", self.model), ("mode", self.mode)].into_iter();
        let named = named.filter_map(|(key, value)| Some((key.to_owned(), value?)));
        self.options.into_iter().chain(named).collect()
    }
}
