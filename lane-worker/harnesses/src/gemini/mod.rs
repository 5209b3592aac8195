//! Gemini CLI answers `end_turn` when a reply is cut, filtered or empty, and keeps no finish reason
//! in a session. It records its model's responses if it is told to; where it may not,
//! a script watches them.

mod ahead;
mod usage;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::Deserialize;
use serde_json::{Value, json};

use self::usage::Usage;
use crate::dialect::{Asking, Dialect, Effect, Facts, Setting, Start};
use crate::failure::{loop_error, model_error, own_error, said, stop_with};
use crate::finish::{self, Finish};
use crate::listing::{Listed, list_for_it};
use crate::records::Records;
use crate::spending::Spend;
use crate::wire::{drop_links, list, notice, spell_out_documents, text};

pub const FACTS: Facts = Facts {
    name: "gemini",
    command: &["gemini", "--acp"],
    open: &["gemini", "--resume", "{session}"],
    install: "npm install -g @google/gemini-cli",
    login: Some("run `gemini` and enter /auth, or set GEMINI_API_KEY"),
    verified: true,
    reads_at_start: Some(&ahead::KEPT),
    head_start: ahead::head_start,
    replays_first: true,
    forgets_failed_turns: true,
    asking: Asking::With {
        options: &[("mode", "default")],
        env: &[],
        by_default: true,
        as_strict: &[("mode", "plan")],
    },
    nested_variables: &["GEMINI_CLI", "GEMINI_CLI_IN_SHELL"],
    reports_tokens: true,
    login_variables: &["GEMINI_CLI_HOME", "GEMINI_API_KEY", "GOOGLE_*"],
    dialect: |setting| Box::new(Gemini::new(setting)),
    ..Facts::PLAIN
};

/// Settings that rule recording out. With a Google login it would switch an administrator's
/// controls off, and a sandbox cannot write the file.
const AGAINST_RECORDING: [&str; 5] =
    ["oauth-personal", "compute-default", "cloud-shell", "\"sandbox\"", "GEMINI_SANDBOX"];
const SYSTEM_FOLDERS: [&str; 2] = ["/etc/gemini-cli", "/Library/Application Support/GeminiCli"];
const CUT_OFF: &str = "The model's stream ended with no finish reason";

struct Gemini {
    records: Rc<dyn Records>,
    /// Holds a folder for each project.
    projects: PathBuf,
    /// Where it records its model's responses, if it may.
    responses: Option<PathBuf>,
    /// What stands in for that record.
    watching: Start,
    finish: Finish,
    /// Without a limit, only its loop detector answers `max_turn_requests`.
    limits_turns: bool,
    usage: Usage,
    turn: Turn,
}

#[derive(Default)]
struct Turn {
    /// The length of the recorded responses when it began.
    start: u64,
    /// Why it last asked the model again, until a reply is whole.
    retry: Option<String>,
    /// Text has come, and not yet the usage that follows a finish reason.
    is_mid_reply: bool,
}

/// A recorded stream.
#[derive(Deserialize)]
struct Stream {
    response: Vec<Chunk>,
}

#[derive(Deserialize)]
struct Chunk {
    #[serde(default)]
    candidates: Vec<Candidate>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Candidate {
    finish_reason: Option<String>,
}

impl Gemini {
    fn new(setting: &Setting) -> Self {
        let folder = setting.folder("GEMINI_CLI_HOME", "").join(".gemini");
        let settings = all_settings(setting, &folder);
        let may_record = !AGAINST_RECORDING.iter().any(|sign| settings.contains(sign));
        Self {
            records: setting.records.clone(),
            projects: folder.join("tmp"),
            responses: may_record.then(|| setting.own_file("gemini-responses.jsonl")),
            watching: finish::watch_in_node(setting),
            finish: Finish::default(),
            limits_turns: settings.contains("maxSessionTurns"),
            usage: Usage::new(setting.records.clone(), folder.join("tmp")),
            turn: Turn::default(),
        }
    }

