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
use crate::status::{Status, fields};
use crate::worktrees::site::Site;

/// Ends the name of the task's version of a file that can hold no markers. The target's has the name itself.
const BESIDE: &str = "~task";

pub fn report(files: impl IntoIterator<Item: AsRef<Path>>) -> Prepared {
    Prepared::Conflict { files: names::strings(files) }
}

/// The tree for the agent to work on, and the files in it that need a decision.
pub async fn lay_out(site: &mut Site, merge: Merge) -> Result<(String, BTreeSet<PathBuf>)> {
    let listing = site.git(&["ls-tree", "-r", "-z", &merge.tree]).bytes().await?;
    let mut beside = BTreeMap::new();
    for record in records(&listing) {
        let ([_, kind, id], path) = fields(record)?;
        if let Some([Some(target), Some(task)]) = merge.conflicts.get(&path)
            && kind == "blob"
            && target.id == id
            && task.id != id
        {
            let mut name = path.into_os_string();
            name.push(BESIDE);
            beside.insert(PathBuf::from(name), Some(task.clone()));
        }
    }
    let tree = merge::edit(site, &merge.tree, &beside).await?;
    let paths: BTreeSet<_> = merge.conflicts.into_keys().chain(beside.into_keys()).collect();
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
        let spare = ours
            .filter(|path| is_second_version(path) && root.join(path).symlink_metadata().is_ok());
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

/// Git too puts a file beside its place, under the label of its side, if a folder has taken that.
fn is_second_version(path: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    [BESIDE, "^{_task}", "^{_target}"].iter().any(|end| name.ends_with(end.as_bytes()))
}

fn has_markers(file: &Path) -> bool {
    let is_regular = file.symlink_metadata().is_ok_and(|found| found.is_file());
    let content = if is_regular { fs::read(file).unwrap_or_default() } else { Vec::new() };
    let mut lines = content.split(|&byte| byte == b'\n');
    lines.any(|line| line.starts_with(b"<<<<<<<") || line.starts_with(b">>>>>>>"))
}
