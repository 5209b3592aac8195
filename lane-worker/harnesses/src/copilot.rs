//! GitHub Copilot CLI.

use crate::dialect::Facts;

pub const FACTS: Facts = Facts {
    name: "copilot",
    command: &["copilot", "--acp"],
    install: "npm install -g @github/copilot",
    ..Facts::PLAIN
};
