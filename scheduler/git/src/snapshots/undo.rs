//! Taking back what a task's steps did.
//!
//! An undo reverses the log's events from some point on, and is itself an event. So going forwards is
//! reversing an undo. It is logged before it touches a file, and a repeat finishes it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::log::{Edit, Event, Kind, Log};
use super::restore::{Found, Staged};
use super::steps::Task;
use super::{Back, Undone, rewind};
use crate::names::{self, remark};
use crate::status::{Change, SUBMODULE};

pub async fn undo(
    task: &mut Task,
    number: u32,
    to: Back,
    own_branch: Option<&str>,
) -> Result<Undone> {
    ensure!(
        task.log.closed.is_none(),
        "its work has landed, and undo does not go back past that; use `git revert`"
    );
    ensure!(
        !task.workspace.checkout.is_gone(),
        "its checkout is gone, so there is nothing to restore"
    );
    let is_it =
        |event: &Event| matches!(event.kind, Kind::Undo { number: other, .. } if other == number);
    // One that was cut short, and of which nothing has come since, is finished first.
    if let Some(Event { kind: Kind::Undo { is_done: false, .. }, .. }) = task.log.events.last()
        && task.log.open.is_none()
    {
        resume(task, own_branch).await?;
    }
    if !task.log.events.iter().any(is_it) {
        let staged = begin(task, number, to, own_branch).await?;
        finish(task, staged, own_branch).await?;
    }
    let event = task.log.events.iter().rfind(|event| is_it(event));
    let Some(event @ Event { kind: Kind::Undo { to, remarks, .. }, .. }) = event else {
        bail!("undo {number} is missing from the task's record");
    };
    let edits = event.edits(&task.workspace.store).await?;
    Ok(Undone {
        to: *to,
        files: names::strings(edits.iter().map(|edit| &edit.change.path)),
        remarks: remarks.clone(),
        look: task.look().await?,
    })
}

/// Decides what to do and logs it, or fails with nothing changed.
async fn begin(task: &mut Task, number: u32, to: Back, own_branch: Option<&str>) -> Result<Staged> {
    task.log.abandon_step();
    let workspace = &task.workspace;
    let (events, to) = reach(&task.log, to)?;
    let mut reversal = Reversal::default();
    for event in events {
        reversal.add(event.edits(&workspace.store).await?);
    }
    let Reversal { mut edits, mut foreign } = reversal;
    edits.retain(|_, edit| edit.change.before != edit.change.after);
    let late = edits.extract_if(.., |_, edit| edit.is_late).map(|(path, _)| path).collect();
    let submodules = edits.extract_if(.., |_, edit| edit.change.involves(SUBMODULE));
    let submodules = submodules.map(|(path, _)| path).collect();

    let Found { to_do, changed } = Found::compare(workspace, edits.into_values().collect()).await?;
    foreign.retain(|path| to_do.iter().any(|edit| edit.change.path == *path));
    foreign.extend(changed);
    ensure!(
        foreign.is_empty(),
        "undo would overwrite changes in {}; somebody else made them, or the files were ignored then. Nothing was touched: take those changes back, and undo again",
        names::some_of(&foreign)
    );
    let (heads, mut remarks) = rewind::plan(workspace, events, own_branch).await?;
    remarks.extend(remark("Submodules stay as they are", &submodules));
    let left = remark("Changed after the turn had ended, and left so", &late);
    remarks.extend(left.clone());
    if to_do.is_empty() && heads[0] == heads[1] {
        if let Some(left) = left {
            bail!("there is nothing else to take back. {left}");
        }
        let place = if to == 0 { "before turn 1".to_owned() } else { format!("after turn {to}") };
        bail!("the files are already as they were {place}; name another turn with --to");
    }
    let staged = Staged::write(workspace, to_do).await?;
    let kind = Kind::Undo { number, to, remarks, is_done: false };
    task.log.push(&workspace.store, kind, heads, &staged.edits).await?;
    Ok(staged)
}

