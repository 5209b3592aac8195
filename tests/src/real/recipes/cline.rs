//! Cline.

use serde_json::json;

use super::{Permissions, Recipe, SetUp, switched_on};

pub const RECIPE: Recipe = Recipe {
    name: "cline",
    packages: &["cline@3.0.76"],
    programs: &["node_modules/cline/bin/cline"],
    set_up,
    shell_tool: "run_commands",
    shell_arguments: |command, _| json!({"commands": [command]}),
    sessions: ".cline/data/sessions",
    // Over ACP it offers only the models of its own catalogue.
    other_model: ("gpt-4o", "gpt-4o"),
    embeds_documents: false,
    embeds_images: false,
    ..Recipe::USUAL
};

const PROVIDER: &str = "openai-compatible";

fn set_up(url: &str, _: Permissions) -> SetUp {
    let settings = json!({"provider": PROVIDER, "apiKey": "dummy", "baseUrl": format!("{url}/v1")});
    let providers = json!({
        "version": 1, "lastUsedProvider": PROVIDER,
        "providers": {PROVIDER: {"settings": settings, "updatedAt": "2026-01-01T00:00:00.000Z"}},
    });
    let mut env = switched_on(&["CLINE_NO_AUTO_UPDATE", "CLINE_TELEMETRY_DISABLED"]);
    env.extend([("CLINE_PROVIDER", PROVIDER.into()), ("CLINE_API_KEY", "dummy".into())]);
    SetUp { files: vec![(".cline/data/settings/providers.json", providers.to_string())], env }
}
