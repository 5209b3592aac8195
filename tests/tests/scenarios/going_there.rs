//! `path` and `open`, and verbs that take several tasks.

use lanes_tests::home::{Home, Setup};
use serde_json::{Value, json};

fn with_interface() -> Home {
    let harness_config = "open = ['interface', '--resume={session}']\nenv = { FROM_TABLE = 'yes' }";
    Home::with(Setup { harness_config: harness_config.into(), ..Setup::default() })
}

#[test]
fn open_frees_the_session_and_becomes_the_harness_in_the_tasks_directory() {
    let home = with_interface();
    home.sh("mkdir 'my work'");
    home.ok(&["run", "-n", "a", "-C", "my work", "say Hi"]);
    let directory = home.ok(&["path", "a"]);
    assert_eq!(directory, home.project.join("my work").to_str().unwrap());
    home.run(&["open", "a"]).exits(1).says("cannot find `interface`");
    assert_eq!(home.show("a")["closed"], false);

    home.stand_in("interface", "echo \"$1 $FROM_TABLE $(pwd)\"; exit 42");
    let resume = format!("--resume={}", home.show("a")["session_id"].as_str().unwrap());
    assert_eq!(home.run(&["open", "a"]).exits(42).stdout, format!("{resume} yes {directory}\n"));
    assert!(home.survivors().is_empty());
    assert_eq!(home.json(&["open", "a"])["command"], json!(["interface", resume]));
    assert_eq!(home.ok(&["send", "a", "say Back"]), "Back");
}

#[test]
fn open_says_why_it_cannot() {
    let home = Home::new();
    home.start_hanging("busy", "");
    home.run(&["open", "busy"]).exits(1).says("lanes interrupt busy");
    home.ok(&["run", "-d", "-n", "never", "--after", "busy", "say Hi"]);
    home.ok(&["cancel", "never"]);
    home.run(&["open", "never"]).exits(1).says("has no session");
    home.ok(&["run", "-n", "plain", "say Hi"]);
    home.run(&["open", "plain"]).exits(1).says("set `open` under [harness.scripted]");
    home.ok(&["run", "-n", "command", "-a", "shell", "true"]);
    home.run(&["open", "command"]).exits(1).says("lanes path command");
    home.run(&["open", "nobody"]).exits(4);
}

#[test]
fn each_of_several_tasks_is_tried_and_the_first_failure_gives_the_exit_code() {
    let home = Home::new();
    for name in ["a", "b"] {
        home.start_hanging(name, "");
        home.queue(name, "say Next");
    }
    home.ok(&["run", "-n", "done", "say Hi"]);
    let removal = home.run(&["rm", "nobody", "a", "done", "done"]).exits(4).says("nobody");
    assert_eq!((removal.stdout.as_str(), removal.stderr.lines().count()), ("removed done\n", 2));
    home.run(&["close", "a", "nobody"]).exits(1);

    home.run(&["interrupt", "a", "nobody", "b"]).exits(4);
    assert_eq!(home.states("b"), ["interrupted/user", "queued/held"]);
    assert_eq!(home.ok(&["cancel", "a", "b"]), "a: cancelled turn 2\nb: cancelled turn 2");
    assert_eq!(home.ok(&["resume", "a", "b"]), "a: no turn is held\nb: no turn is held");
    assert_eq!(home.ok(&["close", "a", "b"]).lines().count(), 2);

    let paths = home.run(&["path", "--json", "a", "nobody", "b"]).exits(4).stdout;
    let paths: Vec<Value> = paths.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let picked = json!([paths[0]["task"], paths[1]["error"]["code"], paths[2]["directory"]]);
    assert_eq!(picked, json!(["a", 4, home.project]));
    home.ok(&["rm", "a", "b"]);
    assert_eq!(home.json(&["ls"]), json!([]));
}
