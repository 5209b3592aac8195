//! `acp`.

use anyhow::{Result, ensure};
use clap::Args;

use super::context::Context;
use super::exit::Exit;
use super::submit::TaskFlags;

/// Be an editor's agent: speak ACP on standard input and output, with a task for each session
#[derive(Args)]
#[command(after_help = "\
Examples, as the agent's command in an editor's settings:
  lanes acp
  lanes acp -a codex --approve reads --worktree

The flags are those of `lanes run`, and hold for every task that the editor starts.")]
#[command(mut_args = |flag| match FOR_ONE_TASK.contains(&flag.get_id().as_str()) {
    true => flag.hide(true),
    false => flag,
})]
pub struct Acp {
    #[command(flatten)]
    task: TaskFlags,
}

const FOR_ONE_TASK: [&str; 4] = ["name", "directory", "in_task", "after"];

impl Acp {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        ensure!(
            !cx.home.is_inside_lane(),
            "`lanes acp` is for a person's editor, not for an agent"
        );
        let settings = self.task.settings()?;
        let named = [&settings.name, &settings.directory, &settings.in_task];
        ensure!(
            named.into_iter().chain(&settings.after).all(String::is_empty),
            "--name, --directory, --in and --after are for one task, and an editor starts many"
        );
        lanes_acp::serve(cx.home.clone(), settings).await?;
        Ok(Exit::Done)
    }
}
