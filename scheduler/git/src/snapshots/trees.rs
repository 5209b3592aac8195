//! Reading, comparing and keeping git's trees, at a cost that follows the change and not the tree.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::workspace::Workspace;
use crate::status::{Change, Entry, FOLDER, SUBMODULE};

/// What each path is to hold. `None` deletes a file.
pub type Edits = BTreeMap<PathBuf, Option<Entry>>;

/// Two trees that differ in just what a diff holds.
#[derive(Clone, Serialize, Deserialize)]
pub struct Comparison {
    pub before: String,
    pub after: String,
    pub remarks: Vec<String>,
}

/// The files that differ between two trees or commits.
pub async fn changes(workspace: &Workspace, before: &str, after: &str) -> Result<Vec<Change>> {
    let mut changes = compare(workspace, before, after).await?;
    changes.retain(|change| !change.involves(FOLDER));
    Ok(changes)
}

/// The objects of `tree`, less those that `base` has at the same path.
async fn own_objects(workspace: &Workspace, base: &str, tree: &str) -> Result<Vec<String>> {
    let changes = compare(workspace, base, tree).await?;
    let entries = changes.into_iter().filter_map(|change| change.after);
    let ids = entries.filter(|entry| entry.mode != SUBMODULE).map(|entry| entry.id);
    Ok(ids.chain((base != tree).then(|| tree.to_owned())).collect())
}

/// Copies into the task's own folder what `tree` needs beyond `kept`, which the store holds.
pub async fn keep(workspace: &Workspace, kept: &str, tree: &str) -> Result<()> {
    let objects = own_objects(workspace, kept, tree).await?;
    if objects.is_empty() {
        return Ok(());
    }
    let pack = workspace.checkout.pack(&workspace.scratch, &workspace.store.objects());
    pack.input_lines(objects).run().await
}

/// With the folders that differ.
async fn compare(workspace: &Workspace, before: &str, after: &str) -> Result<Vec<Change>> {
    if before == after {
        return Ok(Vec::new());
    }
    let pair = [before, after].map(str::to_owned);
    if let Some(changes) = workspace.compared.lock().await.get(&pair) {
        return Ok(changes.clone());
    }
    // The index has no part in this, and the person's may be large.
    let output = workspace.on_index(Change::COMMAND).args(["-t", before, after]).bytes().await?;
    let changes = Change::parse(&output)?;
    workspace.compared.lock().await.insert(pair, changes.clone());
    Ok(changes)
}

/// The contents of objects, in the order asked for.
pub async fn read(workspace: &Workspace, ids: &[&str]) -> Result<Vec<Vec<u8>>> {
    let command = workspace.git(&["cat-file", "--batch=%(objectsize)"]);
    let output = command.input_lines(ids).bytes().await?;
    let mut rest = &output[..];
    let mut contents = Vec::new();
    for id in ids {
        let mut size = String::new();
        rest.read_line(&mut size)?;
        let content = size.trim().parse().ok().and_then(|size: usize| rest.split_off(..size));
        contents
            .push(content.with_context(|| format!("git cannot read the object {id}"))?.to_vec());
        rest.skip_until(b'\n')?;
    }
    Ok(contents)
}
