//! Pi's session file, the only place that says how the model's last reply ended, and what each used.

use std::path::PathBuf;
use std::rc::Rc;

use serde::Deserialize;
use serde_json::Value;

use crate::dialect::Setting;
use crate::records::Records;
use crate::spending::Spend;
use crate::tail::Tail;

pub struct SessionFile {
    records: Rc<dyn Records>,
    /// The adapter's index of session files.
    index: PathBuf,
    /// Where Pi keeps them unless told otherwise, in a folder for each project.
    sessions: PathBuf,
    session: String,
    file: Option<PathBuf>,
    tail: Tail,
    /// The file's length when the turn began.
    turn_start: u64,
}

#[derive(Deserialize)]
struct Entry {
    message: Reply,
}

/// Only a model's messages have a stop reason.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reply {
    pub stop_reason: String,
    pub error_message: Option<String>,
    pub provider: Option<String>,
}

impl SessionFile {
    pub fn new(setting: &Setting) -> Self {
        Self {
            records: setting.records.clone(),
            index: setting.home().join(".pi/pi-acp/session-map.json"),
            sessions: setting.folder("PI_CODING_AGENT_DIR", ".pi/agent").join("sessions"),
            session: String::new(),
            file: None,
            tail: Tail::new(setting.records.clone(), &[r#""usage":"#]),
            turn_start: 0,
        }
    }

    /// The file of the session that the launch names, if it has one.
    pub fn to_load(setting: &Setting) -> Option<PathBuf> {
        let session = Some(setting.launch.session.clone()).filter(|it| !it.is_empty())?;
        Self { session, ..Self::new(setting) }.path()
    }

    pub fn begin_turn(&mut self, session: &str) {
        session.clone_into(&mut self.session);
        let file = self.path();
        let earlier = std::mem::replace(&mut self.file, file);
        self.turn_start = self.file.as_ref().map_or(0, |file| self.records.length(file));
        if self.file != earlier {
            self.tail.skip(self.file.clone());
        }
    }

    /// A compaction has usage too, and so has the result of a tool that asked a model.
    pub fn spent(&mut self) -> Spend {
        self.file = self.file.take().or_else(|| self.path());
        let Some(file) = &self.file else { return Spend::default() };
        let spend = |entry: Value| {
            let usage = &entry.get("message").unwrap_or(&entry)["usage"];
            let spend = Spend::tokens(usage, ["input", "output", "cacheRead", "cacheWrite"]);
            spend.costing(usage["cost"]["total"].as_f64())
        };
        self.tail.news(file).map(spend).collect()
    }

    pub fn last_reply(&self) -> Option<Reply> {
        let entries = self.records.json_lines::<Entry>(&self.path()?, self.turn_start);
        entries.last().map(|entry| entry.message)
    }

    /// Adapters rewrite the index with no lock, so it can lack a session.
    fn path(&self) -> Option<PathBuf> {
        let indexed = || {
            let index: Value = self.records.json(&self.index)?;
            index["sessions"][&self.session]["sessionFile"].as_str().map(PathBuf::from)
        };
        indexed().or_else(|| {
            let end = format!("_{}.jsonl", self.session);
            let projects = self.records.list(&self.sessions);
            let mut files = projects.iter().flat_map(|project| self.records.list(project));
            files.find(|path| path.to_string_lossy().ends_with(&end))
        })
    }
}
