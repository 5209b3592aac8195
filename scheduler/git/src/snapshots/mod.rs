//! A checkout's files as a task found them and as each step left them: diffs, and undo.
//!
//! A snapshot is a git tree whose objects are all in the state folder:
//!
//! ```text
//! snapshots/REPOSITORY/committed/   what was committed, once for all tasks of the repository
//! snapshots/REPOSITORY/tasks/ID/    the rest, which goes with the task
//! ```

mod capture;
mod committed;
mod files;
mod folders;
mod import;
mod lfs;
mod litter;
mod log;
mod patch;
mod restore;
mod rewind;
mod steps;
mod store;
mod survey;
mod trees;
mod undo;
mod unrecorded;
mod upstream;
mod workspace;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};
use lanes_proto::v1::FileChange;
use lanes_setup::home::Home;
use serde::{Deserialize, Serialize};

use self::log::Log;
use self::steps::Task;
use self::store::Store;
use self::workspace::{Checkout, Workspace};
use crate::command::Git;
use crate::{disk, locks, names};

const MISSING: &str = "the record of the checkout as the task found it is missing";
/// How long a first prompt waits for committed files to be copied. The copy then goes on behind it.
const COPY_PATIENCE: Duration = Duration::from_secs(3);

/// As in `lanes.v1.Diff`.
#[derive(Debug, Default)]
pub struct Diff {
    pub patch: String,
    pub raw_patch: Vec<u8>,
    pub truncated: bool,
    pub remarks: Vec<String>,
}

/// The size of a task's whole diff.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub files: u32,
    pub added: u64,
    pub removed: u64,
}

