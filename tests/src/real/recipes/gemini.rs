//! Gemini CLI.

use super::Recipe;

pub const RECIPE: Recipe = Recipe {
    name: "gemini",
    packages: &["@google/gemini-cli@0.72.0"],
    programs: &["node_modules/.bin/gemini"],
    ..Recipe::USUAL
};
