//! The patch between two trees, as text that applies byte for byte.

use std::collections::HashSet;

use anyhow::{Context, Result};
use lanes_proto::patch::{header, sections};
use lanes_proto::v1::FileChange;
use tokio::task::spawn_blocking;

use super::trees::Comparison;
use super::workspace::Workspace;
use super::{Diff, lfs, trees};
use crate::command::Command;
use crate::status::Change;

const PATCH_LIMIT: usize = 32 << 20;

pub async fn write(workspace: &Workspace, comparison: Comparison) -> Result<Diff> {
    let Comparison { before, after, mut remarks } = comparison;
    let changes = trees::changes(workspace, &before, &after).await?;
    let renames = renames(&changes);
    let args = ["diff-tree", "-p", "--binary", renames, &before, &after];
    let run = |command: Command| command.limit(PATCH_LIMIT + 1).bytes();
    let mut raw = run(workspace.git(&args)).await?;
    let mut binary = None;
    if raw.len() <= PATCH_LIMIT && str::from_utf8(&raw).is_err() {
        // Outside the checkout no attribute calls a file text, so this setting holds for them all.
        let as_binary = (workspace.checkout.git.inside(&workspace.scratch, &args))
            .env("GIT_ATTR_NOSYSTEM", "1")
            .set("core.attributesFile", "/dev/null")
            .set("diff.default.binary", "true");
        binary = Some(run(as_binary.set("core.quotePath", "true")).await?);
        raw = run(workspace.git(&args).set("core.quotePath", "true")).await?;
    }

    if raw.len() <= PATCH_LIMIT {
        let split = move || Vec::from_iter(sections(&raw).map(<[u8]>::to_vec));
        let mut files = spawn_blocking(split).await?;
        remarks.extend(lfs::guard(workspace, &mut files, &changes).await?);
        raw = files.concat();
    }
    Ok(spawn_blocking(move || Diff { remarks, ..assemble(raw, binary) }).await?)
}

/// The files of the patch, with their numbers of lines.
pub async fn stat(workspace: &Workspace, comparison: &Comparison) -> Result<Vec<FileChange>> {
    let Comparison { before, after, .. } = comparison;
    let changes = trees::changes(workspace, before, after).await?;
    if changes.is_empty() {
        return Ok(Vec::new());
    }
    let args = ["diff-tree", "-r", "-z", "--numstat", renames(&changes), before, after];
    let output = workspace.on_index(&args).bytes().await?;
    let mut records = crate::command::records(&output).map(String::from_utf8_lossy);
    let mut files = Vec::new();
    while let Some(record) = records.next() {
        const SHORT: &str = "git printed a count of lines that is too short";
        let (added, rest) = record.split_once('\t').context(SHORT)?;
        let (removed, path) = rest.split_once('\t').context(SHORT)?;
        let (old_path, path) = match path {
            "" => records.next().zip(records.next()).context(SHORT)?,
            path => ("".into(), path.into()),
        };
        files.push(FileChange {
            path: path.into_owned(),
            old_path: old_path.into_owned(),
            added: added.parse().unwrap_or(0),
            removed: removed.parse().unwrap_or(0),
            binary: added == "-",
        });
    }
    Ok(files)
}

/// `git apply` cannot follow a rename out of a place where a folder comes, or into one where it was.
fn renames(changes: &[Change]) -> &'static str {
    let files: HashSet<_> = changes.iter().map(|change| change.path.as_path()).collect();
    let mut folders = files.iter().flat_map(|file| file.ancestors().skip(1));
    if folders.any(|folder| files.contains(folder)) { "--no-renames" } else { "--find-renames" }
}

/// `binary` is the same patch as `raw`, with every file in git's binary form.
fn assemble(mut raw: Vec<u8>, binary: Option<Vec<u8>>) -> Diff {
    let is_text = str::from_utf8(&raw).is_ok();
    let text = match &binary {
        Some(binary) if !is_text => splice(&raw, binary),
        _ => raw.clone(),
    };
    let mut patch = String::from_utf8_lossy(&text).into_owned();
    let truncated = raw.len().max(patch.len()) > PATCH_LIMIT;
    patch.truncate(patch.floor_char_boundary(PATCH_LIMIT));
    if is_text || truncated {
        raw = Vec::new();
    }
    Diff { patch, raw_patch: raw, truncated, remarks: Vec::new() }
}

/// Takes from `binary` the files that are not UTF-8 in `raw`.
fn splice(raw: &[u8], binary: &[u8]) -> Vec<u8> {
    // Git may pair renamed files differently when it takes them for binary.
    let is_whole = binary.len() <= PATCH_LIMIT;
    if !is_whole || !sections(raw).map(header).eq(sections(binary).map(header)) {
        return binary.to_vec();
    }
    let pairs = sections(raw).zip(sections(binary));
    let files = pairs.map(|(raw, binary)| if str::from_utf8(raw).is_ok() { raw } else { binary });
    Vec::from_iter(files).concat()
}
