//! Patches of Git LFS pointers whose content only the task's folder holds.
//!
//! `git apply` removes every file of a patch before it writes any, and dies between the two if Git LFS
//! cannot find some content. So such a pointer's change names its objects and has no hunk. Git then
//! refuses it at the outset, unless it has been shown the task's folder, where the content is too.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::workspace::Workspace;
use crate::disk;
use crate::status::Change;

/// Room for two pointers, which are under 1 KiB each, and for long paths.
const SECTION_LIMIT: usize = 64 << 10;

/// Rewrites the sections of a patch that need it. If any does, says how to apply the patch.
pub async fn guard(
    workspace: &Workspace,
    sections: &mut [Vec<u8>],
    changes: &[Change],
) -> Result<Option<String>> {
    let store = &workspace.store;
    let mut pointers = Vec::new();
    for section in sections {
        let is_short = section.len() <= SECTION_LIMIT;
        let Some(text) = is_short.then(|| str::from_utf8(section).ok()).flatten() else { continue };
        let mut is_only_ours = false;
        for file in contents(text) {
            is_only_ours |= disk::exists(store.lfs().join(&file)).await?
                && !disk::exists(workspace.checkout.repository.join("lfs").join(&file)).await?;
        }
        if is_only_ours && let Some((guarded, ids)) = without_hunks(text, changes) {
            *section = guarded.into_bytes();
            pointers.extend(ids.into_iter().filter(|id| !is_zero(id)));
        }
    }
    if pointers.is_empty() {
        return Ok(None);
    }
    let objects = store.objects();
    workspace.checkout.pack(&workspace.scratch, &objects).input_lines(pointers).run().await?;
    Ok(Some(format!(
        "It points to uncommitted Git LFS content, so apply it with `GIT_ALTERNATE_OBJECT_DIRECTORIES={} git apply`.",
        shlex::try_quote(&objects.to_string_lossy())?
    )))
}

/// Where Git LFS keeps what the pointers in a section stand for.
fn contents(section: &str) -> Vec<PathBuf> {
    let ids = section.lines().filter_map(|line| line.get(1..)?.strip_prefix("oid sha256:"));
    let ids = ids.filter(|id| id.len() == 64 && id.bytes().all(|digit| digit.is_ascii_hexdigit()));
    ids.map(|id| Path::new("objects").join(&id[..2]).join(&id[2..4]).join(id)).collect()
}

/// The section in git's form for a binary file without data, and the ids of its two sides. The
/// pointers' lines follow for a reader, and git passes over them.
fn without_hunks(section: &str, changes: &[Change]) -> Option<(String, [String; 2])> {
    let (header, rest) = section.split_once("\nindex ")?;
    let mut lines = rest.lines();
    let index = lines.next()?;
    let (ids, mode) = index.split_at(index.find(' ').unwrap_or(index.len()));
    let (old, new) = ids.split_once("..")?;
    let old = whole_id(old, changes)?;
    let new = whole_id(new, changes)?;
    let old_name = lines.next()?.strip_prefix("--- ")?.trim_end_matches('\t');
    let new_name = lines.next()?.strip_prefix("+++ ")?.trim_end_matches('\t');
    let mut guarded = format!(
        "{header}\nindex {old}..{new}{mode}\nBinary files {old_name} and {new_name} differ\n"
    );
    guarded.extend(lines.filter(|line| line.starts_with(['+', '-'])).flat_map(|line| [line, "\n"]));
    Some((guarded, [old, new]))
}

fn whole_id(short: &str, changes: &[Change]) -> Option<String> {
    let entries = changes.iter().flat_map(|change| change.before.iter().chain(&change.after));
    let mut ids = entries.map(|entry| &entry.id);
    if is_zero(short) {
        return Some("0".repeat(ids.next()?.len()));
    }
    ids.find(|id| id.starts_with(short)).cloned()
}

fn is_zero(id: &str) -> bool {
    id.bytes().all(|digit| digit == b'0')
}
