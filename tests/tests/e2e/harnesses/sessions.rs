//! What becomes of a conversation, on every harness.

use std::fs;
use std::path::Path;

use lanes_tests::home::{Home, Running};
use lanes_tests::model::Role;
use lanes_tests::real::{Harness, Rig};

use super::{ENDLESS, UNATTENDED};

/// The model got the prompt that holds `prompt` with its own earlier `reply`.
#[track_caller]
fn assert_remembers(rig: &Rig, prompt: &str, reply: &str) {
    let history = rig.model.request_for(prompt).unwrap().messages;
    let mut replies = history.iter().filter(|message| message.role == Role::Assistant);
    assert!(replies.any(|message| message.text == reply), "no {reply:?} in {history:#?}");
}

pub fn a_killed_worker_loses_no_history(harness: Harness) {
    let rig = Rig::new(harness);
    rig.begin("a", UNATTENDED, "say Aardvark.");
    rig.ends("a", "completed");
    rig.ok(&["send", "-d", "a", &format!("script: {ENDLESS}")]);
    rig.until_made("a", "started");

    rig.kill(rig.worker_pid("a"));
    assert_eq!(rig.ends("a", "interrupted")["turn"]["cause"], "lane_lost");
    let left = rig.agent_processes();
    assert!(left.is_empty(), "{left:#?}");

    assert_eq!(rig.follow_up("a", "say Badger.", "completed")["text"], "Badger.");
    assert_remembers(&rig, "Badger.", "Aardvark.");
}

/// Pi, Codex and Hermes answer such a load with success.
pub fn a_deleted_session_is_lost_and_not_replaced(harness: Harness) {
    let rig = Rig::new(harness);
    rig.begin("a", &[], "say Aardvark.");
    rig.ends("a", "completed");
    let session = rig.show("a")["session_id"].clone();
    assert!(rig.ok(&["close", "a"]).contains(session.as_str().unwrap()));
    rig.until("the lane to end", || rig.agent_processes().is_empty());

    let store = rig.scratch.home.join(harness.recipe().sessions);
    if store.is_dir() {
        fs::remove_dir_all(store).unwrap();
    } else {
        fs::remove_file(&store).unwrap();
        let _ = fs::remove_file(store.with_extension("db-wal"));
    }

    rig.run(&["send", "a", "script: say Badger."]).exits(6);
    rig.ends("a", "session_lost");
    assert!(rig.model.request_for("Badger.").is_none(), "the prompt went to an empty session");
    assert_eq!(rig.show("a")["session_id"], session);
}

pub fn an_outside_session_is_listed_and_adopted(harness: Harness) {
    let (rig, name) = (Rig::new(harness), harness.name());
    let elsewhere = rig.root().join("elsewhere");
    rig.init_git();
    fs::rename(&rig.project, &elsewhere).unwrap();
    fs::create_dir(&rig.project).unwrap();
    converse_outside(&rig, &elsewhere, "script: say Aardvark.");

    fs::create_dir(elsewhere.join("src")).unwrap();
    let from = match harness.recipe() {
        recipe if recipe.lists_one_checkout => "../elsewhere/src",
        recipe if recipe.lists_one_directory => "../elsewhere",
        _ => ".",
    };
    let sessions = rig.json(&["sessions", name, "-C", from]);
    assert_eq!(sessions[0]["directory"].as_str(), elsewhere.to_str(), "{sessions:#}");
    let id = sessions[0]["id"].as_str().unwrap();

    rig.begin("a", &[UNATTENDED, &["-C", from, "--session", id]].concat(), "sh 'touch here'");
    rig.ends("a", "completed");
    assert!(elsewhere.join("here").exists(), "it works outside the session's directory");
    assert_remembers(&rig, "touch here", "Aardvark.");
    assert!(!rig.ok(&["log", "a"]).contains("Aardvark."), "the replay shows as output");
    rig.run(&["run", "-a", name, "--session", id, "Mine too."]).exits(1).says("belongs to a");
}

/// In the harness's own interface.
fn converse_outside(rig: &Rig, directory: &Path, prompt: &str) {
    let Some((program, args)) = rig.harness.recipe().one_shot.split_first() else {
        // Another Lanes is the outsider.
        let mut other = Home::new();
        other.env.clone_from(&rig.env);
        other.ok(&["run", "-a", rig.harness.name(), "-C", directory.to_str().unwrap(), prompt]);
        return;
    };
    let file = rig.root().join("prompt");
    fs::write(&file, prompt).unwrap();
    let mut command = rig.program(program);
    command.args(args).current_dir(directory).stdin(fs::File::open(file).unwrap());
    Running::start(&mut command).finish().exits(0);
}
