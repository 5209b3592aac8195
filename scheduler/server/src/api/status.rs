//! The scheduler itself: its status, restart and shutdown.

use std::time::Duration;

use anyhow::Context;
use lane_shared::tree::memory;
use lanes_core::{Caller, ChoreKind, Event, Verb, World};
use lanes_proto::v1::*;
use lanes_setup::home::Home;
use lanes_setup::programs;

use super::{Api, Call};
use crate::engine::Reader;
use crate::error::{Leaving, Result, off_loop, reject};
use crate::lanes::missing_program;
use crate::{clock, room, view};

/// How long a shutdown waits for what is being deleted. The next scheduler finishes the rest.
const CHORE_PATIENCE: Duration = Duration::from_secs(5);

impl Api {
    pub(super) async fn get_status(
        &self,
        Call { request, .. }: Call<GetStatusRequest>,
    ) -> Result<SchedulerStatus> {
        let api = self.clone();
        let read = self.engine.read(move |reader| {
            let world = reader.world;
            let status = SchedulerStatus {
                version: env!("CARGO_PKG_VERSION").to_owned(),
                pid: std::process::id(),
                socket: api.home.socket().to_string_lossy().into_owned(),
                start_time: Some(api.started.into()),
                on_demand: api.on_demand,
                cap: world.settings.cap as u32,
                lanes: world.lanes.values().map(|lane| view_lane(world, &api.home, lane)).collect(),
                queued_turns: world.due_turns() as u32,
                held_turns: world.held_turns() as u32,
                memory_bytes: 0,
                storage_error: storage_problem(reader).unwrap_or_default(),
                start_error: missing_program().or(world.obstacle.clone()).unwrap_or_default(),
                pauses: view::pauses(world).collect(),
                quotas: view::quotas(world).collect(),
                usage_today: Some(world.usage_today(clock::now()).into()),
                daily_budget: Some(world.settings.daily.into()),
                machine_memory: None,
                disk: None,
            };
            Ok((status, reader.marks.clone(), world.settings.reserves))
        });
        let (mut status, marks, reserves) = read.await?;
        if !request.memory {
            return Ok(status);
        }
        let home = self.home.clone();
        let measured = off_loop(move || {
            let room = room::measure(&home);
            status.machine_memory = room.memory.map(|it| view_supply(it, reserves.of_memory(it)));
            status.disk = room.disk.map(|it| view_supply(it, reserves.of_disk(it)));
            status.memory_bytes = memory(status.pid);
            for lane in &mut status.lanes {
                let mark = marks.get(&lanes_core::LaneId(lane.id));
                let mut agent = mark.map(|mark| mark.members()).unwrap_or_default();
                agent.retain(|&pid| pid != lane.pid);
                lane.worker_memory_bytes = memory(lane.pid);
                lane.agent_processes = agent.len() as u32;
                lane.agent_memory_bytes = agent.into_iter().map(memory).sum();
            }
            Ok(status)
        });
        measured.await
    }

    pub(super) async fn restart(&self, call: Call<RestartRequest>) -> Result<StopResponse> {
        call.caller.must_be_person("restart the scheduler")?;
        // The next scheduler would not start, and this one would be gone.
        self.config().await?;
        let program = programs::scheduler();
        if !program.is_file() {
            let shown = program.display();
            reject!(
                FailedPrecondition,
                "{shown} no longer exists, so there is nothing to restart into"
            );
        }
        let at_stake = self.engine.read(|reader| match reader.world.closing {
            true => Err(Leaving::Shutdown.into()),
            false => Ok(turns_at_stake(reader.world)),
        });
        let response = at_stake.await?;
        self.leave(Leaving::Restart);
        Ok(response)
    }

    pub(super) async fn shutdown(&self, call: Call<ShutdownRequest>) -> Result<StopResponse> {
        call.caller.must_be_person("shut Lanes down")?;
        let api = self.clone();
        // It goes through even if the client leaves.
        let stopped = tokio::spawn(async move { api.stop_everything().await });
        stopped.await.context("the shutdown was cut off")?
    }

    /// Stops every lane, and then the scheduler.
    pub async fn stop_everything(&self) -> Result<StopResponse> {
        let before = self.engine.read(|reader| Ok(turns_at_stake(reader.world))).await?;
        // The lanes are told whether or not the disk takes the step.
        let _ = self.engine.call(Caller::Person, Verb::ShutDown).await;
        let still = |reader: &Reader, _: &[Event]| {
            Ok(reader.world.is_still().then(|| turns_at_stake(reader.world)))
        };
        let after = self.engine.listen(still).await?.await?;
        let tidied = |reader: &Reader, _: &[Event]| {
            // A snapshot that waited for the next start would take the person's edits for the turn's.
            let mut kinds = reader.world.chores.keys().map(|key| key.kind);
            let is_busy =
                kinds.any(|kind| matches!(kind, ChoreKind::Erase | ChoreKind::SnapshotAfter));
            Ok((!is_busy).then_some(()))
        };
        let _ = tokio::time::timeout(CHORE_PATIENCE, self.engine.listen(tidied).await?).await;
        self.leave(Leaving::Shutdown);
        Ok(StopResponse { running_turns: before.running_turns, ..after })
    }
}

fn turns_at_stake(world: &World) -> StopResponse {
    let active = world.lanes.values().filter_map(|lane| world.lane_turn(lane));
    StopResponse {
        running_turns: active.filter(|turn| turn.is_delivered()).count() as u32,
        queued_turns: (world.due_turns() + world.held_turns()) as u32,
    }
}

fn storage_problem(reader: &Reader) -> Option<String> {
    let healths = reader.world.lanes.keys().filter_map(|&lane| reader.world.health(lane));
    let workers = healths.map(|health| health.storage_error.as_str());
    reader.storage_error.into_iter().chain(workers).find(|error| !error.is_empty()).map(Into::into)
}

fn view_supply(supply: lanes_core::Supply, reserve_bytes: u64) -> Supply {
    Supply { free_bytes: supply.free, total_bytes: supply.total, reserve_bytes }
}

fn view_lane(world: &World, home: &Home, lane: &lanes_core::Lane) -> Lane {
    Lane {
        id: lane.id.0,
        state: world.lane_state(lane).into(),
        task: lane.task.map(|task| world.tasks[task].spec.name.clone()).unwrap_or_default(),
        harness: lane.harness.clone(),
        turn: world.lane_turn(lane).map_or(0, |turn| turn.key.seq),
        pid: world.health(lane.id).map_or(0, |health| health.pid),
        socket: home.lane(lane.id).socket().to_string_lossy().into_owned(),
        agent_version: lane.agent.as_ref().map(|agent| agent.version.clone()).unwrap_or_default(),
        footprint: view::footprint(world, lane.id),
        max_memory_bytes: lane.limits.memory,
        ..Lane::default()
    }
}
