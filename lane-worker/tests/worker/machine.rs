//! The machine's rules, one story each.

use lane_shared::tree::Signal;
use lane_worker::machine::{AskId, Effect, Event, Input, Machine, Stop};
use lanes_proto::v1::{
    ApprovalState, Cause, Choice, Policy, State, ToolCall, ToolStatus, entry::Item,
};
use lanes_proto::worker::record::Fact;
use lanes_proto::worker::{
    Answer, Assignment, Halt, Launch, Limits, Opened, Orders, Outcome, Phase,
};

use crate::lane::turn;

const MINUTE: u64 = 60_000;
const WARM: u64 = 20_001;
pub const PARK: u64 = 5000;

pub struct Story {
    pub machine: Machine,
    pub now: u64,
    pub effects: Vec<Effect>,
}

pub fn opened(reloadable: bool) -> Input {
    let opened = Opened { reloadable, ..Opened::default() };
    Input::Agent(Event::Opened(opened))
}

pub fn say() -> Input {
    Input::Agent(Event::Output(Item::Text("words".into())))
}

pub fn tool(status: ToolStatus) -> Input {
    let call = ToolCall { id: "t".into(), status: status.into(), ..ToolCall::default() };
    Input::Agent(Event::Output(Item::Tool(call)))
}

pub fn ask(id: u64, kind: &str, options: &[&str]) -> Input {
    let tool = ToolCall { kind: kind.into(), ..ToolCall::default() };
    let choice = |&kind: &&str| Choice { id: kind.into(), kind: kind.into(), ..Choice::default() };
    let choices = options.iter().map(choice).collect();
    Input::Agent(Event::Asked { ask: AskId(id), tool, choices })
}

pub fn answer(ask: u64, option: &str) -> Input {
    let answers = vec![Answer { ask, option: option.into(), ..Answer::default() }];
    Input::Orders(Orders { answers, ..Orders::default() })
}

pub fn halt(seq: u32, outcome: Option<Outcome>) -> Input {
    Input::Orders(Orders { halt: Some(Halt { seq, outcome }), ..Orders::default() })
}

pub fn finish(stop: Stop) -> Input {
    Input::Agent(Event::Finished(stop))
}

impl Story {
    /// Turn 1 is running.
    pub fn new(policy: Policy, reloadable: bool) -> Self {
        Self::launched(Launch { policy: policy.into(), ..Launch::default() }, reloadable)
    }

    pub fn launched(launch: Launch, reloadable: bool) -> Self {
        Self::assigned(launch, turn(1, "").unwrap(), reloadable)
    }

    pub fn assigned(launch: Launch, turn: Assignment, reloadable: bool) -> Self {
        let idle = 30 * MINUTE;
        let tool = 120 * MINUTE;
        let cancel = 10_000;
        let limits =
            Some(Limits { idle, tool, cancel, warm: WARM, park: PARK, ..Limits::default() });
        let launch = Some(Launch { limits, ..launch });
        let orders = Input::Orders(Orders { launch, turn: Some(turn), ..Orders::default() });
        let story = Self { machine: Machine::new(), now: 0, effects: Vec::new() };
        story.then([Input::Watched(true), orders, opened(reloadable), Input::Stored])
    }

    pub fn running() -> Self {
        Self::new(Policy::Ask, true)
    }

    pub fn then(mut self, inputs: impl IntoIterator<Item = Input>) -> Self {
        for input in inputs {
            self.apply(input);
        }
        self
    }

    pub fn apply(&mut self, input: Input) {
        self.effects.extend(self.machine.apply(self.now, input));
    }

    pub fn after(mut self, span: u64) -> Self {
        let end = self.now + span;
        while self.now < end {
            self.now = self.machine.deadline().min(end);
            self = self.then([Input::Tick]);
        }
        self
    }

    pub fn ending(&self) -> Option<(State, Cause)> {
        self.effects.iter().find_map(|effect| match effect {
            Effect::Journal(Fact::Ended(ended)) => {
                ended.outcome.as_ref().map(|outcome| (outcome.state(), outcome.cause()))
            }
            _ => None,
        })
    }

