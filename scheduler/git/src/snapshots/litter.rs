//! The untracked files that checks make, such as reports. No snapshot holds one until somebody edits it.
//!
//! A worktree's are in its notes, where a landing and the other tasks in it find them. Those in any other
//! checkout are in the task's log.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::capture::Snapshot;
use super::log::Open;
use super::steps::Task;
use super::trees;
use crate::disk;
use crate::names::covers;
use crate::worktrees::notes::{self, Litter, Notes};

impl Task {
    /// Notes what a check has made or rewritten, and says whether `now` is therefore out of date.
    pub async fn note_litter(&mut self, check: &Open, now: &Snapshot) -> Result<bool> {
        let workspace = &self.workspace;
        let changes = trees::changes(workspace, &check.tree, &now.tree).await?;
        let new = changes.into_iter().filter(|change| change.before.is_none());
        let mut made: BTreeSet<_> = new.map(|change| change.path).collect();
        made.extend(now.survey.files.left_out.iter().cloned());
        let earlier = workspace.store.unrecorded_by_step().await?;
        made.retain(|path| now.survey.untracked.contains(path) && !covers(&earlier, path));
        made.extend(check.litter.iter().map(|name| name.0.clone()));
        made.retain(|path| !now.survey.litter.contains(path));
        if made.is_empty() {
            return Ok(false);
        }
        self.edit_litter(move |litter, root| litter.add(root, made)).await?;
        Ok(true)
    }

    /// A file that somebody has edited is their work, even if a check then writes what it once held.
    pub async fn keep_litter(&mut self, untouched: BTreeSet<PathBuf>) -> Result<()> {
        self.edit_litter(move |litter, _| litter.retain(|path| untouched.contains(path))).await
    }

    async fn edit_litter(
        &mut self,
        edit: impl FnOnce(&mut Litter, &Path) + Send + 'static,
    ) -> Result<()> {
        let file = self.workspace.checkout.git_folder.join(notes::FILE);
        let (mut own, read) = (self.log.litter.clone(), file.clone());
        let edited = disk::with(&self.workspace.checkout.root, move |root| {
            let mut notes: Option<Notes> = disk::read_json(&read)?;
            edit(notes.as_mut().map_or(&mut own, |notes| &mut notes.litter), root);
            Ok((notes, own))
        });
        let (notes, own) = edited.await?;
        self.log.litter = own;
        match notes {
            Some(notes) => disk::save_json(file, &notes).await,
            None => Ok(()),
        }
    }
}
