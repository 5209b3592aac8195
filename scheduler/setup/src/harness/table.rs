//! What the config may say of a harness.

use std::collections::BTreeMap;

use serde::Deserialize;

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
    pub(crate) timeouts: Timeouts,
    pub(crate) mcp: BTreeMap<String, Mcp>,
}
