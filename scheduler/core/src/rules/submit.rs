//! Making a task.

use std::path::Path;

use crate::command::{Caller, NewTask};
use crate::records::History;
use crate::refusal::Refusal;
use crate::rows::*;
use crate::world::World;

impl World {
    pub(crate) fn submit(
        &mut self,
        history: &dyn History,
        caller: Caller,
        new: NewTask,
    ) -> Result<TurnKey, Refusal> {
        let NewTask {
            id,
            mut spec,
            turn,
            names,
            worktree_start,
            worktree_is_large,
            base,
            place_is_default,
            must_not_queue,
        } = new;
        spec.parent = caller.agent();
        if history.task(id)?.is_some() || self.chores_of(id).next().is_some() {
            return Err(Refusal::IdTaken(id));
        }
        self.records(history).check_claims(&spec)?;
        spec.name_is_made_up = spec.name.is_empty();
        for name in names {
            if spec.name.is_empty() && history.named(&name)?.is_none() {
                spec.name = name;
            }
        }
        for &related in spec.after.iter().chain(&spec.handoff_from) {
            self.load(history, related)?;
            self.require_worktree(related)?;
        }
        self.join_worktree(history, &mut spec, worktree_start.is_some())?;
        if place_is_default && worktree_start.is_none() {
            self.refuse_ambiguous_place(&spec)?;
        }
        if let Some(parent) = spec.parent {
            self.allow_child(parent, &spec)?;
            self.tasks.edit(parent).children.push(id);
        }
        if let Some(source) = spec.handoff_from {
            self.tasks.edit(source).handoff_to.push(id);
            self.mark_seen(source, None);
        }
        let mut task = Task::new(id, spec.clone(), self.now.wall);
        let is_plain = base == Base::AsItIs && spec.commands.copy.is_empty() && !spec.sets_up;
        // Preparing tries again to make a worktree, and holds the task's turns if it cannot.
        if worktree_start.is_some() && (!is_plain || worktree_is_large) {
            task.workspace = Workspace::Unprepared(base);
        }
        self.tasks.insert(id, task);
        let key = self.send(history, caller, id, turn)?;
        if let (Some(tree), Some(start)) = (spec.worktree, worktree_start) {
            let environment = self.turns[key].environment.file;
            self.add_chore(Chore {
                task: id,
                work: Work::MakeWorktree {
                    tree,
                    start,
                    directory: spec.directory,
                    is_acknowledged: worktree_is_large,
                },
                environment,
            });
        }
        for earlier in spec.after {
            if self.tasks[earlier].settled {
                self.release(id, earlier);
            }
        }
        let task = &self.tasks[id];
        let wanted = task.hold().filter(|_| must_not_queue && task.awaiting.is_empty());
        match wanted.and_then(|root| self.holds().remove(root)) {
            Some(holder) => Err(Refusal::CheckoutHeld(self.name_of(&holder))),
            None => Ok(key),
        }
    }

    /// A task that works in another's worktree becomes one of its owners. One that makes its own
    /// from there remembers the checkout that will outlast both.
    fn join_worktree(
        &mut self,
        history: &dyn History,
        spec: &mut Spec,
        makes_own: bool,
    ) -> Result<(), Refusal> {
        let from = spec.worktree.as_ref().filter(|_| makes_own).map(|tree| &tree.origin);
        let Some(checkout) = from.or(spec.root.as_ref()).cloned() else { return Ok(()) };
        if self.is_erasing(&checkout)
            || spec.root.as_ref().is_some_and(|root| self.is_erasing(root))
        {
            return Err(Refusal::WorktreeGoing(checkout));
        }
        // A repository may lie within a worktree.
        for folder in Path::new(&checkout).ancestors().filter_map(Path::to_str) {
            let Some(owner) = history.first_in(folder)? else { continue };
            self.load(history, owner)?;
            self.require_worktree(owner)?;
            let Some(shared) = self.tasks[owner].spec.worktree.clone() else { continue };
            match &mut spec.worktree {
                None => {
                    spec.worktree = Some(shared);
                    spec.target.clone_from(&self.tasks[owner].spec.target);
                }
                Some(own) if shared.path == checkout => own.origin = shared.origin,
                Some(_) => {}
            }
            break;
        }
        Ok(())
    }

    /// What runs after a task in a worktree is most likely meant for that task's files.
    fn refuse_ambiguous_place(&self, spec: &Spec) -> Result<(), Refusal> {
        let mut earlier = spec.after.iter().map(|&earlier| &self.tasks[earlier].spec);
        let elsewhere = earlier.find(|earlier| {
            earlier.worktree.is_some()
                && earlier.root != spec.root
                && earlier.repository.is_some()
                && earlier.repository == spec.repository
        });
        match elsewhere {
            Some(earlier) => Err(Refusal::AmbiguousPlace { after: earlier.name.clone() }),
            None => Ok(()),
        }
    }
}
