//! Questions, parking, steering, offers and forks, on real harnesses.

use std::fs;
use std::path::Path;

use lanes_tests::model::Request;
use lanes_tests::real::{Harness, Rig};
use serde_json::{Value, json};

use super::{UNATTENDED, assert_holds};

/// Counts its runs, and ends when the file `go` is there.
const LONG_TOOL: &str =
    "sh 'echo start >> runs; until [ -e go ]; do sleep 0.1; done; echo end >> runs'";
const STEER: &str = "Keep to the left lane";

fn last_request(rig: &Rig) -> Request {
    rig.model.requests().into_iter().rfind(|request| !request.is_aside()).unwrap()
}

/// How often the model's latest request has these words.
fn times_heard(rig: &Rig, words: &str) -> usize {
    last_request(rig).messages.iter().map(|message| message.text.matches(words).count()).sum()
}

fn read(rig: &Rig, file: &str) -> String {
    fs::read_to_string(rig.file(file)).unwrap_or_default()
}

/// `call` asks "Which store?", with the choices Redis and Disk.
pub fn a_question_outlasts_the_scheduler(harness: Harness, flags: &[&str], call: &str) {
    let rig = Rig::new(harness);
    let script = format!("{call}; {call}; {call}");
    rig.begin("a", &[UNATTENDED, flags].concat(), &script);
    let request = rig.until_asked("a");
    assert_eq!(request["tool"]["title"], "Which store?", "{request:#}");
    let [field] = &request["question"]["fields"].as_array().unwrap()[..] else {
        panic!("{request:#}");
    };
    let choices = field["alternatives"].as_array().unwrap().iter().map(|it| &it["value"]);
    assert_eq!(choices.collect::<Vec<_>>(), ["Redis", "Disk"]);

    rig.kill(rig.scheduler_pid());
    rig.ok(&["answer", "a", request["id"].as_str().unwrap(), "disk"]);
    for answer in ["A shoebox", "--skip"] {
        rig.ok(&["answer", "a", rig.until_asked("a")["id"].as_str().unwrap(), answer]);
    }
    rig.ends("a", "completed");
    let heard = last_request(&rig);
    let [chosen, own, skipped] = heard.tool_results()[..] else { panic!("{:#}", heard.body) };
    assert!(chosen.contains("Disk") && own.contains("A shoebox"), "{chosen}\n{own}");
    assert!(!skipped.contains("Disk") && !skipped.contains("Redis"), "{skipped}");
}

pub fn an_mcp_servers_secret_reaches_it_and_stays_out_of_lanes(harness: Harness) {
    let rig = Rig::new(harness);
    let server = json!([rig.binaries.join("scripted-mcp")]);
    let variables = "env = { GREETING = 'Ahoy', ASK = 'Who goes there?' }";
    rig.write_config(&format!("[mcp.hello]\ncommand = {server}\n{variables}"));
    rig.begin("a", &["--approve", "ask"], &format!("{}; echo", harness.recipe().greet));
    assert_eq!(rig.until_asked("a")["question"], Value::Null, "the call itself needs an approval");
    rig.answer("a", &["approve"]).exits(0);

    let request = rig.until_asked("a");
    assert_eq!(request["question"]["message"], "Who goes there?", "{request:#}");
    rig.ok(&["answer", "a", "name=Ishmael", "word=swordfish"]);
    assert_holds(&rig.ends("a", "completed")["text"], "Ahoy Ishmael [secret]");
    assert!(last_request(&rig).mentions("Ahoy Ishmael swordfish"));
    assert!(!rig.ok(&["log", "--json", "a"]).contains("swordfish"));
}

pub fn a_parked_turn_frees_its_lane_and_its_command_runs_once(harness: Harness) {
    let rig = Rig::new(harness);
    let script = "ask 'touch deed; echo ran >> runs'";
    rig.write_config("lanes = 1");
    rig.model.force(Some(script));
    rig.begin("a", &["--approve", "ask", "--timeout", "park=1s"], script);
    let request = rig.until_asked("a");
    let session = rig.show("a")["session_id"].clone();

    assert_eq!(rig.ok(&["run", "-q", "-a", "shell", "echo second"]), "second");
    assert_eq!(rig.turn("a", 1)["cause"], "parked");
    assert_eq!(read(&rig, "runs"), "", "it ran before it was allowed");

    rig.ok(&["approve", "a", request["id"].as_str().unwrap()]);
    rig.run(&["wait", "--attention", "a"]).exits(0);
    assert_eq!(read(&rig, "runs"), "ran\n");
    assert_eq!(rig.show("a")["session_id"], session);
}

pub fn a_steer_reaches_the_model_and_lets_the_tool_end(harness: Harness) {
    let rig = Rig::new(harness);
    rig.begin("a", UNATTENDED, &format!("{LONG_TOOL}; say Noted."));
    rig.until_made("a", "runs");
    assert_eq!(rig.json(&["steer", "a", STEER])["steered"], "into_turn");
    assert_eq!(read(&rig, "runs"), "start\n");
    fs::write(rig.file("go"), "").unwrap();

    let result = rig.ends("a", "completed");
    assert_eq!((rig.states("a").len(), times_heard(&rig, STEER)), (1, 1));
    assert_eq!(read(&rig, "runs"), "start\nend\n");
    assert_eq!(result["text"], "Noted.", "an acknowledgement is no output");
    assert_eq!(result["steers"], json!([STEER]));
    assert_eq!(result["tool_calls"][0]["status"], "completed", "{result:#}");
    assert_eq!(result["usage"]["output_tokens"], 20, "{result:#}");
}

