//! Most of Pi's start is in opening its session, which only reads unless Pi has been extended.

use std::path::Path;

use serde_json::Value;

use super::record::SessionFile;
use crate::dialect::{HeadStart, Setting};

/// All that a project's `.pi` may hold. Pi locks its settings there, renames `commands`, and runs the rest.
const ONLY_READ: [&str; 5] = ["prompts", "skills", "themes", "SYSTEM.md", "APPEND_SYSTEM.md"];
/// These bring code to run, or name further places to read or write.
const FAR_SETTINGS: [&str; 5] = ["packages", "extensions", "skills", "prompts", "sessionDir"];
const FAR_VARIABLES: [&str; 2] = ["PI_CODING_AGENT_SESSION_DIR", "PI_ACP_PI_COMMAND"];

/// What it reads in its directory and those above, and in its own folder.
const INSTRUCTIONS: [&str; 5] =
    ["AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD"];
/// What it reads only in the former, and only in the latter.
const ABOVE: [&str; 2] = [".agents/skills", ".git/HEAD"];
const OWN: [&str; 10] = [
    "settings.json",
    "auth.json",
    "models.json",
    "trust.json",
    "mcp.json",
    "SYSTEM.md",
    "APPEND_SYSTEM.md",
    "extensions",
    "skills",
    "prompts",
];

pub fn head_start(setting: &Setting) -> HeadStart {
    let own = setting.folder("PI_CODING_AGENT_DIR", ".pi/agent");
    let project = Path::new(&setting.launch.directory).join(".pi");
    if !only_reads(setting, &own, &project) {
        return HeadStart::Adapter;
    }
    let mut reads = vec![project];
    reads.extend(INSTRUCTIONS.iter().chain(&ABOVE).map(Into::into));
    reads.extend(INSTRUCTIONS.iter().chain(&OWN).map(|name| own.join(name)));
    reads.extend([".agents/skills", ".pi/agent/prompts"].map(|name| setting.home().join(name)));
    reads.extend(SessionFile::to_load(setting));
    HeadStart::Session { reads }
}

fn only_reads(setting: &Setting, own: &Path, project: &Path) -> bool {
    let records = &setting.records;
    let settings = own.join("settings.json");
    let is_unset = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
    let stays_near = |settings: Value| FAR_SETTINGS.iter().all(|key| is_unset(&settings[key]));
    // A key that starts with `!` is a command, and Pi keeps what that printed.
    let has_command = |name: &&str| records.text(&own.join(name)).contains("\"!");
    (records.length(&settings) == 0 || records.json(&settings).is_some_and(stays_near))
        && !["auth.json", "models.json"].iter().any(has_command)
        && FAR_VARIABLES.iter().all(|name| setting.variable(name).is_none())
        && records.list(&own.join("extensions")).is_empty()
        && records.length(&own.join("mcp.json")) == 0
        && records.list(project).iter().all(|it| ONLY_READ.iter().any(|name| it.ends_with(name)))
        && !own.starts_with(&setting.launch.directory)
}
