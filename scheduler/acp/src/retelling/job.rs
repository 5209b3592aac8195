//! A set-up or a check, as one tool call.

use agent_client_protocol_schema::v1::{self as acp, SessionUpdate, ToolCallStatus};
use lanes_client::{text, wording};
use lanes_proto::v1::{State, Turn};

use crate::editor::verbatim;

/// More than is ever shown.
const KEPT_BYTES: usize = 16 << 10;

pub struct Job {
    id: acp::ToolCallId,
    output: String,
}

impl Job {
    pub fn new(job: &Turn) -> Self {
        Self { id: acp::ToolCallId::new(job.seq.to_string()), output: String::new() }
    }

    pub fn begin(&self, job: &Turn) -> SessionUpdate {
        let title = format!("Lanes runs {}: {}", wording::subject(job), text::inline(&job.title));
        let call = acp::ToolCall::new(self.id.clone(), title).kind(acp::ToolKind::Execute);
        SessionUpdate::ToolCall(call.status(ToolCallStatus::InProgress))
    }

    pub fn print(&mut self, more: &str) -> SessionUpdate {
        self.output.push_str(more);
        let excess = self.output.len().saturating_sub(KEPT_BYTES);
        self.output.drain(..self.output.ceil_char_boundary(excess));
        let shown = verbatim(&text::tail(&self.output));
        self.update(acp::ToolCallUpdateFields::new().content(vec![shown.into()]))
    }

    pub fn end(&self, job: &Turn) -> SessionUpdate {
        let status = match job.state() {
            State::Completed => ToolCallStatus::Completed,
            _ => ToolCallStatus::Failed,
        };
        self.update(acp::ToolCallUpdateFields::new().status(status))
    }

    fn update(&self, fields: acp::ToolCallUpdateFields) -> SessionUpdate {
        SessionUpdate::ToolCallUpdate(acp::ToolCallUpdate::new(self.id.clone(), fields))
    }
}
