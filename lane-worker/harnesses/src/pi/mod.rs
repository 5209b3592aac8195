//! Pi answers `end_turn` whatever happened, and writes the truth to its session file alone.
//! Its adapter knows nothing of extension commands; `preload.cjs` tells of those.

mod ahead;
mod record;

use lanes_proto::v1::Cause;
use lanes_proto::worker::Outcome;
use serde_json::{Value, json};

use self::record::{Reply, SessionFile};
use crate::dialect::{Asking, Dialect, Effect, Facts, Setting, Start};
use crate::failure::{model_error, said, stop_with};
use crate::provider::{Fault, only_for};
use crate::spending::Spend;
use crate::wire::{
    AUTH_REQUIRED, INVALID_PARAMS, MESSAGE_BYTES, cut, explain, list, notice, slash_command, text,
};

pub const FACTS: Facts = Facts {
    name: "pi",
    command: &["pi-acp"],
    open: &["pi", "--session", "{session}"],
    install: "npm install -g pi-acp @earendil-works/pi-coding-agent",
    login: Some("run `pi` and enter /login, or set your provider's API key"),
    verified: true,
    reads_at_start: Some(&[]),
    head_start: ahead::head_start,
    replays_first: true,
    asking: Asking::Never,
    nested_variables: &["PI_CODING_AGENT"],
    ignores_mcp: true,
    works_in_child: true,
    reports_tokens: true,
    reports_cost: true,
    login_variables: &[
        "PI_CODING_AGENT_DIR",
        "*_API_KEY",
        "*_BASE_URL",
        "*_AUTH_TOKEN",
        "*_OAUTH_TOKEN",
        "AWS_PROFILE",
    ],
    dialect: |setting| Box::new(Pi::new(setting)),
    ..Facts::PLAIN
};

/// How the adapter's own remarks start, which it sends as the agent's words.
const REMARKS: [&str; 6] = [
    "Retrying (attempt ",
    "Retry finished, resuming.",
    "Context nearing limit, running automatic compaction",
    "Automatic compaction finished;",
    "Pi input UI request is not supported",
    "Pi editor UI request is not supported",
];

struct Pi {
    start: Start,
    record: SessionFile,
    /// Sent as message text after `session/new`, so it races the first prompt.
    banner: Option<String>,
    extension_commands: Vec<String>,
    turn: Turn,
}

#[derive(Default)]
struct Turn {
    command: Option<String>,
    /// The latest that an extension told the person.
    notice: String,
    /// An extension dealt with the prompt, and no model was asked.
    is_handled: bool,
    error: Option<String>,
}

impl Pi {
    fn new(setting: &Setting) -> Self {
        Self {
            start: setting.preloading("pi-preload.cjs", include_str!("preload.cjs")),
            record: SessionFile::new(setting),
            banner: None,
            extension_commands: Vec::new(),
            turn: Turn::default(),
        }
    }

    fn runs_extension_command(&self) -> bool {
        self.turn.command.as_ref().is_some_and(|name| self.extension_commands.contains(name))
    }

    /// What an extension tells the person is its command's answer, and otherwise a notice.
    fn extension_says(&mut self, words: &str, level: &str) -> Value {
        let is_first = self.turn.notice.is_empty();
        self.turn.notice = cut(words, MESSAGE_BYTES);
        if !self.runs_extension_command() {
            return notice(words);
        }
        if level == "error" {
            self.turn.error = Some(self.turn.notice.clone());
        }
        let words = if is_first { words.to_owned() } else { format!("\n{words}") };
        json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": words}})
    }

    fn ended(&mut self, frame: &mut Value) {
        if let Some(Reply { stop_reason, error_message, provider }) = self.record.last_reply() {
            match stop_reason.as_str() {
                "error" | "aborted" => {
                    frame["error"] = model_error(&error_message.unwrap_or(stop_reason));
                    if let Some(provider) = provider {
                        only_for(&mut frame["error"], &format!("{provider}/"));
                    }
                }
                "length" => frame["result"]["stopReason"] = "max_tokens".into(),
                _ => {}
            }
        } else if let Some(error) = &self.turn.error {
            frame["error"] = Fault::Neither.mark(model_error(error));
        } else if self.turn.is_handled && !self.runs_extension_command() {
            let detail =
                format!("An extension kept the prompt from the model. {}", self.turn.notice);
            stop_with(frame, "refusal", detail.trim_end());
        }
    }
}

/// A notification that an extension shows these words, as the adapter would send it.
fn shown(words: &str) -> Value {
    let update = json!({
        "sessionUpdate": "agent_message_chunk",
        "content": {"type": "text", "text": words},
        "_meta": {"piAcp": {"notify": {"level": "info"}}},
    });
    json!({"method": "session/update", "params": {"update": update}})
}

impl Dialect for Pi {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn start(&self) -> Start {
        self.start.clone()
    }

    fn request(&mut self, method: &str, params: &mut Value) {
        if method == "session/prompt" {
            self.record.begin_turn(text(&params["sessionId"]));
            self.turn = Turn { command: slash_command(params).map(Into::into), ..Turn::default() };
        }
    }

    fn incoming(&mut self, frame: &mut Value) {
        let params = &frame["params"];
        match text(&frame["method"]) {
            "_lanes/commands" => {
                let all = list(&params["commands"]).iter();
                let own = all.filter(|command| command["source"] == "extension");
                self.extension_commands =
                    own.map(|command| text(&command["name"]).into()).collect();
            }
            "_lanes/failed" => self.turn.error = Some(text(&params["message"]).into()),
            "_lanes/shown" => {
                let content = &params["content"];
                let blocks = list(content).iter().map(|block| text(&block["text"]));
                *frame = shown(&blocks.chain([text(content)]).collect::<String>());
            }
            "_lanes/handled" => {
                self.turn.is_handled = true;
                let is_silent = self.turn.notice.is_empty() && self.turn.error.is_none();
                if is_silent && self.runs_extension_command() {
                    *frame = shown("The command ran, and showed nothing.");
                }
            }
            _ => {}
        }
    }

    fn update(&mut self, update: &mut Value) {
        let Some(words) = said(update) else { return };
        if let Some(level) = update["_meta"]["piAcp"]["notify"]["level"].as_str() {
            *update = self.extension_says(words, level);
        } else if self.banner.take_if(|banner| banner == words).is_some() {
            *update = Value::Null;
        } else if REMARKS.iter().any(|remark| words.starts_with(remark)) {
            *update = notice(words);
        }
    }

    fn response(&mut self, method: &str, frame: &mut Value) {
        if method == "session/new" {
            let banner = &frame["result"]["_meta"]["piAcp"]["startupInfo"];
            self.banner = banner.as_str().map(str::to_owned);
        } else if frame["result"]["stopReason"] == "end_turn" {
            self.ended(frame);
        }
    }

    fn spent(&mut self) -> Option<Spend> {
        Some(self.record.spent())
    }

    fn effect(&self, request: &Value, _option: &Value) -> Option<Effect> {
        let is_a_choice = request["toolCall"]["rawInput"]["method"] == "select";
        is_a_choice.then(|| Effect::by_name("Gives the extension this answer, once."))
    }

    /// An unknown session is "invalid params". Any other refusal is a `pi` that does not start.
    fn error(&mut self, method: &str, error: &Value) -> Option<Outcome> {
        let explained = error["code"] == INVALID_PARAMS || error["code"] == AUTH_REQUIRED;
        (method == "session/load" && !explained).then(|| {
            Outcome::failed(Cause::StartupFailed, format!("Pi did not start: {}", explain(error)))
        })
    }
}
