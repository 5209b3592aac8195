//! What is still to be had, as planning goes down the line.

use std::collections::BTreeMap;

use lanes_proto::v1::LaneState;

use super::wait::{Holder, Wait};
use crate::rows::{LaneId, Route, TaskId};

#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// Lanes without work that nobody has spoken for, in the order in which they give way.
    pub spare: Vec<(LaneId, LaneState)>,
    /// For each harness, its lanes and the places that it has been promised.
    pub adapters: BTreeMap<String, usize>,
    /// Who has each checkout, or has been promised it.
    pub holds: BTreeMap<String, Holder>,
    /// A lane is at work, or has been promised.
    pub is_busy: bool,
    /// The bytes that new lanes are expected to take beyond what they have.
    pub promised: u64,
    /// What the tasks at the front wait for.
    pub waits: BTreeMap<TaskId, Wait>,
    /// What those further back wait for, by the route or the checkout that they need.
    pub crowds: BTreeMap<Contested, Wait>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Contested {
    Route(Route),
    Checkout(String),
}
