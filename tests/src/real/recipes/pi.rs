//! Pi.

use serde_json::json;

use super::{Permissions, Recipe, SetUp, switched_on};

pub const RECIPE: Recipe = Recipe {
    name: "pi",
    packages: &["pi-acp@0.0.34", "@earendil-works/pi-coding-agent@1.11.0"],
    programs: &["node_modules/.bin/pi-acp", "node_modules/.bin/pi"],
    set_up,
    sessions: ".pi/agent/sessions",
    other_model: ("mock/m2", "m2"),
    one_shot: &["pi", "--print"],
    embeds_documents: false,
    forks: false,
    ..Recipe::USUAL
};

fn set_up(url: &str, permissions: Permissions) -> SetUp {
    let ask = permissions == Permissions::Ask;
    let models = json!({"providers": {"mock": {
        "baseUrl": format!("{url}/v1"), "api": "openai-completions", "apiKey": "dummy",
        "models": [
            {"id": "m1", "input": ["text", "image"]},
            {"id": "m2", "cost": {"input": 10, "output": 50, "cacheRead": 1, "cacheWrite": 0}},
        ],
    }}});
    let settings = json!({"defaultProvider": "mock", "defaultModel": "m1", "quietStartup": true});
    let mut files = vec![
        (".pi/agent/models.json", models.to_string()),
        (".pi/agent/settings.json", settings.to_string()),
    ];
    if ask {
        files.push((".pi/agent/extensions/ask.ts", include_str!("pi-ask.ts").into()));
    }
    SetUp { files, env: switched_on(&["PI_OFFLINE"]) }
}
