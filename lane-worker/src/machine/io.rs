//! What goes into the machine, and what comes out.

use std::collections::BTreeMap;

use lanes_proto::v1::{
    self, Choice, File, Filled, Offer, Question, Quota, ToolCall, Usage, entry::Item,
};
use lanes_proto::worker::{
    Assignment, Launch, Opened, OptionChanged, Orders, Outcome, record::Fact,
};

use super::Reading;
use lane_shared::tree::Signal;

/// Numbers the agent's permission requests and questions within one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AskId(pub u64);

/// ACP's kinds of answer to a permission request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    AllowOnce,
    AllowAlways,
    RejectOnce,
    RejectAlways,
}

impl Kind {
    pub const ALL: [Self; 4] =
        [Self::AllowOnce, Self::AllowAlways, Self::RejectOnce, Self::RejectAlways];

    pub fn word(self) -> &'static str {
        match self {
            Self::AllowOnce => "allow_once",
            Self::AllowAlways => "allow_always",
            Self::RejectOnce => "reject_once",
            Self::RejectAlways => "reject_always",
        }
    }

    pub fn named(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.word() == word)
    }

    pub fn of(choice: &Choice) -> Option<Self> {
        Self::named(&choice.kind)
    }

    pub fn allows(self) -> bool {
        matches!(self, Self::AllowOnce | Self::AllowAlways)
    }
}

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
    /// The lane's folder was deleted, moved or replaced.
    FolderGone,
    Agent(Event),
    /// The adapter's stdout ended, which it usually does just before it exits.
    OutputClosed,
    /// It died of SIGKILL. Its last words follow, and then `AdapterExited`.
    AdapterKilled,
    /// The adapter is gone or never started. `retry`: another start might work.
    AdapterExited {
        detail: String,
        retry: bool,
    },
    /// Due whenever [`super::Machine::needs_reading`].
    Measured(Reading),
    /// The names of the processes that tools left running.
    Background(Vec<String>),
    /// Whether [`Effect::LookForWork`] found any.
    FoundWork(bool),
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
    Opened(Opened),
    /// More of the history came, while the session loads.
    Replaying,
    Listed(Vec<v1::Session>),
    /// The session cannot be opened, or cannot go on.
    Failed(Outcome),
    /// Something for the task's history.
    Note(String),
    /// New content. A tool call carries a status only when that changed, and usage only the context.
    Output(Item),
    /// The text that follows is another message than the text before.
    NewMessage,
    OptionChanged(OptionChanged),
    /// What came of [`Effect::SetOptions`].
    OptionsSet(Result<(), Outcome>),
    /// What it offers, when that has changed. Until it says so, it cannot be steered.
    Offered(Offer),
    /// What came of [`Effect::Steer`]. A second one gives back a steer that the model never got.
    Steered {
        id: u32,
        taken: bool,
    },
    /// Tokens and cost, beyond those told before.
    Spent {
        usage: Usage,
        /// Some of it has no known price.
        unpriced: bool,
    },
    Quota(Quota),
    /// The adapter can take no prompt after the one that is open.
    LastTurn,
    /// Progress with nothing to keep.
    Progress,
    Asked {
        ask: AskId,
        tool: ToolCall,
        choices: Vec<Choice>,
    },
    Questioned {
        ask: AskId,
        question: Question,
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
    /// Start the adapter, and initialize it.
    Spawn(Launch),
    /// Open the session, without the options that the turn sets itself, and fails if it cannot.
    Open {
        set_by_turn: Vec<String>,
    },
    /// Keep those that the prompt will link to. They reach the disk before any later `Journal`.
    KeepFiles(Vec<File>),
    SetOptions(BTreeMap<String, String>),
    Prompt(Assignment),
    /// Put words into the open prompt.
    Steer {
        id: u32,
        text: String,
    },
    Cancel,
    /// Take the choice with this id; `None` cancels a request of either kind.
    Answer {
        ask: AskId,
        choice: Option<String>,
    },
    /// Answer a question; `None` declines it.
    Fill {
        ask: AskId,
        filled: Option<Vec<Filled>>,
    },
    /// See whether a tool's process runs, or a call that waits for no person, and answer with
    /// [`Input::FoundWork`].
    LookForWork,
    /// Look at the process tree, and answer with [`Input::Background`].
    Survey(Moment),
    CloseStdin,
    /// Signal every process below the worker.
    Signal(Signal),
    /// Kill what this turn's tools started, and spare the adapter.
    KillTools,
    /// Kill these members of the last reading.
    Kill(Vec<u32>),
    /// Exit once everything is stored, or [`super::Machine::gives_up_storing`].
    Exit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    BeforePrompt,
    FirstTool,
    WorkEnded,
    Recount,
}