    /// That of the turn's last recorded stream, which is empty if the stream was cut.
    fn finish_reason(&self) -> Option<String> {
        let streams = self.records.json_lines::<Stream>(self.responses.as_ref()?, self.turn.start);
        let candidates = streams.last()?.response.into_iter().flat_map(|chunk| chunk.candidates);
        Some(candidates.filter_map(|it| it.finish_reason).next_back().unwrap_or_default())
    }

    fn correct_ending(&self, frame: &mut Value) {
        let Turn { retry, is_mid_reply, .. } = &self.turn;
        // One of its own commands has text and no usage.
        let asked_model = retry.is_some() || frame["result"]["usage"]["totalTokens"] != 0;
        match self.finish_reason().as_deref().or(self.finish.reason()) {
            Some("MAX_TOKENS") => frame["result"]["stopReason"] = "max_tokens".into(),
            Some(reason) if finish::is_filtered(reason) => {
                stop_with(frame, "refusal", &format!("Its content filter says {reason}."));
            }
            Some("") => frame["error"] = model_error(CUT_OFF),
            None if *is_mid_reply && asked_model => frame["error"] = model_error(CUT_OFF),
            Some("STOP") | None => {
                if let Some(reason) = retry.as_ref().filter(|_| !is_mid_reply) {
                    let message = format!("The model's replies were empty or unusable: {reason}");
                    frame["error"] = own_error(&message);
                }
            }
            Some(reason) => frame["error"] = model_error(&format!("The model stopped: {reason}")),
        }
    }

    fn sessions(&self) -> Vec<Listed> {
        let mut sessions = Vec::new();
        for project in self.records.list(&self.projects) {
            let directory = self.records.text(&project.join(".project_root"));
            let files = self.records.list(&project.join("chats"));
            sessions.extend(files.iter().filter_map(|file| self.session(file, directory.trim())));
        }
        sessions
    }

    /// Each start leaves a session that has no prompt, which is passed over.
    fn session(&self, file: &Path, directory: &str) -> Option<Listed> {
        let mut entries = self.records.json_lines::<Value>(file, 0);
        let head = entries.next().filter(|head| head["kind"] != "subagent")?;
        let title = entries.filter(|entry| entry["type"] == "user").find_map(|entry| {
            let words = list(&entry["content"]).first()?["text"].as_str()?;
            (!words.starts_with("<session_context>")).then(|| words.to_owned())
        })?;
        let tail = self.records.length(file).saturating_sub(1 << 16);
        let changes = self.records.json_lines::<Value>(file, tail);
        let times = changes.filter_map(|it| it["$set"]["lastUpdated"].as_str().map(str::to_owned));
        Some(Listed {
            session_id: head["sessionId"].as_str()?.to_owned(),
            cwd: directory.to_owned(),
            title,
            updated_at: times.last(),
        })
    }
}

/// As one text to search, since its settings files may have comments and stand in many places.
fn all_settings(setting: &Setting, folder: &Path) -> String {
    let project = Path::new(&setting.launch.directory).join(".gemini");
    let mut files = Vec::new();
    for folder in [folder, &project].into_iter().chain(SYSTEM_FOLDERS.map(Path::new)) {
        files.extend(["settings.json", "system-defaults.json", ".env"].map(|it| folder.join(it)));
    }
    let moved = ["GEMINI_CLI_SYSTEM_SETTINGS_PATH", "GEMINI_CLI_SYSTEM_DEFAULTS_PATH"];
    files.extend(moved.iter().filter_map(|name| setting.variable(name)).map(PathBuf::from));

    let mut texts: Vec<_> = files.iter().map(|file| setting.records.text(file)).collect();
    texts.push(setting.launch.authenticate.clone());
    texts.extend(setting.variable("GEMINI_SANDBOX").map(|_| "GEMINI_SANDBOX".into()));
    texts.join("\n")
}

impl Dialect for Gemini {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn start(&self) -> Start {
        let Some(file) = &self.responses else { return self.watching.clone() };
        Start {
            arguments: vec![format!("--record-responses={}", file.display())],
            files: vec![(file.clone(), String::new())],
            ..Start::default()
        }
    }

