//! `memory`: where it comes from, and what happens past it.

use std::fs;

use lanes_tests::home::{Home, Setup};

use super::{M, configured, hog};

#[test]
fn a_hog_ends_alone_is_named_and_goes_on_under_a_higher_bound() {
    let home = configured("memory = '64M'");
    home.start("neighbour", "gate go; say Done.");
    home.start("hog", &format!("spawn orphan setsid; sh '{}'", hog(100)));
    assert_eq!(home.outcomes("hog"), ["failed/out_of_memory"]);
    let turn = home.turn("hog", 1);
    let message = turn["message"].as_str().unwrap();
    for part in ["its bound is 64M", "The largest was \"dd\"", "lanes retry hog --memory"] {
        assert!(message.contains(part), "{message}");
    }
    assert!(turn["peak_memory_bytes"].as_u64().unwrap() > 64 * M, "{turn}");
    assert!(home.processes().iter().all(|it| it.name != "dd" && !it.command.contains("--linger")));
    home.open_gate("go");
    assert_eq!(home.outcomes("neighbour"), ["completed"]);

    home.ok(&["retry", "hog", "--memory", "1G"]);
    home.queue("hog", &format!("sh '{}'", hog(100)));
    home.until_task("hog", "the tool to be measured", |task| {
        task["footprint"]["memory_bytes"].as_u64() > Some(99 * M)
    });
    assert_eq!(home.states("hog"), ["failed/out_of_memory", "completed", "running"]);
}

#[test]
fn the_bound_is_on_the_sum_and_a_shared_page_counts_once() {
    let home = Home::new();
    let run = |name, command: &str| {
        home.ok(&["run", "-d", "-a", "shell", "-n", name, "--memory", "150M", command]);
        home.outcomes(name)
    };
    let many = format!("for i in 1 2 3 4 5; do {} & done; wait", hog(40));
    assert_eq!(run("many", &many), ["failed/out_of_memory"]);

    let forks = "big=$(head -c 20000000 /dev/zero | tr '\\0' x); \
        for i in $(seq 20); do (sleep 2; :) & done; wait";
    assert_eq!(run("forks", forks), ["completed"]);
    let turn = home.turn("forks", 1);
    assert!(turn["peak_memory_bytes"].as_u64().unwrap() > 19 * M, "{turn}");
    assert_ne!(turn["cpu_time"], "0s");
}

#[test]
fn a_set_up_a_check_and_a_process_left_behind_are_bounded_too() {
    let home = configured("memory = '64M'");
    home.ok(&["run", "-d", "-n", "setup", "--setup", &hog(100), "say Done."]);
    home.ok(&["run", "-d", "-n", "check", "--repairs", "0", "--check", &hog(100), "say Done."]);
    for task in ["setup", "check"] {
        home.run(&["wait", task]);
        assert_eq!(home.show(task)["jobs"][0]["cause"], "out_of_memory");
        assert!(home.ok(&["show", task]).contains("The largest was \"dd\""));
    }

    home.ok(&["retry", "check", "--memory", "1G"]);
    let _checking = home.spawn(&["check", "check"]);
    home.until_task("check", "the check to be measured", |task| {
        task["footprint"]["memory_bytes"].as_u64() > Some(99 * M)
            && task["max_memory_bytes"] == 1 << 30
    });

    let later = format!("(until test -e go; do sleep 0.1; done; {}) &", hog(100));
    home.ok(&["run", "-a", "shell", "-n", "left", &later]);
    fs::write(home.project.join("go"), "").unwrap();
    let task = home.until_task("left", "its lane to end", |task| task["lane"] == 0);
    assert!(task["notes"].to_string().contains("ran out of memory between turns"), "{task}");
    assert_eq!(task["state"], "completed");
}

#[test]
fn the_nearest_bound_wins_and_a_slip_is_refused() {
    let home = Home::with(Setup {
        config: "memory = '4G'".into(),
        harness_config: "memory = '2G'".into(),
        ..Setup::default()
    });
    let bound = |flags: &[&str]| {
        let queued = home.json(&[&["run", "-d"], flags, &["echo"]].concat());
        queued["task"]["max_memory_bytes"].as_u64().unwrap() >> 30
    };
    assert_eq!(bound(&["-a", "shell"]), 4);
    fs::write(home.project.join(".lanes.toml"), "memory = '3G'").unwrap();
    home.init_git();
    let bounds = [&["-a", "shell"][..], &[], &["--memory", "1G"], &["--memory", "none"]].map(bound);
    assert_eq!(bounds, [3, 2, 1, 0]);
    home.run(&["run", "--memory", "8", "echo"]).exits(2).says("with its unit");
}

#[test]
fn an_agent_cannot_give_a_child_more_than_it_has() {
    let home = Home::new();
    let script = "sh 'lanes run -d -n plain hello'; sh 'lanes run -d -n less --memory 1G hello'; \
        sh 'lanes run -d --memory none hello'; sh 'lanes retry plain --memory 8G'";
    home.ok(&["run", "-d", "-n", "parent", "--delegate", "--memory", "2G", script]);
    home.ok(&["wait", "parent"]);
    let bounds = ["plain", "less"].map(|task| home.show(task)["max_memory_bytes"].as_u64());
    assert_eq!(bounds, [Some(2 << 30), Some(1 << 30)]);
    let log = home.ok(&["log", "parent", "--turn", "1"]);
    assert!(log.contains("cannot give a child more") && log.contains("change a bound"), "{log}");
}

#[test]
fn an_adapter_that_cannot_be_replaced_survives_its_tool_and_takes_a_new_bound() {
    let home = Home::new();
    home.agent_flags(&["--no-load"]);
    home.ok(&["run", "-d", "-n", "a", "--memory", "64M", &format!("sh '{}'", hog(100))]);
    assert_eq!(home.outcomes("a"), ["failed/out_of_memory"]);
    let lane = home.show("a")["lane"].take();
    home.ok(&["retry", "a", "--memory", "none"]);
    home.queue("a", &format!("sh '{}'", hog(100)));
    let task = home.until_task("a", "the tool to be measured", |task| {
        task["footprint"]["memory_bytes"].as_u64() > Some(99 * M)
    });
    assert_eq!((&task["lane"], &task["state"]), (&lane, &"running".into()));
}
