//! Permission requests: the policy, and those that wait for a person.

use lanes_proto::v1::{ApprovalState, Choice, Permission, Policy, ToolCall, entry::Item};
use lanes_proto::worker::{Answer, Asked, record::Fact};
use prost::Message;

use super::state::{Pending, Stage, Step};
use super::{AskId, Effect, Kind, Machine};

const PENDING: usize = 64;
/// Bounds the journal against an agent that asks and withdraws without end.
const BYTES_A_TURN: usize = 16 << 20;
const LEAST_BYTES: usize = BYTES_A_TURN / 1000;

/// How a request is settled.
struct Reply {
    /// With none, the agent is told `cancelled`.
    choice: Option<Choice>,
    state: ApprovalState,
    by_policy: bool,
}

const EXPIRED: Reply = Reply { choice: None, state: ApprovalState::Expired, by_policy: false };

impl Reply {
    fn choosing(choice: Option<&Choice>) -> Self {
        let allows = choice.and_then(Kind::of).is_some_and(Kind::allows);
        let state = if allows { ApprovalState::Allowed } else { ApprovalState::Denied };
        Self { choice: choice.cloned(), state, by_policy: false }
    }
}

/// The choice of this kind that need not be named.
fn plain(choices: &[Choice], kind: Kind) -> Option<&Choice> {
    choices.iter().find(|choice| Kind::of(choice) == Some(kind) && !choice.by_name_only)
}

/// `None` leaves the request to a person.
fn by_policy(policy: Policy, tool: &ToolCall, choices: &[Choice]) -> Option<Reply> {
    let reads = matches!(tool.kind.as_str(), "read" | "search");
    let choice = match policy {
        Policy::None => plain(choices, Kind::RejectOnce),
        Policy::All => Some(plain(choices, Kind::AllowOnce)?),
        Policy::Reads if reads => Some(plain(choices, Kind::AllowOnce)?),
        Policy::Reads | Policy::Ask | Policy::Unspecified => return None,
    };
    Some(Reply { by_policy: true, ..Reply::choosing(choice) })
}

impl Machine {
    pub(super) fn asked(&mut self, ask: AskId, tool: ToolCall, choices: Vec<Choice>) {
        let title = tool.title.clone();
        if self.last_seq == 0 {
            return self.effects.push(Effect::Answer { ask, choice: None });
        }
        if !matches!(self.stage, Stage::Opening | Stage::Open) {
            return self.reply(ask, title, EXPIRED);
        }
        self.act();
        self.go_on();
        self.progress();
        if let Some(reply) = by_policy(self.policy, &tool, &choices) {
            return self.reply(ask, title, reply);
        }
        let offered = |kind: &Kind| choices.iter().any(|choice| Kind::of(choice) == Some(*kind));
        let options = Kind::ALL.into_iter().filter(offered).map(|kind| kind.word().to_owned());
        let asked = Asked {
            question: None,
            ask: ask.0,
            seq: self.speaking_turn(),
            tool: Some(tool),
            options: options.collect(),
            choices: choices.clone(),
        };
        let bytes = asked.encoded_len().max(LEAST_BYTES);
        if self.asks.len() == PENDING || self.work.ask_bytes + bytes > BYTES_A_TURN {
            let limits = "64 waiting at once, or 1,000 unanswered in a turn";
            self.record(Item::Note(format!("A permission request passed the limit of {limits}.")));
            return self.reply(ask, title, EXPIRED);
        }
        self.work.ask_bytes += bytes;
        let state = ApprovalState::Pending.into();
        let pending = Permission { title: title.clone(), state, ..Permission::default() };
        self.record(Item::Permission(pending));
        self.asks.insert(ask, Pending { title, choices, bytes });
        self.journal(Fact::Asked(asked));
    }

    /// An answer that names no choice gets the plain one of its kind, or else a narrower one.
    pub(super) fn answer(&mut self, answer: &Answer) {
        let ask = AskId(answer.ask);
        let Some(Pending { choices, bytes, .. }) = self.asks.get(&ask) else { return };
        let named = choices.iter().find(|choice| choice.id == answer.choice);
        let widest_first: &[Kind] = match Kind::named(&answer.option) {
            Some(Kind::AllowAlways) => &[Kind::AllowAlways, Kind::AllowOnce, Kind::RejectOnce],
            Some(Kind::AllowOnce) => &[Kind::AllowOnce, Kind::RejectOnce],
            _ => &[Kind::RejectOnce],
        };
        let choice = named.or_else(|| widest_first.iter().find_map(|&kind| plain(choices, kind)));
        let reply = Reply::choosing(choice);
        self.work.ask_bytes = self.work.ask_bytes.saturating_sub(*bytes);
        self.resolve(ask, reply);
    }

    pub(super) fn expire(&mut self, ask: AskId) {
        self.resolve(ask, EXPIRED);
    }

    pub(super) fn expire_asks(&mut self) {
        while let Some(&ask) = self.asks.keys().next() {
            self.expire(ask);
        }
    }

    fn resolve(&mut self, ask: AskId, reply: Reply) {
        if let Some(pending) = self.asks.remove(&ask) {
            self.reply(ask, pending.title, reply);
            self.journal(Fact::Resolved(ask.0));
            self.progress();
        }
    }

    fn reply(&mut self, ask: AskId, title: String, Reply { choice, state, by_policy }: Reply) {
        if let Some(turn) = &mut self.turn {
            turn.denied |= state == ApprovalState::Denied;
            if let Step::Halted { ask_cancelled, .. } = &mut turn.step {
                *ask_cancelled = true;
            }
        }
        let chosen = choice.as_ref().map(|choice| choice.name.clone()).unwrap_or_default();
        self.record(Item::Permission(Permission {
            question: false,
            title,
            state: state.into(),
            by_policy,
            chosen,
        }));
        self.effects.push(Effect::Answer { ask, choice: choice.map(|choice| choice.id) });
    }
}