    fn request(&mut self, method: &str, params: &mut Value) {
        if method == "session/prompt" {
            self.usage.begin_turn(text(&params["sessionId"]));
            // Beside a link or an embedded document, it drops images.
            drop_links(params);
            spell_out_documents(params);
            let start = self.responses.as_ref().map_or(0, |file| self.records.length(file));
            self.finish = Finish::default();
            self.turn = Turn { start, ..Turn::default() };
        }
    }

    fn incoming(&mut self, frame: &mut Value) {
        self.finish.incoming(frame);
        // It asks about a plan as about any other tool.
        if let Some(call) = frame.pointer_mut("/params/toolCall")
            && text(&call["toolCallId"]).starts_with("exit_plan_mode")
        {
            call["kind"] = "switch_mode".into();
        }
    }

    fn update(&mut self, update: &mut Value) {
        if let Some(mode) = said(update).and_then(|words| words.strip_prefix("[MODE_UPDATE] ")) {
            *update = json!({"sessionUpdate": "current_mode_update", "currentModeId": mode});
            return;
        }
        if update["sessionUpdate"] == "usage_update" && self.turn.is_mid_reply {
            self.finish.reply_ended();
        }
        let words = text(&update["content"]["text"]);
        match text(&update["sessionUpdate"]) {
            "agent_message_chunk" => self.turn.is_mid_reply = true,
            "agent_thought_chunk" if update["_meta"]["retry"] == true => *update = Value::Null,
            "agent_thought_chunk" if words.starts_with("[Retry ") => {
                let reason = words.split_once("] ").map_or(words, |(_, reason)| reason);
                let reason = reason.split(". Retrying").next().unwrap_or(reason);
                self.turn.retry = Some(reason.to_owned());
                self.turn.is_mid_reply = false;
                *update = notice(words);
            }
            "usage_update" if !self.turn.is_mid_reply => {}
            "usage_update" | "tool_call" => {
                self.turn = Turn { start: self.turn.start, ..Turn::default() };
            }
            _ => {}
        }
    }

    fn response(&mut self, method: &str, frame: &mut Value) {
        list_for_it(method, frame, || self.sessions());
        if method != "session/prompt" {
            return;
        }
        self.usage.tally.answered(&Spend::of_acp(&frame["result"]["usage"]));
        let error = &frame["error"];
        if let Some(status @ 400..600) = error["code"].as_u64() {
            frame["error"] = model_error(&format!("HTTP {status}: {}", text(&error["message"])));
        } else if frame["result"]["stopReason"] == "end_turn" {
            self.correct_ending(frame);
        } else if frame["result"]["stopReason"] == "max_turn_requests" && !self.limits_turns {
            frame["error"] = loop_error("Gemini");
        }
    }

    fn spent(&mut self) -> Option<Spend> {
        Some(self.usage.spent())
    }

    fn effect(&self, request: &Value, option: &Value) -> Option<Effect> {
        Some(match text(&option["optionId"]) {
            "proceed_always" if request["toolCall"]["kind"] == "edit" => Effect::by_name(
                "Allows this, and lets Gemini edit files without asking for the rest of the task.",
            ),
            "proceed_always" | "proceed_always_tool" => {
                Effect::plain("Allows this and its like until the task's lane ends.")
            }
            "proceed_always_server" => {
                Effect::by_name("Allows every tool of this MCP server until the task's lane ends.")
            }
            "proceed_always_and_save" => Effect::by_name(
                "Allows this and its like for good: Gemini saves a rule among its policies.",
            ),
            _ => return None,
        })
    }
}
