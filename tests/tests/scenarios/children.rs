//! Children, their settlement, and the digest that wakes their parent.

use std::fs;

use lanes_tests::agent::Event;
use lanes_tests::home::{Home, Running, Setup};
use serde_json::{Value, json};

pub fn with_lanes(lanes: u32) -> Home {
    Home::with(Setup { lanes: Some(lanes), ..Setup::default() })
}

/// The step that calls an MCP tool.
pub fn tool(name: &str, arguments: Value) -> String {
    format!("mcp {name} {};", shlex::try_quote(&arguments.to_string()).unwrap())
}

pub fn spawn(name: &str, script: &str) -> String {
    tool("spawn", json!({"name": name, "prompt": script, "delegate": script.contains("mcp spawn")}))
}

/// The step that runs `lanes` in the lane, and says what it printed and its exit code.
pub fn cli(args: &[&str]) -> String {
    let command = format!("lanes {}; echo exit=$?", shlex::try_join(args.iter().copied()).unwrap());
    format!("sh {};", shlex::try_quote(&command).unwrap())
}

/// Starts the task `boss`.
pub fn delegate(home: &Home, flags: &[&str], script: &str) {
    home.ok(&[&["run", "-d", "--delegate", "-n", "boss"], flags, &[script]].concat());
}

/// What a task's agent received, by its own record.
pub fn prompts(home: &Home, task: &str) -> Vec<String> {
    let session = home.show(task)["session_id"].as_str().map(String::from);
    let own = home.ledger().entries.into_iter().filter(|entry| entry.session == session);
    let texts = own.filter_map(|entry| match entry.event {
        Event::Prompt { text } => Some(text),
        _ => None,
    });
    texts.collect()
}

