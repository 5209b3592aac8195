//! Sparing git from reading a new worktree's files again and again.
//!
//! Git keeps times in seconds. So it distrusts every file that is of the same second as the index, and
//! reads it at each `status` until something writes the index anew, which Lanes' own git never does.
//! After a checkout those are tens of thousands of files.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};

use crate::{disk, layout, walk};

/// How far a file system's clock may lag.
const TICK: Duration = Duration::from_millis(20);

/// Waits for the index's second to pass, and makes the index newer if no file has changed since it was
/// written. Any edit from then on gives its file another second than the index has on record.
pub async fn vouch_for(root: &Path) -> Result<()> {
    let opened = disk::with(root, |root| {
        let folder = layout::git_folder(root).context("there is no checkout")?;
        let index = File::open(folder.join("index"))?;
        Ok((index.metadata()?.modified()?, index, layout::is_large(root)))
    });
    let (written, index, is_large) = opened.await?;
    let fraction = Duration::new(0, written.duration_since(UNIX_EPOCH)?.subsec_nanos());
    // A file system without fractions cannot tell what came after the index.
    if !is_large || fraction.is_zero() || written > SystemTime::now() {
        return Ok(());
    }
    let next_second = written - fraction + Duration::from_secs(1);
    let left = (next_second + TICK).duration_since(SystemTime::now());
    tokio::time::sleep(left.unwrap_or_default()).await;
    disk::with(root, move |root| {
        walk::folders(root, |_, entries| {
            let mut inner = Vec::new();
            for (_, entry) in entries {
                let found = entry.metadata()?;
                ensure!(
                    disk::changed_at(&found) <= written,
                    "a file has changed since its checkout"
                );
                inner.extend(found.is_dir().then(|| entry.path()));
            }
            Ok(inner)
        })?;
        Ok(index.set_modified(next_second)?)
    })
    .await
}
