//! The environment that a task's agent starts with, kept in a file only while a turn needs it.

use std::fs::{self, File};
use std::hash::{Hash, Hasher};
use std::io::{ErrorKind, Write};

use anyhow::Context;
use lanes_proto::v1::Environment;
use prost::Message;
use xxhash_rust::xxh3::Xxh3Default;

use super::{Core, Result};
use lanes_core::TaskId;

/// Variables that differ between two commands of one shell, and are no reason for a new adapter.
const INCIDENTAL: [&str; 5] = ["PWD", "OLDPWD", "_", "SHLVL", "TRACEPARENT"];

/// Tells whether a warm adapter has the environment that a turn was sent with.
pub fn fingerprint(environment: Option<&Environment>) -> u64 {
    let mut hasher = Xxh3Default::new();
    let pairs = environment.into_iter().flat_map(Environment::pairs);
    pairs
        .filter(|(name, _)| !INCIDENTAL.iter().any(|other| name == other))
        .for_each(|pair| pair.hash(&mut hasher));
    hasher.finish()
}

impl Core {
    /// With `None` the agent gets the scheduler's own.
    pub fn keep_environment(&self, task: TaskId, environment: Option<&Environment>) -> Result<()> {
        let (folder, path) = (self.home.environments(), self.home.environment(task));
        let keep = || {
            let Some(environment) = environment else {
                return ignore_missing(fs::remove_file(path)).map(drop);
            };
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(&environment.encode_to_vec())?;
            file.as_file().sync_all()?;
            file.persist(path)?;
            File::open(&folder)?.sync_all()
        };
        let state = self.home.state.display();
        Ok(keep().with_context(|| format!("cannot write in {state}, so nothing was queued"))?)
    }

    /// What was submitted for the root of a task's tree.
    pub fn root_environment(&self, task: TaskId) -> Result<Option<Environment>> {
        self.kept_environment(self.world.root(task).id)
    }

    /// New work for a task opens its settled ancestors again, whose environments are gone.
    /// Their digests, and their further children, run with the task's.
    pub fn lend_environment(&self, task: TaskId) -> Result<()> {
        for ancestor in self.world.lineage(task).skip(1).filter(|ancestor| ancestor.settled) {
            if !self.world.needs_environment(ancestor) {
                self.keep_environment(ancestor.id, self.kept_environment(task)?.as_ref())?;
            }
        }
        Ok(())
    }

    fn kept_environment(&self, task: TaskId) -> Result<Option<Environment>> {
        let path = self.home.environment(task);
        let read = || {
            anyhow::Ok(
                ignore_missing(fs::read(&path))?
                    .map(|bytes| Environment::decode(&*bytes))
                    .transpose()?,
            )
        };
        Ok(read().with_context(|| format!("cannot read {}", path.display()))?)
    }

    /// Deletes those of these tasks' environments that nothing needs.
    pub(super) fn drop_environments<'a>(&self, tasks: impl IntoIterator<Item = &'a TaskId>) {
        for task in tasks.into_iter().filter(|task| !self.needs_environment(task)) {
            let _ = fs::remove_file(self.home.environment(*task));
        }
    }

    /// The same for every file, after a step that failed or a scheduler that crashed.
    pub(super) fn drop_stray_environments(&self) {
        for file in self.home.environments().read_dir().into_iter().flatten().flatten() {
            let task = file.file_name().to_string_lossy().parse();
            if !task.is_ok_and(|task| self.needs_environment(&task)) {
                let _ = fs::remove_file(file.path());
            }
        }
    }

    fn needs_environment(&self, task: &TaskId) -> bool {
        self.world.tasks.get(task).is_some_and(|task| self.world.needs_environment(task))
    }
}

fn ignore_missing<T>(result: std::io::Result<T>) -> std::io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
