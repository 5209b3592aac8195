//! A turn's transcript, as the pieces that the page draws.

use anyhow::Result;
use async_stream::try_stream;
use axum::Json;
use axum::extract::State;
use axum::response::Response;
use lanes_client::transcript::{AFTER_TURN, Piece, ToolChange, Transcript};
use lanes_client::{Connection, approval, stream, text, tool, wording};
use lanes_proto::Word;
use lanes_proto::json::to_json;
use lanes_proto::v1::entry::Item;
use lanes_proto::v1::{
    ApprovalState, Entry, GetTaskRequest, LaneState, ReadTranscriptRequest, ToolCall, Turn,
};
use lanes_setup::home::Home;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::lines::respond;
use crate::views::connection;

/// As `ReadTranscriptRequest`.
#[derive(Deserialize)]
pub struct Read {
    task: String,
    turn: u32,
    cursor: u64,
    follow: bool,
}

pub async fn transcript(State(home): State<Home>, Json(read): Json<Read>) -> Response {
    respond(try_stream! {
        let Read { task, turn, cursor, follow } = read;
        let request = ReadTranscriptRequest { task, turn, cursor, follow };
        let connection = connection(&home).await?;
        let mut pages = stream::transcript(&connection, request.clone());
        let mut reader = Reader { connection, request, transcript: None, after_turn: false };
        let mut turn = Turn::default();
        while let Some(page) = pages.message().await? {
            let pieces = reader.pieces(page.entries).await?;
            yield json!({ "pieces": pieces, "cursor": page.cursor });
            turn = page.turn.unwrap_or(turn);
        }
        if turn.state().is_final() {
            let pieces = reader.ending(&turn).await?;
            yield json!({ "pieces": pieces });
        }
    })
}

struct Reader {
    connection: Connection,
    request: ReadTranscriptRequest,
    /// Made when it is first needed.
    transcript: Option<Transcript>,
    after_turn: bool,
}

impl Reader {
    async fn pieces(&mut self, entries: Vec<Entry>) -> Result<Vec<Value>> {
        let mut pieces = Vec::new();
        for entry in entries {
            if entry.after_turn && !self.after_turn {
                self.after_turn = true;
                pieces.push(json!({ "kind": "after_turn", "text": AFTER_TURN }));
            }
            pieces.extend(self.transcript().await?.add(entry).and_then(draw));
        }
        Ok(pieces)
    }

    async fn ending(&mut self, turn: &Turn) -> Result<Vec<Value>> {
        let errors = wording::last_errors(turn);
        let mut pieces =
            Vec::from_iter(errors.map(|text| json!({ "kind": "errors", "text": text })));
        let task = self.request.task.clone();
        let request = GetTaskRequest { task, turn_limit: 1, ..Default::default() };
        let task = self.connection.client().await?.get_task(request).await?.into_inner();
        if task.lane_state() != LaneState::AfterTurn {
            pieces.extend(self.transcript().await?.end().into_iter().map(heading));
            pieces.push(json!({ "kind": "end" }));
        }
        Ok(pieces)
    }

    async fn transcript(&mut self) -> Result<&mut Transcript> {
        let transcript = match self.transcript.take() {
            Some(transcript) => transcript,
            None => earlier_calls(self.connection.clone(), self.request.clone()).await?,
        };
        Ok(self.transcript.insert(transcript))
    }
}

/// A transcript that knows the tool calls before the request's cursor. It may learn of later changes
/// too, which does no harm when they come again: a field takes its last value, and no output is kept.
async fn earlier_calls(
    connection: Connection,
    request: ReadTranscriptRequest,
) -> Result<Transcript> {
    let mut transcript = Transcript::default();
    let wanted = request.cursor;
    let from_start = ReadTranscriptRequest { cursor: 0, follow: false, ..request };
    let mut pages = stream::transcript(&connection, from_start);
    let mut reached = 0;
    while reached < wanted
        && let Some(page) = pages.message().await?
    {
        reached = page.cursor;
        for entry in page.entries {
            if matches!(entry.item, Some(Item::Tool(_))) {
                transcript.add(entry);
            }
        }
    }
    Ok(transcript)
}

fn draw(piece: Piece) -> Option<Value> {
    Some(match piece {
        Piece::Prompt(text) => json!({ "kind": "prompt", "text": text }),
        Piece::Steer(text) => json!({ "kind": "steer", "text": text }),
        Piece::Text(text) => json!({ "kind": "text", "text": text }),
        Piece::Thought(text) => json!({ "kind": "thought", "text": text }),
        Piece::Note(text) => json!({ "kind": "note", "text": text }),
        Piece::Tool(change) => changed_tool(change),
        Piece::Usage(usage) => json!({ "kind": "usage", "usage": to_json(&usage) }),
        Piece::Plan(mut plan) => {
            plan.steps.iter_mut().for_each(|step| step.text = text::inline(&step.text));
            json!({ "kind": "plan", "plan": to_json(&plan) })
        }
        // The page shows the whole request instead.
        Piece::Permission(asked) if asked.state() == ApprovalState::Pending => return None,
        Piece::Permission(settled) => json!({
            "kind": "answer",
            "text": approval::settled(&settled),
            "allowed": matches!(settled.state(), ApprovalState::Allowed | ApprovalState::Answered),
        }),
    })
}

fn heading(call: &ToolCall) -> Value {
    json!({ "kind": "tool", "id": call.id, "title": tool::title(call), "status": call.status().word() })
}

fn changed_tool(ToolChange { call, news, output, replaces_output }: ToolChange) -> Value {
    let mut piece = heading(call);
    // The parts may be long, and most changes only add output.
    if news != (ToolCall { id: news.id.clone(), status: news.status, ..ToolCall::default() }) {
        piece["parts"] = json!(tool::parts(call));
    }
    piece[if replaces_output { "output" } else { "more_output" }] = output.into();
    piece
}
