//! Kimi Code.

use crate::dialect::Facts;

pub const FACTS: Facts = Facts {
    name: "kimi",
    command: &["kimi", "acp"],
    install: "npm install -g @moonshot-ai/kimi-code",
    ..Facts::PLAIN
};
