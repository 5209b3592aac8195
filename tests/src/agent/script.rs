//! The agent's steps and how they are written.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use humantime::parse_duration;
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::words::{self, Words};

#[derive(Clone, Debug)]
pub struct Script(pub Vec<Step>);

#[derive(Clone, Debug)]
pub enum Step {
    Say(String),
    Print(Fact),
    Update(Value),
    Switch { option: String, value: String },
    Replay,
    CallModel,
    Flood { count: u64, size: usize, to: Sink },
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),

    Ask { name: String, tool: Value, options: Vec<String> },
    Question { name: String, params: Value },
    Request { method: String, params: Value },
    Withdraw(String),

    Gate(PathBuf),
    Sleep(Duration),
    Hang,
    Heed,
    Lock { or_exit: bool },
    Repeat(Repeat, Box<Step>),
    Background(Box<Step>),
    Join,

    Note(String),
    Append(PathBuf, Vec<u8>),
    Shell(String),
    Obey { asks: bool },
    Spawn(Linger),
    Mcp { tool: String, arguments: Value },

    OnCancel(Reaction),
    Ignore(Ignored),
    End(String),
    Respond(Vec<u8>),
    Error { code: i64, message: String },
    Exit(i32),
    Crash,
}

#[derive(Clone, Debug)]
pub enum Fact {
    Env(String),
    Setting(String),
    Cwd,
    Session,
    History,
    Blocks,
    Mcp,
    Client,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sink {
    Message,
    Thought,
    Tool,
    Stdout,
    Stderr,
    /// Stdout, without ever ending the line.
    Line,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reaction {
    #[default]
    Stop,
    Leave,
    Complete,
    Wedge,
    Ignore,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ignored {
    Eof,
    Term,
}

#[derive(Clone, Debug)]
pub struct Repeat {
    pub times: u64,
    pub every: Duration,
    pub lasting: Duration,
    pub until: Option<PathBuf>,
}

/// A process that stays until it is killed.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Linger {
    pub setsid: bool,
    pub orphan: bool,
    pub deaf: bool,
    pub keep_stdout: bool,
    pub write: Option<PathBuf>,
}

#[derive(Debug)]
struct UnknownStep;

impl std::fmt::Display for UnknownStep {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("there is no such step")
    }
}

impl Script {
    /// `None` for prose. Text that starts with a step is a script, and a mistake in it an error.
    pub fn from_prompt(text: &str) -> Option<Result<Self>> {
        let verb = words::steps(text).next()?.split_whitespace().next()?;
        let unknown = step(&mut Words::split(verb).ok()?).is_err_and(|e| e.is::<UnknownStep>());
        (!unknown).then(|| text.parse())
    }
}

impl FromStr for Script {
    type Err = anyhow::Error;

