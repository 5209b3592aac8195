//! How much room the state folder's disk has, what Lanes takes of it, and what would free that.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use lane_shared::supply;
use lanes_proto::size;
use lanes_proto::v1::SchedulerStatus;
use lanes_setup::home::Home;

use super::{Finding, Level, fine};

/// Below these many free bytes the disk is a failure, and a warning.
const NO_ROOM: u64 = 50 << 20;
const LITTLE_ROOM: u64 = 1 << 30;
/// For each kind of folder. A few worktrees can hold millions of files.
const PATIENCE: Duration = Duration::from_secs(5);
const NAMED: usize = 3;

pub fn check_room(state: &Path, status: Option<&SchedulerStatus>) -> Finding {
    let fix = "make room; `lanes prune --older-than 7d` deletes old transcripts and worktrees";
    if let Some(status) = status.filter(|status| !status.storage_error.is_empty()) {
        return Level::Failure.of("disk", &status.storage_error, fix);
    }
    let Some(disk) = state.ancestors().find(|folder| folder.exists()).and_then(supply::disk) else {
        return fine("disk", format!("the disk of {} tells no size", state.display()));
    };
    let detail = format!("{} free for {}", size(disk.free), state.display());
    match disk.free {
        ..NO_ROOM => Level::Failure.of("disk", detail, fix),
        NO_ROOM..LITTLE_ROOM => Level::Warning.of("disk", detail, fix),
        _ => fine("disk", detail),
    }
}

pub fn check_use(home: &Home) -> [Finding; 3] {
    let kinds = [
        (
            "worktrees",
            home.worktrees(),
            "`lanes land TASK` gives one up and keeps its work; `lanes rm TASK` deletes one with its task",
        ),
        (
            "snapshots",
            home.state.join("snapshots"),
            "a task's go with it: `lanes rm TASK`, or `lanes prune`",
        ),
        (
            "transcripts",
            home.tasks(),
            "`lanes prune --older-than 7d` deletes the tasks that settled before then; with --dry-run it names them",
        ),
    ];
    kinds.map(|(check, folder, fix)| {
        let mut walk = Walk { deadline: Instant::now() + PATIENCE, linked: HashSet::new() };
        let parts = entries(&folder).filter(|part| part.is_dir());
        let mut parts: Vec<_> = parts.map(|part| (walk.bytes_under(&part), part)).collect();
        if parts.is_empty() {
            return fine(check, "none");
        }
        parts.sort_by_key(|(bytes, _)| Reverse(*bytes));
        let total = size(parts.iter().map(|(bytes, _)| bytes).sum());
        let doubt = if walk.is_late() { "at least " } else { "" };
        let mut detail = format!("{doubt}{total} in {}", folder.display());
        // A worktree's folder has its task's name, and that of a transcript its task's id.
        if check != "snapshots" {
            let named = parts.iter().take(NAMED).map(|(bytes, part)| {
                format!("{} ({})", part.file_name().unwrap_or_default().display(), size(*bytes))
            });
            detail += &format!("; the largest: {}", named.collect::<Vec<_>>().join(", "));
        }
        Level::Ok.of(check, detail, fix)
    })
}

/// Counts blocks as `du -x` does: it follows no symbolic link, and a file with several names counts once.
struct Walk {
    deadline: Instant,
    linked: HashSet<u64>,
}

impl Walk {
    fn bytes_under(&mut self, top: &Path) -> u64 {
        let (mut ahead, mut bytes, mut device) = (vec![top.to_owned()], 0, None);
        while let Some(path) = ahead.pop().filter(|_| !self.is_late()) {
            let Ok(file) = path.symlink_metadata() else { continue };
            let is_known = !file.is_dir() && file.nlink() > 1 && !self.linked.insert(file.ino());
            if is_known || *device.get_or_insert(file.dev()) != file.dev() {
                continue;
            }
            bytes += file.blocks() * 512;
            if file.is_dir() {
                ahead.extend(entries(&path));
            }
        }
        bytes
    }

    fn is_late(&self) -> bool {
        Instant::now() > self.deadline
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
