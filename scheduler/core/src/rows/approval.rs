//! A request that waits for a person: for permission, or for the answer to a question.

use lanes_proto::v1;
use serde::{Deserialize, Serialize};

use super::ids::{ApprovalId, LaneId, TurnKey};
use super::offer::{Filled, Question, convert};
use super::words::{ApprovalState, Decision, ToolStatus};
use crate::time::Millis;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub id: ApprovalId,
    /// The turn that asked.
    pub turn: TurnKey,
    pub kind: AskKind,
    pub tool: Tool,
    pub choices: Vec<Choice>,
    pub state: ApprovalState,
    pub decision: Decision,
    /// None for a denial of a request that offers no way to say no.
    pub chosen: Option<Choice>,
    pub created: Millis,
    /// A question has no `choices`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<Question>,
    /// Its answer, in which a secret field has no values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub filled: Vec<Filled>,
    #[serde(skip)]
    pub secrets: Secrets,
}

/// The part of an answer that is neither stored nor printed.
#[derive(Clone, Default, PartialEq)]
pub struct Secrets(pub Vec<Filled>);

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} secrets", self.0.len())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AskKind {
    /// An agent's own request. It is `open` until the worker has no more use for an answer.
    Permission { lane: LaneId, ask: u64, open: bool },
    /// An agent's request whose turn has given up its lane.
    Parked,
    /// A child's turn that would be freer than its parent.
    Gate(TurnKey),
}

/// What would run or change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tool {
    pub id: String,
    pub title: String,
    pub kind: String,
    pub status: ToolStatus,
    pub input: String,
    pub more_input: String,
    pub output: String,
    pub paths: Vec<String>,
    pub diffs: Vec<FileDiff>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileDiff {
    pub path: String,
    pub patch: String,
}

/// One way to answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub id: String,
    pub name: String,
    /// ACP's word.
    pub kind: String,
    pub effect: String,
    pub by_name_only: bool,
}

impl Approval {
    pub fn is_pending(&self) -> bool {
        self.state == ApprovalState::Pending
    }

    /// Whether the scheduler still has something to do with it.
    pub fn is_live(&self) -> bool {
        self.is_pending() || matches!(self.kind, AskKind::Permission { open: true, .. })
    }

    pub fn lane(&self) -> Option<LaneId> {
        match self.kind {
            AskKind::Permission { lane, .. } => Some(lane),
            AskKind::Parked | AskKind::Gate(_) => None,
        }
    }

    /// What the person chose or filled in, without its secrets.
    pub fn said(&self) -> String {
        match &self.question {
            _ if self.is_pending() => String::new(),
            Some(form) => v1::Question::from(form.clone()).said(&convert(self.filled.clone())),
            None => self.chosen.as_ref().map(|choice| choice.name.clone()).unwrap_or_default(),
        }
    }

    pub(crate) fn asks_for_secret(&self) -> bool {
        self.question.iter().flat_map(|question| &question.fields).any(|field| field.secret)
    }

    pub(crate) fn has_lost_secret(&self) -> bool {
        self.state == ApprovalState::Answered
            && self.was_given_secret()
            && self.secrets.0.is_empty()
    }

    pub fn was_given_secret(&self) -> bool {
        self.filled.iter().any(|filled| filled.values.is_empty())
    }
}

impl Decision {
    /// ACP's word for the kind of option that carries it out.
    pub fn kind(self) -> &'static str {
        match self {
            Self::Allow => "allow_once",
            Self::AllowAlways => "allow_always",
            Self::Deny | Self::Unspecified => "reject_once",
        }
    }
}

impl Choice {
    /// For a request that says only what kinds of answer it takes.
    pub fn of_kind(kind: &str) -> Self {
        Self { id: kind.into(), name: kind.replace('_', " "), kind: kind.into(), ..Self::default() }
    }

    pub fn decision(&self) -> Decision {
        let mut allowing = [Decision::Allow, Decision::AllowAlways].into_iter();
        allowing.find(|decision| decision.kind() == self.kind).unwrap_or(Decision::Deny)
    }
}

impl From<v1::Choice> for Choice {
    fn from(v1::Choice { id, name, kind, effect, by_name_only }: v1::Choice) -> Self {
        Self { id, name, kind, effect, by_name_only }
    }
}

impl From<Choice> for v1::Choice {
    fn from(Choice { id, name, kind, effect, by_name_only }: Choice) -> Self {
        Self { id, name, kind, effect, by_name_only }
    }
}

impl From<v1::ToolCall> for Tool {
    fn from(call: v1::ToolCall) -> Self {
        let status = call.status().into();
        let v1::ToolCall {
            id,
            title,
            kind,
            status: _,
            input,
            more_input,
            output,
            more_output,
            paths,
            diffs,
        } = call;
        let diffs = diffs.into_iter().map(|v1::FileDiff { path, patch }| FileDiff { path, patch });
        let output = output + &more_output;
        Self { id, title, kind, status, input, more_input, output, paths, diffs: diffs.collect() }
    }
}

impl From<Tool> for v1::ToolCall {
    fn from(tool: Tool) -> Self {
        let Tool { id, title, kind, status, input, more_input, output, paths, diffs } = tool;
        let diffs = diffs.into_iter().map(|FileDiff { path, patch }| v1::FileDiff { path, patch });
        Self {
            id,
            title,
            kind,
            status: status.into(),
            input,
            more_input,
            output,
            more_output: String::new(),
            paths,
            diffs: diffs.collect(),
        }
    }
}
