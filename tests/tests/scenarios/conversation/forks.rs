use lanes_tests::agent::Event;
use lanes_tests::home::{Home, Setup};

fn directory(home: &Home, task: &str) -> String {
    home.ok(&["path", task])
}

#[test]
fn a_fork_has_the_conversation_and_the_files_in_a_worktree_of_its_own() {
    for place in ["--worktree", "--no-worktree"] {
        let home = Home::new();
        home.init_git();
        home.ok(&["run", "-n", "a", place, "--check", "true", "say First"]);
        home.sh_in(directory(&home, "a"), "echo one > work");
        home.ok(&["fork", "a", "-n", "b", "say Other"]);
        let (a, b) = (home.show("a"), home.show("b"));
        let source = a["session_id"].as_str().unwrap().to_owned();
        assert_eq!(home.ledger().count(&Event::Fork { source }), 1);
        assert!(a["session_id"] != b["session_id"] && a["directory"] != b["directory"]);
        assert_eq!((&b["fork_of"], &b["check"]["state"]), (&a["id"], &"passed".into()));
        assert!(home.ledger().prompts()[1].contains(&directory(&home, "b")));

        home.sh_in(directory(&home, "b"), "echo two >> work");
        assert_eq!(home.sh_in(directory(&home, "a"), "cat work"), "one");
        home.ok(&["close", "b"]);
        home.ok(&["send", "b", "say Again"]);
        assert_eq!(home.show("b")["session_id"], b["session_id"]);
        if place == "--worktree" {
            home.ok(&["land", "b"]);
            assert_eq!(home.sh("cat work"), "one\ntwo");
            home.ok(&["fork", "b", "-n", "c", "say After landing"]);
            assert_eq!(home.sh_in(directory(&home, "c"), "cat work"), "one\ntwo");
        }
    }
}

#[test]
fn what_cannot_be_forked_is_refused_with_the_reason() {
    let home = Home::new();
    home.ok(&["run", "-n", "plain", "say Hi"]);
    home.run(&["fork", "plain", "say X"]).exits(1).says("a fork needs a git checkout");
    home.init_git();
    home.start("busy", "say Hi; hang");
    home.run(&["fork", "busy", "say X"]).exits(1).says("has not settled");
    home.ok(&["interrupt", "busy"]);
    home.run(&["fork", "plain", "-a", "shell", "say X"]).exits(1).says("no other harness");
    home.agent_flags(&["--no-fork"]);
    home.ok(&["run", "-n", "a", "say Hi"]);
    home.run(&["fork", "a", "say X"]).exits(1).says("lanes handoff a");
}

#[test]
fn a_fork_that_comes_back_empty_gets_no_prompt() {
    let home = Home::new();
    home.init_git();
    home.agent_flags(&["--fork-empty"]);
    home.ok(&["run", "-n", "a", "say Hi"]);
    home.run(&["fork", "a", "say Other"]).exits(6);
    assert_eq!(home.ledger().prompts(), ["say Hi"]);
}

#[test]
fn a_fork_keeps_its_sources_bounds_and_model_under_another_policy() {
    let home =
        Home::with(Setup { harness_config: "reports = ['cost']".into(), ..Setup::default() });
    home.init_git();
    home.agent_flags(&["--models", "small,large"]);
    home.ok(&["run", "-n", "a", "--model", "large", "--max-cost", "3", "say Hi"]);
    home.ok(&["fork", "a", "-n", "b", "--approve", "reads", "say Other"]);
    let fork = home.show("b");
    assert_eq!(
        (fork["budget"]["max_cost"].as_f64(), &fork["options"]["model"]),
        (Some(3.0), &"large".into())
    );
}
