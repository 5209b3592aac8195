//! How turns go and end, on every harness.

use std::fs;

use lanes_tests::home::Running;
use lanes_tests::real::{Harness, Permissions, Rig};
use serde_json::json;

use super::ahead::ROOMY;
use super::{ENDLESS, FAILING, UNATTENDED, assert_holds};

/// One black pixel.
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\0\0\0\0:~\x9bU\
    \0\0\0\nIDATx\x9cc`\0\0\0\x02\0\x01H\xaf\xa4q\0\0\0\0IEND\xaeB`\x82";

pub fn runs_a_tool_and_takes_files_and_mcp_servers(harness: Harness) {
    let rig = Rig::new(harness);
    let server = json!([rig.binaries.join("scripted-mcp")]);
    rig.write_config(&format!("[mcp.hello]\ncommand = {server}\nenv.GREETING = 'Ahoy'"));

    rig.begin("a", UNATTENDED, "sh 'echo answer-$((6 * 7)) | tee out'; echo");
    let result = rig.ends("a", "completed");
    assert_holds(&result["final_message"], "answer-42");
    assert_eq!(result["text"], result["final_message"], "the harness's remarks are not output");
    assert_eq!(result["tool_calls"][0]["status"], "completed", "{result:#}");
    assert_eq!(fs::read_to_string(rig.file("out")).unwrap(), "answer-42\n");

    if harness.facts().ignores_mcp {
        assert_holds(&rig.show("a")["notes"][0]["text"], "lacks `hello`");
    } else {
        let script = format!("{}; echo", harness.recipe().greet);
        assert_holds(&rig.follow_up("a", &script, "completed")["text"], "Ahoy");
    }

    fs::write(rig.file("notes.txt"), "The password is swordfish.").unwrap();
    fs::write(rig.file("dot.png"), PNG).unwrap();
    rig.ok(&["send", "a", "--file", "notes.txt", "--file", "dot.png", "Look at these."]);
    let requests = rig.model.requests();
    let sent = requests.iter().rfind(|request| !request.is_aside()).unwrap().body.to_string();
    let document = if harness.recipe().embeds_documents { "swordfish" } else { "notes.txt" };
    assert!(sent.contains(document), "the model did not get the document");
    let image = if harness.recipe().embeds_images { "iVBORw0KGgo" } else { "dot.png" };
    assert!(sent.contains(image), "the model did not get the image");
}

/// Some harnesses take a path for a command, and drop, paste or choke on a file of bytes.
pub fn a_leading_path_and_a_zip_reach_the_model_and_spoil_nothing(harness: Harness) {
    let rig = Rig::new(harness);
    rig.ok(&["run", "-a", harness.name(), "-n", "a", "/srv/app/main.rs is broken"]);
    assert!(rig.model.request_for("/srv/app/main.rs is broken").is_some());

    let zip = b"PK\x03\x04\x14\0\0\0\x08\0\xff\xfe\x80 packed";
    fs::write(rig.file("bundle.zip"), zip).unwrap();
    rig.ok(&["send", "a", "--file", "bundle.zip", "Unpack this."]);
    fs::remove_file(rig.file("bundle.zip")).unwrap();
    let requests = rig.model.requests();
    let sent = requests.iter().rfind(|request| !request.is_aside()).unwrap().body.to_string();
    assert!(!sent.contains("UEsDB"), "the model got the zip as base64");
    let words = sent.split(|c: char| !c.is_alphanumeric() && !"/._-".contains(c));
    let mut paths = words.filter(|word| word.ends_with("bundle.zip"));
    assert!(paths.any(|path| fs::read(path).is_ok_and(|kept| kept == zip)), "no link to a copy");

    assert_eq!(rig.follow_up("a", "say Unspoilt.", "completed")["text"], "Unspoilt.");
}

