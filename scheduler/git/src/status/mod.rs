//! How a checkout's files differ from its `HEAD`.

mod memo;
mod sources;
mod stamp;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

pub use self::memo::{forget, last, read as read_with};
pub use self::stamp::keeps_times;
use crate::command::{Git, records};
use crate::disk;

pub const FOLDER: u32 = 0o040000;
pub const SUBMODULE: u32 = 0o160000;

/// What a tree or an index holds for one name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub mode: u32,
    pub id: String,
}

impl Entry {
    /// `None` for the mode 0, which git prints for a file that is absent.
    pub fn parse(mode: &str, id: &str) -> Result<Option<Self>> {
        let mode = u32::from_str_radix(mode, 8).context("git printed an unknown mode")?;
        Ok((mode != 0).then(|| Self { mode, id: id.to_owned() }))
    }
}

/// How two trees differ at one path.
#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    #[serde(with = "crate::names::stored")]
    pub path: PathBuf,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

impl Change {
    /// Takes two trees or commits.
    pub const COMMAND: &[&str] = &["diff-tree", "-r", "-z", "--ignore-submodules=none"];

    pub fn parse(output: &[u8]) -> Result<Vec<Self>> {
        let mut records = records(output);
        let mut changes = Vec::new();
        while let Some((words, path)) = records.next().zip(records.next()) {
            let words: Vec<_> = str::from_utf8(words)?.trim_start_matches(':').split(' ').collect();
            let [old_mode, new_mode, old_id, new_id, _] = words[..] else {
                bail!("git printed an unknown kind of change: {words:?}");
            };
            changes.push(Self {
                path: disk::path(path),
                before: Entry::parse(old_mode, old_id)?,
                after: Entry::parse(new_mode, new_id)?,
            });
        }
        Ok(changes)
    }

    /// Between two trees or commits that the checkout's repository holds.
    pub async fn between(git: &Git, root: &Path, before: &str, after: &str) -> Result<Vec<Self>> {
        Self::parse(&git.at(root, Self::COMMAND).args([before, after]).bytes().await?)
    }

    pub fn involves(&self, mode: u32) -> bool {
        self.before.iter().chain(&self.after).any(|entry| entry.mode == mode)
    }
}

/// Takes [`index_info`] as its input.
pub const EDIT_INDEX: &[&str] = &["update-index", "-z", "--index-info"];

/// What each path is to hold. `hash` is any id of the repository, for its length.
pub fn index_info<'a>(
    edits: impl IntoIterator<Item = (&'a PathBuf, &'a Option<Entry>)>,
    hash: &str,
) -> Vec<u8> {
    let mut input = Vec::new();
    for (path, entry) in edits {
        input.extend(match entry {
            Some(Entry { mode, id }) => format!("{mode:o} {id}\t").into_bytes(),
            None => format!("0 {}\t", "0".repeat(hash.len())).into_bytes(),
        });
        input.extend(disk::path_list([path]));
    }
    input
}

/// A file that git tracks, and that may differ from `HEAD`.
#[derive(Debug, PartialEq)]
pub struct Tracked {
    pub path: PathBuf,
    /// Its mode as git sees it now, with its last known content. `None` if it is deleted.
    pub entry: Option<Entry>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Status {
    /// `None` before the first commit.
    pub head: Option<String>,
    pub changed: Vec<Tracked>,
    /// Those of `changed` that have a conflict.
    pub unmerged: Vec<PathBuf>,
    /// Files, and repositories within the checkout.
    pub untracked: Vec<PathBuf>,
    /// Files, and folders that are ignored whole.
    pub ignored: Vec<PathBuf>,
    /// It is known to have no repository within it, outside its ignored folders.
    pub is_flat: bool,
    /// As in [`marked`].
    marked: Vec<u8>,
}

/// What makes a submodule count as changed.
#[derive(Clone, Copy)]
pub enum Submodules {
    Commits,
    Edits,
}

impl Submodules {
    fn flag(self) -> &'static str {
        match self {
            Self::Commits => "--ignore-submodules=dirty",
            Self::Edits => "--ignore-submodules=none",
        }
    }
}

impl Status {
    const COMMAND: &[&str] = &[
        "status",
        "--porcelain=v2",
        "-z",
        "--branch",
        "--no-ahead-behind",
        "--no-renames",
        "--untracked-files=all",
        "--ignored=matching",
    ];

    fn parse(output: &[u8], marked: &[u8]) -> Result<Self> {
        let mut status = Self { marked: marked.to_vec(), ..Self::default() };
        for record in records(output) {
            match record {
                [b'?', b' ', path @ ..] => status.untracked.push(disk::path(path)),
                [b'!', b' ', path @ ..] => status.ignored.push(disk::path(path)),
                [b'1', ..] => {
                    let ([_, _, _, _, _, mode, _, id], path) = fields(record)?;
                    status.changed.push(Tracked { path, entry: Entry::parse(mode, id)? });
                }
                [b'u', ..] => {
                    let ([_, _, _, _, _, _, mode, _, ours, _], path) = fields(record)?;
                    status.unmerged.push(path.clone());
                    status.changed.push(Tracked { path, entry: Entry::parse(mode, ours)? });
                }
                b"# branch.oid (initial)" => {}
                header => {
                    if let Some(head) = header.strip_prefix(b"# branch.oid ") {
                        status.head = Some(str::from_utf8(head)?.to_owned());
                    }
                }
            }
        }
        Ok(status)
    }

