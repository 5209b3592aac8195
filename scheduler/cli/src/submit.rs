//! `run`, `send` and `handoff`: the verbs that queue a turn.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, ValueEnum, ValueHint};
use clap_complete::ArgValueCandidates;
use lanes_client::{Client, fresh_id, reason, status_of, text, wording};
use lanes_proto::Timeout;
use lanes_proto::v1::{
    Checkout, Environment, GetResultRequest, Policy, SendRequest, State, SubmitRequest,
    SubmitResponse, Task, Timeouts, TurnResult,
};
use prost_types::Duration;

use super::args::{self, TaskArg};
use super::context::{Context, detachable};
use super::exit::Exit;
use super::follow::{self, View};
use super::screen::{self, Screen};
use super::{completions, output, prompt};

/// Start a task and follow its first turn
#[derive(Args)]
#[command(after_help = "\
Examples:
  lanes run 'Fix the flaky test'
  lanes run -d -a codex -n docs --worktree 'Document the public API'
  lanes run -q - < prompt.md > answer.md
  lanes run -a shell --after docs --in docs 'cargo test'")]
pub struct Run {
    /// What to do, or - to read it from standard input
    prompt: String,
    #[command(flatten)]
    turn: TurnFlags,
    #[command(flatten)]
    task: TaskFlags,
    /// Continue one of the harness's own sessions; `lanes sessions` lists them
    #[arg(long, value_name = "ID")]
    session: Option<String>,
}

/// Send a task a further prompt, in the same conversation
#[derive(Args)]
#[command(after_help = "\
Examples:
  lanes send docs 'Now add examples'
  lanes send docs --now 'Stop: leave the README alone'")]
pub struct Send {
    #[command(flatten)]
    task: TaskArg,
    /// What to do, or - to read it from standard input
    prompt: String,
    /// Interrupt the running turn and run this one next
    #[arg(long)]
    now: bool,
    /// Keep the running agent and the environment that it has, even if yours differs
    #[arg(long)]
    keep_env: bool,
    #[command(flatten)]
    turn: TurnFlags,
}

/// Start a new task with a settled one's instructions, result and changed files as its context
#[derive(Args)]
#[command(after_help = "Example:\n  lanes handoff docs -a claude 'Review this work'")]
pub struct Handoff {
    #[command(flatten)]
    from: TaskArg,
    /// What to do next, or - to read it from standard input
    prompt: Option<String>,
    #[command(flatten)]
    turn: TurnFlags,
    #[command(flatten)]
    task: TaskFlags,
}

#[derive(Args)]
struct TurnFlags {
    /// Return once the request is stored, and print the task's name
    #[arg(short, long)]
    detach: bool,
    /// Print the final message alone
    #[arg(short, long)]
    quiet: bool,
    /// Attach an image or a document (repeatable)
    #[arg(long = "file", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Make the command safe to repeat: the same id and content give the first turn
    #[arg(long, value_name = "ID")]
    request_id: Option<String>,
    /// Cancel the turn if it is still queued after this long; 0 for no limit
    #[arg(long, value_name = "DURATION", value_parser = args::duration)]
    ttl: Option<Duration>,
}