pub fn obeys_approvals_and_keeps_its_mode_and_model_over_a_reload(harness: Harness) {
    let (option, model) = harness.recipe().other_model;
    // Pi has no asking mode, only extensions that ask.
    let (rig, policy) = match harness {
        Harness::Pi => (Rig::with(harness, Permissions::Ask), &[][..]),
        _ => (Rig::new(harness), &["--approve", "ask"][..]),
    };
    let answer = |verb, file: &str| {
        let approval = rig.until_asked("a");
        assert!(approval["tool"].to_string().contains(&format!("touch {file}")), "{approval:#}");
        assert!(!rig.file(file).exists(), "it ran before it was answered");
        assert_holds(&rig.model.request_for(file).unwrap().body["model"], model);
        rig.ok(&[verb, "a", approval["id"].as_str().unwrap()]);
    };

    rig.begin("a", &[policy, &["--model", option]].concat(), "ask 'touch allowed'");
    answer("approve", "allowed");
    rig.ends("a", "completed");
    assert!(rig.file("allowed").exists());

    rig.ok(&["close", "a"]);
    rig.ok(&["send", "-d", "a", "script: ask 'touch denied'"]);
    answer("deny", "denied");
    if harness.recipe().gives_up_when_denied {
        assert_eq!(rig.ends("a", "interrupted")["turn"]["cause"], "denied");
    } else {
        rig.ends("a", "completed");
    }
    assert!(!rig.file("denied").exists());
}

/// Codex and OpenCode leave the tool running after a cancel, and Hermes takes no further prompt.
pub fn an_interrupt_leaves_no_process_and_a_follow_up_works(harness: Harness) {
    let rig = Rig::new(harness);
    rig.write_config(ROOMY);
    rig.begin("a", UNATTENDED, ENDLESS);
    rig.until_made("a", "started");
    rig.until("the tool", || rig.agent_processes().iter().any(|process| process.name == "tail"));
    let session = rig.show("a")["session_id"].clone();
    let earlier = rig.agent_processes();
    let old_lane = rig.show("a")["lane"].take();

    rig.ok(&["interrupt", "a"]);
    let mut left = rig.agent_processes();
    left.retain(|process| earlier.iter().any(|it| it.pid == process.pid));
    assert!(left.is_empty(), "{left:#?}");
    assert_eq!(rig.ends("a", "interrupted")["turn"]["cause"], "user");

    // Its session is loaded ahead, if it has anything to load.
    let is_loaded =
        |task: &serde_json::Value| task["lane"] != old_lane && task["lane_state"] == "warm";
    let ahead = (!harness.facts().forgets_failed_turns)
        .then(|| rig.until_task("a", "a warm lane", is_loaded)["lane"].take());
    assert_eq!(rig.follow_up("a", "say Back.", "completed")["text"], "Back.");
    assert!(ahead.is_none_or(|lane| rig.show("a")["lane"] == lane));
    assert_eq!(rig.show("a")["session_id"], session);
}

pub fn model_errors_fail_their_turns_and_keep_the_session(harness: Harness) {
    let rig = Rig::new(harness);
    rig.write_config(FAILING);
    if harness.facts().forgets_failed_turns {
        rig.begin("a", UNATTENDED, "say 'A session to keep.'");
        rig.ends("a", "completed");
        rig.ok(&["send", "-d", "a", "script: fail 401"]);
    } else {
        rig.begin("a", UNATTENDED, "fail 401");
    }
    let turn = &rig.ends("a", "failed")["turn"];
    assert_eq!(turn["cause"], "auth_required", "{turn:#}");
    assert_holds(&turn["message"], &format!("To log in: {}", harness.facts().login.unwrap()));
    if harness.recipe().quotes_a_refusal {
        assert_holds(&turn["message"], "scripted failure 401");
    }
    let session = rig.show("a")["session_id"].clone();

    // With output before it, a failure looks most like a success.
    let turn = &rig.follow_up("a", "say Trying.; sh 'echo ok'; fail 500", "failed")["turn"];
    assert_eq!(turn["cause"], "provider_unavailable", "{turn:#}");
    let reason = if harness == Harness::Codex { "high demand" } else { "scripted failure 500" };
    assert_holds(&turn["message"], reason);

    assert_eq!(rig.follow_up("a", "say Better.", "completed")["text"], "Better.");
    assert_eq!(rig.show("a")["session_id"], session);
}

/// `file`, under `HOME`, holds the login as `key`. `ANTHROPIC_API_KEY` is taken away too.
pub fn with_no_login_it_says_how_and_the_next_turn_works(harness: Harness, file: &str, key: &str) {
    let rig = Rig::new(harness);
    rig.write_config(FAILING);
    let mut run = rig.command(&["run", "-d", "-n", "a", "script: say Hello."]);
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
