//! Exit codes, JSON and text, as a script sees them.

use std::fs::{self, File};
use std::io::Read;
use std::process::Stdio;

use lanes_tests::home::{Home, Running, Setup};
use serde_json::{Value, json};

#[test]
fn only_the_agents_text_goes_to_standard_output() {
    let home = Home::new();
    let script = "say Look; say ing.; tool t title=Search; tool-end t; say Found.";
    let output = home.run(&["run", "-n", "a", script]).exits(0).says("Search");
    assert_eq!(output.stdout, "Looking.\nFound.\n");
    assert_eq!(home.run(&["send", "a", "-q", script]).exits(0).stdout, "Found.\n");
    assert_eq!(home.ok(&["result", "a", "--turn", "1"]), "Found.");
    let log = home.ok(&["log", "a"]);
    assert!(log.contains("> say Look") && log.contains("turn 2 completed"), "{log}");
}

#[test]
fn each_outcome_has_its_exit_code() {
    let home = Home::new();
    home.run(&["run", "-n", "bad", "error Broken"]).exits(1).says("agent_error").says("Broken");
    home.run(&["wait", "bad"]).exits(1);
    home.run(&["result", "bad"]).exits(1);
    home.run(&["show", "absent"]).exits(4).says("lanes: ").says("absent");

    home.start("slow", "say Hi; note started; hang");
    home.until_noted("started");
    home.run(&["wait", "slow", "--timeout", "10ms"]).exits(3);
    home.run(&["wait", "slow", "--timeout", "0"]).exits(3);
    home.run(&["result", "slow"]).exits(1).says("has not ended");
    home.run(&["wait", "--any", "slow", "bad"]).exits(1);
    assert!(home.ok(&["interrupt", "slow"]).contains("turn 1 is interrupted"));
    home.run(&["wait", "slow"]).exits(5);
    home.run(&["attach", "slow"]).exits(5);

    let session = home.ok(&["close", "slow"]);
    home.agent.delete_session(&session).unwrap();
    home.run(&["send", "slow", "say Again"]).exits(6).says("session_lost");
}

#[test]
fn held_turns_end_a_follower_and_a_wait_with_7() {
    let home = Home::new();
    home.start("a", "gate go; error Broken");
    let follower = home.spawn(&["send", "a", "say Second"]);
    follower.until_printed("turn 2 queued");
    home.open_gate("go");
    follower.finish().exits(7).says("lanes resume");

    home.ok(&["send", "a", "say Third"]);
    assert!(home.run(&["wait", "a"]).exits(7).stdout.contains("1 turn held"));
    assert_eq!(home.ok(&["resume", "a"]), "a: released turn 2");
    home.ok(&["wait", "a"]);
}

#[test]
fn json_has_the_documented_shapes() {
    let home = Home::with(Setup { lanes: Some(1), ..Setup::default() });
    assert_eq!(home.json(&["ls"]), json!([]));
    let stored = home.json(&["run", "-d", "-n", "a", "ask t title=Deploy"]);
    assert_eq!(json!([stored["task"]["name"], stored["turn"]["seq"]]), json!(["a", 1]));
    home.until_state("a", "waiting_for_approval");
    home.start("b", "say Hi");

    let turn = &home.show("b")["turns"][0];
    let picked = ["seq", "state", "waiting_for", "cause"].map(|key| &turn[key]);
    assert_eq!(json!(picked), json!([1, "queued", "lane", null]));
    let tasks = home.json(&["ls"]);
    assert_eq!(json!([tasks[0]["name"], tasks[1]["name"]]), json!(["a", "b"]));
    assert!(tasks[0].get("turns").is_none());

    let approval = &home.json(&["approvals"])[0];
    assert_eq!(approval["task"], "a");
    assert_eq!(home.json(&["approve", "a", approval["id"].as_str().unwrap()])["state"], "allowed");
    assert_eq!(home.json(&["send", "b", "say Bye"])["final_message"], "Bye");
    let log = home.ok(&["log", "b", "--json"]);
    let last: Value = serde_json::from_str(log.lines().last().unwrap()).unwrap();
    assert_eq!(json!([last["turn"], last["text"]]), json!([2, "Bye"]));
    assert_eq!(home.run(&["show", "--json", "absent"]).exits(4).json()["error"]["code"], 4);
}

