//! What the config may say of a harness.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::bounds::{Cost, Size, Tokens};
use crate::durations::Timeouts;
use crate::mcp::Mcp;

/// A `[harness.NAME]` table, which defines a harness or changes a built-in one.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct HarnessTable {
    /// The program that speaks ACP, and its arguments.
    pub command: Option<Vec<String>>,
    /// The command that starts its own interface on `{session}`.
    pub open: Option<Vec<String>>,
    /// How many of its adapters may live at once.
    #[cfg_attr(test, schemars(range(min = 1)))]
    pub max_concurrent: Option<usize>,
    /// Variables set on top of the submitting shell's.
    pub env: BTreeMap<String, String>,
    /// Session options, such as `model` and `mode`.
    pub options: BTreeMap<String, String>,
    /// The id of the ACP method to authenticate with.
    pub authenticate: Option<String>,
    /// For an agent that replays no history when it loads a session.
    pub trust_load: Option<bool>,
    /// The project's files that it reads before it opens a session, if it writes none by then.
    pub reads_at_start: Option<Vec<String>>,
    /// What it tells of its use.
    pub reports: Option<Vec<Figure>>,
    /// Its tasks' budget in dollars.
    pub max_cost: Option<Cost>,
    /// Its tasks' budget in tokens.
    pub max_tokens: Option<Tokens>,
    /// The bound on each of its lanes' processes.
    pub memory: Option<Size>,
    /// Its own limits on waiting.
    #[cfg_attr(test, schemars(schema_with = "crate::schema::harness_timeouts"))]
    pub(crate) timeouts: Timeouts,
    /// Its own MCP servers, by name.
    pub(crate) mcp: BTreeMap<String, Mcp>,
}

/// What a harness can be bounded by, if it reports that.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Figure {
    Cost,
    Tokens,
}
