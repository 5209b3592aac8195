//! Where a new task works, and whether it holds that checkout.

use std::path::Path;

use lanes_proto::v1::Checkout;

use crate::config::{Config, Sharing};
use crate::engine::Result;
use crate::harness::SHELL;
use crate::model::Spec;
use crate::refuse;

/// The git checkout that a real path is in.
pub fn checkout_root(directory: &str) -> Option<String> {
    // A worktree's `.git` is a file; a folder of that name with no `HEAD` means nothing to git.
    let is_root =
        |folder: &&Path| folder.join(".git").is_file() || folder.join(".git/HEAD").exists();
    let root = Path::new(directory).ancestors().find(is_root)?;
    Some(root.to_string_lossy().into_owned())
}

/// Fills in `root` and `checkout`.
pub fn place(spec: &mut Spec, wish: Checkout, config: &Config) -> Result<()> {
    spec.root = checkout_root(&spec.directory);
    spec.checkout = match wish {
        Checkout::Worktree => refuse!(WrongState, "this build has no worktrees"),
        _ if spec.root.is_none() => Checkout::Unspecified,
        _ if spec.harness == SHELL => Checkout::Shared,
        Checkout::Unspecified if config.checkout == Sharing::Shared => Checkout::Shared,
        Checkout::Unspecified => Checkout::Exclusive,
        wish => wish,
    };
    Ok(())
}
