//! Words for the running turn. Like a prompt, each is in the journal before it is sent.

use std::collections::BTreeMap;

use lanes_proto::v1::entry::Item;
use lanes_proto::worker::{Steer, Steered, record::Fact};

use super::state::{Stage, Step, Turn};
use super::{Effect, Machine};

/// How long a turn that is over waits to hear what came of its steers.
const REPLY_WAIT: u64 = 5000;

/// Those of one turn that the model has, or may yet get.
#[derive(Clone, Debug, Default)]
pub struct Steers {
    by_id: BTreeMap<u32, Fate>,
    pub awaited_until: Option<u64>,
}

#[derive(Clone, Debug)]
enum Fate {
    /// `steering` is on its way to the disk.
    Journalling(String),
    Sent(String),
    Taken,
}

impl Steers {
    fn any_unanswered(&self) -> bool {
        self.by_id.values().any(|fate| matches!(fate, Fate::Sent(_)))
    }
}

impl Machine {
    pub(super) fn steer(&mut self, Steer { id, seq, text }: Steer) {
        if !self.steers_seen.insert(id) {
            return;
        }
        let runs = |turn: &&mut Turn| {
            turn.seq == seq && matches!(turn.step, Step::Journalling(_) | Step::Sent)
        };
        match self.turn.as_mut().filter(runs) {
            Some(turn) if self.can_steer => {
                turn.steers.by_id.insert(id, Fate::Journalling(text));
                self.journal(Fact::Steering(id));
            }
            _ => self.journal_steered(id, false),
        }
    }

    /// The journal is on disk.
    pub(super) fn send_steers(&mut self) {
        let Some(Turn { step: Step::Sent, steers, .. }) = &mut self.turn else { return };
        for (&id, fate) in &mut steers.by_id {
            if let Fate::Journalling(text) = fate {
                self.effects.push(Effect::Steer { id, text: text.clone() });
                *fate = Fate::Sent(std::mem::take(text));
            }
        }
    }

    pub(super) fn steered(&mut self, id: u32, taken: bool) {
        let Some(Turn { steers, .. }) = &mut self.turn else { return };
        match (steers.by_id.get(&id).cloned(), taken) {
            (Some(Fate::Sent(text)), true) => {
                steers.by_id.insert(id, Fate::Taken);
                self.work.repetition.start_over();
                self.work.owes_steer_an_answer = true;
                self.record(Item::Steer(text));
            }
            (Some(Fate::Sent(_)), false) => drop(steers.by_id.remove(&id)),
            (Some(Fate::Taken), false) => {
                steers.by_id.remove(&id);
                let note = "The turn ended before the model got a steer, so it is given back.";
                self.record(Item::Note(note.into()));
            }
            _ => return,
        }
        self.journal_steered(id, taken);
        self.end_turn_if_open();
    }

    pub(super) fn give_up_on_steers(&mut self) {
        let Some(Turn { steers, .. }) = &mut self.turn else { return };
        for (id, fate) in std::mem::take(steers).by_id {
            match fate {
                Fate::Journalling(_) => self.journal_steered(id, false),
                // It may have arrived, so no record gives it back.
                Fate::Sent(text) => {
                    self.record(Item::Steer(text));
                    self.record(Item::Note("The agent did not say whether it took that.".into()));
                }
                Fate::Taken => {}
            }
        }
    }

    /// Returns whether the turn may end: not while a live agent may still answer for a steer.
    pub(super) fn settle_steers(&mut self) -> bool {
        let Some(Turn { steers, .. }) = &mut self.turn else { return true };
        let waits = self.stage == Stage::Open && steers.any_unanswered();
        if waits {
            steers.awaited_until.get_or_insert(self.now + REPLY_WAIT);
        } else {
            self.give_up_on_steers();
        }
        !waits
    }

    /// A lane that stops ends its turn when nothing of it runs.
    pub(super) fn end_turn_if_open(&mut self) {
        if self.stage == Stage::Open {
            self.end_turn();
        }
    }

    fn journal_steered(&mut self, id: u32, taken: bool) {
        self.journal(Fact::Steered(Steered { id, taken }));
    }
}
