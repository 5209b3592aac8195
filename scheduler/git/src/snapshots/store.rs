//! Where a task's snapshots are, and what is recorded beside their objects.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use lanes_setup::home::Home;
use serde::{Deserialize, Serialize};

use crate::command::records;
use crate::disk;

/// A checkout as a task found it.
#[derive(Serialize, Deserialize)]
pub struct Baseline {
    pub tree: String,
    /// The tree in `committed/` that holds whatever the task's own folder does not.
    pub committed: String,
    /// Format 1 did not record it.
    pub start: Option<Start>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Start {
    pub time: SystemTime,
    pub head: Option<String>,
    /// The newest entry in the reflog of `HEAD`.
    pub last_move: Option<String>,
}

#[derive(Clone)]
pub struct Store {
    /// Holds `committed/` and `tasks/`.
    pub repository: PathBuf,
    pub task: PathBuf,
}

impl Store {
    /// The task's store, which is made under the name `repository` if it has none.
    pub async fn create(home: &Home, repository: &str, task: &str) -> Result<Self> {
        let found = Self::find(home, task).await?;
        let store = found.unwrap_or_else(|| Self::at(home.snapshots().join(repository), task));
        disk::with(store.objects().join("pack"), |packs| {
            // The folders above it go with the repository's last task, perhaps at this moment.
            Ok(disk::make_private(packs).or_else(|_| disk::make_private(packs))?)
        })
        .await?;
        Ok(store)
    }

    pub async fn find(home: &Home, task: &str) -> Result<Option<Self>> {
        let (home, task) = (home.clone(), task.to_owned());
        disk::with(home.snapshots(), move |_| Self::find_blocking(&home, &task)).await
    }

    pub fn find_blocking(home: &Home, task: &str) -> Result<Option<Self>> {
        let stores = disk::entries(&home.snapshots())?;
        let mut stores = stores.iter().map(|entry| Self::at(entry.path(), task));
        Ok(stores.find(|store| store.task.exists()))
    }

    fn at(repository: PathBuf, task: &str) -> Self {
        Self { task: repository.join("tasks").join(task), repository }
    }

    /// `sha1` or `sha256`, with which its name starts.
    pub fn hash(&self) -> String {
        let name = self.repository.file_name().unwrap_or_default().to_string_lossy();
        name.split('-').next().unwrap_or_default().to_owned()
    }

    pub fn committed(&self) -> PathBuf {
        self.repository.join("committed")
    }

    pub fn objects(&self) -> PathBuf {
        self.task.join("objects")
    }

    /// Git LFS looks here for content when it is given [`Self::objects`] as an alternate.
    pub fn lfs(&self) -> PathBuf {
        self.task.join("lfs")
    }

    /// Holds the uncommitted files of the last snapshot, so that git reads only those that have changed.
    pub fn index(&self) -> PathBuf {
        self.task.join("index")
    }

    pub async fn baseline(&self) -> Result<Option<Baseline>> {
        disk::with(self.task.join("baseline"), disk::read_json).await
    }

    /// The files and folders that were there, and that the baseline does not hold.
    pub async fn unrecorded(&self) -> Result<BTreeSet<PathBuf>> {
        read_names(self.task.join("unrecorded")).await
    }

    /// The same for the start of the step that is under way.
    pub async fn unrecorded_by_step(&self) -> Result<BTreeSet<PathBuf>> {
        read_names(self.task.join("step-unrecorded")).await
    }

    pub async fn save_unrecorded_by_step(&self, names: &[PathBuf]) -> Result<()> {
        disk::save(self.task.join("step-unrecorded"), disk::path_list(names)).await
    }

    pub async fn save(&self, baseline: &Baseline, unrecorded: &[PathBuf]) -> Result<()> {
        // The baseline comes last, since it says that the rest is there.
        disk::save(self.task.join("unrecorded"), disk::path_list(unrecorded)).await?;
        disk::save_json(self.task.join("baseline"), baseline).await
    }
}

async fn read_names(file: PathBuf) -> Result<BTreeSet<PathBuf>> {
    let read = |file: &Path| Ok(records(&fs::read(file)?).map(disk::path).collect());
    disk::with(file, read).await
}

/// The folders of the repositories that have no task left.
pub async fn unused(home: &Home) -> Result<Vec<PathBuf>> {
    disk::with(home.snapshots(), |snapshots| {
        let mut unused = Vec::new();
        for entry in disk::entries(snapshots)? {
            let tasks = disk::optional(fs::read_dir(entry.path().join("tasks")))?;
            let is_ours = entry.file_name().to_string_lossy().starts_with("sha");
            if is_ours && tasks.into_iter().flatten().next().is_none() {
                unused.push(entry.path());
            }
        }
        Ok(unused)
    })
    .await
}
