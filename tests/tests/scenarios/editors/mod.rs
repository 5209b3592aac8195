//! `lanes acp`, as an editor sees it.

mod asks;
mod content;
mod input;
mod outcomes;
mod sessions;

use lanes_tests::editor::Editor;
use lanes_tests::home::{Home, Setup};
use serde_json::{Value, json};

use crate::children::assert_has;

const PERMISSION: &str = "session/request_permission";

fn one_lane(config: &str) -> Home {
    Home::with(Setup { lanes: Some(1), config: config.into(), ..Setup::default() })
}
