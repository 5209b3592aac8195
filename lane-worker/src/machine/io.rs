//! What goes into the machine, and what comes out.

use lanes_proto::v1::{self, Cause, State, ToolCall, entry::Item};
use lanes_proto::worker::{Assignment, Launch, Opened, Orders, Outcome, record::Fact};

use lane_shared::tree::Signal;

/// Numbers the agent's permission requests within one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AskId(pub u64);

#[derive(Clone, Debug, PartialEq)]
#[allow(clippy::large_enum_variant)]
pub enum Input {
    /// Time has passed. Due at [`super::Machine::deadline`], and harmless at any other time.
    Tick,
    Orders(Orders),
    /// Whether a scheduler holds the health stream open.
    Watched(bool),
    /// SIGTERM or SIGINT.
    Terminate,
    Agent(Event),
    /// The adapter's stdout ended, which it usually does just before it exits.
    OutputClosed,
    /// The adapter is gone or never started. `retry`: another start might work.
    AdapterExited {
        detail: String,
        retry: bool,
    },
    /// The names of the processes that tools left running.
    Background(Vec<String>),
    /// After [`Effect::KillTools`] found nothing.
    ToolsGone,
    /// No process is left below the worker.
    TreeEmpty,
    /// Every `Journal` and `Record` effect so far is on disk.
    Stored,
    StorageFailed(String),
}

/// What the agent did.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// The session is ready for a prompt.
    Opened {
        opened: Opened,
        takes_images: bool,
    },
    Listed(Vec<v1::Session>),
    /// The session cannot be opened, or cannot go on.
    Failed(Outcome),
    /// Something for the task's history.
    Note(String),
    /// New content. A tool call carries a status only when that changed.
    Output(Item),
    /// Progress with nothing to keep.
    Progress,
    /// `options` are the kinds of answer that the agent takes.
    Asked {
        ask: AskId,
        tool: ToolCall,
        options: Vec<String>,
    },
    Withdrawn(AskId),
    Finished(Stop),
}

/// How the agent says that its turn ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    EndTurn,
    Cancelled,
    Failed(Outcome),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Journal(Fact),
    /// Append to a turn's transcript. It reaches the disk before any later `Journal`.
    Record {
        seq: u32,
        after_turn: bool,
        item: Item,
    },
    Spawn(Launch),
    Prompt(Assignment),
    Cancel,
    /// Choose the option of this kind; `None` answers `cancelled`.
    Answer {
        ask: AskId,
        option: Option<&'static str>,
    },
    /// Look at the process tree, and answer with [`Input::Background`].
    Survey(Moment),
    CloseStdin,
    /// Signal every process below the worker.
    Signal(Signal),
    /// Kill what this turn's tools started, and spare the adapter.
    KillTools,
    /// Exit once everything is stored.
    Exit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    BeforePrompt,
    FirstTool,
    WorkEnded,
    Recount,
}

pub fn outcome(state: State, cause: Cause, detail: impl Into<String>) -> Outcome {
    let (state, cause) = (state.into(), cause.into());
    Outcome {
        state,
        cause,
        detail: detail.into(),
        stderr_tail: String::new(),
        ..Outcome::default()
    }
}

pub fn failed(cause: Cause, detail: impl Into<String>) -> Outcome {
    outcome(State::Failed, cause, detail)
}
