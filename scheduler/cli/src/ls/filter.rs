//! The flags that narrow a listing.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueHint};
use clap_complete::{ArgValueCandidates, CompletionCandidate};
use lanes_client::{states, text};
use lanes_proto::v1::TaskFilter;

use crate::args;

#[derive(Args)]
pub struct Filter {
    /// Only in this repository, with all its worktrees; outside git, in this directory and below
    #[arg(long)]
    here: bool,
    /// Only those that are unsettled, or changed within this time, such as 12h or 7d
    #[arg(long, value_name = "DURATION", value_parser = args::duration)]
    since: Option<prost_types::Duration>,
    /// Only those in one of these states, such as running, failed, check_failed or landed
    #[arg(
        long,
        value_name = "STATE,...",
        value_delimiter = ',',
        value_parser = states::parse,
        long_help = format!("Only those in one of these states: {}; or with a cause, such as idle_timeout", states::words().join(", ")),
        add = ArgValueCandidates::new(|| Vec::from_iter(states::words().into_iter().map(CompletionCandidate::new))),
    )]
    state: Vec<String>,
    /// Only those with all these words in their prompts and messages, whatever the case or accents
    #[arg(long, value_name = "WORDS", num_args = 1.., value_parser = words)]
    grep: Vec<String>,
    /// Only those that changed this file, or one in this folder, in any worktree
    #[arg(long, value_name = "FILE", value_hint = ValueHint::AnyPath)]
    touched: Option<PathBuf>,
}

impl Filter {
    pub fn request(self) -> Result<TaskFilter> {
        let Self { here, since, state, grep, touched } = self;
        Ok(TaskFilter {
            directory: here.then(|| args::directory(None)).transpose()?.unwrap_or_default(),
            since,
            states: state,
            words: grep.join(" "),
            touched: touched.as_deref().map(args::absolute).transpose()?.unwrap_or_default(),
        })
    }
}

fn words(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it needs a word to look for") } else { Ok(text.to_owned()) }
}

/// It names the path, since a person may have meant one from another folder.
pub fn nothing_found(filter: &TaskFilter) -> String {
    match filter.touched.as_str() {
        "" => "No task matches.".to_owned(),
        path => format!("No task matches, with --touched read as {}", text::visible_line(path)),
    }
}
