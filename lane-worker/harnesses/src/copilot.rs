//! GitHub Copilot CLI answers `end_turn` whatever happened. Its log of events has the truth.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use lanes_proto::v1::McpServer;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::dialect::{Asking, Dialect, Facts, Setting, Start};
use crate::failure::{drop_serial_number, model_error, said};
use crate::provider::Fault;
use crate::records::Records;
use crate::spending::Spend;
use crate::tail::Tail;
use crate::wire::{notice, spell_out_documents, text};

pub const FACTS: Facts = Facts {
    name: "copilot",
    command: &["copilot", "--acp"],
    open: &["copilot", "--resume", "{session}"],
    install: "npm install -g @github/copilot",
    login: Some("run `copilot login`, or set COPILOT_PROVIDER_API_KEY for your own provider"),
    verified: true,
    reads_at_start: Some(&[".git/HEAD", ".git/config"]),
    replays_first: true,
    asking: Asking::With {
        options: &[("mode", "agent"), ("allow_all", "off")],
        env: &[("COPILOT_ALLOW_ALL", "false")],
        by_default: true,
        // A person gives a mode's name, and Copilot its id.
        as_strict: &[
            ("mode", "plan"),
            ("mode", "https://agentclientprotocol.com/protocol/session-modes#agent"),
            ("mode", "https://agentclientprotocol.com/protocol/session-modes#plan"),
        ],
    },
    nested_variables: &["COPILOT_CLI", "COPILOT_AGENT_SESSION_ID"],
    reports_tokens: true,
    login_variables: &[
        "COPILOT_HOME",
        "COPILOT_GITHUB_TOKEN",
        "GH_TOKEN",
        "GITHUB_TOKEN",
        "GH_HOST",
        "COPILOT_PROVIDER_*",
    ],
    dialect: |setting| Box::new(Copilot::new(setting)),
    ..Facts::PLAIN
};

/// How its own remarks start, which it sends as the agent's words. A model may start so too.
const LABELS: [&str; 3] = ["Error: ", "Warning: ", "Info: "];
/// How the remarks end that it does not log in the turn. The last follows a load, racing the prompt.
const UNLOGGED: [&str; 3] =
    [" Retrying...", "Operation cancelled by user", "Verify the current state before continuing."];
/// It sends a remark first, and then logs it.
const LOG_DELAY: Duration = Duration::from_millis(100);
/// Stands for `$` in its MCP config, where it expands variables.
const DOLLAR: &str = "LANES_DOLLAR";

