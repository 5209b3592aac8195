//! The transcript of one turn or job, as session updates.

mod diff;
mod job;
pub mod tools;

use agent_client_protocol_schema::v1::{self as acp, SessionUpdate};
use lanes_client::transcript::{Piece, Transcript};
use lanes_client::{approval, text, wording};
use lanes_proto::v1::{ApprovalState, Entry, Plan, PlanStep, Turn, TurnKind, Usage};

use self::job::Job;
use self::tools::Tools;
use crate::editor::{chunk, remark};

const DOLLARS: &str = "USD";

pub struct Retelling {
    /// As it was last read.
    pub turn: Turn,
    /// Where its transcript goes on.
    pub cursor: u64,
    transcript: Transcript,
    tools: Tools,
    job: Option<Job>,
    /// What the turns before it cost, in dollars.
    spent: f64,
}

impl Retelling {
    pub fn new(turn: Turn, directory: &str, spent: f64) -> Self {
        Self {
            cursor: 0,
            transcript: Transcript::default(),
            tools: Tools::new(turn.seq, directory),
            job: turn.is_job().then(|| Job::new(&turn)),
            spent,
            turn,
        }
    }

    pub fn tell(&mut self, entry: Entry) -> Option<SessionUpdate> {
        let turn = &self.turn;
        Some(match (self.transcript.add(entry)?, &mut self.job) {
            (Piece::Prompt(_), Some(job)) => job.begin(turn),
            (Piece::Text(output), Some(job)) => job.print(&output),
            (Piece::Tool(change), Some(job)) => job.print(&change.output),
            (Piece::Prompt(_), None) if turn.kind() != TurnKind::Instruction => {
                remark(&format!("{} starts: {}", wording::subject(turn), text::inline(&turn.title)))
            }
            (Piece::Prompt(words) | Piece::Steer(words), _) => {
                SessionUpdate::UserMessageChunk(chunk(words))
            }
            (Piece::Text(words), None) => SessionUpdate::AgentMessageChunk(chunk(words)),
            (Piece::Thought(words), _) => SessionUpdate::AgentThoughtChunk(chunk(words)),
            (Piece::Tool(change), None) => self.tools.change(change),
            (Piece::Plan(steps), _) => SessionUpdate::Plan(plan(steps)),
            (Piece::Usage(used), _) => SessionUpdate::UsageUpdate(usage(&used, self.spent)?),
            (Piece::Permission(permission), _) => match permission.state() {
                // The request shows the one, and the call that then runs the other.
                ApprovalState::Pending | ApprovalState::Allowed => return None,
                _ => remark(&approval::settled(&permission)),
            },
            (Piece::Note(note), _) => remark(&note),
        })
    }

    /// Closes what still looks as if it ran.
    pub fn end(&mut self) -> Vec<SessionUpdate> {
        match self.job.take() {
            Some(job) => vec![job.end(&self.turn)],
            None => self.transcript.end().into_iter().map(|it| self.tools.unfinished(it)).collect(),
        }
    }
}

fn plan(Plan { steps }: Plan) -> acp::Plan {
    let entry = |PlanStep { text, status }| {
        let status = serde_json::from_value(String::into(status));
        let status = status.unwrap_or(acp::PlanEntryStatus::Pending);
        acp::PlanEntry::new(text::inline(&text), acp::PlanEntryPriority::Medium, status)
    };
    acp::Plan::new(steps.into_iter().map(entry).collect())
}

/// ACP has no report of usage without the context's size, and its cost is the whole session's.
fn usage(usage: &Usage, spent: f64) -> Option<acp::UsageUpdate> {
    let own = usage.cost.filter(|_| ["", DOLLARS].contains(&usage.currency.as_str()));
    let total = own.map(|own| own + spent).or((spent > 0.0).then_some(spent));
    let update = acp::UsageUpdate::new(usage.context_used?, usage.context_size?);
    Some(update.cost(total.map(|total| acp::Cost::new(total, DOLLARS))))
}
