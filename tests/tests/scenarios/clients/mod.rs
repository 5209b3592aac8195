//! What the clients show, and what they do with an answer.

mod approvals;
mod attention;
mod words;
