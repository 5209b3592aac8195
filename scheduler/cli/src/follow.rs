//! Follows one turn to its end.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use lanes_proto::json::to_json;
use lanes_proto::v1::{
    AnswerRequest, Approval, Cause, ReadTranscriptRequest, ReadTranscriptResponse, State, Task,
    Turn, WaitingFor,
};
use tokio::time::sleep;

use super::context::Context;
use super::exit::Exit;
use super::screen::{self, Screen};
use super::transcript::{Detail, Transcript};
use super::{approvals, output, text, wording};
use lanes_client::Client;

/// A wait that is over by then, such as for an idle lane to make room, is not worth a line.
const BRIEF_WAIT: Duration = Duration::from_millis(300);

/// What is shown of the transcript.
#[derive(Clone, Copy, PartialEq)]
pub enum View {
    Text,
    JsonLines,
    Nothing,
}

struct Follower<'a> {
    task: &'a Task,
    view: View,
    screen: Screen,
    transcript: Transcript,
    turn: Turn,
    /// The wait that has last been told in a line of its own.
    told: WaitingFor,
    can_ask: bool,
    /// The approvals that have been shown.
    shown: HashSet<String>,
    /// The one that is on the screen as a question.
    asking: Option<Approval>,
}

/// Returns the turn once it has ended, or is held and so goes nowhere without a person.
pub async fn follow(cx: &mut Context, task: &Task, seq: u32, view: View) -> Result<Turn> {
    let mut follower = Follower {
        task,
        view,
        screen: Screen::new(),
        transcript: Transcript::new(Detail::Progress),
        turn: Turn::default(),
        told: WaitingFor::Unspecified,
        can_ask: !cx.json && screen::can_ask(),
        shown: HashSet::new(),
        asking: None,
    };
    let follow = !cx.home.is_inside_lane();
    let mut request = ReadTranscriptRequest { task: task.id.clone(), turn: seq, cursor: 0, follow };
    loop {
        let mut stream = cx.call(Client::read_transcript, request.clone()).await?;
        let status = loop {
            let question = follower.prepare();
            let ticks = follower.screen.is_live && question.is_none();
            tokio::select! {
                message = stream.message() => match message {
                    Ok(Some(page)) => {
                        request.cursor = page.cursor;
                        follower.take(page);
                        if follower.turn.waiting_for() == WaitingFor::Held {
                            return Ok(follower.turn);
                        }
                    }
                    Ok(None) if !follow || follower.turn.state().is_final() => return Ok(follower.turn),
                    Ok(None) => break None,
                    Err(status) => break Some(status),
                },
                typed = follower.screen.ask_if(question) => follower.answer(cx, typed).await,
                () = sleep(BRIEF_WAIT), if follower.has_wait_to_tell() => follower.tell_wait(),
                () = sleep(Duration::from_secs(1)), if ticks => {}
            }
        };
        follower.screen.status("reconnecting to the scheduler");
        cx.recover(status).await?;
    }
}

/// A further call would then start the scheduler that the person has just stopped.
pub fn was_shut_down(turn: &Turn) -> bool {
    turn.cause() == Cause::SchedulerStopped
}

/// Says how a followed turn ended, unless it went well and nobody is looking.
pub fn conclude(task: &Task, turn: &Turn) -> Exit {
    let exit = match turn.waiting_for() {
        WaitingFor::Held => Exit::Held,
        _ => Exit::of_state(turn.state()),
    };
    let style = wording::colour(turn.state()).for_stderr();
    if turn.state() != State::Completed {
        output::remark(style.apply_to(wording::outcome(&task.name, turn)).to_string());
    } else if console::user_attended_stderr() {
        let took = text::between(turn.start_time, turn.end_time);
        let outcome = wording::outcome(&task.name, turn);
        output::remark(style.apply_to(format!("{outcome} in {took}")).to_string());
    }
    exit
}

pub fn say_detached(task: &Task) {
    let name = text::word(&task.name);
    output::remark(format!(
        "Detached; {name} goes on. `lanes attach {name}` follows it and `lanes interrupt {name}` stops it."
    ));
}

impl Follower<'_> {
    fn take(&mut self, page: ReadTranscriptResponse) {
        for entry in &page.entries {
            match self.view {
                View::Text => self.transcript.show(&mut self.screen, entry),
                View::JsonLines => output::json(&to_json(entry)),
                View::Nothing => {}
            }
        }
        self.screen.flush();
        let Some(turn) = page.turn else { return };
        self.asking.take_if(|asked| turn.approvals.iter().all(|open| open.id != asked.id));
        self.turn = turn;
    }

    fn has_wait_to_tell(&self) -> bool {
        let waiting = self.turn.waiting_for();
        // The status line has no room for the flags that end a wait for the checkout.
        let needs_line = !self.screen.is_live || waiting == WaitingFor::Checkout;
        self.turn.state() == State::Queued && waiting != self.told && needs_line
    }

    fn tell_wait(&mut self) {
        self.told = self.turn.waiting_for();
        self.screen.remark(&wording::outcome(&self.task.name, &self.turn));
    }

    /// Shows new approvals, and returns the question to ask or else shows the status line.
    fn prepare(&mut self) -> Option<&'static str> {
        for approval in &self.turn.approvals {
            if self.asking.is_some() || !self.shown.insert(approval.id.clone()) {
                continue;
            }
            if self.can_ask {
                self.screen.forget_typing();
                self.screen.remark(&wording::request(approval));
                self.asking = Some(approval.clone());
            } else {
                self.screen.remark(&wording::request_with_commands(approval));
            }
        }
        if self.asking.is_none() && self.screen.is_live && self.turn.seq > 0 {
            self.screen.status(&status(&self.task.name, &self.turn));
        }
        self.asking.as_ref().map(approvals::question)
    }

    async fn answer(&mut self, cx: &mut Context, typed: Option<String>) {
        let Some(approval) = self.asking.take() else { return };
        let Some(typed) = typed else {
            self.can_ask = false;
            self.shown.remove(&approval.id);
            return;
        };
        let Some(decision) = approvals::decision(&approval, &typed) else {
            self.asking = Some(approval);
            return;
        };
        let request = AnswerRequest {
            task: approval.task_id,
            id: approval.id,
            decision: decision.into(),
            ..AnswerRequest::default()
        };
        // It may have been answered elsewhere meanwhile, which is no reason to stop following.
        if let Err(error) = cx.call(Client::answer, request).await {
            self.screen.remark(&format!("lanes: {}", text::clean(&format!("{error:#}"))));
        }
    }
}

fn status(task: &str, turn: &Turn) -> String {
    let elapsed = text::age(turn.start_time.or(turn.create_time));
    let detail = match turn.open_tools.last() {
        Some(tool) => &tool.title,
        None => &turn.waiting_detail,
    };
    text::inline(&format!("{task}: {} {elapsed}  {detail}", wording::turn_state(turn)))
}
