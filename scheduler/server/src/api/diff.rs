//! What a task changed in its checkout.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use lanes_proto::v1::{Diff, TaskRequest};

use super::{Api, Call};
use crate::engine::{Core, Result};
use lanes_core::refuse;
use lanes_core::{Baseline, Millis, TaskId};
use lanes_git::{OUTPUT_LIMIT, baseline};

/// How many of the files that a patch leaves out are named.
const NAMED: usize = 5;

impl Api {
    pub(super) async fn get_diff(
        &self,
        Call { caller, request, .. }: Call<TaskRequest>,
    ) -> Result<Diff> {
        let found = self.engine.read(move |core| {
            let id = core.resolve(caller, &request.task)?;
            Ok(core.world.tasks[id].clone())
        });
        let task = found.await?;
        let (id, name) = (task.id, task.name());
        let Some(root) = task.spec.root.clone() else {
            refuse!(
                WrongState,
                "{name} works outside any git checkout, so it has no diff; `lanes log {name}` shows the edits that its agent reported"
            );
        };
        let since = match &task.baseline {
            Some(Baseline::Taken(time)) => *time,
            Some(Baseline::Failed(why)) => refuse!(
                WrongState,
                "{name} has no diff, because its checkout could not be recorded when it started: {why}"
            ),
            None => {
                let remarks = vec![format!("{name} has not started.")];
                return Ok(Diff { remarks, ..Diff::default() });
            }
        };
        if !Path::new(&root).exists() {
            refuse!(WrongState, "{root}, where {name} worked, no longer exists");
        }
        let baseline::Patch { bytes, left_out } = baseline::patch(&self.home, &root, id).await?;
        // Asked afterwards, so that nobody whose edits the patch holds is missed.
        let others = self.engine.read(move |core| core.others(id, &root, since)).await?;

        let mut remarks = Vec::from_iter(omission(&left_out));
        let mut patch = String::from_utf8(bytes).unwrap_or_else(|error| {
            remarks.push("Bytes that are not UTF-8 were replaced, so this may not apply.".into());
            String::from_utf8_lossy(error.as_bytes()).into_owned()
        });
        let truncated = patch.len() > OUTPUT_LIMIT;
        patch.truncate(patch.floor_char_boundary(OUTPUT_LIMIT));
        Ok(Diff { patch, others, truncated, remarks, raw_patch: Vec::new() })
    }
}

fn omission(paths: &[PathBuf]) -> Option<String> {
    let mut names: Vec<_> = paths.iter().take(NAMED).map(|path| path.to_string_lossy()).collect();
    names.extend((paths.len() > NAMED).then(|| format!("and {} more", paths.len() - NAMED).into()));
    let (names, limit) = (names.join(", "), baseline::FILE_LIMIT >> 20);
    (!paths.is_empty()).then(|| {
        format!("Untracked files over {limit} MiB and nested repositories are left out: {names}.")
    })
}

impl Core {
    /// The other tasks and the checked-in agents that have worked in a checkout after `since`.
    fn others(&self, id: TaskId, root: &str, since: Millis) -> Result<Vec<String>> {
        let world = &self.world;
        let at_work = world.lanes.values().filter(|lane| lane.task != id && world.is_at_work(lane));
        let tasks = at_work.map(|lane| &world.tasks[lane.task].spec);
        let tasks = tasks.filter(|spec| spec.root.as_deref() == Some(root));
        let guests =
            world.guests.values().filter(|guest| guest.project == root && guest.seen > since);
        let mut names = BTreeSet::from_iter(self.store.worked_in(root, since, id)?);
        names.extend(tasks.map(|spec| spec.name.clone()));
        names.extend(guests.map(|guest| format!("{} (checked in)", guest.agent)));
        Ok(names.into_iter().collect())
    }
}
