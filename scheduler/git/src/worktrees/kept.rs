//! Refs for the commits that an undo or a landing took off a task's branch. They go with its worktree.

use std::path::Path;

use anyhow::Result;

use crate::command::{Command, Git};

fn folder(branch: &str) -> String {
    format!("refs/lanes/kept/{branch}")
}

pub fn keep(git: &Git, root: &Path, branch: &str, commit: &str) -> Command {
    git.at(root, &["update-ref", &format!("{}/{commit}", folder(branch)), commit])
}

pub async fn forget(git: &Git, repository: &Path, branch: &str) -> Result<()> {
    let list = ["for-each-ref", "--format=delete %(refname)", &folder(branch)];
    let orders = git.inside(repository, &list).bytes().await?;
    if orders.is_empty() {
        return Ok(());
    }
    git.inside(repository, &["update-ref", "--stdin"]).input(orders).run_to_end().await
}
