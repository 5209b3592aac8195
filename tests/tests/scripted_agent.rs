//! The scripted agent is the judge of other tests, so its own behaviour is checked over bare pipes.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use lanes_tests::agent::{Event, Folder, Overlap};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getsid};
use serde_json::{Value, json};
use tempfile::TempDir;

struct Client {
    child: Child,
    output: BufReader<ChildStdout>,
    session: Value,
    said: String,
}

fn folder() -> (TempDir, Folder) {
    let dir = tempfile::tempdir().unwrap();
    let folder = Folder::create(dir.path()).unwrap();
    (dir, folder)
}

impl Client {
    fn start(folder: &Folder, flags: &[&str]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_scripted-agent"));
        command.arg("--dir").arg(folder.path()).args(flags);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self { child, output, session: Value::Null, said: String::new() }
    }

    fn with_session(folder: &Folder, flags: &[&str]) -> Self {
        let mut client = Self::start(folder, flags);
        client.session = client.open("session/new")["result"]["sessionId"].clone();
        client
    }

    fn loading(folder: &Folder, flags: &[&str], session: &Value) -> (Self, Value) {
        let mut client = Self::start(folder, flags);
        client.session = session.clone();
        let response = client.open("session/load");
        (client, response)
    }

    fn open(&mut self, method: &str) -> Value {
        self.call(method, json!({"cwd": "/", "mcpServers": []}))
    }

    fn send(&mut self, message: Value) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn begin(&mut self, method: &str, mut params: Value) {
        params["sessionId"] = self.session.clone();
        self.send(json!({"id": "call", "method": method, "params": params}));
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.begin(method, params);
        self.next_but_updates()
    }

    fn begin_turn(&mut self, script: &str) {
        self.said.clear();
        self.begin("session/prompt", json!({"prompt": [{"type": "text", "text": script}]}));
    }

    fn turn(&mut self, script: &str) -> Value {
        self.begin_turn(script);
        self.next_but_updates()
    }

    /// Cancels `script` once it has said something.
    fn cancelled_turn(&mut self, script: &str) -> Value {
        self.begin_turn(script);
        self.next();
        self.send(json!({"method": "session/cancel", "params": {"sessionId": self.session}}));
        self.next_but_updates()
    }

    fn line(&mut self) -> Vec<u8> {
        let mut line = Vec::new();
        self.output.read_until(b'\n', &mut line).unwrap();
        line
    }

    fn next(&mut self) -> Value {
        let message: Value = serde_json::from_slice(&self.line()).unwrap();
        let update = &message["params"]["update"];
        if update["sessionUpdate"] == "agent_message_chunk" {
            self.said += update["content"]["text"].as_str().unwrap();
        }
        message
    }

