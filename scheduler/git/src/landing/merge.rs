//! Merging and editing trees in the repository, with no file of a checkout touched.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::command::Git;
use crate::status::{self, Entry, fields};
use crate::worktrees::site::Site;

/// The first with `merge-tree --write-tree`.
const LEAST_VERSION: [u32; 2] = [2, 38];

/// What follows each of the markers `<<<<<<<` and `>>>>>>>` that a merge here writes.
pub const LABEL_PATTERN: &str = r"[0-9a-f]{12}\^\{/(target|task)\}";

pub struct Merge {
    /// With markers in the files that have a conflict.
    pub tree: String,
    /// For each of those, what the target and the task have.
    pub conflicts: BTreeMap<PathBuf, [Option<Entry>; 2]>,
    pub is_clean: bool,
}

pub async fn check_version(git: &Git, root: &Path) -> Result<()> {
    let folder = if root.is_dir() { root } else { Path::new("/") };
    let version = git.at(folder, &["version"]).text().await?;
    let numbers: Vec<u32> =
        version.split([' ', '.']).filter_map(|part| part.parse().ok()).take(2).collect();
    let [major, minor] = LEAST_VERSION;
    ensure!(
        numbers[..] >= LEAST_VERSION[..],
        "landing needs git {major}.{minor} or later, and this is {version}; upgrade it, or merge by hand"
    );
    Ok(())
}

/// The tree `target`, with the changes from the tree `base` to the tree `task`.
pub async fn merge(site: &Site, base: &str, target: &str, task: &str) -> Result<Merge> {
    let clean = |tree: &str| {
        Ok(Merge { tree: tree.to_owned(), conflicts: BTreeMap::new(), is_clean: true })
    };
    if base == target || task == target {
        return clean(task);
    } else if base == task {
        return clean(target);
    }
    // Before 2.40 git takes no base but that of two commits. It labels each side as it was given.
    let base = stand_in(site, &[base], "base").await?;
    let target_side = [target, "-p", &base];
    let task_side = [task, "-p", &base];
    let (target, task) = tokio::try_join!(
        stand_in(site, &target_side, "target"),
        stand_in(site, &task_side, "task")
    )?;
    let sides = [format!("{target:.12}^{{/target}}"), format!("{task:.12}^{{/task}}")];
    let command = site.git(&["merge-tree", "--write-tree", "-z", "--no-messages"]).args(sides);
    let output = command.expect(&[0, 1]).await?;
    let mut records = crate::command::records(&output.stdout);
    let tree = records
        .next()
        .with_context(|| format!("git cannot merge in {}: {}", site.tree.path, output.stderr))?;
    let mut conflicts: BTreeMap<_, [Option<Entry>; 2]> = BTreeMap::new();
    for record in records {
        let ([mode, id, stage], path) = fields(record)?;
        let sides = conflicts.entry(path).or_default();
        match stage {
            "2" => sides[0] = Entry::parse(mode, id)?,
            "3" => sides[1] = Entry::parse(mode, id)?,
            _ => {}
        }
    }
    Ok(Merge {
        tree: str::from_utf8(tree)?.to_owned(),
        conflicts,
        is_clean: output.status.success(),
    })
}

/// A commit that no ref will hold. It is the same each time, so that repeats leave no more of them.
async fn stand_in(site: &Site, args: &[&str], message: &str) -> Result<String> {
    let mut command = site.git(&["commit-tree", "-m", message]).args(args);
    for who in ["AUTHOR", "COMMITTER"] {
        for (what, value) in [("NAME", "Lanes"), ("EMAIL", "lanes@invalid"), ("DATE", "@0 +0000")] {
            command = command.env(&format!("GIT_{who}_{what}"), value);
        }
    }
    command.text().await
}

/// The tree that `edits` make of `tree`.
pub async fn edit(
    site: &Site,
    tree: &str,
    edits: &BTreeMap<PathBuf, Option<Entry>>,
) -> Result<String> {
    if edits.is_empty() {
        return Ok(tree.to_owned());
    }
    let index = site.scratch_file("index").await?;
    let git = |args: &[&str]| {
        site.git(args).env("GIT_INDEX_FILE", &index).set("core.sparseCheckout", "false")
    };
    git(&["read-tree", tree]).run().await?;
    git(status::EDIT_INDEX).input(status::index_info(edits, tree)).run().await?;
    git(&["write-tree"]).text().await
}
