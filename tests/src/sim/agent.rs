//! An adapter with its tools, as the worker's ACP client reports it. It writes in the ledger what
//! really reached it and what it really did.

use std::collections::{BTreeMap, VecDeque};

use lane_shared::tree::Signal;
use lane_worker::machine::{AskId, Event as Heard, Input, Stop};
use lanes_core::{Decision, Lane, LaneId, Policy, TaskId, TurnKey, TurnKind, World};
use lanes_proto::v1::{
    Cause, Choice, Field, Offer, Question, State, ToolCall, ToolStatus, Usage, entry::Item,
};
use lanes_proto::worker::{Assignment, Launch, Opened, Outcome};

use super::provider::TOKENS;
use super::repository::Tree;
use super::run::{Event, Run};
use super::script::FOR_EVER;
use super::setup::{FORGETFUL, HARNESSES, SHELL};
use super::{Act, MINUTE, NewTask, SECOND};

pub struct Agent {
    lane: LaneId,
    pub task: TaskId,
    /// Its place in [`HARNESSES`].
    pub harness: usize,
    pub runs_job: bool,
    began_ahead: bool,
    /// Only a turn may have a session replaced.
    pub has_turn: bool,
    pub root: String,
    /// What a job is, and the files as it found them.
    job: Option<(TurnKind, Tree)>,
    needs_setup: bool,
    policy: Policy,
    delegate: bool,
    launch: Launch,
    pub session: String,
    pub alive: bool,
    /// It has been asked for a session, and has not answered. Its hooks may be writing.
    pub is_opening: bool,
    /// What the worker has yet to read.
    pub pipe: VecDeque<Input>,
    script: VecDeque<(u64, Act)>,
    /// When the script's first act is due.
    pub due: Option<u64>,
    /// The turn whose prompt it has not answered, and the last that it was given.
    pub prompt: Option<TurnKey>,
    last: TurnKey,
    /// The turns that started the tool that runs, and the process that a tool left.
    pub tool: Option<TurnKey>,
    pub background: Option<TurnKey>,
    asking: Option<AskId>,
    /// Each request by its number, with that of the first that was the same.
    inputs: BTreeMap<AskId, String>,
    to_ask_again: Vec<String>,
    silent_since: u64,
}

impl Agent {
    pub fn new(lane: &Lane, world: &World) -> Self {
        let task = &world.tasks[lane.task.expect("a lane for a task")];
        let kind = || world.turns[task.id.turn(lane.first_turn)].kind.clone();
        Self {
            lane: lane.id,
            runs_job: lane.runs_job(),
            began_ahead: lane.ahead.is_some(),
            has_turn: false,
            root: task.spec.place().to_owned(),
            job: lane.runs_job().then(|| (kind(), Tree::new())),
            needs_setup: task.spec.sets_up,
            task: task.id,
            harness: HARNESSES.iter().take_while(|(name, _)| *name != lane.harness).count(),
            policy: task.spec.policy,
            delegate: task.spec.delegate,
            launch: Launch::default(),
            session: String::new(),
            alive: false,
            is_opening: false,
            pipe: VecDeque::new(),
            script: VecDeque::new(),
            due: None,
            prompt: None,
            last: task.id.turn(0),
            tool: None,
            background: None,
            asking: None,
            inputs: BTreeMap::new(),
            to_ask_again: Vec::new(),
            silent_since: 0,
        }
    }

    pub fn has_processes(&self) -> bool {
        self.alive || self.tool.is_some() || self.background.is_some()
    }

    pub fn start(&mut self, launch: Launch, run: &mut Run) {
        require!(run, !self.alive, "promise 2: lane {} starts a second adapter", self.lane);
        (self.alive, self.launch) = (true, launch);
        run.ledger.lane(self.lane).task = Some(self.task);
        if run.misbehaves() && run.chance(30) {
            let pause = run.span(3 * SECOND);
            self.follow([(pause, Act::Crash)], run);
        }
    }

