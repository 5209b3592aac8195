//! Telling a task's own work from the commits that a rebase, merge or pull brought into its checkout.
//!
//! Which branches hold a commit cannot tell: the task's own are merged too. The reflog of `HEAD` can.
//! Each time that `HEAD` took commits in, the baseline takes in the same changes.

use std::collections::{BTreeMap, HashSet};
use std::fs;

use anyhow::Result;

use super::folders;
use super::store::Start;
use super::trees::{self, Edits};
use super::workspace::Workspace;
use crate::disk;
use crate::status::{Change, Entry};
use crate::worktrees::shift::{LEAVING, REBASED_ONTO};

const REFLOG: &[&str] =
    &["log", "--walk-reflogs", "--no-show-signature", "--date=raw", "--format=%H %P%x09%gd%x09%gs"];

enum Step {
    /// The commit was made in this checkout.
    Made(String),
    /// `HEAD` moved to a commit that existed, or merged it.
    Took(String),
    /// A landing took the work off one commit, and put it on another that lacks it.
    Swapped { left: String, onto: String },
}

/// The newest entry in the reflog of `HEAD`.
pub async fn last_move(workspace: &Workspace) -> Result<Option<String>> {
    let entry = workspace.git(REFLOG).args(["-1", "--ignore-missing", "HEAD", "--"]).text().await;
    // Before the first commit there is none, and git fails.
    Ok(entry.ok().filter(|entry| !entry.is_empty()))
}

/// `tree`, as it was at `start`, with the commits that others gave `head` since, and the last of those.
pub async fn absorb(
    workspace: &Workspace,
    tree: &str,
    start: Option<&Start>,
    head: Option<&str>,
) -> Result<(String, Option<String>)> {
    let mut tree = tree.to_owned();
    let mut last = None;
    let Some((start, head)) = start.zip(head) else { return Ok((tree, last)) };
    let mut known = Vec::from_iter(start.head.clone());
    for step in steps(workspace, start, head).await? {
        match step {
            Step::Made(commit) => known.push(commit),
            Step::Took(commit) if known.contains(&commit) => {}
            Step::Took(commit) => {
                let mut base = None;
                if !known.is_empty() {
                    base = workspace.git(&["merge-base", &commit]).args(&known).answer().await?;
                }
                if base.as_ref() != Some(&commit) {
                    let base = base.as_deref().unwrap_or(workspace.checkout.empty_tree());
                    tree = merge(workspace, base, &tree, &commit).await?;
                    last = Some(commit.clone());
                }
                known.push(commit);
            }
            Step::Swapped { left, onto } => {
                // The agent may since have gone back to it.
                let is_back = workspace.git(&["merge-base", "--is-ancestor", &left, head]);
                let base = workspace.git(&["merge-base", &left]).args(&known);
                if workspace.resolve(&format!("{left}^{{commit}}")).await?.is_some()
                    && !known.is_empty()
                    && is_back.answer().await?.is_none()
                    && let Some(base) = base.answer().await?
                {
                    tree = merge(workspace, &base, &tree, &onto).await?;
                    (last, known) = (Some(onto.clone()), vec![onto]);
                }
            }
        }
    }
    Ok((tree, last))
}

/// How the commits that the checkout has gained came to it, oldest first.
async fn steps(workspace: &Workspace, start: &Start, head: &str) -> Result<Vec<Step>> {
    let mut merging = None;
    if disk::exists(workspace.checkout.git_folder.join("MERGE_HEAD")).await? {
        merging = workspace.resolve("MERGE_HEAD").await?;
    }
    if let Some(first) = &start.head {
        let is_unmoved = *first == head && merging.is_none();
        // Without the first commit, nothing says which of the others are new.
        if is_unmoved || workspace.resolve(&format!("{first}^{{commit}}")).await?.is_none() {
            return Ok(Vec::new());
        }
    }
    let gained =
        workspace.git(&["rev-list", head]).args(&merging).args(["--not"]).args(&start.head);
    let (gained, reflog) = tokio::try_join!(
        gained.args(["--"]).text(),
        workspace.git(REFLOG).args(["HEAD", "--"]).text()
    )?;
    let entries: Vec<_> = reflog.lines().collect();
    let new = match &start.last_move {
        Some(last) => entries.iter().position(|entry| entry == last),
        None => Some(entries.len()).filter(|&count| count > 0),
    };
    let mut steps = match new {
        Some(count) => entries[..count].iter().rev().flat_map(|entry| parse(entry)).collect(),
        None => guess(workspace, head).await?,
    };
    steps.extend(merging.map(Step::Took));
    // What was tried and abandoned does not count.
    let gained: HashSet<_> = gained.lines().collect();
    steps.retain(|step| match step {
        Step::Made(commit) | Step::Took(commit) => gained.contains(commit.as_str()),
        Step::Swapped { .. } => true,
    });
    Ok(steps)
}

