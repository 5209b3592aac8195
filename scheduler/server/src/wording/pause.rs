//! Why a harness is paused, and what ends that.

use lanes_client::text;
use lanes_core::{Pause, PauseReason, PauseStage};

pub fn pause(pause: &Pause) -> String {
    let harness = &pause.scope.harness;
    let resume = format!("`lanes harness resume {harness}`");
    let what = match pause.reason {
        PauseReason::ByHand | PauseReason::Unspecified => "is paused by hand",
        PauseReason::AuthRequired => "needs a login",
        PauseReason::RateLimited => "is at a usage limit",
        PauseReason::ProviderUnavailable => "cannot reach its provider",
    };
    let which = if pause.scope.models.is_empty() { "" } else { " for some models" };
    let then = match pause.stage {
        PauseStage::Trial(_) => ", and one turn tries before the others follow".to_owned(),
        PauseStage::Until(time) if pause.reset == Some(time) => {
            format!(" until {}; {resume} tries now", text::clock(time.into()))
        }
        PauseStage::Until(time) => {
            format!(", and is tried again at {}; {resume} tries now", text::clock(time.into()))
        }
        _ if pause.reason == PauseReason::AuthRequired => {
            format!("; once it has one, {resume} goes on")
        }
        PauseStage::ForAPerson(_) => format!("; {resume} goes on"),
    };
    format!("{harness} {what}{which}{then}")
}
