//! Choosing a new task's worktree, and waiting until it is made.

use std::path::{Path, PathBuf};

use anyhow::anyhow;
use lanes_core::{Base, Chore, ChoreKind, Event, Spec, TaskId, Worktree};
use lanes_git::worktrees;
use lanes_proto::v1::Environment;

use super::{Api, request};
use crate::chores::git;
use crate::engine::Reader;
use crate::error::{Leaving, Result, reject};

/// A worktree whose name is reserved by an empty folder, until this is dropped or taken up.
pub(super) struct Planned {
    pub start: String,
    pub is_large: bool,
    remarks: Vec<String>,
    reserved: Option<String>,
}

impl Planned {
    /// A stored task now has the folder. Returns what the person should know.
    pub fn taken_up(mut self) -> Vec<String> {
        self.reserved = None;
        std::mem::take(&mut self.remarks)
    }
}

impl Drop for Planned {
    fn drop(&mut self) {
        let _ = self.reserved.as_ref().map(std::fs::remove_dir);
    }
}

impl Api {
    /// Moves the task to a worktree that is yet to be made.
    pub(super) async fn plan_worktree(
        &self,
        spec: &mut Spec,
        base: &mut Base,
        environment: Option<&Environment>,
    ) -> Result<Planned> {
        let Some(root) = spec.root.clone() else {
            let what = if spec.fork.is_some() { "a fork" } else { "--worktree" };
            reject!(
                InvalidArgument,
                "{what} needs a git checkout, and {} is in none",
                spec.directory
            );
        };
        if spec.adopted.is_some() {
            reject!(
                InvalidArgument,
                "a session goes on in its own directory, so it cannot have --worktree"
            );
        }
        let [slug, ..] = request::names(&spec.title, TaskId(0));
        let name = if spec.name.is_empty() { &slug } else { &spec.name };
        let git = git::as_in(environment);
        let folder = self.home.worktrees();
        let revision = match &*base {
            Base::Revision(revision) => Some(revision.clone()),
            _ => None,
        };
        let plan =
            async { Ok(worktrees::plan(&git, &root, &folder, name, revision.as_deref()).await?) };
        let plan = match (self.while_serving(plan).await?, &revision) {
            (Some(plan), _) => plan,
            (None, Some(revision)) => {
                reject!(NotFound, "`{revision}` is neither a task nor a commit of {root}")
            }
            (None, None) => reject!(
                FailedPrecondition,
                "{root} has no commit for a worktree to start from; make one, or leave --worktree out"
            ),
        };
        let tree = git::worktree(plan.tree);
        let Worktree { path, branch, base: start, .. } = &tree;
        let mut planned = Planned {
            start: plan.start,
            is_large: plan.is_large,
            remarks: Vec::new(),
            reserved: Some(path.clone()),
        };
        let place = format!("It works in {path}, on branch {branch}");
        if let Base::Task(task) = *base {
            let task = self.task(task).await?;
            let name = task.name();
            if task.spec.repository != spec.repository {
                reject!(InvalidArgument, "{name} works in another repository than {root}");
            }
            planned.remarks.push(format!("{place}, from the work of {name}."));
            if !task.settled && !spec.after.contains(&task.id) {
                planned
                    .remarks
                    .push(format!("{name} is still at work; only --after would wait for it."));
            }
            spec.target =
                if task.has_own_worktree() { task.spec.target } else { plan.start_branch };
        } else {
            planned.remarks.push(format!("{place}, from {start}."));
            if plan.is_large && revision.is_none() {
                planned.remarks.push(format!("Any uncommitted edits stay behind in {root}."));
            }
            if plan.leaves_edits && revision.is_none() {
                planned.remarks.push(format!(
                    "Uncommitted edits stay behind in {root}: the worktree has only what is committed."
                ));
            }
            // Only a branch can have moved by the time that the task starts.
            let followed = plan.start_branch.clone().filter(|_| revision.is_some());
            *base = followed.map_or(Base::AsItIs, Base::Revision);
            spec.target = plan.start_branch;
        }

        // A removal that was taken up after a crash may still be at work on that name.
        let wanted = path.clone();
        let is_free = move |reader: &Reader, _: &[Event]| {
            Ok((!reader.world.is_erasing(&wanted)).then_some(()))
        };
        self.while_serving(self.engine.listen(is_free).await?).await?;

        let below = Path::new(&spec.directory).strip_prefix(&root).unwrap_or(Path::new(""));
        let directory = PathBuf::from_iter(Path::new(path).iter().chain(below));
        spec.directory = directory.to_string_lossy().into_owned();
        spec.root = Some(path.clone());
        spec.worktree = Some(tree);
        Ok(planned)
    }

    /// Starts to listen for why a task's worktree cannot be made, which may be known at once.
    pub(super) async fn worktree_failure(
        &self,
        task: TaskId,
    ) -> Result<impl Future<Output = Result<String>> + use<>> {
        let key = task.chore(ChoreKind::MakeWorktree);
        let failure = move |_: &Reader, events: &[Event]| {
            Ok(events.iter().find_map(|event| event.product_of(key)?.clone().err()))
        };
        self.engine.listen(failure).await
    }

    /// Resolves at once for a task that has its worktree, or needs none.
    pub(super) async fn worktree_made(&self, task: TaskId) -> Result<()> {
        self.worktree_awaited(task, |_| true).await
    }

    /// Resolves once the task can no longer be taken back.
    pub(super) async fn there_to_stay(&self, task: TaskId) -> Result<()> {
        self.worktree_awaited(task, Chore::precedes_acknowledgement).await
    }

    async fn worktree_awaited(&self, task: TaskId, is_awaited: fn(&Chore) -> bool) -> Result<()> {
        let key = task.chore(ChoreKind::MakeWorktree);
        let check = move |reader: &Reader, events: &[Event]| {
            for event in events {
                if let Some(Err(why)) = event.product_of(key) {
                    return Err(anyhow!("{why}").into());
                }
                if *event == Event::Removed(task) && reader.world.closing {
                    return Err(Leaving::Shutdown.into());
                }
            }
            Ok((!reader.world.chores.get(&key).is_some_and(is_awaited)).then_some(()))
        };
        self.while_serving(self.engine.listen(check).await?).await
    }
}
