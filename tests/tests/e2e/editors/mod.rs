//! Two ACP clients by other hands drive `lanes acp`, and all that it sends must fit the schema.

mod claude;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use lanes_tests::home::{Home, Running, Signal};
use lanes_tests::real::{Tools, namespace};
use serde_json::json;

use crate::web::types::type_check;

const SCRIPTS: [(&str, &str); 2] =
    [("client.mjs", include_str!("client.mjs")), ("validate.mjs", include_str!("validate.mjs"))];

/// Does one of everything, with a stop in the middle for the client to be killed.
const WORK: &str = "think Hm; plan Look in_progress=Mend; usage 10 100 cost=0.5; \
    tool t kind=edit path=a.txt old=a new=b; tool-end t output=Saved; say Halfway; gate go; \
    ask rm path=b.txt old=b new=c";

/// With `agent` on its `PATH`, which is `lanes acp` with both directions recorded in `~/wire`.
fn home() -> Home {
    namespace::require().unwrap();
    let home = Home::new();
    home.agent_flags(&["--models", "small,large", "--modes", "build,plan", "--commands", "review"]);
    fs::create_dir(home.root().join("user/wire")).unwrap();
    home.stand_in("agent", "tee ~/wire/$$.in | lanes acp | tee ~/wire/$$.out");
    lay_scripts(home.root());
    home
}

fn lay_scripts(folder: &Path) {
    symlink(Tools::locate().acp_sdk().unwrap(), folder.join("node_modules")).unwrap();
    for (name, source) in SCRIPTS {
        fs::write(folder.join(name), source).unwrap();
    }
}

fn node(home: &Home, script: PathBuf, args: &[&str]) -> Command {
    let mut node = home.program(Tools::locate().node().unwrap());
    node.arg(script).args(args);
    node
}

fn acpx(home: &Home, args: &[&str]) -> Running {
    Running::start(node(home, Tools::locate().acpx().unwrap(), &["--agent", "agent"]).args(args))
}

/// Kills the client with all its processes, and lets the turn go on to its approval. Gives the task.
fn kill_in_mid_turn(home: &Home, client: Running) -> String {
    client.until_printed("Halfway");
    let is_clients = |command: &str| command.contains("/node ") || command.ends_with("lanes acp");
    home.until("the client to be gone", || {
        let own = home.processes().into_iter().filter(|process| is_clients(&process.command));
        own.filter(|process| home.signal(process.pid, Signal::SIGKILL)).count() == 0
    });
    let task = home.json(&["ls"])[0]["id"].as_str().unwrap().to_owned();
    assert_eq!(home.states(&task), ["running"]);
    home.open_gate("go");
    home.until_approval(&task);
    task
}

/// Every message is valid, and among them are these types and kinds of update.
#[track_caller]
fn assert_valid(home: &Home, expected: &str) {
    let mut validate = node(home, home.root().join("validate.mjs"), &[]);
    let met = Running::start(validate.arg(home.root().join("user/wire"))).finish().exits(0).stdout;
    for name in expected.split_whitespace() {
        assert!(met.lines().any(|line| line == name), "no {name} among:\n{met}");
    }
}

#[test]
fn acpx_is_killed_comes_back_approves_and_gets_the_result() {
    let home = home();
    acpx(&home, &["sessions", "new"]).finish().exits(0);
    let script = format!("{WORK}; say Mended.");
    let task = kill_in_mid_turn(&home, acpx(&home, &["prompt", &script]));

    let output = acpx(&home, &["--approve-all", "prompt", "say Anything else?"]).finish().exits(0);
    for words in ["rm: allow_once", "Mended.", "Anything else?", "end_turn"] {
        assert!(output.stdout.contains(words), "no {words}: {output:#?}");
    }
    assert_eq!(home.states(&task), ["completed"; 2]);
    assert_valid(&home, "ResumeSessionResponse RequestPermissionRequest PromptResponse");
}

#[test]
fn the_scheduler_outlasts_acpx_which_kills_what_descends_from_its_agent() {
    let home = home();
    let client = acpx(&home, &["exec", "say Ready; gate go"]);
    client.until_printed("Ready");
    home.start_hanging("other", "say Hi");
    let scheduler = home.scheduler_pid();
    home.open_gate("go");
    client.finish().exits(0);
    assert!(home.is_alive(scheduler));
    assert_eq!(home.states("other"), ["running"]);
}

#[test]
fn the_sdk_is_killed_loads_approves_and_gets_the_result() {
    let home = home();
    let client = |args: &[&str]| {
        Running::start(node(&home, home.root().join("client.mjs"), &["agent"]).args(args))
    };
    let fields = json!({
        "answer": {"type": "string", "enum": ["Red", "Blue"]},
        "mail": {"type": "string", "format": "email", "maxLength": 80},
        "ratio": {"type": "number", "minimum": 0.5, "default": 1.5},
        "copies": {"type": "integer", "maximum": 5},
        "now": {"type": "boolean", "default": true},
        "extras": {"type": "array", "items": {"type": "string", "enum": ["a"]}, "maxItems": 1},
    });
    let form = json!({"type": "object", "properties": fields});
    let script = format!("{WORK}; question paint schema='{form}'; say Mended.");
    let task = kill_in_mid_turn(&home, client(&["new", &script]));

    let output = client(&["load"]).finish().exits(0);
    for words in [
        "Halfway",
        "rm: allow_once",
        r#""answer":"Blue""#,
        "Mended.",
        "large\nend_turn",
        "cancelled",
        "Broken",
    ] {
        assert!(output.stdout.contains(words), "no {words}: {output:#?}");
    }
    assert_eq!(
        home.states(&task),
        ["completed", "completed", "interrupted/user", "failed/agent_error"]
    );
    assert_valid(
        &home,
        "InitializeResponse NewSessionResponse ListSessionsResponse LoadSessionResponse \
         SetSessionModeResponse SetSessionConfigOptionResponse PromptResponse Error \
         RequestPermissionRequest CreateElicitationRequest CancelRequestNotification \
         user_message_chunk agent_message_chunk \
         agent_thought_chunk tool_call tool_call_update plan usage_update session_info_update \
         available_commands_update config_option_update current_mode_update",
    );
}

#[test]
fn the_scripts_type_check() {
    let folder = tempfile::tempdir().unwrap();
    lay_scripts(folder.path());
    let flags = ["--skipLibCheck", "--module", "nodenext"];
    type_check(folder.path(), &[&flags[..], &SCRIPTS.map(|(name, _)| name)].concat());
}