    fn from_str(script: &str) -> Result<Self> {
        words::parse(script, step).map(Self)
    }
}

fn step(words: &mut Words) -> Result<Step> {
    Ok(match words.word("a step")?.as_str() {
        "say" => Step::Say(text(words)),
        "think" => Step::Update(chunk("agent_thought_chunk", &text(words))),
        "print" => Step::Print(fact(words)?),
        "tool" => Step::Update(tagged("tool_call", new_tool(words, "in_progress")?)),
        "tool-update" => Step::Update(tagged("tool_call_update", tool(words, json!({}))?)),
        "tool-end" => {
            Step::Update(tagged("tool_call_update", tool(words, json!({"status": "completed"}))?))
        }
        "plan" => Step::Update(plan(words)),
        "usage" => Step::Update(usage(words)?),
        "update" => Step::Update(words.json()?),
        "switch" => {
            Step::Switch { option: words.word("an option")?, value: words.word("a value")? }
        }
        "replay" => Step::Replay,
        "call" => Step::CallModel,
        "flood" => Step::Flood {
            size: words.parsed("size", amount)?.unwrap_or(64).try_into()?,
            to: words.parsed("to", variant)?.unwrap_or(Sink::Message),
            count: amount(&words.word("a count")?)?,
        },
        "stdout" => Step::Stdout(bytes(words)),
        "stderr" => Step::Stderr(bytes(words)),

        "ask" => {
            let kinds = words.value("options");
            let kinds = kinds.as_deref().unwrap_or("allow_always,allow_once,reject_once");
            let tool = new_tool(words, "pending")?;
            let name = tool["toolCallId"].as_str().unwrap_or_default().into();
            Step::Ask { name, tool, options: kinds.split_terminator(',').map(Into::into).collect() }
        }
        "question" => question(words)?,
        "request" => Step::Request { method: words.word("a method")?, params: words.json()? },
        "withdraw" => Step::Withdraw(words.word("a name")?),

        "gate" => Step::Gate(words.word("a file")?.into()),
        "sleep" => Step::Sleep(parse_duration(&words.word("a duration")?)?),
        "hang" => Step::Hang,
        "heed" => Step::Heed,
        "lock" => Step::Lock { or_exit: words.flag("or-exit") },
        "repeat" => Step::Repeat(repeat(words)?, step(words)?.into()),
        "bg" => Step::Background(step(words)?.into()),
        "join" => Step::Join,

        "note" => Step::Note(words.text()),
        "append" => Step::Append(words.word("a file")?.into(), bytes(words)),
        "sh" => Step::Shell(words.text()),
        "obey" => Step::Obey { asks: !words.flag("never-ask") },
        "spawn" => Step::Spawn(Linger {
            setsid: words.flag("setsid"),
            orphan: words.flag("orphan"),
            deaf: words.flag("deaf"),
            keep_stdout: words.flag("keep-stdout"),
            write: words.value("write").map(Into::into),
        }),
        "mcp" => Step::Mcp { tool: words.word("a tool")?, arguments: words.json()? },

        "on-cancel" => Step::OnCancel(variant(&words.word("a reaction")?)?),
        "ignore" => Step::Ignore(variant(&words.word("`eof` or `term`")?)?),
        "end" => Step::End(words.optional().unwrap_or("end_turn".into())),
        "respond" => Step::Respond(bytes(words)),
        "error" => Step::Error {
            code: words.parsed("code", str::parse)?.unwrap_or(-32603),
            message: text(words),
        },
        "exit" => Step::Exit(words.word("a code")?.parse()?),
        "crash" => Step::Crash,
        _ => bail!(UnknownStep),
    })
}

fn fact(words: &mut Words) -> Result<Fact> {
    Ok(match words.word("what to print")?.as_str() {
        "env" => Fact::Env(words.word("a variable")?),
        "option" => Fact::Setting(words.word("an option")?),
        setting @ ("mode" | "model") => Fact::Setting(setting.into()),
        "cwd" => Fact::Cwd,
        "session" => Fact::Session,
        "history" => Fact::History,
        "blocks" => Fact::Blocks,
        "mcp" => Fact::Mcp,
        "client" => Fact::Client,
        other => bail!("cannot print `{other}`"),
    })
}

fn question(words: &mut Words) -> Result<Step> {
    let mut field = json!({"type": "string"});
    if let Some(choices) = words.value("choices") {
        field["enum"] = choices.split(',').collect();
    }
    if words.flag("secret") {
        field["format"] = "password".into();
    }
    let one_field =
        json!({"type": "object", "properties": {"answer": field}, "required": ["answer"]});
    let schema = words.parsed("schema", Value::from_str)?.unwrap_or(one_field);
    let message = words.value("message");
    let name = words.word("a name")?;
    let message = message.as_ref().unwrap_or(&name);
    let params = json!({"mode": "form", "message": message, "requestedSchema": schema});
    Ok(Step::Question { name, params })
}

fn repeat(words: &mut Words) -> Result<Repeat> {
    Ok(Repeat {
        times: words.parsed("times", amount)?.unwrap_or(u64::MAX),
        every: words.parsed("every", parse_duration)?.unwrap_or_default(),
        lasting: words.parsed("for", parse_duration)?.unwrap_or(Duration::MAX),
        until: words.value("until").map(Into::into),
    })
}

pub fn chunk(kind: &str, text: &str) -> Value {
    json!({"sessionUpdate": kind, "content": {"type": "text", "text": text}})
}

pub fn tool_output(text: &str) -> Value {
    json!({"type": "content", "content": {"type": "text", "text": text}})
}

fn tagged(kind: &str, mut update: Value) -> Value {
    update["sessionUpdate"] = kind.into();
    update
}

fn new_tool(words: &mut Words, status: &str) -> Result<Value> {
    let mut call = tool(words, json!({"kind": "execute", "status": status}))?;
    if call["title"].is_null() {
        call["title"] = call["toolCallId"].clone();
    }
    Ok(call)
}

fn tool(words: &mut Words, mut call: Value) -> Result<Value> {
    for key in ["kind", "title", "status"] {
        if let Some(value) = words.value(key) {
            call[key] = value.into();
        }
    }
    if let Some(input) = words.parsed("input", Value::from_str)? {
        call["rawInput"] = input;
    }
    let path = words.value("path");
    if let Some(path) = &path {
        call["locations"] = json!([{"path": path}]);
    }
    let mut text = |key| words.value(key).map(|value| unescape_text(&value));
    let mut content = Vec::from_iter(text("output").as_deref().map(tool_output));
    if let Some(new) = text("new") {
        let path = path.context("a diff needs path=")?;
        content.push(json!({"type": "diff", "path": path, "oldText": text("old"), "newText": new}));
    }
    if !content.is_empty() {
        call["content"] = content.into();
    }
    call["toolCallId"] = words.word("a tool call id")?.into();
    Ok(call)
}

fn plan(words: &mut Words) -> Value {
    let entries = words.rest().into_iter().map(|entry| {
        let (status, content) = entry.split_once('=').unwrap_or(("pending", &entry));
        json!({"content": content, "priority": "medium", "status": status})
    });
    json!({"sessionUpdate": "plan", "entries": Value::from_iter(entries)})
}

fn usage(words: &mut Words) -> Result<Value> {
    let cost = words.parsed("cost", f64::from_str)?;
    Ok(json!({
        "sessionUpdate": "usage_update",
        "used": amount(&words.word("the tokens used")?)?,
        "size": amount(&words.word("the context size")?)?,
        "cost": cost.map(|amount| json!({"amount": amount, "currency": "USD"})),
    }))
}

fn variant<T: DeserializeOwned>(name: &str) -> Result<T, serde::de::value::Error> {
    T::deserialize(name.into_deserializer())
}

/// A number, with `k`, `M` or `G` for powers of 1000.
fn amount(word: &str) -> Result<u64> {
    let digits = word.replace('G', "kkk").replace('M', "kk").replace('k', "000");
    digits.parse().with_context(|| format!("`{word}` is not a number"))
}

fn text(words: &mut Words) -> String {
    unescape_text(&words.text())
}

fn bytes(words: &mut Words) -> Vec<u8> {
    unescape(&words.text())
}

fn unescape_text(text: &str) -> String {
    String::from_utf8_lossy(&unescape(text)).into_owned()
}

/// Reads `\n`, `\\` and `\xNN`. Other escapes stay, so that JSON's `\ud800` reaches the wire.
fn unescape(text: &str) -> Vec<u8> {
    let mut out = Vec::new();
    let mut rest = text.as_bytes();
    let hex = |digit: &u8| char::from(*digit).to_digit(16).unwrap_or_default() as u8;
    loop {
        let (byte, tail) = match rest {
            [] => return out,
            [b'\\', b'n', tail @ ..] => (b'\n', tail),
            [b'\\', b'\\', tail @ ..] => (b'\\', tail),
            [b'\\', b'x', high, low, tail @ ..] => (hex(high) << 4 | hex(low), tail),
            [byte, tail @ ..] => (*byte, tail),
        };
        out.push(byte);
        rest = tail;
    }
}
