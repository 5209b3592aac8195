//! Whatever comes in, in whatever order, the machine keeps its promises.

use std::collections::BTreeSet;

use fastrand::Rng;
use lane_worker::machine::{AskId, Effect, Event, Input, Machine, Stop};
use lanes_proto::v1::{Cause, State, ToolStatus};
use lanes_proto::worker::record::Fact;
use lanes_proto::worker::{Launch, Limits, Orders, Outcome, Steered};

use crate::lane::turn;
use crate::machine::{answer, ask, finish, halt, opened, say, tool};
use crate::questions::question;
use crate::steering::{steer, steerable, steered};

/// What an onlooker has seen.
#[derive(Default)]
struct Seen {
    halted: BTreeSet<u32>,
    delivering: BTreeSet<u32>,
    sent: BTreeSet<u32>,
    ended: BTreeSet<u32>,
    prompt_open: bool,
    asks: u64,
    unanswered: BTreeSet<u64>,
    unresolved: BTreeSet<u64>,
    steering: BTreeSet<u32>,
    /// The steers that the agent was sent, and those of them that it has refused.
    steers_sent: BTreeSet<u32>,
    steers_refused: BTreeSet<u32>,
    steers_given_back: BTreeSet<u32>,
    stopping: bool,
    exited: bool,
}

impl Seen {
    fn invent(&mut self, random: &mut Rng) -> Input {
        let next = self.ended.last().map_or(1, |last| last + 1);
        let seq = next - random.u32(..=1).min(next - 1);
        let limits = Some(Limits { idle: 9000, cancel: random.u64(..3000), ..Limits::default() });
        let launch = Some(Launch { limits, policy: random.i32(0..5), ..Launch::default() });
        let steer_id = self.steering.last().map_or(1, |last| last + random.u32(..9));
        match random.u32(..120) {
            100..104 => steerable(),
            104..112 => steer(steer_id, seq),
            112..118 => steered(self.steers_sent.last().map_or(0, |&id| id), random.bool()),
            118.. => {
                self.asks += 1;
                question(self.asks)
            }
            0..2 => Input::Orders(Orders { start: launch, ..Orders::default() }),
            2..20 => Input::Orders(Orders { launch, turn: turn(seq, ""), ..Orders::default() }),
            20..30 => opened(random.bool()),
            30..45 => Input::Stored,
            45..55 => say(),
            55..65 => finish(Stop::EndTurn),
            65..70 => tool([ToolStatus::Running, ToolStatus::Completed][random.usize(..2)]),
            70..76 => {
                self.asks += 1;
                ask(self.asks, "read", &["allow_once", "reject_once"][..random.usize(..3)])
            }
            76..79 => answer(random.u64(..=self.asks), "allow_once"),
            79 => Input::Agent(Event::Withdrawn(AskId(self.asks))),
            // Most of these end the lane, which should have time to run a few turns.
            80..87 if random.u32(..4) > 0 => say(),
            80..83 => halt(seq, random.bool().then(|| Outcome::failed(Cause::IdleTimeout, ""))),
            83 => finish(Stop::Cancelled),
            84 => finish(Stop::Failed(Outcome::failed(Cause::AgentError, ""))),
            85 => Input::AdapterExited { detail: String::new(), retry: true },
            86 => [Input::Terminate, Input::OutputClosed, Input::FolderGone][random.usize(..3)]
                .clone(),
            87..90 => Input::StorageFailed("full".into()),
            90..93 => Input::ToolsGone,
            93..96 => Input::TreeEmpty,
            _ => Input::Watched(random.bool()),
        }
    }

    fn apply(&mut self, machine: &mut Machine, now: u64, input: Input) {
        match &input {
            Input::Orders(Orders { halt: Some(halt), .. }) => drop(self.halted.insert(halt.seq)),
            Input::Agent(Event::Finished(_)) => self.prompt_open = false,
            Input::Agent(Event::Asked { ask, .. } | Event::Questioned { ask, .. }) => {
                self.unanswered.insert(ask.0);
            }
            Input::Agent(Event::Steered { id, taken: false }) => {
                self.steers_refused.insert(*id);
            }
            _ => {}
        }
        for effect in machine.apply(now, input.clone()) {
            assert!(!self.exited, "{effect:?} after the exit");
            self.check(&input, effect);
        }
    }

    fn check(&mut self, input: &Input, effect: Effect) {
        match effect {
            Effect::Journal(Fact::Delivering(seq)) => {
                assert!(self.delivering.insert(seq) && !self.stopping);
            }
            Effect::Prompt(turn) => {
                assert!(*input == Input::Stored && self.delivering.contains(&turn.seq));
                assert!(!self.halted.contains(&turn.seq) && !self.stopping && !self.prompt_open);
                assert!(self.sent.is_subset(&self.ended) && self.sent.insert(turn.seq));
                self.prompt_open = true;
            }
            Effect::Cancel => assert!(self.prompt_open),
            Effect::Journal(Fact::Ended(ended)) => {
                let sent = self.sent.contains(&ended.seq);
                assert!(self.ended.insert(ended.seq) && !(ended.retry && sent));
                if ended.outcome.unwrap().state() == State::Completed {
                    assert!(sent && !self.prompt_open);
                } else {
                    assert!(!sent || matches!(input, Input::TreeEmpty | Input::ToolsGone));
                }
            }
            Effect::Journal(Fact::Stopping(_)) => {
                assert!(!std::mem::replace(&mut self.stopping, true));
            }
            Effect::Journal(Fact::Asked(asked)) => assert!(self.unresolved.insert(asked.ask)),
            Effect::Journal(Fact::Resolved(ask)) => assert!(self.unresolved.remove(&ask)),
            Effect::Answer { ask, .. } | Effect::Fill { ask, .. } => {
                assert!(self.unanswered.remove(&ask.0));
            }
            Effect::Journal(Fact::Steering(id)) => assert!(self.steering.insert(id)),
            Effect::Steer { id, .. } => {
                assert!(*input == Input::Stored && self.steering.contains(&id) && self.prompt_open);
                assert!(self.steers_sent.insert(id) && !self.steers_given_back.contains(&id));
            }
            Effect::Journal(Fact::Steered(Steered { id, taken: false })) => {
                assert!(!self.steers_sent.contains(&id) || self.steers_refused.contains(&id));
                assert!(self.steers_given_back.insert(id));
            }
            Effect::Exit => {
                assert!(*input == Input::TreeEmpty && self.stopping);
                assert!(self.delivering.is_subset(&self.ended));
                assert!(self.unanswered.is_empty() && self.unresolved.is_empty());
                self.exited = true;
            }
            _ => {}
        }
    }
}

/// Returns how many prompts were sent.
fn live(seed: u64) -> usize {
    let mut random = Rng::with_seed(seed);
    let mut machine = Machine::new();
    let mut seen = Seen::default();
    let mut now = 0;
    for _ in 0..random.usize(..150) {
        let input = seen.invent(&mut random);
        now = machine.deadline().clamp(now, now + random.u64(..1000));
        seen.apply(&mut machine, now, input);
    }
    seen.apply(&mut machine, now, Input::Terminate);
    for _ in 0..10 {
        now = machine.deadline();
        seen.apply(&mut machine, now, Input::TreeEmpty);
    }
    assert!(seen.exited);
    seen.sent.len()
}

#[test]
fn random_inputs_never_break_a_promise() {
    let lives = (0..5000).map(|seed| {
        std::panic::catch_unwind(|| live(seed)).unwrap_or_else(|_| panic!("seed {seed}"))
    });
    assert!(lives.sum::<usize>() > 3000, "too few turns ran to prove anything");
}
