//! OpenCode answers `end_turn` to a reply that was cut short and to a denial, keeps its subagents'
//! requests to itself, counts only the last call, retries some faults for ever, and sleeps through
//! any limit. `plugin.js` tells of all that.

mod ahead;

use std::time::Duration;

use lanes_proto::v1::Cause;
use lanes_proto::worker::Outcome;
use serde_json::{Value, json};

use crate::dialect::{Asking, Dialect, Effect, Facts, Interjection, Setting, Start};
use crate::failure::{model_error, said, stop_filtered};
use crate::provider::{Retry, only_for};
use crate::spending::Spend;
use crate::wire::{INTERNAL_ERROR, drop_cost, drop_links, list, slash_command, text};

pub const FACTS: Facts = Facts {
    name: "opencode",
    command: &["opencode", "acp"],
    open: &["opencode", "--session", "{session}"],
    install: "npm install -g opencode-ai",
    login: Some("run `opencode auth login`"),
    verified: true,
    // A fork's tools go on working in its source's directory.
    cannot_fork: true,
    reads_at_start: Some(&[]),
    head_start: ahead::head_start,
    replays_first: true,
    // The plugin makes it ask.
    asking: Asking::With { options: &[], env: &[], by_default: false, as_strict: &[] },
    nested_variables: &["OPENCODE", "OPENCODE_PID"],
    reports_tokens: true,
    reports_cost: true,
    login_variables: &[
        "XDG_DATA_HOME",
        "XDG_CONFIG_HOME",
        "OPENCODE_CONFIG*",
        "OPENCODE_AUTH_CONTENT",
        "*_API_KEY",
        "*_BASE_URL",
        "*_AUTH_TOKEN",
        "*_OAUTH_TOKEN",
        "AWS_PROFILE",
    ],
    dialect: |setting| Box::new(OpenCode::new(setting)),
    ..Facts::PLAIN
};

const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
/// With any plugin it waits for a package that it otherwise installs in the background. The plugin
/// does not need that, and with no network npm would keep trying for minutes.
const IMPATIENT_NPM: [(&str, &str); 2] =
    [("npm_config_fetch_retries", "0"), ("npm_config_fetch_timeout", "15000")];
const NO_PLUGIN: &str = "OpenCode did not load the plugin through which Lanes sees its failures \
    and its requests. Run it without `--pure` and OPENCODE_PURE, and keep \
    OPENCODE_CONFIG_CONTENT to plain JSON.";

#[derive(Default)]
struct OpenCode {
    start: Start,
    has_plugin: bool,
    /// The kinds of tool call of which the person's rules deny some.
    partly_denied: Vec<Value>,
    commands: Vec<String>,
    spent: Spend,
    turn: Turn,
}

#[derive(Default)]
struct Turn {
    is_command: bool,
    /// The model's latest reply, as the plugin tells of it.
    reply: Value,
    /// The latest summary of the history that it wrote for itself.
    summary: Option<String>,
    /// Why the plugin stopped the turn.
    stuck: Option<Outcome>,
    retry: Retry,
}

impl OpenCode {
    fn new(setting: &Setting) -> Self {
        let file = ahead::lobby(setting).join("plugin.js");
        let own = setting.variable(CONFIG_VARIABLE).unwrap_or_default();
        let mut variables = Vec::new();
        let mut for_tools = json!({CONFIG_VARIABLE: own});
        for (name, value) in IMPATIENT_NPM {
            if setting.variable(name).is_none() {
                variables.push((name.to_owned(), value.to_owned()));
                for_tools[name] = "".into();
            }
        }
        let options = json!({
            "mustAsk": setting.must_ask(),
            "toolVariables": for_tools,
            "project": setting.launch.directory,
        });
        let plugin = json!([file, options]);
        variables.extend(with_plugin(&own, plugin).map(|config| (CONFIG_VARIABLE.into(), config)));
        let files = vec![(file, include_str!("plugin.js").into())];
        let start = Start { variables, files, ..Start::default() };
        Self { start, commands: vec!["compact".into()], ..Self::default() }
    }

    fn learn_commands(&mut self, listing: &Value) {
        for command in list(&listing["availableCommands"]) {
            let name = text(&command["name"]).to_owned();
            if !self.commands.contains(&name) {
                self.commands.push(name);
            }
        }
    }

    fn prompt(&mut self, params: &mut Value) {
        let word = slash_command(params);
        let is_command = self.commands.iter().any(|command| Some(command.as_str()) == word);
        let looks_like_one = word.is_some() && !is_command;
        self.turn = Turn { is_command, ..Turn::default() };
        // It would put a linked file into the history, where no model can take it.
        drop_links(params);
        // It drops a prompt that starts with a slash. The model never sees a block for the user.
        if looks_like_one && let Some(blocks) = params["prompt"].as_array_mut() {
            let block = json!({"type": "text", "text": ">", "annotations": {"audience": ["user"]}});
            blocks.insert(0, block);
        }
    }

