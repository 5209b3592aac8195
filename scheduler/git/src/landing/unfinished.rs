//! Finishing a rebase, or a row of picks, that an agent left under way. Its `HEAD` lacks part of the work.

use anyhow::{Result, bail};

use super::staging::stage_all;
use super::{Prepared, hooks};
use crate::disk;
use crate::worktrees::site::Site;

/// What in the git folder tells of which command. A merge or a single pick is finished by a commit.
const SIGNS: [(&str, &str); 4] = [
    ("rebase-apply/applying", "am"),
    ("rebase-apply", "rebase"),
    ("rebase-merge", "rebase"),
    ("sequencer", "cherry-pick"),
];

/// Says what stands in the way, if anything does.
pub async fn finish(site: &Site) -> Result<Option<Prepared>> {
    if disk::exists(site.git_folder.join("BISECT_START")).await? {
        let output = "The worktree is being bisected, so it may lack part of the work. Run `git bisect reset`.";
        return Ok(Some(Prepared::Rejected { output: output.to_owned() }));
    }
    let mut stuck = None;
    while let Some(verb) = under_way(site).await? {
        if let Some(stop) = stage_all(site).await? {
            return Ok(Some(stop));
        }
        let place = (site.head().await?, site.staged_tree().await?);
        if let Some((_, output)) = stuck.take_if(|(earlier, _)| *earlier == place) {
            bail!(
                "cannot finish the `git {verb}` in {}; finish or abort it there: {output}",
                site.tree.path
            );
        }
        let command = site.git(&[verb, "--continue"]);
        let command = hooks::enable(&site.git, &site.tree, &site.root, command).await?;
        let outcome = site.hold.run_regardless(command).await?;
        stuck = Some((place, outcome.output));
    }
    Ok(None)
}

async fn under_way(site: &Site) -> Result<Option<&'static str>> {
    disk::with(&site.git_folder, |folder| {
        let todo = std::fs::read(folder.join("sequencer/todo")).unwrap_or_default();
        let verb = SIGNS.iter().find(|(sign, _)| folder.join(sign).exists()).map(|(_, verb)| *verb);
        Ok(verb.map(|verb| {
            if verb == "cherry-pick" && todo.starts_with(b"revert") { "revert" } else { verb }
        }))
    })
    .await
}
