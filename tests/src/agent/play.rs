//! What each step does.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail, ensure};
use nix::sys::signal::{Signal, raise};
use serde_json::{Value, json};

use super::call::{Answer, Call, Reply};
use super::folder::open_append;
use super::ledger::Event;
use super::script::{Fact, Ignored, Repeat, Sink, Step, chunk, tool_output};
use super::server::{Request, option_id};
use super::session::Record;
use super::wire::{self, RpcError};
use super::{children, mcp};
use crate::prose::{self, Instruction};

impl Call {
    pub fn play(self: &Arc<Self>, step: &Step) -> Result<()> {
        // A script that opens with its reaction shows it however early the cancel comes.
        if !matches!(step, Step::OnCancel(_) | Step::Ignore(_)) {
            self.go_on()?;
        }
        match step {
            Step::Say(text) => self.say(text)?,
            Step::Print(fact) => self.say(&self.fact(fact)?)?,
            Step::Update(update) => self.update(self.with_absolute_paths(update.clone())),
            Step::Switch { option, value } => self.switch(option, value)?,
            Step::Replay => self.replay()?,
            Step::CallModel => {
                let amount = self.agent.folder.call_model(&self.session()?.id)?;
                let cost = json!({"amount": amount, "currency": "USD"});
                self.update(
                    json!({"sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": cost}),
                );
            }
            Step::Flood { count, size, to } => self.flood(*count, *size, *to)?,
            Step::Stdout(bytes) => self.agent.wire.write(&self.with_session(bytes))?,
            Step::Stderr(bytes) => io::stderr().write_all(bytes)?,

            Step::Ask { name, tool, options } => self.ask(name, tool, options)?,
            Step::Question { name, params } => {
                self.request(name, "elicitation/create", params.clone(), &[])?;
            }
            Step::Request { method, params } => {
                self.request(method, method, params.clone(), &[])?
            }
            Step::Withdraw(name) => self.withdraw(name)?,

            Step::Gate(file) => self.poll(|| self.gate_is_open(file))?,
            Step::Sleep(duration) => self.sleep(*duration)?,
            Step::Hang => self.wait(|_| None)?,
            Step::Heed => {
                let words = self.wait(|state| state.steers.pop_front())?;
                self.say(&format!("steer: {words}\n"))?;
            }
            Step::Lock { or_exit } => self.lock(*or_exit)?,
            Step::Repeat(repeat, step) => self.repeat(repeat, step)?,
            Step::Background(step) => {
                let call = self.clone();
                let step = step.clone();
                let thread = thread::spawn(move || call.play(&step));
                self.progress().background.push(thread);
            }
            Step::Join => self.join()?,

            Step::Note(text) => self.record(Event::Note { text: text.clone() }),
            Step::Append(file, bytes) => open_append(&self.cwd().join(file))?.write_all(bytes)?,
            Step::Shell(command) => self.as_tool(command, || children::shell(self, command))?,
            Step::Obey { asks } => self.obey(*asks)?,
            Step::Spawn(linger) => children::spawn(self, linger)?,
            Step::Mcp { tool, arguments } => {
                self.as_tool(tool, || mcp::call(self.session()?, tool, arguments))?;
            }

            Step::OnCancel(reaction) => self.progress().reaction = *reaction,
            Step::Ignore(Ignored::Eof) => self.agent.state().ignore_eof = true,
            Step::Ignore(Ignored::Term) => children::ignore_term()?,
            Step::End(reason) => self.answer(Answer::Stop(reason)),
            Step::Respond(result) => self.answer(Answer::Raw(result)),
            Step::Error { code, message } => return Err(anyhow!(RpcError(*code, message.clone()))),
            Step::Exit(code) => self.agent.exit(*code),
            Step::Crash => raise(Signal::SIGKILL)?,
        }
        Ok(())
    }

    fn say(&self, text: &str) -> Result<()> {
        if let Some(Reply::Prompt { .. }) = self.reply {
            self.session()?.remember(&Record::Agent(text.into()))?;
        }
        self.update(chunk("agent_message_chunk", text));
        Ok(())
    }

