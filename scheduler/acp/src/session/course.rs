//! Follows a task's steps, which are its turns and jobs, one at a time in the order they started.

use agent_client_protocol_schema::v1::{self as acp, ContentBlock, SessionUpdate};
use anyhow::{Result, ensure};
use lanes_client::stream::{self, Events};
use lanes_client::wording;
use lanes_proto::v1::entry::Item;
use lanes_proto::v1::{
    Cause, LaneState, ReadTranscriptRequest, ReadTranscriptResponse, State, Task, Turn,
    WatchResponse,
};

use super::{Session, remarks};
use crate::retelling::Retelling;

/// More than a full queue.
const TURNS_READ: u32 = 200;

/// How the editor is told of a step.
#[derive(Clone, Copy, PartialEq)]
pub enum Telling {
    Live,
    History,
    Silent,
}

impl Session {
    /// Reads the task, if there is one, and from then on hears of its changes.
    pub(super) async fn follow(&mut self) -> Result<()> {
        if self.task.id.is_empty() {
            self.tell_options().await;
            return Ok(());
        }
        // It opens with a snapshot, so no change falls between the reading and the first news.
        let watch = || stream::watch(&self.scheduler, vec![self.task.id.clone()]);
        self.changes.get_or_insert_with(watch);
        self.review().await
    }

    pub(super) async fn read_task(&mut self) -> Result<()> {
        self.task = self.scheduler.task_with_turns(&self.task.id, TURNS_READ).await?;
        if self.task.turns.first().is_some_and(|oldest| !self.told.contains(&oldest.seq)) {
            self.scheduler.add_earlier_turns(&mut self.task, 1).await?;
        }
        self.options.standing = self.task.options.clone();
        Ok(())
    }

    /// Brings the editor up to date with the task, and goes on to the next step if none runs.
    pub(super) async fn review(&mut self) -> Result<()> {
        self.read_task().await?;
        self.tell_options().await;
        if self.pages.is_none() {
            // The agent may have gone on after its turn.
            if self.current().is_some_and(|last| self.told.contains(&last.seq) && !last.is_job()) {
                self.catch_up(Telling::Live).await?;
            }
            let next = self.next_step();
            let mut news = self.remarks.notes(&self.task);
            news.extend(next.is_none().then(|| self.remarks.verdict(&self.task)).flatten());
            for words in news {
                self.say(&words).await;
            }
            if next.is_none() {
                let turns = self.task.turns.iter();
                self.asks.set(turns.flat_map(|turn| turn.approvals.clone()).collect()).await;
            }
            self.answer_prompts().await;
            if let Some(step) = next {
                self.begin(step).await;
                self.pages = self.transcript(true);
            }
        } else {
            self.answer_prompts().await;
        }
        self.remarks.set_wait(remarks::wait(&self.task, self.prompts.last().map(|it| it.turn)));
        Ok(())
    }

    /// The earliest that has started and is still to be told to its end.
    pub(super) fn next_step(&self) -> Option<Turn> {
        let steps = self.task.jobs.iter().chain(&self.task.turns);
        let due = steps.filter(|step| step.start_time.is_some() && step.state() != State::Queued);
        due.filter(|step| !self.told.contains(&step.seq)).min_by_key(|step| step.started()).cloned()
    }

    pub(super) fn current(&self) -> Option<&Turn> {
        self.step.as_ref().map(|step| &step.turn)
    }

    /// Makes it the current step, unless it is that already.
    pub(super) async fn begin(&mut self, step: Turn) {
        if self.current().is_none_or(|current| current.seq != step.seq) {
            self.close_calls().await;
            self.step = Some(Retelling::new(step, &self.task.directory, self.spent));
        }
    }

    fn transcript(&self, follow: bool) -> Option<Events<ReadTranscriptResponse>> {
        let Retelling { turn, cursor, .. } = self.step.as_ref()?;
        let (task, turn, cursor) = (self.task.id.clone(), turn.seq, *cursor);
        Some(stream::transcript(
            &self.scheduler,
            ReadTranscriptRequest { task, turn, cursor, follow },
        ))
    }

    /// Reads as much of the current step as there is.
    pub(super) async fn catch_up(&mut self, telling: Telling) -> Result<()> {
        let Some(mut pages) = self.transcript(false) else { return Ok(()) };
        while let Some(page) = pages.message().await? {
            self.retell(page, telling).await;
        }
        Ok(())
    }

