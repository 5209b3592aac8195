//! Verbs that take several tasks: each is tried, and the first failure gives the exit code.

use anyhow::Result;
use clap::Args;
use clap_complete::ArgValueCandidates;

use super::context::Context;
use super::exit::Exit;
use super::{complaint, completions};

#[derive(Args)]
pub struct TaskArgs {
    /// Names, ids or unique id prefixes
    #[arg(value_name = "TASK", required = true, add = ArgValueCandidates::new(completions::tasks))]
    pub tasks: Vec<String>,
}

impl TaskArgs {
    /// Goes on after an error, but not after Ctrl-C.
    pub async fn each(
        &self,
        cx: &mut Context,
        mut act: impl AsyncFnMut(&mut Context, String) -> Result<Exit>,
    ) -> Result<Exit> {
        let mut first = Exit::Done;
        for task in &self.tasks {
            let exit = match act(cx, task.clone()).await {
                Ok(Exit::Detached) => return Ok(Exit::Detached),
                Ok(exit) => exit,
                Err(error) if self.tasks.len() == 1 || names(&error, task) => {
                    complaint::report(&error, cx.json)
                }
                Err(error) => complaint::report(&error.context(task.clone()), cx.json),
            };
            if first == Exit::Done {
                first = exit;
            }
        }
        Ok(first)
    }
}

/// Whether an error says by itself which task it is about.
fn names(error: &anyhow::Error, task: &str) -> bool {
    let message = error.to_string();
    message.starts_with(&format!("{task} ")) || message.contains(&format!("`{task}`"))
}
