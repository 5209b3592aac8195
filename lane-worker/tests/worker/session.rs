//! The ACP session, with the test as the agent.

use std::rc::Rc;

use lane_harnesses::Disk;
use lane_worker::acp::{Session, encode};
use lane_worker::machine::{Event, Stop};
use lanes_proto::v1::{Cause, Environment, File, Prompt, entry::Item};
use lanes_proto::worker::Launch;
use serde_json::{Value, json};

pub struct Agent {
    pub session: Session,
    pub now: u64,
}

impl Agent {
    pub fn new(launch: Launch, environment: &Environment) -> Self {
        let dialect = lane_harnesses::dialect(&launch, environment, Rc::new(Disk));
        let mut session = Session::new(launch, dialect);
        session.open(&[]);
        Self { session, now: 0 }
    }

    pub fn initialized(launch: Launch, capabilities: Value) -> Self {
        let mut agent = Self::new(launch, &Environment::default());
        let login = json!([{"id": "key", "description": "Run `agent login`"}]);
        agent
            .answer("initialize", json!({"agentCapabilities": capabilities, "authMethods": login}));
        agent
    }

    pub fn loading(has_history: bool) -> Self {
        let launch = Launch { session: "old".into(), has_history, ..Launch::default() };
        Self::initialized(launch, json!({"loadSession": true}))
    }

    pub fn prompted() -> Self {
        let mut agent = Self::initialized(Launch::default(), json!({}));
        agent.answer("session/new", json!({"sessionId": "old"}));
        agent.session.prompt(&Prompt::default(), "");
        agent
    }

    /// The client's next message.
    pub fn heard(&mut self) -> Value {
        let line =
            self.session.outbox.front().split_inclusive(|&byte| byte == b'\n').next().unwrap();
        let message = serde_json::from_slice(line).unwrap();
        let length = line.len();
        self.session.outbox.consume(length);
        message
    }

    pub fn send(&mut self, message: Value) -> Vec<Event> {
        self.session.receive(self.now, &encode(message))
    }

    #[track_caller]
    pub fn respond(&mut self, method: &str, key: &str, value: Value) -> Vec<Event> {
        let request = self.heard();
        assert_eq!(request["method"], method);
        self.send(json!({"id": request["id"], key: value}))
    }

    #[track_caller]
    pub fn answer(&mut self, method: &str, result: Value) -> Vec<Event> {
        self.respond(method, "result", result)
    }

    pub fn update(&mut self, kind: &str, mut update: Value) -> Vec<Event> {
        update["sessionUpdate"] = kind.into();
        let params = json!({"sessionId": "old", "update": update});
        self.send(json!({"method": "session/update", "params": params}))
    }
}

#[track_caller]
pub fn assert_failed(events: &[Event], cause: Cause, detail: &str) {
    let [Event::Failed(outcome) | Event::Finished(Stop::Failed(outcome))] = events else {
        panic!("{events:?}");
    };
    assert!(outcome.cause() == cause && outcome.detail.contains(detail), "{outcome:?}");
}

#[test]
fn a_late_replay_is_waited_for_and_is_no_output() {
    let mut agent = Agent::loading(true);
    assert_eq!(agent.answer("session/load", Value::Null), []);
    agent.now = 1500;
    assert_eq!(
        agent.update("agent_message_chunk", json!({"content": {"text": "before"}})),
        [Event::Replaying]
    );
    assert_eq!(agent.session.tick(1799), []);
    assert!(matches!(agent.session.tick(1800)[..], [Event::Opened(_)]));
}

#[test]
fn a_load_that_replays_no_content_has_lost_the_history() {
    let mut agent = Agent::loading(true);
    agent.update("available_commands_update", json!({}));
    agent.answer("session/load", json!({}));
    assert_failed(&agent.session.tick(2000), Cause::HistoryMissing, "old");
    assert!(agent.session.outbox.front().is_empty());
}

#[test]
fn a_refused_load_is_a_lost_session_only_if_the_agent_says_that_it_is_gone() {
    let cases = [
        (-32002, "Not found", Cause::LoadRefused, "Not found"),
        (-32603, "No rollout found for thread old", Cause::LoadRefused, "No rollout"),
        (-32602, "Unknown sessionId: old", Cause::LoadRefused, "Unknown"),
        (-32603, "Bad block", Cause::StartupFailed, "Bad block"),
        (-32603, "Cannot load session: settings.json not found", Cause::StartupFailed, "settings"),
        (-32603, "rg: command not found", Cause::StartupFailed, "rg"),
        (-32603, "The thread is locked", Cause::StartupFailed, "locked"),
        (-32000, "Log in", Cause::AuthRequired, "Run `agent login`"),
    ];
    for (code, message, cause, detail) in cases {
        let error = json!({"code": code, "message": message});
        assert_failed(&Agent::loading(true).respond("session/load", "error", error), cause, detail);
    }
}

#[test]
fn a_session_without_history_is_replaced_with_a_note() {
    let mut agent = Agent::loading(false);
    agent.respond("session/load", "error", json!({"code": -32002, "message": "Not found"}));
    let events = agent.answer("session/new", json!({"sessionId": "new"}));
    let [Event::Note(note), Event::Opened(opened)] = &events[..] else { panic!() };
    assert!(note.contains("old") && opened.session == "new");
}

