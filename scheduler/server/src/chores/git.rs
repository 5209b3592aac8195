//! The git that works for a task: as in the shell that submitted it, also long afterwards.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use lane_shared::folder::make_private;
use lanes_core::{Files, Task, TaskId, Worktree};
use lanes_git::worktrees::Tree;
use lanes_git::{Boot, Git, Look, Snapshots, Totals};
use lanes_proto::v1::Environment;
use lanes_setup::home::Home;

use crate::environments;

static BOOT: LazyLock<Boot> = LazyLock::new(Boot::latest);

fn settings_file(home: &Home, task: TaskId) -> PathBuf {
    home.task(task).0.join("git-environment")
}

/// The scheduler's own variables. Unlike `Environment::current`, it is safe beside other threads.
fn own() -> Environment {
    std::env::vars_os().collect()
}

pub fn as_in(environment: Option<&Environment>) -> Git {
    Git::new(environment.unwrap_or(&own()))
}

/// Keeps those variables of the task's first turn that decide what git does. They hold no secrets.
pub fn remember(home: &Home, task: TaskId, environment: Option<&Environment>) -> Result<()> {
    let path = settings_file(home, task);
    let Some(environment) = environment.filter(|_| !path.exists()) else { return Ok(()) };
    make_private(&home.task(task).0)
        .and_then(|()| environments::write(&path, &lanes_git::lasting(environment)))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// With the task's own settings in place of the caller's, and the caller's other variables.
pub fn for_task(home: &Home, task: TaskId, caller: Option<Environment>) -> Result<Git> {
    let is_present = caller.is_some();
    let caller = caller.unwrap_or_else(own);
    Ok(Git::new(&match environments::read(&settings_file(home, task))? {
        Some(kept) => lanes_git::overlaid(caller, kept, is_present),
        None => caller,
    }))
}

/// Undoes what a power cut has done to a worktree and its repository.
pub async fn mend(git: &Git, tree: &Tree) {
    log_failure(BOOT.mend_worktree(git, tree).await);
}

/// The work that follows says what is in its way.
fn log_failure(mended: Result<()>) {
    if let Err(error) = mended {
        tracing::warn!(error = format!("{error:#}"), "cannot mend a checkout after a boot");
    }
}

/// The task's git, once any harm that a power cut did to its checkout is mended, and a baseline that it
/// had in format 1 is among the snapshots.
pub async fn with_baseline(home: &Home, task: &Task, caller: Option<Environment>) -> Result<Git> {
    let git = for_task(home, task.id, caller)?;
    if let Some(worktree) = &task.spec.worktree {
        mend(&git, &tree(worktree.clone())).await;
    } else if SystemTime::UNIX_EPOCH + Duration::from_millis(task.created.0) < BOOT.time {
        log_failure(BOOT.mend_checkout(&git, task.spec.place()).await);
    }
    if let Some(checkout) = task.unimported() {
        Snapshots::new(home).import(&git, &checkout, &task.id.to_string()).await?;
    }
    Ok(git)
}

pub fn files(Look { tree, totals }: Look) -> Files {
    let Totals { files, added, removed } = totals;
    Files { tree, changed: files, added, removed }
}

pub fn tree(Worktree { path, branch, base, origin }: Worktree) -> Tree {
    Tree { path, branch, base, origin }
}

pub fn worktree(Tree { path, branch, base, origin }: Tree) -> Worktree {
    Worktree { path, branch, base, origin }
}
