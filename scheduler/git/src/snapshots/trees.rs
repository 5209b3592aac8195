//! Reading, comparing and editing git's trees, at a cost that follows the change and not the tree.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::workspace::Workspace;
use crate::disk;
use crate::status::{Change, Entry, FOLDER, SUBMODULE};

/// What each path is to hold. `None` deletes a file.
pub type Edits = BTreeMap<PathBuf, Option<Entry>>;

/// What one folder holds, by path from the top of the tree.
type Listing = BTreeMap<PathBuf, Entry>;

/// The files that differ between two trees or commits.
pub async fn changes(workspace: &Workspace, before: &str, after: &str) -> Result<Vec<Change>> {
    let mut changes = compare(workspace, before, after).await?;
    changes.retain(|change| !change.involves(FOLDER));
    Ok(changes)
}

/// The objects of `tree`, less those that `base` has at the same path.
async fn own_objects(workspace: &Workspace, base: &str, tree: &str) -> Result<Vec<String>> {
    let changes = compare(workspace, base, tree).await?;
    let entries = changes.into_iter().filter_map(|change| change.after);
    let ids = entries.filter(|entry| entry.mode != SUBMODULE).map(|entry| entry.id);
    Ok(ids.chain((base != tree).then(|| tree.to_owned())).collect())
}

/// Copies into the task's own folder what `tree` needs beyond `kept`, which the store holds.
pub async fn keep(workspace: &Workspace, kept: &str, tree: &str) -> Result<()> {
    let objects = own_objects(workspace, kept, tree).await?;
    if objects.is_empty() {
        return Ok(());
    }
    let pack = workspace.checkout.pack(&workspace.scratch, &workspace.store.objects());
    pack.input_lines(objects).run().await
}

/// With the folders that differ.
async fn compare(workspace: &Workspace, before: &str, after: &str) -> Result<Vec<Change>> {
    if before == after {
        return Ok(Vec::new());
    }
    let pair = [before, after].map(str::to_owned);
    if let Some(changes) = workspace.compared.lock().await.get(&pair) {
        return Ok(changes.clone());
    }
    // The index has no part in this, and the person's may be large.
    let output = workspace.on_index(Change::COMMAND).args(["-t", before, after]).bytes().await?;
    let changes = Change::parse(&output)?;
    workspace.compared.lock().await.insert(pair, changes.clone());
    Ok(changes)
}

/// The contents of objects, in the order asked for.
pub async fn read(workspace: &Workspace, ids: &[&str]) -> Result<Vec<Vec<u8>>> {
    let command = workspace.git(&["cat-file", "--batch=%(objectsize)"]);
    let output = command.input_lines(ids).bytes().await?;
    let mut rest = &output[..];
    let mut contents = Vec::new();
    for id in ids {
        let mut size = String::new();
        rest.read_line(&mut size)?;
        let content = size.trim().parse().ok().and_then(|size: usize| rest.split_off(..size));
        contents
            .push(content.with_context(|| format!("git cannot read the object {id}"))?.to_vec());
        rest.skip_until(b'\n')?;
    }
    Ok(contents)
}

/// Writes the tree that `edits` make of `tree`. Git is run twice for each depth of folders.
pub async fn edit(workspace: &Workspace, tree: &str, edits: &Edits) -> Result<String> {
    let mut by_depth: BTreeMap<usize, BTreeSet<&Path>> = BTreeMap::new();
    for folder in edits.keys().flat_map(|path| path.ancestors().skip(1)) {
        by_depth.entry(folder.components().count()).or_default().insert(folder);
    }
    let top = Path::new("");
    let mut entries = Listing::from([(top.into(), Entry { mode: FOLDER, id: tree.to_owned() })]);
    for folders in by_depth.values() {
        let found = read_folders(workspace, &entries, folders).await?;
        entries.extend(found);
    }
    for (path, entry) in edits {
        match entry {
            Some(entry) => _ = entries.insert(path.clone(), entry.clone()),
            None if entries.get(path).is_some_and(|old| old.mode == FOLDER) => {}
            None => _ = entries.remove(path),
        }
    }
    for (&depth, folders) in by_depth.iter().rev() {
        let mut listings: BTreeMap<&Path, Listing> = BTreeMap::new();
        for (path, entry) in entries.extract_if(.., |path, _| path.components().count() > depth) {
            if let Some(folder) = path.parent().and_then(|parent| folders.get(parent)) {
                listings.entry(folder).or_default().insert(path, entry);
            }
        }
        // An empty folder goes, and so does one that a file replaces.
        listings.retain(|folder, _| !matches!(edits.get(*folder), Some(Some(_))));
        entries.retain(|path, entry| entry.mode != FOLDER || !folders.contains(path.as_path()));
        entries.extend(write_folders(workspace, &listings).await?);
    }
    Ok(entries.remove(top).map_or(workspace.checkout.empty_tree().to_owned(), |top| top.id))
}

/// What those of `folders` hold that are among `entries`.
async fn read_folders(
    workspace: &Workspace,
    entries: &Listing,
    folders: &BTreeSet<&Path>,
) -> Result<Listing> {
    let present = folders.iter().filter_map(|&folder| entries.get_key_value(folder));
    let present: Vec<_> = present.filter(|(_, entry)| entry.mode == FOLDER).collect();
    let ids: Vec<_> = present.iter().map(|(_, entry)| entry.id.as_str()).collect();
    let mut found = Listing::new();
    if ids.is_empty() {
        return Ok(found);
    }
    for ((folder, own), content) in present.into_iter().zip(read(workspace, &ids).await?) {
        let mut rest = &content[..];
        while !rest.is_empty() {
            let (name, entry) =
                next_entry(&mut rest, own.id.len() / 2).context("a tree is damaged")?;
            found.insert(folder.join(name), entry);
        }
    }
    Ok(found)
}

/// A tree is a row of these: a mode, a space, a name, a NUL, and an id in binary.
fn next_entry(rest: &mut &[u8], id_size: usize) -> Option<(PathBuf, Entry)> {
    let mut until = |end: u8| {
        let length = rest.iter().position(|&byte| byte == end)?;
        rest.split_off(..=length).map(|part| &part[..length])
    };
    let mode = u32::from_str_radix(str::from_utf8(until(b' ')?).ok()?, 8).ok()?;
    let name = disk::path(until(0)?);
    let digits = rest.split_off(..id_size)?.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    let id = digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect();
    Some((name, Entry { mode, id }))
}

async fn write_folders(
    workspace: &Workspace,
    listings: &BTreeMap<&Path, Listing>,
) -> Result<Listing> {
    let mut input = Vec::new();
    for listing in listings.values() {
        for (path, Entry { mode, id }) in listing {
            let kind = match *mode {
                FOLDER => "tree",
                SUBMODULE => "commit",
                _ => "blob",
            };
            write!(input, "{mode:o} {kind} {id}\t")?;
            input.extend(path.file_name().unwrap_or_default().as_bytes());
            input.push(0);
        }
        input.push(0);
    }
    let ids = workspace.git(&["mktree", "-z", "--missing", "--batch"]).input(input).text().await?;
    let entries = ids.lines().map(|id| Entry { mode: FOLDER, id: id.to_owned() });
    Ok(listings.keys().map(PathBuf::from).zip(entries).collect())
}
