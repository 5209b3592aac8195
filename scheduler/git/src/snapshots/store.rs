//! Where a task's snapshots are, and what is recorded beside their objects.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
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

#[derive(Serialize, Deserialize)]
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
    pub async fn create(state: &Path, repository: &str, task: &str) -> Result<Self> {
        let found = Self::find(state, task).await?;
        let store =
            found.unwrap_or_else(|| Self::at(state.join("snapshots").join(repository), task));
        disk::with(store.objects().join("pack"), |packs| {
            // The folders above it go with the repository's last task, perhaps at this moment.
            Ok(disk::make_private(packs).or_else(|_| disk::make_private(packs))?)
        })
        .await?;
        Ok(store)
    }

    pub async fn find(state: &Path, task: &str) -> Result<Option<Self>> {
        let task = task.to_owned();
        disk::with(state.join("snapshots"), move |snapshots| {
            let stores = disk::entries(snapshots)?;
            let mut stores = stores.iter().map(|entry| Self::at(entry.path(), &task));
            Ok(stores.find(|store| store.task.exists()))
        })
        .await
    }

    fn at(repository: PathBuf, task: &str) -> Self {
        Self { task: repository.join("tasks").join(task), repository }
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

    /// Holds the uncommitted files of the baseline, so that git reads only those that have changed.
    pub fn index(&self) -> PathBuf {
        self.task.join("index")
    }

    pub async fn baseline(&self) -> Result<Option<Baseline>> {
        disk::with(self.task.join("baseline"), |file| {
            let json = disk::optional(fs::read(file))?;
            Ok(json.map(|json| serde_json::from_slice(&json)).transpose()?)
        })
        .await
    }

    /// The files and folders that were there, and that the baseline does not hold.
    pub async fn unrecorded(&self) -> Result<BTreeSet<PathBuf>> {
        let read = |file: &Path| Ok(records(&fs::read(file)?).map(disk::path).collect());
        disk::with(self.task.join("unrecorded"), read).await
    }

    pub async fn save(&self, baseline: &Baseline, unrecorded: &[PathBuf]) -> Result<()> {
        // The baseline comes last, since it says that the rest is there.
        let files = [
            ("unrecorded", disk::path_list(unrecorded)),
            ("baseline", serde_json::to_vec(baseline)?),
        ];
        disk::with(&self.task, |folder| {
            for (name, content) in files {
                let mut file = tempfile::NamedTempFile::new_in(folder)?;
                file.write_all(&content)?;
                file.as_file().sync_data()?;
                file.persist(folder.join(name))?;
            }
            Ok(fs::File::open(folder)?.sync_all()?)
        })
        .await
    }
}

/// The folders of the repositories that have no task left.
pub async fn unused(state: &Path) -> Result<Vec<PathBuf>> {
    disk::with(state.join("snapshots"), |snapshots| {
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