    /// What the transcript says of requests and questions, in order.
    pub fn requests(&self) -> Vec<ApprovalState> {
        let states = self.effects.iter().filter_map(|effect| match effect {
            Effect::Record { item: Item::Permission(request), .. } => Some(request.state()),
            _ => None,
        });
        states.collect()
    }

    pub fn did(&self, effect: Effect) -> bool {
        self.effects.contains(&effect)
    }
}

const COMPLETED: (State, Cause) = (State::Completed, Cause::Unspecified);
const INTERRUPTED: (State, Cause) = (State::Interrupted, Cause::User);

#[test]
fn the_outcome_follows_from_what_the_agent_did_and_who_stopped_it() {
    let user = || halt(1, None);
    let end = || finish(Stop::EndTurn);
    let open = || tool(ToolStatus::Running);
    let done = || tool(ToolStatus::Completed);
    let asks = || ask(1, "edit", &[]);
    let cancelled = || finish(Stop::Cancelled);
    let watchdog = halt(1, Some(Outcome::failed(Cause::IdleTimeout, "")));
    let cases = [
        (vec![end()], (State::Failed, Cause::NoOutput)),
        (vec![end(), say()], COMPLETED),
        (vec![user(), end()], INTERRUPTED),
        (vec![say(), user(), end()], COMPLETED),
        (vec![open(), user(), done(), end()], COMPLETED),
        (vec![open(), user(), tool(ToolStatus::Failed), end()], INTERRUPTED),
        (vec![user(), open(), end()], INTERRUPTED),
        (vec![say(), asks(), user(), end()], INTERRUPTED),
        (vec![say(), watchdog, end()], (State::Failed, Cause::IdleTimeout)),
        (vec![say(), cancelled()], (State::Failed, Cause::AgentError)),
        (vec![asks(), answer(1, "reject_once"), cancelled()], (State::Interrupted, Cause::Denied)),
    ];
    for (inputs, ending) in cases {
        let story = Story::running().then(inputs.clone()).after(1000).then([Input::TreeEmpty]);
        assert_eq!(story.ending(), Some(ending), "{inputs:?}");
    }
}

#[test]
fn an_ignored_cancel_climbs_to_kill_and_ends_with_the_tree() {
    let mut story = Story::running().then([halt(1, None)]);
    let term = Effect::Signal(Signal::Term);
    let kill = Effect::Signal(Signal::Kill);
    for (wait, effect) in [(10_000, Effect::CloseStdin), (1000, term), (2000, kill)] {
        story = story.after(wait - 1);
        assert!(!story.did(effect.clone()));
        story = story.after(1);
        assert!(story.did(effect));
    }
    story = story.then([say(), finish(Stop::EndTurn)]).after(MINUTE);
    assert_eq!(story.ending(), None);
    assert_eq!(story.then([Input::TreeEmpty]).ending(), Some(INTERRUPTED));
}

#[test]
fn an_adapter_that_cannot_reload_is_kept_if_it_answers_the_cancel() {
    let story = Story::new(Policy::Ask, false).then([halt(1, None), finish(Stop::Cancelled)]);
    assert!(story.did(Effect::KillTools) && story.ending().is_none());
    let story = story.then([Input::ToolsGone, Input::Watched(false)]).after(600 * MINUTE);
    assert_eq!((story.ending(), story.machine.phase()), (Some(INTERRUPTED), Phase::Idle));
}

#[test]
fn a_policy_never_answers_wider_than_once() {
    let all = &["allow_once", "allow_always", "reject_once", "reject_always"][..];
    let cases = [
        (Policy::All, "edit", all, Some(Some("allow_once"))),
        (Policy::All, "edit", &["allow_always"], None),
        (Policy::Reads, "search", all, Some(Some("allow_once"))),
        (Policy::Reads, "execute", all, None),
        (Policy::None, "read", all, Some(Some("reject_once"))),
        (Policy::None, "read", &["reject_always"], Some(None)),
    ];
    for (policy, kind, options, expected) in cases {
        let story = Story::new(policy, true).then([ask(1, kind, options)]);
        match expected {
            Some(kind) => {
                assert!(story.did(Effect::Answer { ask: AskId(1), choice: kind.map(Into::into) }));
            }
            None => assert_eq!(story.machine.health().pending_approvals, 1),
        }
    }
}

