//! Asking a person, and taking the answer.

use lanes_proto::naming;

use crate::refusal::Refusal;
use crate::rows::*;
use crate::world::World;

impl World {
    pub(crate) fn ask(
        &mut self,
        turn: TurnKey,
        kind: AskKind,
        tool: Tool,
        choices: Vec<Choice>,
    ) -> ApprovalId {
        self.counters.approval += 1;
        let id = ApprovalId(self.counters.approval);
        let approval = Approval {
            id,
            turn,
            kind,
            tool,
            choices,
            state: ApprovalState::Pending,
            decision: Decision::Unspecified,
            chosen: None,
            created: self.now.wall,
            question: None,
            filled: Vec::new(),
            secrets: Secrets::default(),
        };
        self.approvals.insert(id, approval);
        // One request may take another's place, and the task must not look the same for that.
        let task = self.tasks.edit(turn.task);
        task.updated = self.now.wall.max(task.updated + 1);
        id
    }

    /// To repeat an answer is harmless, and to change it is refused.
    pub(crate) fn answer(
        &mut self,
        id: ApprovalId,
        decision: Decision,
        option: &str,
    ) -> Result<(), Refusal> {
        let approval = &self.approvals[id];
        if approval.question.is_some() {
            return match (decision, option) {
                (Decision::Deny, "") => self.fill_in(id, None),
                _ => Err(Refusal::IsQuestion(self.tasks[approval.turn.task].name().to_owned(), id)),
            };
        }
        let chosen = match option {
            "" => approval.choice_for(decision),
            option => approval.choice_named(option).map(Some),
        };
        if !approval.is_pending() {
            let was_answered = approval.state != ApprovalState::Expired;
            return match chosen {
                Ok(chosen) if was_answered && chosen == approval.chosen => Ok(()),
                _ => Err(Refusal::AlreadyAnswered(id, approval.state)),
            };
        }
        let chosen = chosen?;
        let decision = chosen.as_ref().map_or(Decision::Deny, Choice::decision);
        let approval = self.approvals.edit(id);
        approval.chosen = chosen;
        approval.decision = decision;
        approval.state = match decision {
            Decision::Deny => ApprovalState::Denied,
            _ => ApprovalState::Allowed,
        };
        match (approval.kind, decision) {
            (AskKind::Permission { .. }, _) => {}
            (AskKind::Parked, _) => self.keep_answer(id),
            (AskKind::Gate(turn), Decision::Deny) => {
                let denied = Outcome::new(State::Cancelled, Cause::Denied, "A person denied it");
                self.end_turn(turn, denied);
            }
            (AskKind::Gate(turn), _) => self.turns.edit(turn).stage = Stage::Queued,
        }
        Ok(())
    }
}

impl Approval {
    fn names(&self) -> Vec<String> {
        self.choices.iter().map(|choice| choice.name.clone()).collect()
    }

    fn choice_named(&self, option: &str) -> Result<Choice, Refusal> {
        let place = naming::place_of(&self.choices, option, |choice| [&choice.id, &choice.name]);
        place.map(|place| self.choices[place].clone()).ok_or_else(|| Refusal::NoSuchChoice {
            id: self.id,
            asked: option.to_owned(),
            choices: self.names(),
        })
    }

    /// The choice that a bare decision stands for. Any request can be denied, with or without one.
    fn choice_for(&self, decision: Decision) -> Result<Option<Choice>, Refusal> {
        let plain = |decision: Decision| {
            let mut choices = self.choices.iter();
            choices.find(|choice| choice.kind == decision.kind() && !choice.by_name_only).cloned()
        };
        let allowing = match decision {
            Decision::Unspecified => return Err(Refusal::NoDecision),
            Decision::Deny => return Ok(plain(decision)),
            Decision::Allow => plain(decision),
            // Narrower than what was given is always safe.
            Decision::AllowAlways => plain(decision).or_else(|| plain(Decision::Allow)),
        };
        if allowing.is_some() {
            Ok(allowing)
        } else if self.choices.iter().any(|choice| choice.by_name_only) {
            Err(Refusal::MustChooseByName { id: self.id, choices: self.names() })
        } else {
            let offers_always = plain(Decision::AllowAlways).is_some();
            Err(Refusal::CannotAllowOnce { id: self.id, offers_always })
        }
    }
}
