//! What a collector gets, what it never gets, and that nothing waits for it.

use std::collections::BTreeSet;
use std::fs;
use std::net::TcpListener;

use lanes_proto::v1::{Prompt, SubmitRequest};
use lanes_tests::collector::{Collector, Span};
use lanes_tests::home::{Home, Setup};

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const CALLER: &str = "b7ad6b7169203331";

/// With one lane.
fn home_with(variables: &[(&str, &str)]) -> Home {
    let mut home = Home::with(Setup { lanes: Some(1), ..Setup::default() });
    home.env.extend(variables.iter().map(|&(name, value)| (name.into(), value.into())));
    home
}

fn collected(variables: &[(&str, &str)]) -> (Home, Collector) {
    let collector = Collector::start().unwrap();
    let own = [(ENDPOINT, &*collector.endpoint), ("OTEL_METRIC_EXPORT_INTERVAL", "50")];
    (home_with(&[&own, variables].concat()), collector)
}

/// The worker's spans are the last of a turn's to be sent.
fn spans_after(home: &Home, collector: &Collector, prompts: usize) -> Vec<Span> {
    home.until_some("the spans", || {
        let spans = collector.spans();
        (spans.iter().filter(|span| span.name == "prompt").count() >= prompts).then_some(spans)
    })
}

#[track_caller]
fn named<'a>(spans: &'a [Span], name: &str) -> &'a Span {
    let found: Vec<_> = spans.iter().filter(|span| span.name == name).collect();
    assert_eq!(found.len(), 1, "spans named {name} in {spans:#?}");
    found[0]
}

fn approve(home: &Home, task: &str) {
    home.until_state(task, "waiting_for_approval");
    home.ok(&["approve", task, "1"]);
}

fn until_logged(home: &Home, text: &str) {
    let log = || fs::read_to_string(home.paths.log()).unwrap_or_default();
    home.until(&format!("the log to say {text}"), || log().contains(text));
}

#[test]
fn a_turn_is_one_trace_from_three_processes_even_if_the_scheduler_is_killed() {
    let (home, collector) = collected(&[]);
    home.start(
        "a",
        "tool r kind=read; tool-end r status=failed; tool b kind=execute; note in; gate go; \
         tool-end b; ask e; tool left kind=fetch; say Done.",
    );
    home.until_noted("in");
    let worker = home.worker_pid("a");
    home.kill(home.scheduler_pid());
    home.open_gate("go");
    approve(&home, "a");
    let spans = spans_after(&home, &collector, 1);

    let submit = named(&spans, "submit");
    let turn = named(&spans, "turn");
    assert!(spans.iter().all(|span| span.trace == turn.trace), "{spans:#?}");
    assert_eq!(spans.iter().map(|span| &span.id).collect::<BTreeSet<_>>().len(), spans.len());
    assert_eq!((&*submit.parent, &*submit.attributes["service.name"]), ("", "lanes-cli"));
    assert_eq!((&turn.parent, &*turn.attributes["service.name"]), (&submit.id, "lanes"));
    assert_eq!(turn.attributes["lanes.outcome"], "completed");
    assert_eq!(turn.attributes["lanes.task.id"], home.show("a")["id"]);
    assert_eq!(named(&spans, "queue").parent, turn.id);
    for (name, outcome) in [
        ("start-up", "completed"),
        ("prompt", "completed"),
        ("tool read", "failed"),
        ("tool execute", "completed"),
        ("tool fetch", "unfinished"),
        ("approval", "allowed"),
    ] {
        let span = named(&spans, name);
        assert_eq!((&span.parent, &*span.attributes["lanes.outcome"]), (&turn.id, outcome));
        assert_eq!(span.failed, outcome == "failed");
        assert_eq!(span.attributes["service.name"], "lanes-worker");
        assert_eq!(span.attributes["process.pid"], worker.to_string());
    }
    let order = ["submit", "queue", "start-up", "tool execute", "approval"];
    let times = order.map(|name| named(&spans, name).nanos.clone());
    assert!(times.windows(2).all(|pair| pair[0].end <= pair[1].start), "{times:?}");
    assert!(!times[3].is_empty(), "the tool ran while the scheduler was killed");
}

#[test]
fn a_command_joins_its_callers_trace_unless_that_is_not_sampled() {
    let (mut home, collector) = collected(&[]);
    home.env.insert("TRACEPARENT".into(), format!("00-{TRACE}-{CALLER}-00").into());
    home.ok(&["run", "-n", "a", "say One."]);
    home.env.insert("TRACEPARENT".into(), format!("00-{TRACE}-{CALLER}-01").into());
    home.ok(&["send", "a", "say Two."]);
    let spans = spans_after(&home, &collector, 1);
    assert!(spans.iter().all(|span| span.trace == TRACE), "{spans:#?}");
    assert_eq!(named(&spans, "submit").parent, CALLER);
    assert_eq!(named(&spans, "turn").attributes["lanes.turn"], "2");
}

