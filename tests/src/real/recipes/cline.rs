//! Cline.

use super::Recipe;

pub const RECIPE: Recipe = Recipe {
    name: "cline",
    packages: &["cline@3.0.76"],
    programs: &["node_modules/.bin/cline"],
    ..Recipe::USUAL
};
