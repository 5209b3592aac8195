//! Follows what Lanes does around a turn: the set-up before it, and after it the checks, the
//! repairs and the landing, until the task has settled.

use std::collections::HashSet;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use console::Style;
use lanes_client::{Client, stream, text, wording};
use lanes_proto::v1::{
    GetResultRequest, LandingState, State, Task, Turn, TurnKind, WaitingFor, WatchResponse,
};
use tokio::time::sleep;

use super::context::Context;
use super::exit::Exit;
use super::follow::{self, View};
use super::output;
use super::screen::Screen;

/// More than a full queue, so that the followed turn is among them.
const TURNS_READ: u32 = 200;

pub struct Course {
    /// As it was last read.
    task: Task,
    view: View,
    /// Whether to say what begins. What fails is always told.
    narrates: bool,
    /// What had ended by then is old news.
    since: SystemTime,
    /// The turns and jobs that have been followed.
    shown: HashSet<u32>,
    /// Notes up to then have been told, or are old news.
    noted: SystemTime,
    /// The wait that was last given a line of its own.
    told_wait: String,
    /// `task` is how it all ended.
    has_outcome: bool,
}

impl Course {
    pub fn new(task: &Task, view: View, since: SystemTime) -> Self {
        Self {
            task: task.clone(),
            view,
            narrates: view == View::Text,
            since,
            shown: HashSet::new(),
            noted: since,
            told_wait: String::new(),
            has_outcome: false,
        }
    }

    /// One that names each step, and leaves out the agent's words.
    pub fn in_outline(cx: &Context, task: &Task, since: SystemTime) -> Self {
        Self { narrates: !cx.json, ..Self::new(task, View::Nothing, since) }
    }

    /// The task as it ended, if there was more to follow than one turn.
    pub fn outcome(&self) -> Option<&Task> {
        self.has_outcome.then_some(&self.task)
    }

    /// As [`follow::follow`], with any set-up that comes first. Gives the last of its continuations.
    pub async fn follow_turn(&mut self, cx: &mut Context, mut seq: u32) -> Result<Turn> {
        if !self.task.setup.is_empty() && !cx.home.is_inside_lane() {
            let waits = |turn: &Turn| {
                turn.state() == State::Queued && turn.waiting_for() != WaitingFor::Held
            };
            let is_over = |task: &Task| !task.turns.iter().any(|it| it.seq == seq && waits(it));
            self.go_on(cx, |step| step.kind() == TurnKind::Setup, is_over).await?;
        }
        loop {
            self.shown.insert(seq);
            let turn = follow::follow(cx, &self.task, seq, self.view).await?;
            if turn.continued_by == 0 {
                return Ok(turn);
            }
            self.tell_cut_off(&turn);
            seq = turn.continued_by;
        }
    }

    /// Says how the followed turn ended, and goes on to the verdict if one is to come.
    pub async fn conclude(&mut self, cx: &mut Context, turn: &Turn) -> Result<Exit> {
        if turn.waiting_for() == WaitingFor::Held {
            self.task = cx.scheduler.task(&self.task.id).await?;
            if let Some(failure) = wording::setup_failure(&self.task) {
                self.has_outcome = true;
                self.tell(output::colour(State::Failed), &failure);
                output::remark(format!("No prompt was sent; {}", wording::held(&self.task)));
                return Ok(Exit::Failed);
            }
        }
        let exit = self.tell_end(turn);
        let has_more = self.task.check.is_some() || self.task.landing.is_some();
        if turn.state() != State::Completed || !has_more || cx.home.is_inside_lane() {
            return Ok(exit);
        }
        self.since = ended(turn).unwrap_or(self.since).max(self.since);
        self.settle(cx).await?;
        self.tell_outcome();
        Ok(Exit::of_work(&self.task))
    }

    /// Follows every turn and job until the task has settled.
    pub async fn settle(&mut self, cx: &mut Context) -> Result<&Task> {
        self.go_on(cx, |_| true, |task| task.settled).await?;
        self.has_outcome = true;
        Ok(&self.task)
    }

    async fn go_on(
        &mut self,
        cx: &mut Context,
        is_wanted: impl Fn(&Turn) -> bool,
        is_over: impl Fn(&Task) -> bool,
    ) -> Result<()> {
        // It opens with a snapshot, so no change falls between a reading and the wait after it.
        let mut changes = stream::watch(&cx.scheduler, vec![self.task.id.clone()]);
        loop {
            self.task = cx.scheduler.task_with_turns(&self.task.id, TURNS_READ).await?;
            if let Some(step) = self.next_step(&is_wanted) {
                self.follow_step(cx, step).await?;
                continue;
            }
            self.tell_notes();
            if is_over(&self.task) {
                return Ok(());
            }
            self.until_change(&mut changes).await?;
        }
    }

