//! Putting words into a running turn. They reach the agent there or as the next turn, and never both.

use std::mem::take;

use lanes_proto::v1::Prompt;
use lanes_proto::worker;

use super::continuations::words;
use crate::command::{Caller, NewTurn};
use crate::records::History;
use crate::refusal::Refusal;
use crate::rows::*;
use crate::world::World;

/// How many steers a task remembers, and so how many one turn can take.
const KEPT: usize = 32;
/// Longer words are a turn of their own.
const TEXT_LIMIT: usize = 64 << 10;

impl World {
    /// Returns the steer's id.
    pub(crate) fn steer(
        &mut self,
        history: &dyn History,
        caller: Caller,
        id: TaskId,
        mut new: NewTurn,
    ) -> Result<u32, Refusal> {
        let request = new.request.take();
        let task = &self.tasks[id];
        let has_id = |steer: &&Steer| {
            steer.request.as_ref().zip(request.as_ref()).is_some_and(|(a, b)| a.id == b.id)
        };
        match (task.steers.iter().find(has_id), &request) {
            (Some(first), _) if first.request == request => return Ok(first.id),
            (Some(first), Some(RequestId { id, .. })) => {
                let (id, task) = (id.clone(), task.spec.name.clone());
                return Err(Refusal::RequestIdTaken { id, task, seq: first.seq });
            }
            _ => {}
        }
        let number = task.steers.last().map_or(1, |last| last.id + 1);
        let has_room = task.steers.iter().filter(|steer| steer.is_open()).count() < KEPT;
        let is_allowed = caller.agent().is_none_or(|agent| self.allow_release(agent, id).is_ok());
        let fits = has_room && is_allowed && new.prompt.text.len() <= TEXT_LIMIT;
        let (seq, fate, title, text) = match self.steerable(id).filter(|_| fits) {
            Some((seq, fate)) => (seq, fate, new.title, new.prompt.text),
            None => {
                let active = self.turns_of(id).find(|turn| turn.is_active());
                let meant = active.or(self.next_prompt(task)).map_or(0, |turn| turn.key.seq);
                let key = self.send(history, caller, id, new)?;
                self.turns.edit(key).steers = Some(meant);
                (key.seq, Fate::Queued, String::new(), String::new())
            }
        };
        let steers = &mut self.tasks.edit(id).steers;
        if let Some(oldest) = steers.iter().position(|it| steers.len() >= KEPT && !it.is_open()) {
            steers.remove(oldest);
        }
        steers.push(Steer { id: number, request, seq, fate, title, text });
        if fate == Fate::Carried {
            self.carry_steers(id);
        }
        Ok(number)
    }

    /// The turn that could take words now, and how.
    fn steerable(&self, id: TaskId) -> Option<(u32, Fate)> {
        let task = Some(&self.tasks[id]).filter(|task| !task.spec.runs_commands)?;
        let parking = self.active_turn(id).filter(|turn| turn.is_parking());
        if let Some(turn) = parking.or(self.carrier(task)) {
            return Some((turn.key.seq, Fate::Carried));
        }
        let lane = self.live_lane(task)?;
        let turn = self.lane_turn(lane)?;
        let is_running = turn.is_delivered() && self.halting(turn).is_none();
        let is_able = lane.abilities.contains(&Ability::Conversation);
        (is_running && is_able).then_some((turn.key.seq, Fate::Unsent))
    }

    fn carrier(&self, task: &Task) -> Option<&Turn> {
        let continuation = self.queued_continuation(task.id).filter(|_| self.is_parked(task));
        continuation.filter(|turn| turn.continues.is_some_and(|it| !it.resends))
    }

    /// Words for a parked turn must reach the agent before it acts on the answer. Returns whether
    /// there is a continuation to take them.
    fn carry_steers(&mut self, id: TaskId) -> bool {
        let Some(key) = self.carrier(&self.tasks[id]).map(|turn| turn.key) else { return false };
        let mut text = words(Cause::Parked);
        for steer in self.tasks.edit(id).steers.iter_mut().filter(|it| it.fate == Fate::Carried) {
            steer.seq = key.seq;
            text += "\n\nMeanwhile the user said this, which comes first:\n";
            text += &steer.text;
        }
        self.prompts.push((key, Prompt { text, files: Vec::new() }));
        true
    }

