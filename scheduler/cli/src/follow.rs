//! Follows one turn to its end.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use lanes_client::commands::with_commands;
use lanes_client::stream::{self, Event};
use lanes_client::{Client, text, wording};
use lanes_proto::json::to_json;
use lanes_proto::v1::{
    Cause, ReadTranscriptRequest, ReadTranscriptResponse, State, Task, Turn, TurnKind, WaitingFor,
};
use tokio::time::sleep;

use super::context::Context;
use super::exit::Exit;
use super::question::{self, Question};
use super::screen::{self, Screen};
use super::transcript::{Detail, Printer};
use super::{complaint, output};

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
    printer: Printer,
    is_connected: bool,
    turn: Turn,
    /// The wait that was last given a line of its own.
    announced_wait: WaitingFor,
    can_ask: bool,
    /// The approvals that have been shown.
    shown: HashSet<String>,
    /// The one that is on the screen as a question.
    asking: Option<Question>,
}

/// Returns the turn once it has ended, or is held and so goes nowhere without a person.
pub async fn follow(cx: &mut Context, task: &Task, seq: u32, view: View) -> Result<Turn> {
    let mut follower = Follower {
        task,
        view,
        screen: Screen::new(),
        printer: Printer::new(Detail::Progress),
        is_connected: true,
        turn: Turn::default(),
        announced_wait: WaitingFor::Unspecified,
        can_ask: !cx.json && screen::can_ask(),
        shown: HashSet::new(),
        asking: None,
    };
    let follow = !cx.home.is_inside_lane();
    let request = ReadTranscriptRequest { task: task.id.clone(), turn: seq, cursor: 0, follow };
    let mut pages = stream::transcript(&cx.scheduler, request);
    loop {
        follower.show_approvals();
        let prompt = follower.asking.as_ref().map(Question::line);
        let ticks = follower.screen.is_live && prompt.is_none();
        if ticks {
            follower.show_status();
        }
        tokio::select! {
            event = pages.next() => match event? {
                Some(Event::Message(page)) => follower.take(page),
                Some(Event::Lost(_)) => follower.is_connected = false,
                None => return Ok(follower.turn),
            },
            typed = follower.screen.read(prompt.as_ref()) => follower.answer(cx, typed).await,
            () = sleep(wording::BRIEF_WAIT), if follower.has_wait_to_tell() => follower.tell_wait(),
            () = sleep(Duration::from_secs(1)), if ticks => {}
        }
        if follower.turn.waiting_for() == WaitingFor::Held {
            return Ok(follower.turn);
        }
    }
}

/// Whether the status line has no room for what ends this wait.
pub fn has_long_advice(waiting: WaitingFor) -> bool {
    matches!(
        waiting,
        WaitingFor::Checkout
            | WaitingFor::Limit
            | WaitingFor::Budget
            | WaitingFor::Memory
            | WaitingFor::Disk
    )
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
    let style = output::colour(turn.state()).for_stderr();
    if turn.state() != State::Completed {
        output::remark(style.apply_to(wording::outcome(&task.name, turn)).to_string());
        if let Some(pointer) = wording::where_errors_are(&task.name, turn) {
            output::remark(pointer);
        }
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
        self.is_connected = true;
        for entry in page.entries {
            match self.view {
                View::Text => self.printer.show(&mut self.screen, entry),
                View::JsonLines => output::json(&to_json(&entry)),
                View::Nothing => {}
            }
        }
        self.screen.flush();
        let Some(turn) = page.turn else { return };
        let waits =
            |asked: &Question| turn.approvals.iter().any(|open| open.id == asked.request.id);
        if self.asking.as_ref().is_some_and(|asked| !waits(asked)) {
            self.asking = None;
            if turn.cause() != Cause::Parked {
                self.screen.remark(question::GONE);
            }
        }
        self.turn = turn;
    }

    fn has_wait_to_tell(&self) -> bool {
        let waiting = self.turn.waiting_for();
        let needs_line = !self.screen.is_live || has_long_advice(waiting);
        // The request itself says that it is parked.
        let is_news = waiting != self.announced_wait && waiting != WaitingFor::Answer;
        self.turn.state() == State::Queued && is_news && needs_line
    }

    fn tell_wait(&mut self) {
        self.announced_wait = self.turn.waiting_for();
        self.screen.remark(&wording::outcome(&self.task.name, &self.turn));
    }

    /// Shows those that are new, as far as the next one that becomes a question.
    fn show_approvals(&mut self) {
        for approval in &self.turn.approvals {
            if self.asking.is_some() || self.shown.contains(&approval.id) {
                continue;
            }
            self.shown.insert(approval.id.clone());
            if self.can_ask {
                self.asking.insert(Question::new(approval)).show(&mut self.screen);
            } else {
                self.screen.remark(&with_commands(approval));
            }
        }
    }

    fn show_status(&mut self) {
        if !self.is_connected {
            self.screen.status("reconnecting to the scheduler");
        } else if self.turn.seq > 0 {
            self.screen.status(&status(&self.task.name, &self.turn));
        }
    }

    async fn answer(&mut self, cx: &mut Context, typed: Option<String>) {
        let Some(mut question) = self.asking.take() else { return };
        let Some(typed) = typed else {
            self.can_ask = false;
            self.shown.remove(&question.request.id);
            return;
        };
        let Some(reply) = question.take(&mut self.screen, &typed) else {
            self.asking = Some(question);
            return;
        };
        // It may have been answered elsewhere meanwhile, which is no reason to stop following.
        if let Err(error) = cx.scheduler.call(Client::answer, reply).await {
            self.screen.remark(&complaint::line(&format!("{error:#}")));
        }
    }
}

fn status(task: &str, turn: &Turn) -> String {
    let elapsed = text::age(turn.start_time.or(turn.create_time));
    let detail = match turn.open_tools.last() {
        Some(tool) => &tool.title,
        None => &turn.waiting_detail,
    };
    let state = match turn.kind() {
        TurnKind::Setup => "setting up".into(),
        TurnKind::Check => "checking".into(),
        _ => wording::turn_state(turn),
    };
    text::inline(&format!("{task}: {state} {elapsed}  {detail}"))
}
