//! What a probe saw, and the verdict that follows from it.

use lanes_proto::v1::Verdict;
use serde::Serialize;

use super::cost::{self, Cost};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    Turn,
    Overlap,
    Cancel,
    Kill,
    Routing,
    History,
    Approval,
    Cleanup,
}

impl Check {
    pub const ALL: [Self; 8] = {
        use Check::*;
        [Turn, Overlap, Cancel, Kill, Routing, History, Approval, Cleanup]
    };

    pub fn claim(self) -> &'static str {
        match self {
            Self::Turn => "one session runs a command",
            Self::Overlap => "sessions progress at once",
            Self::Cancel => "cancelling A spares B",
            Self::Kill => "killing A spares B",
            Self::Routing => "output reaches the right session",
            Self::History => "each history is right after a reload",
            Self::Approval => "approving A does not resolve B",
            Self::Cleanup => "nothing is left running",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckOutcome {
    Passed,
    Failed,
    /// What it tests could not be brought about.
    NotRun,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub check: Check,
    pub outcome: CheckOutcome,
    /// Why it failed or was not run; empty if an earlier check ended the trial.
    pub detail: String,
    /// The machine or the provider could have caused this failure too.
    #[serde(skip)]
    pub doubtful: bool,
}

/// What one trial came to.
#[derive(Default)]
pub struct Record {
    pub version: String,
    pub prompts: u32,
    pub findings: Vec<Finding>,
    pub costs: Vec<Cost>,
}

impl Record {
    pub fn failure(&self) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.outcome == CheckOutcome::Failed)
    }

    fn verifies(&self) -> bool {
        self.findings.iter().all(|finding| match finding.outcome {
            CheckOutcome::Passed => true,
            CheckOutcome::Failed => false,
            CheckOutcome::NotRun => finding.check == Check::Approval,
        })
    }
}

#[derive(Serialize)]
pub struct Report {
    pub harness: String,
    pub version: String,
    pub verdict: Verdict,
    pub limit: usize,
    /// Nothing but the harness can be the reason for the verdict.
    pub conclusive: bool,
    pub prompts: u32,
    pub side_by_side: Vec<Finding>,
    /// Empty unless a check failed side by side.
    pub one_at_a_time: Vec<Finding>,
    pub costs: Vec<Cost>,
}

impl Report {
    pub(super) fn of(harness: &str, together: Record, alone: Option<Record>) -> Self {
        let is_sure = |record: &Record| record.failure().is_some_and(|failure| !failure.doubtful);
        let (verdict, conclusive) = match &alone {
            None if together.verifies() => (Verdict::VerifiedCrossSession, true),
            None if together.failure().is_some() => (Verdict::Unsupported, false),
            None => (Verdict::Unverified, false),
            Some(alone) if alone.verifies() => (Verdict::VerifiedSerial, is_sure(&together)),
            Some(alone) => (Verdict::Unverified, is_sure(alone)),
        };
        let alone = alone.unwrap_or_default();
        let side_by_side = verdict == Verdict::VerifiedCrossSession;
        Self {
            harness: harness.to_owned(),
            version: together.version,
            verdict,
            limit: if side_by_side { cost::limit(&together.costs) } else { 1 },
            conclusive,
            prompts: together.prompts + alone.prompts,
            side_by_side: together.findings,
            one_at_a_time: alone.findings,
            costs: together.costs,
        }
    }

    pub fn is_verified(&self) -> bool {
        is_verified(self.verdict)
    }

    /// Whether to store it in place of that verdict.
    pub fn replaces(&self, earlier: Verdict) -> bool {
        self.conclusive || (self.verdict != Verdict::Unverified && !is_verified(earlier))
    }
}

fn is_verified(verdict: Verdict) -> bool {
    matches!(verdict, Verdict::VerifiedSerial | Verdict::VerifiedCrossSession)
}
