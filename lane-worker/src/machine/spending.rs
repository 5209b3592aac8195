//! What the agent uses up: told at once, but at a pace that no agent can raise.

use lane_harnesses::spending::{DOLLARS, Spend};
use lanes_proto::v1::{Quota, Usage, entry::Item};
use lanes_proto::worker::{Spent, record::Fact};

use super::Machine;

/// After this many reports in quick succession, one goes in each gap.
const BURST: u64 = 16;
const GAP: u64 = 1000;

#[derive(Clone, Debug, Default)]
pub struct Meter {
    /// What the journal lacks.
    spend: Option<Spend>,
    quota: Option<Quota>,
    journalled_quota: Quota,
    /// When the reports so far would have ended, had each waited for its gap.
    busy_until: u64,
}

impl Machine {
    pub(super) fn spent(&mut self, spend: Spend) {
        if self.work.seq == 0 || !spend.is_known() {
            return;
        }
        self.work.served |= spend.has_tokens();
        self.work.used.add(&spend);
        self.meter.spend.get_or_insert_default().add(&in_dollars(spend));
    }

    pub(super) fn quota_told(&mut self, quota: Quota) {
        self.meter.quota = (quota != self.meter.journalled_quota).then_some(quota);
    }

    /// The turn's own figures, with how full the context is now.
    pub(super) fn with_context(&mut self, context: &Usage) -> Usage {
        let used = &mut self.work.used.usage;
        used.context_used = context.context_used;
        used.context_size = context.context_size;
        used.clone()
    }

    pub(super) fn report_deadline(&self) -> Option<u64> {
        let Meter { spend, quota, busy_until, .. } = &self.meter;
        (spend.is_some() || quota.is_some()).then(|| busy_until.saturating_sub(BURST * GAP))
    }

    pub(super) fn report(&mut self) {
        if self.report_deadline().is_some() {
            self.meter.busy_until = self.meter.busy_until.max(self.now) + GAP;
        }
        if let Some(Spend { usage, unpriced }) = self.meter.spend.take() {
            self.record(Item::Usage(self.work.used.usage.clone()));
            self.journal(Fact::Spent(Spent { seq: self.work.seq, usage: Some(usage), unpriced }));
        }
        if let Some(quota) = self.meter.quota.take() {
            self.meter.journalled_quota = quota.clone();
            self.journal(Fact::Quota(Quota { update_time: Some(self.timestamp()), ..quota }));
        }
    }
}

/// Lanes knows no rate of exchange.
fn in_dollars(mut spend: Spend) -> Spend {
    if spend.usage.cost.is_some() && !matches!(&*spend.usage.currency, "" | DOLLARS) {
        spend.usage.cost = None;
        spend.unpriced = true;
    }
    spend
}
