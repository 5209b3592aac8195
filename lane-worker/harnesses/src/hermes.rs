//! Hermes answers `end_turn` whatever happened. Only a turn that ran to its end reports `usage`.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{AUTH_REQUIRED, Dialect, Habits, INTERNAL_ERROR, model_error, note_last_words, text};

const LOGIN: &str = "run `hermes-acp --setup`";
/// It answers these itself, with no model and so no usage.
const COMMANDS: [&str; 7] = ["help", "model", "tools", "context", "reset", "compact", "version"];
/// How the message starts for the one failure that does report usage.
const APOLOGY: &str = "I apologize, but I encountered ";

#[derive(Default)]
pub struct Hermes {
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
    pub fn new(folder: &Path) -> Self {
        Self { dumps: folder.join("sessions"), ..Self::default() }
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
        let files = fs::read_dir(&self.dumps).ok()?.flatten();
        let ours = files.filter(|file| file.file_name().to_string_lossy().starts_with(&start));
        ours.map(|file| file.path()).max()
    }

    /// Once a turn has streamed text, its error is told nowhere else.
    fn dumped_error(&self) -> Option<String> {
        let path = self.latest_dump().filter(|path| Some(path) != self.earlier_dump.as_ref())?;
        let Dump { error } =
            serde_json::from_reader(BufReader::new(File::open(path).ok()?)).ok()?;
        match (error["status_code"].as_u64(), error["body"]["message"].as_str()) {
            (Some(status), Some(message)) => Some(format!("HTTP {status}: {message}")),
            _ => error["message"].as_str().map(str::to_owned),
        }
    }
}

impl Dialect for Hermes {
    fn habits(&self) -> Habits {
        Habits { replays_first: true, login: Some(LOGIN), ..Habits::default() }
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
