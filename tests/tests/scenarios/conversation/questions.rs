use lanes_tests::home::{Home, Setup};
use serde_json::{Value, json};

use super::answers;
use crate::cli_terminal::Terminal;

const FORM: &str = r#"question deploy schema='{"type":"object","required":["region","replicas"],"properties":{
    "region":{"type":"string","title":"Where","oneOf":[{"const":"eu","title":"Europe"},{"const":"us","title":"America"}]},
    "replicas":{"type":"integer","minimum":1,"maximum":5},
    "extras":{"type":"array","items":{"type":"string","enum":["cache","logs"]}},
    "now":{"type":"boolean","default":true}}}'"#;

fn content(home: &Home) -> Value {
    serde_json::from_str::<Value>(answers(home).last().unwrap()).unwrap()["content"].clone()
}

#[test]
fn a_question_outlasts_the_scheduler_and_no_policy_answers_it() {
    let home = Home::with_timeouts("idle = '1s'");
    home.ok(&[
        "run",
        "-d",
        "-n",
        "a",
        "--approve",
        "all",
        "question colour choices=Red,Blue; say Done",
    ]);
    home.run(&["wait", "--attention", "a"]).exits(9);
    let id = home.until_approval("a");
    assert_eq!(home.show("a")["attention"], "approval");
    assert!(home.ok(&["ls"]).contains("lanes answer a"));
    assert!(home.ok(&["approvals"]).contains("[2] Blue"));
    home.kill(home.scheduler_pid());

    home.run(&["wait", "--timeout", "2s", "a"]).exits(3);
    home.run(&["approve", "a", &id]).exits(1).says("lanes answer a");
    home.run(&["answer", "a", "green"]).exits(1).says("takes one of `Red`, `Blue`");
    assert!(home.ok(&["answer", "a", "blue"]).contains("chosen: Blue"));
    home.ok(&["answer", "a", &id, "Blue"]);
    home.run(&["answer", "a", &id, "Red"]).exits(1).says("already answered");
    home.ok(&["wait", "--attention", "a"]);
    assert_eq!((answers(&home).len(), content(&home)), (1, json!({"answer": "Blue"})));
    assert!(home.ok(&["log", "a"]).contains("question answered"));
}

#[test]
fn several_fields_are_answered_by_name_and_keep_their_types() {
    let home = Home::new();
    home.start("a", &FORM.replace('\n', ""));
    home.until_approval("a");
    home.run(&["answer", "a", "eu"]).exits(1).says("Where=VALUE replicas=VALUE");
    home.run(&["answer", "a", "region=eu"]).exits(1).says("`replicas` needs a value");
    home.run(&["answer", "a", "region=eu", "replicas=9"]).exits(1).says("at most 5");
    home.ok(&["answer", "a", "where=europe", "replicas=3", "extras=logs,cache"]);
    home.ok(&["wait", "a"]);
    assert_eq!(
        content(&home),
        json!({"region": "eu", "replicas": 3, "extras": ["logs", "cache"], "now": true})
    );
}

#[test]
fn a_terminal_asks_field_by_field() {
    let home = Home::new();
    let mut terminal = Terminal::run(&home, &["run", &FORM.replace('\n', "")]);
    terminal.expect("[2] America");
    for (field, typed) in [
        ("Where (", "2"),
        ("replicas (", "many"),
        ("replicas (", "2"),
        ("extras (", ""),
        ("now (", "no"),
    ] {
        terminal.expect(&format!(
            "{field}{}or /skip",
            if field == "extras (" { "with commas, " } else { "" }
        ));
        terminal.press(&format!("{typed}\n"));
    }
    assert_eq!(terminal.exit_code(), Some(0));
    assert_eq!(content(&home), json!({"region": "us", "replicas": 2, "now": false}));
}

#[test]
fn an_id_that_is_out_of_date_answers_no_later_question() {
    let home = Home::new();
    home.start("a", "bg question one; gate go; withdraw one; question two");
    let old = home.until_approval("a");
    home.open_gate("go");
    home.until("the second question", || {
        home.json(&["approvals"])[0]["question"]["message"] == "two"
    });
    home.run(&["answer", "a", &old, "words"]).exits(1).says("expired");
    home.run(&["answer", "a", &old]).exits(1).says("expired");
    home.ok(&["answer", "a", "two", "words"]);
    home.ok(&["wait", "a"]);
    assert_eq!(content(&home), json!({"answer": "two words"}));
}