#[derive(Args)]
struct TaskFlags {
    /// The harness to use; `lanes harness ls` lists them
    #[arg(short = 'a', long, add = ArgValueCandidates::new(completions::harnesses))]
    harness: Option<String>,
    /// The task's name [default: made from the prompt]
    #[arg(short, long)]
    name: Option<String>,
    /// Where the agent works
    #[arg(short = 'C', long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    directory: Option<PathBuf>,
    /// Work in this task's directory, such as its worktree
    #[arg(long = "in", value_name = "TASK", conflicts_with = "directory")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    #[arg(add = ArgValueCandidates::new(completions::tasks))]
    in_task: Option<String>,
    /// The agent's model
    #[arg(long)]
    model: Option<String>,
    /// The agent's mode
    #[arg(long)]
    mode: Option<String>,
    /// Any other session option that the agent offers (repeatable)
    #[arg(short, long = "option", value_name = "KEY=VALUE", value_parser = args::pair)]
    options: Vec<(String, String)>,
    /// Who answers the agent's permission requests
    #[arg(long, value_name = "POLICY")]
    approve: Option<Approve>,
    /// Work in a git worktree and branch of its own
    #[arg(long, conflicts_with = "shared")]
    worktree: bool,
    /// Run beside other tasks in the same checkout
    #[arg(long)]
    shared: bool,
    /// Start once this task has completed (repeatable)
    #[arg(long, value_name = "TASK", add = ArgValueCandidates::new(completions::tasks))]
    after: Vec<String>,
    /// Let the agent start child tasks
    #[arg(long)]
    delegate: bool,
    #[arg(help = format!("Set a limit for this task: {} (repeatable)", timeout_names()))]
    #[arg(long = "timeout", value_name = "NAME=DURATION", value_parser = timeout)]
    timeouts: Vec<(Timeout, Duration)>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Approve {
    /// You answer every request
    Ask,
    /// Reads and searches are allowed; you answer the rest
    Reads,
    /// Everything is allowed
    All,
    /// Everything is denied
    None,
}

fn task_timeouts() -> impl Iterator<Item = Timeout> {
    Timeout::ALL.iter().copied().filter(|timeout| timeout.is_per_task())
}

fn timeout_names() -> String {
    task_timeouts().map(Timeout::name).collect::<Vec<_>>().join(", ")
}

fn timeout(text: &str) -> Result<(Timeout, Duration), String> {
    let (name, duration) = args::pair(text)?;
    let timeout = task_timeouts().find(|timeout| timeout.name() == name);
    let timeout = timeout.ok_or_else(|| format!("the limits are {}", timeout_names()))?;
    Ok((timeout, args::duration(&duration)?))
}

impl Run {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let mut request = self.task.request(&self.turn)?;
        request.prompt = Some(prompt::read(&self.prompt, &self.turn.files)?);
        match self.session {
            Some(session) => request.session_id = session,
            None if request.directory.is_empty() && request.in_task.is_empty() => {
                request.directory = args::directory(None)?;
            }
            None => {}
        }
        self.turn.queue(cx, async |cx| submit(cx, request).await).await
    }
}

impl Handoff {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let mut request = self.task.request(&self.turn)?;
        request.handoff_from = self.from.task;
        if self.prompt.is_some() || !self.turn.files.is_empty() {
            let text = self.prompt.context("say what the agent should do with the files")?;
            request.prompt = Some(prompt::read(&text, &self.turn.files)?);
        }
        self.turn.queue(cx, async |cx| submit(cx, request).await).await
    }
}

impl Send {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let request = SendRequest {
            task: self.task.task,
            prompt: Some(prompt::read(&self.prompt, &self.turn.files)?),
            environment: Some(Environment::current()),
            request_id: self.turn.request_id(),
            ttl: self.turn.ttl,
            now: self.now,
            keep_environment: self.keep_env,
        };
        self.turn.queue(cx, async |cx| cx.scheduler.call_traced(Client::send, request).await).await
    }
}

impl TaskFlags {
    fn request(self, turn: &TurnFlags) -> Result<SubmitRequest> {
        let named = [("model", self.model), ("mode", self.mode)].into_iter();
        let named = named.filter_map(|(key, value)| Some((key.to_owned(), value?)));
        let mut timeouts = Timeouts::default();
        for (timeout, duration) in self.timeouts {
            timeouts.set(timeout, duration);
        }
        let approve = match self.approve {
            None => Policy::Unspecified,
            Some(Approve::Ask) => Policy::Ask,
            Some(Approve::Reads) => Policy::Reads,
            Some(Approve::All) => Policy::All,
            Some(Approve::None) => Policy::None,
        };
        let checkout = match (self.worktree, self.shared) {
            (true, _) => Checkout::Worktree,
            (_, true) => Checkout::Shared,
            _ => Checkout::Unspecified,
        };
        let directory = self.directory.map(|path| args::directory(Some(&path))).transpose()?;
        Ok(SubmitRequest {
            harness: self.harness.unwrap_or_default(),
            name: self.name.unwrap_or_default(),
            directory_is_default: directory.is_none(),
            directory: directory.unwrap_or_default(),
            in_task: self.in_task.unwrap_or_default(),
            environment: Some(Environment::current()),
            request_id: turn.request_id(),
            ttl: turn.ttl,
            options: self.options.into_iter().chain(named).collect(),
            approve: approve.into(),
            checkout: checkout.into(),
            after: self.after,
            delegate: self.delegate,
            timeouts: Some(timeouts),
            ..SubmitRequest::default()
        })
    }
}

