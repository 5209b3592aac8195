//! The tools. None waits for a turn. The comments on their arguments are what the model reads.

use std::path::PathBuf;

use anyhow::{Result, bail};
use lanes_client::board::Board;
use lanes_client::{Client, Connection, fresh_id, status_of, text, wording};
use lanes_proto::v1::{
    Checkout, GetResultRequest, Prompt, ReportRequest, SendRequest, SubmitRequest, SubmitResponse,
    TurnRequest,
};
use rmcp::model::{Tool, ToolAnnotations};
use rmcp::schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, from_value};
use tonic::Code;

use crate::args;

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
struct Spawn {
    /// All that the child needs to know. For the harness `shell`, a command.
    prompt: String,
    /// A short name with no spaces. Default: made from the prompt.
    #[serde(default)]
    name: String,
    /// Such as claude, codex, opencode, pi or shell. Default: your own.
    #[serde(default)]
    harness: String,
    /// A model that the harness offers.
    #[serde(default)]
    model: String,
    /// Where it works. Default: where you do.
    #[serde(default)]
    directory: PathBuf,
    /// In place of `directory`: the name of a child in whose directory or worktree it works.
    #[serde(default)]
    in_task: String,
    /// Give it a git worktree and branch of its own, so that it can run beside others.
    #[serde(default)]
    worktree: bool,
    /// Names of your children that must complete before it starts.
    #[serde(default)]
    after: Vec<String>,
    /// Let it start children too.
    #[serde(default)]
    delegate: bool,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
struct Message {
    /// The child's name.
    task: String,
    prompt: String,
    /// Interrupt what it is doing.
    #[serde(default)]
    now: bool,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
struct Child {
    /// The child's name.
    task: String,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
struct Report {
    /// At most 16 KiB.
    text: String,
}

pub fn all() -> [Tool; 6] {
    let tool = |name: &'static str, description: &'static str| {
        Tool::new(name, description, rmcp::handler::server::common::schema_for_empty_input())
    };
    let read_only = || ToolAnnotations::new().read_only(true);
    [
        tool(
            "spawn",
            "Start a child task, and return at once. Start all that you need, then end your turn: \
             when all have settled you get one message with their outcomes. Never wait or poll.",
        )
        .with_input_schema::<Spawn>(),
        tool("list", "List your descendants, their states and their checks' verdicts.").annotate(read_only()),
        tool("message", "Give a descendant a further prompt in the same conversation.")
            .with_input_schema::<Message>(),
        tool(
            "read",
            "Read the outcome, verdict, reports and final message of a descendant that has settled.",
        )
        .with_input_schema::<Child>()
        .annotate(read_only()),
        tool("interrupt", "Stop a descendant and its own children, and drop its queued prompts.")
            .with_input_schema::<Child>(),
        tool(
            "report",
            "Leave a message for the agent that started you. It is read when you are done.",
        )
        .with_input_schema::<Report>(),
    ]
}

pub async fn call(scheduler: &mut Connection, tool: &str, arguments: Value) -> Result<String> {
    match tool {
        "spawn" => spawn(scheduler, from_value(arguments)?).await,
        "list" => list(scheduler).await,
        "message" => message(scheduler, from_value(arguments)?).await,
        "read" => read(scheduler, from_value(arguments)?).await,
        "interrupt" => interrupt(scheduler, from_value(arguments)?).await,
        "report" => {
            let Report { text } = from_value(arguments)?;
            scheduler.call(Client::report, ReportRequest { text }).await?;
            Ok(wording::REPORTED.to_owned())
        }
        _ => bail!("there is no tool `{tool}`"),
    }
}

async fn spawn(scheduler: &mut Connection, child: Spawn) -> Result<String> {
    let Spawn { prompt, name, harness, model, directory, in_task, worktree, after, delegate } =
        child;
    let directory = Some(directory).filter(|path| !path.as_os_str().is_empty());
    let directory = directory.map(|path| args::directory(Some(&path))).transpose()?;
    let request = SubmitRequest {
        prompt: Some(Prompt { text: prompt, files: Vec::new() }),
        name,
        harness,
        directory_is_default: directory.is_none(),
        directory: directory.unwrap_or_default(),
        in_task,
        options: (!model.is_empty()).then(|| ("model".to_owned(), model)).into_iter().collect(),
        checkout: if worktree { Checkout::Worktree } else { Checkout::Unspecified }.into(),
        after,
        delegate,
        request_id: fresh_id(),
        ..SubmitRequest::default()
    };
    Ok(queued(scheduler.call(Client::submit, request).await?))
}

async fn message(
    scheduler: &mut Connection,
    Message { task, prompt, now }: Message,
) -> Result<String> {
    let prompt = Some(Prompt { text: prompt, files: Vec::new() });
    let request = SendRequest { task, prompt, now, request_id: fresh_id(), ..Default::default() };
    Ok(queued(scheduler.call(Client::send, request).await?))
}

/// Leaves out what the turn waits for: that is put for a person, with commands to get around it.
fn queued(SubmitResponse { task, turn, mut remarks, .. }: SubmitResponse) -> String {
    let (name, seq) = (task.unwrap_or_default().name, turn.unwrap_or_default().seq);
    remarks.push(format!("{name}: turn {seq} is stored. {}", wording::END_YOUR_TURN));
    remarks.join("\n")
}

async fn list(scheduler: &mut Connection) -> Result<String> {
    let board = Board::load(scheduler, usize::MAX).await?;
    let tasks: Vec<_> = board.listing(usize::MAX).rows.into_iter().map(|(_, task)| task).collect();
    let lines = tasks.iter().map(|task| {
        let parent = board.parent(task);
        let below = parent.map(|parent| format!(", child of {}", parent.name)).unwrap_or_default();
        format!("{} ({}{below}): {}\n", task.name, task.harness, wording::standing(task))
    });
    let lines: String = lines.collect();
    Ok(match tasks.iter().all(|task| task.settled) {
        _ if tasks.is_empty() => "You have no children.".to_owned(),
        true => lines,
        false => lines + wording::END_YOUR_TURN,
    })
}

async fn read(scheduler: &mut Connection, Child { task }: Child) -> Result<String> {
    /// A whole result could fill the model's context.
    const SHOWN: usize = 64 << 10;
    let (result, _rest) = scheduler.result(GetResultRequest { task, turn: 0 }).await?;
    let (name, said) = (text::word(&result.task), wording::result(&result));
    let mut text = wording::outcome(&result.task, &result.turn.unwrap_or_default());
    if let Some(check) = &result.check {
        text += &format!("\n{name}: {}", wording::check_outcome(check));
        if check.failed {
            text += &format!("\n`lanes log {name} --check` has its output.");
        }
    }
    text += &format!("\n{}", &said[..said.floor_char_boundary(SHOWN)]);
    if said.len() > SHOWN {
        text += &format!("\n(Cut at 64 KiB; `lanes result {name}` has the whole message.)");
    }
    Ok(text)
}

async fn interrupt(scheduler: &mut Connection, Child { task }: Child) -> Result<String> {
    let request = TurnRequest { task: task.clone(), turn: 0 };
    match scheduler.call_once(Client::interrupt, request.clone()).await {
        // A child that has only queued turns has nothing to interrupt.
        Err(error) if status_of(&error).is_some_and(|s| s.code() == Code::FailedPrecondition) => {}
        Err(error) => return Err(error),
        Ok(response) if response.storage_error.is_empty() => {}
        Ok(response) => return Ok(wording::stopping_unstored(&response.storage_error)),
    }
    let stopped = scheduler.task(&task).await?;
    if stopped.queued + stopped.held > 0 {
        scheduler.call_once(Client::cancel, request).await?;
    }
    let after = scheduler.task(&task).await?;
    Ok(format!("{}: {}", after.name, wording::task_state(&after)))
}
