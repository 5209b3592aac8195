//! The bounds on a tree of tasks, and what an agent may ask for from its lane.

use lanes_tests::home::Home;
use serde_json::{Value, json};

use crate::children::{assert_has, cli, delegate, prompts, said, spawn, tool, with_lanes};

fn approvals(home: &Home, count: usize) -> Vec<Value> {
    home.until_some("approvals", || {
        home.json(&["approvals"]).as_array().filter(|all| all.len() == count).cloned()
    })
}

fn answer(home: &Home, verb: &str, approval: &Value) {
    home.ok(&[verb, "boss", approval["id"].as_str().unwrap()]);
}

#[test]
fn depth_is_bounded() {
    let home = Home::new();
    let names = ["fourth", "third", "second", "first"];
    delegate(
        &home,
        &[],
        &names.iter().fold("say Hi.".into(), |script: String, name| spawn(name, &script)),
    );
    home.run(&["wait", "boss"]).exits(0);
    assert_has(&said(&home, "third", 1), &["3 levels below its root"]);
    home.run(&["show", "fourth"]).exits(4);
}

#[test]
fn the_number_of_children_is_bounded() {
    let home = with_lanes(1);
    delegate(&home, &[], "sh 'for n in $(seq 33); do lanes run -n c$n hang; done'; note all; hang");
    home.until_noted("all");
    home.ok(&["interrupt", "boss"]);
    assert_has(&said(&home, "boss", 1), &["boss has 32 children"]);
    assert_eq!(home.show("boss")["children"].as_array().unwrap().len(), 32);
}

#[test]
fn wake_ups_are_bounded_until_a_person_speaks() {
    let home = Home::new();
    let again = cli(&["send", "kid", "say Again."]);
    home.agent.set_flags(&["--on-prose", &again]).unwrap();
    delegate(&home, &[], &spawn("kid", "say Hi."));
    home.run(&["wait", "boss"]).exits(0);
    assert_eq!(prompts(&home, "boss").len(), 21);
    assert_has(&said(&home, "boss", 21), &["woken 20 times", "exit=1"]);
    home.ok(&["send", "-d", "boss", &again]);
    assert_has(&said(&home, "boss", 22), &["exit=0"]);
}

#[test]
fn a_child_that_could_never_get_a_lane_is_refused() {
    let home = with_lanes(1);
    home.agent.set_flags(&["--no-load"]).unwrap();
    delegate(&home, &[], &spawn("kid", "say Hi."));
    home.run(&["wait", "boss"]).exits(0);
    assert_has(&said(&home, "boss", 1), &["a child would never get one"]);
}

#[test]
fn a_call_from_a_lane_reaches_only_descendants_and_does_nothing_that_is_a_persons() {
    let home = Home::new();
    home.start("other", "ask edit");
    let id = approvals(&home, 1)[0]["id"].as_str().unwrap().to_owned();
    let refused = [
        (&["run", "--approve", "all", "say Hi."][..], "cannot be wider than its parent's"),
        (&["run", "--approve", "reads", "say Hi."], "cannot be wider than its parent's"),
        (&["run", "--session", "any", "say Hi."], "only a person can"),
        (&["run", "--after", "boss", "say Hi."], "would make a cycle"),
        (&["run", "--after", "other", "say Hi."], "descendants"),
        (&["approve", "other", &id], "only a person can"),
        (&["rm", "--force", "kid"], "only a person can"),
        (&["shutdown"], "only a person can"),
        (&["send", "other", "say Hi."], "descendants"),
        (&["interrupt", "other"], "descendants"),
        (&["log", "other"], "descendants"),
        (&["checkin", "--agent", "me"], "without checking in"),
        (&["report", "Hi."], "no parent"),
    ];
    let script: String = refused.iter().map(|(args, _)| cli(args)).collect();
    let kid = spawn("kid", &cli(&["run", "say Hi."]));
    delegate(&home, &["--approve", "ask"], &(kid + &script + &cli(&["ls"]) + &cli(&["presence"])));

    let text = said(&home, "boss", 1);
    let (refusals, listings) = text.split_once("TASK ").unwrap();
    let answers = refusals.split(
        "exit=1
",
    );
    assert_eq!(
        refusals
            .matches(
                "exit=1
"
            )
            .count(),
        refused.len(),
        "{text}"
    );
    answers.zip(refused).for_each(|(answer, (_, why))| assert_has(answer, &[why]));
    assert!(listings.contains("kid") && !listings.contains("other"), "{listings}");
    assert_has(&said(&home, "kid", 1), &["kid was not started with --delegate"]);
    assert_eq!(home.show("other")["state"], "waiting_for_approval");
}

