//! The storm's night shift: tasks that are set up, checked, repaired, undone and landed in one
//! repository, with the scheduler killed at each of those steps. Git's own records are the judge.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use ::lanes_client::Client as Stub;
use anyhow::{Context, Result, bail, ensure};
use lanes_proto::v1::*;
use lanes_tests::home::PATIENCE;
use serde_json::json;

use super::client::Client;
use super::rig::Rig;
use super::say;

/// The check notes each commit's tree that it passes, as it stands in the files.
const CHECK: &str = r#"test -e built/done && ! grep -qs '^<<<<<<<' shared && ! ls broken-* 2>/dev/null &&
{ test -n "$(git status --porcelain)" || git rev-parse 'HEAD^{tree}' >> "$PASSED"; }"#;
const SETUP: &str = "mkdir -p built && cp .env built/done";
const REPAIR: &str =
    r#"sh 'rm -f broken-*; sed -i -e "/^<<<<<<</d" -e "/^=======/d" -e "/^>>>>>>>/d" shared'"#;
const STEPS: [&str; 8] =
    ["set-up", "check", "repair", "undo", "rebase", "landing's check", "move", "release"];
const ATTEMPTS: usize = 20;

pub struct Night<'a> {
    rig: &'a Rig<'a>,
    /// A frozen worker must be left in peace to be noticed.
    pub spares_scheduler: AtomicBool,
    landed: Mutex<Vec<String>>,
    undone: AtomicUsize,
    crashes: Mutex<BTreeMap<&'static str, usize>>,
}

impl<'a> Night<'a> {
    /// Its agent keeps a ledger of its own, since repairs may well be worded alike.
    pub fn new(rig: &'a Rig) -> Result<Self> {
        let home = &rig.home;
        let folder = home.root().join("night-agent");
        let command =
            json!([home.binaries.join("scripted-agent"), "--dir", folder, "--on-prose", REPAIR]);
        let table = format!("[harness.night]\ncommand = {command}\nmax_concurrent = 64\n");
        fs::write(&home.paths.config, fs::read_to_string(&home.paths.config)? + &table)?;
        let check = format!("PASSED={}; {CHECK}", home.root().join("passed").display());
        let project =
            format!("copy = ['.env']\nsetup = {}\ncheck = {}\n", json!(SETUP), json!(check));
        let repository = home.root().join("night");
        fs::create_dir(&repository)?;
        fs::write(repository.join(".lanes.toml"), project)?;
        home.sh_in(
            &repository,
            "git init -q -b main; git config user.name Test; git config user.email test@example.invalid
             printf '.env\\nbuilt/\\n' > .gitignore; echo secret > .env; echo start > shared; echo draft > own
             git add -A; git commit -qm Start; echo uncommitted >> own; lanes trust",
        );
        let crashes = Mutex::new(STEPS.map(|step| (step, 0)).into());
        Ok(Self {
            rig,
            spares_scheduler: AtomicBool::new(false),
            landed: Mutex::default(),
            undone: AtomicUsize::new(0),
            crashes,
        })
    }

    /// Lands one task after another, until the storm is over.
    pub fn work(&self, user: u64, is_over: &AtomicBool) -> Result<()> {
        let mut client = Client::new(self.rig)?;
        for number in 0.. {
            let name = format!("night-{user}-{number}");
            self.land_one(&mut client, &name, number)
                .with_context(|| self.rig.home.run(&["show", &name]).stdout)?;
            self.landed.lock().expect("no thread has panicked").push(name);
            if is_over.load(Relaxed) {
                break;
            }
        }
        Ok(())
    }

    fn land_one(&self, client: &mut Client, name: &str, number: usize) -> Result<()> {
        let mut edit = format!("echo {name} > {name}");
        if number.is_multiple_of(2) {
            edit += &format!(
                " && touch broken-{name} && (grep -qx {name} shared || echo {name} >> shared)"
            );
        }
        let good = self.until_completed(client, name, &edit)?;
        self.until_completed(client, name, &format!("echo regret > regret-{name}"))?;
        self.undo(client, name, good)?;
        for _ in 0..ATTEMPTS {
            let environment = Some(self.rig.home.environment());
            let request = LandRequest {
                tasks: vec![name.into()],
                force: true,
                environment,
                ..Default::default()
            };
            client.call(Stub::land, request)?;
            if self
                .watch(client, name)?
                .landing
                .is_some_and(|it| it.state() == LandingState::Landed)
            {
                return Ok(());
            }
        }
        bail!("{name} does not land")
    }

    /// Runs a command that may be repeated, until a turn has completed it. Gives the last turn's number.
    fn until_completed(&self, client: &mut Client, name: &str, command: &str) -> Result<u32> {
        let prompt =
            Some(Prompt { text: format!("sh '{command} && echo edited'"), files: Vec::new() });
        for _ in 0..ATTEMPTS {
            let environment = Some(self.rig.home.environment());
            let request_id = fastrand::u64(..).to_string();
            let prompt = prompt.clone();
            let known = client
                .call(Stub::get_task, GetTaskRequest { task: name.into(), ..Default::default() });
            let sent = if known.is_ok() {
                let request = SendRequest {
                    task: name.into(),
                    prompt,
                    environment,
                    request_id,
                    ..Default::default()
                };
                client.call(Stub::send, request)?
            } else {
                let request = SubmitRequest {
                    name: name.into(),
                    harness: "night".into(),
                    directory: self.rig.home.root().join("night").display().to_string(),
                    checkout: Checkout::Worktree.into(),
                    prompt,
                    environment,
                    request_id,
                    ..Default::default()
                };
                client.call(Stub::submit, request)?
            };
            let task = self.watch(client, name)?;
            client.call(Stub::cancel, TurnRequest { task: name.into(), turn: 0 })?;
            let turn = sent.turn.unwrap_or_default().seq;
            let result =
                client.call(Stub::get_result, GetResultRequest { task: name.into(), turn })?;
            if result.turn.is_some_and(|it| it.state() == State::Completed)
                && result.text.trim() == "edited"
            {
                return Ok(task.turn);
            }
        }
        bail!("no turn of {name} completes")
    }

