//! A conversation, kept as a file of JSON lines and held by a lock.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::flags::Flags;
use super::folder::{Folder, append_line, open_append, read_lines};

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Created(PathBuf),
    User(String),
    Agent(String),
    Set(String, String),
}

pub struct Session {
    pub id: String,
    pub cwd: PathBuf,
    pub mcp_servers: Value,
    /// Apart from the records, so that deleting those cannot hide an overlap.
    pub lock: File,
    file: PathBuf,
    history: PathBuf,
    settings: Mutex<HashMap<String, String>>,
}

impl Session {
    pub fn open(folder: &Folder, flags: &Flags, id: &str, params: &Value) -> Result<Self> {
        let file = folder.session_file(id);
        let settings = read_lines(&file)?.into_iter().filter_map(|record| match record {
            Record::Set(option, value) if !flags.reset_on_load => Some((option, value)),
            _ => None,
        });
        Ok(Self {
            id: id.into(),
            cwd: serde_json::from_value(params["cwd"].clone())?,
            mcp_servers: params["mcpServers"].clone(),
            lock: open_append(&file.with_extension("lock"))?,
            history: if flags.mix_histories { folder.path().join("mixed") } else { file.clone() },
            file,
            settings: Mutex::new(settings.collect()),
        })
    }

    pub fn save(&self) -> Result<()> {
        if self.file.exists() {
            return Ok(());
        }
        append_line(&open_append(&self.file)?, &Record::Created(self.cwd.clone()))
    }

    /// Adds to the history, if the session has been saved.
    pub fn remember(&self, record: &Record) -> Result<()> {
        if !self.file.exists() {
            return Ok(());
        }
        append_line(&open_append(&self.history)?, record)
    }

    pub fn inherit(&self, folder: &Folder, source: &str) -> Result<()> {
        let records: Vec<Record> = read_lines(&folder.session_file(source))?;
        let mut history = records.iter().filter(|record| !matches!(record, Record::Created(_)));
        history.try_for_each(|record| self.remember(record))
    }

    pub fn history(&self) -> Result<Vec<Record>> {
        read_lines(&self.history)
    }

    pub fn set(&self, option: &str, value: &str) -> Result<()> {
        self.settings.lock().unwrap().insert(option.into(), value.into());
        self.remember(&Record::Set(option.into(), value.into()))
    }

    pub fn setting(&self, flags: &Flags, option: &str) -> Option<String> {
        self.settings.lock().unwrap().get(option).or(flags.choices(option).first()).cloned()
    }

    /// The modes, models and config options, as `session/new` and `session/load` report them.
    pub fn offer(&self, flags: &Flags) -> Value {
        let named = |key: &str, values: &[String]| {
            Value::from_iter(values.iter().map(|value| json!({key: value, "name": value})))
        };
        let mut offer = json!({});
        if !flags.modes.is_empty() {
            offer["modes"] = json!({
                "currentModeId": self.setting(flags, "mode"),
                "availableModes": named("id", &flags.modes),
            });
        }
        if !flags.models.is_empty() {
            offer["models"] = json!({
                "currentModelId": self.setting(flags, "model"),
                "availableModels": named("modelId", &flags.models),
            });
        }
        if !flags.options.is_empty() {
            let options = flags.options.iter().map(|(id, values)| {
                let category = ["mode", "model", "thought_level"].into_iter().find(|c| c == id);
                json!({
                    "id": id, "name": id, "category": category, "type": "select",
                    "currentValue": self.setting(flags, id), "options": named("value", values),
                })
            });
            offer["configOptions"] = options.collect();
        }
        offer
    }
}

pub fn new_id() -> String {
    format!("scripted-{:016x}", fastrand::u64(..))
}

/// The update that lists the slash commands.
pub fn commands(flags: &Flags) -> Value {
    let commands = flags.commands.iter().map(|name| {
        json!({"name": name, "description": format!("Does {name}."), "input": {"hint": "text"}})
    });
    let commands = Value::from_iter(commands);
    json!({"sessionUpdate": "available_commands_update", "availableCommands": commands})
}

/// One page of `session/list`.
pub fn list(folder: &Folder, page: usize, params: &Value) -> Result<Value> {
    let mut sessions = Vec::new();
    for entry in fs::read_dir(folder.sessions())? {
        let path = entry?.path();
        let records = read_lines(&path)?;
        let Some(Record::Created(cwd)) = records.first() else { continue };
        if params["cwd"].as_str().is_some_and(|wanted| cwd.as_os_str() != wanted) {
            continue;
        }
        let title = records.iter().find_map(|record| match record {
            Record::User(text) => Some(text),
            _ => None,
        });
        sessions.push(json!({
            "sessionId": path.file_stem().map(|id| id.to_string_lossy()),
            "cwd": cwd,
            "title": title,
            "updatedAt": humantime::format_rfc3339(path.metadata()?.modified()?).to_string(),
        }));
    }
    sessions.sort_by_cached_key(|session| session["sessionId"].to_string());
    let from: usize = params["cursor"].as_str().unwrap_or("0").parse()?;
    let next = (from + page < sessions.len()).then(|| (from + page).to_string());
    let sessions = Value::from_iter(sessions.into_iter().skip(from).take(page));
    Ok(json!({"sessions": sessions, "nextCursor": next}))
}
