//! What the lane takes of the machine: when to measure that, its bound, and the kernel's kills.

use lanes_proto::size;
use lanes_proto::v1::{Cause, Footprint, ToolStatus, entry::Item};
use lanes_proto::worker::{Outcome, Phase, record::Fact};

use super::state::{Stage, Step};
use super::{Effect, Event, Input, Machine, Stop};
use crate::exit::KILLED;

/// The gap between readings doubles from the first, to a longest that depends on what goes on.
const FIRST_GAP: u64 = 100;
const BUSY_GAP: u64 = 1000;
const TOOL_GAP: u64 = 2500;
const STILL_GAP: u64 = 8000;
/// A busy lane is read before it could reach its bound at this many bytes a millisecond.
const FASTEST_GROWTH: u64 = 2 << 20;
const SHORTEST_GAP: u64 = 50;
/// How long after a kill an agent's failure is put down to it.
const AFTERMATH: u64 = 5000;
/// A process that had less than one part in this many of the memory is no likely victim.
const LEAST_VICTIM: u64 = 20;
/// One that was last seen with less may be only the shell of a victim that no reading caught.
const LEAST_NAMED: u64 = 16 << 20;

/// One measurement of the adapter and its tools. Sizes are in bytes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub memory: u64,
    /// The most since the last reading, as far as is known.
    pub peak: u64,
    /// Since the lane began.
    pub cpu_time: u64,
    /// The largest first.
    pub members: Vec<Member>,
    pub kill: Option<Kill>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub pid: u32,
    pub name: String,
    pub memory: u64,
}

/// Since the last reading, the kernel has killed a process for lack of memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kill {
    /// One of the lane's, to keep the lane within its bound.
    AtBound,
    /// One of the lane's, for the machine's sake.
    InLane,
    /// Not the kernel but systemd-oomd, which takes the adapter with all its tools.
    ByOomd,
    /// It does not say whose. The machine has this much.
    Anywhere { total: u64 },
}

#[derive(Clone, Debug, Default)]
pub struct Watch {
    last: Reading,
    read_at: u64,
    gap: u64,
    due: u64,
    pub footprint: Option<Footprint>,
    /// When the span began over which the use of the processor is taken, and the time used by then.
    span: (u64, u64),
    /// Of the current turn: its peak, and the processor time used before it.
    peak: u64,
    cpu_before: u64,
    last_kill: Option<u64>,
    /// When this turn last lost a process to the kernel, and the sentence that says so.
    loss: Option<(u64, String)>,
}

impl Watch {
    pub fn begin_turn(&mut self, now: u64) {
        (self.peak, self.cpu_before, self.loss) = (0, self.last.cpu_time, None);
        self.look_soon(now);
    }

    /// Something has started, which may grow fast.
    pub fn look_soon(&mut self, now: u64) {
        let soon = now + FIRST_GAP;
        self.due = if self.due > now { self.due.min(soon) } else { soon };
        self.gap = FIRST_GAP;
    }

    /// Returns the turn's peak and its processor time.
    pub fn end_turn(&mut self) -> (u64, u64) {
        self.footprint.iter_mut().for_each(|footprint| footprint.cpu_percent = 0);
        self.span = (self.read_at, self.last.cpu_time);
        (self.peak.max(self.last.memory), self.last.cpu_time - self.cpu_before)
    }

    fn show(&mut self, now: u64) {
        let Reading { memory, cpu_time, .. } = self.last;
        let shown = self.footprint.get_or_insert_default();
        // Each change costs the scheduler a step.
        if memory.abs_diff(shown.memory_bytes) > memory / 64 {
            shown.memory_bytes = memory;
        }
        let (since, used) = self.span;
        if now >= since + BUSY_GAP {
            shown.cpu_percent = ((cpu_time - used) * 100 / (now - since)) as u32;
            self.span = (now, cpu_time);
        }
    }
}

