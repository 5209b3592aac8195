//! Who is at work where.

use lanes_proto::v1::{CheckInRequest, Guest, ListPresenceRequest, ListPresenceResponse, Presence};

use super::{Api, Call};
use crate::engine::Result;
use crate::refuse;

impl Api {
    pub(super) async fn list_presence(
        &self,
        _: Call<ListPresenceRequest>,
    ) -> Result<ListPresenceResponse> {
        refuse!(WrongState, "this build has no presence")
    }

    pub(super) async fn check_in(&self, _: Call<CheckInRequest>) -> Result<Presence> {
        refuse!(WrongState, "this build has no presence")
    }

    pub(super) async fn heartbeat(&self, _: Call<Guest>) -> Result<Presence> {
        refuse!(WrongState, "this build has no presence")
    }

    pub(super) async fn check_out(&self, _: Call<Guest>) -> Result<Presence> {
        refuse!(WrongState, "this build has no presence")
    }
}
