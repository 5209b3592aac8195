//! The scheduler itself: its status, restart and shutdown.

use anyhow::Context;
use lane_shared::tree::{Mark, memory};
use lanes_proto::v1::*;

use super::{Api, Call};
use crate::engine::{Core, Ending, Result};
use lanes_core::refuse;
use lanes_core::{self as model, LaneId};
use lanes_setup::programs;

impl Api {
    pub(super) async fn get_status(
        &self,
        Call { request, .. }: Call<GetStatusRequest>,
    ) -> Result<SchedulerStatus> {
        let (on_demand, started) = (self.on_demand, self.started);
        let read = self.engine.read(move |core| {
            Ok(SchedulerStatus {
                version: env!("CARGO_PKG_VERSION").to_owned(),
                pid: std::process::id(),
                socket: core.home.socket().to_string_lossy().into_owned(),
                start_time: Some(started.into()),
                on_demand,
                cap: core.world.settings.cap as u32,
                lanes: core.world.lanes.values().map(|lane| core.view_lane(lane)).collect(),
                queued_turns: core.count(model::Turn::is_due),
                held_turns: core.count(model::Turn::is_held),
                memory_bytes: 0,
                start_error: String::new(),
                storage_error: core.storage_problem().unwrap_or_default(),
            })
        });
        let mut status = read.await?;
        if !request.memory {
            return Ok(status);
        }
        let home = self.home.clone();
        let measured = tokio::task::spawn_blocking(move || {
            status.memory_bytes = memory(status.pid);
            for lane in &mut status.lanes {
                let mut agent = Mark::of(&home.lane(LaneId(lane.id))).members();
                agent.retain(|&pid| pid != lane.pid);
                (lane.worker_memory_bytes, lane.agent_processes) =
                    (memory(lane.pid), agent.len() as u32);
                lane.agent_memory_bytes = agent.into_iter().map(memory).sum();
            }
            status
        });
        Ok(measured.await.context("cannot measure memory")?)
    }

    pub(super) async fn restart(
        &self,
        Call { caller, .. }: Call<RestartRequest>,
    ) -> Result<StopResponse> {
        let checked = self.engine.read(move |core| {
            core.person(caller, "restart the scheduler")?;
            // The next scheduler would not start, and this one would be gone.
            core.reload_config()?;
            if !programs::scheduler().is_file() {
                refuse!(
                    WrongState,
                    "{} no longer exists, so there is nothing to restart into",
                    programs::scheduler().display()
                );
            }
            if core.world.closing {
                Err(Ending::Shutdown.into())
            } else {
                Ok(core.turns_at_stake())
            }
        });
        let response = checked.await?;
        self.end(Ending::Restart);
        Ok(response)
    }

    pub(super) async fn shutdown(
        &self,
        Call { caller, .. }: Call<ShutdownRequest>,
    ) -> Result<StopResponse> {
        self.engine.read(move |core| core.person(caller, "shut Lanes down")).await?;
        let api = self.clone();
        // It goes through even if the client leaves.
        tokio::spawn(async move { api.stop_everything().await })
            .await
            .context("the shutdown was cut off")?
    }

    /// Stops every lane, and then the scheduler.
    pub async fn stop_everything(&self) -> Result<StopResponse> {
        let closing = self.engine.read(|core| {
            let running = core.turns_at_stake().running_turns;
            core.world.closing = true;
            // The lanes are told whether or not the disk takes the step.
            let _ = core.step(|_, _| Ok(()));
            Ok(running)
        });
        let running_turns = closing.await?;
        let still = self
            .engine
            .until(Vec::new(), |core| Ok(core.world.is_still().then(|| core.turns_at_stake())));
        let response = StopResponse { running_turns, ..still.await? };
        self.end(Ending::Shutdown);
        Ok(response)
    }
}

impl Core {
    fn count(&self, which: fn(&model::Turn) -> bool) -> u32 {
        self.world.turns.values().filter(|turn| which(turn)).count() as u32
    }

    fn turns_at_stake(&self) -> StopResponse {
        StopResponse {
            running_turns: self.count(model::Turn::is_delivered),
            queued_turns: self.count(model::Turn::is_queued),
        }
    }

    fn storage_problem(&self) -> Option<String> {
        let workers = self
            .world
            .lanes
            .keys()
            .filter_map(|&lane| self.world.health(lane))
            .map(|health| &health.storage_error);
        self.storage_error.iter().chain(workers).find(|error| !error.is_empty()).cloned()
    }

    fn view_lane(&self, lane: &model::Lane) -> Lane {
        Lane {
            id: lane.id.0,
            state: self.world.lane_state(lane).into(),
            task: self.world.tasks[lane.task].name().to_owned(),
            harness: lane.harness.clone(),
            turn: self.world.lane_turn(lane).map_or(0, |turn| turn.key.seq),
            pid: self.world.health(lane.id).map_or(0, |health| health.pid),
            socket: self.home.lane(lane.id).socket().to_string_lossy().into_owned(),
            agent_version: lane
                .agent
                .as_ref()
                .map(|agent| agent.version.clone())
                .unwrap_or_default(),
            ..Lane::default()
        }
    }
}
