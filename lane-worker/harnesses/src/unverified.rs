//! Launch lines from the ACP registry, for agents that this project has not run.

use crate::dialect::Facts;

pub const AUGGIE: Facts = Facts {
    name: "auggie",
    command: &["auggie", "--acp"],
    install: "npm install -g @augmentcode/auggie",
    ..Facts::PLAIN
};

pub const CURSOR: Facts = Facts {
    name: "cursor",
    command: &["cursor-agent", "acp"],
    install: "curl -fsS https://cursor.com/install | bash",
    nested_variables: &["CURSOR_AGENT"],
    ..Facts::PLAIN
};