impl Totals {
    pub fn of(files: &[FileChange]) -> Self {
        Self {
            files: files.len().try_into().unwrap_or(u32::MAX),
            added: files.iter().map(|file| file.added).sum(),
            removed: files.iter().map(|file| file.removed).sum(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Look {
    /// The same for two looks just if no file differs, other than ignored ones and those that checks
    /// made. It is not for git.
    pub tree: String,
    pub totals: Totals,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Undone {
    /// The turn after which the files now are, or 0.
    pub to: u32,
    pub files: Vec<String>,
    pub remarks: Vec<String>,
    pub look: Look,
}

/// What a call needs of the checkout.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    /// Makes a store if the task has none. If nothing has changed, it does without git.
    Checkout,
    /// Does without the checkout if it is gone.
    Store,
}

#[derive(Clone)]
pub struct Snapshots {
    home: Home,
}

/// How far an undo goes.
#[derive(Clone, Copy, Debug)]
pub enum Back {
    /// To after this turn.
    To(u32),
    /// To before the last undo or turn, or before the `first` of the turns that made one piece of work.
    Once { first: Option<u32> },
}

impl Snapshots {
    /// The home must know its state folder by its real path.
    pub fn new(home: &Home) -> Self {
        Self { home: home.clone() }
    }

    /// Records the checkout before a turn or a check, and returns its [`Look::tree`]. That is also the
    /// baseline, if the task has none or was closed. A repeat before the step's end records it anew.
    pub async fn before_step(&self, git: &Git, root: &str, task: &str, seq: u32) -> Result<String> {
        locks::holding(self.home.state.join(task), async {
            let mut task = self.open(git, root, task, Need::Checkout).await?;
            let is_first = task.baseline.is_none();
            let tree = task.before_step(seq).await;
            let copy = copy_committed(&task);
            task.workspace.close().await?;
            let tree = tree?;
            if is_first && let Ok(copied) = tokio::time::timeout(COPY_PATIENCE, copy).await {
                copied??;
            }
            Ok(tree)
        })
        .await
    }

    /// Records what the step changed. A repeat gives the first answer.
    pub async fn after_step(
        &self,
        git: &Git,
        root: &str,
        task: &str,
        seq: u32,
        ended: SystemTime,
    ) -> Result<Look> {
        self.with(git, root, task, Need::Checkout, async |task| task.after_step(seq, ended).await)
            .await
    }

    /// Takes the place of [`Self::after_step`] for a set-up, however it ended. What it changed is in no
    /// diff, and does not land while it stays as it is.
    pub async fn after_setup(&self, git: &Git, root: &str, task: &str, seq: u32) -> Result<Look> {
        self.with(git, root, task, Need::Checkout, async |task| task.after_setup(seq).await).await
    }

    /// The checkout as it is now, or as it was when the task was closed. Nothing is stored.
    pub async fn look(&self, git: &Git, root: &str, task: &str) -> Result<Look> {
        locks::holding(self.home.state.join(task), async {
            if let Some(store) = Store::find(&self.home, task).await?
                && let Some(closed) = Log::read(&store).await?.closed
                && !disk::has_git(root).await?
            {
                return Ok(closed.look);
            }
            let task = self.open(git, root, task, Need::Checkout).await?;
            let look = task.look().await;
            task.workspace.close().await?;
            let look = look?;
            Ok(Look {
                totals: task.log.closed.map_or(look.totals, |closed| closed.look.totals),
                ..look
            })
        })
        .await
    }

    /// The [`Look::tree`] of the checkout as it is now.
    pub(crate) async fn identity(&self, git: &Git, root: &str, task: &str) -> Result<String> {
        self.with(git, root, task, Need::Checkout, async |task| task.present_identity().await).await
    }

    /// The paths that a step changed, or `None` if its end is not on record. It blocks, and runs no git.
    pub fn files_of(&self, task: &str, seq: u32) -> Result<Option<Vec<String>>> {
        let Some(store) = Store::find_blocking(&self.home, task)? else { return Ok(None) };
        let log = Log::read_blocking(&store)?;
        let edits = log.step(seq).map(|step| step.edits_blocking(&store)).transpose()?;
        Ok(edits.map(|edits| names::strings(edits.iter().map(|edit| &edit.change.path))))
    }

    /// The task's whole patch, or one turn's.
    pub async fn diff(&self, git: &Git, root: &str, task: &str, turn: Option<u32>) -> Result<Diff> {
        self.with(git, root, task, Need::Store, async |task| {
            copy_committed(task);
            patch::write(&task.workspace, task.comparison(turn).await?).await
        })
        .await
    }

    /// The files that [`Self::diff`] would name.
    pub async fn stat(
        &self,
        git: &Git,
        root: &str,
        task: &str,
        turn: Option<u32>,
    ) -> Result<Vec<FileChange>> {
        self.with(git, root, task, Need::Store, async |task| {
            patch::stat(&task.workspace, &task.comparison(turn).await?).await
        })
        .await
    }

    /// Restores the files. A repeat with the same number `undo` happens once. Only `own_branch` may
    /// be moved.
    pub async fn undo(
        &self,
        git: &Git,
        root: &str,
        task: &str,
        undo: u32,
        to: Back,
        own_branch: Option<&str>,
    ) -> Result<Undone> {
        self.with(git, root, task, Need::Store, async |task| {
            undo::undo(task, undo, to, own_branch).await
        })
        .await
    }

    /// Freezes the whole diff, so that it can be read without the checkout.
    pub async fn close(&self, git: &Git, root: &str, task: &str) -> Result<()> {
        locks::holding(self.home.state.join(task), async {
            let Some(store) = Store::find(&self.home, task).await? else { return Ok(()) };
            if Log::read(&store).await?.closed.is_some() || store.baseline().await?.is_none() {
                return Ok(());
            }
            let mut task = self.open(git, root, task, Need::Checkout).await?;
            copy_committed(&task).await??;
            let closed = task.close().await;
            task.workspace.close().await?;
            closed
        })
        .await
    }

    /// A path for files of the commit `head`'s worktree that are to go with the task. `None` if it has no
    /// store, and no checkout to make one for.
    pub(crate) async fn salvage_folder(
        &self,
        git: &Git,
        root: &str,
        task: &str,
        head: &str,
    ) -> Result<Option<PathBuf>> {
        let mut store = Store::find(&self.home, task).await?;
        if store.is_none() && disk::has_git(root).await? {
            let name = Checkout::open(git, root, None).await?.store_name();
            store = Some(Store::create(&self.home, &name, task).await?);
        }
        Ok(store.map(|store| store.task.join(format!("unlanded-{head:.10}"))))
    }

    /// Deletes a task's snapshots, and a repository's committed files with its last task.
    pub async fn forget(&self, task: &str) -> Result<()> {
        locks::holding(self.home.state.join(task), async {
            if let Some(store) = Store::find(&self.home, task).await? {
                disk::delete(&store.task).await?;
            }
            for folder in store::unused(&self.home).await? {
                committed::delete(&folder).await?;
            }
            Ok(())
        })
        .await
    }

    /// Moves a baseline of format 1 out of the person's repository.
    pub async fn import(&self, git: &Git, repository_root: &str, task: &str) -> Result<()> {
        locks::holding(self.home.state.join(task), async {
            import::import(&self.home, git, repository_root, task).await
        })
        .await
    }

    /// Does one call's work under the task's lock, and then clears its scratch folder.
    async fn with<T>(
        &self,
        git: &Git,
        root: &str,
        task: &str,
        need: Need,
        work: impl AsyncFnOnce(&mut Task) -> Result<T>,
    ) -> Result<T> {
        locks::holding(self.home.state.join(task), async {
            let mut task = self.open(git, root, task, need).await?;
            let outcome = work(&mut task).await;
            task.workspace.close().await?;
            outcome
        })
        .await
    }

    async fn open(&self, git: &Git, root: &str, task: &str, need: Need) -> Result<Task> {
        let found = Store::find(&self.home, task).await?;
        let checkout = Checkout::open(git, root, found.as_ref()).await;
        let (store, checkout) = match (found, need) {
            (Some(store), _) => (store, checkout),
            (None, Need::Store) => bail!(MISSING),
            (None, Need::Checkout) => {
                let checkout = checkout?;
                (Store::create(&self.home, &checkout.store_name(), task).await?, Ok(checkout))
            }
        };
        let log = Log::read(&store).await?;
        let baseline = store.baseline().await?.filter(|_| log.closed.is_none());
        let checkout = match (checkout, need, &log.repository) {
            (Err(_), Need::Store, Some(repository)) => {
                Checkout::gone(git, repository.0.clone(), &store)
            }
            (checkout, ..) => checkout?,
        };
        let mut unrecorded = Arc::default();
        if baseline.is_some() {
            unrecorded = Arc::new(store.unrecorded().await?);
        }
        let workspace = Workspace::new(checkout, store);
        if need == Need::Store {
            workspace.furnish().await?;
        }
        Ok(Task { state: self.home.state.clone(), workspace, log, baseline, unrecorded })
    }
}

/// Goes on behind the caller. The scheduler that began the copy may not have lived to finish it.
fn copy_committed(task: &Task) -> tokio::task::JoinHandle<Result<()>> {
    let Workspace { checkout, store, .. } = &task.workspace;
    let tree = task.baseline.as_ref().map_or(checkout.empty_tree(), |baseline| &baseline.committed);
    tokio::spawn(committed::copy(checkout.clone(), store.clone(), tree.to_owned()))
}
