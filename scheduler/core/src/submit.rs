//! New tasks and new turns.

use lanes_proto::v1::{Cause, State};
use lanes_proto::worker::Limits;

use super::{
    Millis, News, Origin, Outcome, Refusal, Request, Spec, Stage, Task, TaskId, Turn, TurnKey,
    World,
};
use crate::refuse;

/// How many turns one task may have queued, and how many all tasks together.
pub const QUEUE_LIMIT: usize = 20;
pub const TOTAL_QUEUE_LIMIT: usize = 10_000;

#[derive(Clone, Debug, Default)]
pub struct NewTurn {
    /// The start of the prompt.
    pub title: String,
    /// The prompt, for a person who must approve it. Only a call from a lane needs it.
    pub text: String,
    pub request: Option<Request>,
    pub ttl: Option<u64>,
    /// Interrupt the running turn and run next.
    pub now: bool,
    /// A hash of the environment that came with it.
    pub environment: u64,
    pub limits: Limits,
    pub origin: Origin,
    /// The task whose agent sent it, if no person did.
    pub caller: Option<TaskId>,
}

impl World {
    /// Makes a task with its first turn. The tasks that `spec` names must be loaded.
    pub fn submit(
        &mut self,
        id: TaskId,
        spec: Spec,
        turn: NewTurn,
        now: Millis,
    ) -> Result<TurnKey, Refusal> {
        if let Some(parent) = spec.parent {
            self.admit_child(parent, &spec)?;
            self.tasks.edit(parent).children.push(id);
        }
        if let Some(source) = spec.handoff_from {
            self.tasks.edit(source).handoff_to.push(id);
            self.mark_seen(source, None);
        }
        let after = spec.after.clone();
        self.tasks.insert(id, Task::new(id, spec, now));
        let key = self.send(id, turn, now)?;
        for earlier in after {
            if self.tasks[earlier].settled {
                self.release(id, earlier, now);
            }
        }
        Ok(key)
    }

    pub fn send(&mut self, id: TaskId, new: NewTurn, now: Millis) -> Result<TurnKey, Refusal> {
        let name = self.tasks[id].name();
        if self.turns_of(id).filter(|turn| turn.is_queued()).count() >= QUEUE_LIMIT {
            refuse!(
                Limit,
                "{name} already has {QUEUE_LIMIT} queued turns, the most a task may have; wait, or drop some with `lanes cancel {name}`"
            );
        }
        if self.turns.len() >= TOTAL_QUEUE_LIMIT
            && self.turns.values().filter(|turn| turn.is_queued()).count() >= TOTAL_QUEUE_LIMIT
        {
            refuse!(
                Limit,
                "{TOTAL_QUEUE_LIMIT} turns are queued, the most there may be; wait, or drop some with `lanes cancel`"
            );
        }
        if self.tasks[id].turns > 0 {
            self.await_again(id)?;
        }
        let key = self.enqueue(id, new.title, Vec::new(), now);
        let turn = self.turns.edit(key);
        (turn.request, turn.origin) = (new.request, new.origin);
        turn.expires = new.ttl.map(|ttl| now + ttl);
        let task = self.tasks.edit(id);
        (task.environment, task.limits) = (new.environment, new.limits);
        (task.closed, task.silenced) = (false, false);
        task.unseen_failure = false;
        match new.caller {
            Some(caller) => self.admit_turn(caller, key, new.text, now)?,
            None => task.wakes = 0,
        }
        if new.now {
            self.tasks.edit(id).urgent = Some(key.seq);
            let detail = format!("Turn {} was sent with --now", key.seq);
            self.halt(id, Outcome::new(State::Interrupted, Cause::User, detail), 0, now);
        }
        Ok(key)
    }

    pub(super) fn enqueue(
        &mut self,
        id: TaskId,
        title: String,
        digest: Vec<News>,
        now: Millis,
    ) -> TurnKey {
        if self.turns_of(id).all(Turn::is_held) {
            self.go_to_back(id, now);
        }
        let task = self.tasks.edit(id);
        task.turns += 1;
        task.updated = now;
        let key = id.turn(task.turns);
        let turn = Turn {
            key,
            title,
            stage: Stage::Queued { not_before: Millis(0) },
            request: None,
            digest,
            origin: Origin::default(),
            tries: 0,
            lane: None,
            created: now,
            expires: None,
            started: None,
        };
        self.turns.insert(key, turn);
        key
    }
}
