//! One session: a loop that takes the editor's calls and follows the task.

mod course;
mod opening;
mod outcome;
mod prompts;
mod remarks;

use std::collections::HashSet;
use std::future::pending;
use std::rc::Rc;

use agent_client_protocol_schema::v1::{self as acp, RequestId, SessionId, SessionUpdate};
use anyhow::Result;
use lanes_client::Connection;
use lanes_client::stream::Events;
use lanes_proto::v1::{Prompt, ReadTranscriptResponse, SubmitRequest, Task, WatchResponse};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::task::spawn_local;

pub use self::opening::Opening;
use self::prompts::Pending;
use self::remarks::Remarks;
use crate::asks::Asks;
use crate::editor::{Editor, remark};
use crate::error;
use crate::options::Options;
use crate::retelling::Retelling;

const WAITING_CALLS: usize = 16;

/// What the editor says to a session.
pub enum Call {
    Prompt(RequestId, Prompt),
    Steer {
        id: RequestId,
        text: String,
        /// With no turn running, the editor would rather send a prompt.
        only_mid_turn: bool,
    },
    Choose {
        id: RequestId,
        key: String,
        value: String,
        /// The answer is to list every option.
        lists: bool,
    },
    Cancel,
    /// To a request of the session's. `None` for an error.
    Answer(RequestId, Option<Value>),
}

pub struct Session {
    id: SessionId,
    editor: Rc<Editor>,
    scheduler: Connection,
    /// What its first prompt makes the task from. Every prompt goes with this environment.
    settings: SubmitRequest,
    /// As it was last read. It has no id until it has been made.
    task: Task,
    options: Options,
    /// The offer is read once in each turn, when the agent has opened its session.
    offer_read_in: u32,
    asks: Asks,
    remarks: Remarks,
    /// The editor's prompts that have no answer yet, oldest first.
    prompts: Vec<Pending>,
    /// The editor shows what was typed in it: the prompts of these turns, and these steers.
    own_turns: HashSet<u32>,
    own_steers: Vec<String>,
    /// The turn or job that is being told, or else the last that was.
    step: Option<Retelling>,
    /// Those that have been told to their end, and what they cost in dollars.
    told: HashSet<u32>,
    spent: f64,
    /// While `step` runs.
    pages: Option<Events<ReadTranscriptResponse>>,
    /// While the task is followed.
    changes: Option<Events<WatchResponse>>,
}

impl Session {
    pub fn new(
        id: SessionId,
        settings: SubmitRequest,
        editor: Rc<Editor>,
        scheduler: Connection,
    ) -> Self {
        Self {
            asks: Asks::new(editor.clone(), id.clone()),
            id,
            editor,
            scheduler,
            settings,
            task: Task::default(),
            options: Options::default(),
            offer_read_in: 0,
            remarks: Remarks::new(),
            prompts: Vec::new(),
            own_turns: HashSet::new(),
            own_steers: Vec::new(),
            step: None,
            told: HashSet::new(),
            spent: 0.0,
            pages: None,
            changes: None,
        }
    }

    /// Answers the request that opens it, and then takes calls until their sender is dropped.
    pub fn start(mut self, request: RequestId, opening: Opening) -> mpsc::Sender<Call> {
        let (sender, mut calls) = mpsc::channel(WAITING_CALLS);
        spawn_local(async move {
            match self.open(opening).await {
                Ok(introduction) => {
                    self.editor.answer(request, Ok(introduction)).await;
                    self.serve(calls).await;
                }
                Err(error) => {
                    calls.close();
                    self.editor.refuse(request, error).await;
                    while let Some(call) = calls.recv().await {
                        self.turn_away(call).await;
                    }
                }
            }
        });
        sender
    }

    async fn serve(mut self, mut calls: mpsc::Receiver<Call>) {
        let mut outcome = self.follow().await;
        loop {
            if let Err(error) = outcome {
                let error = error::of_call(error);
                if self.prompts.is_empty() {
                    self.say(&error.message).await;
                }
                self.let_go(error).await;
            }
            outcome = tokio::select! {
                biased;
                call = calls.recv() => match call {
                    Some(call) => self.take(call).await,
                    None => break,
                },
                page = next(&mut self.pages) => self.take_page(page).await,
                change = next(&mut self.changes) => self.take_change(change).await,
                words = either(self.remarks.lasting_wait(), self.asks.left_over()) => {
                    self.say(&words).await;
                    Ok(())
                }
            };
        }
        self.let_go(error::failure("the session was closed or opened anew; its turn goes on"))
            .await;
    }

    async fn take(&mut self, call: Call) -> Result<()> {
        match call {
            Call::Prompt(id, prompt) => return self.prompt(id, prompt).await,
            Call::Steer { id, text, only_mid_turn } => self.steer(id, text, only_mid_turn).await,
            Call::Choose { id, key, value, lists } => self.choose(id, key, value, lists).await,
            Call::Cancel => return self.cancel().await,
            Call::Answer(id, result) => self.asks.take(&mut self.scheduler, id, result).await,
        }
        Ok(())
    }

    async fn turn_away(&self, call: Call) {
        if let Call::Prompt(id, _) | Call::Steer { id, .. } | Call::Choose { id, .. } = call {
            self.editor.refuse(id, error::not_open(&self.id)).await;
        }
    }

    async fn choose(&mut self, id: RequestId, key: String, value: String, lists: bool) {
        match self.options.choose(key, value) {
            Err(error) => self.editor.refuse(id, error).await,
            Ok(()) if lists => {
                let all = acp::SetSessionConfigOptionResponse::new(self.options.tell_all());
                self.editor.answer(id, Ok(all)).await;
            }
            Ok(()) => self.editor.answer(id, Ok(acp::SetSessionModeResponse::new())).await,
        }
        self.tell_options().await;
    }

    async fn tell_options(&mut self) {
        let news = self.options.news();
        self.tell(news).await;
    }

    /// Stops following until the next prompt, so that a scheduler that was shut down stays so.
    async fn let_go(&mut self, why: acp::Error) {
        (self.pages, self.changes) = (None, None);
        self.remarks.set_wait(None);
        self.asks.set(Vec::new()).await;
        for prompt in std::mem::take(&mut self.prompts) {
            self.editor.refuse(prompt.request, why.clone()).await;
        }
    }

    async fn tell(&self, updates: impl IntoIterator<Item = SessionUpdate>) {
        for update in updates {
            self.editor.update(&self.id, update).await;
        }
    }

    async fn say(&self, words: &str) {
        self.tell([remark(words)]).await;
    }
}

/// A stream that is not open says nothing.
async fn next<M>(events: &mut Option<Events<M>>) -> Result<Option<M>> {
    match events {
        Some(events) => events.message().await,
        None => pending().await,
    }
}

async fn either<T>(one: impl Future<Output = T>, other: impl Future<Output = T>) -> T {
    tokio::select! {
        first = one => first,
        first = other => first,
    }
}
