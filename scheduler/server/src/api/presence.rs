//! Who is at work where: Lanes' own tasks, and guests that checked in.

use lanes_core::{Caller, Guest, GuestQuery, Refusal, Verb};
use lanes_git::checkout_root;
use lanes_proto::v1::{self, CheckInRequest, ListPresenceRequest, ListPresenceResponse, Presence};

use super::{Api, Call, request};
use crate::clock;
use crate::error::{Result, reject};

const LABEL_LIMIT: usize = 256;
const ROLE_LIMIT: usize = 16;

impl Api {
    pub(super) async fn list_presence(
        &self,
        Call { caller, request, .. }: Call<ListPresenceRequest>,
    ) -> Result<ListPresenceResponse> {
        let place = match request.directory.is_empty() {
            true => GuestQuery::default(),
            false => self.place(request.directory).await?,
        };
        let sessions = self.engine.read(move |reader| {
            Ok(reader.records().presence(caller, &place, request.finished, clock::now())?)
        });
        Ok(ListPresenceResponse { sessions: sessions.await? })
    }

    pub(super) async fn check_in(
        &self,
        Call { caller, request, .. }: Call<CheckInRequest>,
    ) -> Result<Presence> {
        let CheckInRequest { agent, session, directory, pid, run, roles, parent, lease } = request;
        if agent.trim().is_empty() {
            reject!(InvalidArgument, "name the agent that checks in");
        }
        let labels = [&agent, &session, &run, &parent].into_iter().chain(&roles);
        if roles.len() > ROLE_LIMIT || labels.map(String::len).max() > Some(LABEL_LIMIT) {
            reject!(
                ResourceExhausted,
                "a session has at most {ROLE_LIMIT} roles, and an id, run or role at most {LABEL_LIMIT} bytes"
            );
        }
        let GuestQuery { directory, root, .. } = self.place(directory).await?;
        if lease && root.is_none() {
            reject!(
                InvalidArgument,
                "{directory} is not in a git checkout, and only a checkout can be leased"
            );
        }
        let project = root.unwrap_or(directory);
        let session =
            if session.is_empty() { format!("{:016x}", fastrand::u64(..)) } else { session };
        let guest =
            Guest { session, agent, project, pid, run, roles, parent, lease, ..Guest::default() };
        self.act_on_guest(caller, guest.session.clone(), |_| Verb::CheckIn(Box::new(guest))).await
    }

    pub(super) async fn heartbeat(&self, call: Call<v1::Guest>) -> Result<Presence> {
        self.act_on_guest(call.caller, self.find_guest(call).await?, Verb::Heartbeat).await
    }

    pub(super) async fn check_out(&self, call: Call<v1::Guest>) -> Result<Presence> {
        self.act_on_guest(call.caller, self.find_guest(call).await?, Verb::CheckOut).await
    }

    async fn place(&self, directory: String) -> Result<GuestQuery> {
        let found = self.on_disk(move || {
            let directory = request::directory(&directory)?;
            Ok(GuestQuery { root: checkout_root(&directory), directory, ..GuestQuery::default() })
        });
        found.await
    }

    async fn find_guest(&self, Call { caller, request, .. }: Call<v1::Guest>) -> Result<String> {
        if caller != Caller::Person {
            return Err(Refusal::AgentChecksIn.into());
        }
        let v1::Guest { agent, session, directory } = request;
        let place = match session.is_empty() && !directory.is_empty() {
            true => self.place(directory).await?,
            false => GuestQuery::default(),
        };
        let query = GuestQuery { agent, session, ..place };
        self.engine.read(move |reader| Ok(reader.world.find_guest(&query, clock::now())?)).await
    }

    async fn act_on_guest(
        &self,
        caller: Caller,
        session: String,
        verb: impl FnOnce(String) -> Verb,
    ) -> Result<Presence> {
        self.engine.call(caller, verb(session.clone())).await?;
        let read = self.engine.read(move |reader| {
            let mut guests = reader.world.guest_presence(clock::now()).into_iter();
            Ok(guests.find(|guest| guest.session == session).unwrap_or_default())
        });
        read.await
    }
}
