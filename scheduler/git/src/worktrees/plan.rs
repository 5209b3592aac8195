//! Choosing a worktree's folder, branch and first commit.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};

use super::{Tree, registry};
use crate::command::{Git, resolve};
use crate::{disk, layout};

#[derive(Clone, Debug)]
pub struct Plan {
    pub tree: Tree,
    /// The commit that the branch starts at.
    pub start: String,
    /// The checkout has uncommitted edits, which the worktree will not.
    pub leaves_edits: bool,
}

/// Reserves a name by making its empty folder in `folder`. `None` if the checkout has no commit.
pub async fn plan(git: &Git, checkout: &str, folder: &Path, name: &str) -> Result<Option<Plan>> {
    let Some(start) = git.at(checkout, &resolve("HEAD")).answer().await? else { return Ok(None) };
    let short = ["rev-parse", "--short", &start];
    let (short, current, branches, status) = tokio::try_join!(
        git.at(checkout, &short).text(),
        git.at(checkout, &["symbolic-ref", "--quiet", "--short", "HEAD"]).answer(),
        git.at(checkout, &["for-each-ref", "--format=%(refname:strip=2)", "refs/heads"]).text(),
        crate::status::read(git, Path::new(checkout)),
    )?;
    let base = match current {
        Some(branch) => format!("{branch} at {short}"),
        None => short,
    };
    // Some file systems do not tell `Lanes` from `lanes`.
    let branches = branches.to_lowercase();
    // Git cannot have both a branch `lanes` and branches under `lanes/`.
    let prefix = if branches.lines().any(|branch| branch == "lanes") { "lanes-" } else { "lanes/" };
    // Dots are all that a task's name may hold and a branch's may not.
    let name = name.replace('.', "-");
    let origin = checkout.to_owned();
    let tree = disk::with(folder, move |folder| {
        disk::make_private(folder)?;
        let repository = layout::repository(&origin).context("the repository is gone")?;
        let records = registry::records(&repository)?;
        let mut number = 0;
        loop {
            number += 1;
            let label = if number == 1 { name.clone() } else { format!("{name}-{number}") };
            let path = folder.join(&label);
            let branch = format!("{prefix}{label}");
            let lowered = branch.to_lowercase();
            let is_taken = branches.lines().any(|other| Path::new(other).starts_with(&lowered))
                || records.iter().any(|record| record.checkout.as_ref() == Some(&path));
            if !is_taken && reserve(&path)? {
                return Ok(Tree {
                    path: path.to_string_lossy().into_owned(),
                    branch,
                    base,
                    origin,
                });
            }
        }
    });
    Ok(Some(Plan { tree: tree.await?, start, leaves_edits: !status.is_clean() }))
}

fn reserve(path: &Path) -> Result<bool> {
    match fs::create_dir(path) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(error.into()),
    }
}
