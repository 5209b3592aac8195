//! A scratch Lanes installation, driven from outside through the real binaries.
//!
//! Its methods panic with an account of what they saw, as a test's assertions would.

mod command;
mod commits;
mod installation;
mod processes;
mod scripts;
mod turns;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::Result;
use lanes_client::{self as client, Client};
pub use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

pub use self::command::{Output, Running};
pub use self::commits::RefusedCommits;
pub use self::installation::Installation;
pub use self::processes::Process;
use crate::agent::{Folder, Ledger};
use crate::real::namespace;
use crate::{cargo, system};

/// Far longer than anything should take, since the machine may be heavily loaded.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The folder of this program's own build, with every binary brought up to date if cargo runs it.
/// `LANES_TEST_BINARIES` names another, to see how an earlier build does.
pub static BINARIES: LazyLock<PathBuf> = LazyLock::new(|| {
    if let Some(folder) = env::var_os("LANES_TEST_BINARIES") {
        return folder.into();
    }
    let program = env::current_exe().expect("this program's path");
    let folder = program.ancestors().skip(1).find(|folder| !folder.ends_with("deps"));
    let folder = folder.expect("a program is in a folder");
    if env::var_os("CARGO").is_some() {
        let profile = if folder.ends_with("release") { "release" } else { "dev" };
        let args = ["--bins", "--quiet", "--profile", profile];
        cargo::workspace("build", &args).expect("a build");
    }
    folder.to_owned()
});

/// How to set a [`Home`] up.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// Holds the three programs of Lanes and `scripted-agent`. Default: [`BINARIES`].
    pub binaries: Option<PathBuf>,
    /// The cap. Default: the product's.
    pub lanes: Option<u32>,
    /// Of the harness `scripted`. Default: 64; `Some(0)` leaves the key out.
    pub max_concurrent: Option<u32>,
    /// Lines of `config.toml`: top-level keys, then any tables.
    pub config: String,
    /// Further lines of `[harness.scripted]`.
    pub harness_config: String,
    /// Of its folder, `/tmp/lanes-NAME`, which must not exist. Default: a random one.
    pub name: Option<&'static str>,
}

/// Dropping it shuts the scheduler down, kills what is left and deletes everything.
pub struct Home {
    /// The scripted agent's side: gates, flags and the ledger.
    pub agent: Folder,
    /// Where commands run; not a git checkout.
    pub project: PathBuf,
    /// The only folder on `PATH`: system programs and `lanes`, but no agent.
    pub bin: PathBuf,
    pub binaries: PathBuf,
    /// The socket, the log, the database and so on.
    pub paths: lanes_setup::home::Home,
    /// Set on top of every command's environment.
    pub env: BTreeMap<OsString, OsString>,
    root: PathBuf,
    _scratch: TempDir,
}

impl Default for Home {
    fn default() -> Self {
        Self::with(Setup::default())
    }
}

impl Home {
    /// With the scripted agent as the default harness, `scripted`. No scheduler runs yet.
    pub fn new() -> Self {
        Self::default()
    }

    pub fn with(setup: Setup) -> Self {
        let home = Self::create(setup.binaries.as_ref().unwrap_or_else(|| &BINARIES), setup.name);
        let home = home.expect("a scratch home");
        home.configure(&setup);
        home
    }

    fn create(binaries: &Path, name: Option<&str>) -> Result<Self> {
        // `TMPDIR` may be too deep for a socket's path.
        let (name, random) = name.map_or(("", 6), |name| (name, 0));
        let mut builder = tempfile::Builder::new();
        let scratch =
            builder.prefix("lanes-").suffix(name).rand_bytes(random).tempdir_in("/tmp")?;
        let root = scratch.path().canonicalize()?;
        let [state, project, bin, _] = ["state", "project", "bin", "user"].map(|name| {
            fs::create_dir(root.join(name)).expect("a new folder");
            root.join(name)
        });
        system::link_programs(&bin)?;
        let binaries = std::path::absolute(binaries)?;
        std::os::unix::fs::symlink(binaries.join("lanes"), bin.join("lanes"))?;
        Ok(Self {
            agent: Folder::create(root.join("agent"))?,
            project,
            bin,
            binaries,
            paths: lanes_setup::home::Home::at(&state),
            env: BTreeMap::new(),
            root,
            _scratch: scratch,
        })
    }

