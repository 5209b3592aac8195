//! The part of a shell's environment that a task keeps, so that git treats its files alike later.

use std::ffi::OsStr;

use lanes_proto::v1::Environment;

const VARIABLES: [&str; 16] = [
    "DEVELOPER_DIR",
    "GIT_ATTR_NOSYSTEM",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_CONFIG_SYSTEM",
    "GIT_EXEC_PATH",
    "GIT_LFS_SKIP_SMUDGE",
    "GIT_SSH",
    "GIT_SSH_VARIANT",
    "GNUPGHOME",
    "HOME",
    "LD_LIBRARY_PATH",
    "PATH",
    "SSH_AUTH_SOCK",
    "SUDO_UID",
    "XDG_CONFIG_HOME",
];

/// Whether a variable has a say in what `git status` reports.
pub(crate) fn bears_on_status(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    let is_for_remotes = name.contains("SSH") || name == "GNUPGHOME";
    ["GIT_CONFIG", "GIT_ATTR"].iter().any(|start| name.starts_with(start))
        || VARIABLES.contains(&&*name) && !is_for_remotes
}

/// The settings that decide how files are read. Others, such as `http.`, may hold credentials.
const SECTIONS: [&str; 8] = [
    "core.attributesfile",
    "core.autocrlf",
    "core.eol",
    "core.excludesfile",
    "core.filemode",
    "filter.",
    "include",
    "safe.",
];

/// The keys that sign and fetch are those of whoever is there now, not those of last night.
const OF_A_LOGIN: [&str; 2] = ["SSH_AUTH_SOCK", "GNUPGHOME"];

/// A key of git's config, and its value.
type Setting = (String, String);

/// What decides how git behaves, and holds no secret.
pub fn lasting(environment: &Environment) -> Environment {
    let mut kept = Environment { limits: Default::default(), ..environment.clone() };
    kept.retain(|name| is_among(&VARIABLES, name));
    let settings = numbered(environment).chain(outer(environment));
    number(&mut kept, settings.filter(is_lasting).collect());
    kept
}

/// The caller's environment, with what a task has `kept` in place of its own [`lasting`] part.
/// `is_present` says that the caller is a person's shell.
pub fn overlaid(mut caller: Environment, mut kept: Environment, is_present: bool) -> Environment {
    let mut login = OF_A_LOGIN.to_vec();
    login.retain(|name| is_present && caller.get(name).is_some());
    caller.retain(|name| !is_among(&VARIABLES, name) || is_among(&login, name));
    kept.retain(|name| !is_among(&login, name));
    let pairs = caller.pairs().chain(kept.pairs());
    let mut both: Environment = pairs.map(|(name, value)| (name.into(), value.into())).collect();
    let others = numbered(&caller).filter(|setting| !is_lasting(setting));
    number(&mut both, others.chain(numbered(&kept)).collect());
    Environment { umask: kept.umask.or(caller.umask), ..both }
}

fn is_among(names: &[&str], name: &OsStr) -> bool {
    names.iter().any(|other| name == *other)
}

fn is_lasting((key, _): &Setting) -> bool {
    SECTIONS.iter().any(|start| key.to_lowercase().starts_with(start))
}

/// The settings that `GIT_CONFIG_COUNT` counts.
fn numbered(environment: &Environment) -> impl Iterator<Item = Setting> {
    let get = |name: &str| environment.vars.get(name).cloned();
    let count = get("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0);
    (0..count).map_while(move |number: usize| {
        get(&format!("GIT_CONFIG_KEY_{number}")).zip(get(&format!("GIT_CONFIG_VALUE_{number}")))
    })
}

/// Makes these the [`numbered`] settings.
fn number(environment: &mut Environment, settings: Vec<Setting>) {
    let vars = &mut environment.vars;
    vars.remove("GIT_CONFIG_COUNT");
    for (number, (key, value)) in settings.into_iter().enumerate() {
        vars.insert("GIT_CONFIG_COUNT".into(), (number + 1).to_string());
        vars.insert(format!("GIT_CONFIG_KEY_{number}"), key);
        vars.insert(format!("GIT_CONFIG_VALUE_{number}"), value);
    }
}

/// The settings of an outer `git -c`.
fn outer(environment: &Environment) -> impl Iterator<Item = Setting> {
    let words = environment.vars.get("GIT_CONFIG_PARAMETERS").and_then(|it| shlex::split(it));
    words.into_iter().flatten().filter_map(|word| {
        let (key, value) = word.split_once('=')?;
        Some((key.to_owned(), value.to_owned()))
    })
}
