//! What git last said of each checkout, which stands for as long as nothing that it read has changed.
//!
//! It is kept in memory only, so a new scheduler begins by asking git.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use anyhow::Result;
use nix::sys::stat::stat;

use super::sources::Sources;
use super::stamp::{Inventory, Moment, changed_at};
use super::{LIST_INDEX, Status, Submodules, marked};
use crate::command::{Command, Git};
use crate::{disk, layout};

/// How many checkouts are remembered, and in how many bytes beside the latest.
const CHECKOUTS: usize = 32;
const BYTES: usize = 2 << 20;
/// An inventory waits this long, so that it does not slow the rest of the work that asked git.
const PAUSE: Duration = Duration::from_millis(100);

/// The latest is last.
static MEMOS: Mutex<VecDeque<Arc<Memo>>> = Mutex::new(VecDeque::new());

struct Memo {
    root: PathBuf,
    /// Before git was asked.
    asked: Moment,
    sources: Sources,
    output: Vec<u8>,
    marked: Vec<u8>,
    /// `None` if a file has changed since `asked`. It is taken after git has answered, since only git
    /// knows which folders to leave out.
    inventory: OnceLock<Option<Inventory>>,
}

/// `commands` is awaited only if git is needed, and then makes its commands in `root`.
pub async fn read<C: Fn(&[&str]) -> Command>(
    git: &Git,
    root: &Path,
    submodules: Submodules,
    commands: impl Future<Output = Result<C>>,
) -> Result<Status> {
    let asked = Moment::now();
    let shell = git.stamp();
    let (mut sources, mut marks) = (None, None);
    if let Some(last) = memo_of(root) {
        let recalled = disk::with(root, move |_| Ok(last.recall(shell, asked))).await?;
        match recalled {
            Recalled::All(status) => return Ok(status),
            Recalled::Sources(now, known) => (sources, marks) = (Some(now), known),
            Recalled::Nothing => {}
        }
    }
    if sources.is_none() {
        sources = Sources::find(git, root, asked).await;
    }

    let command = commands.await?;
    let status = command(Status::COMMAND).args([submodules.flag()]);
    let list = command(LIST_INDEX);
    let marks = async {
        match marks {
            Some(marks) => Ok(marks),
            None => list.bytes().await.map(|listing| marked(&listing)),
        }
    };
    let (output, marked) = tokio::try_join!(status.bytes(), marks)?;
    let root = root.to_owned();
    disk::with(root.clone(), move |_| {
        let status = Status::parse(&output, &marked)?;
        if let Some(sources) = sources {
            Memo { root, asked, sources, output, marked, inventory: OnceLock::new() }.keep();
        }
        Ok(status)
    })
    .await
}

/// What git last said of a checkout, which may be out of date.
pub fn last(root: &Path) -> Option<Status> {
    memo_of(root)?.status()
}

/// Whether git too would go by the files' times alone. It reads a file that is newer than the index, and
/// so sees a second write to a mapped page, which changes no time.
pub fn is_as_sure_as_git(root: &Path) -> bool {
    let newest = memo_of(root).and_then(|memo| Some(memo.inventory.get()?.as_ref()?.newest));
    let index = layout::git_folder(root).and_then(|folder| stat(&folder.join("index")).ok());
    newest.is_some() && newest <= index.as_ref().and_then(changed_at)
}

fn memo_of(root: &Path) -> Option<Arc<Memo>> {
    // It has been used, and so is the last to go.
    let mut memos = memos();
    let place = memos.iter().rposition(|memo| memo.root == root)?;
    let memo = memos.remove(place)?;
    memos.push_back(memo.clone());
    Some(memo)
}

fn memos() -> MutexGuard<'static, VecDeque<Arc<Memo>>> {
    MEMOS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn forget_oldest() {
    let mut memos = memos();
    while memos.len() > CHECKOUTS
        || memos.iter().rev().skip(1).map(|memo| memo.bytes()).sum::<usize>() > BYTES
    {
        memos.pop_front();
    }
}

pub fn forget(root: &Path) {
    memos().retain(|memo| memo.root != root);
}

enum Recalled {
    All(Status),
    /// The settings are the same. With the index's marked entries, if it is too.
    Sources(Sources, Option<Vec<u8>>),
    Nothing,
}

impl Memo {
    fn keep(self) {
        let memo = Arc::new(self);
        forget(&memo.root);
        let kept = Arc::downgrade(&memo);
        memos().push_back(memo);
        tokio::spawn(async move {
            tokio::time::sleep(PAUSE).await;
            let Some(memo) = kept.upgrade() else { return };
            tokio::task::spawn_blocking(move || {
                memo.inventory.get_or_init(|| memo.take_inventory());
                forget_oldest();
            });
        });
    }

    fn bytes(&self) -> usize {
        let inventory = self.inventory.get().and_then(Option::as_ref);
        self.output.len() + self.marked.len() + inventory.map_or(0, Inventory::bytes)
    }

    fn status(&self) -> Option<Status> {
        Status::parse(&self.output, &self.marked).ok()
    }

    fn take_inventory(&self) -> Option<Inventory> {
        let status = self.sources.state.and_then(|_| self.status())?;
        // Git does not say that a folder is ignored if it has the name of a tracked file.
        let mut deleted = status.changed.iter().filter(|file| file.entry.is_none());
        if deleted.any(|file| disk::is_folder(&self.root.join(&file.path))) {
            return None;
        }
        let ignored = status.ignored.iter().map(|path| self.root.join(path)).collect();
        Inventory::take(&self.root, &ignored, self.asked)
    }

    fn are_files_unchanged(&self) -> bool {
        let mut is_new = false;
        let inventory = self.inventory.get_or_init(|| {
            is_new = true;
            self.take_inventory()
        });
        inventory.as_ref().is_some_and(|inventory| is_new || inventory.is_current())
    }

    fn recall(&self, shell: u64, now: Moment) -> Recalled {
        let settings = &self.sources.settings;
        if !settings.hold(&self.root, shell) {
            return Recalled::Nothing;
        }
        let sources = Sources::at(settings.clone(), now);
        if sources.state.is_none() || sources.state != self.sources.state {
            return Recalled::Sources(sources, None);
        }
        match self.are_files_unchanged().then(|| self.status()).flatten() {
            Some(status) => Recalled::All(Status { is_flat: true, ..status }),
            None => Recalled::Sources(sources, Some(self.marked.clone())),
        }
    }
}
