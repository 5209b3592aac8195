//! The branch that work lands on, and the checkout that may stand on it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::forward::{self, fast_forward};
use super::{Advanced, hooks};
use crate::command::{Git, is_ancestor, records};
use crate::hold::Hold;
use crate::worktrees::registry::{self, Registry};
use crate::worktrees::{Tree, lineage};
use crate::{disk, layout, names};

/// Files in a checkout's git folder that name the branches that an operation will move or return to.
const OPERATIONS: [(&str, &str); 4] = [
    ("rebase-merge/head-name", "rebased"),
    ("rebase-merge/update-refs", "rebased"),
    ("rebase-apply/head-name", "rebased"),
    ("BISECT_START", "bisected"),
];

/// Fails unless `into` is a local branch other than the task's.
pub async fn check_target(git: &Git, tree: &Tree, into: &str) -> Result<()> {
    ensure!(into != tree.branch, "{into} is the task's own branch; name another with --into");
    tip(git, &repository(tree).await?, into).await.map(drop)
}

/// Moves the branch `into` from `onto` to `commit`, with the files of a checkout that stands on it.
pub async fn advance(
    git: &Git,
    tree: &Tree,
    into: &str,
    onto: &str,
    commit: &str,
) -> Result<Advanced> {
    let repository = repository(tree).await?;
    let hold = Hold::take(&repository).await?;
    let checkout = checkout_on(git, tree, &repository, into).await;
    if let Ok(Some(root)) = &checkout {
        forward::resume(git, &hold, root, [onto, commit]).await?;
    }
    let settled = || async {
        let now = tip(git, &repository, into).await?;
        if now == commit || now != onto && is_ancestor(git, &repository, commit, &now).await? {
            // The work has landed whether or not this can be written.
            let _ = lineage::announce_landing(tree, &repository, commit).await;
            return anyhow::Ok(Some(Advanced::Moved));
        }
        Ok((now != onto).then_some(Advanced::Outdated))
    };
    if let Some(advanced) = settled().await? {
        return Ok(advanced);
    }
    ensure!(
        is_ancestor(git, &repository, onto, commit).await?,
        "{commit:.7} does not descend from {into}; land again"
    );
    refuse_if_busy(&repository, into).await?;
    let reason = format!("lanes: land {}", tree.branch);
    let moved = match checkout? {
        Some(root) => fast_forward(git, tree, &hold, &root, into, [onto, commit]).await,
        None => {
            let swap = ["update-ref", "-m", &reason, &format!("refs/heads/{into}"), commit, onto];
            // A relative `core.hooksPath` starts at the top of a checkout.
            let is_there = disk::has_git(&tree.path).await?;
            let command = if is_there {
                hooks::enable(git, tree, Path::new(&tree.path), git.at(&tree.path, &swap)).await?
            } else {
                git.inside(&repository, &swap).with_hooks()
            };
            hold.run_regardless(command).await?.require(&format!("cannot move {into}"))
        }
    };
    match settled().await? {
        Some(advanced) => Ok(advanced),
        None => moved.and_then(|()| bail!("git did not move {into}; land again")),
    }
}

async fn repository(tree: &Tree) -> Result<PathBuf> {
    let registry = Registry::read(tree).await?;
    Ok(registry.with_context(|| format!("the repository of {} is gone", tree.origin))?.repository)
}

pub async fn tip(git: &Git, repository: &Path, branch: &str) -> Result<String> {
    let name = format!("refs/heads/{branch}");
    let list = ["for-each-ref", "--format=%(refname) %(symref) %(objectname)", &name];
    let refs = git.inside(repository, &list).text().await?;
    let found =
        refs.lines().find_map(|line| line.strip_prefix(&name)?.strip_prefix(' ')?.split_once(' '));
    match found {
        Some(("", commit)) => Ok(commit.to_owned()),
        Some((other, _)) => {
            bail!("{branch} is only another name for {other}; name that branch with --into")
        }
        None => bail!("there is no local branch {branch}; make it, or name another with --into"),
    }
}

/// The checkout, other than the task's worktree, that stands on a branch.
pub async fn checkout_on(
    git: &Git,
    tree: &Tree,
    repository: &Path,
    branch: &str,
) -> Result<Option<PathBuf>> {
    let list = git.inside(repository, &["worktree", "list", "--porcelain", "-z"]).bytes().await?;
    let on_branch = format!("branch refs/heads/{branch}");
    let mut paths = Vec::new();
    let mut found = Vec::new();
    for record in records(&list) {
        paths.extend(record.strip_prefix(b"worktree ").map(disk::path));
        if record == on_branch.as_bytes() {
            found.extend(paths.last().cloned().map(|path| (paths.len() == 1, path)));
        }
    }
    let mut roots = Vec::new();
    for (is_main, mut path) in found {
        // Git names its own folder for a main checkout that is kept apart from it, as a submodule's is.
        if is_main && layout::git_folder(&path).as_deref() != Some(repository) {
            path = main_checkout(git, tree, repository).await?;
        }
        roots.extend(path.canonicalize().ok().filter(|root| root != Path::new(&tree.path)));
    }
    ensure!(
        roots.len() < 2,
        "{branch} is checked out in {}; leave it in one at most",
        names::some_of(&roots)
    );
    Ok(roots.pop())
}

async fn main_checkout(git: &Git, tree: &Tree, repository: &Path) -> Result<PathBuf> {
    if layout::git_folder(Path::new(&tree.origin)).as_deref() == Some(repository) {
        return Ok(tree.origin.clone().into());
    }
    let set = git.inside(repository, &["config", "core.worktree"]).answer().await?;
    let set = set.with_context(|| {
        format!("cannot find the checkout of {}; merge by hand", repository.display())
    })?;
    Ok(repository.join(set))
}

async fn refuse_if_busy(repository: &Path, branch: &str) -> Result<()> {
    let names = [branch.to_owned(), format!("refs/heads/{branch}")];
    let busy = disk::with(repository, move |repository| {
        let linked = registry::records(repository)?
            .into_iter()
            .map(|record| (record.folder, record.checkout));
        for (folder, checkout) in linked.chain([(repository.to_owned(), None)]) {
            for (file, what) in OPERATIONS {
                let content = fs::read_to_string(folder.join(file)).unwrap_or_default();
                if content.lines().any(|line| names.iter().any(|name| name == line)) {
                    return Ok(Some((what, checkout.unwrap_or(folder))));
                }
            }
        }
        Ok(None)
    });
    match busy.await? {
        Some((what, place)) => {
            bail!("{branch} is being {what} in {}; finish that, and land again", place.display())
        }
        None => Ok(()),
    }
}
