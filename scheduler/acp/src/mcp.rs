//! The editor's MCP servers, as a task's environment holds them.

use std::iter;

use agent_client_protocol_schema::v1::{self as acp, Error};
use lanes_proto::v1::McpServer;

use crate::error;

pub fn servers(given: Vec<acp::McpServer>) -> Result<Vec<McpServer>, Error> {
    given.into_iter().map(server).collect()
}

fn server(given: acp::McpServer) -> Result<McpServer, Error> {
    match given {
        acp::McpServer::Stdio(acp::McpServerStdio { name, command, args, env, .. }) => {
            Ok(McpServer {
                name,
                command: iter::once(command.to_string_lossy().into_owned()).chain(args).collect(),
                url: String::new(),
                values: env.into_iter().map(|variable| (variable.name, variable.value)).collect(),
            })
        }
        acp::McpServer::Http(acp::McpServerHttp { name, url, headers, .. }) => Ok(McpServer {
            name,
            command: Vec::new(),
            url,
            values: headers.into_iter().map(|header| (header.name, header.value)).collect(),
        }),
        _ => Err(error::invalid("Lanes takes MCP servers on stdio and on HTTP only")),
    }
}
