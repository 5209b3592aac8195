//! Agents' work gives way to the person's.
#![cfg(target_os = "linux")]

use std::fs;
use std::process::Command;

use lanes_tests::home::Home;

use super::configured;

/// Its nice value, its place with the kernel's killer, and its priority on the disk.
fn standing(pid: u32) -> (i32, i32, String) {
    let read = |file| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
    let nice = read("stat").rsplit(") ").next().unwrap().split(' ').nth(16).unwrap().parse();
    let disk = Command::new("ionice").args(["-p", &pid.to_string()]).output().unwrap().stdout;
    let score = read("oom_score_adj").trim().parse();
    (nice.unwrap(), score.unwrap(), String::from_utf8(disk).unwrap().trim().into())
}

/// A tool in a process session of its own.
fn tool(home: &Home) -> u32 {
    home.start_hanging("a", "spawn orphan setsid");
    *home.ledger().pids().last().unwrap()
}

#[test]
fn a_tool_yields_and_is_the_kernels_first_victim_and_lanes_itself_is_neither() {
    let home = Home::new();
    let (tool, own) = (tool(&home), standing(std::process::id()));
    let (nice, score, disk) = standing(tool);
    assert_eq!((nice, &*disk), ((own.0 + 10).min(19), "best-effort: prio 7"));
    assert!(score >= 500 && (score > own.1 || own.1 == 1000), "{score}");
    for pid in [home.scheduler_pid(), home.worker_pid("a")] {
        assert_eq!(standing(pid), own);
    }
    home.until("its session to yield", || {
        let group = fs::read_to_string(format!("/proc/{tool}/autogroup"));
        group.ok().is_none_or(|group| group.ends_with("nice 10\n"))
    });
}

#[test]
fn the_config_keeps_the_priority_but_not_the_place_with_the_kernel() {
    let home = configured("priority = 'normal'");
    let ((nice, score, disk), own) = (standing(tool(&home)), standing(std::process::id()));
    assert_eq!((nice, disk), (own.0, own.2));
    assert!(score >= 500, "{score}");
}
