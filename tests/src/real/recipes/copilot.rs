//! GitHub Copilot CLI.

use super::{Permissions, Recipe, SetUp};

pub const RECIPE: Recipe = Recipe {
    name: "copilot",
    packages: &["@github/copilot@1.0.102"],
    programs: &["node_modules/.bin/copilot"],
    set_up,
    ..Recipe::USUAL
};

fn set_up(url: &str, _: Permissions) -> SetUp {
    let env = vec![
        ("COPILOT_PROVIDER_BASE_URL", format!("{url}/v1")),
        ("COPILOT_PROVIDER_API_KEY", "dummy".into()),
        ("COPILOT_MODEL", "m1".into()),
        ("COPILOT_OFFLINE", "true".into()),
    ];
    SetUp { files: Vec::new(), env }
}
