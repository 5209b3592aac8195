//! What git does in a task's checkout around its turns.

use std::time::{Duration, SystemTime};

use anyhow::{Context, anyhow};
use lanes_core::{Base, Cause, Millis, Product, Stage, Task, TaskId, Undone, Workspace};
use lanes_git::worktrees::{self, Prepared, Tree};
use lanes_git::{Boot, Git, Snapshots};

use super::git;
use crate::engine::Engine;
use crate::error::{Error, Result};

/// A commit's message quotes no more of a prompt.
const QUOTED_BYTES: usize = 2000;
const SUBJECT_CHARACTERS: usize = 72;

/// A task with its checkout and its git.
pub struct Site<'a> {
    pub engine: &'a Engine,
    pub snapshots: &'a Snapshots,
    pub git: Git,
    pub root: String,
    pub id: String,
    pub task: Task,
}

impl Site<'_> {
    pub fn tree(&self) -> Result<Tree> {
        Ok(git::tree(self.task.spec.worktree.clone().context("it has no worktree")?))
    }

    pub async fn prepare(&self, base: Base) -> Result<Product> {
        let base = match base {
            Base::AsItIs => worktrees::Base::AsItIs,
            Base::Revision(revision) => worktrees::Base::Revision(revision),
            Base::Task(task) => self.work_of(task).await?,
        };
        let copy = &self.task.spec.commands.copy;
        let Prepared { base, copied, remarks } =
            worktrees::prepare(&self.git, &self.tree()?, &base, copy).await?;
        super::make_directory(self.task.spec.directory.clone()).await?;
        Ok(Product::Prepared { base, copied, remarks })
    }

    async fn work_of(&self, id: TaskId) -> Result<worktrees::Base> {
        let sharers = self.sharers(id).await.map_err(|error| match error {
            Error::Refused(_) => {
                anyhow!("the task that it was to start from has been removed").into()
            }
            error => error,
        })?;
        if let Some(tree) = sharers[0].spec.worktree.clone() {
            git::mend(&self.git, &git::tree(tree)).await;
        }
        Ok(match &sharers[0].workspace {
            Workspace::Released { target } => worktrees::Base::Revision(target.clone()),
            _ => worktrees::Base::Work {
                root: sharers[0].spec.place().to_owned(),
                tree: (sharers[0].spec.worktree.clone())
                    .filter(|_| sharers[0].has_own_worktree())
                    .map(git::tree),
                message: self.commit_message(&sharers[0]).await?,
                copied: sharers.into_iter().flat_map(|task| task.copied).collect(),
            },
        })
    }

    pub async fn before(&self, seq: u32) -> Result<Product> {
        Ok(Product::Tree(self.snapshots.before_step(&self.git, &self.root, &self.id, seq).await?))
    }

    pub async fn after(&self, seq: u32, is_setup: bool) -> Result<Product> {
        let Self { snapshots, git, root, id, .. } = self;
        let look = match is_setup {
            true => snapshots.after_setup(git, root, id, seq).await?,
            false => snapshots.after_step(git, root, id, seq, self.end_of(seq).await?).await?,
        };
        Ok(Product::Files(git::files(look)))
    }

    /// The latest that a turn which is being recorded can have been at work.
    async fn end_of(&self, seq: u32) -> Result<SystemTime> {
        let key = self.task.id.turn(seq);
        let time = |time: Millis| SystemTime::UNIX_EPOCH + Duration::from_millis(time.0);
        let end = self.engine.read(move |reader| {
            let turn = reader.records().turn(key)?;
            let Stage::Recording { outcome, at, .. } = &turn.stage else {
                return Ok(SystemTime::now());
            };
            // A lost lane's end is when that was noticed, but none outlives a reboot.
            let boot = (outcome.cause == Cause::LaneLost).then(|| Boot::latest().time);
            Ok(boot.filter(|&boot| turn.started.map(time) < Some(boot)).unwrap_or(time(*at)))
        });
        end.await
    }

    pub async fn look(&self) -> Result<Product> {
        Ok(Product::Tree(self.snapshots.look(&self.git, &self.root, &self.id).await?.tree))
    }

    pub async fn undo(&self, number: u32, to: lanes_git::Back) -> Result<Product> {
        let Self { snapshots, git, root, id, task, .. } = self;
        let tree = task.spec.worktree.as_ref().filter(|_| task.has_own_worktree());
        let branch = tree.map(|tree| tree.branch.as_str());
        let lanes_git::Undone { to, files, remarks, look } =
            snapshots.undo(git, root, id, number, to, branch).await?;
        Ok(Product::Undone(Undone { to, restored: files, remarks, files: git::files(look) }))
    }

    /// The tasks in one's worktree, that one first.
    pub async fn sharers(&self, id: TaskId) -> Result<Vec<Task>> {
        let read = self.engine.read(move |reader| {
            Ok(reader.records().sharers(id)?.into_iter().map(|task| task.into_owned()).collect())
        });
        read.await
    }

    /// From the first prompt that the task has had since it last landed.
    pub async fn commit_message(&self, task: &Task) -> Result<String> {
        let key = task.id.turn(task.landed_turns + 1);
        if key.seq == 1 && task.spec.handoff_from.is_some() {
            return Ok(commit_message(&task.spec.title));
        }
        let title = task.spec.title.clone();
        let prompt = self
            .engine
            .read(move |reader| Ok(reader.store.prompt(key).map_or(title, |it| it.text)));
        Ok(commit_message(&prompt.await?))
    }
}

/// A prompt that is one short line is the subject. A longer one follows its own start.
fn commit_message(prompt: &str) -> String {
    let prompt = prompt.trim().replace('\0', "");
    let line = prompt.lines().next().unwrap_or_default().trim();
    // The dot of a list's number or of `e.g.` ends no sentence.
    let ends_sentence = |&at: &usize| {
        line[..at].contains(' ') && line[at + 2..].trim_start().starts_with(char::is_uppercase)
    };
    let end = line.match_indices(". ").map(|(at, _)| at).find(ends_sentence);
    let sentence = line[..end.unwrap_or(line.len())].trim_end_matches('.');
    let subject = match sentence.char_indices().nth(SUBJECT_CHARACTERS) {
        None => sentence.to_owned(),
        Some((end, _)) => format!(
            "{}…",
            sentence[..end].rsplit_once(' ').map_or(&sentence[..end], |(words, _)| words)
        ),
    };
    if subject == prompt.trim_end_matches('.') {
        return subject;
    }
    let quoted = &prompt[..prompt.floor_char_boundary(QUOTED_BYTES)];
    format!("{subject}\n\n{quoted}{}", if quoted.len() < prompt.len() { "…" } else { "" })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_subject_is_the_first_sentence() {
        for (prompt, subject) in [
            ("Fix the parser. Then test it.", "Fix the parser"),
            ("1. Fix the parser\n2. Test it", "1. Fix the parser"),
            ("Cache slow calls, e.g. fetch.", "Cache slow calls, e.g. fetch"),
        ] {
            assert_eq!(super::commit_message(prompt).lines().next(), Some(subject));
        }
    }
}
