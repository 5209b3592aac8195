//! What a turn uses, and what is left of a subscription.

use lane_harnesses::spending::{Spend, increase};
use lane_harnesses::wire::{cut, label, list, text};
use lanes_proto::v1::{Meter, Quota, Usage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Session;
use crate::machine::Event;

const METERS: usize = 16;
const NAME_BYTES: usize = 128;

/// A session's cost as its agent last gave it. It is kept from lane to lane, since a turn's own
/// cost is the increase.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunningCost {
    pub session: String,
    pub amount: f64,
}

impl Session {
    /// Takes the `cost` of a `usage_update`.
    pub(super) fn cost_told(&mut self, cost: &Value) {
        let Some(amount) = cost["amount"].as_f64().filter(|&amount| amount >= 0.0) else { return };
        self.costs_nothing = amount == 0.0;
        let earlier = self.cost.replace(RunningCost { session: self.id.clone(), amount });
        let more = match earlier.filter(|earlier| earlier.session == self.id) {
            _ if !self.prompted || self.costs_nothing => return,
            // How much of it is from before this turn cannot be told. The rest can, so a bound holds.
            None => return,
            Some(earlier) if amount == earlier.amount => return,
            Some(earlier) => increase(earlier.amount, amount),
        };
        let currency = label(&cost["currency"]).to_uppercase();
        self.spent(Spend {
            usage: Usage { cost: Some(more), currency, ..Usage::default() },
            unpriced: false,
        });
    }

    /// Takes what the dialect has counted, or else the `usage` in a prompt's answer.
    pub(super) fn count(&mut self, answered: &Value) {
        if self.prompted {
            let mut spend = self.dialect.spent().unwrap_or_else(|| Spend::of_acp(answered));
            spend.unpriced |= self.costs_nothing && spend.has_tokens();
            self.spent(spend);
        }
    }

    fn spent(&mut self, spend: Spend) {
        if spend.is_known() {
            self.events.push(Event::Spent { usage: spend.usage, unpriced: spend.unpriced });
        }
    }

    pub(super) fn quota_told(&mut self, status: &Value) {
        let pools = list(&status["pools"]);
        let meters =
            pools.iter().flat_map(|pool| list(&pool["meters"]).iter().map(|it| meter(pool, it)));
        let quota = Quota { meters: meters.take(METERS).collect(), ..Quota::default() };
        // An agent says so when it does not know, as before its first call.
        self.events.extend((!quota.meters.is_empty()).then_some(Event::Quota(quota)));
    }
}

fn meter(pool: &Value, meter: &Value) -> Meter {
    let name = |it: &Value, id: &str| it["label"].as_str().unwrap_or(text(&it[id])).to_owned();
    let share = || Some(100.0 * meter["used"].as_f64()? / meter["limit"].as_f64()?);
    let full = (meter["status"] == "exceeded").then_some(100.0);
    Meter {
        name: cut(&format!("{}: {}", name(pool, "poolId"), name(meter, "meterId")), NAME_BYTES),
        used_percent: meter["usedPercent"]
            .as_f64()
            .or_else(share)
            .filter(|it| it.is_finite())
            .or(full),
        reset_time: text(&meter["resetsAt"]).parse().ok(),
    }
}
