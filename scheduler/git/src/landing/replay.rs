//! Working out the commits that a task's branch becomes on top of the target.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::fork::{Fork, delivered};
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
    /// The commit of that tree, if the target lacks it.
    pub leaves: Option<String>,
    /// Its own tree, less what must not land.
    pub tree: String,
    head: String,
    /// The tree that a borrower has landed, if one has, and the target's commit for that.
    delivered: Option<(String, String)>,
    /// Oldest first.
    commits: Vec<Commit>,
    leftovers: BTreeMap<PathBuf, Option<Entry>>,
    litter: BTreeSet<PathBuf>,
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
        let Fork { mut upstream, commit: fork, is_off_target } =
            Fork::find(site, into, head, onto).await?;
        let delivery = delivered(site, &fork, head, onto).await?;
        upstream.extend(delivery.as_ref().map(|delivery| delivery.lent.clone()));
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
        let left = disk::with(&site.root, |root| {
            let notes = Notes::of_checkout(root)?;
            Ok((notes.leftovers(root), notes.litter.untouched(root)))
        });
        let (leftovers, litter) = left.await?;
        let mut work = Self {
            onto: onto.to_owned(),
            fork: site.tree_of(&fork).await?,
            leaves: is_off_target.then_some(fork),
            tree: String::new(),
            head: head.to_owned(),
            delivered: None,
            commits: commits.context("git printed a commit that is too short")?,
            leftovers,
            litter,
        };
        work.tree = work.cleaned(site, &site.tree_of(head).await?).await?;
        if let Some(delivery) = delivery {
            let tree = work.cleaned(site, &site.tree_of(&delivery.lent).await?).await?;
            work.delivered = Some((tree, delivery.landed));
        }
        Ok(work)
    }

    /// Keeps the commits apart where that can be done, and otherwise makes one of them.
    pub async fn rebase(&mut self, site: &Site) -> Result<Rebased> {
        let target = site.tree_of(&self.onto).await?;
        let (base, arrival) = self.drop_arrived(site, &target).await?;
        let whole = merge(site, &base, &target, &self.tree).await?;
        // Picks would drop whatever a merge commit itself changed. Without one they know better than the
        // whole, which is blind to a change that the target has taken and a later commit takes back.
        let has_merges = self.commits.iter().any(|commit| commit.parents.len() > 1);
        let picks = self.pick(site, &base, &target).await?.filter(|picks| {
            let result = picks.last().map_or(&target, |(_, tree)| tree);
            !has_merges || whole.is_clean && *result == whole.tree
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
            None if !whole.is_clean => Ok(Rebased::Conflict(whole)),
            None if whole.tree != target => {
                let command = site
                    .git(&["commit-tree", &whole.tree, "-p", &self.onto])
                    .args(signs.then_some("-S"));
                Ok(Rebased::Commit(command.input(self.message()).text().await?))
            }
            _ if arrival.is_none() && self.tree == self.fork => Ok(Rebased::Empty),
            _ => Ok(Rebased::Merged(arrival.unwrap_or(self.onto.clone()))),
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
    async fn pick(
        &self,
        site: &Site,
        base: &str,
        target: &str,
    ) -> Result<Option<Vec<(&Commit, String)>>> {
        let mut picks = Vec::new();
        let mut current = target.to_owned();
        // The first commit may repeat what was uncommitted when it was lent.
        let mut lent = self.delivered.as_ref().map(|_| base.to_owned());
        for commit in self.commits.iter().filter(|commit| commit.parents.len() < 2) {
            let Some(parent) = commit.parents.first() else { return Ok(None) };
            let before = match lent.take() {
                Some(tree) => tree,
                None => self.cleaned(site, &site.tree_of(parent).await?).await?,
            };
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

    /// Forgets the commits up to the last whose changes the target has taken, in whatever form. Returns the
    /// tree from which the rest goes on, and the target's commit that took them.
    async fn drop_arrived(
        &mut self,
        site: &Site,
        target: &str,
    ) -> Result<(String, Option<String>)> {
        let (mut base, mut arrival, mut count) = (self.fork.clone(), None, 0);
        if let Some((tree, commit)) = self.delivered.clone() {
            (base, arrival) = (tree, Some(commit));
        }
        for index in 0..self.commits.len() {
            let tree = self.cleaned(site, &self.commits[index].tree).await?;
            let merged = merge(site, &base, target, &tree).await?;
            if tree == base || merged.is_clean && merged.tree != target {
                continue;
            }
            // After a conflict, the target may have taken them and then changed the same lines.
            let found = self.arrival(site, [&base, &tree], arrival.as_deref()).await?;
            if found.is_some() || merged.is_clean {
                (base, arrival, count) = (tree, found.or(Some(self.onto.clone())), index + 1);
            }
        }
        self.commits.drain(..count);
        Ok((base, arrival))
    }

    /// The first of the target's commits, from `since` on, that brought it the changes between two trees.
    async fn arrival(
        &self,
        site: &Site,
        [base, tree]: [&str; 2],
        since: Option<&str>,
    ) -> Result<Option<String>> {
        let changes = Change::between(&site.git, &site.root, base, tree).await?;
        let paths = changes.iter().map(|change| &change.path).filter(|_| changes.len() <= NARROWED);
        let list = ["rev-list", "--reverse", "--topo-order", &self.onto, "--not", &self.head];
        let list = site.git(&list).args(since.map(|commit| format!("{commit}^@"))).args(["--"]);
        let commits = list.env("GIT_LITERAL_PATHSPECS", "1").args(paths).text().await?;
        for commit in commits.lines().take(SEARCHED) {
            if !holds(site, commit, [base, tree]).await? {
                continue;
            }
            // A commit from before a change also seems to hold its reversal.
            let parent = site.git(&resolve(&format!("{commit}^"))).answer().await?;
            match parent {
                Some(parent) if !holds(site, &parent, [base, tree]).await? => {
                    return Ok(Some(commit.to_owned()));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// A tree without the copied files and the leftovers of set-up and checks that an agent committed.
    async fn cleaned(&self, site: &Site, tree: &str) -> Result<String> {
        let has_none = self.leftovers.is_empty() && self.litter.is_empty();
        if has_none && site.notes.copied.is_empty() && !site.notes.set_up_hid_any() {
            return Ok(tree.to_owned());
        }
        let mut changes = Change::between(&site.git, &site.root, &self.fork, tree).await?;
        let added = changes.iter().filter(|change| change.before.is_none());
        let mut forced: BTreeSet<_> = added.map(|change| change.path.clone()).collect();
        let forced = disk::with(&site.root, move |root| {
            let notes = Notes::of_checkout(root)?;
            let is_hidden = notes.hidden_by_set_up(root);
            forced.retain(|path| is_hidden(path));
            Ok(forced)
        });
        let forced = forced.await?;
        changes.retain(|Change { path, after, .. }| {
            covers(&site.notes.copied, path)
                || forced.contains(path)
                || self.litter.contains(path)
                || self.leftovers.get(path) == Some(after)
        });
        merge::edit(
            site,
            tree,
            &changes.into_iter().map(|change| (change.path, change.before)).collect(),
        )
        .await
    }
}

/// Whether a commit has the changes between two trees.
async fn holds(site: &Site, commit: &str, [base, tree]: [&str; 2]) -> Result<bool> {
    let own = site.tree_of(commit).await?;
    let merged = merge(site, base, &own, tree).await?;
    Ok(merged.is_clean && merged.tree == own)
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
