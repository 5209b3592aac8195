//! Kimi Code.

use super::{Permissions, Recipe, SetUp, switched_on};

pub const RECIPE: Recipe = Recipe {
    name: "kimi",
    packages: &["@moonshot-ai/kimi-code@2.11.1"],
    programs: &["node_modules/.bin/kimi"],
    set_up,
    shell_tool: "Bash",
    sessions: ".kimi-code/sessions",
    hurried_by: &[ATTEMPTS],
    tells_retry_after: true,
    ..Recipe::USUAL
};

const ATTEMPTS: &str = "KIMI_LOOP_MAX_ATTEMPTS_PER_STEP";

fn set_up(url: &str, _: Permissions) -> SetUp {
    let config = format!(
        r#"default_model = "m1"

[providers.mock]
type = "openai"
base_url = "{url}/v1"
api_key = "dummy"

[models]
m1 = {{ provider = "mock", model = "m1", max_context_size = 200000, capabilities = ["image_in"] }}
m2 = {{ provider = "mock", model = "m2", max_context_size = 200000 }}
"#
    );
    let mut env = switched_on(&["KIMI_CODE_NO_AUTO_UPDATE", "KIMI_DISABLE_TELEMETRY"]);
    env.push((ATTEMPTS, "2".into()));
    SetUp { files: vec![(".kimi-code/config.toml", config)], env }
}
