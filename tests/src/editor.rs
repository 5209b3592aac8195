//! An editor's side of `lanes acp`. It reads only while a test waits for something.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

use serde_json::{Value, json};

use crate::home::{Home, PATIENCE};

/// Dropping it kills `lanes acp`.
pub struct Editor {
    agent: Child,
    lines: Receiver<String>,
    directory: Value,
    last_id: u64,
    /// The session that it opened last.
    pub session: Value,
    /// Every message so far.
    pub seen: Vec<Value>,
}

impl Editor {
    /// Starts `lanes acp` with these flags, and declares no capability.
    #[track_caller]
    pub fn start(home: &Home, flags: &[&str]) -> Self {
        let mut command = home.command(&[&["acp"], flags].concat());
        let mut agent =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("lanes");
        let mut output = BufReader::new(agent.stdout.take().expect("a pipe")).lines();
        let (sender, lines) = sync_channel(0);
        thread::spawn(move || output.try_for_each(|line| sender.send(line.ok()?).ok()));
        let directory = json!(home.project);
        let mut editor =
            Self { agent, lines, directory, last_id: 0, session: Value::Null, seen: Vec::new() };
        editor.declare(json!({}));
        editor
    }

    /// [`Self::start`], with a new session.
    #[track_caller]
    pub fn open(home: &Home, flags: &[&str]) -> Self {
        let mut editor = Self::start(home, flags);
        editor.new_session(json!([]));
        editor
    }

    /// [`Self::start`], with this task loaded.
    #[track_caller]
    pub fn load(home: &Home, task: &str) -> Self {
        let mut editor = Self::start(home, &[]);
        editor.reopen(home, "session/load", task);
        editor
    }

    #[track_caller]
    pub fn declare(&mut self, capabilities: Value) {
        self.call("initialize", json!({"protocolVersion": 1, "clientCapabilities": capabilities}));
    }

    /// Gives the response.
    #[track_caller]
    pub fn new_session(&mut self, mcp_servers: Value) -> Value {
        let params = json!({"cwd": self.directory, "mcpServers": mcp_servers});
        let response = self.call("session/new", params);
        self.session = response["result"]["sessionId"].clone();
        response
    }

    #[track_caller]
    pub fn reopen(&mut self, home: &Home, method: &str, task: &str) {
        // Unlike `show`, this leaves the task's need of attention as it is.
        let tasks = home.json(&["ls"]);
        let mut tasks = tasks.as_array().into_iter().flatten();
        let found = tasks.find(|it| it["name"] == task || it["id"] == task);
        self.session = found.expect("such a task")["id"].clone();
        let response = self.call(method, json!({"cwd": self.directory, "mcpServers": []}));
        assert!(response["result"].is_object(), "{response}");
    }

    /// The id of the session, and of its task.
    pub fn task(&self) -> String {
        self.session.as_str().unwrap_or_default().to_owned()
    }

    pub fn pid(&self) -> u32 {
        self.agent.id()
    }

    pub fn write(&mut self, line: &[u8]) {
        let input = self.agent.stdin.as_mut().expect("an open pipe");
        input.write_all(&[line, b"\n"].concat()).expect("an agent that reads");
    }

    /// Sends a request about the session, and gives its id.
    pub fn request(&mut self, method: &str, mut params: Value) -> u64 {
        if params["sessionId"].is_null() && !self.session.is_null() {
            params["sessionId"] = self.session.clone();
        }
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    /// Sends a request about the session, and gives the response.
    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.request(method, params);
        self.response(id)
    }

    pub fn prompt(&mut self, script: &str) -> u64 {
        self.request("session/prompt", json!({"prompt": [{"type": "text", "text": script}]}))
    }

    pub fn cancel(&mut self) {
        self.send(json!({"method": "session/cancel", "params": {"sessionId": self.session}}));
    }

    pub fn reply(&mut self, request: &Value, result: Value) {
        self.send(json!({"id": request["id"], "result": result}));
    }

    /// Answers a request for permission with its option of this kind.
    #[track_caller]
    pub fn select(&mut self, request: &Value, kind: &str) {
        let mut options = request["params"]["options"].as_array().into_iter().flatten();
        let id =
            &options.find(|option| option["kind"] == kind).expect("such an option")["optionId"];
        self.reply(request, json!({"outcome": {"outcome": "selected", "optionId": id}}));
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.write(message.to_string().as_bytes());
    }

    /// Closes its side, and gives the exit code.
    #[track_caller]
    pub fn close(mut self, home: &Home) -> Option<i32> {
        self.agent.stdin = None;
        home.until_some("`lanes acp` to end", || self.agent.try_wait().ok()?).code()
    }

    /// The message of this number among those that pass the test, counted from 0 since the start.
    #[track_caller]
    pub fn until_nth(&mut self, number: usize, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let mut found: Vec<_> = self.seen.iter().filter(|it| is_wanted(it)).cloned().collect();
        while found.len() <= number {
            let Ok(line) = self.lines.recv_timeout(PATIENCE) else {
                let last = &self.seen[self.seen.len().saturating_sub(30)..];
                panic!("no such message came after:\n{:#}", json!(last));
            };
            let message: Value = serde_json::from_str(&line).expect("JSON on every line");
            found.extend(is_wanted(&message).then(|| message.clone()));
            self.seen.push(message);
        }
        found.swap_remove(number)
    }

    #[track_caller]
    pub fn response(&mut self, id: u64) -> Value {
        self.until_nth(0, |message| message["id"] == id && message["method"].is_null())
    }

    /// A prompt's stop reason, or else `error: MESSAGE`.
    #[track_caller]
    pub fn outcome(&mut self, prompt: u64) -> String {
        let response = self.response(prompt);
        match response["result"]["stopReason"].as_str() {
            Some(reason) => reason.to_owned(),
            None => format!("error: {}", response["error"]["message"].as_str().unwrap_or_default()),
        }
    }

    /// Sends a prompt, and gives its [`Self::outcome`].
    #[track_caller]
    pub fn turn(&mut self, script: &str) -> String {
        let prompt = self.prompt(script);
        self.outcome(prompt)
    }

    #[track_caller]
    pub fn until_sent(&mut self, method: &str, number: usize) -> Value {
        self.until_nth(number, |message| message["method"] == method)
    }

    /// Waits for one chunk of the agent's that holds the text.
    #[track_caller]
    pub fn until_said(&mut self, text: &str) {
        self.until_nth(0, |message| {
            let update = &message["params"]["update"];
            update["sessionUpdate"] == "agent_message_chunk" && words(update).contains(text)
        });
    }

    /// Those of this kind so far.
    pub fn updates(&self, kind: &str) -> Vec<&Value> {
        let all = self.seen.iter().map(|message| &message["params"]["update"]);
        all.filter(|update| update["sessionUpdate"] == kind).collect()
    }

    /// The messages so far, with the user's between `<` and `>`.
    pub fn conversation(&self) -> String {
        let all = self.seen.iter().map(|message| &message["params"]["update"]);
        let part = |update: &Value| match update["sessionUpdate"].as_str() {
            Some("user_message_chunk") => format!("<{}>", words(update)),
            Some("agent_message_chunk") => words(update).to_owned(),
            _ => String::new(),
        };
        all.map(part).collect()
    }
}

fn words(update: &Value) -> &str {
    update["content"]["text"].as_str().unwrap_or_default()
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.agent.kill().and_then(|()| self.agent.wait());
    }
}
