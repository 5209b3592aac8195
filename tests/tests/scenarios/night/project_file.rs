//! `.lanes.toml`, and the trust that its commands need.

use std::fs;

use serde_json::json;

use super::*;
use crate::cli_terminal::Terminal;

#[test]
fn commands_run_only_as_the_person_has_accepted_them() {
    let home = untrusted("setup = 'touch ~/ran'\ncheck = 'true'\nworktree = true");
    home.run(&["run", "say Hi"]).exits(1).says("lanes trust");
    assert_eq!(home.json(&["ls"]), json!([]));

    let from_a_lane =
        ["run", "-a", "shell", "-n", "sly", "--setup", "", "--no-check", "lanes trust"];
    home.run(&from_a_lane).exits(1);
    assert!(home.ok(&["log", "sly"]).contains("inside a lane"));
    home.run(&["run", "say Hi"]).exits(1).says("lanes trust");
    home.sh("test ! -e ~/ran");

    assert_in_order(&home.ok(&["trust"]), &[".lanes.toml", "setup  touch ~/ran", "check  true"]);
    home.ok(&["run", "say Hi"]);
    home.sh("test -e ~/ran");

    home.sh("echo >> .lanes.toml; echo 'repairs = 1 # no command' >> .lanes.toml");
    home.ok(&["run", "say Hi"]);
    home.sh("echo \"copy = ['.env']\" >> .lanes.toml");
    home.run(&["run", "say Hi"]).exits(1).says("lanes trust");
    assert_eq!(home.json(&["trust"])["trusted"], true);
    home.run(&["trust", "/"]).exits(4);
}

#[test]
fn a_terminal_is_asked_and_is_shown_what_is_hidden() {
    let home = untrusted(r#"check = "true #\r\u001b[2K""#);
    let mut terminal = Terminal::run(&home, &["run", "say Hi"]);
    terminal.expect(r"true #\r\u{1b}[2K");
    terminal.expect("[n]o:");
    terminal.press("n\n");
    assert_eq!(terminal.exit_code(), Some(1));
    assert_eq!(home.json(&["ls"]), json!([]));

    let mut terminal = Terminal::run(&home, &["run", "ask t title=Deploy"]);
    terminal.expect("[n]o:");
    terminal.press("y\n");
    terminal.expect("Allow?");
    terminal.press("y\n");
    terminal.expect("the check passed");
    assert_eq!(terminal.exit_code(), Some(0));
}

#[test]
fn a_file_from_windows_is_read_and_a_mistake_is_named() {
    let home = untrusted("\u{feff}harness = 'scripted'\r\ncheck = '''\r\ntrue\r\ntrue\r\n'''\r\n");
    home.ok(&["trust"]);
    home.sh("mkdir sub");
    let config = fs::read_to_string(&home.paths.config).unwrap();
    fs::write(&home.paths.config, config.replacen("\"scripted\"", "\"pi\"", 1)).unwrap();
    home.ok(&["run", "-C", "sub", "-n", "t", "say Hi"]);
    let task = home.show("t");
    assert_eq!([&task["harness"], &task["check"]["state"]], ["scripted", "passed"]);

    let mistakes = [
        ("chekc = 'true'", "chekc"),
        ("\nrepairs = -1", "line 2"),
        ("copy = '.env'", "line 1"),
        ("copy = ['../secret']", "../secret"),
        ("check = ", "line 1"),
        ("harness = 'shell'", "harness"),
    ];
    for (settings, named) in mistakes {
        fs::write(home.project.join(".lanes.toml"), settings).unwrap();
        home.run(&["run", "say Hi"]).exits(1).says(".lanes.toml").says(named);
    }
}

#[test]
fn flags_outrank_the_file() {
    let home = project("check = 'false'\nsetup = 'false'");
    home.ok(&["run", "-n", "here", "--no-worktree", "--no-check", "say Hi"]);
    let task = home.show("here");
    assert!(task["worktree"].is_null() && task["check"].is_null(), "{task:#}");

    let own = ["--setup", "echo > made", "--check", "test -e made", "--no-worktree"];
    home.ok(&[&["run", "say Hi"], &own[..]].concat());
    home.run(&["run", "-n", "once", "--setup", "", "--repairs", "0", "say Hi"]).exits(8);
    assert_eq!(kinds(&home, "once"), ["instruction"]);
    assert!(home.show("once")["worktree"].is_object());
    home.run(&["run", "--check", "", "say Hi"]).exits(2).says("--no-check");
}

#[test]
fn an_agent_cannot_rewrite_its_own_check() {
    let home = checked("true");
    work(&home, "t", "echo bug > a.txt; echo \"check = 'true'\" > .lanes.toml").exits(8);
    home.run(&["check", "t"]).exits(8);
    home.run(&["run", "--in", "t", "say Hi"]).exits(8);
    home.run(&["land", "t"]).exits(8);
}