#[test]
fn each_turn_of_a_freer_child_is_an_approval_under_the_parents_policy() {
    let home = Home::new();
    let job = tool("spawn", json!({"name": "job", "harness": "shell", "prompt": "echo first-run"}));
    delegate(&home, &["--approve", "reads"], &job);
    let asked = approvals(&home, 1).remove(0);
    assert_eq!(asked["tool"]["input"], "echo first-run");
    assert_eq!(home.until_state("boss", "waiting_for_children")["children"][0]["state"], "queued");
    answer(&home, "approve", &asked);
    home.run(&["wait", "boss"]).exits(0);
    assert_has(&prompts(&home, "boss")[1], &["job: completed", "first-run"]);

    home.ok(&["send", "-d", "boss", &cli(&["send", "job", "touch ran"])]);
    answer(&home, "deny", &approvals(&home, 1)[0]);
    home.run(&["wait", "boss"]).exits(0);
    let digest = &prompts(&home, "boss")[3];
    assert!(
        digest.contains("job: cancelled (denied)") && !digest.contains("first-run"),
        "{digest}"
    );
    assert!(!home.project.join("ran").exists());

    let strict =
        home.ok(&["run", "--delegate", "--approve", "none", &cli(&["run", "-a", "shell", "ls"])]);
    assert_has(&strict, &["policy `none` denies"]);
}

#[test]
fn a_mode_an_option_sharing_or_another_directory_makes_a_child_freer() {
    let home = Home::new();
    home.init_git();
    home.agent.set_flags(&["--modes", "auto,plan", "--option", "model=small,large"]).unwrap();
    let outside = home.root().join("user");
    let freer = [
        (&["--mode", "auto"][..], "runs with mode=auto"),
        (&["-o", "sandbox=off"], "sandbox=off"),
        (&["--shared"], "beside others"),
        (&["-C", outside.to_str().unwrap()], "works outside"),
    ];
    let run = |flags: &[&str]| cli(&[&["run"], flags, &["print mode"]].concat());
    let script: String = freer.iter().map(|(flags, _)| run(flags)).collect();
    let like = run(&["-n", "like", "--model", "large"]) + &cli(&["share", "like"]);
    let apart = run(&["-n", "apart", "--worktree"]);
    delegate(&home, &["--mode", "plan"], &(script + &like + &apart));

    assert_has(&said(&home, "boss", 1), &["only a person can let like run"]);
    for (approval, (_, liberty)) in approvals(&home, freer.len()).iter().zip(freer) {
        assert_has(approval["tool"]["title"].as_str().unwrap(), &[liberty]);
    }
    assert_eq!([said(&home, "like", 1), said(&home, "apart", 1)], ["plan", "plan"]);
    assert_eq!(home.show("like")["checkout"], "exclusive");
}

#[test]
fn an_agent_cannot_resume_a_freer_child() {
    let home = Home::new();
    let job = cli(&["run", "-n", "job", "-a", "shell", "sleep 600"]);
    delegate(&home, &[], &(job + "gate go;" + &cli(&["resume", "job"])));
    answer(&home, "approve", &approvals(&home, 1)[0]);
    home.until_state("job", "running");
    home.ok(&["send", "-d", "job", "touch ran"]);
    home.ok(&["interrupt", "job"]);
    home.open_gate("go");
    assert_has(&said(&home, "boss", 1), &["only a person can let job run"]);
    assert_eq!(home.show("job")["held"], 1);
}
