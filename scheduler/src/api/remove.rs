//! `Remove` and `Prune`.

use lanes_proto::v1::{PruneRequest, RemoveRequest, RemoveResponse};

use super::{Api, Call, request};
use crate::engine::{Error, Result, now};
use crate::model::{Millis, Task, TaskId};
use crate::refuse;
use crate::store::Position;

const DEFAULT_AGE: u64 = 30 * 24 * 60 * 60 * 1000;

impl Api {
    pub(super) async fn remove(
        &self,
        Call { caller, request, .. }: Call<RemoveRequest>,
    ) -> Result<RemoveResponse> {
        let id = self.engine.read(move |core| core.resolve(caller, &request.task)).await?;
        let tree = self.removable(id, request.force).await?;
        Ok(RemoveResponse { removed: self.delete(tree).await?, kept: Vec::new() })
    }

    pub(super) async fn prune(
        &self,
        Call { caller, request, .. }: Call<PruneRequest>,
    ) -> Result<RemoveResponse> {
        self.engine.read(move |core| core.person(caller, "prune")).await?;
        let age = request::duration(request.older_than, "older_than")?.unwrap_or(DEFAULT_AGE);
        let mut position = Position::settled_before(Millis(now().0.saturating_sub(age) + 1));
        let mut response = RemoveResponse::default();
        loop {
            let page =
                self.engine.read(move |core| Ok(core.store.tasks_below(position, 100)?)).await?;
            let Some(last) = page.last() else { return Ok(response) };
            position = last.into();
            // Children go with their root.
            for root in page.iter().filter(|task| task.spec.parent.is_none()) {
                let removed = match self.removable(root.id, request.force).await {
                    Ok(tree) if request.dry_run => {
                        Ok(tree.into_iter().map(|task| task.spec.name).collect())
                    }
                    Ok(tree) => self.delete(tree).await,
                    Err(error) => Err(error),
                };
                match removed {
                    Ok(names) => response.removed.extend(names),
                    Err(Error::Refused(refusal)) => response.kept.push(refusal.message),
                    Err(error) => return Err(error),
                }
            }
        }
    }

    /// A task and its descendants, children first, if removing them loses no work.
    async fn removable(&self, id: TaskId, force: bool) -> Result<Vec<Task>> {
        let checked = self.engine.read(move |core| {
            let tree: Vec<_> = core.load_tree(id)?.into_iter().map(|id| core.world.tasks[id].clone()).collect();
            for task in tree.iter().rev() {
                let name = task.name();
                if !task.settled {
                    refuse!(WrongState, "{name} has not settled; `lanes wait {name}`, or end it with `lanes interrupt {name}` or `lanes cancel {name}`");
                }
                if !force && core.world.turns_of(task.id).next().is_some() {
                    refuse!(WrongState, "{name} has held turns; `lanes resume {name}` runs them, and --force discards them");
                }
            }
            Ok(tree)
        });
        checked.await
    }

    /// Returns their names.
    async fn delete(&self, tree: Vec<Task>) -> Result<Vec<String>> {
        let ids: Vec<_> = tree.iter().map(|task| task.id).collect();
        let (closing, removing) = (ids.clone(), ids.clone());
        self.engine
            .change(move |core, _| {
                closing
                    .into_iter()
                    .try_for_each(|id| core.load(id).and_then(|()| Ok(core.world.close(id)?)))
            })
            .await?;
        self.until_laneless(ids).await?;
        self.engine
            .change(move |core, _| {
                removing
                    .into_iter()
                    .try_for_each(|id| core.load(id).and_then(|()| Ok(core.world.remove(id)?)))
            })
            .await?;
        Ok(tree.into_iter().map(|task| task.spec.name).collect())
    }
}
