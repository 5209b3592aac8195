//! Mistral Vibe.

use super::{Fault, Permissions, Recipe, Registry, SetUp};

pub const RECIPE: Recipe = Recipe {
    name: "vibe",
    registry: Registry::PyPi,
    packages: &["mistral-vibe==3.0.2"],
    programs: &["bin/vibe-acp", "bin/vibe"],
    set_up,
    greet: r#"tool run_typescript '{"code": "async function main() { return tools.mcp_hello.greet({}) }"}'"#,
    sessions: ".vibe/logs/session",
    hurried_by: &[RETRY_SECONDS],
    quotes_a_refusal: false,
    // It calls this a bad key, as it does a 401.
    hides_cause: &[Fault::Forbidden],
    ..Recipe::USUAL
};

const RETRY_SECONDS: &str = "VIBE_API_RETRY_MAX_ELAPSED_TIME";

fn set_up(url: &str, _: Permissions) -> SetUp {
    let config = format!(
        r#"active_model = "m1"
enable_telemetry = false
enable_update_checks = false
providers = [{{ name = "mock", api_base = "{url}/v1", api_key_env_var = "MOCK_KEY" }}]
models = [
    {{ name = "m1", alias = "m1", provider = "mock", supports_images = true }},
    {{ name = "m2", alias = "m2", provider = "mock", input_price = 10.0, output_price = 50.0 }},
]
"#
    );
    SetUp {
        files: vec![(".vibe/config.toml", config)],
        env: vec![("MOCK_KEY", "dummy".into()), (RETRY_SECONDS, "1".into())],
    }
}
