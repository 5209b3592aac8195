//! `Steer`.

use anyhow::anyhow;
use lanes_core::{Event, Fate, Verb};
use lanes_proto::v1::{Prompt, SendRequest, SteerRequest, SteerResponse, Steered};

use super::send::Further;
use super::{Api, Call, request};
use crate::engine::Reader;
use crate::error::Result;

impl Api {
    pub(super) async fn steer(&self, call: Call<SteerRequest>) -> Result<SteerResponse> {
        let Call { caller, origin, request } = call;
        let environment = request::environment(request.environment)?;
        let task = self.resolve(caller, &request.task).await?;
        let prompt = Prompt { text: request.text, files: Vec::new() };
        let request_id = request::request_id(&request.request_id, &prompt)?;
        let send =
            SendRequest { prompt: Some(prompt), keep_environment: true, ..Default::default() };
        let Further { mut turn, environment, .. } =
            self.further_turn(caller, task, send, environment).await?;
        (turn.request, turn.origin) = (request_id, origin);
        let verb = Verb::Steer(task, Box::new(turn));
        let id = self.engine.call_with(caller, verb, environment).await?.steer;

        let outcome = move |reader: &Reader, _: &[Event]| {
            let row = reader.records().task(task)?;
            let steer = row.steers.iter().find(|steer| Some(steer.id) == id);
            let steer =
                steer.ok_or_else(|| anyhow!("it is stored, and later steers hide its fate"))?;
            let steered = match steer.fate {
                Fate::Unsent | Fate::Sending => return Ok(None),
                Fate::Taken | Fate::Carried => Steered::IntoTurn,
                Fate::Queued => Steered::NextTurn,
                Fate::Unknown => Steered::Unknown,
            };
            Ok(Some(SteerResponse {
                task: Some(reader.view_task(task)?),
                turn: Some(reader.view_turn(task.turn(steer.seq))?),
                steered: steered.into(),
            }))
        };
        self.while_serving(self.engine.listen(outcome).await?).await
    }
}
