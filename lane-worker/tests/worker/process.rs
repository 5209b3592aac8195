//! The real worker with the real shell agent.

use std::fs;

use lane_shared::tree::Mark;
use lanes_proto::v1::{Cause, Environment, State, ToolStatus};
use lanes_proto::worker::record::Fact;
use lanes_proto::worker::{Ended, Halt, Launch, Limits, Orders, Phase};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use prost::Message;
use tempfile::TempDir;

use crate::lane::{Lane, eventually, turn};

async fn started() -> (TempDir, Lane) {
    let task = TempDir::new().unwrap();
    let lane = Lane::start(&task).await;
    (task, lane)
}

#[track_caller]
fn assert_ended(ended: &Ended, state: State, cause: Cause, detail: &str) {
    let outcome = ended.outcome.as_ref().unwrap();
    assert_eq!((outcome.state(), outcome.cause()), (state, cause), "{outcome:?}");
    assert!(outcome.detail.contains(detail), "{outcome:?}");
}

fn session_of(lane: &Lane) -> String {
    let session = |fact| if let Fact::Opened(opened) = fact { Some(opened.session) } else { None };
    lane.facts().into_iter().find_map(session).unwrap()
}

#[tokio::test]
async fn repeated_orders_run_a_turn_once() {
    let (_task, mut lane) = started().await;
    for _ in 0..3 {
        lane.begin(lane.shell(), 1, "echo ran >> file; cat file").await;
    }
    assert_ended(&lane.ended(1).await, State::Completed, Cause::Unspecified, "");
    lane.begin(lane.shell(), 1, "echo again >> file").await;
    lane.begin(lane.shell(), 2, "\u{feff}true\r\ncat file\r\n").await;
    lane.ended(2).await;
    assert_eq!(lane.result(2).final_message, "ran\n");
    assert_eq!(lane.result(2).tool_calls[0].status(), ToolStatus::Completed);
    let facts = lane.facts();
    assert!(matches!(
        facts[..4],
        [Fact::Hello(_), Fact::Opened(_), Fact::Delivering(1), Fact::Produced(1)]
    ));
}

#[tokio::test]
async fn a_failed_turn_retires_the_lane_and_the_next_goes_on_in_its_directory() {
    let (task, mut lane) = started().await;
    lane.begin(lane.shell(), 1, "mkdir 'a b'; cd 'a b'; exit 3").await;
    assert_ended(&lane.ended(1).await, State::Failed, Cause::AgentError, "status 3");
    lane.gone().await;

    let again = Launch { session: session_of(&lane), has_history: true, ..lane.shell() };
    let mut next = Lane::start(&task).await;
    next.begin(again.clone(), 2, "pwd").await;
    next.said(2, "/a b\n").await;

    fs::remove_file(task.path().join(&again.session)).unwrap();
    let mut last = Lane::start(&task).await;
    last.begin(again, 3, "pwd").await;
    assert_ended(&last.ended(3).await, State::SessionLost, Cause::LoadRefused, "no session");
}

