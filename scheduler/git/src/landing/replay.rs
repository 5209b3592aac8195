//! Working out the commits that a task's branch becomes on top of the target.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::merge::{self, Merge, merge};
use crate::command::resolve;
use crate::disk;
use crate::names::covers;
use crate::status::{Change, Entry};
use crate::worktrees::notes::Notes;
use crate::worktrees::site::Site;

/// How many of the target's commits are searched for work that was merged by hand.
const SEARCHED: usize = 50;
/// With more changed files than this, that search is not narrowed to them.
const NARROWED: usize = 200;

pub enum Rebased {
    Empty,
    /// The target has had the work since this commit.
    Merged(String),
    Commit(String),
    Conflict(Merge),
}

/// What a branch has beyond the target.
pub struct Work {
    onto: String,
    /// The tree that it started from.
    pub fork: String,
    /// Its own tree, less what must not land.
    pub tree: String,
    head: String,
    /// Oldest first.
    commits: Vec<Commit>,
    leftovers: BTreeMap<PathBuf, Option<Entry>>,
}

struct Commit {
    id: String,
    tree: String,
    parents: Vec<String>,
    /// Name, address and date.
    author: [Vec<u8>; 3],
    message: Vec<u8>,
}

impl Work {
    pub async fn read(site: &Site, into: &str, head: &str, onto: &str) -> Result<Self> {
        // What the target once had is not the task's, though the target has since been rewritten.
        let mut upstream = vec![onto.to_owned()];
        let (branch, start) = site.tree.start();
        let earlier = site.notes.rebased_on.get(into).map(String::as_str);
        if let Some(earlier) = earlier.or((branch == Some(into)).then_some(start)) {
            let earlier = site.git(&resolve(&format!("{earlier}^{{commit}}"))).answer().await?;
            upstream.extend(earlier);
        }
        let fork = site.git(&["merge-base", head]).args(&upstream).answer().await?;
        let fork = fork.with_context(|| {
            format!(
                "{} and {into} have no history in common; name another branch with --into",
                site.tree.branch
            )
        })?;
        let format = "--format=%H%n%T%n%P%n%an%n%ae%n%ad%n%B%x00";
        let list = [
            "rev-list",
            "--reverse",
            "--topo-order",
            "--no-commit-header",
            "--date=raw",
            format,
            head,
            "--not",
        ];
        let listing = site.git(&list).args(&upstream).args(["--"]).bytes().await?;
        let records = listing
            .split(|&byte| byte == 0)
            .map(<[u8]>::trim_ascii_start)
            .filter(|record| !record.is_empty());
        let commits = records.map(Commit::parse).collect::<Option<_>>();
        let mut work = Self {
            onto: onto.to_owned(),
            fork: site.tree_of(&fork).await?,
            tree: String::new(),
            head: head.to_owned(),
            commits: commits.context("git printed a commit that is too short")?,
            leftovers: disk::with(&site.root, |root| Ok(Notes::of_checkout(root)?.leftovers(root)))
                .await?,
        };
        work.tree = work.cleaned(site, &site.tree_of(head).await?).await?;
        Ok(work)
    }

    /// Keeps the commits apart where that can be done, and otherwise makes one of them.
    pub async fn rebase(&self, site: &Site) -> Result<Rebased> {
        if self.tree == self.fork {
            return Ok(Rebased::Empty);
        }
        let target = site.tree_of(&self.onto).await?;
        let whole = merge(site, &self.fork, &target, &self.tree).await?;
        if whole.is_clean && whole.tree == target {
            return Ok(Rebased::Merged(self.arrival(site).await?.unwrap_or(self.onto.clone())));
        }
        // Picks would drop whatever a merge commit itself changed.
        let has_merges = self.commits.iter().any(|commit| commit.parents.len() > 1);
        let picks = self.pick(site, &target).await?.filter(|picks| {
            let result = picks.last().map_or(&target, |(_, tree)| tree);
            if whole.is_clean { *result == whole.tree } else { !has_merges }
        });
        let signs = site.git(&["config", "--type=bool", "commit.gpgSign"]).answer().await?;
        let signs = signs.is_some_and(|value| value == "true");
        match picks {
            Some(picks) if picks.last().is_some_and(|(_, tree)| *tree != target) => {
                let mut tip = self.onto.clone();
                for (commit, tree) in picks {
                    tip = commit.rewrite(site, &tree, &tip, signs).await?;
                }
                Ok(Rebased::Commit(tip))
            }
            Some(_) => Ok(Rebased::Merged(self.arrival(site).await?.unwrap_or(self.onto.clone()))),
            None if whole.is_clean => {
                let command = site
                    .git(&["commit-tree", &whole.tree, "-p", &self.onto])
                    .args(signs.then_some("-S"));
                Ok(Rebased::Commit(command.input(self.message()).text().await?))
            }
            None => Ok(self.arrival(site).await?.map_or(Rebased::Conflict(whole), Rebased::Merged)),
        }
    }

