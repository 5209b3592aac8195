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

/// What decides how git behaves, and holds no secret.
pub fn lasting(environment: &Environment) -> Environment {
    let mut kept = Environment { limits: Default::default(), ..environment.clone() };
    kept.retain(|name| VARIABLES.iter().any(|variable| name == *variable));
    let mut settings = settings(environment);
    settings.retain(|(key, _)| SECTIONS.iter().any(|start| key.to_lowercase().starts_with(start)));
    if !settings.is_empty() {
        kept.vars.insert("GIT_CONFIG_COUNT".into(), settings.len().to_string());
    }
    for (number, (key, value)) in settings.into_iter().enumerate() {
        kept.vars.insert(format!("GIT_CONFIG_KEY_{number}"), key);
        kept.vars.insert(format!("GIT_CONFIG_VALUE_{number}"), value);
    }
    kept
}

/// The settings that variables give: the numbered ones, and then those of an outer `git -c`.
fn settings(environment: &Environment) -> Vec<(String, String)> {
    let get = |name: &str| environment.vars.get(name).cloned();
    let count = get("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0);
    let numbered = (0..count).map_while(|number: usize| {
        get(&format!("GIT_CONFIG_KEY_{number}")).zip(get(&format!("GIT_CONFIG_VALUE_{number}")))
    });
    let words = get("GIT_CONFIG_PARAMETERS").and_then(|words| shlex::split(&words));
    let outer = words.into_iter().flatten().filter_map(|word| {
        let (key, value) = word.split_once('=')?;
        Some((key.to_owned(), value.to_owned()))
    });
    numbered.chain(outer).collect()
}
