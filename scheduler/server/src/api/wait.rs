//! `Wait`.

use std::collections::BTreeSet;
use std::time::Duration;

use lanes_core::{Attention, Event, TaskId, World};
use lanes_proto::v1::{WaitRequest, WaitResponse};

use super::{Api, Call, request};
use crate::engine::Reader;
use crate::error::{Result, reject};

impl Api {
    pub(super) async fn wait(
        &self,
        Call { caller, request, .. }: Call<WaitRequest>,
    ) -> Result<WaitResponse> {
        let WaitRequest { tasks, any, timeout, attention } = request;
        let timeout = request::duration(timeout, "timeout")?;
        if tasks.is_empty() {
            reject!(InvalidArgument, "name a task to wait for");
        }
        let named = self.engine.read(move |reader| {
            let records = reader.records();
            let ids = tasks.iter().map(|name| records.resolve(caller, name));
            let wish = Wish { ids: ids.collect::<Result<_, _>>()?, any, attention };
            if !Waiter::new(reader, wish.clone()).is_over(reader.world) {
                wish.ids.iter().try_for_each(|&id| records.may_wait(caller, id))?;
            }
            Ok(wish)
        });
        let wish = named.await?;
        let (wanted, mut waiter) = (wish.clone(), None);
        let settled = self.engine.listen(move |reader, events| {
            let waiter = waiter.get_or_insert_with(|| Waiter::new(reader, wanted.clone()));
            events.iter().filter_map(Event::task).for_each(|id| waiter.look_at(reader, id));
            waiter.is_over(reader.world).then(|| waiter.answer(reader)).transpose()
        });
        let limit = timeout.map_or(Duration::MAX, Duration::from_millis);
        match tokio::time::timeout(limit, self.while_serving(settled.await?)).await {
            Ok(response) => response,
            Err(_) => self.engine.read(move |it| Waiter::new(it, wish).answer(it)).await,
        }
    }
}

#[derive(Clone)]
struct Wish {
    ids: Vec<TaskId>,
    any: bool,
    attention: bool,
}

/// Follows which of some tasks have settled or need a person, at the cost of those that change.
struct Waiter {
    wish: Wish,
    all: BTreeSet<TaskId>,
    unsettled: BTreeSet<TaskId>,
    in_need: BTreeSet<TaskId>,
}

impl Waiter {
    fn new(reader: &Reader, wish: Wish) -> Self {
        let all = BTreeSet::from_iter(wish.ids.iter().copied());
        let mut waiter =
            Self { wish, all: all.clone(), unsettled: BTreeSet::new(), in_need: BTreeSet::new() };
        all.into_iter().for_each(|id| waiter.look_at(reader, id));
        waiter
    }

    fn look_at(&mut self, reader: &Reader, id: TaskId) {
        if !self.all.contains(&id) {
            return;
        }
        let put =
            |set: &mut BTreeSet<_>, is_in| if is_in { set.insert(id) } else { set.remove(&id) };
        put(&mut self.unsettled, !reader.world.is_settled(id));
        let needs =
            || reader.records().task(id).is_ok_and(|it| it.attention != Attention::Unspecified);
        put(&mut self.in_need, self.wish.attention && needs());
    }

    /// Of a descendant only a request counts: its other troubles go to its parent.
    fn in_need(&self, world: &World) -> BTreeSet<TaskId> {
        let requests = world.approvals.values().filter(|it| self.wish.attention && it.is_pending());
        let is_ours = |id: &TaskId| world.lineage(*id).any(|task| self.all.contains(&task.id));
        requests.map(|it| it.turn.task).filter(is_ours).chain(self.in_need.clone()).collect()
    }

    fn is_over(&self, world: &World) -> bool {
        let most = if self.wish.any { self.all.len() - 1 } else { 0 };
        self.unsettled.len() <= most || !self.in_need(world).is_empty()
    }

    fn answer(&self, reader: &Reader) -> Result<WaitResponse> {
        Ok(WaitResponse {
            timed_out: !self.is_over(reader.world),
            tasks: reader.view_tasks(&self.wish.ids)?,
            in_need: reader.view_tasks(&Vec::from_iter(self.in_need(reader.world)))?,
        })
    }
}
