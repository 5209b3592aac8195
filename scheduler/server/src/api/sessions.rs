//! A harness's own sessions, listed by a task that nobody sees, so that its lane obeys every rule.

use anyhow::Context;
use lanes_proto::v1::{
    Environment, ListSessionsRequest, ListSessionsResponse, Prompt, Session, State,
};
use prost::Message;

use super::submit::Draft;
use super::{Api, Call, request};
use crate::engine::{Core, Result};
use lanes_core::refuse;
use lanes_core::{NewTurn, Spec, Stage, TurnKey, Wait};

impl Api {
    pub(super) async fn list_sessions(
        &self,
        call: Call<ListSessionsRequest>,
    ) -> Result<ListSessionsResponse> {
        let ListSessionsRequest { harness, directory, environment } = call.request;
        self.engine.read(move |core| core.person(call.caller, "list sessions")).await?;
        let directory = request::directory(if directory.is_empty() { "/" } else { &directory })?;
        let mut sessions =
            self.sessions(&harness, directory, request::environment(environment)?).await?;
        let owned = self.engine.read(move |core| {
            for session in &mut sessions {
                session.task = core
                    .session_owner(&harness, &session.id)?
                    .map(|task| task.spec.name)
                    .unwrap_or_default();
            }
            Ok(ListSessionsResponse { sessions })
        });
        owned.await
    }

    /// Where the session that a task adopts was started.
    pub(super) async fn session_directory(
        &self,
        spec: &Spec,
        environment: Option<Environment>,
    ) -> Result<String> {
        let (harness, id) = (&spec.harness, spec.adopted.as_deref().unwrap_or_default());
        let sessions = self.sessions(harness, spec.directory.clone(), environment).await?;
        match sessions.iter().find(|session| session.id == id) {
            Some(session) => request::directory(&session.directory),
            None => refuse!(
                NotFound,
                "{harness} has no session `{id}`; `lanes sessions {harness}` lists them. Some harnesses see only the project that they start in, which -C sets"
            ),
        }
    }

    async fn sessions(
        &self,
        harness: &str,
        directory: String,
        environment: Option<Environment>,
    ) -> Result<Vec<Session>> {
        let title = format!("sessions {harness}");
        let spec = Spec {
            title,
            harness: harness.to_owned(),
            directory,
            listing: true,
            ..Spec::default()
        };
        let api = self.clone();
        // It cleans up after itself even if the client leaves.
        let listing = tokio::spawn(async move {
            let draft = Draft { prompt: Prompt::default(), environment, turn: NewTurn::default() };
            let created = api.engine.change(|core, now| {
                core.reload_config()?;
                core.create(spec, draft, false, now)
            });
            let key = created.await?;
            let sessions = api.engine.until(vec![key.task], move |core| core.listed(key)).await;
            let dropped = api.engine.change(move |core, now| {
                core.load(key.task)?;
                core.world.drop_listing(key.task, now);
                Ok(())
            });
            dropped.await.and(sessions)
        });
        self.unless_ended(async { listing.await.context("the listing was cut off")? }).await
    }
}

impl Core {
    /// What a listing found, once its lane is gone.
    fn listed(&self, key: TurnKey) -> Result<Option<Vec<Session>>> {
        let task = self.task(key.task)?;
        let harness = &task.spec.harness;
        if let Some(Wait::Lane(_) | Wait::Harness(_)) = self.world.wait(key.task) {
            refuse!(
                Limit,
                "there is no place free to ask {harness} for its sessions: {}",
                self.view_turn(key)?.waiting_detail
            );
        }
        match &self.turn(key)?.stage {
            Stage::Ended { .. } if task.lane.is_some() => Ok(None),
            Stage::Ended { outcome, .. } if outcome.state == State::Completed => {
                let read = || {
                    anyhow::Ok(ListSessionsResponse::decode(&*std::fs::read(
                        self.home.task(key.task).sessions(),
                    )?)?)
                };
                Ok(Some(
                    read()
                        .with_context(|| format!("cannot read the sessions of {harness}"))?
                        .sessions,
                ))
            }
            Stage::Ended { outcome, .. } => {
                refuse!(WrongState, "cannot list the sessions of {harness}: {}", outcome.detail)
            }
            _ => Ok(None),
        }
    }
}
