//! OpenCode sets up the directory that it starts in: it writes `.git/opencode`, rewrites
//! `opencode.json` and fills `.opencode`. It sets up a session's directory afresh, so it can start in
//! a lobby, from which the plugin takes it to the project.

use std::path::{Path, PathBuf};

use super::CONFIG_VARIABLE;
use crate::dialect::{HeadStart, Setting};

const SETTINGS: [&str; 3] = ["opencode.json", "opencode.jsonc", "config.json"];

/// It holds only the plugin.
pub fn lobby(setting: &Setting) -> PathBuf {
    setting.own_file("opencode")
}

pub fn head_start(setting: &Setting) -> HeadStart {
    let lobby = lobby(setting);
    let is_in_checkout = setting.is_in_checkout(&lobby);
    if is_in_checkout || may_have_plugins(setting, &lobby) || setting.native_program().is_none() {
        HeadStart::Nothing
    } else {
        HeadStart::Elsewhere(lobby)
    }
}

/// The person's own would run in the lobby, and may take that for the project.
fn may_have_plugins(setting: &Setting, lobby: &Path) -> bool {
    let records = &setting.records;
    let names_one = |settings: String| settings.contains("\"plugin\"");
    let has_one = |folder: &Path| {
        SETTINGS.iter().any(|name| names_one(records.text(&folder.join(name))))
            || ["plugin", "plugins"].iter().any(|it| !records.list(&folder.join(it)).is_empty())
    };
    let own = [setting.folder("XDG_CONFIG_HOME", ".config").join("opencode")];
    let above = lobby.ancestors().map(Path::to_owned).chain([setting.home()]);
    let folders = above.flat_map(|folder| [folder.join(".opencode"), folder]);
    ["OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR"].iter().any(|it| setting.variable(it).is_some())
        || setting.variable(CONFIG_VARIABLE).is_some_and(names_one)
        || folders.chain(own).any(|folder| has_one(&folder))
}
