//! An `[mcp.NAME]` table, at the top of the config or under a harness.

use std::collections::BTreeMap;

use lanes_proto::v1::McpServer;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mcp {
    pub command: Vec<String>,
    env: BTreeMap<String, String>,
    pub url: String,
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
