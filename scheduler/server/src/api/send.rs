//! `Send`, and what it shares with `Submit` and `Steer`.

use std::path::Path;

use anyhow::anyhow;
use lanes_core::{
    Ability, Caller, EnvironmentRef, Lane, Limits, NewTurn, Origin, Refusal, RequestId, Task,
    TaskId, TurnKey, Verb,
};
use lanes_proto::v1::{Environment, SendRequest, SubmitResponse};
use lanes_proto::worker::GetEnvironmentRequest;
use lanes_proto::worker::lane_client::LaneClient;
use lanes_setup::config::Config;

use super::{Api, Call, request};
use crate::environments;
use crate::error::{Error, Result, reject};

/// How many of the variables that differ are named.
const NAMED: usize = 12;
/// A worker that takes longer to tell its environment is frozen.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(10);

/// A turn for a task that exists.
pub(super) struct Further {
    pub turn: NewTurn,
    pub environment: Option<Environment>,
    /// The task's, if that is alive.
    lane: Option<Lane>,
    remarks: Vec<String>,
}

impl Api {
    pub(super) async fn send(&self, call: Call<SendRequest>) -> Result<SubmitResponse> {
        let Call { caller, origin, mut request } = call;
        let environment = request::environment(request.environment.take())?;
        let task = self.resolve(caller, &request.task).await?;
        request.task = task.to_string();
        let request_id = request::request_id(&request.request_id, &request)?;
        if let Some(first) = self.repeated(request_id.clone()).await? {
            return self.acknowledge(first, true, Vec::new()).await;
        }
        let Further { mut turn, environment, lane, remarks } =
            self.further_turn(caller, task, request, environment).await?;
        (turn.request, turn.origin) = (request_id, origin);
        match self
            .engine
            .call_with(caller, Verb::Send(task, Box::new(turn)), environment.clone())
            .await
        {
            Ok(reply) => self.acknowledge(reply.turns[0], reply.changed_nothing, remarks).await,
            Err(Error::Refused(refusal @ Refusal::EnvironmentFixed(_))) => {
                self.name_differences(refusal, lane, environment).await
            }
            Err(error) => Err(error),
        }
    }

    /// What a request would queue, but for its id and its origin.
    pub(super) async fn further_turn(
        &self,
        caller: Caller,
        task: TaskId,
        request: SendRequest,
        mut environment: Option<Environment>,
    ) -> Result<Further> {
        let ttl = request::duration(request.ttl, "ttl")?;
        let prompt = request::prompt(request.prompt.unwrap_or_default())?;
        let config = self.config().await?;
        self.worktree_made(task).await?;

        let found = self.engine.read(move |reader| {
            let records = reader.records();
            let row = records.task(task)?;
            let inherited =
                caller.agent().map(|agent| records.inherited_environment(agent)).transpose()?;
            let lane = reader.world.live_lane(&row).cloned();
            Ok((row.into_owned(), lane, inherited))
        });
        let (row, lane, roots_environment) = found.await?;
        let spec = &row.spec;
        if !request.options.is_empty() {
            let harness = config.harness(&spec.harness)?;
            if harness.runs_commands {
                reject!(InvalidArgument, "{} has no model, mode or options", harness.name);
            }
            harness.never_asks(spec.policy.wire(), &request.options)?;
        }
        let mut remarks = self.doubts(&spec.harness, &request.options).await?;
        let mut reference = environments::reference(environment.as_ref(), &spec.harness);
        if let Some(kept) = roots_environment {
            environment = environments::kept(&self.home, kept.file)?;
            let login = environments::login(environment.as_ref(), &spec.harness);
            reference = EnvironmentRef { login, ..kept };
        }
        match &lane {
            _ if !request.keep_environment => {}
            Some(lane) => {
                environment = self.environment_of(lane).await?.or(environment);
                let file = lane.environment.file.and(environment.as_ref().map(environments::id));
                reference = EnvironmentRef { file, ..lane.environment };
            }
            None => {
                remarks.push("No adapter is alive, so it runs with this environment.".to_owned())
            }
        }

        let limits = self.limits_if_usable(&config, &row, environment.clone()).await?;
        let turn = NewTurn {
            title: request::title(&prompt.text),
            prompt,
            request: None,
            ttl,
            now: request.now,
            environment: reference,
            limits,
            origin: Origin::default(),
            options: request.options,
        };
        Ok(Further { turn, environment, lane, remarks })
    }

    /// The limits of a task's next turn, if its directory and its harness are still there.
    pub(super) async fn limits_if_usable(
        &self,
        config: &Config,
        task: &Task,
        environment: Option<Environment>,
    ) -> Result<Limits> {
        let spec = &task.spec;
        let harness = config.harness(&spec.harness)?.clone();
        let limits = super::limits::of(spec, config)?;
        // A worktree that was given up is made anew when the turn starts.
        let released = spec.worktree.as_ref().filter(|_| task.workspace.is_released());
        let directory = released.map_or(&spec.directory, |tree| &tree.origin).clone();
        let usable = self.on_disk(move || {
            request::directory(&directory)?;
            Ok(harness.require(environment.as_ref(), Path::new(&directory))?)
        });
        usable.await.map(|()| limits)
    }

    /// The turn that a request id already stands for.
    pub(super) async fn repeated(&self, request: Option<RequestId>) -> Result<Option<TurnKey>> {
        self.engine.read(move |reader| Ok(reader.records().repeated(request.as_ref())?)).await
    }

    pub(super) async fn acknowledge(
        &self,
        key: TurnKey,
        repeated: bool,
        remarks: Vec<String>,
    ) -> Result<SubmitResponse> {
        self.there_to_stay(key.task).await?;
        let read = self.engine.read(move |reader| {
            Ok(SubmitResponse {
                task: Some(reader.view_task(key.task)?),
                turn: Some(reader.view_turn(key)?),
                repeated,
                remarks: if repeated { Vec::new() } else { remarks },
            })
        });
        read.await.map_err(|error| match error {
            Error::Refused(Refusal::Removed(_)) => {
                anyhow!("the task was taken back, as when its worktree cannot be made; try again")
                    .into()
            }
            error => error,
        })
    }

    /// What a lane's adapter was started with. Once no turn needs its file, only the worker knows.
    async fn environment_of(&self, lane: &Lane) -> Result<Option<Environment>> {
        let kept = environments::kept(&self.home, lane.environment.file)?;
        if kept.is_some() || !lane.abilities.contains(&Ability::Environment) {
            return Ok(kept);
        }
        let asked = tokio::time::timeout(PATIENCE, async {
            let channel = lanes_proto::connect(&self.home.lane(lane.id).socket()).await.ok()?;
            LaneClient::new(channel).get_environment(GetEnvironmentRequest {}).await.ok()
        });
        match asked.await.ok().flatten() {
            Some(answer) => Ok(Some(answer.into_inner())),
            None => reject!(Aborted, "the adapter has just ended or does not answer; try again"),
        }
    }

    async fn name_differences(
        &self,
        refusal: Refusal,
        lane: Option<Lane>,
        sent: Option<Environment>,
    ) -> Result<SubmitResponse> {
        let refused = Error::Refused(refusal);
        let (Some(lane), Some(sent)) = (lane, sent) else { return Err(refused) };
        let Ok(Some(own)) = self.environment_of(&lane).await else { return Err(refused) };
        let mut names = environments::differences(&own, &sent);
        if names.len() > NAMED {
            let more = names.drain(NAMED..).count();
            names.push(format!("and {more} more"));
        }
        reject!(FailedPrecondition, "{refused}. What differs: {}", names.join(", "))
    }
}
