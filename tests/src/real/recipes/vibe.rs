//! Mistral Vibe.

use super::{Recipe, Registry};

pub const RECIPE: Recipe = Recipe {
    name: "vibe",
    registry: Registry::PyPi,
    packages: &["mistral-vibe==0.0.0"],
    programs: &["bin/vibe-acp"],
    ..Recipe::USUAL
};
