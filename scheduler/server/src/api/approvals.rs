//! Listing and answering approvals.

use lanes_proto::v1::{AnswerRequest, Approval, ListApprovalsRequest, ListApprovalsResponse};

use super::{Api, Call};
use crate::engine::Result;
use lanes_core::ApprovalId;
use lanes_core::refuse;

impl Api {
    pub(super) async fn list_approvals(
        &self,
        Call { caller, request, .. }: Call<ListApprovalsRequest>,
    ) -> Result<ListApprovalsResponse> {
        let read = self.engine.read(move |core| {
            let only = match request.task.as_str() {
                "" => core.reach(caller)?,
                name => Some(vec![core.resolve(caller, name)?]),
            };
            let pending = core.world.approvals.values().filter(|approval| approval.is_pending());
            let wanted = pending.filter(|approval| {
                only.as_ref().is_none_or(|only| only.contains(&approval.turn.task))
            });
            let approvals =
                wanted.map(|approval| Ok(approval.view(&*core.task(approval.turn.task)?)));
            Ok(ListApprovalsResponse { approvals: approvals.collect::<Result<_>>()? })
        });
        read.await
    }

    pub(super) async fn answer(
        &self,
        Call { caller, request, .. }: Call<AnswerRequest>,
    ) -> Result<Approval> {
        let answered = self.engine.change(move |core, now| {
            core.person(caller, "answer an approval")?;
            let task = core.resolve(caller, &request.task)?;
            let stored = request
                .id
                .parse()
                .ok()
                .map(|id| core.store.approval(ApprovalId(id)))
                .transpose()?;
            let Some(approval) = stored.flatten().filter(|approval| approval.turn.task == task)
            else {
                refuse!(
                    NotFound,
                    "{} has no approval `{}`; `lanes approvals` lists them",
                    request.task,
                    request.id
                )
            };
            let id = approval.id;
            core.world.approvals.load(id, approval);
            core.world.answer(id, request.decision(), &request.option, now)?;
            Ok(core.world.approvals[id].view(&core.world.tasks[task]))
        });
        answered.await
    }
}
