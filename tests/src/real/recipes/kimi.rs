//! Kimi Code.

use super::{Permissions, Recipe, SetUp};

pub const RECIPE: Recipe = Recipe {
    name: "kimi",
    packages: &["@moonshot-ai/kimi-code@2.11.1"],
    programs: &["node_modules/.bin/kimi"],
    set_up,
    ..Recipe::USUAL
};

fn set_up(url: &str, _: Permissions) -> SetUp {
    let env = vec![
        ("KIMI_MODEL_BASE_URL", format!("{url}/v1")),
        ("KIMI_MODEL_API_KEY", "dummy".into()),
        ("KIMI_MODEL_NAME", "m1".into()),
        ("KIMI_MODEL_PROVIDER_TYPE", "openai".into()),
    ];
    SetUp { files: Vec::new(), env }
}
