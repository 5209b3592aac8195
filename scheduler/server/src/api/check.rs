//! Running a task's check again, and asking git whether its verdict still holds.

use std::time::Duration;

use lanes_core::{Caller, TaskId, Verb};
use lanes_proto::v1::{Task, TaskRequest};

use super::{Api, Call, request};
use crate::chores::git;
use crate::error::Result;

/// Git is not waited for longer.
const PATIENCE: Duration = Duration::from_secs(10);

impl Api {
    pub(super) async fn run_check(
        &self,
        Call { caller, request, .. }: Call<TaskRequest>,
    ) -> Result<Task> {
        let environment = request::environment(request.environment)?;
        let id = self.resolve(caller, &request.task).await?;
        self.worktree_made(id).await?;
        let verb = Verb::Check(id, self.reference(id, &environment).await?);
        self.engine.call_with(caller, verb, environment).await?;
        self.view_task(id).await
    }

    /// Only a verdict is worth the wait for git. If git cannot tell, the verdict is no longer known to hold.
    pub(super) async fn look_afresh(&self, id: TaskId) -> Result<()> {
        let task = self.task(id).await?;
        let has_verdict =
            task.settled && task.check.last.is_some() && !task.workspace.is_released();
        let Some(root) = task.spec.root.as_ref().filter(|_| has_verdict && task.takes_snapshots())
        else {
            return Ok(());
        };
        let git = self.git_for(&task, None).await?;
        let name = id.to_string();
        let look = tokio::time::timeout(PATIENCE, self.snapshots.look(&git, root, &name));
        let look = self.while_serving(async { Ok(look.await) }).await?;
        let files = look.ok().and_then(Result::ok).map(git::files);
        let verb = Verb::SawFiles { task: id, files, as_of: task.updated };
        // A full disk must not keep a task from being shown.
        let _ = self.engine.call(Caller::Person, verb).await;
        Ok(())
    }
}