    fn undo(&self, client: &mut Client, name: &str, to: u32) -> Result<()> {
        let mut undo = self.rig.home.spawn(&["undo", name, "--to", &to.to_string()]);
        while undo.is_running() {
            self.look(client, name)?;
        }
        let regret = format!("{}/regret-{name}", self.watch(client, name)?.directory);
        // A full disk may have cost it a snapshot, or kept the undo from being stored.
        if fs::exists(&regret)? {
            let refusal = undo.finish();
            ensure!(refusal.code != 0, "{name} was undone, and {regret} is still there");
            self.until_completed(client, name, &format!("rm -f regret-{name}"))?;
        } else {
            self.undone.fetch_add(1, Relaxed);
        }
        Ok(())
    }

    /// Until it has settled.
    fn watch(&self, client: &mut Client, name: &str) -> Result<Task> {
        let deadline = Instant::now() + 4 * PATIENCE;
        loop {
            let task = self.look(client, name)?;
            if task.settled {
                return Ok(task);
            }
            ensure!(Instant::now() < deadline, "{name} does not settle");
        }
    }

    /// Kills the scheduler if the task is at a step that has been hit no more often than any other.
    fn look(&self, client: &mut Client, name: &str) -> Result<Task> {
        std::thread::sleep(Duration::from_millis(5));
        let task = client.call(
            Stub::get_task,
            GetTaskRequest { task: name.into(), turn_limit: 1, ..Default::default() },
        )?;
        let mut crashes = self.crashes.lock().expect("no thread has panicked");
        let fewest = crashes.values().copied().min().unwrap_or(0);
        if let Some(count) = step(&task).and_then(|step| crashes.get_mut(step))
            && *count == fewest
            && !self.spares_scheduler.load(Relaxed)
        {
            *count += usize::from(self.rig.crash_the_scheduler());
        }
        Ok(task)
    }

    pub fn judge(&self) -> Result<()> {
        let home = &self.rig.home;
        let git = |script: &str| home.sh_in(home.root().join("night"), script);
        let lines = |text: String| Vec::from_iter(text.lines().map(String::from));
        let landed = self.landed.lock().expect("no thread has panicked").clone();
        let crashes = self.crashes.lock().expect("no thread has panicked").clone();
        let undone = self.undone.load(Relaxed);
        let hits: Vec<_> = crashes.iter().map(|(step, count)| format!("{step} {count}")).collect();
        say(format!(
            "{} tasks landed, {undone} of them after an undo. The scheduler was killed during: {}.",
            landed.len(),
            hits.join(", ")
        ));

        let passed = BTreeSet::from_iter(lines(fs::read_to_string(home.root().join("passed"))?));
        let mut trees = lines(git("git reflog --format=%T main"));
        trees.pop();
        let moves = trees.len();
        trees.retain(|tree| !passed.contains(tree));
        let files = lines(git("git ls-tree --name-only main"));
        let shared = lines(git("git show main:shared"));
        let added = lines(git("git log --format= --name-only --diff-filter=A main"));
        let count =
            |lines: &[String], name: &String| lines.iter().filter(|line| *line == name).count();
        let has_line = |name: &String| name.ends_with(['0', '2', '4', '6', '8']);
        let mut twice: Vec<_> = landed
            .iter()
            .filter(|it| count(&added, it) > 1 || count(&shared, it) > 1)
            .cloned()
            .collect();
        twice.extend((moves > landed.len()).then(|| format!("main moved {moves} times")));
        let mut lost: Vec<_> = landed
            .iter()
            .filter(|it| !files.contains(it) || (has_line(it) && !shared.contains(it)))
            .cloned()
            .collect();
        lost.extend(
            Some(git("git status --porcelain; cat own"))
                .filter(|own| own != "M own\ndraft\nuncommitted"),
        );
        let is_stray = |file: &&String| {
            ["regret-", "broken-", ".env", "built"].iter().any(|it| file.starts_with(it))
        };
        let rows = [
            ("unchecked trees on the target", trees),
            ("tasks landed twice", twice),
            ("edits lost", lost),
            (
                "undone, copied or broken files landed",
                files.iter().filter(is_stray).cloned().collect(),
            ),
        ];
        super::verdict::report(&rows)?;
        ensure!(self.rig.plan.brief || 2 * undone > landed.len(), "most undos failed");
        ensure!(
            self.rig.plan.brief || !crashes.values().any(|&count| count == 0),
            "a step was never hit"
        );
        Ok(())
    }
}

fn step(task: &Task) -> Option<&'static str> {
    let doing = task.landing.as_ref().map_or("", |landing| &landing.message);
    let is_repair = task.turns.last().is_some_and(|turn| turn.kind() == TurnKind::Repair);
    Some(match task.state() {
        State::SettingUp => "set-up",
        State::Checking => "check",
        State::Undoing => "undo",
        State::Running if is_repair => "repair",
        State::Landing if doing.contains("rebased") => "rebase",
        State::Landing if doing.contains("checked") => "landing's check",
        State::Landing if doing.contains("being moved") => "move",
        State::Landing if doing.contains("being removed") => "release",
        _ => return None,
    })
}
