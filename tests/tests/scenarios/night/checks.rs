//! Verdicts and repairs.

use lanes_tests::home::{Setup, Signal};

use super::*;

#[test]
fn a_failure_goes_back_to_the_agent_with_its_output() {
    let home = checked("echo mended > a.txt");
    let run = work(&home, "t", "echo bug $((6 * 7)) > a.txt").exits(0);
    let story = ["a.txt:bug 42", "exit status 1", "turn 2 starts: Repair", "passed after 1 repair"];
    assert_in_order(&run.stderr, &story);
    assert_eq!(kinds(&home, "t"), ["instruction", "repair"]);
    assert!(home.ok(&["log", "t", "--turn", "2"]).contains("a.txt:bug 42"));
    assert_in_order(&home.ok(&["show", "t"]), &["check passed", "1 file, +1 -1", "Repair: "]);

    more(&home, "t", "true").exits(0);
    assert_eq!(lines_in(&home, "checks"), 2, "the same files were checked again");
}

#[test]
fn repairs_run_out_and_the_failure_needs_a_person() {
    let home = checked("echo another bug >> a.txt");
    let run = home.run(&["run", "--json", "-n", "t", &does("echo bug > a.txt")]).exits(8).json();
    assert_eq!([&run["turn"]["state"], &run["check"]["state"]], ["completed", "failed"]);
    assert_eq!(kinds(&home, "t"), ["instruction", "repair", "repair"]);
    assert!(home.run(&["wait", "t"]).exits(8).stdout.contains("check failed"));
    assert_eq!(home.show("t")["attention"], "check_failed");

    home.run(&["run", "-n", "next", "--after", "t", "--in", "t", "say Never"]).exits(7);
    home.run(&["result", "t"]).says("the check failed after 2 repairs");
    assert_in_order(&home.ok(&["show", "t"]), &["check failed", "lanes log t --check"]);
    assert!(home.show("t")["attention"].is_null());

    more(&home, "t", "true").exits(8);
    assert_eq!(kinds(&home, "t").len(), 6, "a person's prompt renews the repairs");
    more(&home, "t", "echo mended > a.txt").exits(0);
}

#[test]
fn no_repair_follows_one_that_changed_nothing_a_command_or_a_failed_turn() {
    let home = checked("true");
    work(&home, "idle", "echo bug > a.txt").exits(8).says("changed nothing");
    assert_eq!(kinds(&home, "idle"), ["instruction", "repair"]);

    home.run(&["run", "-a", "shell", "-n", "command", "--worktree", "echo bug > a.txt"]).exits(8);
    assert_eq!(kinds(&home, "command"), ["instruction"]);

    home.run(&["run", "-n", "broken", "error Broken"]).exits(1);
    assert_eq!(home.show("broken")["check"]["state"], "pending");
}

#[test]
fn a_verdict_is_for_one_tree() {
    let home = checked("true");
    work(&home, "t", "echo good > a.txt").exits(0);
    inside(&home, "t", "echo bug > c.txt");
    assert_eq!(home.show("t")["check"]["state"], "stale");
    assert!(home.ok(&["show", "t"]).contains("`lanes check t`"));

    let again = home.run(&["check", "t"]).exits(8).says("c.txt:bug");
    assert!(again.stdout.starts_with("t: the check failed"), "{again:#?}");
    assert_eq!(kinds(&home, "t"), ["instruction"]);
    inside(&home, "t", "rm c.txt");
    assert_eq!(home.json(&["check", "t"])["check"]["state"], "passed");

    home.ok(&["run", "-n", "plain", "--no-check", "say Hi"]);
    let several = home.run(&["check", "plain", "t"]).exits(1).says("plain");
    assert_eq!(several.stdout, "t: the check passed\n");
    home.run(&["check", "nobody"]).exits(4);
}

#[test]
fn a_check_that_keeps_changing_the_files_is_no_pass() {
    let home = project("repairs = 0");
    home.ok(&["run", "--check", "echo formatted > a.txt", "say Hi"]);
    home.run(&["run", "--check", "echo more >> a.txt", "say Hi"]).exits(8).says("change");
}

#[test]
fn a_task_settles_only_with_its_verdict() {
    let home = project(&format!("check = '{}'", gate("check")));
    let mut run = home.spawn(&["run", "-n", "t", "say Hi"]);
    run.until_printed("the check runs");
    run.signal(Signal::SIGINT);
    run.finish().exits(130).says("goes on");
    let task = home.show("t");
    assert_eq!([&task["state"], &task["check"]["state"]], ["checking", "running"]);
    home.run(&["wait", "t", "--timeout", "1ms"]).exits(3);

    let attach = home.spawn(&["attach", "t"]);
    attach.until_printed("the check runs");
    assert_in_order(&home.ok(&["interrupt", "t"]), &["the check"]);
    attach.finish().exits(8).says("gave no verdict");
    assert!(home.run(&["wait", "t"]).exits(8).stdout.contains("check called off"));
    assert_eq!(kinds(&home, "t"), ["instruction"]);

    open(&home, "check");
    home.ok(&["check", "t"]);
    home.ok(&["wait", "t"]);
}

#[test]
fn a_parent_hears_each_childs_verdict_branch_and_files() {
    let home = checked("true");
    let spawn = |name: &str, command: &str| {
        let child = serde_json::json!({"name": name, "worktree": true, "prompt": does(command)});
        format!("mcp spawn {}; ", shlex::try_quote(&child.to_string()).unwrap())
    };
    let script = spawn("good", "echo fine > c.txt") + &spawn("bad", "echo bug > d.txt");
    home.ok(&["run", "-n", "lead", "--delegate", "--approve", "all", &script]);
    let digest = home.ok(&["log", "lead", "--turn", "2"]);
    assert_in_order(&digest, &["good", "passed", "lanes/good", "c.txt"]);
    assert_in_order(&digest, &["bad", "failed", "lanes/bad", "d.txt"]);

    let seen = home.ok(&["send", "lead", r#"mcp list; mcp read '{"task": "bad"}'"#]);
    assert!(seen.contains("good (scripted): completed, check passed"), "{seen}");
    assert!(seen.contains("bad: the check failed"), "{seen}");
}

#[test]
fn verdicts_and_landings_are_announced() {
    let home = checked("true");
    home.configure(&Setup { config: "notify = ['notifier']".into(), ..Setup::default() });
    home.stand_in("notifier", "cat >> $HOME/events");
    work(&home, "t", "echo good > a.txt").exits(0);
    home.ok(&["land", "t"]);
    home.until("the landing's event", || home.sh("cat ~/events || true").contains("landing_ended"));
    let event = |line: &str| serde_json::from_str::<Value>(line).unwrap()["event"].take();
    let events: Vec<_> = home.sh("cat ~/events").lines().map(event).collect();
    assert_eq!(events, ["turn_ended", "checked", "landing_ended"]);
}

#[test]
fn the_files_check_runs_at_the_top_and_a_flags_where_the_task_was_started() {
    let home = project("check = 'test -e a.txt'");
    home.sh("mkdir sub; echo > sub/own; git add .; git commit -qm Sub");
    home.ok(&["run", "-C", "sub", "say Done."]);
    home.ok(&["run", "-C", "sub", "--check", "test -e own", "say Done."]);
    home.run(&["run", "--check", "test -e own", "--repairs", "0", "say Done."]).exits(8);
}
