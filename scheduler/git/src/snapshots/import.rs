//! Moving a baseline of format 1, the tree at `refs/lanes/ID`, out of the person's repository.

use anyhow::Result;
use lanes_setup::home::Home;

use super::store::{Baseline, Store};
use super::workspace::{Checkout, Workspace};
use super::{committed, trees};
use crate::command::{Git, resolve};
use crate::{disk, layout};

pub async fn import(home: &Home, git: &Git, root: &str, task: &str) -> Result<()> {
    if !disk::with(root, |root| Ok(layout::git_folder(root).is_some())).await? {
        return Ok(());
    }
    let reference = format!("refs/lanes/{task}");
    let Some(tree) = git.at(root, &resolve(&reference)).answer().await? else { return Ok(()) };
    let checkout = Checkout::open(git, root, None).await?;
    let store = Store::create(home, &checkout.store_name(), task).await?;
    let workspace = Workspace::new(checkout, store);
    let copied = copy(&workspace, &tree).await;
    workspace.close().await?;
    copied?;
    // Its objects are left to `git gc`: a clone made with `--shared` may have come to rely on them.
    git.at(root, &["update-ref", "-d", &reference, &tree]).run_to_end().await
}

async fn copy(workspace: &Workspace, tree: &str) -> Result<()> {
    workspace.furnish().await?;
    let head = workspace.resolve("HEAD").await?;
    let committed = workspace.tree_of(head.as_deref()).await?;
    committed::copy(workspace.checkout.clone(), workspace.store.clone(), committed.clone()).await?;
    trees::keep(workspace, &committed, tree).await?;
    workspace.store.save(&Baseline { tree: tree.to_owned(), committed, start: None }, &[]).await
}
