//! OpenCode.

use serde_json::json;

use super::{Permissions, Recipe, SetUp, switched_on};

pub const RECIPE: Recipe = Recipe {
    name: "opencode",
    packages: &["opencode-ai@1.19.5"],
    // The package's own launcher is put in place by an install script, and none is run.
    programs: &["node_modules/opencode-linux-ARCH/bin/opencode"],
    set_up,
    sessions: ".local/share/opencode",
    other_model: ("mock/m2", "m2"),
    one_shot: &["opencode", "run"],
    lists_one_checkout: true,
    gives_up_when_denied: true,
    tells_retry_after: true,
    ..Recipe::USUAL
};

fn set_up(url: &str, permissions: Permissions) -> SetUp {
    let ask = permissions == Permissions::Ask;
    let mut config = json!({
        "model": "mock/m1", "enabled_providers": ["mock"], "autoupdate": false, "share": "disabled",
        "provider": {"mock": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": format!("{url}/v1"), "apiKey": "dummy"},
            "models": {
                "m1": {"modalities": {"input": ["text", "image"], "output": ["text"]}},
                "m2": {"cost": {"input": 10, "output": 50, "cache_read": 1}},
            },
        }},
    });
    if ask {
        config["permission"] = json!({"bash": "ask"});
    }
    let env = switched_on(&[
        "OPENCODE_DISABLE_AUTOUPDATE",
        "OPENCODE_DISABLE_CLAUDE_CODE",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS",
        "OPENCODE_DISABLE_LSP_DOWNLOAD",
        "OPENCODE_DISABLE_MODELS_FETCH",
    ]);
    SetUp { files: vec![(".config/opencode/opencode.json", config.to_string())], env }
}
