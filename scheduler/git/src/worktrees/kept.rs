//! Refs for the commits that an undo or a landing took off a task's branch. They go with its worktree.

use std::path::Path;

use anyhow::Result;

use super::Refs;
use crate::command::{Command, Git};

pub(super) const ALL: &str = "refs/lanes/kept/";

fn folder(branch: &str) -> String {
    format!("{ALL}{branch}/")
}

pub fn keep(git: &Git, root: &Path, branch: &str, commit: &str) -> Command {
    git.at(root, &["update-ref", &format!("{}{commit}", folder(branch)), commit])
}

pub async fn forget(git: &Git, repository: &Path, refs: &Refs, branch: &str) -> Result<()> {
    let folder = folder(branch);
    let kept = refs.names().filter(|name| name.starts_with(&folder));
    let orders: String = kept.map(|name| format!("delete {name}\n")).collect();
    if orders.is_empty() {
        return Ok(());
    }
    git.inside(repository, &["update-ref", "--stdin"]).input(orders).run_to_end().await
}
