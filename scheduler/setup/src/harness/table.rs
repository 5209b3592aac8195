//! What the config may say of a harness.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::bounds::{Cost, Size, Tokens};
use crate::durations::Timeouts;
use crate::mcp::Mcp;

/// A `[harness.NAME]` table, which defines a harness or changes a built-in one.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HarnessTable {
    pub command: Option<Vec<String>>,
    pub open: Option<Vec<String>>,
    pub max_concurrent: Option<usize>,
    pub env: BTreeMap<String, String>,
    pub options: BTreeMap<String, String>,
    pub authenticate: Option<String>,
    pub trust_load: Option<bool>,
    pub reports: Option<Vec<Figure>>,
    pub max_cost: Option<Cost>,
    pub max_tokens: Option<Tokens>,
    pub memory: Option<Size>,
    pub(crate) timeouts: Timeouts,
    pub(crate) mcp: BTreeMap<String, Mcp>,
}

/// What a harness can be bounded by, if it reports that.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Figure {
    Cost,
    Tokens,
}