    pub fn begin_to_open(&mut self, run: &mut Run) {
        if !self.alive || self.due.is_some() {
            return;
        }
        self.is_opening = true;
        let pause = run.span(3 * SECOND);
        let first = match run.misbehaves().then(|| run.dice.u8(..4)) {
            Some(0) => (FOR_EVER, Act::OpenSession),
            Some(_) => (pause, Act::Crash),
            // So that others often come while it loads.
            None if self.began_ahead && !run.calm && run.chance(50) => (FOR_EVER, Act::OpenSession),
            None => (pause, Act::OpenSession),
        };
        run.ledger.lane(self.lane).opening_hangs = first.0 == FOR_EVER;
        self.follow([first], run);
    }

    pub fn take_prompt(&mut self, assignment: Assignment, run: &mut Run) {
        let key = self.task.turn(assignment.seq);
        run.tally.count("agent.prompted");
        run.judge_prompt(key, self.prompt);
        if !self.alive {
            return;
        }
        (self.prompt, self.last, self.silent_since) = (Some(key), key, run.now);
        // To the worker, whatever it reads from now on is this turn's doing.
        run.ledger.turn(key).acted = !self.pipe.is_empty();
        let me = NewTask { policy: self.policy, ..NewTask::plain(self.task) };
        let script = run.scripts.remove(&key);
        if let Some((_, found)) = &mut self.job {
            *found = run.repository.files(&self.root);
            self.script.extend(script.unwrap_or_else(|| run.improvise_job()));
        } else {
            let is_set_up = !self.needs_setup || run.ledger.set_up.contains(&self.task);
            require!(run, is_set_up, "{key:?} is sent before its set-up has succeeded");
            // It asks once too often for what it was allowed.
            let allowed = assignment.allowances.into_iter().filter_map(|it| it.tool);
            self.to_ask_again = allowed.flat_map(|tool| [tool.input.clone(), tool.input]).collect();
            self.script.extend(self.to_ask_again.iter().map(|_| (0, Act::Ask(5 * SECOND))));
            self.script
                .extend(script.unwrap_or_else(|| run.improvise(self.delegate.then_some(me))));
        }
        if self.due.is_none() {
            self.schedule(run);
        }
    }

    pub fn take_options(&mut self) {
        self.pipe.extend(self.alive.then_some(Input::Agent(Heard::OptionsSet(Ok(())))));
    }

    pub fn take_steer(&mut self, id: u32, words: &str, run: &mut Run) {
        let taken = self.prompt.is_some() && !run.misbehaves();
        run.judge_steer(self.task, words, taken);
        let steered = Heard::Steered { id, taken };
        self.pipe.extend(self.alive.then_some(Input::Agent(steered)));
    }

    pub fn has_tools(&self) -> bool {
        self.tool.is_some() || self.background.is_some()
    }

    pub fn take_cancel(&mut self, run: &mut Run) {
        let Some(key) = self.prompt else { return };
        run.tally.count("agent.cancelled");
        run.ledger.turn(key).got_cancel = true;
        self.measure_silence(run);
        if run.misbehaves() {
            return run.tally.count("agent.ignored_cancel");
        }
        self.asking = None;
        // Real harnesses leave a tool running, or answer as if they had finished.
        let answer = if run.misbehaves() { Act::EndTurn } else { Act::EndCancelled };
        run.ledger.turn(key).dropped_tool = self.tool.is_some();
        self.tool = self.tool.filter(|_| run.chance(40));
        let pause = run.span(2 * SECOND);
        self.follow([(pause, answer)], run);
    }

    pub fn take_answer(&mut self, ask: AskId, option: Option<&str>, run: &mut Run) {
        let id = ask.0.to_string();
        let is_allowed = option == Some("allow_once") && run.use_allowance(&id, &self.inputs[&ask]);
        let given = match (self.policy, run.ledger.decisions.get(&id)) {
            _ if is_allowed => "allow_once",
            (Policy::All, _) => "allow_once",
            (Policy::None, _) | (_, Some(Decision::Deny)) => "reject_once",
            _ => "nothing",
        };
        require!(
            run,
            option.is_none_or(|option| option == given),
            "promise 4: request {} of {:?} got {option:?}, and was given {given}",
            ask.0,
            self.last
        );
        if self.asking != Some(ask) {
            return;
        }
        run.tally.count("agent.answered");
        (self.asking, self.silent_since) = (None, run.now);
        self.script.pop_front();
        if let Some(key) = self.prompt.filter(|_| option == Some("reject_once") && run.chance(50)) {
            run.ledger.turn(key).gave_up = true;
            self.script = [(0, Act::EndCancelled)].into();
        }
        self.schedule(run);
    }

