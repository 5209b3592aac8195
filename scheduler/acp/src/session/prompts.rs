//! The editor's prompts: queueing one, steering or stopping it, and answering it.

use std::mem;

use agent_client_protocol_schema::v1::{self as acp, Error, RequestId, StopReason};
use anyhow::Result;
use lanes_client::{Client, fresh_id, text};
use lanes_proto::v1::{
    Prompt, SendRequest, State, SteerRequest, Steered, SubmitRequest, SubmitResponse, Task, Turn,
    TurnKind, TurnRequest, WaitingFor,
};
use serde_json::json;
use tokio::task::spawn_local;

use super::{Session, outcome};
use crate::error;

pub struct Pending {
    pub request: RequestId,
    /// Its turn, or that turn's latest continuation.
    pub turn: u32,
    is_cancelled: bool,
}

impl Session {
    pub(super) async fn prompt(&mut self, request: RequestId, prompt: Prompt) -> Result<()> {
        let SubmitResponse { task, turn, remarks, .. } = match self.queue(prompt).await {
            Ok(response) => response,
            Err(refusal) => {
                self.editor.refuse(request, error::of_call(refusal)).await;
                return Ok(());
            }
        };
        let (task, turn) = (task.unwrap_or_default(), turn.unwrap_or_default().seq);
        self.prompts.push(Pending { request, turn, is_cancelled: false });
        self.own_turns.insert(turn);
        self.options.chosen.clear();
        if self.task.id.is_empty() {
            let title = acp::SessionInfoUpdate::new().title(text::inline(&task.title));
            self.tell([acp::SessionUpdate::SessionInfoUpdate(title)]).await;
            self.task = task;
        }
        for remark in remarks {
            self.say(&remark).await;
        }
        self.asks.renew();
        if let Some(running) = self.current().filter(|_| self.pages.is_some()) {
            self.asks.set(running.approvals.clone()).await;
        }
        self.follow().await
    }

    async fn queue(&mut self, prompt: Prompt) -> Result<SubmitResponse> {
        let (prompt, options, request_id) = (Some(prompt), self.options.chosen.clone(), fresh_id());
        if self.task.id.is_empty() {
            let id = self.id.to_string();
            let request =
                SubmitRequest { id, prompt, options, request_id, ..self.settings.clone() };
            return self.scheduler.call(Client::submit, request).await;
        }
        let request = SendRequest {
            task: self.task.id.clone(),
            prompt,
            options,
            request_id,
            environment: self.settings.environment.clone(),
            ..SendRequest::default()
        };
        self.scheduler.call(Client::send, request).await
    }

    pub(super) async fn steer(&mut self, id: RequestId, text: String, only_mid_turn: bool) {
        let answer = |outcome| json!({ "outcome": outcome });
        let is_mid_turn = self.pages.is_some() && self.current().is_some_and(|it| !it.is_job());
        if self.changes.is_none() || (only_mid_turn && !is_mid_turn) {
            return self.editor.answer(id, Ok(answer("promptRequired"))).await;
        }
        self.own_steers.push(text.clone());
        let request = SteerRequest {
            task: self.task.id.clone(),
            text,
            environment: self.settings.environment.clone(),
            request_id: fresh_id(),
        };
        let (editor, mut scheduler) = (self.editor.clone(), self.scheduler.clone());
        // The agent may take it only after an approval, which this session has to pass on.
        spawn_local(async move {
            let steered = scheduler.call(Client::steer, request).await.map_err(error::of_call);
            let outcome = steered.and_then(|response| match response.steered() {
                Steered::IntoTurn => Ok("injected"),
                Steered::NextTurn => Ok("startedNewTurn"),
                _ => Err(error::failure(
                    "the lane ended as the words were sent; they may have arrived",
                )),
            });
            editor.answer(id, outcome.map(answer)).await;
        });
    }

    /// Stops the editor's own prompts, or with none, whatever the task is doing.
    pub(super) async fn cancel(&mut self) -> Result<()> {
        if self.changes.is_none() {
            return Ok(());
        }
        self.read_task().await?;
        let mut turns = Vec::new();
        // The newest goes first, or stopping an earlier one would hold it.
        for prompt in self.prompts.iter_mut().rev() {
            prompt.is_cancelled = true;
            turns.extend(last_continuation(&self.task, prompt.turn).cloned());
        }
        if turns.is_empty() {
            turns.extend(last_continuation(&self.task, self.task.turn).cloned());
        }
        for turn in turns {
            if let Err(refusal) = self.stop(&turn).await {
                self.say(&format!("{refusal:#}")).await;
            }
        }
        self.review().await
    }

    async fn stop(&mut self, turn: &Turn) -> Result<()> {
        let mut request = TurnRequest { task: self.task.id.clone(), turn: turn.seq };
        // That is refused if it has started meanwhile.
        if turn.state() == State::Queued
            && self.scheduler.call(Client::cancel, request.clone()).await.is_ok()
        {
            return Ok(());
        }
        if turn.state().is_final() {
            // What goes on is a check or a repair.
            request.turn = 0;
        }
        self.scheduler.call(Client::interrupt, request).await.map(drop)
    }

    /// Answers those whose work is over and has been told.
    pub(super) async fn answer_prompts(&mut self) {
        for mut prompt in mem::take(&mut self.prompts) {
            let turn = last_continuation(&self.task, prompt.turn);
            prompt.turn = turn.map_or(prompt.turn, |turn| turn.seq);
            match turn.and_then(|turn| self.outcome(turn)) {
                None => self.prompts.push(prompt),
                Some(outcome) => {
                    let outcome =
                        if prompt.is_cancelled { Ok(StopReason::Cancelled) } else { outcome };
                    self.editor.answer(prompt.request, outcome.map(acp::PromptResponse::new)).await;
                }
            }
        }
    }

    fn outcome(&self, turn: &Turn) -> Option<Result<StopReason, Error>> {
        let is_told = turn.start_time.is_none() || self.told.contains(&turn.seq);
        if !(turn.state().is_final() && is_told) && turn.waiting_for() != WaitingFor::Held {
            return None;
        }
        if turn.state() != State::Completed || self.task.check.is_none() {
            return Some(outcome::of_turn(&self.task, turn));
        }
        match self.next_step() {
            // The check is for after the last prompt.
            Some(next) => (next.kind() == TurnKind::Instruction).then_some(Ok(StopReason::EndTurn)),
            None => self.task.settled.then(|| outcome::of_work(&self.task)),
        }
    }
}

fn last_continuation(task: &Task, seq: u32) -> Option<&Turn> {
    let turn = |seq| task.turns.iter().find(|turn| turn.seq == seq);
    std::iter::successors(turn(seq), |earlier| turn(earlier.continued_by)).last()
}