impl Machine {
    /// When a reading is due, beside the one at each pulse.
    pub fn reading_deadline(&self) -> Option<u64> {
        let may_pass_bound = self.limits.memory > 0 && !self.background.is_empty();
        let is_watched = self.phase != Phase::Idle || may_pass_bound;
        (is_watched && self.has_processes()).then_some(self.memory.due)
    }

    /// Whether [`Input::Measured`] must come before this input.
    pub fn needs_reading(&self, now: u64, input: &Input) -> bool {
        let ends_something = match input {
            // A turn so short and plain has changed nothing, and must not be slowed.
            Input::Agent(Event::Finished(Stop::EndTurn)) => {
                self.work.called_tool
                    || self.elapsed >= FIRST_GAP
                    || self.memory.footprint.is_none()
            }
            Input::Agent(Event::Output(Item::Tool(call))) => {
                call.status() == ToolStatus::Failed && now >= self.memory.read_at + SHORTEST_GAP
            }
            Input::Agent(Event::Finished(_) | Event::Failed(_)) => true,
            input => matches!(input, Input::AdapterKilled | Input::AdapterExited { .. }),
        };
        let due = self.reading_deadline().unwrap_or(u64::MAX).min(self.next_pulse());
        self.has_processes() && (ends_something || now >= due)
    }

    fn has_processes(&self) -> bool {
        !matches!(self.stage, Stage::Unlaunched | Stage::Gone)
    }

    pub(super) fn measured(&mut self, mut reading: Reading) {
        // A process's time is out of sight from its end until it is waited for.
        reading.cpu_time = reading.cpu_time.max(self.memory.last.cpu_time);
        self.plan_reading(&reading);
        let watch = &mut self.memory;
        watch.peak = watch.peak.max(reading.peak);
        let before = std::mem::replace(&mut watch.last, reading);
        if self.stage != Stage::Opening {
            watch.show(self.now);
        }
        if let Some(kill) = watch.last.kill {
            self.account_for(kill, &before);
        }
        if (1..self.memory.last.memory).contains(&self.limits.memory) {
            self.keep_bound();
        }
    }

    fn plan_reading(&mut self, reading: &Reading) {
        let (bound, watch) = (self.limits.memory, &mut self.memory);
        let is_busy = (reading.cpu_time - watch.last.cpu_time) * 50 > self.now - watch.read_at
            || reading.memory > watch.last.memory + watch.last.memory / 16;
        let runs_tool = self.work.tools.len() > self.asks.len();
        let longest = match (is_busy, runs_tool) {
            (true, _) if bound > 0 => {
                let to_bound = bound.saturating_sub(reading.memory) / FASTEST_GROWTH;
                to_bound.clamp(SHORTEST_GAP, BUSY_GAP)
            }
            (false, true) if bound == 0 => TOOL_GAP,
            (false, false) => STILL_GAP,
            _ => BUSY_GAP,
        };
        watch.gap = (watch.gap * 2).clamp(SHORTEST_GAP, longest);
        (watch.read_at, watch.due) = (self.now, self.now + watch.gap);
    }

    /// A cancel takes seconds, in which a process can take gigabytes, so the largest are killed now.
    fn keep_bound(&mut self) {
        let (bound, Reading { memory, members, .. }) = (self.limits.memory, &self.memory.last);
        let Some(largest) = members.first() else { return };
        let detail = format!(
            "Its processes held {}, and its bound is {}. The largest was {}.",
            size(*memory),
            size(bound),
            largest.described()
        );
        let mut left: u64 = members.iter().map(|member| member.memory).sum();
        let doomed = members.iter().take_while(|member| {
            let is_over = left > bound;
            left -= member.memory;
            is_over
        });
        let doomed = doomed.map(|member| member.pid).collect();
        self.stop_for_memory(detail);
        self.effects.push(Effect::Kill(doomed));
    }

