//! The tasks that a client knows of, and the order in which a person wants them.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::iter;

use anyhow::Result;
use lanes_proto::v1::{Attention, ListTasksRequest, ListTasksResponse, Task, WatchResponse};

use crate::connection::Connection;
use crate::reach::Client;

#[derive(Default)]
pub struct Board {
    tasks: HashMap<String, Task>,
    /// How many queued tasks the listing that it was loaded from left out.
    queued_left_out: u32,
}

/// The tasks to show, in order, each with its depth in its tree.
pub struct Listing<'a> {
    pub rows: Vec<(usize, &'a Task)>,
    pub has_more: bool,
    pub queued_left_out: u32,
}

impl Board {
    /// Every task that needs attention or is unsettled, and more than `limit` others if there are.
    pub async fn load(connection: &mut Connection, limit: usize) -> Result<Self> {
        let list = async |request| connection.call(Client::list_tasks, request).await;
        Self::load_with(ListTasksRequest::default(), limit, list).await
    }

    /// The same, of those that `request` asks for. `list` makes each call.
    pub async fn load_with(
        mut request: ListTasksRequest,
        limit: usize,
        mut list: impl AsyncFnMut(ListTasksRequest) -> Result<ListTasksResponse>,
    ) -> Result<Self> {
        request.page_size = limit.saturating_add(10).min(1000) as u32;
        let mut board = Self::default();
        loop {
            let page = list(request.clone()).await?;
            board.add(page.tasks);
            board.queued_left_out += page.queued_left_out;
            let has_enough = board.tasks.values().filter(|task| is_history(task)).count() > limit;
            if page.next_page_token.is_empty() || has_enough {
                return Ok(board);
            }
            request.page_size = (request.page_size * 8).min(1000);
            request.page_token = page.next_page_token;
        }
    }

    pub fn apply(&mut self, change: WatchResponse) {
        if change.snapshot {
            self.tasks.clear();
        }
        self.add(change.tasks);
        for activity in change.activities {
            if let Some(task) = self.tasks.get_mut(&activity.id) {
                task.activity = activity.activity;
                task.last_activity_time = activity.last_activity_time;
                task.footprint = activity.footprint;
            }
        }
        for id in &change.removed {
            self.tasks.remove(id);
        }
    }

    fn add(&mut self, tasks: Vec<Task>) {
        self.tasks.extend(tasks.into_iter().map(|task| (task.id.clone(), task)));
    }

    pub fn parent(&self, task: &Task) -> Option<&Task> {
        self.tasks.get(&task.parent)
    }

    /// The most urgent first. The limit counts only settled tasks that need no attention.
    pub fn listing(&self, limit: usize) -> Listing<'_> {
        let mut tasks: Vec<_> = self.tasks.values().collect();
        tasks.sort_by_key(|&task| {
            // Work in progress keeps its place while it changes.
            let time = if task.settled { task.update_time } else { task.create_time };
            (urgency(task), Reverse(time.map(|time| (time.seconds, time.nanos))), &task.id)
        });
        let room = tasks.partition_point(|task| !is_history(task)).saturating_add(limit);
        let has_more = tasks.len() > room;
        tasks.truncate(room);
        Listing { rows: self.trees(&tasks), has_more, queued_left_out: self.queued_left_out }
    }

    /// A tree stands where the first of its tasks would.
    fn trees<'a>(&'a self, tasks: &[&'a Task]) -> Vec<(usize, &'a Task)> {
        let shown: HashSet<_> = tasks.iter().map(|task| &task.id).collect();
        let parent = |task: &&Task| self.parent(task).filter(|parent| shown.contains(&parent.id));
        let mut children: HashMap<_, Vec<_>> = HashMap::new();
        for &task in tasks {
            children.entry(&task.parent).or_default().push(task);
        }
        let mut rows = Vec::new();
        let mut placed = HashSet::new();
        for &task in tasks {
            let root = iter::successors(Some(task), parent).last().unwrap_or(task);
            if !placed.insert(&root.id) {
                continue;
            }
            let mut stack = vec![(0, root)];
            while let Some((depth, task)) = stack.pop() {
                rows.push((depth, task));
                let below = children.get(&task.id).into_iter().flatten().rev();
                stack.extend(below.map(|&child| (depth + 1, child)));
            }
        }
        rows
    }
}

fn is_history(task: &Task) -> bool {
    task.settled && task.attention() == Attention::Unspecified
}

fn urgency(task: &Task) -> u8 {
    match task.attention() {
        Attention::Approval => 0,
        Attention::Held => 1,
        Attention::Failed | Attention::CheckFailed | Attention::NotLanded => 2,
        Attention::Unspecified if !task.settled => 3,
        Attention::Unspecified => 4,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task(id: &str, parent: &str, settled: bool, attention: Attention) -> Task {
        let attention = attention.into();
        Task { id: id.into(), parent: parent.into(), settled, attention, ..Task::default() }
    }

    fn rows<'a>(listing: &Listing<'a>) -> Vec<(usize, &'a str)> {
        listing.rows.iter().map(|(depth, task)| (*depth, &*task.id)).collect()
    }

    #[test]
    fn a_tree_rises_with_the_child_that_needs_a_person() {
        let mut board = Board::default();
        board.add(vec![
            task("a-done", "", true, Attention::Unspecified),
            task("b-done", "", true, Attention::Unspecified),
            task("busy", "", false, Attention::Unspecified),
            task("parent", "", false, Attention::Unspecified),
            task("calm", "parent", false, Attention::Unspecified),
            task("needy", "parent", false, Attention::Approval),
        ]);
        let listing = board.listing(1);
        let expected = [(0, "parent"), (1, "needy"), (1, "calm"), (0, "busy"), (0, "a-done")];
        assert_eq!(rows(&listing), expected);
        assert!(listing.has_more);
    }

    #[test]
    fn no_limit_hides_a_task_that_needs_attention() {
        let mut board = Board::default();
        board.add(vec![
            task("failed", "", true, Attention::Failed),
            task("parent", "", true, Attention::Unspecified),
            task("held", "parent", true, Attention::Held),
        ]);
        assert_eq!(rows(&board.listing(0)), [(0, "held"), (0, "failed")]);
    }
}
