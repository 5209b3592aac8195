//! The suite on Pi, and what only it does.

use std::time::Duration;
use std::{fs, thread};

use lanes_tests::real::{Harness, Rig};
use serde_json::json;

use super::ahead::{hold_checkout, in_checkout, queue};
use super::{ENDLESS, assert_holds, choice};

suite!(Pi, cfg(test));

#[test]
fn tasks_run_queue_and_stop_without_touching_each_other() {
    super::side_by_side::tasks_run_queue_and_stop_without_touching_each_other(Harness::Pi);
}

#[test]
fn with_no_login_it_says_how_and_the_next_turn_works() {
    super::turns::with_no_login_it_says_how_and_the_next_turn_works(
        Harness::Pi,
        ".pi/agent/models.json",
        "\"apiKey\"",
    );
}

#[test]
fn a_banner_is_not_output() {
    let rig = Rig::new(Harness::Pi);
    let loud = json!({"defaultProvider": "mock", "defaultModel": "m1"});
    fs::write(rig.scratch.home.join(".pi/agent/settings.json"), loud.to_string()).unwrap();
    fs::write(rig.file("AGENTS.md"), "The banner lists this file.").unwrap();
    rig.begin("a", &[], "say Hello.");
    assert_eq!(rig.ends("a", "completed")["text"], "Hello.");
}

#[test]
fn a_dead_inner_process_fails_the_turn() {
    let rig = Rig::new(Harness::Pi);
    let kill_inner = || {
        let processes = rig.agent_processes();
        let inner = processes.iter().find(|process| process.name == "pi");
        let pid = inner.unwrap_or_else(|| panic!("no pi in {processes:#?}")).pid;
        rig.kill(pid);
    };
    rig.begin("a", &[], "say Hello.");
    rig.ends("a", "completed");

    // Between turns it costs only a reload.
    kill_inner();
    rig.ok(&["send", "-d", "a", &format!("script: {ENDLESS}")]);
    rig.until_made("a", "started");

    kill_inner();
    assert_eq!(rig.ends("a", "failed")["turn"]["cause"], "agent_crashed");
    assert!(rig.agent_processes().is_empty());
}

#[test]
fn a_model_or_policy_that_it_lacks_is_refused() {
    let rig = Rig::new(Harness::Pi);
    rig.run(&["run", "--approve", "ask", "Hello."])
        .exits(1)
        .says("pi has no mode in which it asks");
    rig.run(&["run", "--model", "m3", "Hello."]).exits(1).says("it offers mock/m1, mock/m2");
    assert!(rig.model.requests().is_empty());
}

fn extended() -> Rig {
    let rig = Rig::new(Harness::Pi);
    rig.write_home(".pi/agent/extensions/commands.ts", include_str!("pi-commands.ts"));
    rig
}

#[test]
fn an_extension_s_command_ends_when_it_is_done_and_as_it_went() {
    let rig = extended();
    rig.ok(&["run", "-d", "-n", "a", "/slow"]);
    rig.until("the command to begin", || rig.ok(&["log", "a"]).contains("Begun."));
    // Silence is not the end.
    thread::sleep(Duration::from_secs(2));
    assert_eq!(rig.show("a")["state"], "running");
    fs::write(rig.file("go"), "").unwrap();
    assert_eq!(rig.ends("a", "completed")["final_message"], "Begun.\nFinished.");

    rig.ok(&["send", "a", "/quiet"]);
    rig.ok(&["send", "a", "/forward script: sleep 2s; say Forwarded."]);
    assert_eq!(rig.ends("a", "completed")["text"], "Forwarded.");
    rig.run(&["send", "a", "/broken"]).exits(1).says("The script is missing");
    rig.run(&["send", "a", "A secret."]).exits(1).says("kept the prompt from the model");
    assert_eq!(rig.follow_up("a", "say Back.", "completed")["text"], "Back.");
}

#[test]
fn an_extension_s_notice_is_a_note_and_tools_get_the_person_s_node_options() {
    let rig = extended();
    rig.write_config("[harness.pi]\nenv.NODE_OPTIONS = '--no-deprecation'");
    rig.begin("a", &[], "sh 'printf %s \"$NODE_OPTIONS$LANES_NODE_OPTIONS\"'; echo");
    assert_eq!(rig.ends("a", "completed")["text"], "--no-deprecation");
    assert!(rig.ok(&["log", "a"]).contains("Mind the gap."));
}

#[test]
fn only_a_person_picks_among_an_extension_s_alternatives() {
    let rig = extended();
    rig.begin("a", &["--approve", "all"], "sh deploy; echo");
    let request = rig.until_asked("a");
    assert_holds(&choice(&request, "production")["effect"], "once");
    assert_ne!(rig.answer("a", &["approve"]).code, 0, "a bare yes picked one");
    rig.answer("a", &["approve", "--option", "staging"]).exits(0);
    assert_holds(&rig.ends("a", "completed")["text"], "Deployed to staging");

    rig.ok(&["send", "-d", "a", "script: sh deploy; echo"]);
    rig.answer("a", &["deny"]).exits(0);
    assert_holds(&rig.ends("a", "completed")["text"], "Deployed to nowhere");
}

#[test]
fn each_turn_has_its_own_cost_and_a_bound_stops_it() {
    super::usage::each_turn_has_its_own_cost_and_a_bound_stops_it(
        &Rig::new(Harness::Pi),
        "mock/m2",
    );
}

#[test]
fn a_session_that_opened_ahead_is_used_only_while_it_is_as_a_new_one_would_be() {
    let rig = in_checkout(Harness::Pi);
    let index = rig.scratch.home.join(".pi/pi-acp/session-map.json");
    // Gives whether the turn ran in the lane that was opened ahead.
    let turn = |args: &[&str], word: &str, meanwhile: &dyn Fn()| {
        let release = hold_checkout(&rig);
        let before = fs::read(&index).ok();
        let lane = queue(&rig, &[args, &[&format!("script: say {word}")]].concat());
        rig.until("its session", || fs::read(&index).ok() != before);
        meanwhile();
        release();
        assert_eq!(rig.ends("b", "completed")["text"], word);
        let was_used = rig.show("b")["lane"] == lane;
        rig.ok(&["close", "b"]);
        was_used
    };
    let send = ["send", "-d", "b"];
    let untouched = || assert_eq!(rig.sh("git status --porcelain --ignored"), "");
    assert!(turn(&["run", "-d", "-n", "b", "-a", "pi"], "Aardvark.", &untouched));
    assert!(turn(&send, "Badger.", &untouched));

    let instruct = || fs::write(rig.file("AGENTS.override.md"), "Mind the gap.").unwrap();
    assert!(!turn(&send, "Coyote.", &instruct));
    let request = rig.model.request_for("Coyote.").unwrap();
    assert!(["Aardvark.", "Badger.", "Mind the gap."].iter().all(|it| request.mentions(it)));
}
