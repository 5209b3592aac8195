//! A checkout's files as a task found them, and the patch from there to now.
//!
//! The baseline is a tree, written through a scratch index. A ref keeps it from `git gc`.

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::old::{git, overlooked};
use lanes_setup::home::Home;

/// Untracked files are copied into the repository, so a stray data set must not be.
pub const FILE_LIMIT: u64 = 16 << 20;
const TOTAL_LIMIT: u64 = 256 << 20;
const COUNT_LIMIT: usize = 20_000;

pub struct Patch {
    pub bytes: Vec<u8>,
    /// Untracked files over [`FILE_LIMIT`], and repositories within the checkout.
    pub left_out: Vec<PathBuf>,
}

struct Snapshot {
    tree: String,
    left_out: Vec<PathBuf>,
}

fn reference(task: impl Display + Copy) -> String {
    format!("refs/lanes/{task}")
}

pub async fn take(home: &Home, root: &str, task: impl Display + Copy) -> Result<()> {
    let tree = snapshot(home, root).await?.tree;
    git(root, &["update-ref", &reference(task), &tree]).bytes().await.map(drop)
}

/// A ref that cannot be deleted is only clutter, and its repository may well be gone.
pub async fn forget(root: &str, task: impl Display + Copy) {
    let _ = git(root, &["update-ref", "-d", &reference(task)]).bytes().await;
}

pub async fn patch(home: &Home, root: &str, task: impl Display + Copy) -> Result<Patch> {
    let Snapshot { tree, left_out } = snapshot(home, root).await?;
    let args = ["diff-tree", "-p", "--binary", "--find-renames", &reference(task), &tree];
    let bytes = git(root, &args).args(all_but(&left_out)).bytes().await?;
    Ok(Patch { bytes, left_out })
}

/// The paths that [`patch`] would name, one a line.
pub async fn changed(home: &Home, root: &str, task: impl Display + Copy) -> Result<String> {
    let tree = snapshot(home, root).await?.tree;
    let args = ["-c", "core.quotePath=false", "diff-tree", "-r", "--name-only"];
    git(root, &args).args([reference(task), tree]).text().await
}

async fn snapshot(home: &Home, root: &str) -> Result<Snapshot> {
    // Where the state folder lies in the checkout, its environments must not reach the repository.
    let state = Vec::from_iter(home.state.strip_prefix(root).map(Path::to_owned));
    let (index, overlooked, untracked) = tokio::try_join!(
        git(root, &["rev-parse", "--git-path", "index"]).text(),
        overlooked(root),
        git(root, &["ls-files", "-z", "--others", "--exclude-standard"])
            .args(all_but(&state))
            .bytes(),
    )?;
    let scratch = tempfile::tempdir_in(home.scratch()).context("cannot make a scratch index")?;
    let copy = scratch.path().join("index");
    let (checkout, to) = (PathBuf::from(root), copy.clone());
    let left_out = tokio::task::spawn_blocking(move || {
        copy_index(&checkout.join(index), &to).context("cannot copy git's index")?;
        unfit(&checkout, &untracked)
    });
    let left_out = left_out.await??;
    if !overlooked.is_empty() {
        // Git takes one of these flags at a time.
        for flag in ["--no-assume-unchanged", "--no-skip-worktree"] {
            git(root, &["update-index", flag]).paths(&overlooked).index(&copy).bytes().await?;
        }
    }
    // It exits with 1 when it has passed over a file that it may not read.
    let add = git(root, &["add", "--all", "--sparse", "--ignore-errors"]).index(&copy);
    add.args(all_but(state.iter().chain(&left_out))).expect(&[0, 1]).await?;
    Ok(Snapshot { tree: git(root, &["write-tree"]).index(&copy).text().await?, left_out })
}

/// The copy spares git reading unchanged files. It judges which those are by the index's own time.
fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    let mut index = match File::open(from) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        index => index?,
    };
    let mut copy = File::create(to)?;
    io::copy(&mut index, &mut copy)?;
    copy.set_modified(index.metadata()?.modified()?)
}

/// Those of the untracked paths that a snapshot leaves out.
fn unfit(root: &Path, untracked: &[u8]) -> Result<Vec<PathBuf>> {
    let (mut unfit, mut total) = (Vec::new(), 0);
    let paths = untracked.split(|&byte| byte == 0).filter(|path| !path.is_empty());
    for (count, path) in paths.map(OsStr::from_bytes).enumerate() {
        match fs::symlink_metadata(root.join(path)) {
            Ok(file) if file.is_dir() || file.len() > FILE_LIMIT => unfit.push(path.into()),
            file => total += file.map_or(0, |file| file.len()),
        }
        ensure!(
            count < COUNT_LIMIT && total <= TOTAL_LIMIT,
            "{} has over {COUNT_LIMIT} untracked files or over {} MiB of them; list them in .gitignore",
            root.display(),
            TOTAL_LIMIT >> 20
        );
    }
    Ok(unfit)
}

/// A pathspec for the whole checkout less some paths.
fn all_but<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<OsString> {
    let exclude =
        |path: &PathBuf| OsString::from_iter([":(exclude,literal)".as_ref(), path.as_os_str()]);
    ["--".into(), ".".into()].into_iter().chain(paths.into_iter().map(exclude)).collect()
}
