//! The environments that turns were submitted with. Each is kept in an owner-only file, and only
//! while something needs it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};
use lanes_core::{EnvironmentId, EnvironmentRef, World};
use lanes_proto::v1::Environment;
use lanes_setup::harness::decides_login;
use lanes_setup::home::Home;
use prost::Message;
use xxhash_rust::xxh3::xxh3_64;

/// These differ between two commands of one shell, or only say which terminal that is in. They
/// are no reason for a new adapter. A `*` at the end stands for anything.
const INCIDENTAL: &str = "
    _ PWD OLDPWD SHLVL TRACEPARENT TRACESTATE COLUMNS LINES TERM TERM_* TERMINFO COLORTERM COLORFGBG
    TTY GPG_TTY SSH_TTY SSH_CLIENT SSH_CONNECTION XDG_SESSION_ID XDG_VTNR WINDOWID WINDOWPATH
    DESKTOP_STARTUP_ID XDG_ACTIVATION_TOKEN SECURITYSESSIONID INVOCATION_ID JOURNAL_STREAM
    SYSTEMD_EXEC_PID TMUX TMUX_PANE STY WINDOW TERMCAP ZELLIJ ZELLIJ_* KITTY_* WEZTERM_* ALACRITTY_*
    GHOSTTY_* KONSOLE_* GNOME_TERMINAL_* VTE_VERSION TERMINATOR_* TILIX_ID ITERM_* LC_TERMINAL*
    WT_SESSION WT_PROFILE_ID WARP_SESSION_ID SHELL_SESSION_ID VSCODE_IPC_HOOK_CLI VSCODE_GIT_IPC_HANDLE
    NVIM STARSHIP_SESSION_KEY POSH_SESSION_ID ATUIN_SESSION ATUIN_HISTORY_ID P9K_TTY _P9K_TTY
    P9K_SSH _P9K_SSH_TTY MCFLY_SESSION_ID MCFLY_HISTORY";

/// Starts the name of a file that is still being written.
const UNFINISHED: &str = ".tmp";

fn is_incidental(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    INCIDENTAL.split_ascii_whitespace().any(|known| match known.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix.as_bytes()),
        None => name == known.as_bytes(),
    })
}

fn essence(environment: &Environment) -> Environment {
    let mut essence = environment.clone();
    essence.retain(|name| !is_incidental(name));
    essence
}

pub fn id(environment: &Environment) -> EnvironmentId {
    EnvironmentId(xxh3_64(&environment.encode_to_vec()))
}

pub fn reference(environment: Option<&Environment>, harness: &str) -> EnvironmentRef {
    let fingerprint = environment.map_or(0, |given| xxh3_64(&essence(given).encode_to_vec()));
    EnvironmentRef { file: environment.map(id), fingerprint, login: login(environment, harness) }
}

pub fn login(environment: Option<&Environment>, harness: &str) -> u64 {
    let mut vars = environment.map(|given| given.vars.clone()).unwrap_or_default();
    vars.retain(|name, _| decides_login(harness, name));
    xxh3_64(&Environment { vars, ..Environment::default() }.encode_to_vec())
}

/// The names of what makes two environments need two adapters.
pub fn differences(one: &Environment, other: &Environment) -> Vec<String> {
    let [one, other] = [one, other].map(essence);
    let [ours, theirs] = [&one, &other].map(|it| it.pairs().collect::<BTreeMap<_, _>>());
    let names: BTreeSet<_> = ours.keys().chain(theirs.keys()).collect();
    let differing = names.into_iter().filter(|&name| ours.get(name) != theirs.get(name));
    let mut names: Vec<_> = differing.map(|name| name.display().to_string()).collect();
    names.extend((one.umask != other.umask).then(|| "the umask".to_owned()));
    names.extend((one.limits != other.limits).then(|| "the resource limits".to_owned()));
    names.extend((one.mcp_servers != other.mcp_servers).then(|| "the MCP servers".to_owned()));
    names
}

/// It is on disk when this returns.
pub fn keep(home: &Home, environment: &Environment) -> Result<()> {
    let path = home.environment(id(environment));
    let write = || match path.exists() {
        true => Ok(()),
        false => write(&path, environment),
    };
    write()
        .with_context(|| format!("cannot write in {}, so nothing was queued", home.state.display()))
}

pub fn write(path: &Path, environment: &Environment) -> std::io::Result<()> {
    let folder = path.with_file_name("");
    let mut file = tempfile::Builder::new().prefix(UNFINISHED).tempfile_in(&folder)?;
    file.write_all(&environment.encode_to_vec())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(&folder)?.sync_all()
}

pub fn read(path: &Path) -> Result<Option<Environment>> {
    let decode = || match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => anyhow::Ok(None),
        bytes => Ok(Some(Environment::decode(&*bytes?)?)),
    };
    decode().with_context(|| format!("cannot read {}", path.display()))
}

pub fn kept(home: &Home, id: Option<EnvironmentId>) -> Result<Option<Environment>> {
    id.map_or(Ok(None), |id| read(&home.environment(id)))
}

/// One that cannot be deleted now goes at the next start.
pub fn delete(home: &Home, id: EnvironmentId) {
    let _ = fs::remove_file(home.environment(id));
}

/// Deletes the files of Lanes' own that a killed scheduler left.
pub fn delete_strays(home: &Home, world: &World) {
    for file in home.environments().read_dir().into_iter().flatten().flatten() {
        let name = file.file_name().to_string_lossy().into_owned();
        let id = u64::from_str_radix(&name, 16).map(EnvironmentId);
        let is_stray = match id.ok().filter(|id| id.to_string() == name) {
            Some(id) => !world.uses_environment(id),
            None => name.strip_prefix(UNFINISHED).is_some_and(|random| random.len() == 6),
        };
        if is_stray {
            let _ = fs::remove_file(file.path());
        }
    }
}
