//! `Remove` and `Prune`.

use std::collections::BTreeSet;

use lanes_core::{Caller, ChoreKind, Event, Millis, Removal, TaskId, Verb};
use lanes_git::Git;
use lanes_git::worktrees::{self, Tree};
use lanes_proto::v1::{Environment, PruneRequest, RemoveRequest, RemoveResponse};

use super::{Api, Call, request};
use crate::chores::clearance::Clearance;
use crate::chores::git;
use crate::engine::Reader;
use crate::error::{Error, Result, reject};
use crate::store::Position;
use crate::{clock, environments};

const DEFAULT_AGE: u64 = 30 * 24 * 60 * 60 * 1000;
const PAGE: u32 = 100;

/// One call's terms, and what a dry run has only pretended to remove.
struct Remover<'a> {
    api: &'a Api,
    caller: Caller,
    force: bool,
    dry_run: bool,
    environment: Option<Environment>,
    pretended: Removal,
}

impl Api {
    pub(super) async fn remove(
        &self,
        Call { caller, request, .. }: Call<RemoveRequest>,
    ) -> Result<RemoveResponse> {
        let RemoveRequest { task, force, environment } = request;
        if force {
            caller.must_be_person("discard work with --force")?;
        }
        let mut remover = self.remover(caller, force, false, environment)?;
        let removed = remover.remove(self.resolve(caller, &task).await?).await?;
        Ok(RemoveResponse { removed, kept: Vec::new() })
    }

    pub(super) async fn prune(
        &self,
        Call { caller, request, .. }: Call<PruneRequest>,
    ) -> Result<RemoveResponse> {
        caller.must_be_person("prune")?;
        let PruneRequest { older_than, force, dry_run, environment } = request;
        let age = request::duration(older_than, "older_than")?.unwrap_or(DEFAULT_AGE);
        let mut remover = self.remover(caller, force, dry_run, environment)?;
        let mut position =
            Position::settled_before(Millis(clock::now().wall.0.saturating_sub(age) + 1));
        let mut response = RemoveResponse::default();
        loop {
            let page =
                self.engine.read(move |reader| Ok(reader.store.tasks_below(position, PAGE)?));
            let page = page.await?;
            let Some(last) = page.last() else { return Ok(response) };
            position = last.into();
            // Children go with their root.
            for root in page.iter().filter(|task| task.spec.parent.is_none()) {
                match remover.remove(root.id).await {
                    Ok(names) => response.removed.extend(names),
                    Err(why @ (Error::Refused(_) | Error::Rejected(..))) => {
                        response.kept.push(why.to_string());
                    }
                    Err(error) => return Err(error),
                }
            }
        }
    }

    fn remover(
        &self,
        caller: Caller,
        force: bool,
        dry_run: bool,
        environment: Option<Environment>,
    ) -> Result<Remover<'_>> {
        let environment = request::environment(environment)?;
        Ok(Remover {
            api: self,
            caller,
            force,
            dry_run,
            environment,
            pretended: Removal::default(),
        })
    }
}

