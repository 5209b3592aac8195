//! Holds a task's first prompt back until its checkout has been recorded for `diff`.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::{Engine, Error, now};
use lanes_core::{Baseline, Task, TaskId};
use lanes_git as git;
use lanes_setup::home::Home;

/// After this long the turn goes ahead, and the task has no diff.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(1);

/// The baselines that are being taken. A restart forgets them, and so starts again.
#[derive(Default)]
pub(super) struct Baselines(BTreeMap<TaskId, JoinHandle<()>>);

impl Baselines {
    /// Whether the task's turn must wait. If so, a step follows once it need not.
    pub(super) fn awaited(&mut self, task: &Task, engine: &Engine, home: &Home) -> bool {
        let Some(root) = task.spec.root.as_ref().filter(|_| task.baseline.is_none()) else {
            return false;
        };
        self.0.retain(|_, taking| !taking.is_finished());
        self.0.entry(task.id).or_insert_with(|| {
            tokio::spawn(take(engine.clone(), home.clone(), root.clone(), task.id))
        });
        true
    }
}

async fn take(engine: Engine, home: Home, root: String, id: TaskId) {
    let time = now();
    let baseline = match timeout(PATIENCE, git::baseline::take(&home, &root, id)).await {
        Ok(Ok(())) => Baseline::Taken(time),
        Ok(Err(error)) => Baseline::Failed(format!("{error:#}")),
        Err(_) => Baseline::Failed(format!("git did not read {root} in {PATIENCE:?}")),
    };
    loop {
        let baseline = baseline.clone();
        let stored = engine.change(move |core, _| {
            core.load(id)?;
            core.world.tasks.edit(id).baseline = Some(baseline);
            Ok(())
        });
        match stored.await {
            Err(Error::Failed(_)) => sleep(RETRY).await,
            // The task was removed meanwhile.
            Err(Error::Refused(_)) => return git::baseline::forget(&root, id).await,
            Ok(()) | Err(Error::Ending(_)) => return,
        }
    }
}
