//! A request shows all that it says, and its options keep their names.

use lanes_tests::home::Home;
use serde_json::json;

const DEPLOY: &str = "ask where options=allow_once:production,allow_once:staging,reject_once";

#[test]
fn no_policy_picks_among_alternatives_and_a_person_picks_by_name() {
    let home = Home::new();
    home.ok(&["run", "-d", "-n", "a", "--approve", "all", DEPLOY]);
    let id = home.until_approval("a");
    let choices = home.json(&["approvals"])[0]["choices"].take();
    assert_eq!([&choices[0]["name"], &choices[1]["name"]], ["production", "staging"]);
    assert!(choices[1]["by_name_only"] == true && choices[1]["effect"] != "", "{choices:#}");
    assert_ne!(home.run(&["approve", "a", &id]).says("staging").code, 0);
    home.ok(&["approve", "a", &id, "--option", "staging"]);
    home.ok(&["wait", "a"]);
    assert_eq!(home.ok(&["result", "a"]), "where: allow_once:staging");
}

#[test]
fn no_policy_approves_a_plan() {
    let home = Home::new();
    let plan = "ask plan kind=switch_mode options=allow_once,reject_once";
    home.ok(&["run", "-d", "-n", "a", "--approve", "all", plan]);
    let settled = |task: &serde_json::Value| task["settled"] == true || task["approvals"] == 1;
    assert_eq!(home.until_task("a", "the plan", settled)["state"], "waiting_for_approval");
}

#[test]
fn a_request_shows_its_text_and_every_argument() {
    let home = Home::new();
    home.start(
        "a",
        r#"tool t status=pending output='This will DROP TABLE users'
           ask t output='Sure?' input='{"command": "psql", "cwd": "/srv"}'"#,
    );
    home.until_approval("a");
    let tool = home.json(&["approvals"])[0]["tool"].take();
    assert_eq!(
        json!([tool["input"], tool["more_input"], tool["output"]]),
        json!(["psql", r#"{"cwd":"/srv"}"#, "This will DROP TABLE users\nSure?"])
    );
}

#[test]
fn a_turn_given_up_after_a_denial_is_not_completed() {
    let home = Home::new();
    let gives_up = r#"say Trying.; tool t
        stdout '{"id":"x","method":"session/request_permission","params":{"toolCall":{"toolCallId":"t"},"options":[{"optionId":"no","kind":"reject_once"}]}}\n'
        gate go; tool-end t status=failed"#;
    home.start("a", gives_up);
    home.ok(&["deny", "a", &home.until_approval("a")]);
    home.until("the answer to arrive", || home.ok(&["log", "a"]).contains("denied"));
    home.open_gate("go");
    assert_eq!(home.outcomes("a"), ["interrupted/denied"]);
    home.ok(&["run", "--approve", "none", "ask t; say 'Then another way.'"]);
}
