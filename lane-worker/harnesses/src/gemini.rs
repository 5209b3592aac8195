//! Gemini CLI.

use crate::dialect::Facts;

pub const FACTS: Facts = Facts {
    name: "gemini",
    command: &["gemini", "--acp"],
    install: "npm install -g @google/gemini-cli",
    nested_variables: &["GEMINI_CLI"],
    ..Facts::PLAIN
};
