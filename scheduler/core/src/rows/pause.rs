//! A harness that must not be used for now, and what it says of its subscription.

use std::collections::BTreeSet;

use lanes_proto::v1;
use serde::{Deserialize, Serialize};

use super::ids::TurnKey;
use super::words::PauseReason;
use crate::time::Millis;

/// The way by which a turn reaches a model. What keeps one turn from it keeps all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    pub harness: String,
    pub login: u64,
    /// In lower case. Empty for the harness's default.
    pub model: String,
    pub waits_out_limits: bool,
    pub runs_commands: bool,
}

/// What a pause is on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Scope {
    pub harness: String,
    /// With none, it is on all that the harness runs.
    pub login: Option<u64>,
    /// What the names of its models contain.
    pub models: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub scope: Scope,
    /// The models of the turns that met it. An alias or a default does not say what it stands for.
    pub met_by: BTreeSet<String>,
    pub reason: PauseReason,
    pub began: Millis,
    /// Only ever what a harness said.
    pub reset: Option<Millis>,
    /// How many turns have tried in vain.
    pub tries: u32,
    pub stage: PauseStage,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PauseStage {
    Until(Millis),
    /// Since this time.
    ForAPerson(Millis),
    /// One turn at a time may start, and this is the last that did. Its model's answer ends the pause.
    Trial(Option<TurnKey>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quota {
    pub time: Millis,
    pub meters: Vec<Meter>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Meter {
    pub name: String,
    pub used_percent: Option<f64>,
    pub reset: Option<Millis>,
}

impl Scope {
    pub(crate) fn whole(harness: String) -> Self {
        Self { harness, login: None, models: String::new() }
    }
}

impl Pause {
    pub fn covers(&self, route: &Route) -> bool {
        let Scope { harness, login, models } = &self.scope;
        let has_model = route.model.contains(models) || self.met_by.contains(&route.model);
        *harness == route.harness
            && login.is_none_or(|login| route.waits_out_limits && login == route.login && has_model)
    }

    /// When it lets a turn try, if it waits for that.
    pub fn end(&self) -> Option<Millis> {
        match self.stage {
            PauseStage::Until(time) => Some(time),
            _ => None,
        }
    }
}

impl From<v1::Meter> for Meter {
    fn from(v1::Meter { name, used_percent, reset_time }: v1::Meter) -> Self {
        Self { name, used_percent, reset: reset_time.map(Into::into) }
    }
}

impl From<Meter> for v1::Meter {
    fn from(Meter { name, used_percent, reset }: Meter) -> Self {
        Self { name, used_percent, reset_time: reset.map(Into::into) }
    }
}