    pub fn lose_stdin(&mut self, run: &mut Run) {
        self.measure_silence(run);
        if self.alive && !run.misbehaves() {
            let pause = run.span(SECOND);
            self.follow([(pause, Act::Exit)], run);
        }
    }

    pub fn take_signal(&mut self, signal: Signal, run: &mut Run) {
        // Even KILL misses a process that was forked just then.
        if !run.chance(if signal == Signal::Kill { 20 } else { 40 }) {
            if signal == Signal::Kill {
                run.tally.count("agent.killed");
            }
            self.vanish(run);
            run.after(0, Event::Wake(self.lane));
        }
    }

    /// Kills what the last turn's tools started. Returns whether there was any.
    pub fn lose_tools(&mut self) -> bool {
        let left = self.background.take_if(|turn| *turn == self.last);
        self.tool.take().or(left).is_some()
    }

    pub fn vanish(&mut self, run: &mut Run) {
        self.exit(run);
        (self.tool, self.background) = (None, None);
    }

    pub fn crash(&mut self, run: &mut Run) {
        run.ledger.lane(self.lane).crashed |= self.alive;
        self.exit(run);
    }

    /// Its tools live on.
    fn exit(&mut self, run: &mut Run) {
        self.measure_silence(run);
        if std::mem::take(&mut self.alive) {
            let exited = Input::AdapterExited { detail: String::new(), retry: true };
            self.pipe.extend([Input::OutputClosed, exited]);
        }
        (self.prompt, self.asking, self.is_opening) = (None, None, false);
        self.follow([], run);
    }

    /// Does the act that is due, and returns it.
    pub fn act(&mut self, run: &mut Run) -> Option<Act> {
        let (_, act) = self.script.pop_front()?;
        say!(run, "agent in lane {} ({:?}): {act:?}", self.lane, self.last);
        match act {
            Act::OpenSession => self.open_session(run),
            Act::CallModel => self.call_model(run),
            Act::Say => self.show(Heard::Output(Item::Text("words".to_owned())), run),
            Act::StartTool => {
                self.show(tool(ToolStatus::Running), run);
                self.tool = Some(self.last);
                run.ledger.turn(self.last).went_on = self.prompt.is_none();
            }
            Act::EndTool => {
                self.show(tool(ToolStatus::Completed), run);
                self.tool = None;
            }
            Act::LeaveProcess => {
                run.tally.count("agent.background");
                self.background = Some(self.last);
                let lifetime = run.span(5 * MINUTE);
                run.after(lifetime, Event::ProcessEnds(self.lane));
            }
            Act::Ask(patience) => self.ask(patience, run),
            Act::Withdraw => {
                run.tally.count("agent.withdrew");
                self.pipe.extend(self.asking.take().map(Heard::Withdrawn).map(Input::Agent));
                self.silent_since = run.now;
            }
            Act::Edit => {
                let edit = run.serial();
                run.repository.edit(&self.root, edit);
            }
            Act::Spawn(_) | Act::CallLanes => {}
            Act::EndTurn => self.finish(Stop::EndTurn, run),
            Act::EndCancelled => self.finish(Stop::Cancelled, run),
            Act::EndWithError => {
                let failure = Outcome::failed(Cause::AgentError, "");
                self.finish(Stop::Failed(Outcome { exit_status: Some(1), ..failure }), run)
            }
            Act::Crash => self.crash(run),
            Act::Exit => self.exit(run),
        }
        self.schedule(run);
        Some(act)
    }

    pub fn repeat(&mut self, act: Act, run: &mut Run) {
        self.script.push_front((2 * SECOND, act));
        self.schedule(run);
    }

    fn call_model(&mut self, run: &mut Run) {
        let (harness, _) = HARNESSES[self.harness];
        if harness == SHELL {
            return;
        }
        let Some(refusal) = run.call_model(self.task, harness) else {
            let usage = Usage { input_tokens: Some(TOKENS), ..Usage::default() };
            return self.pipe.push_back(Input::Agent(Heard::Spent { usage, unpriced: false }));
        };
        if let Some(key) = self.prompt {
            run.ledger.turn(key).was_refused = refusal.cause() != Cause::AuthRequired;
        }
        self.script.clear();
        self.finish(Stop::Failed(refusal), run);
    }

