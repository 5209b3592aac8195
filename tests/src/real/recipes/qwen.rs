//! Qwen Code.

use serde_json::json;

use super::{Permissions, Recipe, SetUp};

pub const RECIPE: Recipe = Recipe {
    name: "qwen",
    packages: &["@qwen-code/qwen-code@0.24.4"],
    programs: &["node_modules/.bin/qwen"],
    set_up,
    shell_tool: "run_shell_command",
    greet: r#"tool tool_search '{"query": "greet"}'; tool tool_call '{"name": "mcp__hello__greet", "arguments": {}}'"#,
    sessions: ".qwen/projects",
    one_shot: &["qwen"],
    lists_one_directory: true,
    gives_up_when_denied: true,
    ..Recipe::USUAL
};

fn set_up(url: &str, _: Permissions) -> SetUp {
    let models = ["m1", "m2"].map(|id| {
        json!({
            "id": id, "baseUrl": format!("{url}/v1"), "envKey": "MOCK_KEY",
            "generationConfig": {"modalities": {"image": true}},
        })
    });
    let settings = json!({
        "modelProviders": {"openai": models},
        "model": {"name": "m1"},
        "security": {"auth": {"selectedType": "openai"}},
        "general": {"enableAutoUpdate": false},
        "privacy": {"usageStatisticsEnabled": false},
        // These ask the model after each turn, with tools, as a prompt does.
        "memory": {"enableManagedAutoMemory": false},
        "ui": {"enableFollowupSuggestions": false},
    });
    SetUp {
        files: vec![(".qwen/settings.json", settings.to_string())],
        env: vec![("MOCK_KEY", "dummy".into())],
    }
}
