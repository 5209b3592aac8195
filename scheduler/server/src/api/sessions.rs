//! A harness's own sessions, listed through a lane that obeys every rule.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use lanes_core::{Caller, Event, Listing, ListingFailure, ListingId, Spec, Verb, Wait};
use lanes_proto::v1::{Environment, ListSessionsRequest, ListSessionsResponse, Session};
use lanes_setup::config::Config;

use super::{Api, Call, request};
use crate::engine::Reader;
use crate::error::{Leaving, Result, reject};
use crate::{environments, wording};

impl Api {
    pub(super) async fn list_sessions(
        &self,
        Call { caller, request, .. }: Call<ListSessionsRequest>,
    ) -> Result<ListSessionsResponse> {
        caller.must_be_person("list sessions")?;
        let ListSessionsRequest { harness, directory, environment } = request;
        let directory = if directory.is_empty() { "/".to_owned() } else { directory };
        let environment = request::environment(environment)?;
        let config = self.config().await?;
        let mut sessions = self.sessions(&config, &harness, directory, environment).await?;
        let owned = self.engine.read(move |reader| {
            for session in &mut sessions {
                let owner = reader.records().session_owner(&harness, &session.id)?;
                session.task = owner.map(|task| task.spec.name).unwrap_or_default();
            }
            Ok(ListSessionsResponse { sessions })
        });
        owned.await
    }

    /// Where the session that a task adopts was started.
    pub(super) async fn session_directory(
        &self,
        config: &Arc<Config>,
        spec: &Spec,
        environment: Option<Environment>,
    ) -> Result<String> {
        let harness = &spec.harness;
        let id = spec.adopted.as_deref().unwrap_or_default();
        let sessions = self.sessions(config, harness, spec.directory.clone(), environment).await?;
        match sessions.into_iter().find(|session| session.id == id) {
            Some(session) => Ok(session.directory),
            None => reject!(
                NotFound,
                "{harness} has no session `{id}`; `lanes sessions {harness}` lists them. Some harnesses see only the project that they start in, which -C sets"
            ),
        }
    }

    async fn sessions(
        &self,
        config: &Arc<Config>,
        name: &str,
        directory: String,
        environment: Option<Environment>,
    ) -> Result<Vec<Session>> {
        let harness = config.harness(name)?.clone();
        let limits = config.limits(&harness, &BTreeMap::new()).into();
        let on_path = environment.clone();
        let directory = self.on_disk(move || {
            let directory = request::directory(&directory)?;
            harness.require(on_path.as_ref(), Path::new(&directory))?;
            Ok(directory)
        });
        let listing = Listing {
            harness: name.to_owned(),
            directory: directory.await?,
            environment: environments::reference(environment.as_ref(), name),
            limits,
        };
        let id = ListingId(fastrand::u64(..));
        let name = name.to_owned();
        let listed =
            self.engine.listen(move |reader, events| answer(reader, events, id, &name)).await?;
        let verb = Verb::ListSessions(id, Box::new(listing));
        self.engine.call_with(Caller::Person, verb, environment).await?;
        self.while_serving(listed).await
    }
}

fn answer(
    reader: &Reader,
    events: &[Event],
    id: ListingId,
    harness: &str,
) -> Result<Option<Vec<Session>>> {
    let answer = events.iter().find_map(|event| match event {
        Event::Listed(listed, answer) if *listed == id => Some(answer.clone()),
        _ => None,
    });
    match answer.transpose() {
        Ok(sessions) => Ok(sessions),
        Err(ListingFailure::NoPlace(Wait::Shutdown)) => Err(Leaving::Shutdown.into()),
        Err(ListingFailure::NoPlace(wait)) => {
            let (_, detail) = wording::wait(reader.world, &wait, harness, None);
            reject!(
                ResourceExhausted,
                "there is no place free to ask {harness} for its sessions: {detail}"
            )
        }
        Err(ListingFailure::Failed(why)) => {
            reject!(FailedPrecondition, "cannot list the sessions of {harness}: {why}")
        }
    }
}
