//! What a task changed in its checkout.

use lanes_proto::v1::{Diff, TaskRequest};

use super::{Api, Call};
use crate::engine::Result;
use crate::refuse;

impl Api {
    pub(super) async fn get_diff(&self, _: Call<TaskRequest>) -> Result<Diff> {
        refuse!(WrongState, "this build has no diffs")
    }
}
