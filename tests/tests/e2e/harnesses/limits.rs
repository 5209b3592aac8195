//! Limits that are waited out, on every harness.

use std::time::{Duration, SystemTime};

use lanes_tests::model::{Request, Role};
use lanes_tests::real::{Harness, Rig};
use serde_json::Value;

const TASKS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
const LANES: usize = 2;

fn work(task: &str) -> String {
    format!("Do the work of {task}.")
}

fn follow_up(task: &str) -> String {
    format!("Follow {task} up.")
}

/// How often the model was asked for this.
fn count(request: &Request, words: &str) -> usize {
    let asked = request.messages.iter().filter(|message| message.role == Role::User);
    asked.map(|message| message.text.matches(words).count()).sum()
}

pub fn six_tasks_wait_out_a_limit_and_a_crash_with_nobody_there(harness: Harness) {
    let rig = Rig::new(harness);
    rig.write_config(&format!("lanes = {LANES}\n[timeouts]\nbackoff = '5s'"));
    rig.model.force(Some("fail 429"));
    for task in TASKS {
        rig.ok(&["run", "-d", "-a", harness.name(), "-n", task, &work(task)]);
        rig.ok(&["send", "-d", task, &follow_up(task)]);
    }
    rig.until("all but the task that tries to wait for the limit", || {
        let tasks = rig.json(&["ls"]);
        let waiting = tasks.as_array().unwrap().iter().filter(|it| it["waiting_for"] == "limit");
        waiting.count() >= TASKS.len() - 1
    });

    rig.kill(rig.scheduler_pid());
    assert_eq!(rig.ok(&["run", "-q", "-a", "shell", "echo meanwhile"]), "meanwhile");
    let pause = &rig.json(&["status"])["pauses"][0];
    let models = if matches!(harness, Harness::Pi | Harness::OpenCode) { "mock/" } else { "" };
    assert!(pause["reason"] == "rate_limited" && pause["models"] == models, "{pause:#}");
    let started = TASKS.iter().filter(|task| rig.model.request_for(&work(task)).is_some());
    assert!(started.count() <= LANES, "a task was started against the limit");

    rig.model.force(None);
    rig.run(&[&["wait"][..], &TASKS].concat()).exits(0);
    for task in TASKS {
        let last = rig.model.request_for(&follow_up(task)).unwrap();
        let asked = [work(task), follow_up(task)].map(|words| count(&last, &words));
        let answers = last.messages.iter().filter(|message| message.text == "Noted.");
        assert!(asked == [1, 1] && answers.count() == 1, "{task}: {:#?}", last.messages);
    }
}

/// Whatever the harness keeps of a turn that had begun well, the model has the request once.
pub fn a_turn_that_meets_an_outage_halfway_is_continued(harness: Harness) {
    let rig = Rig::new(harness);
    rig.write_config("[timeouts]\nbackoff = '100ms'");
    rig.begin("a", super::UNATTENDED, "say Ready.");
    let script = "say Trying.; sh 'echo ok'; fail 500";
    rig.ok(&["send", "-d", "a", &format!("script: {script}")]);
    rig.until_task("a", "a continuation", |task| task["turn"].as_u64() > Some(2));
    rig.model.force(Some("say Done."));
    assert_eq!(rig.ends("a", "completed")["text"], "Done.");
    assert_eq!(rig.turn("a", 2)["cause"], "provider_unavailable");
    let last = rig.model.request_for("[Lanes]").unwrap();
    assert_eq!(count(&last, script), 1, "{:#?}", last.messages);
}

/// Uses a subscription up for so many hours, and gives `status --json` in the pause that follows.
pub fn a_plan_is_used_up(rig: &Rig, plan: &str, hours: u64) -> Value {
    let reset = SystemTime::now() + Duration::from_secs(hours * 3600 - 1);
    rig.model.force(Some(&format!("fail limit {hours}h plan={plan}")));
    rig.begin("a", &[], "say Never");
    // On a busy machine Claude's adapter may fail a prompt before it has heard of the reset. A later try has it.
    let (task, told) = rig.until_some("a reset", || {
        let task = Some(rig.show("a")).filter(|task| task["waiting_for"] == "limit")?;
        let last = task["turns"].as_array()?.iter().rfind(|turn| turn["state"] == "failed")?;
        let told = last["reset_time"].as_str().map(str::to_owned);
        if told.is_none() {
            rig.ok(&["harness", "resume", rig.harness.name()]);
        }
        Some((task.clone(), told?))
    });
    let told = told.as_str();
    let late = humantime::parse_rfc3339(told).unwrap().duration_since(reset);
    assert!(late.is_ok_and(|late| late.as_secs() < 300), "{told}");
    assert_eq!(task["wait_end_time"], told);
    rig.json(&["status"])
}
