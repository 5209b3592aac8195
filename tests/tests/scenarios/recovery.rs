//! Each process dies in turn, and the account stays true.

use std::fs;
use std::io::Write;
use std::process::Command;

use lanes_tests::agent::Event;
use lanes_tests::home::{Home, Running, Signal};

/// One turn running, with a stubborn tool, and one queued.
fn busy() -> Home {
    let home = Home::with_timeouts("cancel = '200ms'");
    home.start_hanging("a", "say one; ignore eof; spawn setsid deaf");
    home.queue("a", "print history");
    home
}

/// The queued turn was kept, and runs in the same session once nothing of the first is left.
#[track_caller]
fn continues_after(home: &Home, outcome: &str) {
    assert_eq!(home.outcomes("a"), [outcome, "queued/held"]);
    assert_eq!(home.survivors(), [0; 0]);
    home.ok(&["resume", "a"]);
    home.ok(&["wait", "a"]);
    assert!(home.ok(&["result", "a"]).contains("say one"));
    let ledger = home.ledger();
    assert_eq!(
        (ledger.prompts().len(), ledger.count(&Event::New), ledger.overlaps().len()),
        (2, 1, 0)
    );
}

#[test]
fn a_killed_adapter_fails_its_turn() {
    let home = busy();
    home.kill(home.ledger().entries[0].pid);
    continues_after(&home, "failed/agent_crashed");
}

#[test]
fn a_killed_worker_is_swept_before_the_session_loads_again() {
    let home = busy();
    home.kill(home.worker_pid("a"));
    continues_after(&home, "interrupted/lane_lost");
}

#[test]
fn a_worker_that_dies_with_the_scheduler_is_swept_by_the_next() {
    let home = busy();
    let worker = home.worker_pid("a");
    home.kill(home.scheduler_pid());
    home.kill(worker);
    assert_eq!(home.survivors().len(), 2);
    continues_after(&home, "interrupted/lane_lost");
}

#[test]
fn after_a_reboot_running_turns_are_interrupted() {
    let home = busy();
    let everything = home.processes();
    for signal in [Signal::SIGSTOP, Signal::SIGKILL] {
        everything.iter().for_each(|process| _ = home.signal(process.pid, signal));
    }
    home.until("everything to die", || home.processes().is_empty());
    continues_after(&home, "interrupted/lane_lost");
}

#[test]
fn shutdown_and_sigint_stop_everything_and_keep_the_queue() {
    for by_signal in [false, true] {
        let home = busy();
        match by_signal {
            true => _ = home.signal(home.scheduler_pid(), Signal::SIGINT),
            false => _ = home.ok(&["shutdown"]),
        }
        home.until("everything to end", || home.processes().is_empty());
        continues_after(&home, "interrupted/scheduler_stopped");
    }
}

#[test]
fn a_killed_scheduler_loses_and_repeats_nothing() {
    let home = Home::new();
    home.start("a", "say before; ask edit; say after");
    ["say 2", "say 3", "say 4"].iter().for_each(|script| home.queue("a", script));
    let id = home.until_approval("a");
    let worker = home.worker_pid("a");
    home.kill(home.scheduler_pid());
    home.ok(&["approve", "a", &id]);
    assert_eq!(home.outcomes("a"), ["completed"; 4]);
    assert_eq!(home.json(&["result", "a", "--turn", "1"])["text"], "beforeedit: allow_once\nafter");
    assert_eq!((home.worker_pid("a"), home.ledger().prompts().len()), (worker, 4));
}

#[test]
fn a_restart_keeps_the_pid_and_the_turn() {
    let home = Home::new();
    home.start("a", "note started; gate go; say done");
    home.until_noted("started");
    let before = home.json(&["status"]);
    home.ok(&["restart"]);
    let after = home.json(&["status"]);
    assert!(after["pid"] == before["pid"] && after["start_time"] != before["start_time"]);
    home.open_gate("go");
    assert_eq!(home.outcomes("a"), ["completed"]);
}

