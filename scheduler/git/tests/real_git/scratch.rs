//! A repository and a state folder, in a folder that is deleted afterwards.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use lanes_git::{Diff, Git, Look, Snapshots, Undone};
use lanes_proto::v1::Environment;
use lanes_setup::home::Home;
use tempfile::TempDir;

pub struct Scratch {
    /// Holds `project`, `state`, and the person's git settings.
    pub top: PathBuf,
    pub root: String,
    pub environment: Environment,
    pub snapshots: Snapshots,
    _folder: Arc<TempDir>,
}

impl Scratch {
    /// A checkout with no commit.
    pub fn empty() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        let settings = "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n\
            [gc]\nauto = 0\n[maintenance]\nauto = false\n[core]\nfsync = none\n";
        fs::write(top.join(".gitconfig"), settings).unwrap();
        let variables = [
            ("HOME", top.clone().into()),
            ("PATH", std::env::var_os("PATH").unwrap()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
        ];
        let scratch = Self {
            root: top.join("project").to_str().unwrap().to_owned(),
            environment: variables.map(|(name, value)| (name.into(), value)).into_iter().collect(),
            snapshots: Snapshots::new(&Home::at(&top.join("state"))),
            top,
            _folder: Arc::new(folder),
        };
        scratch.sh_in(&scratch.top, "mkdir state; git init -q project");
        scratch
    }

    /// A checkout with the file `notes` committed, and whatever `script` makes.
    pub fn with(script: &str) -> Self {
        let scratch = Self::empty();
        scratch.sh(&format!("seq 30 > notes\n{script}\ngit add -A; git commit -qm Start"));
        scratch
    }

    /// Another checkout, with snapshots of its own so that its task can be `t` too.
    pub fn beside(&self, root: &str, name: &str) -> Self {
        Self {
            top: self.top.clone(),
            root: root.to_owned(),
            environment: self.environment.clone(),
            snapshots: Snapshots::new(&Home::at(&self.top.join(format!("state-{name}")))),
            _folder: self._folder.clone(),
        }
    }

    pub fn git(&self) -> Git {
        Git::new(&self.environment)
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.sh_in(&self.root, script)
    }

    /// The output, trimmed, of a script that must succeed. `commit FILE` makes and commits a file.
    #[track_caller]
    pub fn sh_in(&self, folder: impl AsRef<Path>, script: &str) -> String {
        let commit = r#"commit() { echo "$1" >> "$1"; git add "$1"; git commit -qm "$1" "$1"; }"#;
        let mut shell = Command::new("sh");
        shell.env_clear().envs(self.environment.pairs()).current_dir(folder);
        let output = shell.args(["-ec", &format!("{commit}\n{script}")]).output().unwrap();
        let stdout = String::from_utf8_lossy(&output.stdout);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{script}\n{stdout}{stderr}");
        stdout.trim().to_owned()
    }

    pub async fn begin(&self, task: &str) {
        self.snapshots.before_step(&self.git(), &self.root, task, 1).await.unwrap();
    }

    /// A step of the task `t` that runs a script.
    pub async fn step(&self, seq: u32, script: &str) -> Look {
        self.snapshots.before_step(&self.git(), &self.root, "t", seq).await.unwrap();
        self.sh(script);
        self.snapshots
            .after_step(&self.git(), &self.root, "t", seq, std::time::SystemTime::now())
            .await
            .unwrap()
    }

    pub async fn look(&self) -> Look {
        self.snapshots.look(&self.git(), &self.root, "t").await.unwrap()
    }

    /// The task has a branch of its own if it is in its worktree.
    pub async fn undo(&self, number: u32, to: Option<u32>) -> anyhow::Result<Undone> {
        let own = self.root.ends_with("worktrees/t").then_some("lanes/t");
        let to = to.map_or(lanes_git::Back::Once { first: None }, lanes_git::Back::To);
        self.snapshots.undo(&self.git(), &self.root, "t", number, to, own).await
    }

    pub fn files(&self) -> Files {
        files(Path::new(&self.root))
    }

    /// Also leaves the patch in `~/patch`.
    pub async fn diff(&self, task: &str) -> Diff {
        let diff = self.snapshots.diff(&self.git(), &self.root, task, None).await.unwrap();
        fs::write(self.top.join("patch"), &diff.patch).unwrap();
        diff
    }

    pub async fn changed(&self, task: &str) -> Vec<String> {
        let files = self.snapshots.stat(&self.git(), &self.root, task, None).await.unwrap();
        let paths = files.into_iter().flat_map(|file| [file.old_path, file.path]);
        let mut paths: Vec<_> = paths.filter(|path| !path.is_empty()).collect();
        paths.sort();
        paths
    }

    /// All that is in `.git`.
    pub fn repository(&self) -> Files {
        files(&Path::new(&self.root).join(".git"))
    }
}

/// Drops a call later and later, until it has time to end.
pub async fn despite_drops<T, F: Future<Output = anyhow::Result<T>>>(call: impl Fn() -> F) -> T {
    let mut wait = Duration::from_millis(1);
    loop {
        match tokio::time::timeout(wait, call()).await {
            Ok(result) => return result.unwrap(),
            Err(_) => wait = wait.mul_f32(1.2 + fastrand::f32() / 2.0),
        }
    }
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(result: anyhow::Result<T>, words: &str) {
    let error = format!("{:#}", result.unwrap_err());
    assert!(error.contains(words), "{error}");
}

#[derive(Clone, Debug, PartialEq)]
pub enum File {
    Plain(Vec<u8>),
    Executable(Vec<u8>),
    Link(Vec<u8>),
}

pub type Files = BTreeMap<PathBuf, File>;

/// Every file below a folder, but not in a `.git` below it.
pub fn files(top: &Path) -> Files {
    let mut files = Files::new();
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let path = entry.path();
            let found = entry.metadata().unwrap();
            let file = if found.is_dir() {
                folders.extend((entry.file_name() != ".git").then_some(path));
                continue;
            } else if found.is_symlink() {
                File::Link(fs::read_link(&path).unwrap().into_os_string().into_vec())
            } else if found.permissions().mode() & 0o100 != 0 {
                File::Executable(fs::read(&path).unwrap())
            } else {
                File::Plain(fs::read(&path).unwrap())
            };
            files.insert(path.strip_prefix(top).unwrap().to_owned(), file);
        }
    }
    files
}
