//! Judges steers, answers and parking, by what the agents really got.

use std::collections::BTreeMap;

use lanes_core::*;
use lanes_proto::v1::Filled;

use super::disk::Disk;
use super::run::Run;

#[derive(Default)]
pub struct Talk {
    /// Each steer that was acknowledged, by its words.
    steers: BTreeMap<String, SteerAccount>,
    /// The steers that are in a continuation's prompt.
    carried: BTreeMap<TurnKey, Vec<String>>,
    /// How many more requests with each input may be allowed.
    allowances: BTreeMap<String, u32>,
}

#[derive(Debug)]
struct SteerAccount {
    task: TaskId,
    /// It was written to an agent, and whether that keeps it.
    was_sent: bool,
    is_kept: bool,
    /// It became a turn, or a note says that it may have arrived.
    is_turn: bool,
    is_told_of: bool,
}

impl Run {
    pub(super) fn note_steer(&mut self, task: TaskId, words: u64) {
        let account = SteerAccount {
            task,
            was_sent: false,
            is_kept: false,
            is_turn: false,
            is_told_of: false,
        };
        self.talk.steers.insert(words.to_string(), account);
    }

    pub(super) fn judge_steer(&mut self, task: TaskId, words: &str, is_kept: bool) {
        self.tally.count("agent.steered");
        let account = self.talk.steers.get_mut(words);
        let account = account.filter(|it| it.task == task && !it.was_sent && !it.is_turn);
        let is_due = account.map(|it| (it.was_sent, it.is_kept) = (true, is_kept)).is_some();
        require!(self, is_due, "promise 1: steer {words} reaches {task:?} twice, or unasked");
    }

    /// A prompt is written to an agent, with any steers in it.
    pub(super) fn judge_carried(&mut self, key: TurnKey) {
        for words in self.talk.carried.remove(&key).unwrap_or_default() {
            self.tally.count("lanes.steer_carried");
            // The parked turn's agent may have been offered it, and have given it back.
            self.talk.steers.entry(words.clone()).and_modify(|it| it.was_sent &= it.is_kept);
            self.judge_steer(key.task, &words, true);
        }
    }

    pub(super) fn note_allowance(&mut self, input: &str) {
        *self.talk.allowances.entry(input.to_owned()).or_default() += 1;
    }

    /// An agent is allowed a request. Returns whether a person has given that, and it was not used yet.
    pub(super) fn use_allowance(&mut self, id: &str, input: &str) -> bool {
        if !self.ledger.decisions.contains_key(id) && id != input {
            self.tally.count("agent.had_allowance");
        }
        let left = self.talk.allowances.entry(input.to_owned()).or_default();
        left.checked_sub(1).map(|fewer| *left = fewer).is_some()
    }

    /// A question's message is its right answer.
    pub(super) fn judge_answer(&mut self, message: &str, filled: Option<Vec<Filled>>) {
        self.tally.count("agent.filled");
        let values = filled.map(|filled| filled.into_iter().flat_map(|it| it.values).collect());
        let was_given = self.ledger.decisions.contains_key(message);
        let is_right = was_given && values.is_none_or(|values: Vec<_>| values == [message]);
        require!(self, is_right, "promise 4: question {message} gets what nobody gave it");
    }

    /// `world` holds a step that `disk` is about to take.
    pub(super) fn judge_talk(&mut self, world: &World, disk: &Disk) {
        for (key, prompt) in
            world.prompts.iter().filter(|(key, _)| world.turns[*key].steers.is_some())
        {
            self.tally.count("lanes.steer_queued");
            let account = self.talk.steers.get_mut(&prompt.text);
            let account = account.filter(|it| !it.is_kept && !it.is_turn);
            let is_first = account.map(|it| it.is_turn = true).is_some();
            require!(self, is_first, "promise 1: {key:?} repeats steer {}", prompt.text);
            self.ledger.turn(*key).resumed = true;
            if disk.tasks[&key.task].steers.iter().all(|steer| steer.text != prompt.text) {
                self.ledger.silenced.remove(&key.task);
                self.ledger.repairs.remove(&key.task);
            }
        }
        for (key, prompt) in
            world.prompts.iter().filter(|(key, _)| world.turns[*key].continues.is_some())
        {
            let words = prompt.text.lines().filter(|line| line.parse::<u64>().is_ok());
            self.talk.carried.insert(*key, words.map(str::to_owned).collect());
        }
        for (_, was, is) in world.tasks.changes() {
            let lost = is.iter().flat_map(|it| &it.steers).filter(|it| it.fate == Fate::Unknown);
            for id in lost.map(|steer| steer.id) {
                let words = was.iter().flat_map(|it| &it.steers).find(|steer| steer.id == id);
                if let Some(account) = words.and_then(|it| self.talk.steers.get_mut(&it.text)) {
                    account.is_told_of = true;
                    self.tally.count("lanes.steer_unknown");
                }
            }
        }
        for (key, was, is) in world.turns.changes() {
            let Some(turn) = is.filter(|it| it.is_parking() && !was.is_some_and(Turn::is_parking))
            else {
                continue;
            };
            let park = self.setup.limits.park;
            let mut requests = world.parked(key.task).peekable();
            let has_waited =
                requests.peek().is_some() && requests.all(|it| it.created.0 + park <= self.wall());
            let is_needed = world.turns.values().any(|it| it.is_due() && it.key.task != key.task);
            require!(self, park > 0 && has_waited && is_needed, "{key:?} is parked for nothing");
            self.ledger.turn(turn.key).was_parked = true;
        }
        for turn in world.turns.changes().filter_map(|(_, _, is)| is).filter(|it| it.is_active()) {
            let is_early = !turn.is_parking() && world.parked(turn.key.task).next().is_some();
            require!(self, !is_early, "{:?} runs, and its task's request is parked", turn.key);
        }
    }

    pub(super) fn judge_steers_at_end(&mut self, disk: &Disk) {
        // Like its prompt, what a turn carries is not sent again if its lane ended just then.
        let is_cut_off = |key: &TurnKey| disk.turns.get(key).is_some_and(|turn| !turn.was_unsent);
        let cut_off = self.talk.carried.iter().filter(|(key, _)| is_cut_off(key));
        for words in cut_off.flat_map(|(_, words)| words) {
            self.talk.steers.remove(words);
        }
        let is_lost = |(_, it): &(&String, &SteerAccount)| {
            !(it.is_kept || it.is_turn || it.is_told_of) && disk.tasks.contains_key(&it.task)
        };
        let lost = self.talk.steers.iter().find(is_lost).map(|it| format!("{it:?}"));
        require!(self, lost.is_none(), "promise 1: steer {lost:?} is lost");
        let open = disk.approvals.values().find(|approval| approval.is_live());
        require!(self, open.is_none(), "{open:?} waits for ever");
    }
}
