//! Codex.

use serde_json::json;

use super::{Permissions, Recipe, SetUp};

pub const RECIPE: Recipe = Recipe {
    name: "codex",
    packages: &["@agentclientprotocol/codex-acp@2.14.1"],
    programs: &["node_modules/.bin/codex-acp"],
    set_up,
    shell_tool: "exec_command",
    shell_arguments,
    sessions: ".codex/sessions",
    other_model: ("gpt-5.5", "gpt-5.5"),
    gives_up_when_denied: true,
    quotes_a_refusal: false,
    forks: true,
    ..Recipe::USUAL
};

fn set_up(url: &str, permissions: Permissions) -> SetUp {
    let ask = permissions == Permissions::Ask;
    let config = format!(
        r#"model = "scripted"
model_provider = "mock"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false

[features]
plugins = false
remote_plugin = false
apps = false
daemon_auto_start = false
daemon_updates = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "MOCK_KEY"
"#
    );
    let mut env = vec![("MOCK_KEY", "dummy".into()), ("NO_BROWSER", "1".into())];
    env.extend(ask.then(|| ("INITIAL_AGENT_MODE", "workspace-write".into())));
    SetUp { files: vec![(".codex/config.toml", config)], env }
}

fn shell_arguments(command: &str, ask: bool) -> serde_json::Value {
    let mut arguments = json!({"cmd": command, "yield_time_ms": 30_000});
    if ask {
        arguments["sandbox_permissions"] = "require_escalated".into();
        arguments["justification"] = "The script asks.".into();
    }
    arguments
}
