//! The worked example of `docs/reference/delegation.md`, with real harnesses and the scripted model.

use lanes_tests::real::{Harness, Permissions, Rig};
use serde_json::json;

const CHECK: &str = "grep hello greeting && echo $((6 * 7)) passed";

fn step(name: &str, argument: &str) -> String {
    format!("{name} {}; ", shlex::try_quote(argument).unwrap())
}

/// Each child's name, harness and prompt. Each runs after the one before it.
fn children() -> [(&'static str, &'static str, String); 3] {
    let build = step("sh", "echo hello >greeting && lanes report wrote-$((1 + 1))-lines");
    [
        ("build", "pi", format!("script: {build}say Built.")),
        ("check", "shell", CHECK.to_owned()),
        ("review", "codex", "script: sh 'git status --short'; echo".to_owned()),
    ]
}

/// `start` gives the parent's step that starts a child.
fn delegates(parent: Harness, start: fn(&str, &str, &str, Option<&str>) -> String) {
    let rig = Rig::beside(parent, &[Harness::Pi, Harness::Codex], Permissions::Default);
    rig.write_config("lanes = 1");
    rig.init_git();
    let (mut script, mut last) = (String::new(), None);
    for (name, harness, prompt) in children() {
        script += &start(name, harness, &prompt, last.replace(name));
    }
    rig.begin("lead", &["--delegate", "--approve", "all"], &(script + "echo"));
    let woken = rig.ends("lead", "completed");
    let first = rig.ok(&["log", "lead", "--turn", "1"]);
    assert!(woken["turn"]["seq"] == 2 && woken["turn"]["digest"] == true, "{first}");

    let request = rig.model.request_for("child tasks have settled").expect("a digest");
    let outcomes = ["build: completed", "check: completed", "review: completed"];
    for part in outcomes.into_iter().chain(["Report: wrote-2-lines", "42 passed", "?? greeting"]) {
        assert_eq!(request.prompt().matches(part).count(), 1, "{part} in {}", request.prompt());
    }
    assert!(request.mentions("Never wait, sleep or poll"), "the parent was not briefed");
    let child = rig.model.requests().into_iter().find(|request| {
        !request.mentions("Never wait") && request.mentions("Another agent gave you this task")
    });
    assert!(child.is_some_and(|child| child.mentions("say Built.")), "Pi was not briefed");
}

fn through_mcp(name: &str, harness: &str, prompt: &str, after: Option<&str>) -> String {
    let after = Vec::from_iter(after);
    let arguments = json!({"name": name, "harness": harness, "prompt": prompt, "after": after});
    step("tool spawn", &arguments.to_string())
}

fn through_the_command(name: &str, harness: &str, prompt: &str, after: Option<&str>) -> String {
    let after = after.into_iter().flat_map(|earlier| ["--after", earlier]);
    let words = ["lanes", "run", "-n", name, "-a", harness, prompt].into_iter().chain(after);
    step("sh", &shlex::try_join(words).unwrap())
}

#[test]
fn a_pi_parent_delegates_through_the_command() {
    delegates(Harness::Pi, through_the_command);
}

#[test]
fn a_codex_parent_delegates_through_mcp() {
    delegates(Harness::Codex, through_mcp);
}

#[test]
#[ignore = "needs `cargo xtask install`"]
fn a_claude_parent_delegates_through_mcp() {
    delegates(Harness::Claude, through_mcp);
}

#[test]
#[ignore = "needs `cargo xtask install`"]
fn an_opencode_parent_delegates_through_mcp() {
    delegates(Harness::OpenCode, through_mcp);
}
