//! A model request, in the same terms whichever API carried it.

use serde::Serialize;
use serde_json::Value;

use super::{chat, gemini, messages, responses};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    Chat,
    Messages,
    Responses,
    Gemini,
}

#[derive(Clone, Debug, Serialize)]
pub struct Request {
    pub api: Api,
    /// The history, one entry for each block of text, tool call and tool result.
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
    pub body: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Message {
    pub role: Role,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Also what a harness slips into a user message between tags, such as `<system-reminder>`.
    System,
    User,
    Assistant,
    ToolCall,
    ToolResult,
}

#[derive(Clone, Debug, Serialize)]
pub struct Tool {
    pub name: String,
    pub namespace: Option<String>,
}

impl Request {
    pub(super) fn read(api: Api, body: Value) -> Self {
        let messages = match api {
            Api::Chat => chat::read(&body),
            Api::Messages => messages::read(&body),
            Api::Responses => responses::read(&body),
            Api::Gemini => gemini::read(&body),
        };
        Self { api, messages, tools: tools(&body, None), body }
    }

    /// Whether the harness asks for something of its own, such as a title.
    pub fn is_aside(&self) -> bool {
        self.tools.is_empty() || self.is_review()
    }

    /// Whether Codex, in its default mode, asks the model to judge a tool call.
    pub(super) fn is_review(&self) -> bool {
        self.body.pointer("/text/format/schema/properties/risk_level").is_some()
    }

    /// What the user said last.
    pub fn prompt(&self) -> &str {
        self.turn().first().map_or("", |message| &message.text)
    }

    /// Whether `text` is anywhere in the history.
    pub fn mentions(&self, text: &str) -> bool {
        self.messages.iter().any(|message| message.text.contains(text))
    }

    /// The results of the tools called since the prompt.
    pub fn tool_results(&self) -> Vec<&str> {
        let results = self.turn().iter().filter(|message| message.role == Role::ToolResult);
        results.map(|message| message.text.as_str()).collect()
    }

    /// The last such line, because a harness may join an unanswered prompt to the next.
    pub(super) fn script(&self) -> Option<&str> {
        self.prompt().lines().rev().find_map(|line| line.strip_prefix("script:"))
    }

    fn turn(&self) -> &[Message] {
        let prompt = self.messages.iter().rposition(|message| message.role == Role::User);
        prompt.map_or(&[], |at| &self.messages[at..])
    }
}

impl Message {
    /// One message for each text of `content`, spoken by the API's `role`.
    pub(super) fn spoken(role: &Value, content: &Value) -> Vec<Self> {
        let message = |text: &str| {
            let tagged = text.trim_start().starts_with('<') && text.trim_end().ends_with('>');
            let role = match role.as_str() {
                Some("user") if !tagged => Role::User,
                Some("assistant") => Role::Assistant,
                _ => Role::System,
            };
            Self { role, text: text.into() }
        };
        texts(content).into_iter().map(message).collect()
    }

    pub(super) fn tool_call(arguments: &Value) -> Self {
        let text = arguments.as_str().map_or_else(|| arguments.to_string(), Into::into);
        Self { role: Role::ToolCall, text }
    }

    pub(super) fn tool_result(content: &Value) -> Self {
        Self { role: Role::ToolResult, text: texts(content).join("\n") }
    }
}

/// Content is a string, a block or a list of blocks.
fn texts(content: &Value) -> Vec<&str> {
    match content {
        Value::String(text) => vec![text],
        Value::Array(blocks) => blocks.iter().flat_map(texts).collect(),
        Value::Object(_) => texts(&content["text"]),
        _ => Vec::new(),
    }
}

fn tools(holder: &Value, namespace: Option<&str>) -> Vec<Tool> {
    let read = |tool: &Value| match tool.get("function").unwrap_or(tool)["name"].as_str() {
        Some(name) if tool["type"] == "namespace" => tools(tool, Some(name)),
        Some(name) => vec![Tool { name: name.into(), namespace: namespace.map(Into::into) }],
        // Gemini's tools come in groups.
        None => tools(tool, None),
    };
    items(holder.get("functionDeclarations").unwrap_or(&holder["tools"]))
        .iter()
        .flat_map(read)
        .collect()
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
