//! A checkout's files as a task found them, and the patch from there to now.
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
mod import;
mod lfs;
mod patch;
mod store;
mod trees;
mod unrecorded;
mod upstream;
mod workspace;

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use self::capture::Comparison;
use self::store::{Baseline, Store};
use self::workspace::{Checkout, Workspace};
use crate::command::Git;
use crate::{disk, locks};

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

#[derive(Clone)]
pub struct Snapshots {
    state: PathBuf,
}

impl Snapshots {
    /// `state` is the real path of the state folder.
    pub fn new(state: &Path) -> Self {
        Self { state: state.to_owned() }
    }

    /// Records the checkout, unless the task has a baseline already.
    pub async fn take_baseline(&self, git: &Git, root: &str, task: &str) -> Result<()> {
        let checkout = Checkout::open(git, root).await?;
        let _lock = locks::lock(&self.state.join(task)).await;
        let store = Store::create(&self.state, &checkout.store_name(), task).await?;
        let baseline = match store.baseline().await? {
            Some(baseline) => baseline,
            None => {
                let workspace = Workspace::open(&checkout, &store).await?;
                let baseline = self.record(&workspace, &store).await;
                workspace.close().await?;
                baseline?
            }
        };
        let copy = tokio::spawn(committed::copy(checkout, store, baseline.committed));
        tokio::time::timeout(COPY_PATIENCE, copy).await.unwrap_or(Ok(Ok(())))?
    }

    pub async fn diff(&self, git: &Git, root: &str, task: &str) -> Result<Diff> {
        let _lock = locks::lock(&self.state.join(task)).await;
        let (workspace, baseline) = self.open(git, root, task).await?;
        let diff = async {
            let comparison = self.compare(&workspace, &baseline).await?;
            patch::write(&workspace, comparison).await
        };
        let diff = diff.await;
        workspace.close().await?;
        diff
    }

    /// The paths that [`Self::diff`] would name.
    pub async fn changed(&self, git: &Git, root: &str, task: &str) -> Result<Vec<String>> {
        let _lock = locks::lock(&self.state.join(task)).await;
        let (workspace, baseline) = self.open(git, root, task).await?;
        let changes = async {
            let Comparison { before, after, .. } = self.compare(&workspace, &baseline).await?;
            trees::changes(&workspace, &before, &after).await
        };
        let changes = changes.await;
        workspace.close().await?;
        Ok(changes?.iter().map(|change| change.path.to_string_lossy().into_owned()).collect())
    }

    /// Deletes a task's snapshots, and a repository's committed files with its last task.
    pub async fn forget(&self, task: &str) -> Result<()> {
        let _lock = locks::lock(&self.state.join(task)).await;
        if let Some(store) = Store::find(&self.state, task).await? {
            disk::delete(&store.task).await?;
        }
        for folder in store::unused(&self.state).await? {
            committed::delete(&folder).await?;
        }
        Ok(())
    }

    /// Moves a baseline of format 1 out of the person's repository.
    pub async fn import(&self, git: &Git, repository_root: &str, task: &str) -> Result<()> {
        let _lock = locks::lock(&self.state.join(task)).await;
        import::import(&self.state, git, repository_root, task).await
    }

    async fn record(&self, workspace: &Workspace, store: &Store) -> Result<Baseline> {
        let time = SystemTime::now();
        let (mut snapshot, last_move) = tokio::try_join!(
            capture::snapshot(workspace, &self.state, Default::default()),
            upstream::last_move(workspace),
        )?;
        snapshot.ignored.extend(snapshot.left_out);
        let unrecorded = unrecorded::list(&workspace.checkout.root, snapshot.ignored).await?;
        let baseline = Baseline {
            tree: snapshot.tree,
            committed: snapshot.committed,
            start: Some(store::Start { time, head: snapshot.head, last_move }),
        };
        trees::keep(workspace, &baseline.committed, &baseline.tree).await?;
        workspace.keep_index().await?;
        store.save(&baseline, &unrecorded).await?;
        Ok(baseline)
    }

    async fn open(&self, git: &Git, root: &str, task: &str) -> Result<(Workspace, Baseline)> {
        const MISSING: &str = "the record of the checkout as the task found it is missing";
        let checkout = Checkout::open(git, root).await?;
        let store = Store::find(&self.state, task).await?.context(MISSING)?;
        let baseline = store.baseline().await?.context(MISSING)?;
        // The scheduler that began the copy may not have lived to finish it.
        tokio::spawn(committed::copy(checkout.clone(), store.clone(), baseline.committed.clone()));
        Ok((Workspace::open(&checkout, &store).await?, baseline))
    }

    async fn compare(&self, workspace: &Workspace, baseline: &Baseline) -> Result<Comparison> {
        let (before, arrival) = upstream::absorb(workspace, baseline).await?;
        let mut comparison = capture::compare(workspace, &self.state, baseline, before).await?;
        comparison.remarks.extend(arrival.map(|commit| {
            format!("Commits from elsewhere, up to {commit:.7}, are left out: the patch applies on top of them.")
        }));
        Ok(comparison)
    }
}