    /// What is changed or untracked.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.changed.iter().map(|file| &file.path).chain(&self.untracked)
    }

    pub fn is_clean(&self) -> bool {
        self.changed.is_empty() && self.untracked.is_empty()
    }

    /// The files whose edits git is told to overlook, by `assume-unchanged` or `skip-worktree`.
    pub fn overlooked(&self, root: &Path) -> Result<Vec<Tracked>> {
        let mut overlooked = Vec::new();
        for record in records(&self.marked).filter(|record| is_flagged(record)) {
            let ([tag, mode, id, _], path) = fields(record)?;
            // A sparse checkout marks what it leaves out in the same way.
            if tag == "h" || root.join(&path).symlink_metadata().is_ok() {
                overlooked.push(Tracked { path, entry: Entry::parse(mode, id)? });
            }
        }
        Ok(overlooked)
    }

    /// A submodule's folder that has files and no repository. Git reports nothing of them.
    pub fn filled_submodule(&self, root: &Path) -> Result<Option<PathBuf>> {
        for record in records(&self.marked).filter(|record| is_submodule(record)) {
            let ([_, _, _, _], path) = fields(record)?;
            let folder = root.join(&path);
            let is_filled = !folder.is_symlink() && !disk::entries(&folder)?.is_empty();
            if is_filled && crate::layout::git_folder(&folder).is_none() {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }
}

const LIST_INDEX: &[&str] = &["ls-files", "-z", "-v", "--stage"];

/// The records of [`LIST_INDEX`] that `git status` does not say all about.
fn marked(listing: &[u8]) -> Vec<u8> {
    let marked = records(listing).filter(|record| is_flagged(record) || is_submodule(record));
    marked.flat_map(|record| [record, b"\0"].concat()).collect()
}

fn is_flagged(record: &[u8]) -> bool {
    matches!(record[0], b'h' | b's' | b'S')
}

fn is_submodule(record: &[u8]) -> bool {
    record[1..].starts_with(b" 160000 ")
}

/// The words at the start of a record, and the path that follows them.
pub fn fields<const N: usize>(record: &[u8]) -> Result<([&str; N], PathBuf)> {
    let mut parts = record.splitn(N + 1, |&byte| byte == b' ' || byte == b'\t');
    let mut next = || parts.next().context("git printed a record that is too short");
    let mut words = [""; N];
    for word in &mut words {
        *word = str::from_utf8(next()?)?;
    }
    Ok((words, disk::path(next()?)))
}

/// A checkout's status, with edits inside its submodules.
pub async fn read(git: &Git, root: &Path) -> Result<Status> {
    let mut lfs = None;
    let commands = async {
        let made = disk::with(env::temp_dir(), |folder| {
            let mut builder = tempfile::Builder::new();
            let private = builder.prefix("lanes-lfs-").permissions(Permissions::from_mode(0o700));
            Ok(private.tempdir_in(folder)?)
        });
        let folder = lfs.insert(made.await?).path().to_owned();
        Ok(move |args: &[&str]| git.at(root, args).lfs_storage(&folder))
    };
    let status = read_with(git, root, Submodules::Edits, commands).await;
    if let Some(lfs) = lfs {
        disk::delete(lfs.keep()).await?;
    }
    status
}

/// The files of a tree or a commit that a checkout of it, which failed, had not begun to write.
/// `index` is scratch.
pub async fn unwritten(
    git: &Git,
    root: &Path,
    tree: &str,
    index: &Path,
) -> Result<BTreeSet<PathBuf>> {
    let command = |args: &[&str]| {
        git.at(root, args).env("GIT_INDEX_FILE", index).lfs_storage(&index.with_extension("lfs"))
    };
    command(&["read-tree", tree]).run().await?;
    command(&["update-index", "-q", "--refresh"]).answer().await?;
    let output = command(&["diff-files", "--name-only", "-z"]).bytes().await?;
    let mut unwritten: BTreeSet<_> = records(&output).map(disk::path).collect();
    // On a full disk git leaves the start of a file.
    for path in read(git, root).await?.paths() {
        if unwritten.contains(path) && is_start_of_file(git, root, tree, path).await? {
            unwritten.remove(path);
        }
    }
    Ok(unwritten)
}

async fn is_start_of_file(git: &Git, root: &Path, tree: &str, path: &Path) -> Result<bool> {
    let found = disk::with(root.join(path), |file| {
        let is_file = file.symlink_metadata().is_ok_and(|found| found.is_file());
        Ok(is_file.then(|| std::fs::read(file)).transpose()?)
    });
    let Some(found) = found.await? else { return Ok(false) };
    let mut name = OsString::from(format!("{tree}:"));
    name.push(path);
    let whole = git.at(root, &["cat-file", "--filters"]).args([name]).bytes().await;
    Ok(whole.is_ok_and(|whole| whole.starts_with(&found)))
}

/// As [`read`], for a checkout that is about to be deleted.
pub async fn read_surely(git: &Git, root: &Path) -> Result<Status> {
    let status = read(git, root).await?;
    if !status.is_flat || memo::is_as_sure_as_git(root) {
        return Ok(status);
    }
    memo::forget(root);
    read(git, root).await
}
