//! What a task changed in its checkout.

use std::collections::BTreeSet;
use std::path::Path;

use lanes_core::{Baseline, Millis, Task, TaskId};
use lanes_git::Git;
use lanes_proto::v1::{Diff, Environment, TaskRequest};

use super::{Api, Call, request};
use crate::chores::git;
use crate::engine::Reader;
use crate::error::{Result, reject};

impl Api {
    pub(super) async fn get_diff(
        &self,
        Call { caller, request, .. }: Call<TaskRequest>,
    ) -> Result<Diff> {
        let environment = request::environment(request.environment)?;
        let id = self.resolve(caller, &request.task).await?;
        let task = self.task(id).await?;
        let name = task.name();
        let Some(root) = task.spec.root.clone() else {
            reject!(
                FailedPrecondition,
                "{name} works outside any git checkout, so it has no diff; `lanes log {name}` shows the edits that its agent reported"
            );
        };
        let since = match &task.baseline {
            Some(Baseline::Taken(time) | Baseline::InRepository(time)) => *time,
            Some(Baseline::Failed(why)) => reject!(
                FailedPrecondition,
                "{name} has no diff, because its checkout could not be recorded when it started: {why}"
            ),
            None => {
                let remarks = vec![format!("{name} has not started.")];
                return Ok(Diff { remarks, ..Diff::default() });
            }
        };
        let checkout = root.clone();
        if !self.on_disk(move || Ok(Path::new(&checkout).exists())).await? {
            reject!(FailedPrecondition, "{root}, where {name} worked, no longer exists");
        }
        let git = self.git_for(&task, environment).await?;
        let diff = async { Ok(self.snapshots.diff(&git, &root, &id.to_string(), None).await?) };
        let lanes_git::Diff { patch, raw_patch, truncated, remarks } =
            self.while_serving(diff).await?;
        // Asked afterwards, so that nobody whose edits the patch holds is missed.
        let others = self.engine.read(move |reader| others(reader, id, &root, since)).await?;
        Ok(Diff { patch, raw_patch, others, truncated, remarks, files: Vec::new() })
    }

    /// The task's git, once a baseline that it had in format 1 is among the snapshots.
    pub(super) async fn git_for(&self, task: &Task, caller: Option<Environment>) -> Result<Git> {
        let git = git::for_task(&self.home, task.id, caller)?;
        if let Some(checkout) = task.unimported() {
            let import =
                async { Ok(self.snapshots.import(&git, &checkout, &task.id.to_string()).await?) };
            self.while_serving(import).await?;
        }
        Ok(git)
    }
}

/// The other tasks and the checked-in agents that have worked in a checkout after `since`.
fn others(reader: &Reader, id: TaskId, root: &str, since: Millis) -> Result<Vec<String>> {
    let at_work = reader.world.tasks_at_work();
    let tasks = at_work.filter(|task| task.id != id && task.spec.root.as_deref() == Some(root));
    let guests = reader.world.guests.values().filter(|it| it.project == root && it.seen > since);
    let mut names = BTreeSet::from_iter(reader.store.worked_in(root, since, id)?);
    names.extend(tasks.map(|task| task.spec.name.clone()));
    names.extend(guests.map(|guest| format!("{} (checked in)", guest.agent)));
    Ok(names.into_iter().collect())
}
