//! Running git in a person's checkout so that all it writes lands in a scratch folder.

use std::collections::HashMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use tokio::sync::{Mutex, OnceCell};
use xxhash_rust::xxh3::xxh3_64;

use super::store::Store;
use crate::command::{Command, Git, resolve};
use crate::status::Change;
use crate::{disk, layout};

const EMPTY_SHA1_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
const EMPTY_SHA256_TREE: &str = "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321";

#[derive(Clone)]
pub struct Checkout {
    pub git: Git,
    /// Empty for a checkout that is gone.
    pub root: PathBuf,
    pub git_folder: PathBuf,
    pub repository: PathBuf,
    /// `sha1` or `sha256`.
    hash: String,
}

impl Checkout {
    /// A task's store, if it has one, saves asking git which hash it uses.
    pub async fn open(git: &Git, root: &str, store: Option<&Store>) -> Result<Self> {
        let folders =
            disk::with(root, |root| layout::folders(root).context("there is no git checkout"));
        let (git_folder, repository) = folders.await?;
        let hash = match store {
            Some(store) => store.hash(),
            None => git.at(root, &["rev-parse", "--show-object-format"]).text().await?,
        };
        Ok(Self { git: git.clone(), root: root.into(), git_folder, repository, hash })
    }

    /// Good only for reading what the store holds.
    pub fn gone(git: &Git, repository: PathBuf, store: &Store) -> Self {
        let (root, git_folder) = Default::default();
        Self { git: git.clone(), root, git_folder, repository, hash: store.hash() }
    }

    pub fn is_gone(&self) -> bool {
        self.root.as_os_str().is_empty()
    }

    /// The same for all worktrees of a repository.
    pub fn store_name(&self) -> String {
        format!("{}-{:016x}", self.hash, xxh3_64(self.repository.as_os_str().as_bytes()))
    }

    pub fn empty_tree(&self) -> &'static str {
        if self.hash == "sha256" { EMPTY_SHA256_TREE } else { EMPTY_SHA1_TREE }
    }

    /// Makes a bare repository that can hold this one's objects, and reads those of `alternates`.
    pub async fn make_bare(&self, folder: &Path, alternates: Vec<PathBuf>) -> Result<()> {
        let config = format!(
            "[core]\nrepositoryformatversion = 1\nbare = true\n[extensions]\nobjectformat = {}\n",
            self.hash
        );
        disk::with(folder, move |folder| {
            for part in ["refs", "objects/pack", "objects/info"] {
                disk::make_private(&folder.join(part))?;
            }
            let alternates = alternates.iter().filter(|objects| objects.exists());
            let lines: String = alternates.map(|objects| quoted(objects) + "\n").collect();
            fs::write(folder.join("objects/info/alternates"), lines)?;
            fs::write(folder.join("config"), config)?;
            Ok(fs::write(folder.join("HEAD"), "ref: refs/heads/none\n")?)
        })
        .await
    }

    /// A command in the checkout that writes its objects into a bare repository of [`Self::make_bare`].
    pub fn writing_to(&self, bare: &Path, args: &[&str]) -> Command {
        let command = if self.is_gone() {
            self.git.inside(bare, args)
        } else {
            self.git.at(&self.root, args)
        };
        // Only the packs outlive the call.
        let command = command.set("core.fsync", "pack,pack-metadata");
        let command = command.private().lfs_storage(&bare.join("lfs"));
        command.env("GIT_OBJECT_DIRECTORY", bare.join("objects"))
    }

    /// A command that copies the objects on its input into a new pack in `objects`.
    pub fn pack(&self, bare: &Path, objects: &Path) -> Command {
        let args = ["pack-objects", "--quiet", "--window=0", "--compression=1", "--non-empty"];
        self.writing_to(bare, &args).args([objects.join("pack/pack")])
    }
}

/// For one call on one task, whose lock the caller holds.
pub struct Workspace {
    pub checkout: Checkout,
    pub store: Store,
    /// It is not there before [`Self::furnish`].
    pub scratch: PathBuf,
    furnished: OnceCell<()>,
    /// The pairs of trees that git has compared during this call.
    pub compared: Mutex<HashMap<[String; 2], Vec<Change>>>,
}

impl Workspace {
    pub fn new(checkout: Checkout, store: Store) -> Self {
        // Each call has its own, since a filter of one that was killed may still be writing.
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let scratch = store.task.join(format!("scratch/{now:x}"));
        Self { checkout, store, scratch, furnished: OnceCell::new(), compared: Mutex::default() }
    }

    /// Makes the scratch folder, which every command needs.
    pub async fn furnish(&self) -> Result<()> {
        let Self { checkout, store, scratch, .. } = self;
        let furnish = || async {
            // What a call that was killed left behind.
            disk::delete(store.task.join("scratch")).await?;
            let alternates = vec![
                checkout.repository.join("objects"),
                store.objects(),
                store.committed().join("objects"),
            ];
            checkout.make_bare(scratch, alternates).await?;
            let index = store.index();
            disk::with(scratch.join("index"), move |copy| Ok(disk::copy_index(&index, copy)?)).await
        };
        self.furnished.get_or_try_init(furnish).await.copied()
    }

    /// Has git read these files again, whatever their times say. A second write to a mapped page
    /// changes none, and must be neither missing from a diff nor overwritten by an undo.
    pub async fn distrust(&self, paths: impl IntoIterator<Item: AsRef<Path>>) -> Result<()> {
        let paths = disk::path_list(paths);
        if paths.is_empty() || self.checkout.is_gone() {
            return Ok(());
        }
        self.on_index(&["update-index", "--force-remove", "-z", "--stdin"]).input(paths).run().await
    }

    pub async fn close(self) -> Result<()> {
        disk::delete(self.store.task.join("scratch")).await
    }

    pub fn git(&self, args: &[&str]) -> Command {
        self.checkout.writing_to(&self.scratch, args)
    }

    /// A command on the scratch index, which holds only uncommitted files.
    pub fn on_index(&self, args: &[&str]) -> Command {
        self.git(args)
            .env("GIT_INDEX_FILE", self.scratch.join("index"))
            .lfs_storage(&self.store.lfs())
            .set("core.ignoreStat", "false")
            .set("core.sparseCheckout", "false")
            .set("index.sparse", "false")
    }

    pub async fn keep_index(&self) -> Result<()> {
        let (kept, lfs) = (self.store.index(), self.store.lfs());
        let keep = move |index: &Path| {
            let copy = index.with_extension("kept");
            disk::copy_index(index, &copy)?;
            disk::sync(index, [&copy, &lfs])?;
            disk::optional(fs::rename(copy, kept))?;
            Ok(())
        };
        disk::with(self.scratch.join("index"), keep).await
    }

    pub async fn resolve(&self, name: &str) -> Result<Option<String>> {
        self.git(&resolve(name)).answer().await
    }

    /// A commit's tree. With no commit, the empty tree.
    pub async fn tree_of(&self, commit: Option<&str>) -> Result<String> {
        let Some(commit) = commit else { return Ok(self.checkout.empty_tree().to_owned()) };
        self.git(&["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).text().await
    }
}

/// A path in git's quoting, which can hold any byte.
pub fn quoted(path: &Path) -> String {
    let escape = |&byte: &u8| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", path.as_os_str().as_bytes().iter().map(escape).collect::<String>())
}