    fn fact(&self, fact: &Fact) -> Result<String> {
        let session = self.session()?;
        let value = match fact {
            Fact::Env(name) => std::env::var(name).ok(),
            Fact::Setting(option) => session.setting(&self.agent.flags, option),
            Fact::Cwd => Some(session.cwd.display().to_string()),
            Fact::Session => Some(session.id.clone()),
            Fact::History => {
                let prompts = session.history()?.into_iter().filter_map(|record| match record {
                    Record::User(text) => Some(text),
                    _ => None,
                });
                Some(Value::from_iter(prompts).to_string())
            }
            Fact::Blocks => match &self.reply {
                Some(Reply::Prompt { blocks, .. }) => Some(blocks.to_string()),
                _ => None,
            },
            Fact::Mcp => Some(session.mcp_servers.to_string()),
            Fact::Client => Some(self.agent.state().client.to_string()),
        };
        Ok(value.unwrap_or("(unset)".into()))
    }

    fn obey(&self, asks: bool) -> Result<()> {
        let Some(Reply::Prompt { blocks, .. }) = &self.reply else { bail!("there is no prompt") };
        match prose::instruction(blocks[0]["text"].as_str().unwrap_or_default()) {
            Some(Instruction::Run { command, needs_permission }) => {
                if asks && needs_permission {
                    let tool = json!({"toolCallId": "obey", "title": command, "kind": "execute"});
                    self.ask("obey", &tool, &["allow_once".into(), "reject_once".into()])?;
                    let last = self.agent.state().requests.last().and_then(|r| r.answer.clone());
                    ensure!(last.as_deref() == Some("allow_once"), "not allowed");
                }
                self.as_tool(command, || children::shell(self, command))
            }
            Some(Instruction::ListLabels) => {
                self.say(&prose::labels([self.fact(&Fact::History)?.as_str()].into_iter()))
            }
            None => self.say("Noted."),
        }
    }

    fn switch(&self, option: &str, value: &str) -> Result<()> {
        let session = self.session()?;
        session.set(option, value)?;
        let offer = session.offer(&self.agent.flags);
        if option == "mode" {
            self.update(json!({"sessionUpdate": "current_mode_update", "currentModeId": value}));
        }
        if let Some(options) = offer.get("configOptions") {
            self.update(json!({"sessionUpdate": "config_option_update", "configOptions": options}));
        }
        Ok(())
    }

    fn replay(&self) -> Result<()> {
        for record in self.session()?.history()? {
            match record {
                Record::User(text) => self.update(chunk("user_message_chunk", &text)),
                Record::Agent(text) => self.update(chunk("agent_message_chunk", &text)),
                Record::Created(_) | Record::Set(..) => {}
            }
        }
        Ok(())
    }

    /// Encodes one piece and writes it in pipe-sized batches, so that the reader sets the pace.
    fn flood(&self, count: u64, size: usize, to: Sink) -> Result<()> {
        let text = "x".repeat(size);
        let frame = |update| wire::frame(wire::update(self.session_id(), update));
        let piece = match to {
            Sink::Message => frame(chunk("agent_message_chunk", &text)),
            Sink::Thought => frame(chunk("agent_thought_chunk", &text)),
            Sink::Tool => frame(json!({
                "sessionUpdate": "tool_call_update", "toolCallId": "flood",
                "content": [tool_output(&text)],
            })),
            Sink::Stdout | Sink::Stderr => (text + "\n").into_bytes(),
            Sink::Line => text.into_bytes(),
        };
        let per_batch = (65_536 / piece.len().max(1)).max(1);
        let batch = piece.repeat(per_batch);
        for sent in (0..count).step_by(per_batch) {
            self.go_on()?;
            let bytes = &batch[..piece.len() * (count - sent).min(per_batch as u64) as usize];
            match to {
                Sink::Stderr => io::stderr().write_all(bytes)?,
                _ => self.agent.wire.write(bytes)?,
            }
        }
        Ok(())
    }

