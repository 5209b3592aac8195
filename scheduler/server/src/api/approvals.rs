//! Listing and answering approvals.

use lanes_core::{ApprovalId, History, Refusal, Verb};
use lanes_proto::v1::{AnswerRequest, Approval, ListApprovalsRequest, ListApprovalsResponse};

use super::{Api, Call};
use crate::error::Result;
use crate::view;

impl Api {
    pub(super) async fn list_approvals(
        &self,
        Call { caller, request, .. }: Call<ListApprovalsRequest>,
    ) -> Result<ListApprovalsResponse> {
        let read = self.engine.read(move |reader| {
            let records = reader.records();
            let only = match request.task.as_str() {
                "" => records.reach(caller)?,
                name => Some(vec![records.resolve(caller, name)?]),
            };
            let wanted = reader.world.approvals.values().filter(|approval| {
                let is_meant = only.as_ref().is_none_or(|only| only.contains(&approval.turn.task));
                approval.is_pending() && is_meant
            });
            let views = wanted.map(|it| Ok(view::approval(&*records.task(it.turn.task)?, it)));
            Ok(ListApprovalsResponse { approvals: views.collect::<Result<_>>()? })
        });
        read.await
    }

    pub(super) async fn answer(
        &self,
        Call { caller, request, .. }: Call<AnswerRequest>,
    ) -> Result<Approval> {
        caller.must_be_person("answer an approval")?;
        let task = self.resolve(caller, &request.task).await?;
        let unknown =
            Refusal::NoSuchApproval { task: request.task.clone(), id: request.id.clone() };
        let approval = ApprovalId(request.id.parse().map_err(|_| unknown.clone())?);
        let decision = request.decision().into();
        let answer = Verb::Answer { task, approval, decision, option: request.option };
        self.engine.call(caller, answer).await?;
        let read = self.engine.read(move |reader| {
            let answered = reader.store.approval(approval)?.ok_or(unknown)?;
            Ok(view::approval(&*reader.records().task(task)?, &answered))
        });
        read.await
    }
}
