//! The model's steps, and the reply that they come to.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::failure::Failure;
use super::request::{Request, Tool};
use crate::real::Harness;
use crate::words::{self, Words};

enum Step {
    Say(String),
    Echo,
    Gate(PathBuf),
    Sleep(Duration),
    Fail(Failure),
    End(Ending),
    Cached(u64),
    /// Starts the script over.
    Again,
    Shell {
        command: String,
        ask: bool,
    },
    Tool {
        name: String,
        arguments: Value,
    },
}

pub enum Played {
    Reply(Reply),
    Fail(Failure),
}

pub struct Reply {
    pub text: Option<String>,
    pub call: Option<Call>,
    pub ending: Ending,
    /// Input tokens that were read from a cache, beside the 100 that were not.
    pub cached: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Normal,
    /// At the limit of output tokens.
    Limit,
    /// By the provider's content filter.
    Filtered,
    /// The stream closes with no finish reason.
    Cut,
}

pub struct Call {
    pub id: String,
    pub tool: Tool,
    pub arguments: Value,
}

fn step(words: &mut Words) -> Result<Step> {
    Ok(match words.word("a step")?.as_str() {
        "say" => Step::Say(words.text()),
        "echo" => Step::Echo,
        "gate" => Step::Gate(words.word("a file")?.into()),
        "sleep" => Step::Sleep(humantime::parse_duration(&words.word("a duration")?)?),
        "fail" => Step::Fail(Failure::parse(words)?),
        "end" => Step::End(match words.word("an ending")?.as_str() {
            "limit" => Ending::Limit,
            "filtered" => Ending::Filtered,
            "cut" => Ending::Cut,
            _ => bail!("there is no such ending"),
        }),
        "cached" => Step::Cached(words.word("a count of tokens")?.parse()?),
        "again" => Step::Again,
        verb @ ("sh" | "ask") => Step::Shell { command: words.text(), ask: verb == "ask" },
        "tool" => Step::Tool { name: words.word("a tool")?, arguments: words.json()? },
        _ => bail!("there is no such step"),
    })
}

/// Plays the steps after the last tool that has a result, up to the next tool.
pub async fn play(script: &str, request: &Request, harnesses: &[Harness]) -> Result<Played> {
    let steps = words::parse(script, step)?;
    let results = request.tool_results();
    let is_call = |step: &Step| matches!(step, Step::Shell { .. } | Step::Tool { .. });
    let (mut text, mut call) = (None::<String>, None);
    let mut ending = Ending::Normal;
    let mut cached = 0;
    let calls = steps.iter().filter(|step| is_call(step)).count();
    let repeats = calls > 0 && matches!(steps.last(), Some(Step::Again));
    let done = if repeats { results.len() % calls } else { results.len() };
    for step in steps.split_inclusive(is_call).nth(done).unwrap_or_default() {
        match step {
            Step::Say(more) => text.get_or_insert_default().push_str(more),
            Step::Echo => {
                text.get_or_insert_default().push_str(results.last().context("no tool has run")?);
            }
            Step::Gate(file) => {
                while !file.exists() {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
            }
            Step::Sleep(duration) => tokio::time::sleep(*duration).await,
            Step::Fail(failure) => return Ok(Played::Fail(failure.clone())),
            Step::End(chosen) => ending = *chosen,
            Step::Cached(tokens) => cached = *tokens,
            Step::Again => bail!("`again` comes last, right after a tool call"),
            Step::Shell { command, ask } => {
                let command = command.replace("{n}", &results.len().to_string());
                call = Some(shell(request, harnesses, &command, *ask)?);
            }
            Step::Tool { name, arguments } => {
                call = Some((named(request, name)?, arguments.clone()))
            }
        }
    }
    let call = call.map(|(tool, arguments)| Call { id: super::id("call"), tool, arguments });
    let text = text.or_else(|| call.is_none().then(|| "Done.".into()));
    let text = text.filter(|text| !text.is_empty());
    Ok(Played::Reply(Reply { text, call, ending, cached }))
}

/// A call of the shell tool of the first of `harnesses` whose tool is on offer.
fn shell(
    request: &Request,
    harnesses: &[Harness],
    command: &str,
    ask: bool,
) -> Result<(Tool, Value)> {
    let call = |harness: &Harness| {
        let recipe = harness.recipe();
        let tool = request.tools.iter().find(|tool| tool.name == recipe.shell_tool)?;
        Some((tool.clone(), (recipe.shell_arguments)(command, ask)))
    };
    harnesses.iter().chain(&Harness::ALL).find_map(call).context("the harness offers no shell tool")
}

/// The tool `name`, or else an MCP tool of that name behind the harness's own prefix.
fn named(request: &Request, name: &str) -> Result<Tool> {
    let (tools, suffix) = (&request.tools, format!("_{name}"));
    let exact = tools.iter().find(|tool| tool.name == name);
    exact.or_else(|| tools.iter().find(|tool| tool.name.ends_with(&suffix))).cloned().with_context(
        || {
            let names: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
            format!("the harness offers no tool `{name}`, only {}", names.join(", "))
        },
    )
}