#[test]
fn a_question_is_skipped_by_hand_by_a_flag_or_by_the_config() {
    let home = Home::new();
    home.start("a", "question one");
    home.until_approval("a");
    home.ok(&["answer", "a", "--skip"]);
    home.ok(&["wait", "a"]);
    home.ok(&["run", "--questions", "skip", "question two"]);
    home.configure(&Setup { config: "questions = 'skip'".into(), ..Setup::default() });
    home.ok(&["run", "question three"]);
    assert_eq!(answers(&home), [r#"{"action":"decline"}"#; 3]);
}

#[test]
fn a_secret_reaches_the_agent_and_nothing_else() {
    for command in [&["answer", "a"][..], &["answer", "a", "-"]] {
        let home = Home::new();
        home.start("a", "question token secret");
        home.until_approval("a");
        let mut terminal = Terminal::run(&home, command);
        terminal.expect("or /skip");
        terminal.press("Hunter2-Xyzzy\n");
        let seen = terminal.expect("[secret]");
        assert!(!seen.contains("Xyzzy"), "{seen}");
        assert_eq!(terminal.exit_code(), Some(0));
        home.ok(&["wait", "a"]);
        assert_eq!(content(&home), json!({"answer": "Hunter2-Xyzzy"}));
        home.ok(&["ls", "--grep", "token"]);
        let state = home.paths.state.display();
        assert_eq!(home.sh(&format!("grep -rlD skip Xyzzy '{state}' || true")), "");
    }
}

#[test]
fn only_a_person_answers_and_a_wait_hears_of_a_childs_question() {
    let home = Home::new();
    home.ok(&[
        "run",
        "-d",
        "-n",
        "parent",
        "-a",
        "shell",
        "--delegate",
        "lanes run -n kid -a scripted 'question q'",
    ]);
    let waited = home.run(&["wait", "--attention", "parent"]).exits(9);
    assert!(waited.stdout.contains("lanes answer kid"), "{}", waited.stdout);
    let refused = home.run(&["send", "parent", "lanes answer kid mine"]).exits(1);
    assert!(refused.stdout.contains("only a person"), "{}", refused.stdout);
    assert!(answers(&home).is_empty());
}

#[test]
fn a_request_after_its_turn_is_no_success_to_a_wait() {
    let home = Home::new();
    home.start("a", "say Done; end; gate go; ask late");
    home.ok(&["wait", "a"]);
    home.open_gate("go");
    home.until("the request", || home.show("a")["attention"] == "approval");
    home.run(&["wait", "--attention", "a"]).exits(9);
}

#[test]
fn a_lone_number_is_a_value_unless_the_task_has_had_it_as_an_id() {
    let home = Home::new();
    home.start("other", "question zero");
    home.until_approval("other");
    home.start("a", "question one secret; question two choices=x,y,z");
    let old = home.until_approval("a");
    home.ok(&["answer", "a", "918273"]);
    home.until_approval("a");
    home.run(&["answer", "a", &old]).exits(1).says("already answered");
    home.ok(&["answer", "a", "1"]);
    home.ok(&["wait", "a"]);
    assert_eq!(content(&home), json!({"answer": "x"}));
}

#[test]
fn a_secret_that_the_agent_prints_as_it_dies_is_masked() {
    let home = Home::new();
    let script = r"question token secret; stdout 'Xyzzy\n'; stderr 'Error: bad Xyzzy\n'; exit 1";
    home.agent_flags(&["--on-prose", script]);
    home.start("a", "Log in");
    home.until_approval("a");
    home.ok(&["answer", "a", "Xyzzy"]);
    home.run(&["wait", "a"]).exits(1);
    assert_eq!(home.turn("a", 1)["stderr_tail"], "Error: bad [secret]\n");
    let state = home.paths.state.display();
    assert_eq!(home.sh(&format!("grep -rlD skip Xyzzy '{state}' || true")), "");
}
