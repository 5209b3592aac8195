//! The migration from format 1. It runs in one transaction, so a crash leaves format 1 whole.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result};
use lanes_core::{
    Approval, Baseline, Choice, Chore, Decision, EnvironmentId, Lane, Task, Turn, Work,
};
use lanes_setup::harness::SHELL;
use lanes_setup::home::Home;
use lanes_setup::project::DEFAULT_REPAIRS;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Store;
use crate::clock;

/// Format 1 did not record which failures had been seen. Those this recent count as unseen.
const RECENT: u64 = 24 * 60 * 60 * 1000;

const TABLES: [&str; 9] = [
    "tasks",
    "turns",
    "prompts",
    "approvals",
    "checkouts",
    "lanes",
    "guests",
    "verdicts",
    "counters",
];

/// A listing of sessions was a hidden task. Those go, and their lanes stay until they are swept.
const COPY: &str = "
    DELETE FROM old_tasks WHERE listing;
    INSERT INTO prompts SELECT * FROM old_prompts WHERE task IN (SELECT id FROM old_tasks);
    INSERT INTO checkouts SELECT * FROM old_checkouts;
    INSERT INTO guests SELECT * FROM old_guests;
    INSERT INTO verdicts SELECT * FROM old_verdicts;
    UPDATE counters SET (lane, approval) = (SELECT lane, approval FROM old_counters);";

impl Store {
    pub(super) fn migrate_from_1(&self, home: &Home) -> Result<()> {
        let indexes = "SELECT name FROM sqlite_schema WHERE type = 'index' AND sql IS NOT NULL";
        let indexes: Vec<String> = self.all(indexes, ())?;
        let attention = self.attention_in_format_1()?;
        indexes.iter().try_for_each(|index| self.batch(&format!("DROP INDEX {index}")))?;
        TABLES
            .iter()
            .try_for_each(|it| self.batch(&format!("ALTER TABLE {it} RENAME TO old_{it}")))?;
        self.create_tables()?;
        self.batch(COPY)?;

        let written = |error| self.failure("write", error);
        let mut environments = BTreeMap::new();
        for id in self.all::<String>("SELECT id FROM old_tasks", ())? {
            let old = self.docs("SELECT doc FROM old_tasks WHERE id = ?", [&id])?.pop();
            let mut task = task(old.unwrap_or_default(), attention.get(&id).copied())?;
            task.environment.file.take_if(|file| !home.environment(*file).exists());
            self.put_task(&task, None).map_err(written)?;
            if let Some(chore) = chore(&task) {
                self.put_chore(&chore).map_err(written)?;
            }
            for old in self.docs("SELECT doc FROM old_turns WHERE task = ?", [&id])? {
                self.put_turn(&turn(old, &task)?).map_err(written)?;
            }
            environments.insert(task.id.0, task.environment.file);
        }
        for old in
            self.docs("SELECT doc FROM old_approvals WHERE task IN (SELECT id FROM tasks)", ())?
        {
            self.put_approval(&approval(old)?).map_err(written)?;
        }
        for old in self.docs("SELECT doc FROM old_lanes", ())? {
            self.put_lane(&lane(old, &environments)?).map_err(written)?;
        }
        TABLES.iter().try_for_each(|table| self.batch(&format!("DROP TABLE old_{table}")))?;
        clear_scratch(home);
        Ok(())
    }

    /// The tasks that have held turns or pending approvals, with the word for that.
    fn attention_in_format_1(&self) -> Result<BTreeMap<String, &'static str>> {
        let held = "SELECT task FROM turns WHERE live AND doc -> '$.stage.held' IS NOT NULL";
        let asking = "SELECT task FROM approvals WHERE live AND doc ->> 'state' = 'pending'";
        let held = self.all::<String>(held, ())?.into_iter().map(|task| (task, "held"));
        let asking = self.all::<String>(asking, ())?.into_iter().map(|task| (task, "approval"));
        Ok(held.chain(asking).collect())
    }
}

fn row<T: DeserializeOwned>(doc: Value) -> Result<T> {
    serde_json::from_value(doc)
        .context("a row of format 1 is damaged, and the database is left as it is")
}

