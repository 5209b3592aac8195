//! Running git as a person's shell would.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use lane_shared::durable::GIT_SETTINGS;
use lanes_proto::v1::Environment;
use lanes_setup::subprocess::{self, Bounds, Output};
use nix::sys::stat::{Mode, umask};
use xxhash_rust::xxh3::Xxh3;

use crate::environment::bears_on_status;

pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(600);

const NO_HOOKS: &str = "core.hooksPath=/dev/null";
/// No hook runs, no daemon starts, a scratch index stays in one file, line ends refuse nothing, and
/// submodules are left alone.
const SETTINGS: [&str; 7] = [
    NO_HOOKS,
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.safecrlf=false",
];

/// Git, with the variables and the umask of one shell.
#[derive(Clone)]
pub struct Git {
    variables: Arc<[(OsString, OsString)]>,
    pub(crate) umask: u32,
}

impl Git {
    pub fn new(environment: &Environment) -> Self {
        let mut environment = environment.clone();
        environment.forget_repository();
        // It can take the context out of a patch, which then does not apply.
        environment.retain(|name| name != "GIT_DIFF_OPTS");
        let mut variables = Vec::new();
        if environment.pairs().next().is_none() {
            let own = ["HOME", "PATH", "XDG_CONFIG_HOME"];
            variables.extend(env::vars_os().filter(|(name, _)| own.iter().any(|own| name == own)));
        }
        variables.extend(environment.pairs().map(|(name, value)| (name.into(), value.into())));
        Self { variables: variables.into(), umask: environment.umask.unwrap_or(0o022) }
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&OsStr> {
        self.variables.iter().rfind(|(other, _)| other == name).map(|(_, value)| &**value)
    }

    /// The same for two shells in which git says the same of any checkout.
    pub(crate) fn stamp(&self) -> u64 {
        let variables = self.variables.iter().filter(|(name, _)| bears_on_status(name));
        let mut hasher = Xxh3::new();
        BTreeMap::from_iter(variables.cloned()).hash(&mut hasher);
        hasher.finish()
    }

    /// A command in the checkout whose top folder is `root`.
    pub(crate) fn at(&self, root: impl AsRef<Path>, args: &[&str]) -> Command {
        let root = root.as_ref();
        let command = Command {
            folder: root.to_owned(),
            variables: self.variables.to_vec(),
            settings: SETTINGS.iter().chain(&GIT_SETTINGS).map(OsString::from).collect(),
            args: args.iter().map(OsString::from).collect(),
            input: Vec::new(),
            umask: self.umask,
            limit: usize::MAX,
        };
        // A checkout that has lost its `.git` must not be taken for part of one further up.
        command
            .env("GIT_CEILING_DIRECTORIES", root.parent().unwrap_or(root))
            // A `core.worktree` in the shared config would send it to another checkout's files.
            .env("GIT_WORK_TREE", root)
            .env("GIT_OPTIONAL_LOCKS", "0")
            .env("GIT_TERMINAL_PROMPT", "0")
    }

    /// A command in a repository's own folder, which needs no checkout.
    pub(crate) fn inside(&self, repository: &Path, args: &[&str]) -> Command {
        self.at(repository, args).without("GIT_WORK_TREE").env("GIT_DIR", repository)
    }
}

pub(crate) struct Command {
    folder: PathBuf,
    variables: Vec<(OsString, OsString)>,
    settings: Vec<OsString>,
    args: Vec<OsString>,
    input: Vec<u8>,
    umask: u32,
    limit: usize,
}

impl Command {
    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.into(), value.as_ref().into()));
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.variables.retain(|(other, _)| other != name);
        self
    }

    /// Runs the person's hooks, and no editor.
    pub fn with_hooks(mut self) -> Self {
        self.settings.retain(|setting| setting != NO_HOOKS);
        self.env("GIT_EDITOR", "true").env("GIT_SEQUENCE_EDITOR", "true")
    }

    /// Gives it these paths, to be taken literally. Without any it would act on all.
    pub fn paths(self, paths: impl IntoIterator<Item: AsRef<Path>>) -> Self {
        self.args(["--pathspec-from-file=-", "--pathspec-file-nul"])
            .env("GIT_LITERAL_PATHSPECS", "1")
            .input(crate::disk::path_list(paths))
    }

    pub fn set(mut self, key: &str, value: impl AsRef<OsStr>) -> Self {
        self.settings.push(OsString::from_iter([key.as_ref(), "=".as_ref(), value.as_ref()]));
        self
    }

    /// Git LFS keeps a copy of each file that git reads, by default in the repository.
    pub fn lfs_storage(self, folder: &Path) -> Self {
        self.set("lfs.storage", folder)
    }

    /// What it writes is for its owner alone.
    pub fn private(self) -> Self {
        Self { umask: 0o077, ..self }.set("core.sharedRepository", "false")
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    pub fn input_lines(self, lines: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.input(
            lines.into_iter().map(|line| line.as_ref().to_owned() + "\n").collect::<String>(),
        )
    }

    /// Keeps only this many bytes of the output.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    pub fn process(&self) -> tokio::process::Command {
        let mut command = tokio::process::Command::new("git");
        command.env_clear().envs(self.variables.iter().map(|(name, value)| (name, value)));
        for setting in &self.settings {
            command.arg("-c").arg(setting);
        }
        command.arg("-C").arg(&self.folder).args(&self.args);
        set_umask(&mut command, self.umask);
        command
    }

    /// Fails unless the exit code is one of `codes`.
    pub async fn expect(self, codes: &[i32]) -> Result<Output> {
        let mut command = self.process();
        // One that outlived a killed scheduler would write beside its successor's.
        lane_shared::tree::bind_to_parent(command.as_std_mut());
        let bounds = Bounds { time: TIME_LIMIT, output: self.limit };
        let output = subprocess::run(&mut command, &self.input, bounds).await?;
        ensure!(
            output.status.code().is_some_and(|code| codes.contains(&code)),
            "`git {}` failed in {}: {}",
            self.args[0].display(),
            self.folder.display(),
            output.stderr
        );
        Ok(output)
    }

    pub async fn run(self) -> Result<()> {
        self.bytes().await.map(drop)
    }

    /// Runs to its end even if the caller is dropped, since a git that is killed leaves its locks.
    pub async fn run_to_end(self) -> Result<()> {
        let lock = crate::locks::share();
        tokio::spawn(async move {
            let _lock = lock;
            self.run().await
        })
        .await?
    }

    pub async fn bytes(self) -> Result<Vec<u8>> {
        Ok(self.expect(&[0]).await?.stdout)
    }

    pub async fn text(self) -> Result<String> {
        Ok(text(&self.bytes().await?))
    }

    /// For a question that git answers "no" to with exit code 1.
    pub async fn answer(self) -> Result<Option<String>> {
        let output = self.expect(&[0, 1]).await?;
        Ok(output.status.success().then(|| text(&output.stdout)))
    }
}

/// Whether `commit` is `other`, or in its history. Any folder of the repository will do.
pub(crate) async fn is_ancestor(
    git: &Git,
    folder: &Path,
    commit: &str,
    other: &str,
) -> Result<bool> {
    let args = ["merge-base", "--is-ancestor", commit, other];
    Ok(commit == other || git.inside(folder, &args).answer().await?.is_some())
}

/// The arguments that ask which branch a checkout stands on, for [`Command::answer`].
pub(crate) const CURRENT_BRANCH: &[&str] = &["symbolic-ref", "--quiet", "HEAD"];

/// The arguments that ask which object a name stands for, for [`Command::answer`].
pub(crate) fn resolve(name: &str) -> [&str; 4] {
    ["rev-parse", "--quiet", "--verify", name]
}

/// The records of an output that was asked for with `-z`.
pub(crate) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}

fn text(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end_matches('\n').to_owned()
}

#[allow(unsafe_code)]
fn set_umask(command: &mut tokio::process::Command, mask: u32) {
    let mask = Mode::from_bits_truncate(mask as _);
    let set = move || {
        umask(mask);
        Ok(())
    };
    // SAFETY: the closure makes one plain system call and allocates nothing.
    unsafe { command.pre_exec(set) };
}
