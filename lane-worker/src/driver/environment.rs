//! The environment that an adapter starts with.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, fs, io};

use lane_shared::durable::GIT_SETTINGS;
use lane_shared::tree::MARK_VARIABLE;
use lane_shared::unused::NO_HOARDING;
use lanes_proto::LIMITS;
use lanes_proto::v1::{Environment, ResourceLimit};
use lanes_proto::worker::Launch;
use nix::sys::resource::{RLIM_INFINITY, getrlimit, setrlimit};
use nix::sys::stat::{Mode, umask};
use prost::Message;

const USUAL_UMASK: u32 = 0o022;
/// The MCP server through which an agent delegates.
const OWN_SERVER: &str = "lanes";

/// What the turn was submitted with, or else the scheduler's.
pub fn submitted(launch: &Launch) -> io::Result<Environment> {
    match fs::read(&launch.environment_file) {
        Ok(bytes) => Ok(Environment::decode(&bytes[..])?),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let ours = (NO_HOARDING.0.into(), NO_HOARDING.1.into());
            Ok(env::vars_os().filter(|variable| *variable != ours).collect())
        }
        Err(error) => Err(error),
    }
}

/// An editor's servers replace the config's of the same name, but not Lanes' own.
pub fn add_mcp_servers(launch: &mut Launch, submitted: &Environment) {
    for server in &submitted.mcp_servers {
        match launch.mcp_servers.iter_mut().find(|given| given.name == server.name) {
            Some(given) if given.name == OWN_SERVER => {}
            Some(given) => given.clone_from(server),
            None => launch.mcp_servers.push(server.clone()),
        }
    }
}

/// The submitted one, less what would mislead an agent, and with what the harness and the lane add.
pub fn for_adapter(launch: &Launch, submitted: &Environment) -> Environment {
    let is_nested = |name: &OsStr| name.to_str().is_some_and(lane_harnesses::marks_a_nested_agent);
    let kept = submitted.pairs().filter(|(name, _)| !is_nested(name));
    let mut vars: BTreeMap<OsString, OsString> =
        kept.map(|(name, value)| (name.into(), value.into())).collect();
    vars.insert("PWD".into(), (&launch.directory).into());
    vars.extend(launch.env.iter().map(|(name, value)| (name.into(), value.into())));
    vars.extend(env::var_os(MARK_VARIABLE).map(|mark| (MARK_VARIABLE.into(), mark)));
    sync_git(vars.entry("GIT_CONFIG_PARAMETERS".into()).or_default());
    if !launch.extra_path.is_empty() {
        let path = vars.get(OsStr::new("PATH")).filter(|path| !path.is_empty());
        let mut path = path.cloned().unwrap_or_else(|| "/usr/bin:/bin".into());
        path.push(format!(":{}", launch.extra_path));
        vars.insert("PATH".into(), path);
    }
    let mut environment = Environment {
        umask: submitted.umask,
        limits: submitted.limits.clone(),
        ..vars.into_iter().collect()
    };
    environment.forget_repository();
    environment
}

/// A power cut during an agent's commit must not break the repository. Settings that are there already
/// come later, and so prevail.
fn sync_git(settings: &mut OsString) {
    let mut ours = OsString::from(GIT_SETTINGS.map(|setting| format!("'{setting}'")).join(" "));
    if !settings.as_encoded_bytes().starts_with(ours.as_encoded_bytes()) {
        ours.push(if settings.is_empty() { "" } else { " " });
        ours.push(&settings);
        *settings = ours;
    }
}

/// Makes the command start with these variables and no others, this umask and these limits.
#[allow(unsafe_code)]
pub fn apply(environment: &Environment, command: &mut Command) {
    command.env_clear().envs(environment.pairs());
    let mask = Mode::from_bits_truncate((environment.umask.unwrap_or(USUAL_UMASK) & 0o777) as _);
    let given = LIMITS.iter().filter_map(|&(name, resource)| {
        let &ResourceLimit { soft, hard } = environment.limits.get(name)?;
        Some((resource, native(soft), native(hard)))
    });
    let limits: Vec<_> = given.collect();
    let set = move || {
        umask(mask);
        for &(resource, soft, hard) in &limits {
            // Only a privileged process may raise a hard limit. Others get as near as they can.
            if setrlimit(resource, soft.min(hard), hard).is_err() {
                let ceiling = getrlimit(resource)?.1.min(hard);
                let _ = setrlimit(resource, soft.min(ceiling), ceiling);
            }
        }
        Ok(())
    };
    // SAFETY: the closure makes plain system calls and allocates nothing.
    unsafe { command.pre_exec(set) };
}

/// "No limit" is a lower number on macOS than on the wire.
fn native(limit: u64) -> u64 {
    if limit == u64::MAX { RLIM_INFINITY } else { limit }
}
