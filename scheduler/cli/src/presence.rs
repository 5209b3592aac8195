//! `presence`, `checkin`, `heartbeat`, `checkout` and `report`: what agents say of themselves.

use std::os::unix::process::parent_id;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueHint};
use console::Style;
use lanes_client::{Client, fresh_id, text, wording};
use lanes_proto::Word;
use lanes_proto::v1::{
    self, CheckInRequest, Guest, ListPresenceRequest, PresenceStatus, ReportRequest,
};

use super::context::Context;
use super::exit::Exit;
use super::table::{Cell, Table};
use super::{args, output, prompt};

/// List who is at work where: tasks, and agents that checked in
#[derive(Args)]
pub struct Presence {
    /// Only the project that this directory is in
    #[arg(short = 'C', long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    directory: Option<PathBuf>,
    /// Also sessions that finished in the last day
    #[arg(long)]
    all: bool,
}

/// Announce an agent that was started outside Lanes, and print its session id
#[derive(Args)]
#[command(after_help = "\
Example:
  lanes checkin --agent claude --role reviewer --lease
  lanes heartbeat    # more often than `stale` in the config, 5m by default
  lanes checkout")]
pub struct Checkin {
    /// The agent's id, which may have many sessions
    #[arg(short, long)]
    agent: String,
    /// The session's id; checking in again with it updates the session [default: a new one]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Where it works
    #[arg(short = 'C', long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    directory: Option<PathBuf>,
    /// Its process [default: the one that runs this command]
    #[arg(long)]
    pid: Option<u32>,
    /// Groups the sessions of one piece of work
    #[arg(long, value_name = "NAME")]
    run: Option<String>,
    /// What it does there (repeatable)
    #[arg(long = "role", value_name = "ROLE")]
    roles: Vec<String>,
    /// The session that started it
    #[arg(long, value_name = "ID")]
    parent: Option<String>,
    /// Hold the git checkout, so that tasks queue, until `checkout` or a missed heartbeat
    #[arg(long)]
    lease: bool,
}

/// Say that a checked-in session is still at work
#[derive(Args)]
pub struct Heartbeat {
    #[command(flatten)]
    which: Which,
}

/// End a checked-in session and its lease
#[derive(Args)]
pub struct Checkout {
    #[command(flatten)]
    which: Which,
}

/// From inside a child task: leave a message for the parent's digest
#[derive(Args)]
pub struct Report {
    /// The message, or - to read it from standard input
    text: String,
}

#[derive(Args)]
struct Which {
    /// The session [default: the only one in the project]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only this agent's sessions
    #[arg(short, long)]
    agent: Option<String>,
    /// A directory in the project
    #[arg(short = 'C', long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    directory: Option<PathBuf>,
}

impl Which {
    fn request(self) -> Result<Guest> {
        Ok(Guest {
            agent: self.agent.unwrap_or_default(),
            session: self.session.unwrap_or_default(),
            directory: args::directory(self.directory.as_deref())?,
        })
    }
}

impl Presence {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let directory = self.directory.map(|path| args::directory(Some(&path))).transpose()?;
        let request =
            ListPresenceRequest { directory: directory.unwrap_or_default(), finished: self.all };
        let response = cx.scheduler.call(Client::list_presence, request).await?;
        cx.print_all(&response.sessions, table);
        Ok(Exit::Done)
    }
}

fn table(sessions: &[v1::Presence]) -> String {
    let headings =
        ["AGENT", "SESSION", "STATUS", "MODE", "RUN", "ROLES", "PID", "STARTED", "SEEN", "PROJECT"];
    let mut table = Table::new(headings).uncut();
    for one in sessions {
        let style = match one.status() {
            PresenceStatus::Active => Style::new().cyan(),
            PresenceStatus::Stale => Style::new().yellow(),
            _ => Style::new(),
        };
        let hold = match one.holds_checkout {
            true => " (holds it)",
            false if one.lease_lapsed => " (lease lapsed)",
            false => "",
        };
        table.row([
            (&one.agent).into(),
            if one.task.is_empty() { one.session.clone() } else { format!("task {}", one.task) }
                .into(),
            Cell::styled(one.status().word(), style),
            one.mode().word().into(),
            (&one.run).into(),
            one.roles.join(",").into(),
            if one.pid == 0 { String::new() } else { one.pid.to_string() }.into(),
            text::ago(one.start_time).into(),
            text::ago(one.last_seen_time).into(),
            format!("{}{hold}", one.project).into(),
        ]);
    }
    table.or("Nobody is at work. An agent started outside Lanes appears after `lanes checkin`.")
}

impl Checkin {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let request = CheckInRequest {
            agent: self.agent,
            // Chosen here, so that a call that is made again makes no second session.
            session: self.session.unwrap_or_else(fresh_id),
            directory: args::directory(self.directory.as_deref())?,
            pid: self.pid.unwrap_or_else(parent_id),
            run: self.run.unwrap_or_default(),
            roles: self.roles,
            parent: self.parent.unwrap_or_default(),
            lease: self.lease,
        };
        let session = cx.scheduler.call(Client::check_in, request).await?;
        cx.print(&session, |session| text::inline(&session.session));
        Ok(Exit::Done)
    }
}

impl Heartbeat {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let session = cx.scheduler.call(Client::heartbeat, self.which.request()?).await?;
        cx.print(&session, |_| String::new());
        if session.lease_lapsed {
            output::remark(format!(
                "The lease has lapsed, and others may have changed the checkout; `lanes checkin --agent {} --session {} --lease` takes it again.",
                text::word(&session.agent),
                text::word(&session.session)
            ));
        }
        Ok(Exit::Done)
    }
}

impl Checkout {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let session = cx.scheduler.call_once(Client::check_out, self.which.request()?).await?;
        cx.print(&session, |session| format!("{} has checked out", text::inline(&session.session)));
        Ok(Exit::Done)
    }
}

impl Report {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let text = if self.text == "-" { prompt::read("-", &[])?.text } else { self.text };
        let task = cx.scheduler.call(Client::report, ReportRequest { text }).await?;
        cx.print(&task, |_| wording::REPORTED.to_owned());
        Ok(Exit::Done)
    }
}