    /// Writes `config.toml` anew.
    pub fn configure(&self, setup: &Setup) {
        let key = |name, value: Option<u32>| value.map(|value| format!("{name} = {value}"));
        let limit = Some(setup.max_concurrent.unwrap_or(64)).filter(|&limit| limit > 0);
        let command = json!([self.binaries.join("scripted-agent"), "--dir", self.agent.path()]);
        let lines = [
            "default_harness = \"scripted\"".into(),
            key("lanes", setup.lanes).unwrap_or_default(),
            setup.config.clone(),
            format!("[harness.scripted]\ncommand = {command}"),
            key("max_concurrent", limit).unwrap_or_default(),
            setup.harness_config.clone(),
        ];
        fs::write(&self.paths.config, lines.join("\n") + "\n").expect("a writable config");
    }

    /// Holds everything else, and any file that a test wants to add.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Any program, in the project, with this home's environment and no other.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(&self.project).stdin(Stdio::null());
        command.env("LANES_HOME", &self.paths.state).env("HOME", self.root.join("user"));
        command.env("PATH", &self.bin).env("LANG", "C.UTF-8").envs(&self.env);
        command
    }

    /// What the commands submit, for a gRPC client to do likewise.
    pub fn environment(&self) -> lanes_proto::v1::Environment {
        let command = self.program("");
        command.get_envs().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect()
    }

    /// `lanes ARGS`, to be changed before [`Running::start`].
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(self.binaries.join("lanes"));
        command.args(args);
        command
    }

    pub fn spawn(&self, args: &[&str]) -> Running {
        Running::start(&mut self.command(args))
    }

    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Output {
        self.spawn(args).finish()
    }

    /// With further variables, given as in a shell: `A=1 B=2`.
    #[track_caller]
    pub fn run_with(&self, variables: &str, args: &[&str]) -> Output {
        let pairs = variables.split(' ').map(|pair| pair.split_once('=').expect("NAME=value"));
        Running::start(self.command(args).envs(pairs)).finish()
    }

    /// The standard output, trimmed, of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        self.run(args).exits(0).stdout.trim().to_owned()
    }

    /// What a command that must succeed prints with `--json`.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.run(&[&["--json"], args].concat()).exits(0).json()
    }

    /// Queues a scripted task, without following it.
    #[track_caller]
    pub fn start(&self, name: &str, script: &str) {
        self.ok(&["run", "-d", "-n", name, script]);
    }

    #[track_caller]
    pub fn show(&self, task: &str) -> Value {
        self.json(&["show", task])
    }

    /// Makes the project a git checkout with one commit.
    pub fn init_git(&self) {
        let script = "git init -q -b main && git config user.name Test && \
            git config user.email test@example.invalid && git add -A && \
            git commit -q --allow-empty -m Start";
        Running::start(self.program(self.bin.join("sh")).args(["-c", script])).finish().exits(0);
    }

    pub fn ledger(&self) -> Ledger {
        self.agent.ledger().expect("a readable ledger")
    }

    pub fn open_gate(&self, name: &str) {
        self.agent.open_gate(name).expect("a writable agent folder");
    }

    /// A gRPC client. Starts the scheduler if none runs.
    pub async fn client(&self) -> Client {
        self.ok(&["ls"]);
        client::client(client::running(&self.paths).await.expect("a listening scheduler"))
    }

    /// Polls until the probe finds something. `what` completes "gave up waiting for".
    #[track_caller]
    pub fn until_some<T>(&self, what: &str, probe: impl FnMut() -> Option<T>) -> T {
        match poll(probe) {
            Some(found) => found,
            None => panic!("gave up waiting for {what}\n{}", self.account()),
        }
    }

    #[track_caller]
    pub fn until(&self, what: &str, mut condition: impl FnMut() -> bool) {
        self.until_some(what, || condition().then_some(()));
    }

    /// Returns `show --json` once it meets the condition. The task need not exist yet.
    #[track_caller]
    pub fn until_task(&self, task: &str, what: &str, condition: impl Fn(&Value) -> bool) -> Value {
        let mut last = Value::Null;
        let found = poll(|| {
            last = self.run(&["show", "--json", task]).json();
            condition(&last).then_some(())
        });
        assert!(
            found.is_some(),
            "gave up waiting for {task}: {what}\n{last:#}\n{}",
            self.account()
        );
        last
    }

    #[track_caller]
    pub fn until_state(&self, task: &str, state: &str) -> Value {
        self.until_task(task, state, |task| task["state"] == state)
    }

    /// Waits until a script has played `note TEXT`.
    #[track_caller]
    pub fn until_noted(&self, text: &str) {
        self.until(&format!("the agent to note {text}"), || self.ledger().noted(text));
    }

    /// Starts the scheduler if none runs.
    #[track_caller]
    pub fn scheduler_pid(&self) -> u32 {
        pid(&self.json(&["status"])).expect("the scheduler's pid")
    }

    /// Waits until the task has a worker.
    #[track_caller]
    pub fn worker_pid(&self, task: &str) -> u32 {
        self.until_some(&format!("a worker for {task}"), || {
            let status = self.json(&["status"]);
            pid(status["lanes"].as_array()?.iter().find(|lane| lane["task"] == task)?)
        })
    }

    /// Every live process that descends from this home's commands, by the process table.
    pub fn processes(&self) -> Vec<Process> {
        processes::under(&self.root)
    }

    pub fn is_alive(&self, pid: u32) -> bool {
        self.processes().iter().any(|process| process.pid == pid)
    }

    /// Signals one of [`Self::processes`], and says whether it was one.
    pub fn signal(&self, pid: u32, signal: Signal) -> bool {
        self.is_alive(pid) && processes::signal(pid, signal)
    }

    /// Kills one of [`Self::processes`], and waits until it is dead.
    #[track_caller]
    pub fn kill(&self, pid: u32) {
        assert!(self.signal(pid, Signal::SIGKILL), "{pid} is not alive\n{}", self.account());
        self.until(&format!("{pid} to die"), || !self.is_alive(pid));
    }

    /// The processes and the end of the scheduler's log.
    pub fn account(&self) -> String {
        let log = fs::read_to_string(self.paths.log()).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(20)..].join("\n");
        format!("processes: {:#?}\nlog:\n{tail}", self.processes())
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        let mut shutdown = self.command(&["shutdown"]);
        if let Ok(mut child) = shutdown.stdout(Stdio::null()).stderr(Stdio::null()).spawn() {
            // The sweep takes care of a scheduler that is frozen or slow to stop.
            let deadline = Instant::now() + Duration::from_secs(3);
            poll(|| (child.try_wait().ok()?.is_some() || Instant::now() > deadline).then_some(()));
            let _ = child.kill().and_then(|()| child.wait());
        }
        poll(|| {
            let left = self.processes();
            for process in &left {
                processes::signal(process.pid, Signal::SIGKILL);
            }
            left.is_empty().then_some(())
        });
    }
}

fn pid(object: &Value) -> Option<u32> {
    object["pid"].as_u64()?.try_into().ok().filter(|&pid| pid > 0)
}

/// `None` once [`PATIENCE`] has run out.
fn poll<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    // Real harnesses start slowly, and retry a failing model for over a minute.
    let patience = if namespace::is_entered() { 4 * PATIENCE } else { PATIENCE };
    let start = Instant::now();
    loop {
        let is_last = start.elapsed() > patience;
        let probe_start = Instant::now();
        let found = probe();
        if found.is_some() || is_last {
            return found;
        }
        let pause =
            (start.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(100));
        // A costly probe must leave the processor to what it waits for.
        thread::sleep(pause.max(probe_start.elapsed().min(Duration::from_millis(500))));
    }
}
