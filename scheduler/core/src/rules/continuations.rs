//! Going on with a turn that was cut off: a new turn, in Lanes' own words.

use lanes_proto::v1::Prompt;

use crate::rows::*;
use crate::world::World;

/// How many continuations in a row Lanes queues by itself.
pub const CONTINUATION_LIMIT: u32 = 50;
/// How many of those may follow outages with no answer from the model between them.
pub const OUTAGE_LIMIT: u32 = 5;

impl World {
    /// Continues a turn that has just ended, if it was parked or met a limit or an outage. Returns
    /// whether it did.
    pub(crate) fn continue_unasked(&mut self, turn: &Turn, cause: Cause) -> bool {
        let id = turn.key.task;
        let is_outage = cause == Cause::ProviderUnavailable;
        let may_go_on = turn.halt().is_none() && self.tasks[id].spec.waits_out_limits();
        let is_parked = cause == Cause::Parked;
        if !(is_parked || may_go_on && (is_outage || cause == Cause::RateLimited)) {
            return false;
        }
        // A person's answer comes between a parked turn and the next.
        let before = turn.continues.filter(|_| !is_parked);
        let (unasked, outages) = before.map_or((0, 0), |it| (it.unasked, it.outages));
        if unasked >= CONTINUATION_LIMIT || (is_outage && outages >= OUTAGE_LIMIT) {
            let note = format!("It is not continued again, after {unasked} tries in a row");
            self.tasks.edit(id).note(note, self.now.wall);
            return false;
        }
        // It was not at the end of its work, so it keeps its place in line.
        let ticket = self.tasks[id].ticket;
        let key = self.continue_turn(turn, cause, turn.environment);
        self.tasks.edit(id).ticket = ticket;
        if let Some(continuation) = &mut self.turns.edit(key).continues {
            continuation.unasked = unasked + 1;
            continuation.outages = outages + u32::from(is_outage);
        }
        self.turns.edit(turn.key).continued_by = Some(key.seq);
        true
    }

    /// Queues the continuation of a turn that ended for this cause.
    pub(crate) fn continue_turn(
        &mut self,
        turn: &Turn,
        cause: Cause,
        environment: EnvironmentRef,
    ) -> TurnKey {
        let TurnKey { task: id, seq: previous } = turn.key;
        let first = turn.continues.map_or(previous, |earlier| earlier.first);
        let is_unsent = turn.was_unsent && turn.continues.is_none_or(|earlier| earlier.resends);
        let runs_commands = self.tasks[id].spec.runs_commands;
        let text = match (runs_commands, is_unsent) {
            (true, _) => format!("[Lanes] The command of turn {first} is run."),
            (_, true) => format!("[Lanes] The prompt of turn {first} never left, and is sent now."),
            _ => words(cause),
        };
        let key =
            self.enqueue(id, turn.kind.clone(), format!("Continue turn {first}"), environment);
        let resends = runs_commands || is_unsent;
        let new = self.turns.edit(key);
        new.continues = Some(Continuation { first, previous, resends, unasked: 0, outages: 0 });
        new.origin.traceparent.clone_from(&turn.origin.traceparent);
        if turn.was_unsent {
            new.options.clone_from(&turn.options);
        }
        // An adapter that cannot be replaced has the only copy of the work so far.
        new.takes_any_environment = true;
        self.prompts.push((key, Prompt { text, files: Vec::new() }));
        key
    }

    /// Drops the continuation that a task waits for. Returns whether there was one.
    pub(crate) fn call_continuation_off(&mut self, id: TaskId) -> bool {
        let Some(key) = self.queued_continuation(id).map(|turn| turn.key) else { return false };
        self.end_turn(key, Outcome::new(State::Cancelled, Cause::User, "It was called off"));
        true
    }
}

pub(super) fn words(cause: Cause) -> String {
    let how = match cause {
        Cause::RateLimited => " by a usage limit",
        Cause::ProviderUnavailable => " by an outage of the model's provider",
        Cause::Parked => " while it waited for the user, who has now answered",
        Cause::OverBudget => " by a budget, which the user has raised",
        Cause::OutOfMemory => " because its processes took too much memory",
        Cause::LaneLost | Cause::SchedulerStopped => " when its processes were stopped",
        _ => "",
    };
    format!(
        "[Lanes] Your work on the last request was cut off{how}. Go on with that request from where \
         you stopped, and finish it. Some of it may be done already: look before you repeat a step."
    )
}
