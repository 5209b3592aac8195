//! Permission requests: the policy, and those that wait for a person.

use lanes_proto::v1::{ApprovalState, Choice, Permission, Policy, ToolCall, entry::Item};
use lanes_proto::worker::{Answer, Asked, record::Fact};
use prost::Message;

use super::questions::entry;
use super::state::{Stage, Step};
use super::{AskId, Effect, Kind, Machine, allowances};

const PENDING: usize = 64;
/// Bounds the journal against an agent that asks and withdraws without end.
const BYTES_A_TURN: usize = 16 << 20;
const LEAST_BYTES: usize = BYTES_A_TURN / 1000;

/// The choice of this kind that need not be named.
fn plain(choices: &[Choice], kind: Kind) -> Option<&Choice> {
    choices.iter().find(|choice| Kind::of(choice) == Some(kind) && !choice.by_name_only)
}

/// `None` leaves the request to a person. With no choice, the agent is told `cancelled`.
fn by_policy<'a>(
    policy: Policy,
    tool: &ToolCall,
    choices: &'a [Choice],
) -> Option<Option<&'a Choice>> {
    let reads = matches!(tool.kind.as_str(), "read" | "search");
    match policy {
        Policy::None => Some(plain(choices, Kind::RejectOnce)),
        Policy::All => plain(choices, Kind::AllowOnce).map(Some),
        Policy::Reads if reads => plain(choices, Kind::AllowOnce).map(Some),
        Policy::Reads | Policy::Ask | Policy::Unspecified => None,
    }
}

/// An answer that names no choice gets the plain one of its kind, or else a narrower one.
fn by_person<'a>(answer: &Answer, choices: &'a [Choice]) -> Option<&'a Choice> {
    let named = choices.iter().find(|choice| choice.id == answer.choice);
    let widest_first: &[Kind] = match Kind::named(&answer.option) {
        Some(Kind::AllowAlways) => &[Kind::AllowAlways, Kind::AllowOnce, Kind::RejectOnce],
        Some(Kind::AllowOnce) => &[Kind::AllowOnce, Kind::RejectOnce],
        _ => &[Kind::RejectOnce],
    };
    named.or_else(|| widest_first.iter().find_map(|&kind| plain(choices, kind)))
}

/// What a request takes in the journal.
fn bytes(asked: &Asked) -> usize {
    asked.encoded_len().max(LEAST_BYTES)
}

#[derive(PartialEq)]
enum Chooser {
    Person,
    Policy,
}

impl Machine {
    pub(super) fn asked(&mut self, ask: AskId, tool: ToolCall, choices: Vec<Choice>) {
        let offered = |kind: &Kind| choices.iter().any(|choice| Kind::of(choice) == Some(*kind));
        let options = Kind::ALL.into_iter().filter(offered).map(|kind| kind.word().to_owned());
        let asked = Asked {
            ask: ask.0,
            tool: Some(tool.clone()),
            options: options.collect(),
            choices: choices.clone(),
            ..Asked::default()
        };
        if !self.takes_request(&asked) {
            return;
        }
        if let Some(choice) = allowances::take(&mut self.work.allowances, &tool, &choices) {
            self.choose(&asked, Some(choice), Chooser::Person);
        } else if let Some(choice) = by_policy(self.policy, &tool, &choices) {
            self.choose(&asked, choice, Chooser::Policy);
        } else {
            self.leave_to_a_person(asked);
        }
    }

    /// Cancels a request that comes while the lane stops. One that comes before any turn also ends
    /// the lane, so that the turn's own adapter asks again, where a person can answer.
    pub(super) fn takes_request(&mut self, asked: &Asked) -> bool {
        if self.last_seq == 0 {
            self.effects.push(Effect::Answer { ask: AskId(asked.ask), choice: None });
            self.tear_down();
            return false;
        }
        if !matches!(self.stage, Stage::Opening | Stage::Open) {
            self.cancel_request(asked, ApprovalState::Expired);
            return false;
        }
        self.act();
        self.go_on();
        self.progress();
        true
    }

    pub(super) fn leave_to_a_person(&mut self, asked: Asked) {
        let asked = Asked { seq: self.speaking_turn(), ..asked };
        if self.asks.len() == PENDING || self.work.ask_bytes + bytes(&asked) > BYTES_A_TURN {
            let limits = "64 waiting at once, or 1,000 unanswered in a turn";
            let what = if asked.question.is_some() { "question" } else { "permission request" };
            self.record(Item::Note(format!("A {what} passed the limit of {limits}.")));
            return self.cancel_request(&asked, ApprovalState::Expired);
        }
        self.work.ask_bytes += bytes(&asked);
        self.record(Item::Permission(entry(&asked, ApprovalState::Pending)));
        self.asks.insert(AskId(asked.ask), asked.clone());
        self.journal(Fact::Asked(asked));
    }

    pub(super) fn answer(&mut self, answer: &Answer) {
        let Some(asked) = self.asks.remove(&AskId(answer.ask)) else { return };
        self.work.ask_bytes = self.work.ask_bytes.saturating_sub(bytes(&asked));
        match &asked.question {
            Some(question) => self.answer_question(&asked, question, answer),
            None => self.choose(&asked, by_person(answer, &asked.choices), Chooser::Person),
        }
        self.resolved(&asked);
    }

    pub(super) fn withdrawn(&mut self, ask: AskId) {
        if let Some(asked) = self.asks.remove(&ask) {
            self.cancel_request(&asked, ApprovalState::Expired);
            self.resolved(&asked);
        }
    }

    pub(super) fn close_asks(&mut self, state: ApprovalState) {
        for asked in std::mem::take(&mut self.asks).into_values() {
            self.cancel_request(&asked, state);
            self.resolved(&asked);
        }
    }

    fn resolved(&mut self, asked: &Asked) {
        self.journal(Fact::Resolved(asked.ask));
        self.progress();
    }

    fn choose(&mut self, asked: &Asked, choice: Option<&Choice>, chooser: Chooser) {
        let allows = choice.and_then(Kind::of).is_some_and(Kind::allows);
        let state = if allows { ApprovalState::Allowed } else { ApprovalState::Denied };
        if let Some(turn) = &mut self.turn {
            turn.denied |= !allows;
        }
        self.record(Item::Permission(Permission {
            by_policy: chooser == Chooser::Policy,
            chosen: choice.map(|choice| choice.name.clone()).unwrap_or_default(),
            ..entry(asked, state)
        }));
        let choice = choice.map(|choice| choice.id.clone());
        self.effects.push(Effect::Answer { ask: AskId(asked.ask), choice });
    }

    fn cancel_request(&mut self, asked: &Asked, state: ApprovalState) {
        if let Some(Step::Halted { ask_cancelled, .. }) = self.step() {
            *ask_cancelled = true;
        }
        self.record(Item::Permission(entry(asked, state)));
        self.effects.push(Effect::Answer { ask: AskId(asked.ask), choice: None });
    }
}
