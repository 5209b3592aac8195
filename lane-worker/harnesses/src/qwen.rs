//! Qwen Code.

use crate::dialect::Facts;

pub const FACTS: Facts = Facts {
    name: "qwen",
    command: &["qwen", "--acp"],
    install: "npm install -g @qwen-code/qwen-code",
    ..Facts::PLAIN
};
