//! Finds out whether copies of a harness can work side by side, as a client of a scratch scheduler.

mod approval;
mod cost;
mod report;
mod scratch;
mod session;
mod trial;

use std::time::Duration;

use anyhow::Result;

pub use self::cost::Cost;
pub use self::report::{Check, CheckOutcome, Finding, Report};
use self::scratch::Scratch;
use self::trial::Trial;
use lanes_setup::harness::Harness;

/// How the sessions of a trial are scheduled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    SideBySide,
    OneAtATime,
}

impl Mode {
    /// The most prompts that its trial sends.
    pub fn prompts(self) -> u32 {
        match self {
            Self::SideBySide => 11,
            Self::OneAtATime => 7,
        }
    }
}

/// Dropping the future of [`Self::run`] ends every process and deletes every file that it made.
pub struct Probe<'a> {
    pub harness: &'a Harness,
    /// Its `[harness.NAME]` table in the person's config.
    pub table: toml::Table,
    pub startup: Duration,
    /// The least that a session is given to reach its command, before it counts as blocked.
    pub patience: Duration,
    /// Told of each step as it begins.
    pub progress: &'a dyn Fn(&str),
}

impl Probe<'_> {
    pub async fn run(&self) -> Result<Report> {
        let together = Trial::run(self, Mode::SideBySide).await?;
        let mut alone = None;
        if together.failure().is_some_and(|failure| failure.check != Check::Turn) {
            (self.progress)("that failed, so trying again with one copy at a time");
            alone = Some(Trial::run(self, Mode::OneAtATime).await?);
        }
        Ok(Report::of(&self.harness.name, together, alone))
    }
}
