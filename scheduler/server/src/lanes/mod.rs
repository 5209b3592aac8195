//! The scheduler's side of each worker process.

mod briefing;
mod link;
mod orders;
mod spawn;
mod sweep;

use std::collections::BTreeMap;
use std::fs;

use lane_shared::tree::Mark;
use lanes_core::{Directions, LaneId, World};
use lanes_setup::home::Home;
use tokio::sync::watch;

use self::link::{Directive, Link};
pub use self::spawn::missing_program;
pub use self::sweep::clear_strays;
use crate::configuration::Configuration;
use crate::engine::Engine;
use crate::store::Store;

pub struct Lanes {
    engine: Engine,
    home: Home,
    configuration: Configuration,
    marks: BTreeMap<LaneId, Mark>,
    directives: BTreeMap<LaneId, watch::Sender<Directive>>,
}

impl Lanes {
    pub fn new(engine: Engine, home: Home, configuration: Configuration) -> Self {
        Self { engine, home, configuration, marks: BTreeMap::new(), directives: BTreeMap::new() }
    }

    pub fn marks(&self) -> &BTreeMap<LaneId, Mark> {
        &self.marks
    }

    /// A new lane and a re-adopted one are followed alike.
    pub fn attend(
        &mut self,
        world: &World,
        store: &Store,
        id: LaneId,
        is_new: bool,
        directions: Directions,
    ) {
        let folder = self.home.lane(id);
        let directive = self.directive(world, store, id, directions);
        let mark = match &directive {
            Directive::Follow(_) if is_new => spawn::spawn(&folder),
            _ => Ok(Mark::of(&folder)),
        };
        let engine = self.engine.clone();
        let mark = match mark {
            Ok(mark) => mark,
            Err(error) => return drop(tokio::spawn(link::report_obstacle(engine, id, error))),
        };
        let (sender, directives) = watch::channel(directive);
        let link = Link { engine, id, folder, mark, cursor: world.lanes[id].cursor };
        tokio::spawn(link.run(directives));
        self.marks.insert(id, mark);
        self.directives.insert(id, sender);
    }

    pub fn direct(&self, world: &World, store: &Store, id: LaneId, directions: Directions) {
        if let Some(sender) = self.directives.get(&id) {
            sender.send_replace(self.directive(world, store, id, directions));
        }
    }

    fn directive(
        &self,
        world: &World,
        store: &Store,
        id: LaneId,
        directions: Directions,
    ) -> Directive {
        if directions.kill {
            return Directive::Kill;
        }
        let lane = &world.lanes[id];
        let seq = directions.turn.unwrap_or(lane.first_turn);
        let config = self.configuration.get();
        match orders::orders(&config, &self.home, world, store, lane, directions) {
            Ok(orders) => Directive::Follow(Box::new(orders)),
            Err(error) => Directive::Abandon(seq, error.to_string()),
        }
    }

    /// A folder that cannot be deleted now goes at the next start.
    pub fn forget(&mut self, id: LaneId) {
        self.marks.remove(&id);
        self.directives.remove(&id);
        let folder = self.home.lane(id);
        if sweep::is_ours(&folder) {
            let _ = fs::remove_dir_all(folder.0);
        }
    }

    /// Blocks until no lane has a process. It uses no path.
    pub fn kill_all(&self) {
        for pause in sweep::pauses().take(12) {
            if self.marks.values().map(|mark| mark.kill()).sum::<usize>() == 0 {
                return;
            }
            std::thread::sleep(pause);
        }
    }
}
