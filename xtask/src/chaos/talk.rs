//! The storm's talking shift: tasks that ask, are slow to get an answer and are steered, on a harness
//! with one place, so that they are parked too. Their agents' own ledger is the judge.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use ::lanes_client::Client as Stub;
use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use lanes_proto::v1::*;
use lanes_tests::agent::{Event, Folder};
use serde_json::json;
use tonic::Code;

use super::client::{Client, is_status};
use super::rig::Rig;
use super::say;

const HARNESS: &str = "talking";
/// A continuation asks for the same again.
const DEED: &str = "ask deed; say Done.";
const ROUNDS: usize = 200;

pub struct Talk<'a> {
    rig: &'a Rig<'a>,
    agent: Folder,
    chats: Mutex<Vec<Chat>>,
}

/// One task, and all that was acknowledged of it.
#[derive(Default)]
struct Chat {
    task: Task,
    steers: Vec<(String, SteerResponse)>,
    answers: usize,
    /// With those whose acknowledgement may have been lost.
    allowances: usize,
}

impl<'a> Talk<'a> {
    pub fn new(rig: &'a Rig) -> Result<Self> {
        let home = &rig.home;
        let agent = Folder::create(home.root().join("talking-agent"))?;
        let program = home.binaries.join("scripted-agent");
        let command = json!([program, "--dir", agent.path(), "--on-prose", DEED]);
        let table = format!(
            "[harness.{HARNESS}]\ncommand = {command}\nmax_concurrent = 1\ntimeouts = {{ park = '100ms' }}\n"
        );
        fs::write(&home.paths.config, fs::read_to_string(&home.paths.config)? + &table)?;
        Ok(Self { rig, agent, chats: Mutex::default() })
    }

