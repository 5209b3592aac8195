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
        if let Some(seq) = request::seq(request.turn) {
            let turn = self.engine.read(move |reader| reader.view_turn(id.turn(seq))).await?;
            if turn.start_time.is_none() {
                let remarks = vec![format!("Turn {seq} of {name} has not started.")];
                return Ok(Diff { remarks, ..Diff::default() });
            }
        }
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
        let is_released = task.workspace.is_released();
        if !is_released && !self.on_disk(move || Ok(Path::new(&checkout).exists())).await? {
            reject!(FailedPrecondition, "{root}, where {name} worked, no longer exists");
        }
        let git = self.git_for(&task, environment).await?;
        let turn = request::seq(request.turn);
        let name = id.to_string();
        let read = async {
            if request.stat {
                let files = self.snapshots.stat(&git, &root, &name, turn).await?;
                return Ok(Diff { files, ..Diff::default() });
            }
            let lanes_git::Diff { patch, raw_patch, truncated, remarks } =
                self.snapshots.diff(&git, &root, &name, turn).await?;
            Ok(Diff { patch, raw_patch, truncated, remarks, ..Diff::default() })
        };
        let mut diff = self.while_serving(read).await?;
        // Asked afterwards, so that nobody whose edits the patch holds is missed.
        if turn.is_none() || task.hold().is_none() {
            diff.others = self.engine.read(move |reader| others(reader, id, &root, since)).await?;
        }
        Ok(diff)
    }

    pub(super) async fn git_for(&self, task: &Task, caller: Option<Environment>) -> Result<Git> {
        self.while_serving(async { Ok(git::with_baseline(&self.home, task, caller).await?) }).await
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