    fn next_but_updates(&mut self) -> Value {
        std::iter::repeat_with(|| self.next()).find(|m| m["method"] != "session/update").unwrap()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn a_script_is_played_and_prose_is_answered() {
    let (_dir, folder) = folder();
    let mut client = Client::with_session(&folder, &[]);
    let response = client.turn("say 'a;b '\r\nsh 'printf c'; flood 3 size=2; end refusal # why");
    assert_eq!(response["result"]["stopReason"], "refusal");
    assert_eq!(client.said, "a;b cxxxxxx");
    assert_eq!(client.turn("What's new?")["result"]["stopReason"], "end_turn");
    assert_eq!(client.said, "Noted.");
    let mistake = client.turn("say a; slep 1s");
    assert_eq!(mistake["error"]["message"], "in step `slep 1s`: there is no such step");
}

#[test]
fn raw_bytes_reach_the_wire_unchanged() {
    let (_dir, folder) = folder();
    let mut client = Client::with_session(&folder, &[]);
    client.begin_turn(r"stdout '\xff\ud800 {session}\n'");
    let session = client.session.as_str().unwrap().to_owned();
    assert_eq!(client.line(), [b"\xff\\ud800 ", session.as_bytes(), b"\n"].concat());
}

#[test]
fn a_permission_is_answered_or_withdrawn() {
    let (_dir, folder) = folder();
    let mut client = Client::with_session(&folder, &[]);
    let asked = client.turn("ask a kind=edit path=f new=x; bg ask b; withdraw b; join");
    assert_eq!(asked["params"]["toolCall"]["content"][0]["path"], "/f");
    let option = &asked["params"]["options"][2]["optionId"];
    let outcome = json!({"outcome": "selected", "optionId": option});
    client.send(json!({"id": asked["id"], "result": {"outcome": outcome}}));
    let second = client.next_but_updates();
    assert_eq!(client.next_but_updates()["params"]["requestId"], second["id"]);
    client.next_but_updates();
    assert_eq!(client.said, "a: reject_once\nb: withdrawn\n");
}

#[test]
fn each_reaction_to_a_cancel_is_played() {
    let (_dir, folder) = folder();
    let mut client = Client::with_session(&folder, &[]);
    let mut stop_reason = |script| client.cancelled_turn(script)["result"]["stopReason"].clone();
    assert_eq!(stop_reason("sh sleep 600"), "cancelled");
    assert_eq!(stop_reason("flood 1G"), "cancelled");
    assert_eq!(stop_reason("on-cancel complete; say a; hang"), "end_turn");
    assert_eq!(stop_reason("on-cancel ignore; say a; sleep 50ms; end max_tokens"), "max_tokens");
    assert_eq!(client.cancelled_turn("on-cancel wedge; say a; hang")["error"]["code"], -32603);
    client.begin_turn("say b");
    client.next();
    assert_eq!(client.said, "Queued");
}

#[test]
fn a_load_replays_and_keeps_or_resets_settings() {
    let (_dir, folder) = folder();
    let offer = ["--option", "model=small,large"];
    let mut first = Client::with_session(&folder, &offer);
    first.call("session/set_config_option", json!({"configId": "model", "value": "large"}));
    first.turn("say old");
    let session = first.session.clone();
    drop(first);
    let load = || {
        let (client, response) = Client::loading(&folder, &offer, &session);
        (client.said.clone(), response["result"]["configOptions"][0]["currentValue"].clone())
    };
    assert_eq!(load(), ("old".into(), "large".into()));
    folder.set_flags(&["--reset-on-load", "--on-load", "end; replay"]).unwrap();
    assert_eq!(load(), (String::new(), "small".into()));
    assert!(folder.ledger().unwrap().overlaps().is_empty());

    folder.delete_session(session.as_str().unwrap()).unwrap();
    assert_eq!(Client::loading(&folder, &[], &session).1["error"]["code"], -32002);
    assert_eq!(Client::loading(&folder, &["--load-unknown"], &session).1["result"], json!({}));
}

#[test]
fn sessions_need_a_login_and_are_listed_in_pages() {
    let (_dir, folder) = folder();
    let mut client = Client::start(&folder, &["--auth", "key", "--page", "2"]);
    assert_eq!(client.open("session/new")["error"]["code"], -32000);
    client.call("authenticate", json!({"methodId": "key"}));
    for _ in 0..3 {
        client.open("session/new");
    }
    let first = client.call("session/list", json!({}))["result"].take();
    let last = client.call("session/list", json!({"cursor": first["nextCursor"]}))["result"].take();
    assert_eq!([&first, &last].map(|page| page["sessions"].as_array().unwrap().len()), [2, 1]);
    assert_eq!(last["nextCursor"], Value::Null);
}

#[test]
fn the_ledger_shows_repeats_and_overlaps() {
    let (_dir, folder) = folder();
    let mut first = Client::with_session(&folder, &[]);
    for _ in 0..2 {
        first.begin_turn("say a; hang");
        first.next();
    }
    Client::loading(&folder, &[], &first.session);
    let ledger = folder.ledger().unwrap();
    assert_eq!(ledger.repeated_prompts(), ["say a; hang"]);
    assert_eq!(ledger.delivery("say a; hang").unwrap().pid, first.child.id());
    for of in [Overlap::Turns, Overlap::Adapters] {
        assert_eq!(ledger.count(&Event::Overlap { of }), 1);
    }
}

#[test]
fn a_surviving_grandchild_still_holds_the_session() {
    let (_dir, folder) = folder();
    let mut first = Client::with_session(&folder, &[]);
    first.turn("spawn setsid orphan deaf");
    let session = first.session.clone();
    drop(first);
    let grandchild = Pid::from_raw(folder.ledger().unwrap().pids()[1].cast_signed());
    assert_eq!(getsid(Some(grandchild)), Ok(grandchild));
    kill(grandchild, Signal::SIGTERM).unwrap();
    Client::loading(&folder, &[], &session);
    assert_eq!(folder.ledger().unwrap().overlaps().len(), 1);
}

#[test]
fn a_second_copy_dies_while_the_first_is_starting() {
    let (_dir, folder) = folder();
    let flags = ["--on-start", r"lock or-exit; stdout 'starting\n'; hang"];
    let mut first = Client::start(&folder, &flags);
    assert_eq!(first.line(), b"starting\n");
    assert_eq!(Client::start(&folder, &flags).child.wait().unwrap().code(), Some(1));
}
