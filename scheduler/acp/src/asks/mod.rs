//! A task's approvals and questions, from when the editor is asked until they no longer wait.

mod form;
mod permission;

use std::future::pending;
use std::mem;
use std::rc::Rc;

use agent_client_protocol_schema::v1::{RequestId, SessionId};
use lanes_client::commands::with_commands;
use lanes_client::wording::BRIEF_WAIT;
use lanes_client::{Client, Connection};
use lanes_proto::v1::Approval;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use crate::editor::{Editor, remark, verbatim};

/// A client that answers by itself would give the same wrong answer for ever.
const TRIES: u32 = 3;

pub struct Asks {
    editor: Rc<Editor>,
    session: SessionId,
    open: Vec<Ask>,
}

struct Ask {
    approval: Approval,
    stage: Stage,
    tries: u32,
}

#[derive(PartialEq)]
enum Stage {
    Asked(RequestId),
    /// The editor gave no answer, or cannot ask it. Until that has been told, it holds the time to:
    /// an editor also dismisses a request as it cancels the turn, and then there is nothing to say.
    Left(Option<Instant>),
    /// A reading from before the answer may still list it.
    Answered,
}

impl Stage {
    fn left() -> Self {
        Self::Left(Some(Instant::now() + BRIEF_WAIT))
    }
}

impl Asks {
    pub fn new(editor: Rc<Editor>, session: SessionId) -> Self {
        Self { editor, session, open: Vec::new() }
    }

    /// These are all that wait: asks those that are new, and withdraws the others.
    pub async fn set(&mut self, waiting: Vec<Approval>) {
        for ask in mem::take(&mut self.open) {
            if waiting.iter().any(|approval| approval.id == ask.approval.id) {
                self.open.push(ask);
            } else if let Stage::Asked(request) = ask.stage {
                self.editor.withdraw(request).await;
            }
        }
        for approval in waiting {
            if self.open.iter().all(|ask| ask.approval.id != approval.id) {
                let stage = self.put(&approval).await;
                self.open.push(Ask { approval, stage, tries: 1 });
            }
        }
    }

    /// The next [`Self::set`] asks again what the editor left unanswered.
    pub fn renew(&mut self) {
        self.open.retain(|ask| !matches!(ask.stage, Stage::Left(_)));
    }

    /// Passes the person's answer on. Anything else from the editor decides nothing.
    pub async fn take(
        &mut self,
        scheduler: &mut Connection,
        request: RequestId,
        result: Option<Value>,
    ) {
        let asked = Stage::Asked(request);
        let Some(place) = self.open.iter().position(|ask| ask.stage == asked) else { return };
        let Ask { approval, tries, .. } = self.open.remove(place);
        let answer = result.and_then(|result| match &approval.question {
            Some(question) => form::answer(&approval, question, &result),
            None => permission::answer(&approval, result),
        });
        let stage = match answer {
            None => Stage::left(),
            Some(answer) => match scheduler.call(Client::answer, answer).await {
                Ok(_) => Stage::Answered,
                Err(refusal) => {
                    self.editor.update(&self.session, remark(&format!("{refusal:#}"))).await;
                    self.try_again(scheduler, &approval, tries).await
                }
            },
        };
        self.open.push(Ask { approval, stage, tries: tries + 1 });
    }

    async fn try_again(
        &self,
        scheduler: &mut Connection,
        approval: &Approval,
        tries: u32,
    ) -> Stage {
        let waiting = scheduler.approvals(&approval.task_id).await.unwrap_or_default();
        match waiting.iter().any(|other| other.id == approval.id) {
            true if tries < TRIES => self.put(approval).await,
            true => Stage::left(),
            false => Stage::Answered,
        }
    }

    async fn put(&self, approval: &Approval) -> Stage {
        let request = match &approval.question {
            None => Some((permission::METHOD, permission::request(&self.session, approval))),
            Some(_) if !self.editor.shows_forms.get() => None,
            Some(question) => form::request(&self.session, question).map(|it| (form::METHOD, it)),
        };
        match request {
            Some((method, params)) => {
                Stage::Asked(self.editor.ask(&self.session, method, params).await)
            }
            None => Stage::left(),
        }
    }

    /// Gives the words for a request that the editor has left, once they are due. Safe to cancel.
    pub async fn left_over(&mut self) -> String {
        for Ask { approval, stage, .. } in &mut self.open {
            if let Stage::Left(Some(due)) = *stage {
                sleep_until(due).await;
                *stage = Stage::Left(None);
                let how = verbatim(&with_commands(approval));
                return format!("this waits for an answer, which a terminal can give.\n{how}");
            }
        }
        pending().await
    }
}