    fn chats(&self) -> MutexGuard<'_, Vec<Chat>> {
        self.chats.lock().expect("no thread has panicked")
    }

    pub fn work(&self, user: u64, is_over: &AtomicBool) -> Result<()> {
        let mut random = Rng::with_seed(self.rig.plan.seed ^ user);
        let mut client = Client::new(self.rig)?;
        for number in (0..).take_while(|_| !is_over.load(Relaxed)) {
            let name = format!("talk-{user}-{number}");
            let request = SubmitRequest {
                name: name.clone(),
                harness: HARNESS.into(),
                directory: self.rig.home.project.display().to_string(),
                prompt: Some(Prompt {
                    text: format!("question {name}; {DEED}"),
                    files: Vec::new(),
                }),
                environment: Some(self.rig.home.environment()),
                request_id: name.clone(),
                ..Default::default()
            };
            client.call(Stub::submit, request)?;
            let chat = self.converse(&mut client, &name, &mut random)?;
            self.chats().push(chat);
        }
        Ok(())
    }

    fn converse(&self, client: &mut Client, name: &str, random: &mut Rng) -> Result<Chat> {
        let mut chat = Chat::default();
        let environment = Some(self.rig.home.environment());
        // As a rule it has no lane yet.
        if random.u8(..4) == 0 {
            self.steer(client, name, &mut chat)?;
        }
        for _ in 0..ROUNDS {
            let tasks = vec![name.to_owned()];
            client.call(
                Stub::wait,
                WaitRequest { tasks: tasks.clone(), attention: true, ..Default::default() },
            )?;
            let request =
                GetTaskRequest { task: name.into(), turn_limit: 1000, ..Default::default() };
            chat.task = client.call(Stub::get_task, request)?;
            let request = chat.task.turns.iter().flat_map(|turn| &turn.approvals).next().cloned();
            let Some(request) = request else {
                if chat.task.settled && chat.task.state() == State::Completed && chat.task.held == 0
                {
                    return Ok(chat);
                }
                client.call(
                    Stub::retry,
                    RetryRequest { tasks, environment: environment.clone(), ..Default::default() },
                )?;
                continue;
            };
            if chat.steers.len() < 2 && random.bool() {
                self.steer(client, name, &mut chat)?;
            }
            thread::sleep(Duration::from_millis(random.u64(..400)));
            let mut answer =
                AnswerRequest { task: name.into(), id: request.id, ..Default::default() };
            if request.question.is_some() {
                answer.filled =
                    vec![Filled { field: String::new(), values: vec![format!("for {name}.")] }];
                chat.answers += 1;
            } else {
                answer.set_decision(Decision::Allow);
                chat.allowances += 1;
            }
            match client.call(Stub::answer, answer) {
                // Its lane has died meanwhile.
                Err(error) if is_status(&error, Code::FailedPrecondition) => {}
                outcome => drop(outcome?),
            }
        }
        self.rig.show(&["show", name]);
        bail!("{name} does not complete")
    }

    fn steer(&self, client: &mut Client, name: &str, chat: &mut Chat) -> Result<()> {
        let text = format!("say Heard. # {name}/{}.", chat.steers.len());
        let request = SteerRequest {
            task: name.into(),
            text: text.clone(),
            environment: Some(self.rig.home.environment()),
            request_id: text.clone(),
        };
        chat.steers.push((text, client.call(Stub::steer, request)?));
        Ok(())
    }

    pub fn judge(&self) -> Result<()> {
        let chats = self.chats();
        let turns = chats.iter().flat_map(|chat| &chat.task.turns);
        let parked = turns.filter(|turn| turn.cause() == Cause::Parked).count();
        let steers = chats.iter().flat_map(|chat| chat.steers.iter().map(move |it| (chat, it)));
        let fared = |fate| steers.clone().filter(|(_, (_, it))| it.steered() == fate).count();
        let [taken, queued] = [Steered::IntoTurn, Steered::NextTurn].map(fared);
        let questions = chats.iter().map(|chat| chat.answers).sum();
        say(format!(
            "{} talking tasks completed, through {questions} questions, {parked} parkings, {taken} steers \
             into a turn and {queued} as the next.",
            chats.len()
        ));

        let ledger = self.agent.ledger()?;
        let (prompts, steered) = (ledger.prompts(), ledger.steers());
        let is_wrong = |(chat, (text, response)): &(&Chat, &(String, SteerResponse))| {
            let [as_prompt, as_steer] = [&prompts, &steered]
                .map(|all| all.iter().filter(|it| it.starts_with(text)).count());
            let own_turn = chat.task.turns.iter().find(|turn| turn.title == *text);
            let mark = format!("comes first:\n{text}");
            let carried = prompts.iter().filter(|it| it.contains(&mark)).count();
            // A prompt is not sent again if its lane ended just as it was to leave.
            let may_be_cut_off = |turn: &Turn| turn.state() != State::Completed;
            let named = response.turn.as_ref().map_or(0, |turn| turn.seq);
            let mut carriers =
                chat.task.turns.iter().filter(|it| it.seq >= named && it.continues > 0);
            let is_kept = match (own_turn, response.steered()) {
                (Some(turn), _) => as_prompt == 1 || may_be_cut_off(turn),
                (None, Steered::IntoTurn) => {
                    let is_cut_off = |it: &Turn| may_be_cut_off(it) && it.cause() != Cause::Parked;
                    as_steer + carried > 0 || carriers.next().is_some_and(is_cut_off)
                }
                (None, fate) => fate == Steered::Unknown,
            };
            !is_kept || as_steer > 1 || as_prompt + carried > 1
        };
        let answers = ledger.entries.iter().filter_map(|entry| match &entry.event {
            Event::Answer { name, answer } => Some((entry.session.as_ref()?, name, answer)),
            _ => None,
        });
        let strayed = answers.clone().filter(|(_, name, answer)| {
            answer.contains("accept") && !answer.contains(&format!("for {name}."))
        });
        let is_too_free = |chat: &&Chat| {
            let own = answers.clone().filter(|(session, ..)| **session == chat.task.session_id);
            own.filter(|(.., answer)| *answer == "allow_once").count() > chat.allowances
        };
        super::verdict::report(&[
            (
                "steers lost or sent twice",
                steers.filter(is_wrong).map(|(_, it)| it.0.clone()).collect(),
            ),
            ("answers to another question", strayed.map(|it| format!("{it:?}")).collect()),
            (
                "tasks allowed more than a person gave",
                chats.iter().filter(is_too_free).map(|it| it.task.name.clone()).collect(),
            ),
        ])?;
        ensure!(
            self.rig.plan.brief || ![questions, parked, taken, queued].contains(&0),
            "a question, a parking or a kind of steer was never met"
        );
        Ok(())
    }
}