    /// For one commit in place of them all.
    pub fn message(&self) -> String {
        let mut messages = Vec::new();
        let has_plain = self.commits.iter().any(|commit| commit.parents.len() < 2);
        for commit in self.commits.iter().filter(|commit| commit.parents.len() < 2 || !has_plain) {
            let message = String::from_utf8_lossy(&commit.message).trim().to_owned();
            if !messages.contains(&message) {
                messages.push(message);
            }
        }
        messages.join("\n\n") + "\n"
    }

    /// Each commit that still changes something, with its tree on the target. `None` after a conflict.
    async fn pick(&self, site: &Site, target: &str) -> Result<Option<Vec<(&Commit, String)>>> {
        let mut picks = Vec::new();
        let mut current = target.to_owned();
        for commit in self.commits.iter().filter(|commit| commit.parents.len() < 2) {
            let Some(parent) = commit.parents.first() else { return Ok(None) };
            let before = self.cleaned(site, &site.tree_of(parent).await?).await?;
            let after = self.cleaned(site, &commit.tree).await?;
            let merged = merge(site, &before, &current, &after).await?;
            if !merged.is_clean {
                // The target may have taken this commit, and then changed the same lines.
                let is_taken = site.git(&["cherry", &self.onto, &commit.id, parent]).text().await?;
                if is_taken.starts_with('-') {
                    continue;
                }
                return Ok(None);
            }
            if merged.tree != current {
                current = merged.tree;
                picks.push((commit, current.clone()));
            }
        }
        Ok(Some(picks))
    }

    /// The first of the target's commits that has all of the work.
    async fn arrival(&self, site: &Site) -> Result<Option<String>> {
        let changes = Change::between(&site.git, &site.root, &self.fork, &self.tree).await?;
        let paths = changes.iter().map(|change| &change.path).filter(|_| changes.len() <= NARROWED);
        let list = ["rev-list", "--reverse", "--topo-order", &self.onto, "--not", &self.head, "--"];
        let commits = site.git(&list).env("GIT_LITERAL_PATHSPECS", "1").args(paths).text().await?;
        for commit in commits.lines().take(SEARCHED) {
            let tree = site.tree_of(commit).await?;
            let merged = merge(site, &self.fork, &tree, &self.tree).await?;
            if merged.is_clean && merged.tree == tree {
                return Ok(Some(commit.to_owned()));
            }
        }
        Ok(None)
    }

    /// A tree without the copied files and the leftovers of set-up that an agent committed.
    async fn cleaned(&self, site: &Site, tree: &str) -> Result<String> {
        if site.notes.copied.is_empty() && self.leftovers.is_empty() {
            return Ok(tree.to_owned());
        }
        let mut changes = Change::between(&site.git, &site.root, &self.fork, tree).await?;
        changes.retain(|Change { path, after, .. }| {
            covers(&site.notes.copied, path) || self.leftovers.get(path) == Some(after)
        });
        merge::edit(
            site,
            tree,
            &changes.into_iter().map(|change| (change.path, change.before)).collect(),
        )
        .await
    }
}

impl Commit {
    fn parse(record: &[u8]) -> Option<Self> {
        let mut lines = record.splitn(7, |&byte| byte == b'\n');
        let mut word = || Some(str::from_utf8(lines.next()?).ok()?.to_owned());
        let (id, tree) = (word()?, word()?);
        let parents = word()?.split_whitespace().map(str::to_owned).collect();
        let author =
            [lines.next()?.to_vec(), lines.next()?.to_vec(), [b"@", lines.next()?].concat()];
        Some(Self { id, tree, parents, author, message: lines.next()?.to_vec() })
    }

    /// The commit with this tree and parent. It stays the same commit if it has them, and needs no signature.
    async fn rewrite(&self, site: &Site, tree: &str, parent: &str, signs: bool) -> Result<String> {
        if self.tree == tree && self.parents == [parent] && (!signs || self.is_signed(site).await?)
        {
            return Ok(self.id.clone());
        }
        let mut command =
            site.git(&["commit-tree", tree, "-p", parent]).args(signs.then_some("-S"));
        for (name, value) in
            ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"].iter().zip(&self.author)
        {
            command = command.env(name, OsStr::from_bytes(value));
        }
        command.input(self.message.clone()).text().await
    }

    async fn is_signed(&self, site: &Site) -> Result<bool> {
        let object = site.git(&["cat-file", "commit", &self.id]).text().await?;
        Ok(object
            .lines()
            .take_while(|line| !line.is_empty())
            .any(|line| line.starts_with("gpgsig")))
    }
}
