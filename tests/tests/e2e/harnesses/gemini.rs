//! The suite on Gemini, and what only it does.

use std::fs;

use lanes_tests::real::{Harness, Rig};
use serde_json::Value;

use super::ahead::{ROOMY, hold_checkout, in_checkout, queue};
use super::policies::{
    assert_keeps_the_deny_rule, assert_sees_why_a_reply_ended, begin_an_edit, fails_with,
    finish_the_edit, plain_choices,
};
use super::{UNATTENDED, assert_holds};

suite!(Gemini, ignore);

#[test]
#[ignore]
fn no_policy_loosens_a_deny_rule() {
    let rig = Rig::new(Harness::Gemini);
    let rule = "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'touch forbidden'\n\
        decision = 'deny'\npriority = 100";
    rig.write_home(".gemini/policies/mine.toml", rule);
    assert_keeps_the_deny_rule(&rig);
}

#[test]
#[ignore]
fn an_edit_waits_and_only_a_name_allows_all_edits() {
    let rig = Rig::new(Harness::Gemini);
    let request = begin_an_edit(&rig, "write_file", "file_path", "content");
    assert_eq!(plain_choices(&request), ["proceed_once", "cancel"]);
    finish_the_edit(&rig);
}

#[test]
#[ignore]
fn no_policy_approves_a_plan() {
    let rig = Rig::new(Harness::Gemini);
    rig.begin("a", &[UNATTENDED, &["--mode", "plan"]].concat(), "say Planning.");
    assert_eq!(rig.ends("a", "completed")["text"], "Planning.");
    let project = rig.scratch.home.join(".gemini/tmp/project");
    let plans = project.join(rig.show("a")["session_id"].as_str().unwrap()).join("plans");
    fs::create_dir_all(&plans).unwrap();
    fs::write(plans.join("plan.md"), "Do it.").unwrap();

    rig.ok(&["send", "-d", "a", r#"script: tool exit_plan_mode '{"plan_filename": "plan.md"}'"#]);
    assert_eq!(plain_choices(&rig.until_asked("a")), ["cancel"]);
}

/// As with a Google login, which no test can have.
#[test]
#[ignore]
fn with_no_recording_a_cut_filtered_or_empty_reply_still_fails() {
    let rig = Rig::new(Harness::Gemini);
    fs::create_dir(rig.file(".gemini")).unwrap();
    fs::write(rig.file(".gemini/settings.json"), r#"{"tools": {"sandbox": false}}"#).unwrap();

    let result = fails_with(&rig, "a", "sh 'echo ok'; say Half; end cut", "provider_unavailable");
    assert_holds(&result["turn"]["message"], "no finish reason");
    assert_eq!(rig.follow_up("a", "say Whole.", "completed")["text"], "Whole.");
    let processes = format!("{:?}", rig.agent_processes());
    assert!(processes.contains("--acp") && !processes.contains("--record"), "{processes}");
    assert_sees_why_a_reply_ended(&rig);
    rig.model.force(Some("say ''"));
    rig.follow_up("a", "say Nothing.", "failed");
}

/// Gemini deletes the session that such a turn leaves empty.
#[test]
#[ignore]
fn a_first_turn_that_fails_halfway_does_not_lose_the_task() {
    let rig = Rig::new(Harness::Gemini);
    rig.model.force(Some("say Half; end cut"));
    fails_with(&rig, "a", "say Whole.", "provider_unavailable");
    rig.model.force(None);
    assert_eq!(rig.follow_up("a", "say Whole.", "completed")["text"], "Whole.");
}

#[test]
#[ignore]
fn a_subagents_calls_are_counted() {
    let call = r#"tool invoke_agent '{"agent_name": "codebase_investigator", "prompt": "Help."}'"#;
    super::usage::a_subagents_calls_are_counted(Harness::Gemini, call);
}

fn at_home_in_checkout() -> Rig {
    let rig = in_checkout(Harness::Gemini);
    rig.write_config(&format!("{ROOMY}\n[harness.gemini]\n{}", rig.raise_gemini_home()));
    rig
}

/// Queues the script as `b`, and gives its lane once Gemini has set the project up there.
fn start_ahead(rig: &Rig, script: &str) -> Value {
    // It stores a session with no prompt as its last step.
    let chats = || {
        let files = fs::read_dir(rig.root().join(".gemini/tmp/project/chats")).unwrap();
        files.map(|file| file.unwrap().path()).collect::<Vec<_>>()
    };
    let earlier = chats();
    let run = ["run", "-d", "-n", "b", "-a", "gemini", &format!("script: {script}")];
    let lane = queue(rig, &[&run, UNATTENDED].concat());
    rig.until("its start", || chats().iter().any(|file| !earlier.contains(file)));
    lane
}

#[test]
#[ignore]
fn it_starts_ahead_without_touching_the_project_and_reads_it_in_its_turn() {
    let rig = at_home_in_checkout();
    let skill = |words: &str| {
        let text = format!("---\nname: own\ndescription: {words}\n---\nDo it.");
        fs::write(rig.file(".gemini/skills/own/SKILL.md"), text).unwrap();
    };
    let release = hold_checkout(&rig);
    rig.sh("mkdir -p .gemini/skills/own docs; echo @./docs/more.md > GEMINI.md");
    rig.sh("echo Aardvark > docs/more.md; touch badger");
    skill("Coyote");
    let files = || rig.sh("find . -path ./.git -prune -o -printf '%p %C@\\n'");
    let before = files();
    let lane = start_ahead(&rig, "say Hello.");
    assert_eq!(files(), before);

    rig.sh("echo Dingo > docs/more.md; touch ermine; echo badger > .gitignore");
    skill("Ferret");
    release();
    rig.ends("b", "completed");
    let request = rig.model.request_for("Hello.").unwrap().body.to_string();
    let seen = |words: [&str; 3]| words.map(|word| request.contains(word));
    assert_eq!(seen(["Aardvark", "badger", "Coyote"]), [false; 3]);
    assert_eq!(seen(["Dingo", "ermine", "Ferret"]), [true; 3]);
    assert_eq!(rig.show("b")["lane"], lane);
}

#[test]
#[ignore]
fn it_starts_again_for_variables_that_changed_while_it_waited() {
    let rig = at_home_in_checkout();
    let release = hold_checkout(&rig);
    rig.sh("echo ANIMAL=Aardvark > .env");
    start_ahead(&rig, "sh 'printenv ANIMAL'; echo");
    rig.sh("echo ANIMAL=Badger > .env");
    release();
    assert_holds(&rig.ends("b", "completed")["text"], "Badger");
}
