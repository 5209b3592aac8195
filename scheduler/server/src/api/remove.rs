//! `Remove` and `Prune`.

use lanes_proto::v1::{PresenceStatus, PruneRequest, RemoveRequest, RemoveResponse, Worktree};

use super::{Api, Call, request};
use crate::engine::{Core, Error, Result, now};
use crate::store::Position;
use lanes_core::refuse;
use lanes_core::{Millis, Task, TaskId};
use lanes_git::{baseline, worktree};

const DEFAULT_AGE: u64 = 30 * 24 * 60 * 60 * 1000;

impl Api {
    pub(super) async fn remove(
        &self,
        Call { caller, request, .. }: Call<RemoveRequest>,
    ) -> Result<RemoveResponse> {
        let named = self.engine.read(move |core| {
            if request.force {
                core.person(caller, "discard work with --force")?;
            }
            core.resolve(caller, &request.task)
        });
        let id = named.await?;
        let tree = self.removable(id, request.force).await?;
        self.spare_worktrees(&tree, request.force, &[]).await?;
        Ok(RemoveResponse { removed: self.delete(tree, request.force).await?, kept: Vec::new() })
    }

    pub(super) async fn prune(
        &self,
        Call { caller, request, .. }: Call<PruneRequest>,
    ) -> Result<RemoveResponse> {
        self.engine.read(move |core| core.person(caller, "prune")).await?;
        let age = request::duration(request.older_than, "older_than")?.unwrap_or(DEFAULT_AGE);
        let mut position = Position::settled_before(Millis(now().0.saturating_sub(age) + 1));
        let (mut response, mut pretended) = (RemoveResponse::default(), Vec::new());
        loop {
            let page =
                self.engine.read(move |core| Ok(core.store.tasks_below(position, 100)?)).await?;
            let Some(last) = page.last() else { return Ok(response) };
            position = last.into();
            // Children go with their root.
            for root in page.iter().filter(|task| task.spec.parent.is_none()) {
                let removed = async {
                    let tree = self.removable(root.id, request.force).await?;
                    self.spare_worktrees(&tree, request.force, &pretended).await?;
                    if !request.dry_run {
                        return self.delete(tree, request.force).await;
                    }
                    pretended.extend(ids(&tree));
                    Ok(names(&tree))
                };
                match removed.await {
                    Ok(names) => response.removed.extend(names),
                    Err(Error::Refused(refusal)) => response.kept.push(refusal.message),
                    Err(error) => return Err(error),
                }
            }
        }
    }

    /// A task and its descendants, children first, if none of them has work left to do.
    async fn removable(&self, id: TaskId, force: bool) -> Result<Vec<Task>> {
        let checked = self.engine.read(move |core| {
            let tree: Vec<_> = core.load_tree(id)?.into_iter().map(|id| core.world.tasks[id].clone()).collect();
            for task in tree.iter().rev() {
                let name = task.name();
                if !task.settled {
                    refuse!(WrongState, "{name} has not settled; `lanes wait {name}`, or end it with `lanes interrupt {name}` or `lanes cancel {name}`");
                }
                if !force && core.world.turns_of(task.id).next().is_some() {
                    refuse!(WrongState, "{name} has held turns; `lanes resume {name}` runs them, and --force discards them");
                }
            }
            Ok(tree)
        });
        checked.await
    }

    /// The worktrees that no task needs but these and those in `gone`, if they hold no unsaved work.
    async fn spare_worktrees(
        &self,
        tree: &[Task],
        force: bool,
        gone: &[TaskId],
    ) -> Result<Vec<Worktree>> {
        let mut spare: Vec<(&str, Worktree)> = Vec::new();
        for task in tree.iter().rev() {
            let Some(own) = &task.spec.worktree else { continue };
            let (path, leaving) = (own.path.clone(), [&ids(tree), gone].concat());
            let owners = self.engine.read(move |core| Ok(core.store.tasks_in(&path)?)).await?;
            if owners.iter().all(|owner| leaving.contains(owner))
                && spare.iter().all(|(_, other)| other != own)
            {
                spare.push((task.name(), own.clone()));
            }
        }
        let doomed: Vec<_> = spare.iter().map(|(_, own)| own.branch.clone()).collect();
        for (name, own) in spare.iter().filter(|_| !force) {
            let path = own.path.clone();
            if let Some(agent) = self.engine.read(move |core| Ok(core.guest_in(&path))).await? {
                refuse!(
                    WrongState,
                    "{agent} is checked in to the worktree of {name}; --force removes it all the same"
                );
            }
            match worktree::unsaved(own, &doomed).await {
                Ok(None) => {}
                Ok(Some(work)) => {
                    refuse!(WrongState, "{name} has {work}; --force removes it all the same")
                }
                Err(error) => refuse!(
                    WrongState,
                    "cannot tell whether the worktree of {name} holds unsaved work, so only --force removes it: {error:#}"
                ),
            }
        }
        Ok(spare.into_iter().map(|(_, own)| own).collect())
    }

    /// Returns their names.
    async fn delete(&self, tree: Vec<Task>, force: bool) -> Result<Vec<String>> {
        self.change_each(&tree, |core, id| Ok(core.world.close(id)?)).await?;
        self.until_laneless(ids(&tree)).await?;
        let names = names(&tree);
        if tree.iter().any(|task| task.spec.worktree.is_some()) {
            self.with_worktrees(async move |api: Api| api.erase(&tree, force).await).await?;
        } else {
            self.erase(&tree, force).await?;
        }
        Ok(names)
    }

    /// The records go first, so that no new turn can start in a worktree that is being removed.
    async fn erase(&self, tree: &[Task], force: bool) -> Result<()> {
        // What ran in the lanes may have written more since the first look.
        let spare = self.spare_worktrees(tree, force, &[]).await?;
        self.change_each(tree, |core, id| Ok(core.world.remove(id)?)).await?;
        for Task { id, spec, .. } in tree {
            if let Some(root) = spec.worktree.as_ref().map(|own| &own.origin).or(spec.root.as_ref())
            {
                baseline::forget(root, *id).await;
            }
        }
        for own in &spare {
            if let Err(error) = worktree::remove(own, force).await {
                refuse!(
                    WrongState,
                    "the task is removed, but its worktree {} stays: {error:#}",
                    own.path
                );
            }
        }
        Ok(())
    }

    async fn change_each(
        &self,
        tree: &[Task],
        verb: fn(&mut Core, TaskId) -> Result<()>,
    ) -> Result<()> {
        let ids = ids(tree);
        let changed = self.engine.change(move |core, _| {
            ids.into_iter().try_for_each(|id| core.load(id).and_then(|()| verb(core, id)))
        });
        changed.await
    }
}

impl Core {
    /// An agent from elsewhere that is at work in a checkout.
    fn guest_in(&self, root: &str) -> Option<String> {
        let mut guests = self.world.guests.values().filter(|guest| guest.project == root);
        let active =
            guests.find(|guest| self.world.guest_status(guest, now()) == PresenceStatus::Active);
        active.map(|guest| guest.agent.clone())
    }
}

fn ids(tree: &[Task]) -> Vec<TaskId> {
    tree.iter().map(|task| task.id).collect()
}

fn names(tree: &[Task]) -> Vec<String> {
    tree.iter().map(|task| task.name().to_owned()).collect()
}
