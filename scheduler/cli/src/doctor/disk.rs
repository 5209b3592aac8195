//! How much room the state folder's disk has, what Lanes takes of it, and what would free that.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use lane_shared::supply;
use lanes_client::Connection;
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

/// With no scheduler to ask, transcripts go by their tasks' ids.
pub async fn check_use(home: &Home, scheduler: Option<&mut Connection>) -> [Finding; 3] {
    let worktrees = Use::of(&home.worktrees());
    let snapshots = Use { largest: Vec::new(), ..Use::of(&home.snapshots()) };
    let mut transcripts = Use::of(&home.tasks());
    if let Some(scheduler) = scheduler {
        for (_, name) in &mut transcripts.largest {
            if let Ok(task) = scheduler.task(name).await {
                *name = task.name;
            }
        }
    }
    [
        worktrees.finding(
            "worktrees",
            "`lanes land TASK` gives one up and keeps its work; `lanes rm TASK` deletes one with its task",
        ),
        snapshots.finding("snapshots", "a task's go with it: `lanes rm TASK`, or `lanes prune`"),
        transcripts.finding(
            "transcripts",
            "`lanes prune --older-than 7d` deletes the tasks that settled before then; with --dry-run it names them",
        ),
    ]
}

/// What the folders in a folder take.
struct Use {
    /// In words. `None` if there are none.
    total: Option<String>,
    /// The bytes and the name of each.
    largest: Vec<(u64, String)>,
}

impl Use {
    fn of(folder: &Path) -> Self {
        let mut walk = Walk { deadline: Instant::now() + PATIENCE, linked: HashSet::new() };
        let name = |part: &Path| part.file_name().unwrap_or_default().display().to_string();
        let parts = entries(folder).filter(|part| part.is_dir());
        let mut largest: Vec<_> = parts.map(|it| (walk.bytes_under(&it), name(&it))).collect();
        let bytes = largest.iter().map(|(bytes, _)| *bytes).reduce(u64::saturating_add);
        let doubt = if walk.is_late() { "at least " } else { "" };
        let total = bytes.map(|bytes| format!("{doubt}{} in {}", size(bytes), folder.display()));
        largest.sort_by_key(|(bytes, _)| Reverse(*bytes));
        largest.truncate(NAMED);
        Self { total, largest }
    }

    fn finding(self, check: &'static str, fix: &str) -> Finding {
        let Some(mut detail) = self.total else { return fine(check, "none") };
        let named = self.largest.iter().map(|(bytes, name)| format!("{name} ({})", size(*bytes)));
        if !self.largest.is_empty() {
            detail += &format!("; the largest: {}", Vec::from_iter(named).join(", "));
        }
        Level::Ok.of(check, detail, fix)
    }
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
