//! Starts the adapter, and takes it as far ahead of its turn as its harness allows.

use std::rc::Rc;

use lane_harnesses::{Disk, HeadStart};
use lane_shared::folder::TaskFolder;
use lanes_proto::worker::{Launch, Phase};

use super::adapter::Adapter;
use super::premises::Premises;
use super::{Driver, environment};
use crate::machine::Input;

impl Driver {
    pub(super) fn start(&mut self, launch: Launch) {
        if let Err(detail) = self.spawn(launch) {
            self.inputs.push_back(Input::AdapterExited { detail, retry: false });
        }
    }

    /// The error is a sentence for the turn's outcome.
    fn spawn(&mut self, launch: Launch) -> Result<(), String> {
        let submitted = environment::submitted(&launch)
            .map_err(|error| format!("The task's environment cannot be read: {error}."))?;
        let submitted = self.link.environment.get_or_init(|| submitted);
        let is_early = self.machine.phase() == Phase::Idle;
        let head_start = is_early.then(|| {
            let environment = environment::for_adapter(&launch, submitted);
            lane_harnesses::head_start(&launch, &environment, Rc::new(Disk))
        });
        let (mut elsewhere, mut opened_from) = (None, None);
        match head_start {
            Some(HeadStart::Nothing) => {
                self.put_off = Some(Box::new(launch));
                return Ok(());
            }
            Some(HeadStart::Elsewhere(folder)) => elsewhere = Some(folder),
            Some(HeadStart::Session { reads }) if launch.fork.is_none() => {
                opened_from = Some(Premises::of(&launch, reads)).filter(Premises::can_hold);
            }
            _ => {}
        }
        let opens = opened_from.is_some();
        let has_no_turn = self.machine.health().turn == 0;
        let premises =
            opened_from.or_else(|| has_no_turn.then(|| Premises::of(&launch, Vec::new())));

        let folder = TaskFolder(launch.task_folder.clone().into());
        let cost = self.store.open_task(folder, launch.directory.clone().into());
        let scope = self.enclosure.enter(self.machine.limits());
        scope.inspect(|scope| self.gauge.use_scope(scope.agent.clone()));
        let adapter = self.adapter.insert(Adapter::spawn(launch, submitted, scope, elsewhere)?);
        tracing::info!(pid = adapter.pid, "adapter started");
        adapter.premises = premises;
        adapter.session.cost = cost;
        adapter.session.has_turn = !has_no_turn;
        if opens {
            adapter.session.open_on_trial();
        }
        Ok(())
    }
}
