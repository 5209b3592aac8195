//! `lanes harness probe`, on scripted agents with one fault each.

use std::fs;

use lanes_tests::home::{Home, Running, Setup, Signal};
use serde_json::Value;

/// With no `max_concurrent`, and a `TMPDIR` to look into.
fn home(flags: &[&str]) -> Home {
    let config = "notify = ['sh', '-c', 'touch \"$HOME/notified\"']".into();
    let mut home = Home::with(Setup { max_concurrent: Some(0), config, ..Setup::default() });
    fs::create_dir(home.root().join("tmp")).unwrap();
    home.env.insert("TMPDIR".into(), home.root().join("tmp").into());
    behave(&home, flags);
    home
}

fn behave(home: &Home, flags: &[&str]) {
    home.agent.set_flags(&[&["--on-prose", "obey"], flags].concat()).unwrap();
}

/// Waits with a patience of its own, since a probe is many turns.
fn probe(home: &Home, flags: &[&str], verdict: &str) -> Value {
    let output = home.command(&[&["harness", "probe", "--json"], flags].concat()).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(report["verdict"] == verdict, "expected {verdict}: {report:#}");
    assert_eq!(output.status.success(), verdict.starts_with("verified"));
    assert_left_nothing(home);
    report
}

fn assert_left_nothing(home: &Home) {
    let pids: Vec<_> = home.processes().iter().map(|process| process.pid).collect();
    assert_eq!(pids, [home.scheduler_pid()], "{}", home.account());
    assert_eq!(fs::read_dir(home.root().join("tmp")).unwrap().count(), 0);
    assert!(!home.root().join("user/notified").exists());
}

/// The checks of one trial with this outcome.
fn checks<'a>(trial: &'a Value, outcome: &str) -> Vec<&'a str> {
    let found = trial.as_array().unwrap().iter().filter(|check| check["outcome"] == outcome);
    found.map(|check| check["check"].as_str().unwrap()).collect()
}

fn stored(home: &Home) -> (String, u64) {
    let harness = &home.json(&["harness", "ls", "scripted"])[0];
    (harness["verdict"].as_str().unwrap().into(), harness["limit"].as_u64().unwrap())
}

#[test]
fn a_sound_agent_earns_concurrency_and_keeps_it_through_a_bad_login_or_start() {
    let home = home(&[]);
    assert_eq!(stored(&home), ("unverified".into(), 1));
    let report = probe(&home, &[], "verified_cross_session");
    assert_eq!(checks(&report["side_by_side"], "passed").len(), 8, "{report:#}");
    assert_eq!(home.ledger().prompts().len(), 11, "as many as it announces");
    let costs = report["costs"].as_array().unwrap();
    let column = |key| Vec::from_iter(costs.iter().map(|cost| cost[key].as_u64().unwrap()));
    assert_eq!(column("tasks"), [0, 1, 2, 4]);
    // Its size depends on how many other tests share the agent's pages just then.
    assert!(!column("memory_bytes").contains(&0) && column("processes").is_sorted(), "{report:#}");
    assert!(column("processes")[0] == 1 && column("processes")[3] >= 8, "{report:#}");
    assert_eq!(home.json(&["ls"]), serde_json::json!([]));
    assert!(home.ok(&["harness", "ls", "scripted"]).contains(env!("CARGO_PKG_VERSION")));

    behave(&home, &["--auth", "key"]);
    probe(&home, &[], "unverified");
    behave(&home, &["--on-start", "stderr broken; exit 1"]);
    probe(&home, &[], "unsupported");
    assert_eq!(stored(&home), ("verified_cross_session".into(), 4));

    behave(&home, &[]);
    for task in ["one", "two"] {
        home.start(task, "hang");
        home.until_state(task, "running");
    }
}

#[test]
fn copies_that_block_one_another_are_verified_serial() {
    let home = home(&["--on-prompt", "lock"]);
    let report = probe(&home, &["--patience", "5s"], "verified_serial");
    assert_eq!(checks(&report["side_by_side"], "failed"), ["overlap"]);
    assert_eq!(checks(&report["one_at_a_time"], "not_run"), ["approval"]);
    assert_eq!(report["prompts"], 3 + 7);
    assert_eq!(stored(&home), ("verified_serial".into(), 1));
}