    fn ended(&mut self, frame: &mut Value) {
        let reply = &self.turn.reply;
        if let Some(stuck) = &self.turn.stuck {
            frame["error"] = json!({"code": INTERNAL_ERROR, "message": stuck.detail});
        } else if frame["error"]["data"]["errorName"].is_string() {
            let message = text(&frame["error"]["message"]).trim_start_matches("Internal error: ");
            frame["error"] = match reply["status"].as_u64() {
                Some(status) => provider_error(&format!("HTTP {status}: {message}"), reply),
                None => provider_error(message, reply),
            };
        } else if reply["finish"] == "content-filter" {
            stop_filtered(frame);
        } else if frame["result"]["stopReason"] == "end_turn" {
            frame["result"]["stopReason"] = match text(&reply["finish"]) {
                "length" => "max_tokens",
                // The model was never told how its tool call went, as after a denial.
                "tool-calls" => "cancelled",
                _ => "end_turn",
            }
            .into();
        }
    }
}

/// Each provider has a login and limits of its own.
fn provider_error(message: &str, reply: &Value) -> Value {
    let mut error = model_error(message);
    if let Some(provider) = reply["provider"].as_str() {
        only_for(&mut error, &format!("{provider}/"));
    }
    error
}

/// The person's own inline config with one more plugin, unless it is not a JSON object.
fn with_plugin(own: &str, plugin: Value) -> Option<String> {
    let mut config: serde_json::Map<String, Value> =
        serde_json::from_str(if own.is_empty() { "{}" } else { own }).ok()?;
    config.entry("plugin").or_insert(json!([])).as_array_mut()?.push(plugin);
    Some(Value::Object(config).to_string())
}

fn stuck(fault: &str) -> Outcome {
    match fault {
        "cut" => Outcome::failed(
            Cause::ProviderUnavailable,
            "The model's stream kept closing with no finish reason, and OpenCode kept asking again.",
        ),
        _ => Outcome::failed(
            Cause::AgentError,
            "The request does not fit the model's context, however often OpenCode compacts it.",
        ),
    }
}

impl Dialect for OpenCode {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn start(&self) -> Start {
        self.start.clone()
    }

    fn request(&mut self, method: &str, params: &mut Value) {
        if method == "session/prompt" {
            self.prompt(params);
        }
    }

    fn incoming(&mut self, frame: &mut Value) {
        let params = &frame["params"];
        match text(&frame["method"]) {
            "_lanes/ready" => {
                self.has_plugin = true;
                self.partly_denied = list(&params["denied"]).to_vec();
            }
            "_lanes/commands" => self.learn_commands(params),
            "_lanes/reply" => {
                if params["summary"] == true {
                    self.turn.summary = Some(text(&params["id"]).to_owned());
                }
                self.turn.reply = params.clone();
            }
            "_lanes/spent" => {
                self.spent.add(&Spend::of_acp(&params["usage"]).costing(params["cost"].as_f64()));
            }
            "_lanes/retry" => {
                let wait = Duration::from_millis(params["wait"].as_u64().unwrap_or(0));
                self.turn.retry.waits(provider_error(text(&params["message"]), params), wait);
            }
            "_lanes/stuck" => self.turn.stuck = Some(stuck(text(&params["fault"]))),
            // What is always allowed outranks every rule, so that option would lift a `deny`.
            "session/request_permission"
                if self.partly_denied.contains(&params["toolCall"]["kind"]) =>
            {
                if let Some(options) = frame["params"]["options"].as_array_mut() {
                    options.retain(|option| option["kind"] != "allow_always");
                }
            }
            _ => {}
        }
    }

    fn update(&mut self, update: &mut Value) {
        self.learn_commands(update);
        drop_cost(update);
        let is_summary = self.turn.summary.as_ref().is_some_and(|id| update["messageId"] == **id);
        if is_summary && said(update).is_some() && !self.turn.is_command {
            update["sessionUpdate"] = "agent_thought_chunk".into();
        }
    }

    fn response(&mut self, method: &str, frame: &mut Value) {
        match method {
            "session/prompt" => self.ended(frame),
            "session/new" | "session/load" if !self.has_plugin && frame["error"].is_null() => {
                frame["error"] = json!({"code": INTERNAL_ERROR, "message": NO_PLUGIN});
            }
            // It gives no reason. But its plugin has loaded, so its settings and its store work.
            "session/load" if self.has_plugin && frame["error"]["data"]["service"] == "session" => {
                frame["error"]["message"] = "OpenCode does not have the session".into();
            }
            _ => {}
        }
    }

    fn wants_ticks(&self) -> bool {
        self.turn.retry.is_pending()
    }

    fn tick(&mut self) -> Vec<Interjection> {
        self.turn.retry.tick()
    }

    fn spent(&mut self) -> Option<Spend> {
        Some(std::mem::take(&mut self.spent))
    }

    fn effect(&self, _request: &Value, option: &Value) -> Option<Effect> {
        match text(&option["kind"]) {
            "allow_always" => Some(Effect::plain(
                "Allows commands that start like this one, or every edit or fetch if this is one, \
                until the task's lane ends.",
            )),
            "reject_once" => {
                Some(Effect::plain("Refuses this, and the agent that asked stops there."))
            }
            _ => None,
        }
    }

    fn error(&mut self, _method: &str, error: &Value) -> Option<Outcome> {
        if error["message"] == NO_PLUGIN {
            return Some(Outcome::failed(Cause::StartupFailed, NO_PLUGIN));
        }
        self.turn.stuck.take()
    }
}
