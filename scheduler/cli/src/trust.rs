//! `trust`, and the question that stands in for it on a terminal.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, ValueHint};
use lanes_client::{Client, text};
use lanes_proto::v1::{GetProjectRequest, Project};

use super::args;
use super::context::Context;
use super::exit::Exit;
use super::screen::Screen;

/// Accept the commands in a project's .lanes.toml, so that its tasks may run them
#[derive(Args)]
#[command(after_help = "\
It accepts `copy`, `setup` and `check` as they now read, for this repository, and prints them. \
They run as you. Lanes asks again before it runs a command that has changed.")]
pub struct Trust {
    /// A directory in the project [default: this one]
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    directory: Option<PathBuf>,
}

impl Trust {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let directory = args::directory(self.directory.as_deref())?;
        let request = GetProjectRequest { directory, task: String::new() };
        let project = cx.scheduler.call(Client::get_project, request).await?;
        let project = cx.scheduler.call(Client::trust, project).await?;
        cx.print(&project, |project| {
            let path = text::visible_line(&project.path);
            match text::commands(project) {
                none if none.is_empty() => format!("{path} has no command to accept."),
                commands => format!("Accepted in {path}:{commands}"),
            }
        });
        Ok(Exit::Done)
    }
}

/// Shows the project's commands, and has them accepted if the person says so.
pub async fn ask(cx: &mut Context, project: Project) -> Result<()> {
    let mut screen = Screen::new();
    let (path, commands) = (text::visible_line(&project.path), text::commands(&project));
    screen.show_for_reading(&format!("{path} would have Lanes do this, as you:{commands}"));
    loop {
        match screen.ask("Accept it, for every task of this project? [y]es, [n]o:").await.as_deref()
        {
            Some("y" | "yes") => return cx.scheduler.call(Client::trust, project).await.map(drop),
            Some("n" | "no") | None => bail!("nothing was accepted, and nothing was started"),
            Some(_) => {}
        }
    }
}
