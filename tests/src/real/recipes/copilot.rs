//! GitHub Copilot CLI.

use serde_json::json;

use super::{Permissions, Recipe, SetUp};

pub const RECIPE: Recipe = Recipe {
    name: "copilot",
    packages: &["@github/copilot@1.0.102"],
    programs: &["node_modules/.bin/copilot"],
    set_up,
    shell_arguments: |command, _| json!({"command": command, "description": "Run the script", "initial_wait": 600}),
    greet: "tool hello-greet",
    sessions: ".copilot/session-state",
    other_model: ("mock/m2", "m2"),
    one_shot: &["copilot"],
    gives_up_when_denied: true,
    quotes_a_refusal: false,
    ..Recipe::USUAL
};

fn set_up(url: &str, _: Permissions) -> SetUp {
    let providers = json!({
        "providers": [
            {"name": "mock", "type": "openai", "baseUrl": format!("{url}/v1"), "apiKey": "dummy"},
        ],
        "models": (["m1", "m2"].map(|id| json!({
            "id": id, "provider": "mock", "capabilities": {"supports": {"vision": true}},
        }))),
    });
    SetUp {
        files: vec![(".copilot/providers.json", providers.to_string())],
        env: vec![("COPILOT_MODEL", "mock/m1".into()), ("COPILOT_OFFLINE", "true".into())],
    }
}
