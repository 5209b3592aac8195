//! The environment that an adapter starts with.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::{env, fs, io};

use lanes_proto::v1::Environment;
use lanes_proto::worker::Launch;
use prost::Message;

use lane_shared::tree::MARK_VARIABLE;

/// Agents set these for their tools, and refuse to start, or act as a subagent, under them.
const NESTED_AGENT: [&str; 13] = [
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SSE_PORT",
    "CODEX_SANDBOX",
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "CODEX_THREAD_ID",
    "CURSOR_AGENT",
    "GEMINI_CLI",
    "HERMES_SESSION_ID",
    "OPENCODE",
    "OPENCODE_PID",
    "PI_CODING_AGENT",
];

pub fn of(launch: &Launch) -> io::Result<Environment> {
    let base = match fs::read(&launch.environment_file) {
        Ok(bytes) => Environment::decode(&bytes[..])?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => Environment::current(),
        Err(error) => return Err(error),
    };
    let kept = base.pairs().filter(|(name, _)| !NESTED_AGENT.iter().any(|marker| name == marker));
    let mut vars: BTreeMap<OsString, OsString> =
        kept.map(|(name, value)| (name.into(), value.into())).collect();
    vars.insert("PWD".into(), (&launch.directory).into());
    vars.extend(launch.env.iter().map(|(name, value)| (name.into(), value.into())));
    vars.extend(env::var_os(MARK_VARIABLE).map(|mark| (MARK_VARIABLE.into(), mark)));
    if !launch.extra_path.is_empty() {
        let path = vars.get(OsStr::new("PATH")).filter(|path| !path.is_empty());
        let mut path = path.cloned().unwrap_or_else(|| "/usr/bin:/bin".into());
        path.push(format!(":{}", launch.extra_path));
        vars.insert("PATH".into(), path);
    }
    Ok(vars.into_iter().collect())
}