    /// The earliest turn or job that has started and is still to be shown.
    fn next_step(&self, is_wanted: impl Fn(&Turn) -> bool) -> Option<Turn> {
        let is_news = |step: &&Turn| {
            step.start_time.is_some()
                && !self.shown.contains(&step.seq)
                && ended(step).is_none_or(|end| end >= self.since)
        };
        let steps = self.task.jobs.iter().chain(&self.task.turns).filter(is_news);
        steps.filter(|step| is_wanted(step)).min_by_key(|step| step.started()).cloned()
    }

    async fn follow_step(&mut self, cx: &mut Context, step: Turn) -> Result<()> {
        self.shown.insert(step.seq);
        if self.narrates {
            let what = match step.is_job() {
                true => format!("{} runs", wording::subject(&step)),
                false => format!("turn {} starts", step.seq),
            };
            self.tell(Style::new().dim(), &format!("{what}: {}", text::inline(&step.title)));
        }
        let view = if step.is_job() && self.view == View::Text { View::Nothing } else { self.view };
        let step = follow::follow(cx, &self.task, step.seq, view).await?;
        let name = &self.task.name;
        ensure!(!follow::was_shut_down(&step), "Lanes was shut down before {name} had settled");
        if step.continued_by > 0 {
            self.tell_cut_off(&step);
        } else if !step.is_job() {
            self.tell_end(&step);
        } else if step.state() != State::Completed {
            let request = GetResultRequest { task: self.task.id.clone(), turn: step.seq };
            let end = text::tail(&cx.scheduler.call(Client::get_result, request).await?.text);
            if !end.is_empty() {
                output::remark(text::indent(&end, "  "));
            }
            // The task's own note says why a set-up failed.
            if step.kind() == TurnKind::Check {
                let style = output::colour(step.state()).for_stderr();
                output::remark(style.apply_to(wording::outcome(name, &step)).to_string());
            }
        }
        Ok(())
    }

    async fn until_change(&mut self, changes: &mut stream::Events<WatchResponse>) -> Result<()> {
        let wait = wait(&self.task);
        let mut screen = Screen::new();
        screen.status(&wait);
        let needs_line = !screen.is_live || follow::has_long_advice(self.task.waiting_for());
        let is_worth_a_line = needs_line && (self.narrates || self.task.state() == State::Queued);
        loop {
            tokio::select! {
                change = changes.message() => return change.map(drop),
                () = sleep(wording::BRIEF_WAIT), if is_worth_a_line && wait != self.told_wait => {
                    screen.remark(&wait);
                    self.told_wait.clone_from(&wait);
                }
            }
        }
    }

    /// Such as a file that was not copied, or why repairs stopped.
    fn tell_notes(&mut self) {
        let (since, told_later) = (self.noted, wording::setup_failure(&self.task));
        for note in self.task.notes.iter().filter(|note| self.narrates && !note.report) {
            let time = note.time.and_then(|time| time.try_into().ok()).unwrap_or(since);
            let text = text::clean(note.text.trim());
            if time > since && Some(&text) != told_later.as_ref() {
                self.tell(Style::new().yellow(), &text);
                self.noted = self.noted.max(time);
            }
        }
    }

    fn tell_cut_off(&self, turn: &Turn) {
        let line = wording::outcome(&self.task.name, turn);
        output::remark(Style::new().yellow().for_stderr().apply_to(line).to_string());
    }

    fn tell_end(&self, turn: &Turn) -> Exit {
        match turn.state() {
            State::Completed if self.view == View::Nothing => Exit::Done,
            _ => follow::conclude(&self.task, turn),
        }
    }

    /// The landing or the verdict. A turn that fell short has said so itself.
    fn tell_outcome(&self) {
        let task = &self.task;
        if !self.narrates && Exit::of_work(task) == Exit::Done {
            return;
        }
        match (&task.landing, &task.check) {
            (Some(landing), _) => self.tell(output::task_colour(task), &wording::landing(landing)),
            (None, Some(check)) if task.state() == State::Completed => {
                self.tell(output::task_colour(task), &wording::check_outcome(check));
                wording::check_advice(&task.name, check).into_iter().for_each(output::remark);
            }
            _ => {}
        }
    }

    fn tell(&self, style: Style, news: &str) {
        let line = format!("{}: {news}", text::inline(&self.task.name));
        output::remark(style.for_stderr().apply_to(line).to_string());
    }
}

fn ended(turn: &Turn) -> Option<SystemTime> {
    turn.end_time?.try_into().ok()
}

/// What the task does or waits for while nothing of it runs in a lane.
fn wait(task: &Task) -> String {
    let queued_job = task.jobs.last().filter(|job| job.state() == State::Queued);
    let turn = task.turns.iter().find(|turn| turn.seq == task.turn);
    let queued = queued_job.or(turn.filter(|_| task.state() == State::Queued));
    let landing = task.landing.as_ref().filter(|it| it.state() != LandingState::Landed);
    text::inline(&match (queued, landing) {
        (Some(step), _) => wording::outcome(&task.name, step),
        (None, Some(landing)) => format!("{}: {}", task.name, wording::landing(landing)),
        (None, None) => format!("{}: {}", task.name, wording::task_state(task)),
    })
}
