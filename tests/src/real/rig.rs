//! Lanes, one real harness and the scripted model, together.

use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Harness, Permissions, ScratchHome};
use crate::home::{Home, Output, Process, Setup};
use crate::model::Model;

/// A [`Home`] with no config, whose commands find the harness on their `PATH`.
pub struct Rig {
    home: Home,
    pub harness: Harness,
    pub scratch: ScratchHome,
    pub model: Model,
}

impl Deref for Rig {
    type Target = Home;

    fn deref(&self) -> &Home {
        &self.home
    }
}

impl Rig {
    /// With the harness as it comes.
    pub fn new(harness: Harness) -> Self {
        Self::with(harness, Permissions::Default)
    }

    /// With the harness retrying for as long as it does by default.
    pub fn patient(harness: Harness) -> Self {
        let mut rig = Self::new(harness);
        rig.home.env.retain(|name, _| !harness.recipe().hurried_by.iter().any(|cut| name == cut));
        rig
    }

    pub fn with(harness: Harness, permissions: Permissions) -> Self {
        Self::beside(harness, &[], permissions)
    }

    /// With other harnesses installed too.
    pub fn beside(harness: Harness, others: &[Harness], permissions: Permissions) -> Self {
        Self::in_home(Home::new(), harness, others, permissions)
    }

    /// As [`Self::new`], with another build of Lanes.
    pub fn of(binaries: &Path, harness: Harness) -> Self {
        let home = Home::with(Setup { binaries: Some(binaries.into()), ..Setup::default() });
        Self::in_home(home, harness, &[], Permissions::Default)
    }

    fn in_home(
        mut home: Home,
        harness: Harness,
        others: &[Harness],
        permissions: Permissions,
    ) -> Self {
        let mut all = vec![harness];
        all.extend(others.iter().filter(|&&other| other != harness));
        let model = Model::start().expect("a scripted model");
        model.serve(&all);
        let root = home.root().join("real");
        let scratch = ScratchHome::create(&root, &all, model.url(), permissions);
        let scratch = scratch.expect("an installed harness");
        home.env.clone_from(&scratch.env);
        let rig = Self { home, harness, scratch, model };
        rig.write_config("");
        rig
    }

    pub fn write_config(&self, text: &str) {
        fs::write(&self.paths.config, text).expect("a writable config");
    }

    /// Puts Gemini's home above the project, as a person's usually is. Gives the line for its table
    /// in the config.
    pub fn raise_gemini_home(&self) -> String {
        let moved = fs::rename(self.scratch.home.join(".gemini"), self.root().join(".gemini"));
        moved.expect("Gemini's own folder");
        format!("env.GEMINI_CLI_HOME = {:?}", self.root())
    }

    /// Queues a task's first turn, a script for the model.
    #[track_caller]
    pub fn begin(&self, task: &str, flags: &[&str], script: &str) {
        let run = ["run", "-d", "-a", self.harness.name(), "-n", task];
        self.ok(&[&run, flags, &[&format!("script: {script}")]].concat());
    }

    /// Waits for the task to settle, checks its state, and gives its last `result --json`.
    #[track_caller]
    pub fn ends(&self, task: &str, state: &str) -> Value {
        self.run(&["wait", task]);
        let result = self.run(&["result", "--json", task]).json();
        assert!(result["turn"]["state"] == state, "expected {state}: {result:#}");
        result
    }

    /// Sends a further script, and gives its result as [`Self::ends`] does.
    #[track_caller]
    pub fn follow_up(&self, task: &str, script: &str, state: &str) -> Value {
        self.ok(&["send", "-d", task, &format!("script: {script}")]);
        self.ends(task, state)
    }

    /// Waits until the task asks, and gives the request as `approvals --json` does.
    #[track_caller]
    pub fn until_asked(&self, task: &str) -> Value {
        let asks = |task: &Value| task["state"] == "waiting_for_approval";
        let seen = self.until_task(task, "a request", |task| asks(task) || task["settled"] == true);
        assert!(asks(&seen), "{task} ended without asking: {seen:#}");
        self.json(&["approvals", task])[0].take()
    }

    /// Runs `lanes approve` or `lanes deny`, with any further words, on the task's next request.
    #[track_caller]
    pub fn answer(&self, task: &str, verb_and_flags: &[&str]) -> Output {
        let request = self.until_asked(task);
        self.run(&[verb_and_flags, &[task, request["id"].as_str().expect("an id")]].concat())
    }

    /// Writes one of the harness's own files, relative to `HOME`.
    pub fn write_home(&self, file: &str, content: &str) {
        let file = self.scratch.home.join(file);
        fs::create_dir_all(file.with_file_name("")).expect("a writable home");
        fs::write(file, content).expect("a writable home");
    }

    /// Waits until a tool of the task has made this file in the project.
    #[track_caller]
    pub fn until_made(&self, task: &str, file: &str) {
        let made = || self.file(file).exists();
        let seen = self.until_task(task, file, |task| made() || task["settled"] == true);
        assert!(made(), "{task} ended without making {file}: {seen:#}");
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.project.join(name)
    }

    /// Every process but Lanes' own.
    pub fn agent_processes(&self) -> Vec<Process> {
        let mut processes = self.processes();
        processes.retain(|process| {
            !matches!(&*process.name, "lanes" | "lanes-scheduler" | "lane-worker")
        });
        processes
    }
}
