//! Mistral Vibe has error codes of its own, and only its journal tells of a filtered reply.

mod usage;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use serde_json::{Value, json};

use self::usage::Usage;
use crate::dialect::{Asking, Dialect, Effect, Facts, FieldTraits, Other, Setting};
use crate::failure::said;
use crate::records::Records;
use crate::spending::Spend;
use crate::wire::{AUTH_REQUIRED, QUOTA_EXCEEDED, ask_in_message, notice, text};

pub const FACTS: Facts = Facts {
    name: "vibe",
    command: &["vibe-acp"],
    open: &["vibe", "--resume", "{session}"],
    install: "pipx install mistral-vibe",
    login: Some("run `vibe --setup`, or set MISTRAL_API_KEY"),
    verified: true,
    // It forks only a session that the same adapter has open.
    cannot_fork: true,
    reads_at_start: Some(&[".vibe/config.toml"]),
    replays_first: true,
    asking: Asking::With {
        options: &[("mode", "ask")],
        env: &[],
        by_default: false,
        as_strict: &[],
    },
    reports_tokens: true,
    reports_cost: true,
    login_variables: &["VIBE_HOME", "*_API_KEY"],
    dialect: |setting| Box::new(Vibe::new(setting)),
    ..Facts::PLAIN
};

const RATE_LIMITED: i64 = -31001;
const BAD_CREDENTIALS: i64 = -31002;
/// Its HTTP library puts this, and a link, between a status and the provider's words.
const LINK: &str = "\nFor more information check: ";

struct Vibe {
    records: Rc<dyn Records>,
    sessions: PathBuf,
    /// The folder of the session's journal, whose files are numbered and come and go.
    journal: PathBuf,
    /// Their lengths when the turn began.
    turn_start: BTreeMap<PathBuf, u64>,
    message_id: Value,
    usage: Usage,
}

impl Vibe {
    fn new(setting: &Setting) -> Self {
        let sessions = setting.folder("VIBE_HOME", ".vibe").join("logs/session/unified");
        Self {
            usage: Usage::new(setting.records.clone(), sessions.clone()),
            records: setting.records.clone(),
            sessions,
            journal: PathBuf::new(),
            turn_start: BTreeMap::new(),
            message_id: Value::Null,
        }
    }

    fn last_finish_reason(&self) -> Option<Value> {
        let mut files = self.records.list(&self.journal);
        files.sort();
        files.iter().rev().find_map(|file| {
            let start = self.turn_start.get(file).copied().unwrap_or(0);
            let entries = self.records.json_lines::<Value>(file, start);
            let reason = "/payload/input/command/result/finish_reason";
            entries.filter_map(|entry| entry.pointer(reason).cloned()).last()
        })
    }
}

fn without_link(message: &str) -> Option<String> {
    let (status, rest) = message.split_once(LINK)?;
    Some(match rest.split_once(": ") {
        Some((_link, words)) => format!("{status}: {words}"),
        None => status.to_owned(),
    })
}

impl Dialect for Vibe {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    /// Each of its questions takes any words in place of a choice.
    fn field(&self, _properties: &Value, _name: &str) -> FieldTraits {
        FieldTraits { other: Some(Other::default()), is_secret: false }
    }

    fn request(&mut self, method: &str, params: &mut Value) {
        if method == "session/prompt" {
            self.usage.begin_turn(text(&params["sessionId"]));
            self.journal = self.sessions.join(text(&params["sessionId"])).join("journal");
            let files = self.records.list(&self.journal);
            let measured = files.iter().map(|file| (file.clone(), self.records.length(file)));
            self.turn_start = measured.collect();
        }
    }

    fn incoming(&mut self, frame: &mut Value) {
        if frame["params"]["message"] == "User input required" {
            ask_in_message(&mut frame["params"], |field| field["description"].as_str());
        }
        if frame["method"] == "_session/retrying" {
            let params = &frame["params"];
            let title = format!("Retrying the model: {}", text(&params["detail"]));
            let update = notice(&title);
            frame["params"] = json!({"sessionId": params["sessionId"], "update": update});
            frame["method"] = "session/update".into();
        }
    }

    fn update(&mut self, update: &mut Value) {
        self.usage.update(update);
        match said(update) {
            // It makes one space of an empty reply.
            Some(" ") if update["messageId"] != self.message_id => *update = Value::Null,
            Some(_) => self.message_id.clone_from(&update["messageId"]),
            None => {}
        }
    }

    fn response(&mut self, _method: &str, frame: &mut Value) {
        if frame["error"]["code"] == BAD_CREDENTIALS {
            frame["error"]["code"] = AUTH_REQUIRED.into();
        } else if frame["error"]["code"] == RATE_LIMITED {
            frame["error"]["code"] = QUOTA_EXCEEDED.into();
        } else if let Some(message) = without_link(text(&frame["error"]["message"])) {
            frame["error"]["message"] = message.into();
        } else if frame["result"]["stopReason"] == "end_turn"
            && self.last_finish_reason().is_some_and(|reason| reason == "content_filter")
        {
            frame["result"]["stopReason"] = "refusal".into();
        }
    }

    fn spent(&mut self) -> Option<Spend> {
        Some(self.usage.spent())
    }

    fn effect(&self, _request: &Value, option: &Value) -> Option<Effect> {
        match text(&option["optionId"]) {
            "allow_always" => {
                Some(Effect::plain("Allows this and its like until the task's lane ends."))
            }
            "allow_always_permanent" => Some(Effect::by_name(
                "Allows this and its like for good: Vibe saves a rule in its config.",
            )),
            _ => None,
        }
    }
}