/// Claude and Codex call their model again. Hermes drops it, so it is the next turn.
pub fn a_steer_that_meets_no_further_tool_is_heard_once(harness: Harness) {
    let rig = Rig::new(harness);
    let gate = rig.file("go");
    rig.begin("a", UNATTENDED, &format!("sh 'echo 1'; gate {}; say First.", gate.display()));
    let is_last_call = |request: &Request| !request.tool_results().is_empty();
    rig.until("the last call", || rig.model.requests().iter().any(is_last_call));
    assert_eq!(rig.json(&["steer", "a", STEER])["steered"], "into_turn");
    fs::write(gate, "").unwrap();

    let result = rig.ends("a", "completed");
    assert_eq!(times_heard(&rig, STEER), 1);
    let expected = match harness {
        Harness::Hermes => (2, "Noted."),
        _ => (1, "First.\n\nNoted."),
    };
    assert_eq!((rig.states("a").len(), result["final_message"].as_str().unwrap()), expected);
}

pub fn a_steer_whose_turn_is_cut_off_is_heard_once(harness: Harness) {
    for (step, by_failure) in [("say First.", false), ("fail 400", true)] {
        let rig = Rig::new(harness);
        let gate = rig.file("go");
        let script = match by_failure {
            true => format!("sh 'touch runs'; gate {}; {step}", gate.display()),
            false => format!("{LONG_TOOL}; {step}"),
        };
        rig.begin("a", UNATTENDED, &script);
        rig.until_made("a", "runs");
        let is_last_call = |request: &Request| !by_failure || !request.tool_results().is_empty();
        rig.until("the last call", || rig.model.requests().iter().any(is_last_call));
        assert_eq!(rig.json(&["steer", "a", STEER])["steered"], "into_turn");
        if by_failure {
            fs::write(gate, "").unwrap();
        } else {
            rig.ok(&["interrupt", "a"]);
        }
        rig.run(&["wait", "a"]);

        rig.model.force(Some("say Back."));
        rig.run(&["resume", "a"]);
        rig.follow_up("a", "say Back.", "completed");
        assert_eq!(times_heard(&rig, STEER), 1, "{:?}", rig.outcomes("a"));
    }
}

pub fn it_tells_its_models_and_a_follow_up_changes_it(harness: Harness) {
    let rig = Rig::new(harness);
    let (option, model) = harness.recipe().other_model;
    rig.begin("a", &[], "say One.");
    rig.ends("a", "completed");
    let listed = rig.ok(&["harness", "ls", harness.name()]);
    assert!(listed.contains(option), "{listed}");

    rig.ok(&["send", "a", "--model", option, "script: say Two."]);
    assert_holds(&last_request(&rig).body["model"], model);
    rig.run(&["send", "a", "--model", "nonesuch", "script: say Never."]).exits(1).says(option);
    rig.follow_up("a", "say Three.", "completed");
    assert_holds(&last_request(&rig).body["model"], model);
    assert!(rig.model.request_for("Never.").is_none());
}

pub fn a_fork_has_the_conversation_in_its_own_worktree_or_is_refused(harness: Harness) {
    let rig = Rig::new(harness);
    rig.init_git();
    rig.begin("a", &[UNATTENDED, &["--worktree"]].concat(), "say Swordfish.");
    rig.ends("a", "completed");
    let fork = rig.run(&["fork", "a", "-d", "-n", "b", "script: sh 'touch forked'"]);
    if !harness.recipe().forks {
        fork.exits(1).says("lanes handoff a");
        return;
    }
    fork.exits(0);
    let result = rig.ends("b", "completed");
    assert!(last_request(&rig).mentions("Swordfish."), "the fork lacks the conversation");
    assert_eq!(result["usage"]["output_tokens"], 20, "{result:#}");
    let has = |task, file| Path::new(&rig.ok(&["path", task])).join(file).exists();
    assert!(has("b", "forked") && !has("a", "forked"));

    rig.follow_up("a", "say Unmoved.", "completed");
    assert!(!last_request(&rig).mentions("touch forked"), "the fork wrote to its source");

    rig.ok(&["close", "b"]);
    rig.ok(&["rm", "--force", "a"]);
    rig.follow_up("b", "sh 'touch again'", "completed");
    let heard = last_request(&rig);
    assert!(heard.mentions("Swordfish.") && heard.mentions("touch forked"));
    assert!(has("b", "again") && !heard.mentions("Unmoved."));
}

pub fn a_commands_output_shows_while_it_runs(harness: Harness) {
    let rig = Rig::new(harness);
    let command = "echo early-$((6 * 7)); until [ -e go ]; do sleep 0.1; done; echo late";
    rig.begin("a", UNATTENDED, &format!("sh '{command}'"));
    rig.until("its first line", || rig.ok(&["log", "--json", "a"]).contains("early-42"));
    fs::write(rig.file("go"), "").unwrap();
    let result = rig.ends("a", "completed");
    assert_eq!(result["tool_calls"][0]["output"].as_str().unwrap().trim(), "early-42\nlate");
}
