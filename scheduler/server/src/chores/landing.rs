//! The steps of a landing that git takes.

use lanes_core::{Candidate, Landed, Product, Rebased};
use lanes_git::landing::{self, Advanced, Prepared, Request};

use super::site::Site;
use crate::error::Result;

/// How much of a hook's output is kept.
const OUTPUT_BYTES: usize = 8 << 10;

impl Site<'_> {
    pub async fn rebase(
        &self,
        into: String,
        message: Option<String>,
        may_repair: bool,
    ) -> Result<Product> {
        let sharers = self.sharers(self.task.id).await?;
        let message = match message {
            Some(message) => message,
            None => self.commit_message(&self.task).await?,
        };
        let request = Request {
            tree: self.tree()?,
            tasks: sharers.iter().map(|task| task.id.to_string()).collect(),
            into,
            message,
            copied: sharers.into_iter().flat_map(|task| task.copied).collect(),
            may_repair,
        };
        Ok(Product::Rebased(match landing::prepare(&self.git, self.snapshots, &request).await? {
            Prepared::Ready { commit, onto, tree, checkout } => {
                Rebased::Ready(Candidate { commit, onto, tree, checkout })
            }
            Prepared::Merged { head, commit } => {
                Rebased::Merged(Landed { commit, head, by_hand: true, remark: String::new() })
            }
            Prepared::Empty => Rebased::Empty,
            Prepared::Conflict { files } => Rebased::Conflict(files),
            Prepared::Rejected { output } => {
                Rebased::Rejected(super::end_of(&output, OUTPUT_BYTES).to_owned())
            }
        }))
    }

    pub async fn abort(&self) -> Result<()> {
        Ok(landing::abort(&self.git, &self.tree()?).await?)
    }

    pub async fn move_target(
        &self,
        into: &str,
        Candidate { commit, onto, .. }: &Candidate,
    ) -> Result<Product> {
        Ok(match landing::advance(&self.git, &self.tree()?, into, onto, commit).await? {
            Advanced::Moved => Product::Nothing,
            Advanced::Outdated => Product::Overtaken,
        })
    }

    pub async fn release(&self, head: &str) -> Result<Product> {
        let sharers = self.sharers(self.task.id).await?;
        let tasks: Vec<_> = sharers.iter().map(|task| task.id.to_string()).collect();
        let remarks =
            landing::release(&self.git, self.snapshots, &self.tree()?, head, &tasks).await?;
        Ok(Product::Text(remarks.join(" ")))
    }
}
