//! Finding the person's hooks from a checkout that lacks their folder.

use std::path::Path;

use anyhow::Result;

use crate::command::{Command, Git};
use crate::worktrees::Tree;
use crate::{disk, layout};

/// Has a command in `root` run the hooks. A relative `core.hooksPath` may name an ignored folder, as
/// Husky's is, and where that is missing git runs none and says nothing.
pub async fn enable(git: &Git, tree: &Tree, root: &Path, command: Command) -> Result<Command> {
    let command = command.with_hooks();
    let ask = git.at(root, &["config", "--type=path", "core.hooksPath"]).with_hooks();
    let Some(folder) = ask.answer().await? else { return Ok(command) };
    if disk::exists(root.join(&folder)).await? {
        return Ok(command);
    }
    // Its origin may be another task's worktree, which lacks them too.
    let repository = layout::repository(&tree.path).or_else(|| layout::repository(&tree.origin));
    let main = repository.as_deref().filter(|path| path.ends_with(".git")).and_then(Path::parent);
    let places = [Some(Path::new(&tree.origin)), main];
    let found = places.into_iter().flatten().map(|root| root.join(&folder)).find(|it| it.is_dir());
    Ok(match found {
        Some(folder) => command.set("core.hooksPath", folder),
        None => command,
    })
}
