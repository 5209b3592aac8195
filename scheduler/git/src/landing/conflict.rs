//! Leaving a conflict in a worktree's files so that editing them settles it, and telling when it is settled.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Prepared;
use super::merge::{self, LABEL_PATTERN, Merge};
use crate::command::records;
use crate::disk;
use crate::names::{self, Name};
use crate::status::{Entry, Status, fields};
use crate::worktrees::site::Site;

/// A conflict that no markers can show, as in a binary file or one that a side deleted, is shown by a
/// file with one of these endings, which must be moved into place or deleted. Git itself gives the last
/// two to a file whose place a folder has taken.
const BESIDE: [&str; 4] = ["~target", "~task", "^{_target}", "^{_task}"];

pub fn report(files: impl IntoIterator<Item: AsRef<Path>>) -> Prepared {
    Prepared::Conflict { files: names::strings(files) }
}

/// The tree for the agent to work on, and the files in it that need a decision.
pub async fn lay_out(site: &mut Site, merge: Merge) -> Result<(String, BTreeSet<PathBuf>)> {
    let listing = site.git(&["ls-tree", "-r", "-z", &merge.tree]).bytes().await?;
    let mut edits = BTreeMap::new();
    for record in records(&listing) {
        let ([mode, kind, id], path) = fields(record)?;
        let Some(sides) = merge.conflicts.get(&path) else { continue };
        let result = Entry::parse(mode, id)?;
        match sides {
            _ if kind != "blob" || is_beside(&path) => {}
            [Some(target), task @ Some(_)] if target.id == id && *task != result => {
                edits.insert(beside(&path, 1), task.clone());
            }
            [Some(_), Some(_)] => {}
            [target, _] => {
                edits.extend([(beside(&path, target.is_none().into()), result), (path, None)])
            }
        }
    }
    let tree = merge::edit(site, &merge.tree, &edits).await?;
    let paths: BTreeSet<_> = merge.conflicts.into_keys().chain(edits.into_keys()).collect();
    site.notes.conflicts.extend(paths.iter().cloned().map(Name));
    Ok((tree, paths))
}

/// The files that still have a conflict: from a landing, or from a merge of the agent's own.
pub async fn unsettled(site: &Site, status: &Status) -> Result<BTreeSet<PathBuf>> {
    let unmerged = status.unmerged.clone();
    let ours = site.notes.conflicts.clone();
    let found = disk::with(&site.root, move |root| {
        let marked = unmerged.into_iter().filter(|path| has_markers(&root.join(path)));
        let ours = ours.into_iter().map(|name| name.0);
        let spare =
            ours.filter(|path| is_beside(path) && root.join(path).symlink_metadata().is_ok());
        Ok(marked.chain(spare).collect::<BTreeSet<_>>())
    });
    let mut found = found.await?;
    if !site.notes.conflicts.is_empty() {
        // All files are searched, since the agent may have moved one.
        let pattern = format!("^(<{{7,}}|>{{7,}}) {LABEL_PATTERN}");
        for reach in ["--no-untracked", "--untracked"] {
            let search = site.git(&["grep", reach, "--no-color", "-l", "-z", "-E", &pattern]);
            found.extend(records(&search.expect(&[0, 1]).await?.stdout).map(disk::path));
        }
    }
    Ok(found)
}

/// Side 0 is the target's, and side 1 the task's.
fn beside(path: &Path, side: usize) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(BESIDE[side]);
    name.into()
}

fn is_beside(path: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    BESIDE.iter().any(|end| name.ends_with(end.as_bytes()))
}

fn has_markers(file: &Path) -> bool {
    let is_regular = file.symlink_metadata().is_ok_and(|found| found.is_file());
    let content = if is_regular { fs::read(file).unwrap_or_default() } else { Vec::new() };
    let mut lines = content.split(|&byte| byte == b'\n');
    lines.any(|line| line.starts_with(b"<<<<<<<") || line.starts_with(b">>>>>>>"))
}
