//! What a chore came to.

use crate::rows::{Candidate, Files, Landed};

#[derive(Clone, Debug, PartialEq)]
pub enum Product {
    Nothing,
    /// The prompt of a digest or a repair, or a remark on a worktree that is gone.
    Text(String),
    Prepared {
        /// The branch and commit that the worktree now starts from, if it was moved.
        base: Option<String>,
        copied: Vec<String>,
        remarks: Vec<String>,
    },
    /// The files before a turn.
    Tree(String),
    /// The files after a turn.
    Files(Files),
    Undone(Undone),
    Rebased(Rebased),
    /// The target was no longer where the candidate stands on it, and was left alone.
    Overtaken,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Undone {
    /// The files are as this turn left them.
    pub to: u32,
    pub restored: Vec<String>,
    pub remarks: Vec<String>,
    pub files: Files,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Rebased {
    Ready(Candidate),
    /// The target has the work already.
    Merged(Landed),
    /// There is no work.
    Empty,
    Conflict(Vec<String>),
    /// The commit was refused, by a hook for one, with this output.
    Rejected(String),
}
