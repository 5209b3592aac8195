//! Which commits in a worktree's history are not for it to land.
//!
//! Those that it started from are not, unless they are another task's work. That is a loan: it lands with
//! the borrower, until the lender lands and so has the last word on it. If the borrower lands first, the
//! lender has only what it has done since left to land.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::notes::{Loan, Notes};
use super::{Tree, registry};
use crate::{disk, layout};

/// In a lender's git folder, holds its [`Delivery`]s.
const DELIVERIES: &str = "lanes-delivered";

/// Lent work that has landed with a borrower.
#[derive(Serialize, Deserialize)]
pub struct Delivery {
    pub lent: String,
    /// The target's commit.
    pub landed: String,
}

/// Oldest first.
pub fn deliveries(git_folder: &Path) -> Result<Vec<Delivery>> {
    Ok(disk::read_json(&git_folder.join(DELIVERIES))?.unwrap_or_default())
}

impl Loan {
    pub fn new(lender: &Tree, notes: &Notes, commit: &str) -> Self {
        Self {
            path: lender.path.clone(),
            prepared_at: notes.prepared_at,
            commit: commit.to_owned(),
        }
    }

    /// A file of its own, since the lender writes it without a hold on the borrower's notes.
    fn sign(&self, borrower: &Path) -> PathBuf {
        borrower.join(format!("lanes-landed-{}", self.commit))
    }
}

/// The commits whose history is not the worktree's work. Some may be abbreviated, or gone.
pub fn foundation(tree: &Tree, notes: &Notes) -> Vec<String> {
    let mut commits = notes.foundation.clone().unwrap_or_else(|| vec![tree.start().1.to_owned()]);
    commits.extend(notes.rebased_on.values().cloned());
    if let Some(folder) = layout::git_folder(Path::new(&tree.path)) {
        let landed = notes.loans.iter().filter(|loan| loan.sign(&folder).exists());
        commits.extend(landed.map(|loan| loan.commit.clone()));
    }
    commits
}

/// Tells the worktrees that borrowed from this one, or lent to it, that it has landed as `commit`.
pub async fn announce_landing(tree: &Tree, repository: &Path, commit: &str) -> Result<()> {
    tell_borrowers(tree, repository).await?;
    let notes = disk::with(&tree.path, Notes::of_checkout).await?;
    for loan in notes.loans {
        let delivery = Delivery { lent: loan.commit, landed: commit.to_owned() };
        let news = disk::with(loan.path, move |root| {
            let Some(folder) = layout::git_folder(root) else { return Ok(None) };
            let mut all = deliveries(&folder)?;
            let is_lender = Notes::in_git_folder(&folder)?.prepared_at == loan.prepared_at;
            if !is_lender || all.iter().any(|earlier| earlier.lent == delivery.lent) {
                return Ok(None);
            }
            all.push(delivery);
            Ok(Some((folder.join(DELIVERIES), all)))
        });
        if let Some((file, all)) = news.await? {
            disk::save_json(file, &all).await?;
        }
    }
    Ok(())
}

async fn tell_borrowers(lender: &Tree, repository: &Path) -> Result<()> {
    let path = lender.path.clone();
    let signs = disk::with(repository, move |repository| {
        let prepared_at = Notes::of_checkout(Path::new(&path))?.prepared_at;
        let mut signs = Vec::new();
        for record in registry::records(repository)? {
            // Damage to one borrower must not keep the news from the others.
            let loans = Notes::in_git_folder(&record.folder).unwrap_or_default().loans;
            let ours = loans.iter().filter(|it| it.path == path && it.prepared_at == prepared_at);
            signs.extend(ours.map(|loan| loan.sign(&record.folder)));
        }
        Ok(signs)
    });
    for sign in signs.await? {
        disk::save(sign, Vec::new()).await?;
    }
    Ok(())
}