#[test]
fn without_a_terminal_an_approval_is_shown_with_its_commands() {
    let home = Home::new();
    let run =
        home.spawn(&["run", "-n", "a", r#"ask t title=Clean input='{"command":"rm -r out"}'"#]);
    run.until_printed("lanes deny a ");
    assert!(run.stderr().contains("rm -r out"), "{}", run.stderr());
    home.run(&["approve", "a"]).exits(1).says("lanes approve a ");
    home.ok(&["deny", "a"]);
    assert_eq!(run.finish().exits(0).stdout, "t: reject_once\n");
    home.run(&["deny", "a"]).exits(4);
}

#[test]
fn no_control_character_is_ever_printed() {
    let home = Home::new();
    let script = "say 'a\\x1b'; say '[31mb\u{9b}\\x07'; tool t kind=execute title='\x1b[2Jx'; \
        tool-end t output='\\x1b]0;y\\x07'; ask q title='\x1b[1Az'; stderr '\\x1b[H'; error '\x1b[5mno'";
    let run = home.spawn(&["run", "-n", "a", script]);
    home.until_state("a", "waiting_for_approval");
    let mut outputs =
        vec![home.run(&["approvals"]), home.run(&["show", "a"]), home.run(&["deny", "a"])];
    outputs.push(run.finish().exits(1));
    assert!(outputs[0].stdout.contains(r"\u{1b}[1Az") && outputs[3].stdout.starts_with("ab\n"));
    for verb in ["show", "log", "result", "attach", "wait"] {
        outputs.extend([home.run(&[verb, "a"]), home.run(&[verb, "a", "--json"])]);
    }
    outputs.extend([&["ls"][..], &["show", "\x1b[2J"], &["\x1b[2J"]].map(|args| home.run(args)));
    for output in outputs {
        let mut printed = output.stdout.chars().chain(output.stderr.chars());
        assert!(printed.all(|c| c == '\n' || !c.is_control()), "{output:?}");
    }
}

#[test]
fn a_prompt_arrives_the_same_however_it_was_saved() {
    let home = Home::new();
    let text = "\u{feff}say Grüße\r\nsay 日本";
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        let file = home.root().join("prompt");
        fs::write(&file, bytes).unwrap();
        let run = Running::start(home.command(&["run", "-"]).stdin(File::open(file).unwrap()));
        assert_eq!(run.finish().exits(0).stdout, "Grüße日本\n");
    }
    assert_eq!(home.ledger().prompts(), ["say Grüße\nsay 日本"; 2]);
}

#[test]
fn a_closed_pipe_ends_the_command_quietly_and_not_the_turn() {
    let home = Home::new();
    home.ok(&["run", "-n", "a", "say Hi"]);
    let mut command = home.command(&["send", "a", "say A; gate go; say B"]);
    let mut run = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    run.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    home.open_gate("go");
    let output = run.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(141), &b""[..]));
    home.ok(&["wait", "a"]);
}

#[test]
fn the_shell_harness_keeps_its_directory_and_fails_with_its_command() {
    let home = Home::new();
    fs::create_dir_all(home.project.join("sub/inner")).unwrap();
    home.ok(&["run", "-a", "shell", "-n", "sh", "-C", "sub", "cd inner"]);
    home.ok(&["close", "sh"]);
    let expected = home.project.join("sub/inner").display().to_string();
    assert_eq!(home.ok(&["send", "sh", "pwd"]), expected);
    assert_eq!(home.ok(&["result", "sh"]), expected);
    home.run(&["send", "sh", "exit 3"]).exits(1).says("failed");
}

#[test]
fn ls_says_when_it_leaves_older_tasks_out() {
    let home = Home::new();
    for number in 0..21 {
        home.ok(&["run", "-n", &format!("job{number}."), "say Hi"]);
    }
    let table = home.ok(&["ls"]);
    assert!(table.contains("job1.") && !table.contains("job0.") && table.contains("--all"));
    assert!(home.ok(&["ls", "--all"]).contains("job0."));
}

#[test]
fn task_names_complete() {
    let home = Home::new();
    home.start("flaky", "say Hi");
    assert!(home.ok(&["completions", "fish"]).contains("LANES_COMPLETE=fish"));
    let mut command = home.command(&["--", "lanes", "show", "fl"]);
    let candidates = Running::start(command.env("LANES_COMPLETE", "fish")).finish().exits(0);
    assert!(candidates.stdout.starts_with("flaky\t"), "{candidates:?}");
}

#[test]
fn a_short_name_never_stands_for_the_start_of_an_id() {
    let home = Home::new();
    home.ok(&["run", "-n", "kept", "say Hi."]);
    let id = home.show("kept")["id"].as_str().unwrap().to_owned();
    home.run(&["rm", &id[..3]]).exits(4);
    assert_eq!(home.show(&id[..4])["name"], "kept");
}

#[test]
fn an_error_spells_out_a_character_that_cannot_be_seen() {
    Home::new().run(&["show", "a\r"]).exits(4).says(r"`a\r`");
}

#[test]
fn a_name_made_from_the_prompt_keeps_the_words_of_other_scripts_whole() {
    assert_eq!(Home::new().ok(&["run", "-d", "हिन्दी “परीक्षण”, ठीक करें"]), "हिन्दी-परीक्षण-ठीक");
}
