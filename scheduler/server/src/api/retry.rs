//! `Retry`.

use std::collections::BTreeSet;

use lanes_core::{Attention, Caller, Cause, History, Millis, NewTry, Task, TaskId, Verb, Wait};
use lanes_proto::v1::{Budget, Environment, RetryRequest, RetryResponse, SubmitResponse};
use lanes_setup::config::Config;

use super::{Api, Call, budget, limits, request};
use crate::engine::Reader;
use crate::error::{Error, Result, reject};
use crate::{clock, environments};

/// For how long a failure that a person has seen still counts as one to retry.
const RECENT: u64 = 24 * 60 * 60 * 1000;

impl Api {
    pub(super) async fn retry(
        &self,
        Call { caller, request, .. }: Call<RetryRequest>,
    ) -> Result<RetryResponse> {
        let RetryRequest { tasks, failed, budget, environment, max_memory_bytes } = request;
        let memory = limits::given_memory(max_memory_bytes)?;
        if memory.is_some() {
            caller.must_be_person("change a bound on memory")?;
        }
        let (budget, environment) = (budget::given(budget)?, request::environment(environment)?);
        if failed != tasks.is_empty() {
            reject!(InvalidArgument, "either name the tasks to retry, or ask for all that failed");
        }
        let (mut ids, mut kept) = (Vec::new(), BTreeSet::new());
        if failed {
            caller.must_be_person("retry every task")?;
            ids = self.engine.read(recent_failures).await?;
            kept = self.engine.read(kept_for_tomorrow).await?;
        }
        for name in &tasks {
            let id = self.resolve(caller, name).await?;
            ids.extend((!ids.contains(&id)).then_some(id));
        }
        let config = self.config().await?;
        let mut response = RetryResponse::default();
        if !kept.is_empty() {
            // Reading the config may have raised the daily total.
            let still = self.engine.read(kept_for_tomorrow).await?;
            for id in kept.into_iter().filter(|id| !still.contains(id) && !ids.contains(id)) {
                let task = Some(self.view_task(id).await?);
                response.retried.push(SubmitResponse { task, ..SubmitResponse::default() });
            }
        }
        for id in ids {
            let mut task = self.task(id).await?;
            task.spec.memory = memory.or(task.spec.memory);
            let name = task.name();
            if failed && task.spec.runs_commands {
                let why = format!("{name} is a command, which `lanes retry {name}` runs again");
                response.skipped.push(why);
                continue;
            }
            match self.retry_one(caller, &task, &config, budget, memory, environment.clone()).await
            {
                Ok(retried) => response.retried.push(retried),
                Err(why @ Error::Refused(_)) => response.refused.push(why.to_string()),
                Err(why @ Error::Rejected(..)) => response.refused.push(format!("{name}: {why}")),
                Err(error) => return Err(error),
            }
        }
        Ok(response)
    }

    async fn retry_one(
        &self,
        caller: Caller,
        task: &Task,
        config: &Config,
        budget: Budget,
        memory: Option<u64>,
        mut environment: Option<Environment>,
    ) -> Result<SubmitResponse> {
        if let Some(agent) = caller.agent() {
            let roots =
                self.engine.read(move |it| Ok(it.records().inherited_environment(agent)?));
            environment = environments::kept(&self.home, roots.await?.file)?;
        }
        budget::require_measure(&task.spec, config.harness(&task.spec.harness)?, budget)?;
        let new = NewTry {
            environment: environments::reference(environment.as_ref(), &task.spec.harness),
            limits: self.limits_if_usable(config, task, environment.clone()).await?,
            budget,
            memory,
        };
        let verb = Verb::Retry(task.id, Box::new(new));
        match self.engine.call_with(caller, verb, environment).await?.turns.first() {
            Some(&key) => self.acknowledge(key, false, Vec::new()).await,
            None => {
                let task = Some(self.view_task(task.id).await?);
                Ok(SubmitResponse { task, ..SubmitResponse::default() })
            }
        }
    }
}

/// The tasks that wait for the next day's budget.
fn kept_for_tomorrow(Reader { world, .. }: &Reader) -> Result<BTreeSet<TaskId>> {
    if world.settings.daily == Default::default() {
        return Ok(BTreeSet::new());
    }
    let due = world.turns.values().filter(|turn| turn.is_queued() && !turn.is_held());
    let kept = due
        .filter(|turn| matches!(world.wait(&world.tasks[turn.key.task], turn), Wait::Tomorrow(_)));
    Ok(kept.map(|turn| turn.key.task).collect())
}

/// Oldest first. A child's failure is its parent's to deal with.
fn recent_failures(reader: &Reader) -> Result<Vec<TaskId>> {
    let since = Millis(clock::now().wall.0.saturating_sub(RECENT));
    let mut tasks = reader.store.settled_since(since)?;
    tasks.retain(|task| task.attention == Attention::Unspecified);
    tasks.extend(reader.store.needing_attention()?);
    tasks.retain(|task| {
        let fell_short = task.shortfall().is_some_and(|ending| {
            !matches!(ending.cause, Cause::User | Cause::Denied | Cause::Expired)
        });
        let was_dealt_with = task.closed
            || !task.handoff_to.is_empty()
            || task.landing.is_some() && !task.did_not_land();
        fell_short && task.settled && task.spec.parent.is_none() && !was_dealt_with
    });
    tasks.sort_by_key(|task| task.created);
    Ok(tasks.into_iter().map(|task| task.id).collect())
}
