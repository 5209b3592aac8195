//! What is sent to the editor. Sending waits while it does not read, so nothing piles up here.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use agent_client_protocol_schema::v1::{
    CancelRequestNotification, ContentChunk, Error, RequestId, SessionId, SessionNotification,
    SessionUpdate,
};
use lanes_client::text;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;

const UNREAD_MESSAGES: usize = 32;

pub struct Editor {
    outbox: mpsc::Sender<String>,
    /// It has declared that it can show a form.
    pub shows_forms: Cell<bool>,
    /// The session of each request that it has yet to answer.
    asked: RefCell<HashMap<RequestId, SessionId>>,
    last_request: Cell<i64>,
}

impl Editor {
    /// With the lines to write, which end when it is dropped.
    pub fn new() -> (Rc<Self>, mpsc::Receiver<String>) {
        let (outbox, lines) = mpsc::channel(UNREAD_MESSAGES);
        let (shows_forms, asked, last_request) = Default::default();
        (Rc::new(Self { outbox, shows_forms, asked, last_request }), lines)
    }

    pub async fn answer(&self, id: RequestId, outcome: Result<impl Serialize, Error>) {
        match outcome {
            Ok(result) => self.send(json!({ "jsonrpc": "2.0", "id": id, "result": result })).await,
            Err(error) => self.refuse(id, error).await,
        }
    }

    pub async fn refuse(&self, id: RequestId, error: Error) {
        self.send(json!({ "jsonrpc": "2.0", "id": id, "error": error })).await;
    }

    pub async fn update(&self, session: &SessionId, update: SessionUpdate) {
        self.notify("session/update", SessionNotification::new(session.clone(), update)).await;
    }

    pub async fn ask(&self, session: &SessionId, method: &str, params: Value) -> RequestId {
        self.last_request.update(|number| number + 1);
        let id = RequestId::Number(self.last_request.get());
        self.asked.borrow_mut().insert(id.clone(), session.clone());
        self.send(json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })).await;
        id
    }

    /// Closes a request, and gives the session that made it unless it was closed before.
    pub fn close(&self, request: &RequestId) -> Option<SessionId> {
        self.asked.borrow_mut().remove(request)
    }

    pub async fn withdraw(&self, request: RequestId) {
        if self.close(&request).is_some() {
            self.notify("$/cancel_request", CancelRequestNotification::new(request)).await;
        }
    }

    async fn notify(&self, method: &str, params: impl Serialize) {
        self.send(json!({ "jsonrpc": "2.0", "method": method, "params": params })).await;
    }

    async fn send(&self, message: Value) {
        // If the writer has gone, the program is about to end.
        let _ = self.outbox.send(message.to_string() + "\n").await;
    }
}

/// Lanes' own words, as a quotation that stands apart from the agent's.
pub fn remark(words: &str) -> SessionUpdate {
    let quoted = text::indent(&format!("Lanes: {}", text::clean(words.trim())), "> ");
    SessionUpdate::AgentMessageChunk(chunk(format!("\n\n{quoted}\n\n")))
}

pub fn chunk(text: String) -> ContentChunk {
    ContentChunk::new(text.into())
}

/// Markdown that shows the text as it is, whatever it holds.
pub fn verbatim(text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n'))
}