#[test]
fn a_worker_left_alone_finishes_its_turn_and_exits_and_its_outcome_is_recorded() {
    let home = Home::with_timeouts("pulse = '2s'");
    home.start("a", "note started; gate go; say done; end max_tokens");
    home.start("b", "note also; gate go; say done");
    ["started", "also"].iter().for_each(|note| home.until_noted(note));
    let scheduler = home.scheduler_pid();
    home.signal(scheduler, Signal::SIGTERM);
    home.until("the scheduler to exit", || !home.is_alive(scheduler));
    home.open_gate("go");
    home.until("the workers to exit", || home.processes().is_empty());
    assert_eq!([home.outcomes("a"), home.outcomes("b")], [["failed/max_tokens"], ["completed"]]);
}

#[test]
fn a_stale_socket_is_replaced_and_a_stranger_with_a_recorded_pid_is_untouched() {
    let home = busy();
    let worker = home.worker_pid("a");
    home.kill(home.scheduler_pid());
    home.kill(worker);
    let mut stranger = Running::start(Command::new("sleep").arg("600"));
    for file in [home.paths.lock(), home.paths.lanes().join("1/lock")] {
        fs::write(file, stranger.pid().to_string()).unwrap();
    }
    assert!(home.paths.socket().exists());
    continues_after(&home, "interrupted/lane_lost");
    assert!(stranger.is_running());
}

#[test]
fn twenty_commands_at_once_start_one_scheduler() {
    let home = Home::new();
    let commands: Vec<_> = (0..20).map(|_| home.spawn(&["status", "--json"])).collect();
    let pids: Vec<_> = commands
        .into_iter()
        .map(|command| command.finish().exits(0).json()["pid"].take())
        .collect();
    assert!(pids.iter().all(|pid| *pid == pids[0]), "{pids:?}");
    home.until("one process", || home.processes().len() == 1);
}

/// Leaves a lane whose prompt the scheduler never saw delivered, and whose worker is dead.
fn died_starting(home: &Home) -> std::path::PathBuf {
    home.agent_flags(&["--on-new", "note opening; gate open"]);
    home.start("a", "say once");
    home.until_noted("opening");
    let worker = home.worker_pid("a");
    home.kill(home.scheduler_pid());
    home.kill(worker);
    home.open_gate("open");
    home.paths.lanes().join("1/journal")
}

#[test]
fn a_prompt_that_the_journal_proves_unsent_is_started_again() {
    let home = Home::new();
    died_starting(&home);
    assert_eq!(home.outcomes("a"), ["completed"]);
}

#[test]
fn a_prompt_that_a_torn_journal_may_have_sent_is_not() {
    let home = Home::new();
    fs::File::options()
        .append(true)
        .open(died_starting(&home))
        .unwrap()
        .write_all(b"\x09\0\0\0torn")
        .unwrap();
    assert_eq!(home.outcomes("a"), ["interrupted/lane_lost"]);
    assert_eq!(home.ledger().prompts().len(), 0);
}

#[test]
fn a_thousand_tasks_leak_no_slot_process_or_descriptor() {
    use lanes_proto::v1::{Prompt, State, SubmitRequest, WaitRequest};
    let home = Home::with(lanes_tests::home::Setup { lanes: Some(4), ..Default::default() });
    let descriptors = format!("/proc/{}/fd", home.scheduler_pid());
    let open = || fs::read_dir(&descriptors).map_or(0, Iterator::count);
    // The index is opened when it is first needed.
    home.ok(&["ls", "--grep", "anything"]);
    let before = open();
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let mut client = home.client().await;
        for _ in 0..1000 {
            let prompt = Some(Prompt { text: "say x".into(), files: vec![] });
            let request = SubmitRequest {
                prompt,
                directory: home.project.display().to_string(),
                ..Default::default()
            };
            let tasks = vec![client.submit(request).await.unwrap().into_inner().task.unwrap().id];
            let waited = client.wait(WaitRequest { tasks, ..Default::default() }).await.unwrap();
            assert_eq!(waited.get_ref().tasks[0].state(), State::Completed);
        }
    });
    assert_eq!(
        home.json(&["prune", "--older-than", "0s"])["removed"].as_array().unwrap().len(),
        1000
    );
    home.until("one process, with the descriptors it began with", || {
        home.processes().len() == 1 && open() <= before
    });
    assert_eq!(fs::read_dir(home.paths.lanes()).unwrap().count(), 0);
}
