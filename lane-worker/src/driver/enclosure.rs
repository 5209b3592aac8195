//! The lane's systemd scope, if it can have one. A lane runs without it all the same.

use lane_shared::folder::LaneFolder;
use lane_shared::scope::{LaneScope, Origin};
use lanes_proto::worker::Limits;

use crate::machine::Kill;

pub struct Enclosure {
    number: String,
    scope: Option<LaneScope>,
    has_told_of_oomd: bool,
}

impl Enclosure {
    pub fn of(folder: &LaneFolder) -> Self {
        let number = folder.0.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Self { number, scope: None, has_told_of_oomd: false }
    }

    /// Comes before the adapter starts, since only this process moves.
    pub fn enter(&mut self, limits: Limits) -> Option<&LaneScope> {
        match Origin::find()?.move_worker(&self.number, limits) {
            Ok(scope) => self.scope = Some(scope),
            Err(error) => tracing::warn!(error = format!("{error:#}"), "the lane has no scope"),
        }
        self.scope.as_ref()
    }

    pub fn set_bound(&mut self, bytes: u64) {
        if let Some(Err(error)) = self.scope.as_mut().map(|scope| scope.set_bound(bytes)) {
            tracing::warn!(error = format!("{error:#}"), "the scope keeps its earlier bound");
        }
    }

    /// Tells once that systemd-oomd has killed the adapter and its tools.
    pub fn kill(&mut self) -> Option<Kill> {
        let is_news = !self.has_told_of_oomd && self.scope.as_ref()?.was_killed_by_oomd();
        self.has_told_of_oomd |= is_news;
        is_news.then_some(Kill::ByOomd)
    }
}
