//! `path` and `open`: going to where a task works.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context as _, Result, bail, ensure};
use clap::Args;
use console::Term;
use lanes_client::{Client, text, wording};
use lanes_proto::v1::{Task, TaskRequest};
use lanes_setup::config::Config;
use serde_json::json;

use super::args::TaskArg;
use super::context::Context;
use super::exit::Exit;
use super::output;
use super::several::TaskArgs;

/// Print the directory that a task works in
#[derive(Args)]
#[command(after_help = "Example:\n  cd \"$(lanes path flaky)\"")]
pub struct ShowPath {
    #[command(flatten)]
    tasks: TaskArgs,
}

/// Go on with a task's conversation in the harness's own interface
///
/// It frees the session as `close` does, and starts the harness on it in the task's directory.
/// Leave the harness before you `send` the task more. With --json it frees the session and prints
/// the command, but starts nothing.
#[derive(Args)]
pub struct Open {
    #[command(flatten)]
    task: TaskArg,
}

impl ShowPath {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let print = async |cx: &mut Context, task: String| {
            let task = once_checked_out(cx, &task).await?;
            let directory = directory(&task)?;
            match (cx.json, Term::stdout().is_term()) {
                (true, _) => output::json(&json!({ "task": task.name, "directory": directory })),
                (_, true) => output::line(text::visible_line(directory)),
                // A script needs the path exactly.
                _ => output::line(directory),
            }
            Ok(Exit::Done)
        };
        self.tasks.each(cx, print).await
    }
}

impl Open {
    /// The session is freed last, so that a refusal leaves the task as it was.
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let task = cx.scheduler.task(&self.task.task).await?;
        let name = text::word(&task.name);
        ensure!(
            task.settled,
            "{name} is {}, and a session has one user at a time; first `lanes wait {name}` or `lanes interrupt {name}`",
            wording::task_state(&task)
        );
        let directory = directory(&task)?;
        ensure!(Path::new(directory).is_dir(), "{name} worked in {directory}, which is gone");
        let config = Config::load(&cx.home.config)?;
        let harness = config.harness(&task.harness)?;
        let go_there = format!("`cd \"$(lanes path {name})\"` takes you to its directory");
        ensure!(
            !harness.runs_commands,
            "{name} runs commands, and has no conversation; {go_there}"
        );
        ensure!(
            !task.session_id.is_empty(),
            "{name} has no session, since its agent never started; `lanes show {name}` says why"
        );
        let words = harness.open_command(&task.session_id).unwrap_or_default();
        let Some((program, arguments)) = words.split_first() else {
            bail!(
                "Lanes knows no command that opens a session of {0}; set `open` under [harness.{0}] in {1}, or free the session and get its id with `lanes close {name}`",
                harness.name,
                cx.home.config.display()
            );
        };
        let variables = harness.table.clone().unwrap_or_default().env;
        let search_path = variables.get("PATH").map(Into::into).or(std::env::var_os("PATH"));
        let found = which::which_in(program, search_path, directory).ok().with_context(|| {
            format!(
                "cannot find `{program}`, the own interface of {}; install it, or put it on PATH",
                harness.name
            )
        })?;

        let request = TaskRequest { task: task.id.clone(), ..TaskRequest::default() };
        let closed = cx.scheduler.call(Client::close, request).await?;
        ensure!(closed.closed, "{name} was given more work meanwhile; first `lanes wait {name}`");
        if cx.json {
            output::json(&json!({ "task": task.name, "directory": directory, "command": words }));
            return Ok(Exit::Done);
        }
        let mut command = Command::new(&found);
        command.args(arguments).current_dir(directory).env("PWD", directory).envs(variables);
        command.envs((task.port > 0).then(|| ("LANES_PORT", task.port.to_string())));
        bail!("cannot start {}: {}", found.display(), command.exec())
    }
}

/// Whoever asks for a path is about to use its files.
async fn once_checked_out(cx: &mut Context, name: &str) -> Result<Task> {
    let mut task = cx.scheduler.task(name).await?;
    while task.worktree.as_ref().is_some_and(|tree| tree.being_made) {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        task = cx.scheduler.task(&task.id).await?;
    }
    Ok(task)
}

/// A worktree that was given up on landing is nowhere to go.
fn directory(task: &Task) -> Result<&str> {
    if let Some(tree) = task.worktree.as_ref().filter(|tree| tree.released) {
        let name = text::word(&task.name);
        bail!(
            "{name} has landed and given up its worktree; its work is in the repository at {}, and `lanes send {name} PROMPT` makes it a new worktree",
            tree.origin
        );
    }
    Ok(&task.directory)
}
