//! The tree of a checkout's files as they are now: `HEAD`, edited by what `git status` reports.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;

use super::files::{FILE_LIMIT, Files, is_unfit};
use super::folders;
use super::survey::Survey;
use super::trees::{self, Comparison, Edits};
use super::unrecorded::is_touched_since;
use super::workspace::Workspace;
use crate::disk;
use crate::names::{covers, remark};
use crate::status::{Change, SUBMODULE};

pub struct Snapshot {
    pub survey: Survey,
    pub tree: String,
    /// The tree of `HEAD`.
    pub committed: String,
}

impl Snapshot {
    pub async fn take(workspace: &Workspace, survey: Survey) -> Result<Self> {
        workspace.furnish().await?;
        let committed = async {
            match &survey.committed {
                Some(tree) => Ok(tree.clone()),
                None => workspace.tree_of(survey.head.as_deref()).await,
            }
        };
        let (committed, edits) = tokio::try_join!(committed, survey.files.read(workspace))?;
        let tree = folders::edit(workspace, &committed, &edits).await?;
        Ok(Self { survey, tree, committed })
    }

    /// The commit of `HEAD`, and its tree.
    pub fn head(&self) -> Option<[String; 2]> {
        self.survey.head.clone().map(|commit| [commit, self.committed.clone()])
    }

    /// Its tree, with those files of `earlier` that have since been hidden from git; and their paths.
    pub async fn following(
        &self,
        workspace: &Workspace,
        earlier: &str,
    ) -> Result<(String, Vec<PathBuf>)> {
        let changes = trees::changes(workspace, earlier, &self.tree).await?;
        let edits = self.hidden_among(workspace, &changes).await?.read(workspace).await?;
        Ok((folders::edit(workspace, &self.tree, &edits).await?, edits.into_keys().collect()))
    }

    /// Compares it with the tree `before`, which was taken at `since` and lacks the `unrecorded` files.
    /// What either side does not hold is no change.
    pub async fn compare(
        &self,
        workspace: &Workspace,
        before: String,
        unrecorded: &BTreeSet<PathBuf>,
        since: Option<SystemTime>,
    ) -> Result<Comparison> {
        let changes = trees::changes(workspace, &before, &self.tree).await?;
        // A file of `before` stays in the comparison, whatever has since come to hide it from git.
        let files = self.hidden_among(workspace, &changes).await?;
        let mut edits: Edits = files.read(workspace).await?;

        let mut left_out = &self.survey.files.left_out | &files.left_out;
        let mut not_new = self.survey.passed_over.clone();
        not_new.retain(|path| !edits.contains_key(path));
        for Change { path, before, after } in changes {
            let is_new_file =
                before.is_none() && after.is_some_and(|entry| entry.mode != SUBMODULE);
            if covers(&self.survey.copied, &path) {
                edits.insert(path, before);
            } else if is_new_file && covers(unrecorded, &path) {
                not_new.push(path.clone());
                edits.insert(path, None);
            } else if covers(&self.survey.state, &path) || left_out.contains(&path) {
                edits.insert(path, before);
            }
        }
        let after = folders::edit(workspace, &self.tree, &edits).await?;

        let remarks = disk::with(&workspace.checkout.root, move |root| {
            left_out.extend(not_new.extract_if(.., |path| is_unfit(root, path)));
            not_new.retain(|path| {
                since.is_some_and(|since| is_touched_since(&root.join(path), since))
            });
            let unfit = format!(
                "Untracked files over {} MiB, unreadable files and nested repositories are left out",
                FILE_LIMIT >> 20
            );
            let unknown =
                "Changed, but left out because they were ignored or unrecorded at the start";
            let remarks =
                [remark(&unfit, &left_out), remark(unknown, &not_new.into_iter().collect())];
            Ok(remarks.into_iter().flatten().collect())
        });
        Ok(Comparison { before, after, remarks: remarks.await? })
    }

    /// The files that only seem to be deleted.
    async fn hidden_among(&self, workspace: &Workspace, changes: &[Change]) -> Result<Files> {
        let hidden = self.survey.hidden().collect();
        let is_hidden = |change: &&Change| change.after.is_none() && covers(&hidden, &change.path);
        let paths = changes.iter().filter(is_hidden).map(|change| change.path.clone()).collect();
        disk::with(&workspace.checkout.root, |root| Files::sort(root, Vec::new(), paths)).await
    }
}