    fn stop_for_memory(&mut self, detail: String) {
        let outcome = Outcome::failed(Cause::OutOfMemory, detail);
        match self.turn.as_ref().map(|turn| &turn.step) {
            Some(Step::Halted { .. } | Step::Decided { .. }) => {}
            Some(_) => self.stop_turn(outcome),
            None if matches!(self.stage, Stage::Stopping(_)) => {}
            None if self.work.going_on.is_some() => self.stop_after_turn_work(outcome),
            None => {
                let note = format!("The lane ran out of memory between turns. {}", outcome.detail);
                self.journal(Fact::Note(note));
                if !self.irreplaceable {
                    self.retire(outcome);
                }
            }
        }
    }

    /// The kernel takes the largest process, and tells no name to anyone without a privilege.
    fn account_for(&mut self, kill: Kill, before: &Reading) {
        self.memory.last_kill = Some(self.now);
        let is_gone = |it: &&Member| self.memory.last.members.iter().all(|now| now.pid != it.pid);
        let victim = before.members.iter().find(is_gone);
        let named = match (victim.filter(|it| it.memory >= LEAST_NAMED), self.work.tools.last()) {
            (Some(victim), _) => victim.described(),
            (None, Some(tool)) => format!("a process of the tool call \"{}\"", tool.shown.title),
            (None, None) => "a process that had only just started".to_owned(),
        };
        match kill {
            Kill::AtBound if self.limits.memory > 0 => {
                let bound = size(self.limits.memory);
                self.stop_for_memory(format!(
                    "Its processes reached its bound of {bound}, and the kernel killed the largest, {named}."
                ));
            }
            Kill::ByOomd => {
                self.memory.last_kill = None;
                let largest = before.members.first().map_or(named, Member::described);
                self.stop_for_memory(format!(
                    "Memory ran short, and systemd-oomd killed the agent and its tools. The largest was {largest}."
                ));
            }
            Kill::Anywhere { total }
                if victim.is_none_or(|it| it.memory < total / LEAST_VICTIM) => {}
            _ => self.lose_to_kernel(&named),
        }
    }

    pub(super) fn adapter_killed(&mut self) {
        let is_told = self.memory.loss.as_ref().is_some_and(|(at, _)| self.is_aftermath(*at));
        if self.kernel_has_just_killed() && !is_told && self.phase != Phase::Stopping {
            self.lose_to_kernel("the adapter");
        }
    }

    fn lose_to_kernel(&mut self, victim: &str) {
        let account = kernel_killed(victim);
        if self.turn.is_some() && self.work.seq == self.last_seq {
            self.record(Item::Note(account.clone()));
        }
        self.journal(Fact::Note(account.clone()));
        self.memory.loss = Some((self.now, account));
    }

    fn is_aftermath(&self, of: u64) -> bool {
        self.now <= of + AFTERMATH
    }

    fn kernel_has_just_killed(&self) -> bool {
        self.memory.last_kill.is_some_and(|at| self.is_aftermath(at))
    }

    /// An agent can get over the loss of a tool, but a command that fails after one has not.
    pub(super) fn blame_memory(&self, outcome: Outcome) -> Outcome {
        let is_unexplained = matches!(
            outcome.cause(),
            Cause::AgentCrashed | Cause::AgentError | Cause::StartupFailed | Cause::NoOutput
        );
        let account = match &self.memory.loss {
            _ if !is_unexplained => return outcome,
            Some((at, account)) if outcome.exit_status.is_some() || self.is_aftermath(*at) => {
                account.clone()
            }
            _ if outcome.exit_status == Some(KILLED) && self.kernel_has_just_killed() => {
                kernel_killed("the command")
            }
            _ => return outcome,
        };
        Outcome::failed(Cause::OutOfMemory, format!("{account} {}", outcome.detail))
    }
}

impl Member {
    fn described(&self) -> String {
        format!("{:?} (pid {}, last seen with {})", self.name, self.pid, size(self.memory))
    }
}

fn kernel_killed(victim: &str) -> String {
    format!("Memory ran out, and the kernel killed {victim}.")
}
