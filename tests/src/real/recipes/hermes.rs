//! Hermes.

use serde_json::json;

use super::{Permissions, Recipe, Registry, SetUp, alarming_if_asked, switched_on};

pub const RECIPE: Recipe = Recipe {
    name: "hermes",
    registry: Registry::PyPi,
    packages: &["hermes-agent[acp,mcp]==0.19.0"],
    programs: &["bin/hermes-acp", "bin/hermes"],
    set_up,
    shell_tool: "terminal",
    shell_arguments: alarming_if_asked,
    sessions: ".hermes/state.db",
    other_model: ("custom:scripted", "scripted"),
    forks: true,
    ..Recipe::USUAL
};

/// Hermes always asks about a command that looks dangerous.
fn set_up(url: &str, _: Permissions) -> SetUp {
    let config = json!({
        "model": {
            "provider": "custom", "default": "scripted", "base_url": format!("{url}/v1"),
            "api_key": "dummy", "context_length": 200_000, "supports_vision": true,
        },
        "approvals": {"mode": "manual"},
        "security": {"tirith_enabled": false, "allow_lazy_installs": false},
        "model_catalog": {"enabled": false},
        "auxiliary": {"title_generation": {"enabled": false}},
    });
    // Fresh caches keep it from trying to download its catalogues.
    let catalogue = json!({"mock": {"models": {}}});
    let metadata = json!({"mock/none": {"context_length": 200_000}});
    let files = vec![
        (".hermes/config.yaml", config.to_string()),
        (".hermes/models_dev_cache.json", catalogue.to_string()),
        (".hermes/cache/openrouter_model_metadata.json", metadata.to_string()),
    ];
    SetUp { files, env: switched_on(&["HERMES_DISABLE_LAZY_INSTALLS"]) }
}
