//! Restoring a task's files to an earlier turn's.

use crate::product::Undone;
use crate::records::History;
use crate::refusal::Refusal;
use crate::rows::*;
use crate::world::World;

/// How many of the restored files the agent is told of by name.
const NAMED: usize = 50;

impl World {
    pub(crate) fn undo(
        &mut self,
        history: &dyn History,
        id: TaskId,
        to: Option<u32>,
        environment: EnvironmentRef,
    ) -> Result<(), Refusal> {
        self.take_up_again(id, environment)?;
        let task = &self.tasks[id];
        let name = task.spec.name.clone();
        let Some(root) = task.spec.root.as_ref().filter(|_| task.takes_snapshots()) else {
            return Err(Refusal::NoSnapshots(name));
        };
        if to.is_none() && task.is_unrecorded {
            return Err(Refusal::TurnUnrecorded(name));
        }
        if let Some(seq) = to.filter(|&seq| seq > task.turns) {
            return Err(Refusal::NoSuchTurn { task: name, seq });
        }
        if let Some(holder) = self.holds().get(root) {
            return Err(Refusal::CheckoutHeld(self.name_of(holder)));
        }
        let last = task.last.map(|last| history.turn(id.turn(last.seq))).transpose()?.flatten();
        let first = last.and_then(|turn| turn.continues).map(|continuation| continuation.first);
        let task = self.tasks.edit(id);
        task.undos += 1;
        let work = Work::Undo { number: task.undos, to, first };
        self.add_chore(Chore { task: id, work, environment: environment.file });
        Ok(())
    }

    pub(crate) fn undone(&mut self, id: TaskId, Undone { to, mut restored, files, .. }: Undone) {
        let task = self.tasks.edit(id);
        task.see(Some(files));
        task.is_unrecorded = false;
        let point = if to == 0 { "before turn 1".to_owned() } else { format!("after turn {to}") };
        task.note(format!("Its files were restored to {point}"), self.now.wall);
        // The agent last saw the files before the first of several undos.
        for earlier in task.notices.extract_if(.., |it| matches!(it, Notice::Undone { .. })) {
            if let Notice::Undone { files, .. } = earlier {
                restored.extend(files);
            }
        }
        restored.sort();
        restored.dedup();
        let more = restored.len().saturating_sub(NAMED);
        restored.truncate(NAMED);
        task.notices.push(Notice::Undone { to, files: restored, more });
    }
}