/// All that a task's agent said in a turn, once that has ended.
pub fn said(home: &Home, task: &str, turn: usize) -> String {
    home.until_task(task, "its turn to end", |task| {
        task["turns"][turn - 1]["end_time"].is_string()
    });
    let result = home.run(&["result", "--json", task, "--turn", &turn.to_string()]).json();
    result["text"].as_str().unwrap().to_owned()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[test]
fn on_one_lane_a_tree_settles_child_first_and_its_root_gets_two_prompts() {
    let home = with_lanes(1);
    let middle = spawn("leaf", "say from-leaf");
    let children = [("a", "say from-a"), ("b", &middle), ("c", "say from-c"), ("d", "say from-d")];
    delegate(&home, &[], &children.map(|(name, script)| spawn(name, script)).concat());
    home.run(&["wait", "boss"]).exits(0);

    let [_, digest] = &prompts(&home, "boss")[..] else { panic!("{:?}", prompts(&home, "boss")) };
    assert_has(digest, &["a: completed", "b: completed", "c: completed", "d: completed"]);
    assert!(digest.matches("from-c").count() == 1 && !digest.contains("from-leaf"), "{digest}");
    assert_has(&prompts(&home, "b")[1], &["leaf: completed", "from-leaf"]);
    let settled = |task| humantime::parse_rfc3339(home.show(task)["update_time"].as_str().unwrap());
    assert!(["leaf", "b", "boss"].map(|task| settled(task).unwrap()).is_sorted());
    assert_eq!(home.ledger().prompts().len(), 8);
}

#[test]
fn wait_stays_blocked_while_a_grandchild_lives_and_a_crash_adds_no_digest() {
    let home = with_lanes(1);
    delegate(&home, &[], &spawn("middle", &spawn("leaf", "note working; gate go; say Done.")));
    let mut wait = home.spawn(&["wait", "boss"]);
    home.until_noted("working");
    let boss = home.until_state("boss", "waiting_for_children");
    assert_eq!((&boss["settled"], &boss["lane"]), (&json!(false), &json!(0)));
    assert_has(&home.ok(&["show", "boss"]), &["\nmiddle ", "\n  leaf "]);
    home.run(&["wait", "boss", "--timeout", "200ms"]).exits(3);
    assert!(wait.is_running());

    home.kill(home.scheduler_pid());
    home.open_gate("go");
    wait.finish().exits(0);
    assert_eq!(["boss", "middle", "leaf"].map(|task| prompts(&home, task).len()), [2, 2, 1]);
}

#[test]
fn a_digest_tells_how_each_child_ended_with_its_reports_and_no_text_twice() {
    let home = Home::new();
    let report = |text| tool("report", json!({"text": text}));
    let script = [
        spawn("good", &[report("halfway"), report("halfway"), "say All-good.".into()].concat()),
        spawn("echo", &(report("same-words") + &report("me-wo") + "say '\nsame-words'")),
        spawn("bad", "error broke-down"),
        spawn("lost", "note to-be-lost; hang"),
        spawn("stopped", &(cli(&["report", "by-command"]) + "note reported; hang")),
    ];
    delegate(&home, &[], &script.concat());
    home.until_noted("to-be-lost");
    home.until_noted("reported");
    home.kill(home.worker_pid("lost"));
    home.run(&["wait", "good", "echo", "bad", "lost"]).exits(1);
    home.until_state("boss", "waiting_for_children");
    assert_eq!(prompts(&home, "boss").len(), 1, "a report is no settlement");

    home.ok(&["interrupt", "stopped"]);
    home.run(&["wait", "boss"]).exits(0);
    let digest = &prompts(&home, "boss")[1];
    assert_has(digest, &["bad: failed (agent_error)", "lost: interrupted (lane_lost)"]);
    assert_has(digest, &["stopped: interrupted (user)", "Report: by-command", "Report: me-wo"]);
    for once in ["halfway", "All-good.", "same-words", "broke-down"] {
        assert_eq!(digest.matches(once).count(), 1, "{once} in {digest}");
    }
}

#[test]
fn a_parent_that_has_read_every_child_gets_no_digest() {
    let home = Home::new();
    let child = |name| spawn(name, &(cli(&["report", name]) + "gate start; say Finished."));
    let read = tool("read", json!({"task": "one"})) + &cli(&["result", "two"]);
    let early = read.clone() + &cli(&["wait", "one"]) + &tool("list", json!({}));
    let script = child("one") + &child("two") + &early + "note asked; gate read;" + &read;
    delegate(&home, &[], &script);
    home.until_noted("asked");
    home.open_gate("start");
    home.run(&["wait", "one", "two"]).exits(0);
    home.open_gate("read");
    home.run(&["wait", "boss"]).exits(0);

    let said = said(&home, "boss", 1);
    assert_eq!(said.matches("has not settled: end your turn; you will be woken").count(), 3);
    assert_has(&said, &["two (scripted): ", "Report: one\n", "Report: two\n", "Finished."]);
    assert_eq!(prompts(&home, "boss").len(), 1);
}

#[test]
fn a_busy_parent_with_a_full_queue_gets_its_digest_afterwards() {
    let home = Home::new();
    delegate(&home, &[], &(spawn("kid", "say Hi.") + "note spawned; gate go"));
    home.until_noted("spawned");
    home.run(&["wait", "kid"]).exits(0);
    (0..20).for_each(|_| drop(home.ok(&["send", "-d", "boss", "say More."])));
    home.run(&["send", "-d", "boss", "say More."]).exits(1).says("20 queued turns");
    home.open_gate("go");
    home.run(&["wait", "boss"]).exits(0);
    let prompts = prompts(&home, "boss");
    assert!(prompts.len() == 22 && prompts[21].contains("kid: completed"), "{prompts:?}");
}

#[test]
fn an_interrupt_stops_the_whole_tree_wakes_nobody_and_spares_the_rest() {
    let home = Home::new();
    home.start("bystander", "gate go; say Untouched.");
    let queued = tool("spawn", json!({"name": "later", "prompt": "say No.", "after": ["middle"]}));
    let middle = spawn("middle", &spawn("leaf", "spawn setsid; note working; hang"));
    delegate(&home, &[], &(spawn("done", "say Done.") + &middle + &queued));
    home.until_noted("working");
    home.until_state("middle", "waiting_for_children");
    home.until_state("boss", "waiting_for_children");
    home.run(&["wait", "done"]).exits(0);

    home.ok(&["interrupt", "boss"]);
    let states =
        ["boss", "middle", "leaf", "later", "done"].map(|task| home.show(task)["state"].clone());
    assert_eq!(states, ["interrupted", "interrupted", "interrupted", "cancelled", "completed"]);
    home.run(&["wait", "boss"]).exits(5);
    home.open_gate("go");
    home.run(&["wait", "bystander"]).exits(0);
    assert_eq!(["boss", "middle"].map(|task| prompts(&home, task).len()), [1, 1]);
}

#[test]
fn a_parent_whose_children_were_stopped_is_interrupted_even_if_its_turn_completes() {
    let home = Home::new();
    delegate(&home, &[], &(spawn("kid", "hang") + "on-cancel complete; note spawned; hang"));
    home.until_noted("spawned");
    home.ok(&["interrupt", "boss"]);
    home.run(&["wait", "boss"]).exits(5);
    assert_eq!(home.states("boss"), ["completed"]);
}

#[test]
fn a_parent_messages_and_interrupts_its_children_and_hears_of_it() {
    let home = with_lanes(1);
    let script = [
        spawn("kept", "say First."),
        spawn("dropped", "say Never."),
        tool("message", json!({"task": "kept", "prompt": "say Second."})),
        tool("interrupt", json!({"task": "dropped"})),
        tool("spawn", json!({"name": "held", "prompt": "say No.", "after": ["dropped"]})),
    ];
    delegate(&home, &[], &script.concat());
    home.run(&["wait", "boss"]).exits(0);
    let held = "It is held, because it runs after dropped, which ended as cancelled";
    assert_has(&prompts(&home, "boss")[1], &["Second.", "dropped: cancelled", held]);
}

#[test]
fn a_tool_call_outlasts_a_scheduler_crash() {
    let home = Home::new();
    delegate(
        &home,
        &[],
        &("note ready; gate go; note calling;".to_owned() + &spawn("kid", "say Hi.")),
    );
    home.until_noted("ready");
    home.kill(home.scheduler_pid());
    home.open_gate("go");
    home.until_noted("calling");
    home.run(&["wait", "boss"]).exits(0);
    assert_eq!(home.show("boss")["children"].as_array().unwrap().len(), 1);
}

#[test]
fn only_parents_and_children_are_briefed_and_only_once() {
    let home = Home::new();
    home.run(&["run", "-n", "alone", "say Hi."]).exits(0);
    let job = tool("spawn", json!({"name": "job", "harness": "shell", "prompt": "echo plain"}));
    delegate(&home, &["--approve", "all"], &(spawn("kid", "say Hi.") + &job));
    home.run(&["wait", "boss"]).exits(0);
    assert_eq!(prompts(&home, "alone"), ["say Hi."]);
    let boss = prompts(&home, "boss");
    let kid = &prompts(&home, "kid")[0];
    assert!(boss[0].contains("lanes run -n") && !boss[1].contains("<lanes>"), "{boss:?}");
    assert!(kid.contains("lanes report") && !kid.contains("lanes run"), "{kid}");
    assert_eq!(home.ok(&["result", "job"]), "plain");
}

#[test]
fn a_shell_parent_prints_its_digest_and_never_runs_it() {
    let home = Home::new();
    let child = r#"printf "%s\n" "'; touch ran; '" '$(touch ran)' 'touch ran'; false"#;
    let start = shlex::try_join(["lanes", "run", "-n", "kid", child]).unwrap();
    delegate(&home, &["-a", "shell"], &start);
    home.run(&["wait", "boss"]).exits(1);
    assert_has(&said(&home, "boss", 2), &["kid: failed", "$(touch ran)"]);
    assert!(!home.project.join("ran").exists());
}

#[test]
fn children_get_the_environment_of_their_root() {
    let home = Home::new();
    home.agent.set_flags(&["--on-prose", "print env WHO"]).unwrap();
    let script = "sh 'WHO=parent lanes run -n kid \"print env WHO\"'";
    let submit = |args: &[&str], who| {
        // A relative home means nothing in the directory of a lane.
        let mut command = home.command(args);
        command.current_dir(home.root()).env("LANES_HOME", "state").env("WHO", who);
        Running::start(&mut command).finish().exits(0);
        home.run(&["wait", "boss"]).exits(0);
    };
    submit(&["run", "-d", "--delegate", "-n", "boss", "-C", "project", script], "root");
    assert_eq!([said(&home, "kid", 1), said(&home, "boss", 2)], ["root", "root"]);

    // The root's is gone once the tree has settled, and its next digest needs one.
    home.ok(&["close", "boss"]);
    submit(&["send", "-d", "kid", "say Again."], "person");
    assert_eq!(said(&home, "boss", 3), "person");
    assert_eq!(fs::read_dir(&home.project).unwrap().count(), 0);
}
