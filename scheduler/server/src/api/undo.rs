//! `Undo`.

use lanes_core::{ChoreKind, Event, Product, Undone, Verb};
use lanes_proto::v1::{UndoRequest, UndoResponse};

use super::{Api, Call, request};
use crate::engine::Reader;
use crate::error::{Result, reject};

impl Api {
    pub(super) async fn undo(
        &self,
        Call { caller, request, .. }: Call<UndoRequest>,
    ) -> Result<UndoResponse> {
        let UndoRequest { task, to, environment } = request;
        let environment = request::environment(environment)?;
        let task = self.resolve(caller, &task).await?;
        let ended = move |_: &Reader, events: &[Event]| {
            Ok(events
                .iter()
                .find_map(|event| event.product_of(task.chore(ChoreKind::Undo)))
                .cloned())
        };
        let ended = self.engine.listen(ended).await?;
        let verb = Verb::Undo { task, to, environment: self.reference(task, &environment).await? };
        self.engine.call_with(caller, verb, environment).await?;
        let (to, files, remarks) = match self.while_serving(ended).await? {
            Ok(Product::Undone(Undone { to, restored, remarks, .. })) => (to, restored, remarks),
            Ok(other) => reject!(Internal, "an undo came to {other:?}"),
            Err(why) => reject!(FailedPrecondition, "{why}"),
        };
        Ok(UndoResponse { task: Some(self.view_task(task).await?), to, files, remarks })
    }
}
