//! What the agent says and does, during its turn and after it.

use lanes_proto::v1::{Activity, Cause, OpenTool, ToolCall, ToolStatus, entry::Item};
use lanes_proto::worker::{Outcome, record::Fact};

use super::state::{Stage, Step, Tool, completed};
use super::waiting::OtherWork;
use super::{Effect, Machine, Moment};

/// Text this soon after the response still belongs to the turn.
const TRAILING: u64 = 2000;
/// Work after a turn is over once nothing is open and nothing has come for this long.
const AFTER_TURN_QUIET: u64 = 30_000;
const OPEN_TOOLS: usize = 256;

impl Machine {
    pub(super) fn output(&mut self, mut item: Item) {
        if self.work.seq == 0 {
            return;
        }
        if let Item::Usage(usage) = &mut item {
            *usage = self.with_context(usage);
        }
        let content = match &item {
            Item::Text(text) | Item::Thought(text) => !text.trim().is_empty(),
            item => matches!(item, Item::Tool(_)),
        };
        if content && !self.work.produced && !self.forgets_failed_turns {
            self.work.produced = true;
            self.journal(Fact::Produced(self.work.seq));
        }
        if content || matches!(item, Item::Plan(_)) {
            self.act();
        }
        if content {
            self.work.spoke_last = matches!(item, Item::Text(_));
        }
        match &item {
            Item::Text(_) => self.speak(Activity::Working),
            Item::Thought(_) => self.speak(Activity::Thinking),
            Item::Plan(_) => self.speak(Activity::Working),
            Item::Tool(change) => self.track(change),
            Item::Note(notice) => self.work.last_notice = Some(notice.clone()),
            _ => {}
        }
        let repeated = match &item {
            Item::Text(text) => self.work.repetition.text(self.now, text),
            Item::Thought(text) => self.work.repetition.thought(self.now, text),
            Item::Tool(change) => self.work.repetition.tool(self.now, change),
            _ => None,
        };
        self.record(item);
        self.stop_if_looping(repeated);
    }

    pub(super) fn new_message(&mut self) {
        // A steer can draw a second answer with no tool call between, and the two would run together.
        if self.work.is_steered && std::mem::take(&mut self.work.spoke_last) {
            self.record(Item::Text("\n\n".into()));
        }
        let repeated = self.work.repetition.new_message();
        self.stop_if_looping(repeated);
    }

    fn stop_if_looping(&mut self, repeated: Option<String>) {
        let Some(detail) = repeated else { return };
        let outcome = Outcome::failed(Cause::Looping, detail);
        match self.step() {
            Some(Step::Sent) => self.stop_turn(outcome),
            Some(_) => {}
            None => self.stop_after_turn_work(outcome),
        }
    }

    pub(super) fn act(&mut self) {
        self.work.acted = true;
        if let Some(Step::Lingering { .. }) = self.step() {
            self.conclude(completed());
        }
    }

    fn speak(&mut self, activity: Activity) {
        self.work.activity = activity;
        if self.is_after_turn() {
            self.go_on();
        }
        self.progress();
    }

    fn track(&mut self, change: &ToolCall) {
        let open = self.work.tools.iter().position(|tool| tool.id == change.id);
        match (change.status(), open) {
            (ToolStatus::Running, None) => self.open_tool(change),
            (ToolStatus::Completed | ToolStatus::Failed, Some(at)) => {
                self.work.tools.remove(at);
            }
            (_, Some(at)) if !change.title.is_empty() => {
                self.work.tools[at].shown.title.clone_from(&change.title);
            }
            _ => {}
        }
        self.work.served = true;
        if !self.work.called_tool {
            self.work.called_tool = true;
            self.effects.push(Effect::Survey(Moment::FirstTool));
        }
        if let Some(Step::Halted { unfinished, .. }) = self.step() {
            match change.status() {
                // The call may have crossed the cancel on its way.
                ToolStatus::Running => drop(unfinished.insert(change.id.clone())),
                ToolStatus::Completed => drop(unfinished.remove(&change.id)),
                _ => {}
            }
        }
        self.work.activity = Activity::Working;
        self.progress();
    }

    fn open_tool(&mut self, call: &ToolCall) {
        if self.work.tools.len() == OPEN_TOOLS {
            self.work.tools.remove(0);
        }
        let shown = OpenTool { title: call.title.clone(), start_time: Some(self.timestamp()) };
        self.work.tools.push(Tool { id: call.id.clone(), shown });
        self.memory.look_soon(self.now);
        self.go_on();
    }

    pub(super) fn progress(&mut self) {
        self.silence = 0;
        self.other_work = OtherWork::Unknown { since: self.now };
        self.work.last_activity = Some(self.timestamp());
        if self.work.going_on.is_some() {
            self.work.going_on = Some(self.now);
        }
    }

    /// Marks work after the turn, if the turn is over.
    pub(super) fn go_on(&mut self) {
        self.work.going_on = self.work.ended_at.is_some().then_some(self.now);
    }

    fn is_after_turn(&self) -> bool {
        self.work.going_on.is_some()
            || self.work.ended_at.is_some_and(|at| self.now > at + TRAILING)
    }

    pub(super) fn record(&mut self, item: Item) {
        let seq = self.speaking_turn();
        self.effects.push(Effect::Record { seq, after_turn: self.is_after_turn(), item });
    }

    /// The turn that the agent's words belong to.
    pub(super) fn speaking_turn(&self) -> u32 {
        if self.work.seq == 0 { self.last_seq } else { self.work.seq }
    }

    pub(super) fn after_turn_deadline(&self) -> Option<u64> {
        let idle = self.stage == Stage::Open && self.work.tools.is_empty() && self.asks.is_empty();
        self.work.going_on.filter(|_| idle).map(|at| at + AFTER_TURN_QUIET)
    }

    pub(super) fn end_work(&mut self) {
        self.work.tools.clear();
        self.work.going_on = None;
        if self.work.called_tool && self.stage == Stage::Open {
            self.effects.push(Effect::Survey(Moment::WorkEnded));
        }
    }

    /// No prompt is open for a cancel to end, so only the lane's end stops such work.
    pub(super) fn stop_after_turn_work(&mut self, outcome: Outcome) {
        if self.work.going_on.is_some() && self.stage == Stage::Open {
            let note = format!("Stopped the work after turn {}. {}", self.work.seq, outcome.detail);
            self.journal(Fact::Note(note.trim_end().into()));
            self.retire(outcome);
        }
    }
}
