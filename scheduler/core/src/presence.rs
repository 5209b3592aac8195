//! Tasks and guests as sessions at work, each with the shape of the work that it is part of.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;

use lanes_proto::v1::{Mode, Presence, PresenceStatus, State};

use super::wait::Holder;
use super::{Guest, Millis, Task, TaskId, World};

/// `below` has the agent of each session below the root, and whether that is the root's own child.
fn mode<'a>(root: &str, below: impl Iterator<Item = (&'a str, bool)>, is_chained: bool) -> Mode {
    match below.map(|(agent, is_child)| agent != root || !is_child).max() {
        Some(true) => Mode::Orchestrated,
        Some(false) => Mode::Subagents,
        None if is_chained => Mode::Chain,
        None => Mode::Single,
    }
}

/// The harness's id for the conversation, or the task's until there is one.
fn session(task: &Task) -> String {
    task.session.clone().unwrap_or_else(|| task.id.to_string())
}

impl World {
    /// The tasks' whole trees must be loaded.
    pub fn task_presence(&self, tasks: &BTreeSet<TaskId>) -> Vec<Presence> {
        let followed: BTreeSet<_> = self.tasks.values().flat_map(|task| &task.spec.after).collect();
        let mode_of = |root: &Task| {
            let below = self.descendants(root.id).into_iter().map(|id| &self.tasks[id].spec);
            let below = below.map(|spec| (&*spec.harness, spec.parent == Some(root.id)));
            let follows = !root.spec.after.is_empty() || root.spec.handoff_from.is_some();
            let is_followed = followed.contains(&root.id) || !root.handoff_to.is_empty();
            mode(&root.spec.harness, below, follows || is_followed)
        };
        let (holds, mut modes) = (self.holds(), BTreeMap::new());
        let view = |&id: &TaskId| {
            let (task, root) = (&self.tasks[id], self.root(id));
            let (spec, health) = (&task.spec, task.lane.and_then(|lane| self.health(lane)));
            let status = match self.task_state(task).1 {
                State::Starting | State::Running | State::Interrupting => PresenceStatus::Active,
                _ if task.lane.is_some_and(|lane| self.works_after_turn(lane)) => {
                    PresenceStatus::Active
                }
                _ if task.settled => PresenceStatus::Finished,
                _ => PresenceStatus::Waiting,
            };
            let roles = [(spec.delegate, "parent"), (spec.parent.is_some(), "child")];
            let active = health.and_then(|health| health.last_activity_time).map(Millis::from);
            Presence {
                agent: spec.harness.clone(),
                session: session(task),
                project: spec.place().to_owned(),
                pid: health.map_or(0, |health| health.pid),
                run: root.name().to_owned(),
                roles: roles.iter().filter(|role| role.0).map(|role| role.1.to_owned()).collect(),
                parent: spec.parent.map(|parent| session(&self.tasks[parent])).unwrap_or_default(),
                task: spec.name.clone(),
                status: status.into(),
                mode: (*modes.entry(root.id).or_insert_with(|| mode_of(root))).into(),
                holds_checkout: holds.get(spec.place()) == Some(&Holder::Task(id)),
                lease_lapsed: false,
                start_time: Some(task.created.into()),
                last_seen_time: Some(task.updated.max(active.unwrap_or_default()).into()),
                finish_time: (status == PresenceStatus::Finished).then(|| task.updated.into()),
                stale_time: None,
            }
        };
        tasks.iter().map(view).collect()
    }

    pub fn guest_presence(&self, now: Millis) -> Vec<Presence> {
        // Guests name their own parents, so a line of them may be a circle.
        const DEPTH: usize = 16;
        let (mut trees, mut runs) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, usize>::new());
        for guest in self.known_guests(now) {
            let line = successors(Some(guest), |guest| self.guests.get(&guest.parent));
            let root = line.take(DEPTH).last().unwrap_or(guest);
            trees.entry(&root.session).or_default().push(guest);
            *runs.entry(&guest.run).or_default() += 1;
        }
        let mut sessions = Vec::new();
        for (root, tree) in trees {
            let root = &self.guests[root.clone()];
            let below = tree.iter().filter(|guest| guest.session != root.session);
            let below = below.map(|guest| (&*guest.agent, guest.parent == root.session));
            let mode =
                mode(&root.agent, below, !root.run.is_empty() && runs.get(&root.run) > Some(&1));
            sessions.extend(tree.iter().map(|guest| self.view_guest(guest, mode, now)));
        }
        sessions
    }

    fn view_guest(&self, guest: &Guest, mode: Mode, now: Millis) -> Presence {
        let status = self.guest_status(guest, now);
        let Guest { session, agent, project, pid, run, roles, parent, .. } = guest.clone();
        let holds_checkout = guest.lease && status == PresenceStatus::Active;
        Presence {
            agent,
            session,
            project,
            pid,
            run,
            roles,
            parent,
            task: String::new(),
            status: status.into(),
            mode: mode.into(),
            holds_checkout,
            lease_lapsed: guest.lapsed || (guest.lease && !holds_checkout),
            start_time: Some(guest.started.into()),
            last_seen_time: Some(guest.seen.into()),
            finish_time: guest.finished.then(|| guest.seen.into()),
            stale_time: (status == PresenceStatus::Active && self.settings.stale > 0)
                .then(|| self.end_of(guest).into()),
        }
    }
}