    /// A turn has ended. What was to be carried goes to its continuation, or else is a turn.
    pub(crate) fn pass_steers_on(&mut self, ended: TurnKey, has_completed: bool) {
        let carried = self.open_steers(ended, |_| true);
        if carried.is_empty() || self.carry_steers(ended.task) {
            return;
        }
        for place in carried {
            let key = self.queue_steer(ended, place);
            if !has_completed {
                let reason = format!("turn {} did not complete", ended.seq);
                self.turns.edit(key).stage = Stage::Held { reason };
            }
        }
    }

    /// A turn's prompt may have left, with what it carries.
    pub(crate) fn steers_went_with(&mut self, key: TurnKey) {
        for place in self.open_steers(key, |_| true) {
            let steer = &mut self.tasks.edit(key.task).steers[place];
            if steer.fate == Fate::Carried && !self.turns[key].is_parking() {
                steer.fate = Fate::Taken;
            }
        }
    }

    pub(crate) fn unsent_steers(&self, key: TurnKey) -> Vec<worker::Steer> {
        let steers = self.tasks[key.task].steers.iter();
        let unsent = steers.filter(|steer| steer.seq == key.seq && steer.fate == Fate::Unsent);
        unsent.map(|it| worker::Steer { id: it.id, seq: it.seq, text: it.text.clone() }).collect()
    }

    /// Those of an active turn that pass the test may have reached its agent.
    pub(crate) fn steers_left(&mut self, key: TurnKey, which: impl Fn(u32) -> bool) {
        for place in self.open_steers(key, which) {
            let steer = &mut self.tasks.edit(key.task).steers[place];
            if steer.fate == Fate::Unsent {
                steer.fate = Fate::Sending;
            }
        }
    }

    pub(crate) fn steered(&mut self, key: TurnKey, worker::Steered { id, taken }: worker::Steered) {
        for place in self.open_steers(key, |other| other == id) {
            match taken {
                true => self.tasks.edit(key.task).steers[place].fate = Fate::Taken,
                false => self.give_back(key, place),
            }
        }
    }

    /// The turn's lane is done with it.
    pub(crate) fn close_steers(&mut self, key: TurnKey) {
        for place in self.open_steers(key, |_| true) {
            if self.tasks[key.task].steers[place].fate == Fate::Unsent {
                self.give_back(key, place);
            }
            if matches!(self.tasks[key.task].steers[place].fate, Fate::Carried | Fate::Queued) {
                continue;
            }
            let task = self.tasks.edit(key.task);
            let steer = &mut task.steers[place];
            let (_, text) = (take(&mut steer.title), take(&mut steer.text));
            if steer.fate == Fate::Sending {
                steer.fate = Fate::Unknown;
                let note = format!(
                    "Turn {} ended as this steer was sent. It may have arrived, and is not sent again: {text}",
                    key.seq
                );
                task.note(note, self.now.wall);
            }
        }
    }

    fn open_steers(&self, key: TurnKey, which: impl Fn(u32) -> bool) -> Vec<usize> {
        let steers = self.tasks[key.task].steers.iter().enumerate();
        let open = steers.filter(|(_, it)| it.seq == key.seq && it.is_open() && which(it.id));
        open.map(|(place, _)| place).collect()
    }

    fn give_back(&mut self, running: TurnKey, place: usize) {
        match self.turns[running].is_parking() {
            true => self.tasks.edit(running.task).steers[place].fate = Fate::Carried,
            false => _ = self.queue_steer(running, place),
        }
    }

    /// Makes a turn of words that the running one will not get, however full the queue.
    fn queue_steer(&mut self, running: TurnKey, place: usize) -> TurnKey {
        let id = running.task;
        let steer = &mut self.tasks.edit(id).steers[place];
        let (title, text) = (take(&mut steer.title), take(&mut steer.text));
        let key = self.enqueue(id, TurnKind::Instruction, title, self.turns[running].environment);
        self.prompts.push((key, Prompt { text, files: Vec::new() }));
        let turn = self.turns.edit(key);
        (turn.steers, turn.takes_any_environment) = (Some(running.seq), true);
        let task = self.tasks.edit(id);
        (task.steers[place].seq, task.steers[place].fate) = (key.seq, Fate::Queued);
        // They came before any stop, so they are held with the rest, unless the stop holds nothing.
        let is_replaced = task.urgent.is_some_and(|seq| seq > running.seq);
        if let Some(Some(halt)) = self.turns.edit(running).stage.halt_mut().filter(|_| !is_replaced)
        {
            halt.hold_through = key.seq;
        }
        key
    }
}