    fn open_session(&mut self, run: &mut Run) {
        self.is_opening = false;
        let reloadable = HARNESSES[self.harness].0 != FORGETFUL;
        let loads = !self.launch.session.is_empty() && reloadable && !run.misbehaves();
        let is_kept = self.launch.has_history || !(self.has_turn || self.launch.session.is_empty());
        if !loads && is_kept {
            run.ledger.lane(self.lane).refused_load = true;
            let lost = Outcome::new(State::SessionLost, Cause::LoadRefused, "");
            return self.pipe.push_back(Input::Agent(Heard::Failed(lost)));
        }
        self.session = format!("session-{}", self.lane);
        if loads {
            run.tally.count("agent.reloaded");
            self.session.clone_from(&self.launch.session);
        }
        let same = self.runs_job
            || run.ledger.histories.get(&self.task).is_none_or(|had| *had == self.session);
        require!(run, same, "promise 6: {:?} gets a fresh session in place of its own", self.task);
        let opened = Opened { session: self.session.clone(), reloadable, ..Opened::default() };
        self.pipe.push_back(Input::Agent(Heard::Opened(opened)));
        let offer = Offer { can_steer: HARNESSES[self.harness].0 != SHELL, ..Offer::default() };
        self.pipe.push_back(Input::Agent(Heard::Offered(offer)));
    }

    fn ask(&mut self, patience: u64, run: &mut Run) {
        let ask = AskId(run.serial());
        let id = ask.0.to_string();
        let again = self.to_ask_again.pop();
        let is_question = again.is_none() && run.chance(30);
        let input = again.unwrap_or(id.clone());
        self.inputs.insert(ask, input.clone());
        let field = Field { name: "answer".into(), secret: run.chance(30), ..Field::default() };
        let question = Question { message: id.clone(), fields: vec![field] };
        let tool = ToolCall { id, input, ..ToolCall::default() };
        let choice =
            |kind: &str| Choice { id: kind.into(), kind: kind.into(), ..Choice::default() };
        let choices = vec![choice("allow_once"), choice("reject_once")];
        match is_question {
            true => self.show(Heard::Questioned { ask, question }, run),
            false => self.show(Heard::Asked { ask, tool, choices }, run),
        }
        self.asking = Some(ask);
        self.script.push_front((patience, Act::Withdraw));
    }

    fn finish(&mut self, stop: Stop, run: &mut Run) {
        self.measure_silence(run);
        if let Some(key) = self.prompt.take() {
            match self.job.take().filter(|_| stop == Stop::EndTurn) {
                Some((TurnKind::Setup, _)) => _ = run.ledger.set_up.insert(self.task),
                Some((_, found)) if found == run.repository.files(&self.root) => {
                    run.repository.passed.insert(found);
                }
                _ => {}
            }
            run.ledger.turn(key).answer = Some(stop.clone());
            self.pipe.push_back(Input::Agent(Heard::Finished(stop)));
        }
    }

    /// Shows progress.
    fn show(&mut self, event: Heard, run: &mut Run) {
        self.measure_silence(run);
        self.silent_since = run.now;
        run.ledger.turn(self.last).acted = true;
        if self.prompt.is_none() {
            run.tally.count("agent.after_turn");
        }
        self.pipe.push_back(Input::Agent(event));
    }

    fn measure_silence(&self, run: &mut Run) {
        let Some(key) = self.prompt.filter(|_| self.asking.is_none()) else { return };
        let account = run.ledger.turn(key);
        let longest =
            if self.tool.is_some() { &mut account.tool_silence } else { &mut account.silence };
        *longest = (run.now - self.silent_since).max(*longest);
    }

    fn follow(&mut self, script: impl IntoIterator<Item = (u64, Act)>, run: &Run) {
        self.script = script.into_iter().collect();
        self.schedule(run);
    }

    fn schedule(&mut self, run: &Run) {
        self.due = self.script.front().map(|(pause, _)| run.now + pause);
    }
}

fn tool(status: ToolStatus) -> Heard {
    Heard::Output(Item::Tool(ToolCall { status: status.into(), ..ToolCall::default() }))
}
