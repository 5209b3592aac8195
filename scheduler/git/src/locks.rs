//! A lock for each path, so that work on one repository or task never waits for another.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, Weak};

use tokio::sync::{Mutex, OwnedMutexGuard};

static LOCKS: std::sync::Mutex<BTreeMap<PathBuf, Weak<Mutex<()>>>> =
    std::sync::Mutex::new(BTreeMap::new());

tokio::task_local! {
    static HELD: Arc<OwnedMutexGuard<()>>;
}

/// Does `work` under a path's lock. If it is dropped, the lock lasts until the threads that it has
/// started on files are done, since those cannot be stopped and would write beside the next call.
pub async fn holding<T>(path: impl AsRef<Path>, work: impl Future<Output = T>) -> T {
    HELD.scope(Arc::new(lock(path.as_ref()).await), work).await
}

/// A share in the lock of [`holding`], if the caller is within one.
pub fn share() -> Option<Arc<OwnedMutexGuard<()>>> {
    HELD.try_with(Arc::clone).ok()
}

pub async fn lock(path: &Path) -> OwnedMutexGuard<()> {
    mutex(path).lock_owned().await
}

fn mutex(path: &Path) -> Arc<Mutex<()>> {
    let mut locks = LOCKS.lock().unwrap_or_else(PoisonError::into_inner);
    locks.retain(|_, lock| lock.strong_count() > 0);
    let mutex = locks.get(path).and_then(Weak::upgrade).unwrap_or_default();
    locks.insert(path.to_owned(), Arc::downgrade(&mutex));
    mutex
}