fn parse(entry: &str) -> Vec<Step> {
    let mut parts = entry.splitn(3, '\t');
    let mut commits = parts.next().unwrap_or_default().split_whitespace().map(str::to_owned);
    let Some(commit) = commits.next() else { return Vec::new() };
    let message = parts.nth(1).unwrap_or_default();
    if let Some(onto) = message.strip_prefix(REBASED_ONTO) {
        let (onto, left) =
            onto.split_once(LEAVING).map_or((onto, None), |(onto, left)| (onto, Some(left)));
        let swapped =
            left.map(|left| Step::Swapped { left: left.to_owned(), onto: onto.to_owned() });
        return swapped
            .into_iter()
            .chain([Step::Took(onto.to_owned()), Step::Made(commit)])
            .collect();
    }
    if is_move(message) {
        return vec![Step::Took(commit)];
    }
    commits.skip(1).map(Step::Took).chain([Step::Made(commit)]).collect()
}

/// Whether a reflog's message, which git never translates, tells of a move to an existing commit.
fn is_move(message: &str) -> bool {
    let (action, detail) = message.split_once(": ").unwrap_or((message, ""));
    match action.split(' ').next() {
        Some("checkout" | "reset" | "initial") => true,
        Some("merge" | "pull" | "rebase") if action.ends_with(')') => {
            action.ends_with("(start)") || action.ends_with("(reset)")
        }
        Some("merge" | "pull" | "rebase") => {
            detail.to_lowercase().starts_with("fast-forward") || detail.starts_with("checkout ")
        }
        _ => false,
    }
}

/// With the reflog gone or turned off: what other branches hold, if they have not merged `head`.
async fn guess(workspace: &Workspace, head: &str) -> Result<Vec<Step>> {
    let own = workspace.git(&["symbolic-ref", "--quiet", "--short", "HEAD"]).answer().await?;
    let list = ["for-each-ref", "--format=%(refname)", "--no-contains", head];
    let branches = workspace.git(&list).args(["refs/heads", "refs/remotes"]).text().await?;
    let is_own = |name: &str| own.as_ref().is_some_and(|own| name.ends_with(&format!("/{own}")));
    let others = branches.lines().filter(|name| !is_own(name)).map(|name| format!("^{name}"));
    let walk = workspace.git(&["rev-list", "--boundary", "--reverse", head, "--stdin"]);
    let commits = walk.input_lines(others).text().await?;
    let boundary = commits.lines().filter_map(|line| line.strip_prefix('-'));
    Ok(boundary.map(|commit| Step::Took(commit.to_owned())).collect())
}

/// The tree `ours` with the changes from `base` to `theirs`, which win where the two conflict.
async fn merge(workspace: &Workspace, base: &str, ours: &str, theirs: &str) -> Result<String> {
    let (our_changes, their_changes) = tokio::try_join!(
        trees::changes(workspace, base, ours),
        trees::changes(workspace, base, theirs)
    )?;
    let our_files: BTreeMap<_, _> =
        our_changes.into_iter().filter_map(|change| Some((change.path, change.after?))).collect();
    let mut edits = Edits::new();
    for Change { path, before, after } in their_changes {
        let merged = match (our_files.get(&path), &before, &after) {
            (Some(ours), Some(base), Some(theirs)) => {
                merge_file(workspace, [ours, base, theirs]).await?
            }
            _ => None,
        };
        edits.insert(path, merged.or(after));
    }
    folders::edit(workspace, ours, &edits).await
}

/// `None` unless all three are text files.
async fn merge_file(workspace: &Workspace, sides: [&Entry; 3]) -> Result<Option<Entry>> {
    const REGULAR: u32 = 0o100;
    let [ours, base, theirs] = sides;
    if ours == theirs || sides.iter().any(|side| side.mode >> 9 != REGULAR) {
        return Ok(None);
    }
    let files = ["ours", "base", "theirs"].map(|name| workspace.scratch.join(name));
    let contents = trees::read(workspace, &sides.map(|side| side.id.as_str())).await?;
    for (file, content) in files.iter().zip(contents) {
        disk::with(file, |file| Ok(fs::write(file, content)?)).await?;
    }
    let merge = workspace.git(&["merge-file", "--stdout", "--theirs"]).args(files);
    let merged = merge.expect(&[0, 255]).await?;
    if !merged.status.success() {
        return Ok(None);
    }
    let id = workspace.git(&["hash-object", "-w", "--stdin"]).input(merged.stdout).text().await?;
    let mode = if theirs.mode == base.mode { ours.mode } else { theirs.mode };
    Ok(Some(Entry { mode, id }))
}
