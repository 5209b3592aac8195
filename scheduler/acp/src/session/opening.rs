//! How a session opens: empty, with its task's history, or where that task stands.

use agent_client_protocol_schema::v1::{self as acp, Error};
use anyhow::{Context, Result, ensure};
use lanes_client::Client;
use lanes_proto::v1::{Attention, GetProjectRequest, Harness, ListHarnessesRequest, TurnRequest};
use lanes_setup::harness::Unusable;
use serde_json::{Value, json};

use super::Session;
use super::course::Telling;
use crate::error;

#[derive(Clone, Copy, PartialEq)]
pub enum Opening {
    New,
    Load,
    /// The editor has the history already.
    Resume,
}

impl Session {
    /// Gives the answer to the request that opens it.
    pub(super) async fn open(&mut self, opening: Opening) -> Result<Value, Error> {
        let opened = match opening {
            Opening::New => self.prepare().await,
            Opening::Load => self.replay(Telling::History).await,
            Opening::Resume => self.replay(Telling::Silent).await,
        };
        opened.map_err(error::of_call)?;
        let (modes, all) = (self.options.tell_modes(), self.options.tell_all());
        let all = Some(all).filter(|all| !all.is_empty());
        Ok(match opening {
            Opening::New => {
                json!(
                    acp::NewSessionResponse::new(self.id.clone()).modes(modes).config_options(all)
                )
            }
            Opening::Load => {
                json!(acp::LoadSessionResponse::new().modes(modes).config_options(all))
            }
            Opening::Resume => {
                json!(acp::ResumeSessionResponse::new().modes(modes).config_options(all))
            }
        })
    }

    /// Finds the harness that the task is going to have, for what it offers.
    async fn prepare(&mut self) -> Result<()> {
        let mut name = self.settings.harness.clone();
        if name.is_empty() {
            let directory = self.settings.directory.clone();
            let request = GetProjectRequest { directory, task: String::new() };
            // There may be no project, and the first prompt tells of one that is wrong.
            let project = self.scheduler.call(Client::get_project, request).await;
            name = project.map(|project| project.harness).unwrap_or_default();
        }
        let mut all = self.harnesses().await?.into_iter();
        let found = all.find(|it| if name.is_empty() { it.is_default } else { it.name == name });
        ensure!(found.is_some() || name.is_empty(), Unusable::unknown(&name));
        let harness = found.context(
            "no harness is the default; name one with `lanes acp -a NAME`, from `lanes harness ls`",
        )?;
        self.options.offer = harness.offer;
        self.options.chosen = self.settings.options.clone();
        Ok(())
    }

    /// Goes through all that the task has done so far.
    async fn replay(&mut self, telling: Telling) -> Result<()> {
        self.task = self.scheduler.whole_task(&self.id.0).await?;
        self.options.standing = self.task.options.clone();
        self.read_offer().await?;
        while let Some(step) = self.next_step() {
            if telling == Telling::Silent && step.state().is_final() {
                self.count_as_told(&step);
                continue;
            }
            self.begin(step).await;
            self.catch_up(telling).await?;
            if !self.current().is_some_and(|step| step.state().is_final()) {
                break;
            }
            self.end_step(telling).await;
        }
        match telling {
            Telling::History => self.mark_seen().await,
            _ => drop(self.remarks.verdict(&self.task)),
        }
        Ok(())
    }

    /// A person has opened the task. Reading must work even when nothing can be stored.
    async fn mark_seen(&mut self) {
        if self.task.attention() != Attention::Unspecified {
            let request = TurnRequest { task: self.task.id.clone(), turn: self.task.turn };
            let _ = self.scheduler.call(Client::mark_seen, request).await;
        }
    }

    pub(super) async fn read_offer(&mut self) -> Result<()> {
        let mut all = self.harnesses().await?.into_iter();
        self.options.offer = all.find(|it| it.name == self.task.harness).and_then(|it| it.offer);
        Ok(())
    }

    async fn harnesses(&mut self) -> Result<Vec<Harness>> {
        let request = ListHarnessesRequest { environment: self.settings.environment.clone() };
        Ok(self.scheduler.call(Client::list_harnesses, request).await?.harnesses)
    }
}
