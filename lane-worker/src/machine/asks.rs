//! Permission requests: the policy, and those that wait for a person.

use lanes_proto::v1::{ApprovalState, Permission, Policy, ToolCall, entry::Item};
use lanes_proto::worker::{Answer, Asked, record::Fact};
use prost::Message;

use super::turn::Step;
use super::{AskId, Effect, Machine, Stage};

const ALLOW_ONCE: &str = "allow_once";
const ALLOW_ALWAYS: &str = "allow_always";
const REJECT_ONCE: &str = "reject_once";

const PENDING: usize = 64;
/// Bounds the journal against an agent that asks and withdraws without end.
const BYTES_A_TURN: usize = 16 << 20;
const LEAST_BYTES: usize = BYTES_A_TURN / 1000;

#[derive(Clone, Debug)]
pub(super) struct Pending {
    title: String,
    options: Vec<String>,
    bytes: usize,
}

impl Pending {
    fn offers(&self, kind: &'static str) -> Option<&'static str> {
        self.options.iter().any(|option| option == kind).then_some(kind)
    }
}

impl Machine {
    pub(super) fn asked(&mut self, ask: AskId, tool: ToolCall, options: Vec<String>) {
        let bytes = tool.encoded_len().max(LEAST_BYTES);
        let pending = Pending { title: tool.title.clone(), options: options.clone(), bytes };
        if self.last_seq == 0 {
            return self.effects.push(Effect::Answer { ask, option: None });
        }
        if !matches!(self.stage, Stage::Opening | Stage::Open) {
            return self.reply(ask, pending, None, ApprovalState::Expired, false);
        }
        self.act();
        self.go_on();
        self.progress();
        let allowed = match self.policy {
            Policy::All => true,
            Policy::Reads => matches!(tool.kind.as_str(), "read" | "search"),
            Policy::Ask | Policy::Unspecified | Policy::None => false,
        };
        if self.policy == Policy::None {
            let option = pending.offers(REJECT_ONCE);
            self.reply(ask, pending, option, ApprovalState::Denied, true);
        } else if allowed && pending.offers(ALLOW_ONCE).is_some() {
            self.reply(ask, pending, Some(ALLOW_ONCE), ApprovalState::Allowed, true);
        } else if self.asks.len() == PENDING || self.work.ask_bytes + bytes > BYTES_A_TURN {
            let limits = "64 waiting at once, or 1,000 unanswered in a turn";
            self.record(Item::Note(format!("A permission request passed the limit of {limits}.")));
            self.reply(ask, pending, None, ApprovalState::Expired, false);
        } else {
            self.work.ask_bytes += bytes;
            self.record_permission(pending.title.clone(), ApprovalState::Pending, false);
            self.asks.insert(ask, pending);
            let seq = self.speaking_turn();
            self.journal(Fact::Asked(Asked {
                ask: ask.0,
                seq,
                tool: Some(tool),
                options,
                ..Asked::default()
            }));
        }
    }

    /// Where the agent lacks the kind given, the answer is a narrower one, never a wider.
    pub(super) fn answer(&mut self, answer: &Answer) {
        let ask = AskId(answer.ask);
        let Some(pending) = self.asks.get(&ask) else { return };
        let once = pending.offers(ALLOW_ONCE);
        let (option, state) = match (answer.option.as_str(), once, pending.offers(ALLOW_ALWAYS)) {
            (ALLOW_ALWAYS, _, always @ Some(_)) => (always, ApprovalState::Allowed),
            (ALLOW_ALWAYS | ALLOW_ONCE, Some(_), _) => (once, ApprovalState::Allowed),
            _ => (pending.offers(REJECT_ONCE), ApprovalState::Denied),
        };
        self.work.ask_bytes = self.work.ask_bytes.saturating_sub(pending.bytes);
        self.resolve(ask, option, state);
    }

    pub(super) fn expire(&mut self, ask: AskId) {
        self.resolve(ask, None, ApprovalState::Expired);
    }

    pub(super) fn expire_asks(&mut self) {
        while let Some(&ask) = self.asks.keys().next() {
            self.expire(ask);
        }
    }

    fn resolve(&mut self, ask: AskId, option: Option<&'static str>, state: ApprovalState) {
        if let Some(pending) = self.asks.remove(&ask) {
            self.reply(ask, pending, option, state, false);
            self.journal(Fact::Resolved(ask.0));
            self.progress();
        }
    }

    fn reply(
        &mut self,
        ask: AskId,
        pending: Pending,
        option: Option<&'static str>,
        state: ApprovalState,
        by_policy: bool,
    ) {
        if let Some(turn) = &mut self.turn {
            turn.denied |= state == ApprovalState::Denied;
            if let Step::Halted { ask_cancelled, .. } = &mut turn.step {
                *ask_cancelled = true;
            }
        }
        self.record_permission(pending.title, state, by_policy);
        self.effects.push(Effect::Answer { ask, option });
    }

    fn record_permission(&mut self, title: String, state: ApprovalState, by_policy: bool) {
        self.record(Item::Permission(Permission {
            title,
            state: state.into(),
            by_policy,
            ..Permission::default()
        }));
    }
}
