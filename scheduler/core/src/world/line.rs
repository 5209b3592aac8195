//! The tasks that wait for a new lane, arranged so that planning looks only at those that could
//! get one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};

use crate::rows::{Route, TaskId};

/// A task's ticket and its id. The lower has waited longer.
pub type Position = (u64, TaskId);

/// What a task in line competes for.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub position: Position,
    pub route: Route,
    pub checkout: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Line {
    all: BTreeSet<Position>,
    routes: BTreeMap<Route, Queue>,
}

/// The tasks of one route.
#[derive(Clone, Debug, Default)]
struct Queue {
    /// Those that need no checkout, and the first of those that need each. Whatever keeps that
    /// first one waiting keeps the others, and if nothing does, it takes their checkout.
    contenders: BTreeSet<Position>,
    checkouts: BTreeMap<String, BTreeSet<Position>>,
}

impl Line {
    pub fn join(&mut self, claim: &Claim) {
        self.all.insert(claim.position);
        let queue = self.routes.entry(claim.route.clone()).or_default();
        queue.rearrange(claim, |tasks| _ = tasks.insert(claim.position));
    }

    pub fn leave(&mut self, claim: &Claim) {
        self.all.remove(&claim.position);
        let Some(queue) = self.routes.get_mut(&claim.route) else { return };
        queue.rearrange(claim, |tasks| _ = tasks.remove(&claim.position));
        if queue.contenders.is_empty() {
            self.routes.remove(&claim.route);
        }
    }

    /// The longest waiting first.
    pub fn tasks(&self) -> impl Iterator<Item = TaskId> {
        self.all.iter().map(|&(_, task)| task)
    }

    /// Each route that is waited for, with its first contender.
    pub fn heads(&self) -> impl Iterator<Item = (&Route, Position)> {
        let queues = self.routes.iter();
        queues.filter_map(|(route, queue)| Some((route, *queue.contenders.first()?)))
    }

    /// The route's next contender.
    pub fn behind(&self, route: &Route, position: Position) -> Option<Position> {
        let contenders = &self.routes.get(route)?.contenders;
        contenders.range((Excluded(position), Unbounded)).next().copied()
    }

    /// How many tasks need this checkout.
    pub fn waiting_for(&self, checkout: &str) -> usize {
        let queues = self.routes.values();
        queues.filter_map(|queue| queue.checkouts.get(checkout)).map(BTreeSet::len).sum()
    }
}

impl Queue {
    /// Changes the set of tasks that the claim belongs in.
    fn rearrange(&mut self, claim: &Claim, change: impl FnOnce(&mut BTreeSet<Position>)) {
        let Some(checkout) = &claim.checkout else { return change(&mut self.contenders) };
        let rivals = self.checkouts.entry(checkout.clone()).or_default();
        if let Some(first) = rivals.first() {
            self.contenders.remove(first);
        }
        change(rivals);
        self.contenders.extend(rivals.first());
        if rivals.is_empty() {
            self.checkouts.remove(checkout);
        }
    }
}
