//! One task, as a person takes it to its end, whether or not the power was cut on the way.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::systemd::shell::{Shell, state_of};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Queues several turns at once, outside git.
    Talk,
    /// In a worktree: a set-up, an edit, the agent's own commit, a mistake, an undo, checks and a landing.
    Change,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Talking,
    Editing,
    Committing,
    Erring,
    Undoing,
    Landing,
    Done,
}

/// A prompt that was given to `lanes`.
pub struct Sent {
    /// Its first step, which no other prompt has.
    pub tag: String,
    /// The turn's number, if Lanes acknowledged it.
    pub acknowledged: Option<u64>,
    stage: Stage,
}

pub struct Work {
    pub kind: Kind,
    pub name: String,
    pub sent: Vec<Sent>,
    stage: Stage,
    is_landing: bool,
}

impl Work {
    pub fn new(kind: Kind, name: String) -> Self {
        let stage = if kind == Kind::Talk { Stage::Talking } else { Stage::Editing };
        Self { kind, name, sent: Vec::new(), stage, is_landing: false }
    }

    pub fn doing(&self) -> Option<String> {
        (self.stage != Stage::Done).then(|| format!("{:?}", self.stage).to_lowercase())
    }

    /// What completed is never done again, so if its files were lost they stay lost.
    pub fn carry_on(&mut self, shell: &mut Shell) -> Result<()> {
        let name = self.name.clone();
        loop {
            self.stage = match self.stage {
                Stage::Talking => self.talk(shell).map(|()| Stage::Done)?,
                Stage::Editing => {
                    let edit = format!("echo {name} > {name}.edited");
                    self.until_completed(shell, &edit).map(|()| Stage::Committing)?
                }
                Stage::Committing => {
                    let commit = format!(
                        "echo {name} > {name}.committed && git add {name}.committed && \
                         (git diff --cached --quiet || git commit -qm {name})"
                    );
                    self.until_completed(shell, &commit).map(|()| Stage::Erring)?
                }
                Stage::Erring => {
                    let mistake =
                        format!("echo mistake | tee {name}.edited files/1 {name}.mistake");
                    self.until_completed(shell, &mistake).map(|()| Stage::Undoing)?
                }
                Stage::Undoing => self.undo(shell).map(|()| Stage::Landing)?,
                Stage::Landing => self.land(shell).map(|()| Stage::Done)?,
                Stage::Done => return Ok(()),
            };
        }
    }

    fn talk(&mut self, shell: &mut Shell) -> Result<()> {
        let mut exists = self.settled(shell)?.is_some();
        while self.sent.len() < 4 || !exists {
            self.send(shell, exists, "sleep 500ms; say Done.")?;
            exists = true;
        }
        self.settled(shell).map(drop)
    }

    fn until_completed(&mut self, shell: &mut Shell, command: &str) -> Result<()> {
        let script = format!("sh '({command}) 2>> /kit/complaints'");
        let is_begun = self.sent.iter().any(|sent| sent.stage == self.stage);
        let task = if is_begun { self.settled(shell)? } else { None };
        if task.as_ref().and_then(|task| self.completed(task, self.stage)).is_none() {
            self.send(shell, task.is_some() || self.stage != Stage::Editing, &script)?;
            let task = self.settled(shell)?.context("it is gone")?;
            self.completed(&task, self.stage).context("its turn did not complete")?;
        }
        Ok(())
    }

    /// The number of the turn that completed a stage.
    fn completed(&self, task: &Value, stage: Stage) -> Option<u64> {
        let sent = self.sent.iter().filter(|sent| sent.stage == stage);
        let mut turns = sent.filter_map(|sent| sent.turn_in(task));
        turns.find(|turn| state_of(turn) == "completed")?["seq"].as_u64()
    }

    fn send(&mut self, shell: &mut Shell, exists: bool, script: &str) -> Result<()> {
        let name = &self.name;
        let command = match (exists, self.kind) {
            (true, _) => format!("send -d {name}"),
            (false, Kind::Talk) => format!("run -d -n {name} -C plain"),
            (false, Kind::Change) => format!("run -d -n {name} -C project --worktree"),
        };
        let tag = format!("note {name}.{};", self.sent.len());
        let prompt = shlex::try_quote(&format!("{tag} {script}"))?.into_owned();
        let index = self.sent.len();
        self.sent.push(Sent { tag, acknowledged: None, stage: self.stage });
        let answer = shell.json(&format!("{command} {prompt}"))?;
        let seq = answer["turn"]["seq"].as_u64().context("no turn was made")?;
        self.sent[index].acknowledged = Some(seq);
        Ok(())
    }

    /// The task once it has nothing left to do, with any held turns released. `None` if there is none.
    pub fn settled(&self, shell: &mut Shell) -> Result<Option<Value>> {
        const NO_SUCH_TASK: i32 = 4;
        let name = &self.name;
        if self.sent.is_empty() || shell.run(&format!("lanes wait {name}"))?.0 == NO_SUCH_TASK {
            return Ok(None);
        }
        let task = shell.json(&format!("show {name}"))?;
        ensure!(task["cause"] != "setup_failed", "its set-up failed: {}", task["notes"]);
        ensure!(task["check"]["state"] != "failed", "its check failed");
        if task["held"] == 0 {
            return Ok(Some(task));
        }
        shell.ok(&format!("lanes resume {name}"))?;
        self.settled(shell)
    }

    fn undo(&self, shell: &mut Shell) -> Result<()> {
        let task = self.settled(shell)?.context("it is gone")?;
        let to = self.completed(&task, Stage::Committing).context("a completed turn is gone")?;
        let (code, said) = shell.run(&format!("lanes undo {} --to {to}", self.name))?;
        ensure!(code == 0 || said.contains("already as they were"), "cannot undo: {said}");
        Ok(())
    }

    /// A landing that was acknowledged is not asked for again.
    fn land(&mut self, shell: &mut Shell) -> Result<()> {
        if !self.is_landing && self.settled(shell)?.context("it is gone")?["landing"].is_null() {
            shell.ok(&format!("lanes land -d {}", self.name))?;
        }
        self.is_landing = true;
        let landing = &self.settled(shell)?.context("it is gone")?["landing"];
        ensure!(landing["state"] == "landed", "it did not land: {}", landing["message"]);
        Ok(())
    }
}

impl Sent {
    pub fn turn_in<'a>(&self, task: &'a Value) -> Option<&'a Value> {
        let is_it =
            |turn: &&Value| turn["title"].as_str().is_some_and(|it| it.starts_with(&self.tag));
        task["turns"].as_array()?.iter().find(is_it)
    }
}