    fn ask(&self, name: &str, tool: &Value, kinds: &[String]) -> Result<()> {
        let options = kinds.iter().enumerate().map(|(at, option)| {
            let (kind, name) = option.split_once(':').unwrap_or((option, option));
            json!({"optionId": option_id(at), "name": name, "kind": kind})
        });
        let tool = self.with_absolute_paths(tool.clone());
        let params = json!({"toolCall": tool, "options": Value::from_iter(options)});
        self.request(name, "session/request_permission", params, kinds)
    }

    fn request(&self, name: &str, method: &str, mut params: Value, kinds: &[String]) -> Result<()> {
        let session = self.session_id().map(String::from);
        if let Some(params) = params.as_object_mut() {
            params.entry("sessionId").or_insert(json!(session));
        }
        let id = {
            let requests = &mut self.agent.state().requests;
            requests.push(Request {
                name: name.into(),
                session,
                options: kinds.into(),
                sent: false,
                answer: None,
            });
            requests.len() - 1
        };
        self.agent.wire.send(json!({"id": id, "method": method, "params": params}));
        self.agent.state().requests[id].sent = true;
        self.agent.changed.notify_all();
        let answer = self.wait(|state| state.requests[id].answer.clone())?;
        self.say(&format!("{name}: {answer}\n"))
    }

    fn withdraw(&self, name: &str) -> Result<()> {
        let pending = |asked: &Request| asked.name == name && asked.sent && asked.answer.is_none();
        let id = self.wait(|state| {
            let id = state.requests.iter().rposition(pending)?;
            state.requests[id].answer = Some("withdrawn".into());
            Some(id)
        })?;
        self.agent.wire.send(json!({"method": "$/cancel_request", "params": {"requestId": id}}));
        self.agent.changed.notify_all();
        Ok(())
    }

    fn gate_is_open(&self, file: &Path) -> bool {
        self.agent.folder.path().join(file).exists()
    }

    fn lock(&self, or_exit: bool) -> Result<()> {
        let file = open_append(&self.agent.folder.path().join("lock"))?;
        if or_exit && file.try_lock().is_err() {
            eprintln!("database is locked");
            self.agent.exit(1);
        }
        self.poll(|| file.try_lock().is_ok())?;
        self.progress().lock = Some(file);
        Ok(())
    }

    fn repeat(self: &Arc<Self>, repeat: &Repeat, step: &Step) -> Result<()> {
        let start = Instant::now();
        for _ in 0..repeat.times {
            let open = repeat.until.as_ref().is_some_and(|gate| self.gate_is_open(gate));
            if open || start.elapsed() >= repeat.lasting {
                break;
            }
            self.play(step)?;
            self.sleep(repeat.every)?;
        }
        Ok(())
    }

    /// Reports `work`, which gives its success and output, as a tool call, and says the output.
    fn as_tool(&self, title: &str, work: impl FnOnce() -> Result<(bool, String)>) -> Result<()> {
        let id = format!("call-{:08x}", fastrand::u32(..));
        self.update(json!({
            "sessionUpdate": "tool_call", "toolCallId": id, "title": title, "kind": "execute",
            "status": "in_progress", "rawInput": {"command": title},
        }));
        let (success, output) = work().with_context(|| format!("cannot run `{title}`"))?;
        self.update(json!({
            "sessionUpdate": "tool_call_update", "toolCallId": id,
            "status": if success { "completed" } else { "failed" },
            "content": [tool_output(&output)],
        }));
        self.say(&output)
    }

    /// ACP wants the paths of locations and diffs absolute.
    fn with_absolute_paths(&self, mut update: Value) -> Value {
        for key in ["locations", "content"] {
            for item in update.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten() {
                if let Some(Value::String(path)) = item.get_mut("path") {
                    *path = self.cwd().join(&path).display().to_string();
                }
            }
        }
        update
    }

    fn with_session(&self, mut bytes: &[u8]) -> Vec<u8> {
        const MARK: &[u8] = b"{session}";
        let mut out = Vec::new();
        while let Some(at) = bytes.windows(MARK.len()).position(|window| window == MARK) {
            out.extend([&bytes[..at], self.session_id().unwrap_or_default().as_bytes()].concat());
            bytes = &bytes[at + MARK.len()..];
        }
        [&out, bytes].concat()
    }
}
