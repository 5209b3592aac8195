//! Listing and answering approvals and questions.

use lanes_core::{ApprovalId, ApprovalState, Decision, Event, History, Refusal, Verb};
use lanes_proto::v1::{AnswerRequest, Approval, ListApprovalsRequest, ListApprovalsResponse};

use super::{Api, Call};
use crate::engine::Reader;
use crate::error::{Result, reject};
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
        caller.must_be_person("answer an approval or a question")?;
        let task = self.resolve(caller, &request.task).await?;
        let unknown =
            Refusal::NoSuchApproval { task: request.task.clone(), id: request.id.clone() };
        let approval = ApprovalId(request.id.parse().map_err(|_| unknown.clone())?);
        let decision = request.decision().into();
        let AnswerRequest { option, filled, skip, .. } = request;
        let decides = decision != Decision::Unspecified || !option.is_empty();
        let answer = match (decides, skip, filled.is_empty()) {
            (true, false, true) => Verb::Answer { task, approval, decision, option },
            (false, false, _) => Verb::FillIn { task, approval, filled: Some(filled) },
            (false, true, true) => Verb::FillIn { task, approval, filled: None },
            _ => reject!(InvalidArgument, "give a decision, or values, or skip; not two of them"),
        };
        self.engine.call(caller, answer).await?;
        let answered = move |reader: &Reader, _: &[Event]| {
            // A secret is not stored, so it is acknowledged only once the worker has it.
            if reader.world.approvals.get(&approval).is_some_and(|it| it.was_given_secret()) {
                return Ok(None);
            }
            let answered = reader.store.approval(approval)?.ok_or(unknown.clone())?;
            if answered.state == ApprovalState::Expired {
                return Err(Refusal::AlreadyAnswered(approval, answered.state).into());
            }
            Ok(Some(view::approval(&*reader.records().task(task)?, &answered)))
        };
        self.while_serving(self.engine.listen(answered).await?).await
    }
}