#[test]
fn a_turn_from_a_bare_grpc_client_is_a_trace_of_its_own() {
    let (home, collector) = collected(&[]);
    let request = SubmitRequest {
        directory: home.project.to_str().unwrap().into(),
        prompt: Some(Prompt { text: "error Broken".into(), ..Prompt::default() }),
        ..SubmitRequest::default()
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { home.client().await.submit(request).await.unwrap() });
    let spans = spans_after(&home, &collector, 1);
    let turn = named(&spans, "turn");
    assert_eq!((&*turn.parent, turn.failed), ("", true));
    assert_eq!(turn.attributes["lanes.cause"], "agent_error");
    let below = |span: &&Span| span.trace == turn.trace && span.parent == turn.id;
    assert_eq!(spans.iter().filter(below).count(), spans.len() - 1, "{spans:#?}");
}

#[test]
fn metrics_follow_the_lanes_the_queue_and_the_outcomes() {
    let (home, collector) = collected(&[]);
    let until = |name: &str, values: &[&str], value| {
        let what = format!("{name} {values:?} to be {value}");
        home.until(&what, || collector.metric(name, values) == Some(value));
    };
    home.start("a", "ask e; say Done.");
    home.start("b", "error Broken");
    until("lanes.cap", &[], 1);
    until("lanes.lanes", &["running"], 1);
    until("lanes.queue.length", &["queued"], 1);
    until("lanes.approvals.pending", &[], 1);
    let of_a_lane = |name| collector.metric(name, &["1", "scripted"]);
    home.until("the lane's footprint", || {
        of_a_lane("lanes.lane.memory") > Some(100_000) && of_a_lane("lanes.lane.cpu").is_some()
    });
    approve(&home, "a");
    until("lanes.turns.ended", &["scripted", "completed"], 1);
    until("lanes.turns.ended", &["failed", "agent_error"], 1);
    until("lanes.queue.wait", &[], 2);
    until("lanes.turn.duration", &[], 2);
    until("lanes.turn.memory.peak", &[], 2);
    until("lanes.turn.cpu.time", &[], 2);
    home.until("the lane's series to end", || of_a_lane("lanes.lane.memory").is_none());
    until("lanes.queue.length", &[], 0);
    until("lanes.lanes", &["running"], 0);
}

#[test]
fn no_text_from_a_person_or_an_agent_is_sent() {
    let (home, collector) = collected(&[("API_KEY", "private")]);
    home.start(
        "private",
        "say private; think private; stderr private; \
         tool private kind=private title=private path=/private input='\"private\"'; \
         tool-end private output=private; ask private2 title=private; print env API_KEY; \
         error private",
    );
    approve(&home, "private");
    let spans = spans_after(&home, &collector, 1);
    assert!(spans.iter().any(|span| span.name == "tool") && named(&spans, "turn").failed);
    home.until("the metrics", || collector.metric("lanes.turns.ended", &[]).is_some());
    let dump = collector.dump();
    assert!(!dump.contains("private") && !dump.contains(home.root().to_str().unwrap()), "{dump}");
}

#[test]
fn nothing_waits_for_a_collector_that_hangs() {
    // It takes connections and never reads. An export would wait far longer than any test does.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", silent.local_addr().unwrap());
    let home = home_with(&[(ENDPOINT, &endpoint), ("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000")]);
    home.ok(&["run", "tool t; tool-end t; say One."]);
    home.ok(&["run", "say Two, in the place of the first."]);
    home.ok(&["restart"]);
    home.ok(&["run", "say Three."]);
    silent.set_nonblocking(true).unwrap();
    home.until("a call to the collector", || silent.accept().is_ok());
    home.ok(&["shutdown"]);
    home.until("every process to end", || home.processes().is_empty());
}

#[test]
fn a_collector_that_dies_is_logged_and_turns_go_on() {
    let (home, collector) = collected(&[]);
    home.ok(&["run", "say One."]);
    spans_after(&home, &collector, 1);
    drop(collector);
    until_logged(&home, "telemetry is dropped until the collector answers");
    home.ok(&["run", "say Two."]);
}

#[test]
fn settings_that_turn_it_off_send_and_record_nothing() {
    for (name, value, logged) in [
        ("OTEL_SDK_DISABLED", "TRUE", "turn ended"),
        (ENDPOINT, "", "turn ended"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf", "Lanes speaks only grpc"),
    ] {
        let (home, collector) = collected(&[(name, value)]);
        home.ok(&["run", "-n", "a", "say Done."]);
        let task = home.show("a")["id"].as_str().unwrap().to_owned();
        until_logged(&home, logged);
        home.ok(&["shutdown"]);
        assert_eq!(collector.dump(), "[] []", "with {name}");
        assert_eq!(lane_shared::spans::take(&home.paths.task(task), 1), []);
    }
}
