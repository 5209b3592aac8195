//! Makes the processes and folders match what is stored.

use std::collections::BTreeMap;
use std::fs;

use lanes_proto::WORKER_PROTOCOL;
use lanes_proto::worker::{Assignment, Orders};
use tokio::sync::watch;

use super::baseline::Baselines;
use super::{Core, Engine, Result};
use crate::lanes::{Directive, link, spawn};
use crate::lanes::{briefing, launch};
use lanes_core::{Changed, Lane, LaneId, Wanted};

/// What each lane was last told, and the way to tell it more.
pub(super) struct Links {
    engine: Engine,
    told: BTreeMap<LaneId, (Wanted, watch::Sender<Directive>)>,
    baselines: Baselines,
}

impl Links {
    pub(super) fn new(engine: Engine) -> Self {
        Self { engine, told: BTreeMap::new(), baselines: Baselines::default() }
    }
}

impl Core {
    pub(super) fn direct(&mut self, changed: &Changed) {
        // Whatever cannot be deleted now is only clutter, and a lane's goes at the next start.
        for &lane in &changed.gone_lanes {
            self.links.told.remove(&lane);
            let _ = fs::remove_dir_all(self.home.lane(lane).0);
        }
        for &task in &changed.removed {
            let _ = fs::remove_dir_all(self.home.task(task).0);
        }
        for lane in self.world.lanes.values() {
            let (mut wanted, task) = (self.world.wanted(lane), &self.world.tasks[lane.task]);
            if wanted.turn.is_some()
                && self.links.baselines.awaited(task, &self.links.engine, &self.home)
            {
                (wanted.launch, wanted.turn) = (false, None);
            }
            if self.links.told.get(&lane.id).is_some_and(|(told, _)| *told == wanted) {
                continue;
            }
            let folder = self.home.lane(lane.id);
            let directive = self.directive(lane, &wanted).and_then(|directive| {
                if changed.new_lanes.contains(&lane.id) {
                    spawn(&folder)?;
                }
                Ok(directive)
            });
            let abandon = |error: super::Error| {
                Directive::Abandon(wanted.turn.unwrap_or(lane.first_turn), error.to_string())
            };
            let directive = directive.unwrap_or_else(abandon);
            if let Some((told, sender)) = self.links.told.get_mut(&lane.id) {
                *told = wanted;
                sender.send_replace(directive);
            } else {
                let (sender, directives) = watch::channel(directive);
                tokio::spawn(link(
                    self.links.engine.clone(),
                    lane.id,
                    folder,
                    lane.cursor,
                    directives,
                ));
                self.links.told.insert(lane.id, (wanted, sender));
            }
        }
    }

    fn directive(&self, lane: &Lane, wanted: &Wanted) -> Result<Directive> {
        let Wanted { launch: must_launch, turn, halt, retire, answers, kill } = wanted.clone();
        if kill {
            return Ok(Directive::Kill);
        }
        let task = &self.world.tasks[lane.task];
        let assignment = |seq| -> Result<_> {
            let key = task.id.turn(seq);
            let traced = crate::telemetry::is_traced(&self.world.turns[key]);
            let prompt = Some(self.store.prompt(key)?);
            Ok(Assignment { seq, prompt, traced, briefing: briefing(task, seq) })
        };
        Ok(Directive::Follow(Box::new(Orders {
            protocol: WORKER_PROTOCOL,
            launch: must_launch
                .then(|| launch(&self.config, &self.home, task, lane))
                .transpose()?,
            turn: turn.map(assignment).transpose()?,
            halt,
            retire,
            answers,
        })))
    }
}
