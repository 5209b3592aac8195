//! The suite on Claude, and what only it does.

use std::fs;

use lanes_tests::real::{Harness, Rig};
use serde_json::json;

use super::{ENDLESS, UNATTENDED, assert_holds, choice};

suite!(Claude, ignore, limits: cfg(test));
suite!(@tests Claude, cfg(test),
    conversation::a_steer_reaches_the_model_and_lets_the_tool_end,
    conversation::a_steer_that_meets_no_further_tool_is_heard_once,
    conversation::a_steer_whose_turn_is_cut_off_is_heard_once,
    conversation::a_parked_turn_frees_its_lane_and_its_command_runs_once,
    conversation::an_mcp_servers_form_is_a_question_and_its_call_an_approval,
    conversation::a_commands_output_shows_while_it_runs
);

#[test]
fn a_question_outlasts_the_scheduler() {
    let call = r#"tool AskUserQuestion '{"questions": [{"question": "Which store?", "header": "Store", "multiSelect": false, "options": [{"label": "Redis", "description": "Shared"}, {"label": "Disk", "description": "Slow"}]}]}'"#;
    super::conversation::a_question_outlasts_the_scheduler(Harness::Claude, &[], call);
}

#[test]
#[ignore]
fn with_no_login_it_says_how_and_the_next_turn_works() {
    super::turns::with_no_login_it_says_how_and_the_next_turn_works(Harness::Claude, "none", "");
}

#[test]
#[ignore]
fn work_after_the_turn_shows_and_can_be_interrupted() {
    let rig = Rig::new(Harness::Claude);
    let gate = rig.file("go");
    let job = json!({"command": "until [ -e go ]; do sleep 0.1; done", "run_in_background": true});
    rig.model.on_prose(move |request| {
        // Claude tells the model that the job has ended; the calls so far are passed over.
        let done = "sh true; ".repeat(request.tool_results().len());
        Some(match gate.exists() {
            true => format!("{done}{ENDLESS}"),
            false => format!("tool Bash '{job}'; say Started."),
        })
    });
    rig.ok(&[&["run", "-n", "a"], UNATTENDED, &["Start a job."]].concat());

    fs::write(rig.file("go"), "").unwrap();
    rig.until("a tool call after the turn", || rig.file("started").exists());
    rig.until_task("a", "work after the turn", |task| task["lane_state"] == "after_turn");

    rig.ok(&["interrupt", "a"]);
    rig.until("that work to end", || rig.agent_processes().is_empty());
    assert_eq!(rig.ends("a", "completed")["final_message"], "Started.");
}

#[test]
fn a_hook_that_stops_the_turn_fails_it_and_one_that_warns_leaves_a_note() {
    let rig = Rig::new(Harness::Claude);
    let command = r#"case "$(cat)" in
        *secret*) echo 'No secrets here' >&2; exit 2;;
        *PostToolUse*) echo '{"continue": false}';;
        *) printf %s '{"systemMessage": "Mind the gap.\nIt is wide."}';;
    esac"#;
    let hooks = json!([{"hooks": [{"type": "command", "command": command}]}]);
    let settings = json!({"hooks": {"UserPromptSubmit": hooks, "PostToolUse": hooks}});
    rig.write_home(".claude/settings.json", &settings.to_string());

    rig.begin("a", UNATTENDED, "say A secret.");
    let result = rig.ends("a", "failed");
    assert_holds(&result["turn"]["message"], "A hook blocked the prompt: No secrets here");
    assert_eq!(result["final_message"], "");
    assert_eq!(rig.model.request_count(), 0);

    assert_eq!(rig.follow_up("a", "say Hello.", "completed")["text"], "Hello.");
    let log = rig.ok(&["log", "a"]);
    assert!(log.contains("Mind the gap.") && log.contains("It is wide."), "{log}");

    let result = rig.follow_up("a", "sh 'echo half'; say Whole.", "failed");
    assert_holds(&result["turn"]["message"], "A hook stopped the turn");
}

fn write_step(rig: &Rig, name: &str) -> String {
    format!("tool Write '{}'", json!({"file_path": rig.file(name), "content": "text"}))
}

#[test]
fn no_policy_accepts_a_plan_that_the_person_asked_for() {
    let rig = Rig::new(Harness::Claude);
    let script = format!("tool ExitPlanMode; {}", write_step(&rig, "built"));
    rig.begin("a", &["--mode", "plan", "--approve", "all"], &script);
    assert_eq!(rig.until_asked("a")["tool"]["kind"], "switch_mode");
    assert!(!rig.file("built").exists());

    rig.answer("a", &["approve", "--option", "Yes, manually approve edits"]).exits(0);
    rig.ends("a", "completed");
    assert!(rig.file("built").exists());
    assert_eq!(rig.show("a")["options"]["mode"], "default");
}

