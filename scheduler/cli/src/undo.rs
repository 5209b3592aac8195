//! `undo`.

use anyhow::Result;
use clap::Args;
use lanes_client::{Client, text};
use lanes_proto::v1::{CheckState, Environment, UndoRequest, UndoResponse};

use super::args::TaskArg;
use super::context::Context;
use super::exit::Exit;
use super::output;

/// More would push the advice off the screen; `--json` has them all.
const FILES_SHOWN: usize = 30;

/// Restore a task's files to before its last turn
#[derive(Args)]
#[command(after_help = "\
Examples:
  lanes undo docs           # takes back the last turn; a second one takes back the undo
  lanes undo docs --to 1    # as turn 1 left them

The agent is told with its next prompt. It is refused if it would overwrite an edit that someone \
else has made since.")]
pub struct Undo {
    #[command(flatten)]
    task: TaskArg,
    /// To how this turn left them; 0 for before the first
    #[arg(long, value_name = "N")]
    to: Option<u32>,
}

impl Undo {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let environment = Some(Environment::current());
        let request = UndoRequest { task: self.task.task, to: self.to, environment };
        // A second one would undo the first.
        let response = cx.scheduler.call_once(Client::undo, request).await?;
        cx.print(&response, restored);
        if !cx.json {
            advice(&response).into_iter().for_each(output::remark);
        }
        Ok(Exit::Done)
    }
}

fn restored(UndoResponse { task, to, files, .. }: &UndoResponse) -> String {
    let name = task.as_ref().map(|task| text::inline(&task.name)).unwrap_or_default();
    let when = match to {
        0 => "as they were before turn 1".into(),
        turn => format!("as turn {turn} left them"),
    };
    if files.is_empty() {
        return format!("{name}: its files are already {when}");
    }
    let count = text::count(files.len() as u64, "file");
    let mut said = format!("{name}: its files are now {when}; {count} changed:");
    for file in files.iter().take(FILES_SHOWN) {
        said += &format!("\n  {}", text::visible_line(file));
    }
    if files.len() > FILES_SHOWN {
        said += &format!("\n  and {} more", files.len() - FILES_SHOWN);
    }
    said
}

fn advice(response: &UndoResponse) -> Vec<String> {
    let mut lines: Vec<_> = response.remarks.iter().map(|remark| text::clean(remark)).collect();
    let Some(task) = response.task.as_ref().filter(|_| !response.files.is_empty()) else {
        return lines;
    };
    let name = text::word(&task.name);
    lines.push(format!("A second `lanes undo {name}` takes this undo back."));
    if task.check.as_ref().is_some_and(|check| check.state() == CheckState::Stale) {
        lines.push(format!("The check's verdict is stale; `lanes check {name}` runs it again."));
    }
    lines
}
