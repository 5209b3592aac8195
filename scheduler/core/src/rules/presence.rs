//! Tasks and guests as sessions at work, each with the shape of the work that it is part of.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;

use lanes_proto::v1::{Mode, Presence, PresenceStatus};

use super::guests::GuestQuery;
use crate::command::Caller;
use crate::records::Records;
use crate::refusal::Refusal;
use crate::rows::{Guest, REMEMBERED, State, Task};
use crate::time::{Millis, Now};
use crate::world::{Holder, World};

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

impl Records<'_> {
    /// Who is at work in a place, as far as the caller may see. With `finished`, also who was in
    /// the last day.
    pub fn presence(
        self,
        caller: Caller,
        place: &GuestQuery,
        finished: bool,
        now: Now,
    ) -> Result<Vec<Presence>, Refusal> {
        let mut tasks: Vec<_> = self.world.tasks.values().map(Cow::Borrowed).collect();
        if finished {
            let since = Millis(now.wall.0.saturating_sub(REMEMBERED));
            let recent = self.history.settled_since(since)?.into_iter();
            tasks
                .extend(recent.filter(|it| !self.world.tasks.contains_key(&it.id)).map(Cow::Owned));
        }
        let followed: BTreeSet<_> = tasks.iter().flat_map(|task| task.spec.after.clone()).collect();
        let reach = self.reach(caller)?;
        tasks.retain(|task| reach.as_ref().is_none_or(|reach| reach.contains(&task.id)));

        let holds = self.world.holds();
        let mut modes = BTreeMap::new();
        let mut sessions = Vec::new();
        for task in tasks {
            let root = if task.spec.parent.is_some() { self.root(task.id)? } else { task.clone() };
            let mode = match modes.get(&root.id) {
                Some(&mode) => mode,
                None => self.mode_of(&root, followed.contains(&root.id))?,
            };
            modes.insert(root.id, mode);
            let parent = task.spec.parent.map(|parent| self.task(parent)).transpose()?;
            sessions.push(Presence {
                run: root.spec.name.clone(),
                parent: parent.map(|parent| session(&parent)).unwrap_or_default(),
                mode: mode.into(),
                holds_checkout: holds.get(task.spec.place()) == Some(&Holder::Task(task.id)),
                ..self.world.task_presence(&task)
            });
        }
        if reach.is_none() {
            sessions.extend(self.world.guest_presence(now));
        }
        sessions.retain(|session| {
            (finished || session.status() != PresenceStatus::Finished)
                && place.is_in(&session.project)
        });
        sessions.sort_by_key(|one| (one.project.clone(), one.start_time.map(Millis::from)));
        Ok(sessions)
    }

    fn mode_of(self, root: &Task, is_awaited: bool) -> Result<Mode, Refusal> {
        let mut tree = Vec::new();
        for &child in &root.children {
            tree.extend(self.tree(child)?);
        }
        let below = tree.iter().map(|it| (&*it.spec.harness, it.spec.parent == Some(root.id)));
        let follows = !root.spec.after.is_empty() || root.spec.handoff_from.is_some();
        let is_followed = is_awaited || !root.handoff_to.is_empty();
        Ok(mode(&root.spec.harness, below, follows || is_followed))
    }
}

impl World {
    /// All that does not depend on other tasks.
    fn task_presence(&self, task: &Task) -> Presence {
        let spec = &task.spec;
        let health = task.lane.and_then(|lane| self.health(lane));
        let status = match self.task_state(task).state {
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
            roles: roles.iter().filter(|role| role.0).map(|role| role.1.to_owned()).collect(),
            task: spec.name.clone(),
            status: status.into(),
            start_time: Some(task.created.into()),
            last_seen_time: Some(task.updated.max(active.unwrap_or_default()).into()),
            finish_time: (status == PresenceStatus::Finished).then(|| task.updated.into()),
            ..Presence::default()
        }
    }

    pub fn guest_presence(&self, now: Now) -> Vec<Presence> {
        // Guests name their own parents, so a line of them may be a circle.
        const DEPTH: usize = 16;
        let mut trees = BTreeMap::<_, Vec<_>>::new();
        let mut runs = BTreeMap::<_, usize>::new();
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
            let is_chained = !root.run.is_empty() && runs.get(&root.run) > Some(&1);
            let mode = mode(&root.agent, below, is_chained);
            sessions.extend(tree.iter().map(|guest| self.view_guest(guest, mode, now)));
        }
        sessions
    }

    fn view_guest(&self, guest: &Guest, mode: Mode, now: Now) -> Presence {
        let status = guest.status(self.settings.stale, now);
        let is_active = status == PresenceStatus::Active;
        let time_left = guest.time_left(self.settings.stale, now).filter(|_| is_active);
        let Guest { session, agent, project, pid, run, roles, parent, .. } = guest.clone();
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
            holds_checkout: guest.lease && is_active,
            lease_lapsed: guest.lapsed || (guest.lease && !is_active),
            start_time: Some(guest.started.into()),
            last_seen_time: Some(guest.seen.into()),
            finish_time: guest.finished.then(|| guest.seen.into()),
            stale_time: time_left.map(|left| (now.wall + left).into()),
        }
    }
}
