//! `harness` and `sessions`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand, ValueHint};
use clap_complete::ArgValueCandidates;
use console::Style;
use lanes_client::{CallError, Client, text, wording};
use lanes_proto::v1::{
    self, Environment, HarnessRequest, ListHarnessesRequest, ListSessionsRequest, Pause, Quota,
    Session, Verdict,
};
use lanes_setup::harness::Unusable;

use super::context::Context;
use super::exit::Exit;
use super::table::{Cell, Table};
use super::{args, completions};

/// See, probe and pause the agents that Lanes can run
#[derive(Subcommand)]
pub enum Harness {
    /// List harnesses: which are installed, their verdicts, limits, pauses and quotas
    Ls {
        /// Only this one, with the models, modes and commands that it offers
        #[arg(add = ArgValueCandidates::new(completions::harnesses))]
        name: Option<String>,
    },
    Probe(super::probe::Probe),
    /// Start no further turn on a harness; those that run go on
    Pause {
        #[arg(add = ArgValueCandidates::new(completions::harnesses))]
        name: String,
    },
    /// End a pause by hand, or try now whether a limit, an outage or a refused login is over
    Resume {
        #[arg(add = ArgValueCandidates::new(completions::harnesses))]
        name: String,
    },
}

/// List a harness's own sessions, which `run --session` continues
#[derive(Args)]
pub struct Sessions {
    #[arg(add = ArgValueCandidates::new(completions::harnesses))]
    harness: String,
    /// Where the harness is started
    #[arg(short = 'C', long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    directory: Option<PathBuf>,
}

impl Harness {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        match self {
            Self::Ls { name } => list(cx, name).await,
            Self::Probe(verb) => verb.run(cx).await,
            Self::Pause { name: harness } => {
                let paused = cx.scheduler.call(Client::pause_harness, HarnessRequest { harness });
                tell(paused.await?, cx)
            }
            Self::Resume { name: harness } => {
                let resumed = cx.scheduler.call(Client::resume_harness, HarnessRequest { harness });
                tell(resumed.await?, cx)
            }
        }
    }
}

fn tell(harness: v1::Harness, cx: &Context) -> Result<Exit> {
    cx.print(&harness, |harness| match harness.pauses.is_empty() {
        true => format!("{} is not paused", text::inline(&harness.name)),
        false => standing(&harness.pauses, None),
    });
    Ok(Exit::Done)
}

/// A line for each pause and quota.
pub fn standing<'a>(pauses: &[Pause], quotas: impl IntoIterator<Item = &'a Quota>) -> String {
    let pauses = pauses.iter().map(|pause| {
        let models = (!pause.models.is_empty()).then(|| format!(" (models: {})", pause.models));
        let line = text::inline(&format!("{}{}", pause.message, models.unwrap_or_default()));
        Style::new().yellow().apply_to(line).to_string()
    });
    pauses.chain(quotas.into_iter().map(wording::quota)).map(|line| line + "\n").collect()
}

async fn list(cx: &mut Context, name: Option<String>) -> Result<Exit> {
    let request = ListHarnessesRequest { environment: Some(Environment::current()) };
    let mut harnesses = cx.scheduler.call(Client::list_harnesses, request).await?.harnesses;
    if let Some(name) = &name {
        harnesses.retain(|harness| harness.name == *name);
        if harnesses.is_empty() {
            return Err(CallError(Unusable::unknown(name).into()).into());
        }
    }
    harnesses.sort_by_key(|harness| harness.path.is_empty());
    cx.print_all(&harnesses, |harnesses| {
        let named =
            harnesses.iter().filter(|it| name.is_some() && it.verdict() != Verdict::Unspecified);
        harness_table(harnesses) + &named.map(offer).collect::<String>()
    });
    Ok(Exit::Done)
}

fn offer(harness: &v1::Harness) -> String {
    let Some(offer) = &harness.offer else {
        return "Its models, modes and commands are known once it has run a task.\n".to_owned();
    };
    let mut parts = Vec::new();
    let mut options = Vec::from_iter(&offer.options);
    options.sort_by_key(|option| (option.key != "model", option.key != "mode"));
    for option in options {
        let flag = match option.key.as_str() {
            key @ ("model" | "mode") => format!("--{key}"),
            key => format!("--option {}=", text::inline(key)),
        };
        let mut table = Table::new(["VALUE", "NAME", "DESCRIPTION"]);
        for v1::Alternative { value, title, description } in &option.alternatives {
            let default = if *value == option.default_value { " (default)" } else { "" };
            table.row([format!("{value}{default}").into(), title.into(), description.into()]);
        }
        parts.push(format!("{flag}\n{}", table.or("It lists no values.")));
    }
    let mut table = Table::new(["COMMAND", "DESCRIPTION"]);
    for v1::SlashCommand { name, description, hint } in &offer.commands {
        table.row([
            text::start(&format!("/{name} {hint}"), 40).into(),
            text::start(description, 100).into(),
        ]);
    }
    parts.push(table.or("It has no slash commands."));
    let can = |can| if can { "can" } else { "cannot" };
    parts.push(format!(
        "It {} be steered in mid-turn, and {} fork.",
        can(offer.can_steer),
        can(offer.can_fork)
    ));
    parts.iter().map(|part| format!("{}\n", part.trim_end())).collect::<Vec<_>>().join("\n")
}

fn verdict(harness: &v1::Harness) -> String {
    match harness.verdict() {
        Verdict::Unspecified => "needs no probe".into(),
        verdict => wording::verdict(verdict),
    }
}

fn harness_table(harnesses: &[v1::Harness]) -> String {
    let mut table = Table::new(["HARNESS", "VERDICT", "PROBED AT", "AT ONCE", "PROGRAM"]).uncut();
    for harness in harnesses {
        let limit = if harness.limit == 0 { "any".into() } else { harness.limit.to_string() };
        let program = match (harness.path.as_str(), harness.install.as_str()) {
            ("", "") => Cell::styled("not installed", Style::new().dim()),
            ("", install) => Cell::styled(format!("not installed: {install}"), Style::new().dim()),
            (path, _) => path.into(),
        };
        table.row([
            format!("{}{}", harness.name, if harness.is_default { " (default)" } else { "" })
                .into(),
            verdict(harness).into(),
            (&harness.probed_version).into(),
            format!("{limit}{}", if harness.limit_configured { " (config)" } else { "" }).into(),
            program,
        ]);
    }
    let below: String = harnesses.iter().map(|it| standing(&it.pauses, &it.quota)).collect();
    format!("{table}\n{below}")
}

impl Sessions {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let request = ListSessionsRequest {
            harness: self.harness,
            directory: args::directory(self.directory.as_deref())?,
            environment: Some(Environment::current()),
        };
        let sessions = cx.scheduler.call(Client::list_sessions, request).await?.sessions;
        cx.print_all(&sessions, session_table);
        Ok(Exit::Done)
    }
}

fn session_table(sessions: &[Session]) -> String {
    let mut table = Table::new(["SESSION", "UPDATED", "TASK", "DIRECTORY", "TITLE"]);
    for Session { id, directory, title, update_time, task } in sessions {
        let updated = text::ago(*update_time);
        table.row([id.into(), updated.into(), task.into(), directory.into(), title.into()]);
    }
    table.or("The harness has no sessions.")
}
