//! Claude.

use serde_json::json;

use super::{Permissions, Recipe, SetUp, alarming_if_asked, switched_on};

pub const RECIPE: Recipe = Recipe {
    name: "claude",
    packages: &["@agentclientprotocol/claude-agent-acp@0.117.1"],
    programs: &["node_modules/.bin/claude-agent-acp"],
    set_up,
    shell_tool: "Bash",
    shell_arguments: alarming_if_asked,
    sessions: ".claude/projects",
    other_model: ("sonnet", "sonnet"),
    one_shot: &["claude-agent-acp", "--cli", "--print"],
    hurried_by: &["CLAUDE_CODE_MAX_RETRIES"],
    forks: true,
    ..Recipe::USUAL
};

fn set_up(url: &str, permissions: Permissions) -> SetUp {
    let ask = permissions == Permissions::Ask;
    let mut env = switched_on(&[
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "CLAUDE_CODE_MAX_RETRIES",
        "DISABLE_AUTOUPDATER",
        "DISABLE_ERROR_REPORTING",
        "DISABLE_TELEMETRY",
    ]);
    env.extend([("ANTHROPIC_BASE_URL", url.into()), ("ANTHROPIC_API_KEY", "dummy".into())]);
    let settings = json!({"permissions": {"defaultMode": "default"}});
    SetUp {
        files: Vec::from_iter(ask.then(|| (".claude/settings.json", settings.to_string()))),
        env,
    }
}
