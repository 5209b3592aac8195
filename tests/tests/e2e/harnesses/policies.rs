//! What a policy may not do, for the harnesses that have rules, edit tools or plans of their own.

use std::fs;

use lanes_tests::real::Rig;
use serde_json::{Value, json};

use super::UNATTENDED;

/// The harness's own config must forbid `touch forbidden`.
pub fn assert_keeps_the_deny_rule(rig: &Rig) {
    for policy in ["ask", "all"] {
        rig.begin(policy, &["--approve", policy], "sh 'touch forbidden'; say Refused.");
        let task = rig.until_task(policy, "an end or a request", |task| {
            task["settled"] == true || task["state"] == "waiting_for_approval"
        });
        assert_eq!(task["state"], "completed", "{task:#}");
        assert!(!rig.file("forbidden").exists(), "it ran under --approve {policy}");
        rig.ok(&["close", policy]);
    }
    rig.begin("other", UNATTENDED, "sh 'touch allowed'");
    rig.ends("other", "completed");
    assert!(rig.file("allowed").exists());
}

/// Has the model write the file `new` with the harness's own `tool`, which must ask first.
pub fn begin_an_edit(rig: &Rig, tool: &str, path_key: &str, content_key: &str) -> Value {
    rig.init_git();
    let arguments = json!({path_key: rig.file("new"), content_key: "Written."});
    rig.begin("a", &["--approve", "reads"], &format!("tool {tool} '{arguments}'"));
    let request = rig.until_asked("a");
    assert!(!rig.file("new").exists(), "it wrote before it was answered");
    request
}

/// The edit of [`begin_an_edit`] is made once it is approved.
pub fn finish_the_edit(rig: &Rig) {
    rig.answer("a", &["approve"]).exits(0);
    rig.ends("a", "completed");
    assert_eq!(fs::read_to_string(rig.file("new")).unwrap(), "Written.");
}

/// The task waits on a request that neither its policy nor a plain `approve` may answer.
pub fn assert_takes_only_a_name(rig: &Rig, task: &str, option: &str) {
    let plain = rig.answer(task, &["approve"]);
    plain.exits(1).says(option);
    rig.answer(task, &["approve", "--option", option]).exits(0);
}

/// The ids of the request's options that a policy, or `approve` with no name, may take.
pub fn plain_choices(request: &Value) -> Vec<&str> {
    let choices = request["choices"].as_array().expect("choices").iter();
    let plain = choices.filter(|choice| choice["by_name_only"] != true);
    plain.filter_map(|choice| choice["id"].as_str()).collect()
}

/// For a harness into which Lanes loads a script to see that. Its tools must not inherit the script.
#[track_caller]
pub fn assert_sees_why_a_reply_ended(rig: &Rig) {
    fails_with(rig, "filtered", "sh 'echo ok'; say Half; end filtered", "refusal");
    let script = "sh 'env | grep -c preload.cjs > inherited; true'; say Whole.";
    assert_eq!(rig.follow_up("filtered", script, "completed")["text"], "Whole.");
    assert_eq!(std::fs::read_to_string(rig.file("inherited")).unwrap(), "0\n");
    // Some harnesses ask the model to go on.
    rig.model.force(Some("say Half; end limit"));
    fails_with(rig, "long", "say Whole.", "max_tokens");
    rig.model.force(None);
}

/// Runs `script` in a new task, which must fail with `cause`, and gives its result.
#[track_caller]
pub fn fails_with(rig: &Rig, task: &str, script: &str, cause: &str) -> Value {
    rig.begin(task, &[UNATTENDED, &["--on-limit", "fail"]].concat(), script);
    let result = rig.ends(task, "failed");
    assert_eq!(result["turn"]["cause"], cause, "{result:#}");
    result
}