#[test]
fn its_mode_widens_only_by_name_and_then_shows_and_outlasts_a_reload() {
    let rig = Rig::new(Harness::Claude);
    let [first, second, third] = ["first", "second", "third"].map(|name| write_step(&rig, name));
    let script = format!("tool EnterPlanMode; tool ExitPlanMode; {first}; {second}");
    rig.begin("a", &["--approve", "ask"], &script);
    let plan = rig.until_asked("a");
    assert_ne!(rig.answer("a", &["approve", "--always"]).code, 0, "--always set a mode");
    assert_holds(&choice(&plan, "Yes, and use auto mode")["effect"], "mode `auto`");
    rig.answer("a", &["approve", "--option", "Yes, manually approve edits"]).exits(0);

    // This allows the first edit alone, so the second asks too.
    rig.answer("a", &["approve", "--always"]).exits(0);
    rig.until("the first edit", || rig.file("first").exists());
    let all_edits = "Yes, allow all edits during this session";
    assert_holds(&choice(&rig.until_asked("a"), all_edits)["effect"], "mode `acceptEdits`");
    assert_eq!(rig.show("a")["never_asks"], false);
    rig.answer("a", &["approve", "--option", all_edits]).exits(0);
    rig.ends("a", "completed");
    let task = rig.show("a");
    assert!(task["options"]["mode"] == "acceptEdits" && task["never_asks"] == true, "{task:#}");

    rig.ok(&["close", "a"]);
    rig.follow_up("a", &third, "completed");
    assert!(rig.file("third").exists());
}

#[test]
fn an_answer_that_outlives_the_task_says_so() {
    let rig = Rig::new(Harness::Claude);
    // Claude saves it at the nearest `.git` above, which must be the project's own.
    rig.init_git();
    rig.begin("a", &["--approve", "ask"], "sh 'npm test'");
    let request = rig.until_asked("a");
    assert_holds(&choice(&request, "Yes, and")["effect"], ".claude/settings.local.json");
    rig.answer("a", &["approve", "--always"]).exits(0);
    rig.ends("a", "completed");
    assert!(rig.file(".claude/settings.local.json").exists());
}

/// With the scripted model that classifier cannot run, so Claude warns of it and asks after all.
#[test]
fn no_classifier_takes_the_person_s_place_while_it_plans() {
    let rig = Rig::new(Harness::Claude);
    for (task, policy) in [("unasked", UNATTENDED), ("asked", &["--approve", "none"])] {
        rig.begin(task, policy, "tool EnterPlanMode; sh 'touch planned'");
        rig.run(&["wait", task]);
        let log = rig.ok(&["log", task]);
        assert_eq!(log.contains("Auto mode"), task == "unasked", "{log}");
    }
}

#[test]
fn each_turn_has_its_own_cost_and_a_bound_stops_it() {
    super::usage::each_turn_has_its_own_cost_and_a_bound_stops_it(
        &Rig::new(Harness::Claude),
        "sonnet",
    );
}

#[test]
#[ignore]
fn a_subagents_calls_are_counted() {
    let call = r#"tool Agent '{"description": "Help", "prompt": "script: sh true", "run_in_background": false}'"#;
    super::usage::a_subagents_calls_are_counted(Harness::Claude, call);
}

#[test]
fn a_subscriptions_limit_pauses_its_model_or_its_login_until_the_reset() {
    for (plan, models) in [("seven_day_opus", "opus"), ("five_hour", "")] {
        let rig = Rig::new(Harness::Claude);
        let login = "env = { ANTHROPIC_API_KEY = '', CLAUDE_CODE_OAUTH_TOKEN = 'dummy' }";
        rig.write_config(&format!("[harness.claude]\n{login}"));
        let status = super::limits::a_plan_is_used_up(&rig, plan, 4);
        let mut pauses = status["pauses"].as_array().unwrap().iter();
        let announced = pauses.find(|pause| !pause["reset_time"].is_null());
        assert_eq!(announced.map(|pause| &pause["models"]), Some(&models.into()), "{status:#}");
        assert_eq!(status["quotas"][0]["meters"][0]["used_percent"], 100.0, "{status:#}");
    }
}

#[test]
fn a_hook_that_writes_as_the_session_opens_keeps_no_interrupted_turn_from_an_undo() {
    let rig = Rig::new(Harness::Claude);
    let hook = json!({"type": "command", "command": "echo opened >> hook.log"});
    let settings = json!({"hooks": {"SessionStart": [{"hooks": [hook]}]}});
    fs::create_dir(rig.file(".claude")).unwrap();
    fs::write(rig.file(".claude/settings.json"), settings.to_string()).unwrap();
    rig.init_git();
    rig.begin("a", UNATTENDED, ENDLESS);
    rig.until_made("a", "started");
    rig.until_no_chores();
    rig.ok(&["interrupt", "a"]);
    rig.until_task("a", "no lane", |task| task["lane"] == 0);
    rig.ok(&["undo", "a"]);
    assert!(!rig.file("hook.log").exists() && !rig.file("started").exists());
}
