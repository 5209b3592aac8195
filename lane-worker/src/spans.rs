//! What a worker adds to a turn's trace. It leaves its spans in a file and the scheduler sends
//! them, so a worker never waits for a collector.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use lanes_proto::Word;
use lanes_proto::v1::{ApprovalState, State, ToolCall, ToolStatus, entry::Item};
use lanes_proto::worker::{Orders, Span, record::Fact};
use prost::Message;
use xxhash_rust::xxh3::xxh3_64;

use crate::machine::Effect;
use lane_shared::folder::{TaskFolder, append_to, make_private};
use lane_shared::spans::{FILE, is_failure};

/// The most that a turn records. They fit in one message to a collector.
const SPANS_A_TURN: usize = 5000;
/// ACP's kinds. Any other is the agent's own text, and stays out of the trace.
const TOOL_KINDS: [&str; 9] =
    ["read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode"];

/// Follows a machine's orders and effects, and does nothing unless the turn is traced.
#[derive(Default)]
pub struct Recorder {
    task: Option<TaskFolder>,
    /// The last turn that was assigned.
    seq: u32,
    turn: Option<Recording>,
}

struct Recording {
    folder: PathBuf,
    open: BTreeMap<Work, Span>,
    begun: usize,
    /// The transcript is told how a request was settled just before the journal is told which.
    last_answer: ApprovalState,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Work {
    StartUp,
    Prompt,
    /// A hash of the call's id.
    Tool(u64),
    Approval(u64),
}

impl Recorder {
    pub fn ordered(&mut self, orders: &Orders) {
        if let Some(launch) = &orders.launch {
            self.task = Some(TaskFolder(launch.task_folder.clone().into()));
        }
        if let (Some(turn), Some(task)) = (&orders.turn, &self.task)
            && self.seq != turn.seq
        {
            self.seq = turn.seq;
            self.turn = turn.traced.then(|| Recording {
                folder: task.turn(turn.seq),
                open: BTreeMap::new(),
                begun: 0,
                last_answer: ApprovalState::Unspecified,
            });
        }
    }

    /// Call it before the effect is carried out: whoever reads `ended` must find every span.
    pub fn note(&mut self, effect: &Effect) {
        let Some(turn) = &mut self.turn else { return };
        match effect {
            Effect::Spawn(_) | Effect::Open { .. } => turn.begin(Work::StartUp, "start-up"),
            Effect::Journal(Fact::Opened(_)) => turn.end(Work::StartUp, "completed", false),
            Effect::Prompt(_) => turn.begin(Work::Prompt, "prompt"),
            Effect::Record { item: Item::Tool(change), .. } => turn.track(change),
            Effect::Record { item: Item::Permission(asked), .. } => {
                turn.last_answer = asked.state()
            }
            Effect::Journal(Fact::Asked(asked)) => {
                let name = if asked.question.is_some() { "question" } else { "approval" };
                turn.begin(Work::Approval(asked.ask), name)
            }
            Effect::Journal(Fact::Resolved(ask)) => {
                turn.end(Work::Approval(*ask), &turn.last_answer.word(), false);
            }
            Effect::Journal(Fact::Ended(ended)) if ended.seq == self.seq => {
                let state = ended.outcome.as_ref().map(|outcome| outcome.state());
                turn.finish(state.unwrap_or_default());
                self.turn = None;
            }
            _ => {}
        }
    }
}

impl Recording {
    fn begin(&mut self, work: Work, name: &str) {
        if self.begun < SPANS_A_TURN && !self.open.contains_key(&work) {
            self.begun += 1;
            let pid = std::process::id();
            let start_time = Some(SystemTime::now().into());
            self.open.insert(work, Span { name: name.into(), pid, start_time, ..Span::default() });
        }
    }

    fn track(&mut self, change: &ToolCall) {
        let work = Work::Tool(xxh3_64(change.id.as_bytes()));
        let status = change.status();
        if status != ToolStatus::Unspecified {
            self.begin(work, "tool");
        }
        if let Some(span) = self.open.get_mut(&work)
            && TOOL_KINDS.contains(&change.kind.as_str())
        {
            span.name = format!("tool {}", change.kind);
        }
        if matches!(status, ToolStatus::Completed | ToolStatus::Failed) {
            self.end(work, &status.word(), status == ToolStatus::Failed);
        }
    }

    fn finish(&mut self, state: State) {
        while let Some(&work) = self.open.keys().next() {
            match work {
                Work::StartUp | Work::Prompt => self.end(work, &state.word(), is_failure(state)),
                Work::Tool(_) | Work::Approval(_) => self.end(work, "unfinished", false),
            }
        }
    }

    fn end(&mut self, work: Work, outcome: &str, failed: bool) {
        let Some(span) = self.open.remove(&work) else { return };
        let end_time = Some(SystemTime::now().into());
        // A disk that refuses costs the span, and the journal reports it.
        let _ = self.write(&Span { end_time, outcome: outcome.into(), failed, ..span });
    }

    fn write(&self, span: &Span) -> io::Result<()> {
        make_private(&self.folder)?;
        append_to(&self.folder.join(FILE))?.write_all(&span.encode_length_delimited_to_vec())
    }
}
