//! What an agent does with a prompt.

use super::run::Run;
use super::{MINUTE, NewTask, SECOND};

/// Each act follows a pause of that many milliseconds.
pub type Script = Vec<(u64, Act)>;

/// Longer than any run.
pub const FOR_EVER: u64 = 1 << 50;

#[derive(Clone, Copy, Debug)]
pub enum Act {
    OpenSession,
    /// If the provider refuses, the turn ends there.
    CallModel,
    Say,
    Edit,
    StartTool,
    EndTool,
    /// A tool leaves a process that outlives it.
    LeaveProcess,
    /// Asks for permission, and withdraws the request if no answer comes in this time.
    Ask(u64),
    Withdraw,
    /// Starts a child, and repeats the call until it is answered.
    Spawn(NewTask),
    /// Reports to its parent, or sends to, reads or interrupts a child.
    CallLanes,
    EndTurn,
    EndCancelled,
    EndWithError,
    Crash,
    Exit,
}

impl Run {
    /// `delegate` is the agent's task, if it may start children.
    pub(super) fn improvise(&mut self, delegate: Option<NewTask>) -> Script {
        let mut script = Script::new();
        if self.calm || self.setup.storm == 0 {
            return vec![
                (0, Act::CallModel),
                (self.span(SECOND), Act::Say),
                (0, Act::Edit),
                (self.span(SECOND), Act::EndTurn),
            ];
        }
        script.push((self.span(SECOND), Act::CallModel));
        if let Some(parent) = delegate {
            for _ in 0..self.dice.u8(..3) {
                let child = NewTask { parent: Some(parent.id), ..self.new_task() };
                let policy = if self.chance(90) { parent.policy } else { child.policy };
                script.push((self.span(SECOND), Act::Spawn(NewTask { policy, ..child })));
            }
            script.push((self.span(5 * SECOND), Act::CallLanes));
        }
        script.extend(self.chance(80).then_some((0, Act::Edit)));
        for _ in 0..self.dice.u8(1..4) {
            self.add_work(&mut script);
            script.push((0, Act::CallModel));
        }
        let pause = self.span(2 * SECOND);
        match self.misbehaves().then(|| self.dice.u8(..6)) {
            Some(0) => script.push((pause, Act::EndWithError)),
            Some(1) => script.push((pause, Act::Crash)),
            Some(2) => script.push((FOR_EVER, Act::EndTurn)),
            Some(3) => script.extend([(pause, Act::StartTool), (FOR_EVER, Act::EndTool)]),
            Some(4) => script = vec![(pause, Act::EndTurn)],
            Some(_) => script = vec![(pause, Act::EndTurn), (self.span(SECOND), Act::Say)],
            None => script.push((pause, Act::EndTurn)),
        }
        if self.chance(15) {
            script.extend([(self.span(10 * SECOND), Act::Say), (0, Act::CallModel)]);
            self.add_work(&mut script);
        }
        script
    }

    /// A set-up or a check. Some write files of their own.
    pub(super) fn improvise_job(&mut self) -> Script {
        let mut script = vec![(self.span(SECOND), Act::StartTool)];
        let is_wild = self.setup.storm > 0;
        script.extend((is_wild && self.chance(10)).then_some((0, Act::Edit)));
        let length =
            if self.misbehaves() && self.chance(30) { FOR_EVER } else { self.span(4 * SECOND) };
        let end = if is_wild && self.chance(30) { Act::EndWithError } else { Act::EndTurn };
        script.extend([(length, Act::EndTool), (0, end)]);
        script
    }

    fn add_work(&mut self, script: &mut Script) {
        // Now and then close to the `idle` limit, and never over it.
        let longest = if self.chance(6) { MINUTE - 3 * SECOND } else { 4 * SECOND };
        let (pause, length) = (self.span(SECOND), self.span(longest));
        match self.dice.u8(..10) {
            0..4 => script.push((length, Act::Say)),
            4..6 => script.extend([(pause, Act::StartTool), (length, Act::EndTool)]),
            6 => script.extend([
                (pause, Act::StartTool),
                (0, Act::LeaveProcess),
                (length, Act::EndTool),
            ]),
            7 => script.extend([(length, Act::Say), (pause, Act::CallLanes)]),
            _ => script.push((pause, Act::Ask(if self.chance(25) { length } else { FOR_EVER }))),
        }
    }
}
