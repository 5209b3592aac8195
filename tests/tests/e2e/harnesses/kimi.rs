//! The suite on Kimi, and what only it does.

use std::fs;

use lanes_tests::real::{Harness, Rig};
use serde_json::json;

use super::policies::{assert_keeps_the_deny_rule, assert_takes_only_a_name};
use super::{UNATTENDED, assert_holds};

suite!(Kimi, ignore);
suite!(@tests Kimi, ignore,
    conversation::a_steer_reaches_the_model_and_lets_the_tool_end,
    conversation::a_steer_that_meets_no_further_tool_is_heard_once,
    conversation::a_steer_whose_turn_is_cut_off_is_heard_once
);

/// It takes no answer but its own choices.
#[test]
#[ignore]
fn its_question_is_answered() {
    let rig = Rig::new(Harness::Kimi);
    let call = r#"tool AskUserQuestion '{"questions": [{"question": "Which store?", "options": [{"label": "Redis"}, {"label": "Disk"}]}]}'"#;
    rig.begin("a", &[], &format!("{call}; echo"));
    assert_eq!(rig.until_asked("a")["question"]["message"], "Which store?");
    rig.ok(&["answer", "a", "disk"]);
    super::assert_holds(&rig.ends("a", "completed")["text"], "Disk");
}

fn with_config(more: &str) -> Rig {
    let rig = Rig::new(Harness::Kimi);
    let file = rig.scratch.home.join(".kimi-code/config.toml");
    fs::write(&file, fs::read_to_string(&file).unwrap() + more).unwrap();
    rig
}

#[test]
#[ignore]
fn no_policy_loosens_a_deny_rule() {
    let rule = "[[permission.rules]]\ndecision = 'deny'\npattern = 'Bash(touch forbidden)'";
    assert_keeps_the_deny_rule(&with_config(rule));
}

#[test]
#[ignore]
fn a_policy_that_asks_leaves_it_no_tool_that_edits_unasked() {
    let rig = with_config("[tools]\ndisabled = ['FetchURL']");
    let offered = |task, flags| {
        rig.begin(task, flags, &format!("say {task}"));
        rig.ends(task, "completed");
        let tools = rig.model.request_for(task).unwrap().tools;
        ["Write", "Edit", "FetchURL", "Bash"].map(|name| tools.iter().any(|tool| tool.name == name))
    };
    assert_eq!(offered("asking", &["--approve", "ask"]), [false, false, false, true]);
    assert_eq!(offered("unattended", UNATTENDED), [true, true, false, true]);
}

#[test]
#[ignore]
fn no_policy_answers_a_question() {
    let rig = Rig::new(Harness::Kimi);
    let options = ["production", "staging"].map(|label| json!({"label": label}));
    let question = json!({"questions": [{"question": "Where?", "options": options}]});
    rig.begin("a", UNATTENDED, &format!("tool AskUserQuestion '{question}'; echo"));
    assert_takes_only_a_name(&rig, "a", "staging");
    assert_holds(&rig.ends("a", "completed")["text"], "staging");
}

#[test]
#[ignore]
fn its_own_command_answers_and_an_unknown_one_fails() {
    let rig = Rig::new(Harness::Kimi);
    assert!(rig.ok(&["run", "-q", "-n", "a", "/help"]).contains("/compact"));
    rig.run(&["send", "a", "/tmp is full"]).exits(1).says("Unknown ACP command: /tmp");
}

#[test]
#[ignore]
fn a_subagents_calls_are_counted() {
    let call = r#"tool Agent '{"description": "Help", "prompt": "script: sh true"}'"#;
    super::usage::a_subagents_calls_are_counted(Harness::Kimi, call);
}
