//! Plays a model's part for prompts in plain words, such as the probe's.
//!
//! It knows only the prompt, the history and what its commands print, as a real model does.

use crate::model::Request;

pub enum Instruction<'a> {
    /// The prompt has a command between backticks.
    Run {
        command: &'a str,
        needs_permission: bool,
    },
    ListLabels,
}

pub fn instruction(prompt: &str) -> Option<Instruction<'_>> {
    // A harness may join an unanswered prompt to the next.
    let run = prompt.rfind("Run `");
    if prompt.rfind("list every label") > run {
        return Some(Instruction::ListLabels);
    }
    let (command, rest) = prompt[run? + "Run `".len()..].split_once('`')?;
    Some(Instruction::Run { command, needs_permission: rest.contains("needs my permission") })
}

/// Every word of the history that starts with `label-`.
pub fn labels<'a>(history: impl Iterator<Item = &'a str>) -> String {
    let words = history.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '-'));
    let labels: Vec<_> = words.filter(|word| word.starts_with("label-")).collect();
    format!("Labels: {}.", labels.join(", "))
}

/// A rule for [`crate::model::Model::on_prose`].
pub fn obey(request: &Request) -> Option<String> {
    let (command, needs_permission) = match instruction(request.prompt())? {
        Instruction::Run { command, needs_permission } => (command, needs_permission),
        Instruction::ListLabels => {
            let history = request.messages.iter().map(|message| message.text.as_str());
            return Some(format!("say {}", labels(history)));
        }
    };
    let verb = if needs_permission { "ask" } else { "sh" };
    let mut script = format!("{verb} {}; ", shlex::try_quote(command).ok()?);
    // Codex hands a slow command back unfinished, for the model to wait on.
    for result in request.tool_results() {
        if let Some((_, rest)) = result.split_once("Process running with session ID ") {
            let id = rest.split_whitespace().next()?;
            script += &format!(
                r#"tool write_stdin '{{"session_id": {id}, "chars": "", "yield_time_ms": 30000}}'; "#
            );
        }
    }
    Some(script + "echo")
}
