//! Stands in for a git repository. A tree is the set of edits that it holds.

use std::collections::{BTreeMap, BTreeSet};

use lanes_core::{Files, TaskId};

pub type Tree = BTreeSet<u64>;

#[derive(Default)]
pub struct Repository {
    /// Each checkout's files.
    pub checkouts: BTreeMap<String, Tree>,
    pub target: Tree,
    /// The trees on which a check has passed.
    pub passed: BTreeSet<Tree>,
    /// Every edit that was made, less those that a person undid or removed by force.
    pub edits: Tree,
    /// The files before each task's last turn or undo, and how many undos it has had.
    pub earlier: BTreeMap<TaskId, (Tree, u32)>,
    /// The tasks that have moved the target since they were last asked to land.
    pub landed: BTreeSet<TaskId>,
}

pub fn id(tree: &Tree) -> String {
    tree.iter().map(|edit| format!("{edit}.")).collect()
}

pub fn tree(id: &str) -> Tree {
    id.split_terminator('.').filter_map(|edit| edit.parse().ok()).collect()
}

impl Repository {
    pub fn files(&self, root: &str) -> Tree {
        self.checkouts.get(root).cloned().unwrap_or_default()
    }

    pub fn snapshot(&self, root: &str) -> Files {
        Files { tree: id(&self.files(root)), ..Files::default() }
    }

    /// Nothing can be edited in a worktree that is not there.
    pub fn edit(&mut self, root: &str, edit: u64) {
        if let Some(files) = self.checkouts.get_mut(root) {
            files.insert(edit);
            self.edits.insert(edit);
        }
    }

    /// A person commits to the target.
    pub fn commit(&mut self, edit: u64) {
        self.target.insert(edit);
        self.edits.insert(edit);
    }

    pub fn make_worktree(&mut self, path: &str) {
        self.checkouts.entry(path.to_owned()).or_insert(self.target.clone());
    }

    pub fn remove_worktree(&mut self, path: &str) -> Tree {
        self.checkouts.remove(path).unwrap_or_default()
    }

    /// A person has given these edits up.
    pub fn discard(&mut self, edits: &Tree) {
        self.edits.retain(|edit| !edits.contains(edit));
    }

    /// An edit that is neither in the target nor in any checkout.
    pub fn lost_edit(&self) -> Option<u64> {
        let is_kept =
            |edit: &&u64| self.checkouts.values().chain([&self.target]).any(|it| it.contains(edit));
        self.edits.iter().find(|edit| !is_kept(edit)).copied()
    }
}
