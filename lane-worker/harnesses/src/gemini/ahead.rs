//! Gemini sets its directory up as it starts, and again for each session, which keeps only the
//! settings and variables of the start. That only reads unless Gemini has been extended.

use std::path::Path;

use serde_json::{Map, Value};

use super::SYSTEM_FOLDERS;
use crate::dialect::{HeadStart, Setting};

/// What a session keeps of the start, from its directory or the person's home folder.
pub const KEPT: [&str; 4] =
    [ENV_FILES[0], ENV_FILES[1], ".gemini/settings.json", ".gemini/trustedFolders.json"];
const ENV_FILES: [&str; 2] = [".env", ".gemini/.env"];

/// All that a project's `.gemini` may hold. Gemini rewrites outdated settings there.
const ONLY_READ: [&str; 5] = ["commands", "skills", "config.yaml", "styleguide.md", ".env"];
/// All that the person's settings may hold. Others start servers, hooks, a sandbox or git.
const PLAIN_SETTINGS: [&str; 13] = [
    "$schema",
    "ui",
    "model",
    "privacy",
    "security.auth",
    "security.folderTrust",
    "general.enableAutoUpdate",
    "general.maxAttempts",
    "general.preferredEditor",
    "general.previewFeatures",
    "general.sessionRetention",
    "general.vimMode",
    "ide.hasSeenNudge",
];
/// All that may follow `GEMINI_` in a variable's name. Others name a sandbox, or files to write.
const PLAIN_VARIABLES: [&str; 4] = ["API_KEY", "MODEL", "CLI_HOME", "CLI_TRUST_WORKSPACE"];

pub fn head_start(setting: &Setting) -> HeadStart {
    let home = setting.folder("GEMINI_CLI_HOME", "");
    let directory = Path::new(&setting.launch.directory);
    let list = |folder: &Path, name: &str| setting.records.list(&folder.join(name));
    let is_only_read = |path: &Path| ONLY_READ.iter().any(|name| path.ends_with(name));
    // The worker notes the person's own settings only in a folder above the directory.
    let may_start = directory.ancestors().skip(1).any(|folder| folder == home)
        && !setting.is_in_checkout(&home)
        && list(directory, ".gemini").iter().all(|path| is_only_read(path))
        && [".gemini/extensions", ".gemini/agents"].iter().all(|it| list(&home, it).is_empty())
        && SYSTEM_FOLDERS.iter().all(|it| setting.records.list(Path::new(it)).is_empty())
        && has_plain_settings(setting, &home.join(".gemini/settings.json"))
        && has_plain_variables(setting, directory);
    if may_start { HeadStart::Adapter } else { HeadStart::Nothing }
}

fn has_plain_settings(setting: &Setting, file: &Path) -> bool {
    let is_listed = |name: &str| PLAIN_SETTINGS.contains(&name);
    let is_plain = |(section, value): (&String, &Value)| {
        let lists = |keys: &Map<_, _>| keys.keys().all(|it| is_listed(&format!("{section}.{it}")));
        is_listed(section) || value.as_object().is_some_and(lists)
    };
    // A Google login may bring an administrator's settings, which no file shows.
    let is_key = |login: &str| matches!(login, "" | "gemini-api-key");
    let are_plain = |settings: Value| {
        settings.as_object().is_some_and(|sections| sections.iter().all(is_plain))
            && is_key(settings["security"]["auth"]["selectedType"].as_str().unwrap_or_default())
    };
    is_key(&setting.launch.authenticate)
        && (setting.records.length(file) == 0 || setting.records.json(file).is_some_and(are_plain))
}

fn has_plain_variables(setting: &Setting, directory: &Path) -> bool {
    let names_no_other = |text: &str| {
        let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        words.all(|it| it.strip_prefix("GEMINI_").is_none_or(|it| PLAIN_VARIABLES.contains(&it)))
    };
    let mut files = directory.ancestors().flat_map(|folder| ENV_FILES.map(|it| folder.join(it)));
    setting.environment.pairs().all(|(name, _)| names_no_other(&name.to_string_lossy()))
        && files.all(|file| {
            let text = setting.records.text(&file);
            // It may be no text, or a whole virtual environment.
            text.len() as u64 == setting.records.length(&file) && names_no_other(&text)
        })
}