struct Copilot {
    records: Rc<dyn Records>,
    sessions: PathBuf,
    start: Start,
    log: Option<PathBuf>,
    tail: Tail,
    /// Set while a prompt is open: the session's log, and its length when the turn began.
    turn: Option<(PathBuf, u64)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    r#type: String,
    /// Only a subagent's events have one.
    agent_id: Option<String>,
    data: Data,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Data {
    error_type: Option<String>,
    message: Option<String>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Usage {
    interaction_type: Option<String>,
    finish_reason: String,
}

enum Ending {
    Error(String),
    Limit(String),
    FinishReason(String),
}

impl Event {
    /// How the turn ended, if no later event says.
    fn ending(self) -> Option<Ending> {
        let Data { error_type, message, usage } = self.data;
        match self.r#type.as_str() {
            _ if self.agent_id.is_some() => None,
            "session.error" if matches!(error_type.as_deref(), Some("rate_limit" | "quota")) => {
                message.map(Ending::Limit)
            }
            "session.error" => message.map(Ending::Error),
            "session.usage_record" => usage
                .filter(|usage| usage.interaction_type.as_deref() == Some("conversation-agent"))
                .map(|usage| Ending::FinishReason(usage.finish_reason)),
            _ => None,
        }
    }
}

impl Copilot {
    fn new(setting: &Setting) -> Self {
        Self {
            records: setting.records.clone(),
            sessions: setting.folder("COPILOT_HOME", ".copilot").join("session-state"),
            start: with_mcp_commands(setting),
            log: None,
            tail: Tail::new(setting.records.clone(), &[r#""session.usage_record""#]),
            turn: None,
        }
    }

    fn is_remark(&self, words: &str) -> bool {
        let Some(remark) = LABELS.iter().find_map(|label| words.strip_prefix(label)) else {
            return false;
        };
        let tells_it = |event: &Event| event.data.message.as_deref() == Some(remark);
        UNLOGGED.iter().any(|end| remark.ends_with(end))
            || self.turn.as_ref().is_some_and(|(log, start)| {
                self.records.await_line(log, *start, LOG_DELAY, tells_it).iter().any(tells_it)
            })
    }
}

/// Over ACP it takes only servers that have a URL, and drops the others in silence.
fn with_mcp_commands(setting: &Setting) -> Start {
    let literal = |text: &String| Value::from(text.replace('$', &format!("${{{DOLLAR}}}")));
    let entry = |server: &McpServer| {
        let (program, arguments) = server.command.split_first()?;
        let arguments: Value = arguments.iter().map(literal).collect();
        let env: Value = server.values.iter().map(|(name, value)| (name, literal(value))).collect();
        let entry = json!({
            "type": "local", "command": literal(program), "args": arguments, "env": env,
            "tools": ["*"],
        });
        Some((server.name.clone(), entry))
    };
    let servers: serde_json::Map<_, _> =
        setting.launch.mcp_servers.iter().filter_map(entry).collect();
    if servers.is_empty() {
        return Start::default();
    }
    let file = setting.own_file("copilot-mcp.json");
    Start {
        arguments: vec!["--additional-mcp-config".into(), format!("@{}", file.display())],
        variables: vec![(DOLLAR.into(), "$".into())],
        files: vec![(file, json!({"mcpServers": servers}).to_string())],
    }
}

impl Dialect for Copilot {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn start(&self) -> Start {
        self.start.clone()
    }

    fn request(&mut self, method: &str, params: &mut Value) {
        if method == "session/prompt" {
            let log = self.sessions.join(text(&params["sessionId"])).join("events.jsonl");
            let start = self.records.length(&log);
            if self.log.replace(log.clone()).is_none() {
                self.tail.skip([log.clone()]);
            }
            self.turn = Some((log, start));
            // It would pass on only a document's path, where the file may since have changed.
            spell_out_documents(params);
        }
    }

    fn update(&mut self, update: &mut Value) {
        if let Some(words) = said(update).filter(|words| self.is_remark(words)) {
            *update = notice(words);
        }
        drop_serial_number(update, "<shellId: ");
    }

    /// Its `cost` is in premium requests, not in dollars.
    fn spent(&mut self) -> Option<Spend> {
        let names = ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"];
        let events = self.tail.news(self.log.as_ref()?);
        let calls = events.filter(|event| event["type"] == "session.usage_record");
        Some(
            calls
                .map(|it| Spend::tokens(&it["data"]["usage"], names).with_cache_in_input())
                .collect(),
        )
    }

    fn response(&mut self, method: &str, frame: &mut Value) {
        let Some((log, start)) = self.turn.take_if(|_| method == "session/prompt") else { return };
        if frame["result"]["stopReason"] != "end_turn" {
            return;
        }
        match self.records.json_lines(&log, start).filter_map(Event::ending).last() {
            Some(Ending::Error(message)) if message.starts_with("No response was returned") => {
                frame["error"] = model_error("The model's replies were empty");
            }
            Some(Ending::Error(message)) => frame["error"] = model_error(&message),
            Some(Ending::Limit(message)) => {
                frame["error"] = Fault::Limit.mark(model_error(&message))
            }
            Some(Ending::FinishReason(reason)) => match reason.as_str() {
                "length" => frame["result"]["stopReason"] = "max_tokens".into(),
                "content_filter" => frame["result"]["stopReason"] = "refusal".into(),
                _ => {}
            },
            None => {}
        }
    }
}