#[test]
fn alone_it_waits_for_a_person_for_ever_and_for_the_agent_its_longest_limit() {
    let story = Story::running().then([Input::Watched(false), ask(1, "edit", &["allow_once"])]);
    let story = story.after(3000 * MINUTE);
    assert_eq!((story.machine.health().elapsed, story.machine.health().silence), (0, 0));
    let story = story.then([answer(1, "allow_once")]).after(119 * MINUTE);
    assert!(!story.did(Effect::Cancel));
    let story = story.after(2 * MINUTE).then([Input::TreeEmpty]);
    assert_eq!(story.ending(), Some((State::Failed, Cause::IdleTimeout)));
}

#[test]
fn trailing_text_holds_nothing_and_later_work_holds_the_lane() {
    let story = Story::running().then([say(), finish(Stop::EndTurn)]).after(1999).then([say()]);
    assert_eq!(story.machine.phase(), Phase::Idle);
    let story = story.after(2).then([say()]).after(29_999);
    assert_eq!(story.machine.phase(), Phase::AfterTurn);
    let story = story.after(1).then([halt(1, None)]);
    assert_eq!(story.machine.phase(), Phase::Idle);
    let story = story.then([tool(ToolStatus::Running)]).after(5 * MINUTE).then([halt(1, None)]);
    assert!(story.did(Effect::CloseStdin) && !story.did(Effect::Cancel));
}

#[test]
fn an_idle_lane_pulses_at_its_warm_limit_whatever_the_wall_clock_does() {
    let mut story = Story::running().after(777).then([say(), finish(Stop::EndTurn)]);
    story.machine.epoch += 180 * MINUTE;
    let story = story.after(WARM - 1);
    let before = story.machine.health();
    let health = story.after(1).machine.health();
    assert_eq!((health.phase(), health.elapsed), (Phase::Idle, WARM));
    assert_eq!(health.pulse, before.pulse + 1);
}

#[test]
fn only_an_order_to_stop_makes_it_give_up_on_the_disk() {
    let full = || Input::StorageFailed("full".into());
    let story = Story::running().then([say(), finish(Stop::EndTurn), full()]).after(600 * MINUTE);
    assert!(!story.machine.gives_up_storing() && !story.did(Effect::CloseStdin));
    let story = story.then([halt(1, None)]).after(1000);
    assert!(story.machine.gives_up_storing() && story.did(Effect::CloseStdin));
}

#[test]
fn a_harness_that_rolls_failed_turns_back_has_history_only_once_one_completes() {
    for (stop, has_history) in [(Stop::EndTurn, true), (Stop::Cancelled, false)] {
        let gemini = Launch { dialect: "gemini".into(), ..Launch::default() };
        let story = Story::launched(gemini, true).then([say(), finish(stop), Input::TreeEmpty]);
        assert_eq!(story.did(Effect::Journal(Fact::Produced(1))), has_history);
    }
}

#[test]
fn a_turn_that_finds_its_session_opening_has_all_its_time_for_that() {
    let orders = |launch, turn| Input::Orders(Orders { launch, turn, ..Orders::default() });
    let story = Story { machine: Machine::new(), now: 0, effects: Vec::new() };
    let story = story.then([Input::Watched(true), orders(Some(Launch::default()), None)]);
    let story = story.after(4000);
    assert_eq!(story.machine.health().elapsed, 4000);
    let health = story.then([orders(None, turn(1, ""))]).after(500).machine.health();
    assert_eq!((health.phase(), health.turn, health.elapsed), (Phase::Opening, 1, 500));
}
