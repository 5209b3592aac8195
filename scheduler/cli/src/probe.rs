//! `harness probe`.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use clap_complete::ArgValueCandidates;
use lanes_client::{CallError, Client, text, wording};
use lanes_probe::{self as probe, Check, CheckOutcome, Finding, Mode, Report};
use lanes_proto::v1::{Environment, ListHarnessesRequest, RecordVerdictRequest};
use lanes_setup::config::{Config, parse_duration};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use super::context::Context;
use super::exit::Exit;
use super::screen::{self, Screen};
use super::table::Table;
use super::{completions, output};

/// Test whether copies of a harness can work side by side, and set its limit
///
/// It sends a few short prompts to the agent's model, from a scheduler and folders of its own.
/// It exits 0 if the harness is verified.
#[derive(Args)]
pub struct Probe {
    /// The harness [default: the default one]
    #[arg(add = ArgValueCandidates::new(completions::harnesses))]
    name: Option<String>,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    /// How long a session may make no progress beside another before it counts as blocked
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = parse_duration)]
    patience: Duration,
}

impl Probe {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        ensure!(!cx.home.is_inside_lane(), "an agent may not probe a harness from its lane");
        let bytes = Config::read(&cx.home.config)?;
        let (config, here) = (Config::parse(&bytes, &cx.home.config)?, std::env::temp_dir());
        let harness = match &self.name {
            Some(name) => config.harness(name),
            None => config.default_harness(None, &here),
        };
        let harness = harness.and_then(|harness| harness.require(None, &here).map(|()| harness));
        let harness = harness.map_err(|refusal| CallError(refusal.into()))?;
        let name = text::inline(&harness.name);
        if harness.runs_commands {
            cx.print(&lanes_proto::v1::Harness { name, ..Default::default() }, |harness| {
                format!("{} needs no probe: it runs commands, and has no limit.", harness.name)
            });
            return Ok(Exit::Done);
        }
        // No prompt is spent on a verdict that no scheduler would take.
        cx.scheduler.client().await?;

        output::remark(format!(
            "The probe sends {name} {} short prompts, and {} more if copies disturb one another.\n\
             They use your login, stay in {name}'s own history, and run small commands in a scratch \
             folder, which the probe approves.",
            Mode::SideBySide.prompts(),
            Mode::OneAtATime.prompts(),
        ));
        if !self.yes && screen::can_ask() {
            let answer = Screen::new().ask("Go ahead? [y]es, [n]o:").await;
            ensure!(matches!(answer.as_deref(), Some("y" | "yes")), "nothing was probed");
        }
        let file: toml::Table = encoding_rs::UTF_8.decode(&bytes).0.parse()?;
        let table = file.get("harness").and_then(|tables| tables.get(&harness.name)?.as_table());
        let probe = probe::Probe {
            harness,
            table: table.cloned().unwrap_or_default(),
            startup: Duration::from_millis(config.limits(harness, &Default::default()).startup),
            patience: self.patience,
            progress: &|step| output::remark(format!("  {step}")),
        };
        let Some(report) = unless_signalled(probe.run()).await? else {
            output::remark("The probe was stopped, and the verdict is as it was.");
            return Ok(Exit::Detached);
        };

        let (stored, conclusion) = store(cx, &report).await?;
        if cx.json {
            let mut value = json!(report);
            value["stored"] = stored.into();
            output::json(&value);
        } else {
            output::line(format!("{}\n{conclusion}", account(&report)));
        }
        Ok(if report.is_verified() { Exit::Done } else { Exit::Failed })
    }
}

async fn unless_signalled<T>(work: impl Future<Output = Result<T>>) -> Result<Option<T>> {
    let mut interrupts = signal(SignalKind::interrupt())?;
    let mut terminations = signal(SignalKind::terminate())?;
    let mut hangups = signal(SignalKind::hangup())?;
    tokio::select! {
        done = work => done.map(Some),
        _ = interrupts.recv() => Ok(None),
        _ = terminations.recv() => Ok(None),
        _ = hangups.recv() => Ok(None),
    }
}

/// Gives whether the verdict was stored, and what holds from now on.
async fn store(cx: &mut Context, report: &Report) -> Result<(bool, String)> {
    let request = ListHarnessesRequest { environment: Some(Environment::current()) };
    let known = cx.scheduler.call(Client::list_harnesses, request).await?.harnesses;
    let mut now = known.into_iter().find(|known| known.name == report.harness).unwrap_or_default();
    let stored = report.replaces(now.verdict());
    let mut words = format!("{}: {}", report.harness, wording::verdict(report.verdict));
    if !report.version.is_empty() {
        words += &format!(", probed at {}", report.version);
    }
    if stored {
        let request = RecordVerdictRequest {
            harness: report.harness.clone(),
            verdict: report.verdict.into(),
            version: report.version.clone(),
            limit: report.limit as u32,
        };
        now = cx.scheduler.call(Client::record_verdict, request).await?;
    } else {
        let kept = wording::verdict(now.verdict());
        words +=
            &format!(".\nThe machine, the login or the model may be the cause, so it stays {kept}");
    }
    let source = if now.limit_configured { ", by `max_concurrent` in the config" } else { "" };
    Ok((stored, text::clean(&format!("{words}. It runs {} at once{source}.", now.limit))))
}

fn account(report: &Report) -> String {
    let trials = [&report.side_by_side, &report.one_at_a_time];
    let second = if report.one_at_a_time.is_empty() { "" } else { "ONE AT A TIME" };
    let mut checks = Table::new(["CHECK", "SIDE BY SIDE", second]);
    for check in Check::ALL {
        let [together, alone] = trials.map(|findings| {
            match findings.iter().find(|found| found.check == check).map(|found| found.outcome) {
                Some(CheckOutcome::Passed) => "passed",
                Some(CheckOutcome::Failed) => "failed",
                Some(CheckOutcome::NotRun) => "not run",
                None => "",
            }
        });
        checks.row([check.claim().into(), together.into(), alone.into()]);
    }
    let explained = trials.into_iter().flatten().filter(|finding| !finding.detail.is_empty());
    let details = explained.map(|Finding { check, detail, .. }| {
        format!("{}:\n{}\n", check.claim(), text::indent(&text::clean(detail), "  "))
    });
    let mut costs = Table::new(["TASKS", "PROCESSES", "MEMORY", "CPU SO FAR", "CPU WAITING"]);
    for cost in &report.costs {
        costs.row([
            if cost.tasks == 0 { "idle".into() } else { cost.tasks.into() },
            cost.processes.into(),
            text::megabytes(cost.memory_bytes).into(),
            format!("{:.1} s", cost.cpu_seconds).into(),
            format!("{:.0}%", cost.cpu_percent).into(),
        ]);
    }
    let mut parts = vec![checks.to_string(), details.collect(), costs.or("")];
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}
