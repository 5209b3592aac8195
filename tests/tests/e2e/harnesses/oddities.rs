//! What only some harnesses do.

use std::fs;

use lanes_tests::home::Running;
use lanes_tests::real::{Harness, Rig};
use serde_json::json;

use super::{ENDLESS, UNATTENDED, assert_holds};

pub fn a_banner_is_not_output(pi: Harness) {
    let rig = Rig::new(pi);
    let loud = json!({"defaultProvider": "mock", "defaultModel": "m1"});
    fs::write(rig.scratch.home.join(".pi/agent/settings.json"), loud.to_string()).unwrap();
    fs::write(rig.file("AGENTS.md"), "The banner lists this file.").unwrap();
    rig.begin("a", &[], "say Hello.");
    assert_eq!(rig.ends("a", "completed")["text"], "Hello.");
}

pub fn a_dead_inner_process_fails_the_turn(pi: Harness) {
    let rig = Rig::new(pi);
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

pub fn a_model_or_policy_that_it_lacks_is_refused(pi: Harness) {
    let rig = Rig::new(pi);
    rig.run(&["run", "--approve", "ask", "Hello."])
        .exits(1)
        .says("pi has no mode in which it asks");
    rig.run(&["run", "--model", "m3", "Hello."]).exits(1).says("it offers mock/m1, mock/m2");
    assert!(rig.model.requests().is_empty());
}

pub fn with_no_login_it_says_how_and_the_next_turn_works(harness: Harness) {
    let rig = Rig::new(harness);
    let mut run = rig.command(&["run", "-d", "-n", "a", "script: say Hello."]);
    let (file, key) = match harness {
        Harness::Pi => (".pi/agent/models.json", "\"apiKey\""),
        Harness::Hermes => (".hermes/config.yaml", "\"model\""),
        _ => ("none", ""),
    };
    let file = rig.scratch.home.join(file);
    let config = fs::read_to_string(&file).ok();
    config.iter().for_each(|text| fs::write(&file, text.replace(key, "\"name\"")).unwrap());
    Running::start(run.env_remove("ANTHROPIC_API_KEY")).finish().exits(0);
    let turn = &rig.ends("a", "failed")["turn"];
    assert_eq!(turn["cause"], "auth_required", "{turn:#}");
    assert_holds(&turn["message"], &format!("To log in: run `{}", harness.name()));

    config.iter().for_each(|text| fs::write(&file, text).unwrap());
    assert_eq!(rig.follow_up("a", "say Hello.", "completed")["text"], "Hello.");
}

pub fn a_configured_method_logs_in(codex: Harness) {
    let rig = Rig::new(codex);
    let config = rig.scratch.home.join(".codex/config.toml");
    let keyless = fs::read_to_string(&config).unwrap();
    fs::write(config, keyless.replace("env_key = \"MOCK_KEY\"", "requires_openai_auth = true"))
        .unwrap();
    rig.begin("a", &["--mode", "read-only"], "say Hello.");
    let turn = &rig.ends("a", "failed")["turn"];
    assert_eq!(turn["cause"], "auth_required", "{turn:#}");
    assert_holds(&turn["message"], "authenticate = \"api-key\"");

    rig.write_config("[harness.codex]\nauthenticate = 'api-key'\nenv.CODEX_API_KEY = 'dummy'");
    assert_eq!(rig.follow_up("a", "say Hello.", "completed")["text"], "Hello.");
    let request = rig.model.request_for("Hello.").unwrap();
    assert!(request.mentions("`sandbox_mode` is `read-only`"), "--mode did not reach Codex");
}

pub fn work_after_the_turn_shows_and_can_be_interrupted(claude: Harness) {
    let rig = Rig::new(claude);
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

/// One of the two usually dies on the database that both create.
pub fn two_first_starts_at_once_both_work(opencode: Harness) {
    let rig = Rig::new(opencode);
    rig.write_config("[harness.opencode]\nmax_concurrent = 2");
    rig.begin("a", &[], "say Aardvark.");
    rig.begin("b", &[], "say Badger.");
    assert_eq!(rig.ends("a", "completed")["text"], "Aardvark.");
    assert_eq!(rig.ends("b", "completed")["text"], "Badger.");
}

/// Like a failure, it ends with no usage.
pub fn its_own_command_is_no_failure(hermes: Harness) {
    let rig = Rig::new(hermes);
    assert!(rig.ok(&["run", "-q", "/version"]).contains("Hermes"));
}
