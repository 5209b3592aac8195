//! Questions. They wait as approvals do, but no policy answers one.

use lane_harnesses::wire::{MESSAGE_BYTES, cut};
use lanes_proto::v1::{ApprovalState, Permission, Question, ToolCall, entry::Item};
use lanes_proto::worker::{Answer, Asked};

use super::{AskId, Effect, Machine};

impl Machine {
    pub(super) fn questioned(&mut self, ask: AskId, question: Question) {
        let tool = ToolCall { title: question.message.clone(), ..ToolCall::default() };
        let asked =
            Asked { ask: ask.0, tool: Some(tool), question: Some(question), ..Asked::default() };
        if !self.takes_request(&asked) {
            return;
        }
        if self.skips_questions {
            let skipped = Permission { by_policy: true, ..entry(&asked, ApprovalState::Skipped) };
            self.record(Item::Permission(skipped));
            return self.effects.push(Effect::Fill { ask, filled: None });
        }
        self.leave_to_a_person(asked);
    }

    pub(super) fn answer_question(&mut self, asked: &Asked, question: &Question, answer: &Answer) {
        let filled = (!answer.skip).then(|| answer.filled.clone());
        let entry = match &filled {
            Some(filled) => Permission {
                chosen: cut(&question.said(filled), MESSAGE_BYTES),
                ..entry(asked, ApprovalState::Answered)
            },
            None => entry(asked, ApprovalState::Skipped),
        };
        self.record(Item::Permission(entry));
        self.effects.push(Effect::Fill { ask: AskId(asked.ask), filled });
    }
}

/// How the transcript shows a request of either kind.
pub(super) fn entry(asked: &Asked, state: ApprovalState) -> Permission {
    Permission {
        title: asked.tool.as_ref().map(|tool| tool.title.clone()).unwrap_or_default(),
        state: state.into(),
        question: asked.question.is_some(),
        ..Permission::default()
    }
}