const STUBBORN: &str = "(env -i perl -e 'use POSIX; setsid; $SIG{TERM} = q(IGNORE); $| = 1; \
                        print qq(ready); sleep 600' &); sleep 600";

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_halted_turn_ends_only_when_its_whole_tree_is_gone() {
    let (_task, mut lane) = started().await;
    lane.begin(lane.shell(), 1, STUBBORN).await;
    lane.said(1, "ready").await;
    lane.direct(Orders { halt: Some(Halt { seq: 1, outcome: None }), ..Orders::default() }).await;
    assert_ended(&lane.ended(1).await, State::Interrupted, Cause::User, "");
    assert_eq!(lane.tree(), [0u32; 0]);
    lane.gone().await;
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn the_mark_finds_what_a_killed_worker_leaves() {
    let (_task, mut lane) = started().await;
    lane.begin(lane.shell(), 1, STUBBORN).await;
    lane.said(1, "ready").await;
    lane.worker.kill().unwrap();
    lane.gone().await;
    let mark = Mark::of(&lane.folder);
    assert!(!lane.tree().is_empty() && !mark.contains(std::process::id()));
    eventually(|| (mark.kill() == 0).then_some(())).await;
    assert_eq!(mark.members(), [0u32; 0]);
}

#[tokio::test]
async fn sigterm_interrupts_the_turn() {
    let (_task, mut lane) = started().await;
    lane.begin(lane.shell(), 1, "echo ready; sleep 600").await;
    lane.said(1, "ready").await;
    kill(Pid::from_raw(lane.worker.id() as i32), Signal::SIGTERM).unwrap();
    assert_ended(&lane.ended(1).await, State::Interrupted, Cause::LaneLost, "signal");
}

#[tokio::test]
async fn a_background_job_is_counted_and_its_end_is_recorded() {
    let (_task, mut lane) = started().await;
    lane.begin(lane.shell(), 1, "sleep 600 &").await;
    let health = lane.health(|health| health.phase() == Phase::Idle).await;
    assert_eq!(health.background_processes, 1);
    assert_eq!(health.background_names.len(), 1);
    lane.direct(Orders { retire: true, ..Orders::default() }).await;
    lane.gone().await;
    assert_eq!(lane.tree(), [0u32; 0]);
    let noted = |fact: &Fact| matches!(fact, Fact::Note(note) if note.contains("1 background"));
    assert!(lane.facts().iter().any(noted));
}

#[tokio::test]
async fn a_worker_that_nobody_watches_finishes_and_exits() {
    let (_task, mut lane) = started().await;
    let limits = Some(Limits { pulse: 100, ..Limits::default() });
    lane.begin(Launch { limits, ..lane.shell() }, 1, "sleep 0.3; echo done").await;
    lane.gone().await;
    assert_ended(&lane.ended(1).await, State::Completed, Cause::Unspecified, "");
}

#[tokio::test]
async fn only_a_death_that_another_start_might_avoid_asks_for_a_retry() {
    let cases = [
        (vec!["no-such-adapter"], false, "PATH was", ""),
        (vec!["sh", "-c", "echo no node >&2; exit 127"], false, "PATH was", "no node\n"),
        (vec!["sh", "-c", "echo busy >&2; exit 1"], true, "status 1", "busy\n"),
    ];
    for (command, retry, detail, stderr) in cases {
        let (_task, mut lane) = started().await;
        let command = command.into_iter().map(Into::into).collect();
        lane.begin(Launch { command, ..lane.shell() }, 1, "true").await;
        let ended = lane.ended(1).await;
        assert_ended(&ended, State::Failed, Cause::StartupFailed, detail);
        assert_eq!((ended.retry, &*ended.outcome.unwrap().stderr_tail), (retry, stderr));
    }
}

#[tokio::test]
async fn the_adapter_gets_the_tasks_environment_less_nested_agent_markers() {
    let (_task, mut lane) = started().await;
    let vars = [("PATH", "/usr/bin:/bin"), ("A", "task"), ("B", "task"), ("CLAUDECODE", "1")];
    let environment: Environment = vars.iter().map(|(k, v)| (k.into(), v.into())).collect();
    let environment_file = format!("{}/env", lane.task.0.display());
    fs::write(&environment_file, environment.encode_to_vec()).unwrap();
    let env = [("B".into(), "harness".into())].into();
    let launch = Launch { env, environment_file, extra_path: "/extra".into(), ..lane.shell() };
    lane.begin(launch, 1, "echo $A $B $PATH ${CLAUDECODE-none} ${CARGO-none}").await;
    lane.ended(1).await;
    assert_eq!(lane.result(1).text, "task harness /usr/bin:/bin:/extra none none\n");
}

#[tokio::test]
async fn a_turn_is_not_over_until_the_disk_has_taken_its_output() {
    let (task, mut lane) = started().await;
    let obstacle = task.path().join("turns");
    fs::write(&obstacle, "").unwrap();
    lane.begin(lane.shell(), 1, "echo kept").await;
    let health = lane.health(|health| !health.storage_error.is_empty()).await;
    assert_eq!(health.phase(), Phase::Running);
    assert!(!lane.facts().iter().any(|fact| matches!(fact, Fact::Ended(_))));
    fs::remove_file(obstacle).unwrap();
    lane.ended(1).await;
    assert_eq!(lane.result(1).text, "kept\n");
}

#[tokio::test]
async fn orders_of_another_protocol_are_refused() {
    let (_task, mut lane) = started().await;
    let orders = Orders { protocol: u32::MAX, turn: turn(1, "true"), ..Orders::default() };
    let refusal = lane.client.direct(orders).await.unwrap_err();
    assert_eq!(refusal.code(), tonic::Code::FailedPrecondition);
    assert_eq!(lane.health(|_| true).await.turn, 0);
}
