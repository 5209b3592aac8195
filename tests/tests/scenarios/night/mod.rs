//! From a prompt to main: the project's file, set-up, checks, undo and landing.

mod checks;
mod crashes;
mod landing;
mod preparing;
mod project_file;
mod turns;

use std::fs;

use lanes_tests::home::{Home, Output};
use serde_json::Value;

/// Fails while any `.txt` file holds the word `bug`, and adds a line to `~/checks` for each run.
const CHECK: &str = "echo ran >> ~/checks; ! grep -H bug *.txt";

/// A repository with `a.txt`, `b.txt`, an ignored `.env` and this `.lanes.toml`, not yet trusted.
fn untrusted(settings: &str) -> Home {
    let home = Home::new();
    fs::write(home.project.join(".lanes.toml"), settings).unwrap();
    home.sh(
        "printf '.env\\ndeps/\\n' > .gitignore; echo KEY=1 > .env; echo a > a.txt; echo b > b.txt",
    );
    home.init_git();
    home
}

/// A trusted project whose agents get worktrees, with these further settings.
fn project(settings: &str) -> Home {
    let home = untrusted(&format!("worktree = true\n{settings}"));
    home.ok(&["trust"]);
    home
}

/// A [`project`] with [`CHECK`], whose agent meets every repair prompt with this command.
fn checked(repair: &str) -> Home {
    let home = project(&format!("copy = ['.env']\ncheck = '{CHECK}'"));
    home.agent_flags(&["--on-prose", &does(repair)]);
    home
}

/// The script of an agent that runs a command and is content.
fn does(command: &str) -> String {
    format!("sh {}; say Everything works.", shlex::try_quote(command).unwrap())
}

/// Follows a new task whose agent runs a command.
#[track_caller]
fn work(home: &Home, name: &str, command: &str) -> Output {
    home.run(&["run", "-n", name, &does(command)])
}

/// Follows a further turn in which the agent runs a command.
#[track_caller]
fn more(home: &Home, name: &str, command: &str) -> Output {
    home.run(&["send", name, &does(command)])
}

/// Runs a person's command in the task's directory.
#[track_caller]
fn inside(home: &Home, task: &str, command: &str) -> String {
    home.sh_in(home.show(task)["directory"].as_str().unwrap(), command)
}

/// A command that makes `~/NAME.reached`, and ends once [`open`] has been called.
fn gate(name: &str) -> String {
    format!("echo >> ~/{name}.reached; until test -e ~/{name}.open; do sleep 0.05; done")
}

#[track_caller]
fn until_reached(home: &Home, gate: &str) {
    home.until(gate, || lines_in(home, &format!("{gate}.reached")) > 0);
}

fn open(home: &Home, gate: &str) {
    fs::write(home.root().join(format!("user/{gate}.open")), "").unwrap();
}

/// Of a file in the scratch `HOME`.
fn lines_in(home: &Home, file: &str) -> usize {
    fs::read_to_string(home.root().join("user").join(file)).unwrap_or_default().lines().count()
}

/// Each turn's kind.
#[track_caller]
fn kinds(home: &Home, task: &str) -> Vec<String> {
    let kind = |turn: &Value| turn["kind"].as_str().unwrap().to_owned();
    home.show(task)["turns"].as_array().unwrap().iter().map(kind).collect()
}

/// Oldest first.
#[track_caller]
fn subjects(home: &Home, branch: &str) -> String {
    home.sh(&format!("git log --reverse --format=%s {branch}")).replace('\n', ", ")
}

fn hook(home: &Home, name: &str, script: &str) {
    home.stand_in("hook", script);
    home.sh(&format!("mkdir -p .git/hooks; cp ../bin/hook .git/hooks/{name}"));
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        let found = rest.split_once(part);
        rest = found.unwrap_or_else(|| panic!("no {part:?} in its place in:\n{text}")).1;
    }
    assert!(!text.contains("100000000"), "a job's number is shown in:\n{text}");
}
