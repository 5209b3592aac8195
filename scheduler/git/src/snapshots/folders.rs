//! Editing a tree by rewriting only the folders that lead to the edits.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{BufRead, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sha1::{Digest, Sha1};
use sha2::Sha256;

use super::trees::{self, Edits};
use super::workspace::Workspace;
use crate::disk;
use crate::status::{Entry, FOLDER, SUBMODULE};

/// What one folder holds, by path from the top of the tree.
type Listing = BTreeMap<PathBuf, Entry>;

/// Trees as git stores them, by id.
type Contents = HashMap<String, Vec<u8>>;

/// Writes the tree that `edits` make of `tree`. Git is run twice, however deep the folders are.
pub async fn edit(workspace: &Workspace, tree: &str, edits: &Edits) -> Result<String> {
    if edits.is_empty() {
        return Ok(tree.to_owned());
    }
    let mut by_depth: BTreeMap<usize, BTreeSet<&Path>> = BTreeMap::new();
    for folder in edits.keys().flat_map(|path| path.ancestors().skip(1)) {
        by_depth.entry(folder.components().count()).or_default().insert(folder);
    }
    let top = Path::new("");
    let mut entries = Listing::from([(top.into(), Entry { mode: FOLDER, id: tree.to_owned() })]);
    let mut contents =
        read_ahead(workspace, tree, by_depth.values().flatten().copied().collect()).await?;
    for folders in by_depth.values() {
        let found = read_folders(workspace, &entries, folders, &mut contents).await?;
        entries.extend(found);
    }
    for (path, entry) in edits {
        match entry {
            Some(entry) => _ = entries.insert(path.clone(), entry.clone()),
            None if entries.get(path).is_some_and(|old| old.mode == FOLDER) => {}
            None => _ = entries.remove(path),
        }
    }
    let mut batch = Batch::default();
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
        for (folder, listing) in listings {
            entries.insert(folder.to_owned(), batch.add(&listing)?);
        }
    }
    batch.write(workspace).await?;
    Ok(entries.remove(top).map_or(workspace.checkout.empty_tree().to_owned(), |top| top.id))
}

/// Those of `folders` that `tree` has, and that can be named in a line.
async fn read_ahead(workspace: &Workspace, tree: &str, folders: Vec<&Path>) -> Result<Contents> {
    let mut input = Vec::new();
    for folder in folders {
        // The slash at its end keeps a file of that name from being read.
        let name = folder.join("");
        let name = name.as_os_str().as_bytes();
        if !name.contains(&b'\n') {
            input.extend([tree.as_bytes(), b":", name, b"\n"].concat());
        }
    }
    let command = workspace.git(&["cat-file", "--batch=%(objectname) %(objectsize)"]);
    let output = command.input(input).bytes().await?;
    let mut rest = &output[..];
    let mut contents = Contents::new();
    let mut line = Vec::new();
    while rest.read_until(b'\n', &mut line)? > 0 {
        // For one that is not there, git repeats its name.
        let header = String::from_utf8_lossy(&line);
        if let Some((id, size)) =
            header.trim_end().split_once(' ').filter(|(id, _)| !id.contains(':'))
            && let Ok(size) = size.parse::<usize>()
        {
            let content = rest.split_off(..=size).context("git printed half a tree")?;
            contents.insert(id.to_owned(), content[..size].to_vec());
        }
        line.clear();
    }
    Ok(contents)
}

/// What those of `folders` hold that are among `entries`.
async fn read_folders(
    workspace: &Workspace,
    entries: &Listing,
    folders: &BTreeSet<&Path>,
    contents: &mut Contents,
) -> Result<Listing> {
    let present = folders.iter().filter_map(|&folder| entries.get_key_value(folder));
    let present: Vec<_> = present.filter(|(_, entry)| entry.mode == FOLDER).collect();
    let ids = present.iter().map(|(_, entry)| entry.id.as_str());
    let unread: Vec<_> = ids.filter(|id| !contents.contains_key(*id)).collect();
    if !unread.is_empty() {
        let read = trees::read(workspace, &unread).await?;
        contents.extend(unread.into_iter().map(str::to_owned).zip(read));
    }
    let mut found = Listing::new();
    for (folder, own) in present {
        let mut rest = &contents[&own.id][..];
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
    Some((name, Entry { mode, id: hex(rest.split_off(..id_size)?) }))
}

fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

/// Trees for one `git mktree`. Their ids are worked out here, so that each can name those before it.
#[derive(Default)]
struct Batch {
    input: Vec<u8>,
    ids: Vec<String>,
}

impl Batch {
    fn add(&mut self, listing: &Listing) -> Result<Entry> {
        // Git sorts a folder as if its name ended with a slash.
        let mut rows = BTreeMap::new();
        for (path, Entry { mode, id }) in listing {
            let name = path.file_name().unwrap_or_default().as_bytes();
            let (kind, end) = match *mode {
                FOLDER => ("tree", &b"/"[..]),
                SUBMODULE => ("commit", &b""[..]),
                _ => ("blob", &b""[..]),
            };
            write!(self.input, "{mode:o} {kind} {id}\t")?;
            self.input.extend([name, b"\0"].concat());
            let mut row = [format!("{mode:o} ").as_bytes(), name, b"\0"].concat();
            for pair in id.as_bytes().chunks(2) {
                row.push(u8::from_str_radix(str::from_utf8(pair)?, 16)?);
            }
            rows.insert([name, end].concat(), row);
        }
        self.input.push(0);
        let body = rows.into_values().collect::<Vec<_>>().concat();
        let object = [format!("tree {}\0", body.len()).into_bytes(), body].concat();
        let is_sha256 = listing.values().any(|entry| entry.id.len() == 2 * Sha256::output_size());
        let id = if is_sha256 { hex(&Sha256::digest(object)) } else { hex(&Sha1::digest(object)) };
        self.ids.push(id.clone());
        Ok(Entry { mode: FOLDER, id })
    }

    async fn write(self, workspace: &Workspace) -> Result<()> {
        let command = workspace.git(&["mktree", "-z", "--missing", "--batch"]);
        let ids = command.input(self.input).text().await?;
        ensure!(ids.lines().eq(&self.ids), "git gave a tree another id than was expected");
        Ok(())
    }
}
