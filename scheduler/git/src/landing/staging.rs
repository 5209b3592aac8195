//! Staging all of a worktree's work.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;

use super::{Prepared, conflict};
use crate::names;
use crate::worktrees::site::Site;
use crate::worktrees::stage::{is_repository, stage};

/// Says what stands in the way, if anything does.
pub async fn stage_all(site: &Site) -> Result<Option<Prepared>> {
    let (status, extras) = site.status().await?;
    let unsettled = conflict::unsettled(site, &status).await?;
    if !unsettled.is_empty() {
        return Ok(Some(conflict::report(unsettled)));
    }
    let nested =
        status.untracked.iter().filter(|path| is_repository(path) && !extras.contains(*path));
    if let Some(output) = refusal(nested.cloned().collect()) {
        return Ok(Some(Prepared::Rejected { output }));
    }
    if let Some(folder) = status.filled_submodule(&site.root)? {
        let output = format!(
            "The files in {} cannot land: it is a submodule that is not checked out. Move or delete them.",
            folder.display()
        );
        return Ok(Some(Prepared::Rejected { output }));
    }
    let index = site.git_folder.join("index");
    stage(&site.git, &site.root, &index, &site.hold, &status, &extras).await?;
    Ok(None)
}

pub fn refusal(repositories: BTreeSet<PathBuf>) -> Option<String> {
    let what = "A repository within the worktree cannot land. Delete its .git, have git ignore it, or make it a submodule";
    names::remark(what, &repositories)
}