fn task(mut doc: Value, attention: Option<&str>) -> Result<Task> {
    let is_recent = doc["updated"].as_u64().is_some_and(|at| at + RECENT > clock::now().wall.0);
    let last = &doc["last"];
    let has_failed = last.is_object() && last["state"] != "completed" && last["cause"] != "user";
    let unseen_failure =
        has_failed && is_recent && doc["settled"] == true && doc["closed"] == false;
    doc["unseen_failure"] = unseen_failure.into();
    doc["attention"] =
        attention.unwrap_or(if unseen_failure { "failed" } else { "unspecified" }).into();
    // A task had one environment, in a file called after the task. That name is now its id.
    doc["environment"] = json!({"file": doc["id"], "fingerprint": doc["environment"]});
    doc["settled_as"] = doc["told"].take();
    doc["changed_options"] = json!({});
    let mut task: Task = row(doc)?;
    if let Some(Baseline::Taken(time)) = task.baseline {
        task.baseline = Some(Baseline::InRepository(time));
    }
    task.spec.runs_commands = task.spec.harness == SHELL;
    let repository = task.spec.root.as_deref().and_then(lanes_git::repository);
    task.spec.repository = repository.map(|path| path.to_string_lossy().into_owned());
    task.spec.repairs = DEFAULT_REPAIRS;
    let base = task.spec.worktree.as_ref().and_then(|tree| tree.base.rsplit_once(" at "));
    task.spec.target = base.map(|(branch, _)| branch.to_owned());
    Ok(task)
}

/// Its baseline was a ref in the person's repository, or was about to be taken.
fn chore(task: &Task) -> Option<Chore> {
    task.spec.root.as_ref()?;
    let (work, environment) = match task.unimported() {
        Some(checkout) => (Work::ImportBaseline { checkout }, None),
        None if task.baseline.is_none() && task.lane.is_some() => {
            (Work::SnapshotBefore { seq: 1 }, task.environment.file)
        }
        _ => return None,
    };
    Some(Chore { task: task.id, work, environment })
}

fn turn(mut doc: Value, task: &Task) -> Result<Turn> {
    doc["kind"] = match doc["digest"].take() {
        Value::Array(news) if !news.is_empty() => json!({"digest": news}),
        _ => json!("instruction"),
    };
    if doc["stage"]["queued"].is_object() {
        doc["stage"] = json!("queued");
    }
    if doc["origin"].is_null() {
        doc["origin"] = json!({"traceparent": ""});
    }
    doc["environment"] = json!(task.environment);
    let state = &doc["stage"]["ended"]["outcome"]["state"];
    doc["was_unsent"] = (state == "cancelled" || state == "session_lost").into();
    row(doc)
}

fn approval(mut doc: Value) -> Result<Approval> {
    const STATUSES: [&str; 5] = ["unspecified", "running", "completed", "failed", "unfinished"];
    doc["kind"] = match doc["subject"].take() {
        subject if subject["request"].is_object() => json!({"permission": subject["request"]}),
        subject => json!({"gate": subject["child"]}),
    };
    let status = doc["tool"]["status"].as_u64().and_then(|status| STATUSES.get(status as usize));
    doc["tool"]["status"] = json!(status.unwrap_or(&STATUSES[0]));
    let kinds: Vec<String> = row(doc["options"].take())?;
    doc["choices"] = json!(Vec::from_iter(kinds.iter().map(|kind| Choice::of_kind(kind))));
    let mut approval: Approval = row(doc)?;
    let decision = Some(approval.decision).filter(|&decision| decision != Decision::Unspecified);
    let is_chosen = |choice: &&Choice| decision.is_some_and(|it| it.kind() == choice.kind);
    approval.chosen = approval.choices.iter().find(is_chosen).cloned();
    Ok(approval)
}

fn lane(mut doc: Value, environments: &BTreeMap<u64, Option<EnvironmentId>>) -> Result<Lane> {
    let file = doc["task"].as_u64().and_then(|task| environments.get(&task));
    if file.is_none() {
        doc["task"] = Value::Null;
    }
    doc["environment"] = json!({"file": file, "fingerprint": doc["environment"]});
    doc["abilities"] = json!([]);
    row(doc)
}

/// Format 1 kept git's scratch indexes here. Whatever else the folder holds is not Lanes'.
fn clear_scratch(home: &Home) {
    let scratch = home.state.join("scratch");
    let entries = scratch.read_dir().into_iter().flatten().flatten();
    for folder in entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b".tmp"))
    {
        for index in ["index", "index.lock"] {
            let _ = fs::remove_file(folder.path().join(index));
        }
        let _ = fs::remove_dir(folder.path());
    }
    let _ = fs::remove_dir(scratch);
}
