//! Hermes answers `end_turn` whatever happened. Only a turn that ran to its end reports `usage`.

use std::path::PathBuf;
use std::rc::Rc;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::dialect::{Asking, Dialect, Facts, Setting};
use crate::failure::{model_error, note_last_words};
use crate::records::Records;
use crate::wire::{AUTH_REQUIRED, INTERNAL_ERROR, text};

pub const FACTS: Facts = Facts {
    name: "hermes",
    command: &["hermes-acp"],
    install: "pipx install 'hermes-agent[acp,mcp]'",
    login: Some(LOGIN),
    verified: true,
    replays_first: true,
    asking: Asking::With {
        options: &[("mode", "default")],
        env: &[],
        by_default: true,
        as_strict: &[],
    },
    nested_variables: &["HERMES_SESSION_ID"],
    dialect: |setting| Box::new(Hermes::new(setting)),
    ..Facts::PLAIN
};

const LOGIN: &str = "run `hermes-acp --setup`";
/// It answers these itself, with no model and so no usage.
const COMMANDS: [&str; 7] = ["help", "model", "tools", "context", "reset", "compact", "version"];
/// How the message starts for the one failure that does report usage.
const APOLOGY: &str = "I apologize, but I encountered ";

struct Hermes {
    records: Rc<dyn Records>,
    /// Where it dumps each request that it gave up on, with the error.
    dumps: PathBuf,
    /// It offers a way to log in that needs no terminal only once it has found credentials.
    lacks_login: bool,
    session: String,
    earlier_dump: Option<PathBuf>,
    is_command: bool,
    last_words: String,
}

#[derive(Deserialize)]
struct Dump {
    error: Value,
}

impl Hermes {
    fn new(setting: &Setting) -> Self {
        Self {
            records: setting.records.clone(),
            dumps: setting.folder("HERMES_HOME", ".hermes").join("sessions"),
            lacks_login: false,
            session: String::new(),
            earlier_dump: None,
            is_command: false,
            last_words: String::new(),
        }
    }

    fn gave_up(&self, result: &Value) -> bool {
        !self.is_command && (result["usage"].is_null() || self.last_words.starts_with(APOLOGY))
    }

    fn reason(&self) -> String {
        self.dumped_error().unwrap_or_else(|| match self.last_words.as_str() {
            "" => "Hermes gave the turn up".to_owned(),
            words => format!("Hermes gave the turn up, saying: {words}"),
        })
    }

    /// Their names end in the time.
    fn latest_dump(&self) -> Option<PathBuf> {
        let start = format!("request_dump_{}_", self.session);
        let files = self.records.list(&self.dumps).into_iter();
        files.filter(|file| file.to_string_lossy().contains(&start)).max()
    }

    /// Once a turn has streamed text, its error is told nowhere else.
    fn dumped_error(&self) -> Option<String> {
        let path = self.latest_dump().filter(|path| Some(path) != self.earlier_dump.as_ref())?;
        let Dump { error } = self.records.json(&path)?;
        match (error["status_code"].as_u64(), error["body"]["message"].as_str()) {
            (Some(status), Some(message)) => Some(format!("HTTP {status}: {message}")),
            _ => error["message"].as_str().map(str::to_owned),
        }
    }
}

impl Dialect for Hermes {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn request(&mut self, method: &str, params: &mut Value) {
        if method == "session/prompt" {
            let word = text(&params["prompt"][0]["text"]).split_whitespace().next();
            let command = word.and_then(|word| word.strip_prefix('/')).map(str::to_lowercase);
            self.is_command = command.is_some_and(|command| COMMANDS.contains(&&*command));
            text(&params["sessionId"]).clone_into(&mut self.session);
            self.earlier_dump = self.latest_dump();
            self.last_words.clear();
        }
    }

    fn update(&mut self, update: &mut Value) {
        note_last_words(&mut self.last_words, update);
    }

    fn response(&mut self, method: &str, frame: &mut Value) {
        let result = &frame["result"];
        match method {
            "initialize" => {
                let mut ways = result["authMethods"].as_array().into_iter().flatten();
                self.lacks_login = ways.all(|way| way["type"] == "terminal");
            }
            "session/load" if *result == json!({}) => {
                let code = if self.lacks_login { AUTH_REQUIRED } else { INTERNAL_ERROR };
                let message = "Hermes does not have the session, or cannot set its provider up";
                frame["error"] = json!({"code": code, "message": message});
            }
            "session/new" if self.lacks_login && frame["error"].is_object() => {
                frame["error"]["code"] = AUTH_REQUIRED.into();
            }
            "session/prompt" if result["stopReason"] == "end_turn" && self.gave_up(result) => {
                frame["error"] = model_error(&self.reason());
            }
            _ => {}
        }
    }
}
