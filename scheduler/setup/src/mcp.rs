//! An `[mcp.NAME]` table, at the top of the config or under a harness.

use std::collections::BTreeMap;

use lanes_proto::v1::McpServer;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Mcp {
    /// The program and its arguments, for a server on stdio.
    pub command: Vec<String>,
    /// Variables for `command`.
    env: BTreeMap<String, String>,
    /// In place of `command`, for a server on HTTP.
    pub url: String,
    /// Headers for `url`.
    headers: BTreeMap<String, String>,
}

impl Mcp {
    pub fn server(&self, name: &str) -> McpServer {
        McpServer {
            name: name.to_owned(),
            command: self.command.clone(),
            url: self.url.clone(),
            values: if self.url.is_empty() { self.env.clone() } else { self.headers.clone() },
        }
    }
}
