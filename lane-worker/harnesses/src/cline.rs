//! Cline.

use crate::dialect::Facts;

pub const FACTS: Facts = Facts {
    name: "cline",
    command: &["cline", "--acp"],
    install: "npm install -g cline",
    ..Facts::PLAIN
};
