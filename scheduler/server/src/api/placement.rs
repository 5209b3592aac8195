//! Where a new task works, and whether it holds that checkout.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use lanes_proto::v1::{Checkout, SubmitResponse, Worktree};

use super::{Api, request};
use crate::engine::{Core, Result};
use lanes_core::refuse;
use lanes_core::{Spec, TaskId};
use lanes_git::{checkout_root, worktree};
use lanes_setup::config::{Config, Sharing};
use lanes_setup::harness::SHELL;

impl Api {
    /// Fills in `root`, `checkout` and `worktree`, and then has `create` make the task.
    pub(super) async fn place(
        &self,
        mut spec: Spec,
        wish: Checkout,
        config: &Config,
        create: impl FnOnce(&mut Core, Spec) -> Result<SubmitResponse> + Send + 'static,
    ) -> Result<SubmitResponse> {
        spec.root = checkout_root(&spec.directory);
        spec.checkout = match wish {
            Checkout::Worktree => wish,
            _ if spec.root.is_none() => Checkout::Unspecified,
            _ if spec.harness == SHELL => Checkout::Shared,
            Checkout::Unspecified if config.checkout == Sharing::Shared => Checkout::Shared,
            Checkout::Unspecified => Checkout::Exclusive,
            wish => wish,
        };
        let in_worktree = Path::new(&spec.directory).starts_with(self.home.worktrees());
        if wish != Checkout::Worktree && !in_worktree {
            return self.engine.read(move |core| create(core, spec)).await;
        }
        self.with_worktrees(async move |api: Api| {
            // A worktree may have been removed while this call waited for the lock.
            request::directory(&spec.directory)?;
            let root = spec.root.clone().unwrap_or_default();
            spec.worktree = api.engine.read(move |core| core.worktree_at(&root)).await?;
            if wish != Checkout::Worktree {
                return api.engine.read(move |core| create(core, spec)).await;
            }
            let (tree, remarks) = api.branch_off(&mut spec).await?;
            let created = api.engine.read(move |core| {
                // The task's folder may hold nothing that is committed.
                fs::create_dir_all(&spec.directory)
                    .with_context(|| format!("cannot make {}", spec.directory))?;
                create(core, spec)
            });
            match created.await {
                Ok(response) if !response.repeated => Ok(SubmitResponse { remarks, ..response }),
                unused => worktree::remove(&tree, true).await.map(|()| unused)?,
            }
        })
        .await
    }

    /// Runs work that makes, joins or removes a worktree: alone, and to its end even if the client leaves.
    pub(super) async fn with_worktrees<T: Send + 'static, F>(
        &self,
        work: impl FnOnce(Api) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let lock = self.worktrees.clone().lock_owned().await;
        let work = work(self.clone());
        let done = tokio::spawn(async move { (work.await, lock).0 });
        done.await.context("the work on a worktree was cut off")?
    }

    /// Moves the task to a new worktree. Returns that, and what the person should know.
    async fn branch_off(&self, spec: &mut Spec) -> Result<(Worktree, Vec<String>)> {
        let Some(root) = spec.root.clone() else {
            refuse!(Invalid, "--worktree needs a git checkout, and {} is in none", spec.directory);
        };
        if spec.adopted.is_some() {
            refuse!(
                Invalid,
                "a session goes on in its own directory, so it cannot have --worktree"
            );
        }
        let Some(start) = worktree::commit(&root, "HEAD").await? else {
            refuse!(
                WrongState,
                "{root} has no commit for a worktree to start from; make one, or leave --worktree out"
            );
        };
        let left_behind = worktree::uncommitted(&root).await?;
        let [slug, ..] = request::names(&spec.title, TaskId(0));
        let name = if spec.name.is_empty() { &slug } else { &spec.name };
        let mut tree = worktree::add(&root, &start, &self.home.worktrees(), name).await?;
        // Another task's worktree may be removed first, and its repository will still be there.
        if let Some(source) = spec.worktree.take() {
            tree.origin = source.origin;
        }

        let below = Path::new(&spec.directory).iter().skip(Path::new(&root).iter().count());
        let directory = PathBuf::from_iter(Path::new(&tree.path).iter().chain(below));
        spec.directory = directory.to_string_lossy().into_owned();
        (spec.root, spec.worktree) = (Some(tree.path.clone()), Some(tree.clone()));

        let Worktree { path, branch, base, .. } = &tree;
        let mut remarks = vec![format!("It works in {path}, on branch {branch}, from {base}.")];
        if left_behind > 0 {
            remarks.push(format!(
                "Uncommitted edits stay behind in {root}: the worktree has only what is committed."
            ));
        }
        Ok((tree, remarks))
    }
}

impl Core {
    /// A task that works in another's worktree becomes one of its owners.
    fn worktree_at(&self, root: &str) -> Result<Option<Worktree>> {
        let Some(&owner) = self.store.tasks_in(root)?.first() else { return Ok(None) };
        Ok(self.task(owner)?.spec.worktree.clone())
    }
}