#[test]
fn options_are_set_by_whichever_method_offers_them() {
    let offer = json!({
        "sessionId": "old",
        "modes": {"availableModes": [{"id": "ask"}, {"id": "auto"}]},
        "configOptions": [{"id": "llm", "category": "model", "options": [
            {"group": "all", "options": [{"value": "small"}, {"value": "large"}]},
        ]}],
    });
    let offered = |model: &str| {
        let options = [("mode".into(), "ask".into()), ("model".into(), model.into())].into();
        let mut agent = Agent::initialized(Launch { options, ..Launch::default() }, json!({}));
        (agent.answer("session/new", offer.clone()), agent)
    };
    assert_failed(&offered("huge").0, Cause::Unsupported, "small, large");
    let mut agent = offered("large").1;
    assert_eq!(agent.answer("session/set_config_option", json!({})), []);
    assert!(matches!(agent.answer("session/set_mode", json!({}))[..], [Event::Opened(_)]));
}

#[test]
fn a_document_is_embedded_where_the_agent_allows_and_linked_elsewhere() {
    let file = File { path: "/a b.txt".into(), mime_type: "text/plain".into(), data: "hi".into() };
    let cases = [(true, "/resource/text", "hi"), (false, "/name", "a b.txt")];
    for (embeds, pointer, expected) in cases {
        let capabilities = json!({"promptCapabilities": {"embeddedContext": embeds}});
        let mut agent = Agent::initialized(Launch::default(), capabilities);
        agent.answer("session/new", json!({"sessionId": "old"}));
        agent.session.prompt(&Prompt { text: "Read".into(), files: vec![file.clone()] }, "");
        assert_eq!(agent.heard()["params"]["prompt"][1].pointer(pointer).unwrap(), expected);
    }
}

#[test]
fn sessions_are_listed_newest_first_even_if_the_cursor_never_ends() {
    let launch = Launch { list_sessions: true, ..Launch::default() };
    let mut agent = Agent::initialized(launch, json!({"sessionCapabilities": {"list": {}}}));
    let page = |id, time| json!({"sessions": [{"sessionId": id, "updatedAt": time}], "nextCursor": "more"});
    agent.answer("session/list", page("older", "2026-01-01T12:00:00+05:00"));
    agent.answer("session/list", page("newer", "2026-01-01T10:00:00.5Z"));
    let events = agent.answer("session/list", page("newer", ""));
    let [Event::Listed(sessions)] = &events[..] else { panic!("{events:?}") };
    assert_eq!(sessions.iter().map(|session| &session.id).collect::<Vec<_>>(), ["newer", "older"]);
}

#[test]
fn a_tool_update_passes_on_only_what_is_new() {
    let mut agent = Agent::prompted();
    let running = |output| {
        let content = json!([{"type": "content", "content": {"text": output}}]);
        json!({"toolCallId": "t", "title": "make", "status": "in_progress", "content": content})
    };
    assert_eq!(agent.update("tool_call", running("one")).len(), 1);
    assert_eq!(agent.update("tool_call_update", running("one")), []);
    let events = agent.update("tool_call_update", running("one two"));
    let [Event::Output(Item::Tool(change))] = &events[..] else { panic!("{events:?}") };
    assert_eq!((&*change.title, &*change.output, &*change.more_output), ("", "", " two"));
}

#[test]
fn a_request_shows_what_earlier_updates_said_and_is_answered_by_id() {
    let mut agent = Agent::prompted();
    agent.heard();
    let diff = json!([{"type": "diff", "path": "/f", "oldText": "a\n", "newText": "b\n"}]);
    agent.update("tool_call", json!({"toolCallId": "t", "content": diff}));
    let options =
        json!([{"optionId": "x", "kind": "allow_always"}, {"optionId": "y", "kind": "allow_once"}]);
    let params = json!({"toolCall": {"toolCallId": "t"}, "options": options});
    let events =
        agent.send(json!({"id": 0, "method": "session/request_permission", "params": params}));
    let [Event::Asked { ask, tool, .. }] = &events[..] else { panic!("{events:?}") };
    assert!(tool.diffs[0].patch.ends_with("-a\n+b\n"));
    agent.session.answer(*ask, Some("y"));
    assert_eq!(agent.heard()["result"]["outcome"]["optionId"], "y");

    agent.send(json!({"id": "any", "method": "fs/read_text_file"}));
    assert_eq!(agent.heard()["error"]["code"], -32601);
}

#[test]
fn only_end_turn_is_a_success() {
    let cases = [("refusal", Cause::Refusal, ""), ("bored", Cause::AgentError, "bored")];
    for (reason, cause, detail) in cases {
        let events = Agent::prompted().answer("session/prompt", json!({"stopReason": reason}));
        assert_failed(&events, cause, detail);
    }
}

#[test]
fn a_terminals_whole_output_replaces_its_deltas() {
    let mut agent = Agent::prompted();
    let mut call = lanes_proto::v1::ToolCall::default();
    for (key, data) in
        [("terminal_output_delta", "a"), ("terminal_output_delta", "b"), ("terminal_output", "abc")]
    {
        let update = json!({"toolCallId": "t", "_meta": {key: {"data": data}}});
        let Some(Event::Output(Item::Tool(change))) =
            agent.update("tool_call_update", update).pop()
        else {
            panic!("no change");
        };
        lane_shared::transcript::merge(&mut call, change);
    }
    assert_eq!(call.output, "abc");
}
