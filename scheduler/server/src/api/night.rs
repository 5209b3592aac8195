//! Projects, checks, undo and landing.

use lanes_proto::v1::*;

use super::{Api, Call};
use crate::error::{Result, reject};

impl Api {
    pub(super) async fn get_project(&self, _: Call<GetProjectRequest>) -> Result<Project> {
        reject!(Unimplemented, "this build cannot do that")
    }

    pub(super) async fn trust(&self, _: Call<Project>) -> Result<Project> {
        reject!(Unimplemented, "this build cannot do that")
    }

    pub(super) async fn run_check(&self, _: Call<TaskRequest>) -> Result<Task> {
        reject!(Unimplemented, "this build cannot do that")
    }

    pub(super) async fn undo(&self, _: Call<UndoRequest>) -> Result<UndoResponse> {
        reject!(Unimplemented, "this build cannot do that")
    }

    pub(super) async fn land(&self, _: Call<LandRequest>) -> Result<LandResponse> {
        reject!(Unimplemented, "this build cannot do that")
    }
}
