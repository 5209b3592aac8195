//! `diff`.

use std::io::{self, IsTerminal};

use anyhow::Result;
use clap::Args;
use console::{Style, style};
use lanes_client::{Client, text, wording};
use lanes_proto::json::to_json;
use lanes_proto::v1::{Changes, Environment, FileChange, TaskRequest};

use super::args::{self, TaskArg};
use super::context::Context;
use super::exit::Exit;
use super::output;

/// Print what changed in a task's checkout since it started
#[derive(Args)]
#[command(after_help = "\
Examples:
  lanes diff docs --stat
  lanes diff docs --turn 2
  lanes diff docs | git apply")]
pub struct Diff {
    #[command(flatten)]
    task: TaskArg,
    /// Only what changed during this turn
    #[arg(long, value_name = "N", value_parser = args::turn)]
    turn: Option<u32>,
    /// Only the files, with the lines added to and removed from each
    #[arg(long)]
    stat: bool,
}

impl Diff {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        if cx.is_read_by_person() {
            let task = cx.scheduler.task(&self.task.task).await?;
            cx.opened_task(&task).await;
        }
        let turn = self.turn.unwrap_or(0);
        let environment = Some(Environment::current());
        let request = TaskRequest { task: self.task.task, environment, turn, stat: self.stat };
        let mut diff = cx.scheduler.call(Client::get_diff, request).await?;
        if cx.json {
            // JSON cannot hold its bytes, and `patch` says the same.
            diff.raw_patch.clear();
            output::json(&to_json(&diff));
        } else if self.stat {
            output::line(stat(&diff.files));
        } else if io::stdout().is_terminal() {
            output::line(text::visible_patch(&diff).lines().map(coloured).collect::<String>());
        } else if diff.raw_patch.is_empty() {
            output::write(&diff.patch);
        } else {
            output::write_bytes(&diff.raw_patch);
        }
        if diff.patch.is_empty() && diff.files.is_empty() && diff.remarks.is_empty() && !cx.json {
            output::remark("Nothing changed.");
        }
        for remark in &diff.remarks {
            output::remark(text::inline(remark));
        }
        if !diff.others.is_empty() {
            let others = text::inline(&diff.others.join(", "));
            output::remark(format!("This may hold edits by others in the checkout: {others}."));
        }
        if diff.truncated {
            output::remark("lanes: the patch passed 32 MiB and was cut; use git in the checkout");
            return Ok(Exit::Failed);
        }
        Ok(Exit::Done)
    }
}

fn coloured(line: &str) -> String {
    let colour = match line.as_bytes().first() {
        Some(b'+') => Style::new().green(),
        Some(b'-') => Style::new().red(),
        Some(b'@') => Style::new().cyan(),
        Some(b' ') => Style::new(),
        _ => return format!("{}\n", style(line).bold()),
    };
    format!("{}\n", colour.apply_to(line))
}

/// A line for each file, with the path last since it may be of any length, and the sum.
fn stat(files: &[FileChange]) -> String {
    if files.is_empty() {
        return String::new();
    }
    let sum = Changes {
        files: files.len() as u32,
        added: files.iter().map(|file| file.added).sum(),
        removed: files.iter().map(|file| file.removed).sum(),
    };
    let width = (sum.added.max(sum.removed).to_string().len() + 1).max(3);
    let line = |file: &FileChange| {
        let lines = match file.binary {
            true => format!("{:>1$}", "binary", 2 * width + 1),
            false => format!(
                "{:>width$} {:>width$}",
                style(format!("+{}", file.added)).green(),
                style(format!("-{}", file.removed)).red()
            ),
        };
        let path = match file.old_path.as_str() {
            "" => file.path.clone(),
            old => format!("{old} → {}", file.path),
        };
        format!("{lines}  {}\n", text::visible_line(&path))
    };
    files.iter().map(line).collect::<String>() + &wording::changed_files(&sum)
}
