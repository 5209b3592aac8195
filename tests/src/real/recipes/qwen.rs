//! Qwen Code.

use super::{Permissions, Recipe, SetUp};

pub const RECIPE: Recipe = Recipe {
    name: "qwen",
    packages: &["@qwen-code/qwen-code@0.24.4"],
    programs: &["node_modules/.bin/qwen"],
    set_up,
    ..Recipe::USUAL
};

fn set_up(url: &str, _: Permissions) -> SetUp {
    let env = vec![
        ("OPENAI_BASE_URL", format!("{url}/v1")),
        ("OPENAI_API_KEY", "dummy".into()),
        ("OPENAI_MODEL", "m1".into()),
    ];
    SetUp { files: Vec::new(), env }
}
