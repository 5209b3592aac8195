//! The work that Lanes and acpx are both given.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use lanes_tests::agent::{Event, Ledger};
use nix::sys::resource::UsageWho;

use super::contender::{Contender, NO_OP};
use super::gauge::{self, millis, sample, time};

pub const FLOOD: &str = "flood 100k size=16";
/// How long idle processes are watched, after this long to come to rest.
pub const IDLE: Duration = Duration::from_secs(30);
pub const SETTLE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Row {
    WarmTurn,
    Status,
    Interrupt,
    Gap,
    FirstTurn,
    Memory4,
    Memory16,
    Wakes,
    FloodCpu,
}

pub type Results = BTreeMap<Row, f64>;

impl Row {
    pub fn label(self) -> &'static str {
        match self {
            Self::WarmTurn => "warm no-op turn through the CLI",
            Self::Status => "status of one task",
            Self::Interrupt => "interrupt, command start to the agent",
            Self::Gap => "gap between two queued turns",
            Self::FirstTurn => "first turn, nothing running yet",
            Self::Memory4 => "own memory, 4 live sessions",
            Self::Memory16 => "own memory, 16 live sessions",
            Self::Wakes => "wake-ups a second per idle live session",
            Self::FloodCpu => "CPU for a turn of 100,000 small chunks",
        }
    }

    pub fn show(self, value: f64) -> String {
        let unit = match self {
            Self::Memory4 | Self::Memory16 => " MB",
            Self::Wakes => "",
            _ => " ms",
        };
        let decimals = [100.0, 1.0].iter().filter(|&&bound| value < bound).count();
        format!("{value:.decimals$}{unit}")
    }
}

pub fn run<C: Contender>(fresh: impl Fn() -> Result<C>) -> Result<Results> {
    let open = |tool: &C, session: &str| {
        tool.first_turn(session).into_iter().map(time).sum::<Result<f64>>()
    };
    let mut results = Results::new();
    results.insert(Row::FirstTurn, sample(C::SAMPLES, |_| open(&fresh()?, "s"))?);

    let tool = fresh()?;
    open(&tool, "s")?;
    results.insert(Row::WarmTurn, sample(C::SAMPLES, |_| time(tool.turn("s", NO_OP)))?);
    results.insert(Row::Status, sample(C::SAMPLES, |_| time(tool.status("s")))?);
    results.insert(Row::Gap, gap(&tool)?);
    results.insert(Row::Interrupt, sample(C::SAMPLES, |round| interrupt(&tool, round))?);
    drop(tool);

    let tool = fresh()?;
    for (row, sessions) in [(Row::Memory4, 0..4), (Row::Memory16, 4..16)] {
        let live = sessions.end;
        sessions
            .into_iter()
            .try_for_each(|session| open(&tool, &format!("s{session}")).map(drop))?;
        sleep(SETTLE);
        ensure!(tool.home().survivors().len() == live, "not all of {live} sessions are live");
        results.insert(row, gauge::memory(&tool.own()));
    }
    let own = tool.own();
    let before = gauge::wakes(&own);
    sleep(IDLE);
    results.insert(
        Row::Wakes,
        gauge::wakes(&own).saturating_sub(before) as f64 / IDLE.as_secs_f64() / 16.0,
    );
    drop(tool);

    let tool = fresh()?;
    open(&tool, "s")?;
    let own = tool.own();
    let cpu = || anyhow::Ok(gauge::cpu(&own) + gauge::usage(UsageWho::RUSAGE_CHILDREN)?);
    let flood = |_| {
        let before = cpu()?;
        time(tool.turn("s", FLOOD))?;
        Ok(cpu()? - before)
    };
    results.insert(Row::FloodCpu, sample(C::SAMPLES / 4, flood)?);
    Ok(results)
}

/// From the agent's answer to its next prompt, by its own clock.
fn gap<C: Contender>(tool: &C) -> Result<f64> {
    let home = tool.home();
    time(tool.queue("s", "note gated; gate go; say ok"))?;
    home.until_noted("gated");
    (0..C::SAMPLES).try_for_each(|round| {
        time(tool.queue("s", &format!("say ok; note queued-{round}"))).map(drop)
    })?;
    let opened = Ledger::now();
    home.open_gate("go");
    // Looking too soon would take processor time from what is being measured.
    sleep(SETTLE);
    home.until_noted(&format!("queued-{}", C::SAMPLES - 1));
    let mut entries = home.ledger().entries;
    entries.retain(|entry| {
        entry.at > opened && matches!(entry.event, Event::Prompt { .. } | Event::End { .. })
    });
    let gaps: Vec<_> =
        entries.chunks_exact(2).map(|pair| millis(pair[1].at - pair[0].at)).collect();
    ensure!(gaps.len() == C::SAMPLES, "{} of {} queued turns ran", gaps.len(), C::SAMPLES);
    Ok(gauge::median(gaps))
}

fn interrupt(tool: &impl Contender, round: usize) -> Result<f64> {
    let home = tool.home();
    let note = format!("hanging-{round}");
    time(tool.queue("s", &format!("say ok; note {note}; hang")))?;
    home.until_noted(&note);
    let command = tool.interrupt("s");
    let start = Ledger::now();
    time(command)?;
    let cancelled = || {
        home.ledger()
            .entries
            .into_iter()
            .find(|entry| entry.at > start && entry.event == Event::Cancel)
    };
    Ok(millis(
        home.until_some("the cancel", cancelled)
            .at
            .checked_sub(start)
            .context("the clock went back")?,
    ))
}