impl Remover<'_> {
    /// Returns the names of the task and its descendants.
    async fn remove(&mut self, task: TaskId) -> Result<Vec<String>> {
        let Self { api, caller, force, .. } = *self;
        let mut removal = self.removal(task).await?;
        if removal.has_lanes && !self.dry_run {
            // A refusal must leave work running, and had better leave a lane warm.
            if removal.is_in_use || !self.seems_saved(&removal).await? {
                self.examine(&removal).await?;
            }
            api.engine.call(caller, Verb::EndLanes { task, force }).await?;
            api.until_laneless(removal.tasks.iter().map(|&(id, _)| id).collect()).await?;
            removal = self.removal(task).await?;
        }
        // This is the look that counts, since what ran in the lanes may have written until its end.
        let _clearances = self.examine(&removal).await?;
        let (ids, names): (Vec<_>, Vec<_>) = removal.tasks.iter().cloned().unzip();
        if self.dry_run {
            self.pretended.tasks.extend(removal.tasks);
            self.pretended.worktrees.extend(removal.worktrees);
            return Ok(names);
        }

        let erased = api.engine.listen(erasure(ids)).await?;
        let environment = self.environment.clone().filter(|_| !removal.worktrees.is_empty());
        let checked = removal.answered_for.into_iter().map(|(_, tree)| tree).collect();
        let id = environment.as_ref().map(environments::id);
        let verb = Verb::Remove { task, force, checked, environment: id };
        api.engine.call_with(caller, verb, environment).await?;
        // The next scheduler finishes what this one cannot.
        match api.while_serving(erased).await {
            Ok(Some(why)) => reject!(FailedPrecondition, "the task is removed, but {why}"),
            Ok(None) | Err(_) => Ok(names),
        }
    }

    /// What would go, if the core allows it.
    async fn removal(&self, task: TaskId) -> Result<Removal> {
        let force = self.force;
        let gone: Vec<_> = self.pretended.tasks.iter().map(|&(id, _)| id).collect();
        let removal = self
            .api
            .engine
            .read(move |reader| Ok(reader.records().removal(task, force, &gone, clock::now())?));
        removal.await
    }

    /// The worktrees in which there must be no unsaved work, each with its task and that task's git.
    fn guarded(&self, removal: &Removal) -> Result<Vec<(TaskId, Tree, Git)>> {
        let guarded = removal.answered_for.iter().filter(|_| !self.force).map(|(owner, tree)| {
            let git = git::for_task(&self.api.home, *owner, self.environment.clone())?;
            Ok((*owner, git::tree(tree.clone()), git))
        });
        guarded.collect()
    }

    fn doomed_branches(&self, removal: &Removal) -> Vec<String> {
        let leaving = removal.worktrees.iter().chain(&self.pretended.worktrees);
        leaving.map(|(_, tree)| tree.branch.clone()).collect()
    }

    async fn seems_saved(&self, removal: &Removal) -> Result<bool> {
        let doomed = self.doomed_branches(removal);
        for (_, tree, git) in self.guarded(removal)? {
            let guess = async { Ok(worktrees::seems_saved(&git, &tree, &doomed).await) };
            if !self.api.while_serving(guess).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Fails if git finds unsaved work.
    async fn examine(&self, removal: &Removal) -> Result<Vec<Clearance>> {
        let doomed = self.doomed_branches(removal);
        let mut clearances = Vec::new();
        for (owner, tree, git) in self.guarded(removal)? {
            let name = removal.name_of(owner);
            let unsaved = async {
                git::mend(&git, &tree).await;
                Ok(worktrees::unsaved(&git, &tree, &doomed).await)
            };
            match self.api.while_serving(unsaved).await? {
                Ok(None) => {}
                Ok(Some(work)) => {
                    reject!(
                        FailedPrecondition,
                        "{name} has {work}; --force removes it all the same"
                    )
                }
                Err(error) => reject!(
                    FailedPrecondition,
                    "cannot tell whether the worktree of {name} holds unsaved work, so only --force removes it: {error:#}"
                ),
            }
            let is_leaving = removal.worktrees.iter().any(|(other, _)| *other == owner);
            if is_leaving && !removal.has_lanes && !self.dry_run {
                clearances.push(Clearance::grant(tree.path));
            }
        }
        Ok(clearances)
    }
}

/// Answers once all that these tasks leave is erased, with the first thing that stays.
fn erasure(
    tasks: Vec<TaskId>,
) -> impl FnMut(&Reader, &[Event]) -> Result<Option<Option<String>>> + Send + 'static {
    let mut left = BTreeSet::from_iter(tasks.into_iter().map(|task| task.chore(ChoreKind::Erase)));
    let mut failure = None;
    move |_, events| {
        for event in events {
            if let Event::ChoreEnded(key, result) = event
                && left.remove(key)
            {
                failure = failure.take().or(result.clone().err());
            }
        }
        Ok(left.is_empty().then(|| failure.take()))
    }
}
