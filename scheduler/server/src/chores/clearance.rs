//! The word that a worktree has just been found to hold no unsaved work, so that the chore which removes
//! it need not look at every file again. A chore that is late, or is taken up after a crash, does.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use lanes_git::worktrees::Care;

/// About as long as a look itself takes, during which a file can change behind it too.
const LIFETIME: Duration = Duration::from_millis(50);

/// By the wall clock, which goes on while the machine sleeps.
static GRANTED: Mutex<BTreeMap<String, SystemTime>> = Mutex::new(BTreeMap::new());

/// It lapses when it is dropped.
pub struct Clearance(String);

impl Clearance {
    pub fn grant(worktree: String) -> Self {
        granted().insert(worktree.clone(), SystemTime::now());
        Self(worktree)
    }
}

impl Drop for Clearance {
    fn drop(&mut self) {
        granted().remove(&self.0);
    }
}

pub fn care_for(worktree: &str) -> Care {
    match granted().remove(worktree).map(|time| time.elapsed()) {
        Some(Ok(age)) if age < LIFETIME => Care::Examined,
        _ => Care::Examine,
    }
}

fn granted() -> MutexGuard<'static, BTreeMap<String, SystemTime>> {
    GRANTED.lock().unwrap_or_else(PoisonError::into_inner)
}
