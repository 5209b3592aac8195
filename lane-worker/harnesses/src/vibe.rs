//! Mistral Vibe.

use crate::dialect::Facts;

pub const FACTS: Facts = Facts {
    name: "vibe",
    command: &["vibe-acp"],
    install: "pipx install mistral-vibe",
    ..Facts::PLAIN
};