    async fn retell(&mut self, page: ReadTranscriptResponse, telling: Telling) {
        let Some(mut step) = self.step.take() else { return };
        step.cursor = page.cursor;
        if let Some(turn) = page.turn {
            step.turn = turn;
        }
        for entry in page.entries {
            let is_own = match &entry.item {
                // A turn that goes back to the queue may be read from its start once more.
                Some(Item::Prompt(_)) => !self.own_turns.insert(step.turn.seq),
                _ => false,
            };
            let update = step.tell(entry).filter(|_| !is_own && telling != Telling::Silent);
            let update = update.filter(|update| !self.is_own_steer(update));
            self.tell(update).await;
        }
        self.step = Some(step);
    }

    fn is_own_steer(&mut self, update: &SessionUpdate) -> bool {
        let SessionUpdate::UserMessageChunk(acp::ContentChunk {
            content: ContentBlock::Text(said),
            ..
        }) = update
        else {
            return false;
        };
        let place = self.own_steers.iter().position(|steer| steer.trim() == said.text.trim());
        place.map(|place| self.own_steers.remove(place)).is_some()
    }

    pub(super) async fn take_page(
        &mut self,
        page: Result<Option<ReadTranscriptResponse>>,
    ) -> Result<()> {
        let Some(page) = page? else { return self.finish_step().await };
        let news = page.turn.clone();
        self.retell(page, Telling::Live).await;
        let Some(step) = news else { return Ok(()) };
        match step.state() {
            State::Queued => {
                self.pages = None;
                return self.review().await;
            }
            // The requests of a parked turn stay open, so the task must say what still waits.
            state if state.is_final() => return Ok(()),
            State::Running | State::WaitingForApproval if self.offer_read_in != step.seq => {
                self.offer_read_in = step.seq;
                self.read_offer().await?;
                self.tell_options().await;
            }
            _ => {}
        }
        self.asks.set(step.approvals).await;
        Ok(())
    }

    async fn finish_step(&mut self) -> Result<()> {
        self.pages = None;
        self.end_step(Telling::Live).await;
        if let Some(step) = self.current() {
            // A further call would start the scheduler that the person has just stopped.
            let outcome = wording::outcome(&self.task.name, step);
            ensure!(step.cause() != Cause::SchedulerStopped, outcome);
        }
        self.read_offer().await?;
        self.review().await
    }

    /// Says how the current step ended, unless the answer to a prompt will.
    pub(super) async fn end_step(&mut self, telling: Telling) {
        let Some(step) = self.current().cloned() else { return };
        self.count_as_told(&step);
        // The call that it was parked on is still being asked about.
        if step.cause() != Cause::Parked {
            self.close_calls().await;
        }
        let is_awaited = self.prompts.iter().any(|prompt| prompt.turn == step.seq);
        let is_news = match step.state() {
            State::Completed => {
                telling == Telling::Live && self.prompts.is_empty() && !step.is_job()
            }
            _ => !is_awaited || step.continued_by > 0,
        };
        if is_news {
            self.say(&wording::outcome(&self.task.name, &step)).await;
        }
    }

    pub(super) fn count_as_told(&mut self, step: &Turn) {
        self.told.insert(step.seq);
        self.spent += step.usage.as_ref().and_then(|usage| usage.cost).unwrap_or_default();
    }

    async fn close_calls(&mut self) {
        let updates = self.step.as_mut().map(Retelling::end).unwrap_or_default();
        self.tell(updates).await;
    }

    pub(super) async fn take_change(
        &mut self,
        change: Result<Option<WatchResponse>>,
    ) -> Result<()> {
        let WatchResponse { mut tasks, removed, .. } = change?.unwrap_or_default();
        ensure!(removed.is_empty(), "{} was removed", self.task.name);
        let now = tasks.pop();
        if let Some(now) = &now {
            self.options.standing = now.options.clone();
            self.tell_options().await;
        }
        // The end of a step brings a review anyway, but a prompt behind it may be dropped before.
        let is_worth_a_review = match now {
            Some(now) if self.pages.is_some() => queue(&now) != queue(&self.task),
            Some(now) => now.approvals > 0 || progress(&now) != progress(&self.task),
            None => self.pages.is_none() && self.task.lane_state() == LaneState::AfterTurn,
        };
        if is_worth_a_review { self.review().await } else { Ok(()) }
    }
}

fn queue(task: &Task) -> [u32; 2] {
    [task.queued, task.held]
}

/// Leaves out that a warm lane has ended, as it does in a shutdown.
fn progress(task: &Task) -> impl PartialEq {
    let numbers = [task.turn, task.job, task.approvals];
    let goes_on = task.lane_state() == LaneState::AfterTurn;
    (task.state, task.waiting_for, task.settled, numbers, queue(task), goes_on)
}
