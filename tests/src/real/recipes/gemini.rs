//! Gemini CLI.

use serde_json::json;

use super::{Permissions, Recipe, SetUp};

pub const RECIPE: Recipe = Recipe {
    name: "gemini",
    packages: &["@google/gemini-cli@0.72.0"],
    programs: &["node_modules/.bin/gemini"],
    set_up,
    shell_tool: "run_shell_command",
    sessions: ".gemini/tmp",
    other_model: ("gemini-3.8-flash", "gemini-3.8-flash"),
    one_shot: &["gemini"],
    hurried_by: &[ATTEMPTS],
    tells_retry_after: true,
    ..Recipe::USUAL
};

const ATTEMPTS: &str = "MOCK_ATTEMPTS";

fn set_up(url: &str, _: Permissions) -> SetUp {
    let settings = json!({
        // In a folder that it does not trust it starts no MCP server.
        "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": false}},
        "general": {"enableAutoUpdate": false, "maxAttempts": format!("${{{ATTEMPTS}:-10}}")},
        "privacy": {"usageStatisticsEnabled": false},
    });
    let env = vec![
        ("GOOGLE_GEMINI_BASE_URL", url.into()),
        ("GEMINI_API_KEY", "dummy".into()),
        ("GEMINI_MODEL", "gemini-2.5-pro".into()),
        (ATTEMPTS, "1".into()),
    ];
    SetUp { files: vec![(".gemini/settings.json", settings.to_string())], env }
}