#[test]
fn an_agent_that_mixes_up_histories_loses_its_verdict() {
    let home = home(&["--on-prose", "obey never-ask"]);
    let report = probe(&home, &[], "verified_cross_session");
    assert_eq!(checks(&report["side_by_side"], "not_run"), ["approval"]);

    behave(&home, &["--mix-histories"]);
    let report = probe(&home, &[], "unverified");
    assert_eq!(checks(&report["side_by_side"], "failed"), ["history"]);
    assert_eq!(checks(&report["one_at_a_time"], "failed"), ["history"]);
    assert_eq!(stored(&home), ("unverified".into(), 1));
}

#[test]
fn an_agent_that_cannot_reload_is_not_verified() {
    let report = probe(&home(&["--no-load"]), &[], "unverified");
    assert_eq!(checks(&report["one_at_a_time"], "failed"), ["history"]);
    assert_eq!(report["stored"], true);
}

#[test]
fn a_second_copy_that_cannot_start_means_serial_but_lowers_no_verdict() {
    let flags = ["--on-start", "bg sh 'flock -n ../only-one sleep 600 || kill -9 $PPID'"];
    let home = home(&flags);
    assert_eq!(probe(&home, &[], "verified_serial")["stored"], true);
    assert_eq!(probe(&home, &[], "verified_serial")["stored"], false);
}

#[test]
fn output_in_the_wrong_session_fails_its_check() {
    let home = home(&["--on-prose", "obey; sh 'cat ../c/*.sh'"]);
    let report = probe(&home, &[], "verified_serial");
    assert_eq!(checks(&report["side_by_side"], "failed"), ["routing"]);
}

#[test]
fn copies_that_share_one_fate_fail_the_cancel_check() {
    // Beside `a`, the copy in `b` dies once the second command of `a` has been let go.
    let fate = "case $PWD in */b) [ -e ../a/started-2 ] && exit; \
        until [ -e ../a/started-2 ]; do sleep 0.1; done; \
        while [ -e ../a/hold-2 ]; do sleep 0.01; done; kill -9 $PPID;; esac";
    let script = format!("bg sh '{fate}'; obey; join");
    let report = probe(&home(&["--on-prose", &script]), &[], "verified_serial");
    assert_eq!(checks(&report["side_by_side"], "failed"), ["cancel"]);
}

#[test]
fn a_permission_that_reaches_both_sessions_fails_its_check() {
    let leak = "bg sh 'case $PWD in */[ef]) touch ../e/allowed ../f/allowed;; esac'; obey";
    let report = probe(&home(&["--on-prose", leak]), &[], "verified_serial");
    assert_eq!(checks(&report["side_by_side"], "failed"), ["approval"]);
}

#[test]
fn an_agent_that_runs_no_command_passes_nothing() {
    let report = probe(&home(&["--on-prose", "say No."]), &[], "unverified");
    assert_eq!(checks(&report["side_by_side"], "not_run").len(), 8);
    assert_eq!(report["stored"], false);
}

#[test]
fn a_program_that_does_not_speak_acp_is_unsupported() {
    let home = home(&["--on-start", "stderr 'no such flag'; exit 2"]);
    let output = home.run(&["harness", "probe", "scripted"]).exits(1).says("11 short prompts");
    assert!(output.stdout.contains("no such flag"), "{output:#?}");
    assert_eq!(stored(&home), ("unsupported".into(), 1));
    home.run(&["harness", "probe", "nobody"]).exits(4);
    home.run(&["harness", "probe", "pi"]).exits(1).says("npm install");
    assert!(home.ok(&["harness", "probe", "shell"]).contains("needs no probe"));
}

/// Its agent has left an orphan, and hangs.
fn probe_under_way() -> (Home, Running) {
    let home = home(&["--on-prompt", "spawn setsid orphan; note begun; hang"]);
    let probe = home.spawn(&["harness", "probe"]);
    home.until_noted("begun");
    (home, probe)
}

#[test]
fn ctrl_c_leaves_nothing_behind() {
    let (home, mut probe) = probe_under_way();
    probe.signal(Signal::SIGINT);
    probe.finish().exits(130);
    assert_left_nothing(&home);
    assert_eq!(stored(&home), ("unverified".into(), 1));
}

#[cfg(target_os = "linux")]
#[test]
fn a_killed_probe_leaves_no_process() {
    let (home, mut probe) = probe_under_way();
    probe.signal(Signal::SIGKILL);
    let scheduler = home.scheduler_pid();
    home.until("the rest to end", || home.processes().iter().all(|left| left.pid == scheduler));
}