async fn resume(task: &mut Task, own_branch: Option<&str>) -> Result<()> {
    let Some(event) = task.log.events.last_mut() else { return Ok(()) };
    let edits = event.edits(&task.workspace.store).await?;
    let Found { to_do, changed } = Found::compare(&task.workspace, edits).await?;
    if let Kind::Undo { remarks, .. } = &mut event.kind {
        remarks.extend(remark("Changed while the undo was cut short, and left so", &changed));
    }
    let staged = Staged::write(&task.workspace, to_do).await?;
    finish(task, staged, own_branch).await
}

async fn finish(task: &mut Task, staged: Staged, own_branch: Option<&str>) -> Result<()> {
    let workspace = &task.workspace;
    let Some(event) = task.log.events.last_mut() else { return Ok(()) };
    let put = staged.put(workspace).await;
    put.context("the undo is only partly done; mend this, and undo again with --to")?;
    if let Some(branch) = own_branch {
        let paths = event.edits(&workspace.store).await?.into_iter().map(|edit| edit.change.path);
        rewind::apply(workspace, branch, &event.heads, paths.collect()).await?;
    }
    if let Kind::Undo { is_done, .. } = &mut event.kind {
        *is_done = true;
    }
    task.log.save(&workspace.store).await
}

/// The events to reverse, and the turn after which the files then are.
fn reach(log: &Log, to: Back) -> Result<(&[Event], u32)> {
    let events = log.events.get(log.past..).unwrap_or_default();
    let (first, to) = match to {
        Back::To(to) if to == log.floor => (0, to),
        Back::To(to) => match events.iter().position(|event| event.turn() == Some(to)) {
            Some(index) => (index + 1, to),
            None if to < log.floor => {
                bail!("undo goes back no further than to after turn {0}; use --to {0}", log.floor)
            }
            None => bail!("there is no record of turn {to}; name a turn that has run with --to"),
        },
        Back::Once { first } => {
            let last = events.iter().rposition(|event| event.position().is_some());
            let last = last.context("no turn has run, so there is nothing to undo")?;
            let began = events.iter().position(|event| first.is_some() && event.turn() == first);
            let from = began.filter(|_| events[last].turn().is_some()).unwrap_or(last);
            if let Kind::Step { seq, .. } = events[last].kind
                && !events[from..=last].iter().any(|event| event.changed_files)
            {
                bail!("turn {seq} changed no file; to go further back, name a turn with --to");
            }
            (from, events[..from].iter().rev().find_map(Event::position).unwrap_or(log.floor))
        }
    };
    let events = &events[first..];
    let is_lost = |event: &&Event| matches!(event.kind, Kind::Lost { .. });
    if let Some(turn) = events.iter().filter(is_lost).find_map(Event::turn) {
        bail!(
            "there is no record of what turn {turn} changed, so undo goes back no further than --to {turn}"
        );
    }
    Ok((events, to))
}

/// For each file, the edit from how the events left it to how they found it.
#[derive(Default)]
struct Reversal {
    edits: BTreeMap<PathBuf, Edit>,
    /// Files that changed between two of the events.
    foreign: BTreeSet<PathBuf>,
}

impl Reversal {
    fn add(&mut self, edits: Vec<Edit>) {
        for Edit { change: Change { path, before, after }, permissions: [old, new], is_late } in
            edits
        {
            match self.edits.get_mut(&path) {
                Some(reverse) => {
                    if reverse.change.before != before {
                        self.foreign.insert(path);
                    }
                    (reverse.change.before, reverse.permissions[0]) = (after, new);
                    reverse.is_late |= is_late;
                }
                None => {
                    let change = Change { path: path.clone(), before: after, after: before };
                    self.edits.insert(path, Edit { change, permissions: [new, old], is_late });
                }
            }
        }
    }
}
