//! Answering an agent's question. A secret is kept in memory only, until the worker has it.

use lanes_proto::v1;

use crate::refusal::Refusal;
use crate::rows::*;
use crate::world::World;

impl World {
    /// With no answer, it is skipped. To repeat an answer is harmless, and to change it is refused.
    pub(crate) fn fill_in(
        &mut self,
        id: ApprovalId,
        given: Option<Vec<v1::Filled>>,
    ) -> Result<(), Refusal> {
        let approval = &self.approvals[id];
        let form = v1::Question::from(approval.question.clone().ok_or(Refusal::NoQuestion(id))?);
        let state = if given.is_some() { ApprovalState::Answered } else { ApprovalState::Skipped };
        let checked = given.map_or(Ok(Vec::new()), |given| form.check(&given));
        let is_secret = |it: &Filled| form.fields.iter().any(|f| f.secret && f.name == it.field);
        let parted = checked.map(|answer| {
            let mut filled: Vec<Filled> = convert(answer);
            let secrets = filled.iter().filter(|it| is_secret(it)).cloned().collect();
            filled.iter_mut().filter(|it| is_secret(it)).for_each(|it| it.values.clear());
            (filled, secrets)
        });
        if !approval.is_pending() {
            return match parted {
                Ok((filled, _)) if approval.state == state && approval.filled == filled => Ok(()),
                _ => Err(Refusal::AlreadyAnswered(id, approval.state)),
            };
        }
        let (filled, secrets) = parted.map_err(|why| Refusal::DoesNotFit(id, why))?;
        let approval = self.approvals.edit(id);
        (approval.state, approval.filled, approval.secrets) = (state, filled, Secrets(secrets));
        if approval.kind == AskKind::Parked {
            self.keep_answer(id);
        }
        Ok(())
    }

    /// The secrets that no worker had taken went with the last scheduler, and are asked for again.
    pub(crate) fn ask_again_for_secrets(&mut self) {
        let lost = self.approvals.values().filter(|it| it.is_live() && it.has_lost_secret());
        for id in lost.map(|approval| approval.id).collect::<Vec<_>>() {
            self.approvals.edit(id).state = ApprovalState::Pending;
        }
    }

    /// The lane has been heard since, and has not had them.
    pub(crate) fn forget_lost_answers(&mut self, lane: LaneId) {
        let is_lost =
            |it: &&Approval| it.lane() == Some(lane) && it.is_pending() && it.was_given_secret();
        for id in Vec::from_iter(self.approvals.values().filter(is_lost).map(|it| it.id)) {
            self.approvals.edit(id).filled.clear();
        }
    }

    /// The worker has no more use for an answer. If a secret was on its way, it had arrived.
    pub(crate) fn resolve(&mut self, request: AskKind) {
        let given = self.approvals.values().find(|it| it.kind == request && it.was_given_secret());
        if let Some(id) = given.map(|approval| approval.id) {
            let approval = self.approvals.edit(id);
            (approval.state, approval.secrets) = (ApprovalState::Answered, Secrets::default());
        }
        self.expire_approvals(|approval| approval.kind == request);
    }
}