/// Submits, and lets a person who is there choose what to do about a checkout that is held.
async fn submit(cx: &mut Context, mut request: SubmitRequest) -> Result<SubmitResponse> {
    request.refuse_if_checkout_held = request.checkout() == Checkout::Unspecified
        && request.after.is_empty()
        && !cx.json
        && screen::can_ask()
        && !cx.home.is_inside_lane();
    let refusal = match cx.scheduler.call_traced(Client::submit, request.clone()).await {
        Err(error) if is_checkout_held(&error) => error,
        answer => return answer,
    };
    let mut screen = Screen::new();
    screen.forget_typing();
    screen.remark(&text::visible(&refusal.to_string()));
    request.refuse_if_checkout_held = false;
    request.set_checkout(loop {
        let answer =
            screen.ask("Use a [w]orktree, [s]hare the checkout, or [q]ueue and wait?").await;
        match answer.context("nothing was started")?.as_str() {
            "w" | "worktree" => break Checkout::Worktree,
            "s" | "share" => break Checkout::Shared,
            "q" | "queue" | "wait" => break Checkout::Unspecified,
            _ => {}
        }
    });
    cx.scheduler.call_traced(Client::submit, request).await
}

fn is_checkout_held(error: &anyhow::Error) -> bool {
    status_of(error).and_then(reason).as_deref() == Some("CHECKOUT_HELD")
}

impl TurnFlags {
    /// There is always one, so that a request whose connection breaks can be sent again.
    fn request_id(&self) -> String {
        self.request_id.clone().unwrap_or_else(fresh_id)
    }

    /// Queues a turn by the given call, and follows it unless told not to.
    async fn queue(
        &self,
        cx: &mut Context,
        call: impl AsyncFnOnce(&mut Context) -> Result<SubmitResponse>,
    ) -> Result<Exit> {
        let mut stored = None;
        let exit = detachable(async {
            let response = call(cx).await?;
            for remark in &response.remarks {
                output::remark(text::clean(remark));
            }
            if self.detach || cx.home.is_inside_lane() {
                self.leave(cx, &response);
                return Ok(Exit::Done);
            }
            let task = stored.insert(response.task.unwrap_or_default());
            self.stay(cx, task, response.turn.unwrap_or_default().seq).await
        })
        .await?;
        match (exit, stored) {
            (Exit::Detached, Some(task)) => follow::say_detached(&task),
            (Exit::Detached, None) => output::remark("`lanes ls` shows whether it was stored."),
            _ => {}
        }
        Ok(exit)
    }

    fn leave(&self, cx: &Context, response: &SubmitResponse) {
        let name = response.task.as_ref().map(|task| task.name.as_str()).unwrap_or_default();
        cx.print(response, |_| text::inline(name));
        if cx.home.is_inside_lane() {
            output::remark(wording::END_YOUR_TURN);
        } else if let Some(turn) = response.turn.as_ref().filter(|_| !cx.json && !self.quiet)
            && (response.repeated || turn.state() == State::Queued)
        {
            output::remark(wording::outcome(name, turn));
        }
    }

    async fn stay(&self, cx: &mut Context, task: &Task, seq: u32) -> Result<Exit> {
        let result_only = self.quiet || cx.json;
        let view = if result_only { View::Nothing } else { View::Text };
        let turn = follow::follow(cx, task, seq, view).await?;
        let may_call = !follow::was_shut_down(&turn);
        if result_only {
            let result = if may_call && turn.start_time.is_some() {
                let request = GetResultRequest { task: task.id.clone(), turn: seq };
                cx.scheduler.call(Client::get_result, request).await?
            } else {
                TurnResult {
                    task: task.name.clone(),
                    turn: Some(turn.clone()),
                    ..Default::default()
                }
            };
            cx.print(&result, |result| text::clean(&result.final_message));
        }
        let exit = match result_only && turn.state() == State::Completed {
            true => Exit::Done,
            false => follow::conclude(task, &turn),
        };
        if may_call && console::user_attended_stderr() {
            cx.opened_turn(&task.id, &turn).await;
        }
        if may_call && task.delegate && !cx.scheduler.task(&task.id).await?.settled {
            let name = text::word(&task.name);
            output::remark(format!("{name} has not settled; `lanes wait {name}` waits for that."));
        }
        Ok(exit)
    }
}
