//! `doctor`.

use std::fs;

use lanes_tests::home::{BINARIES, Home, Running, Setup};

/// Each failed check, as its name, detail and fix.
#[track_caller]
fn failures(home: &Home, code: i32) -> Vec<String> {
    let findings = home.run(&["doctor", "--json"]).exits(code).json();
    let failed = findings.as_array().unwrap().iter().filter(|found| found["level"] == "failure");
    let text = |found: &serde_json::Value, key| found[key].as_str().unwrap().to_owned();
    failed.map(|found| ["check", "detail", "fix"].map(|key| text(found, key)).join(": ")).collect()
}

#[test]
fn a_sound_set_up_passes_every_check() {
    let home = Home::new();
    let report = home.ok(&["doctor"]);
    for check in ["config", "socket", "versions", "harness", "git", "service"] {
        assert!(report.contains(&format!("ok    {check}")), "{report}");
    }
    assert!(report.contains(" free for "), "{report}");
}

#[test]
fn what_lanes_keeps_on_disk_is_measured_with_what_frees_it() {
    let home = Home::new();
    home.init_git();
    let fill = "head -c 3145728 /dev/urandom >one; ln one two; ln -s /usr elsewhere";
    home.ok(&["run", "-a", "shell", "-n", "big", "--worktree", fill]);
    home.ok(&["run", "-n", "small", "--worktree", "say Done."]);
    let report = home.ok(&["doctor"]);
    let line = |check: &str| report.lines().find(|line| line.contains(check)).unwrap();
    assert!(line("ok    worktrees").contains("the largest: big (3M), small ("), "{report}");
    assert!(line("ok    snapshots").contains("M in "), "{report}");
    assert!(line("ok    transcripts").contains("K in "), "{report}");
    assert!(line("ok    transcripts").contains(" small ("), "{report}");
    assert!(report.contains("`lanes rm TASK`") && report.contains("`lanes prune"), "{report}");

    for task in ["big", "small"] {
        home.ok(&["rm", "--force", task]);
    }
    home.until("the room to be free", || home.ok(&["doctor"]).matches(" none\n").count() >= 2);
}

#[test]
fn each_fault_is_named_with_its_fix() {
    for (config, expected) in [
        ("lanes = 0", ["config: ", "from 1 to 64"]),
        (
            "default_harness = 'mine'\nharness.mine.command = ['absent']",
            ["harness: mine needs", "install"],
        ),
        ("notify = ['notify-send Lanes']", ["notify: cannot find", "its own string"]),
    ] {
        let home = Home::new();
        fs::write(&home.paths.config, config).unwrap();
        let first = &failures(&home, 1)[0];
        assert!(expected.iter().all(|part| first.contains(part)), "{first}");
    }
}

#[test]
fn a_damaged_database_is_found() {
    let home = Home::new();
    fs::write(home.paths.database(), "not a database ".repeat(100)).unwrap();
    assert!(failures(&home, 1)[0].contains("It is damaged"));
}

#[test]
fn a_worker_that_is_missing_or_from_another_release_is_found() {
    let folder = tempfile::tempdir_in(&*BINARIES).unwrap();
    for name in ["lanes", "lanes-scheduler", "scripted-agent"] {
        fs::hard_link(BINARIES.join(name), folder.path().join(name)).unwrap();
    }
    let home = Home::with(Setup { binaries: Some(folder.path().into()), ..Setup::default() });
    assert!(failures(&home, 1)[0].starts_with("versions: cannot run"));
    home.stand_in("lane-worker", "echo lane-worker 0.0.1");
    std::os::unix::fs::symlink(home.bin.join("lane-worker"), folder.path().join("lane-worker"))
        .unwrap();
    assert!(failures(&home, 1)[0].contains("lane-worker 0.0.1"));
}

#[test]
fn a_program_that_is_missing_beside_the_running_scheduler_is_found_from_any_folder() {
    let folder = tempfile::tempdir_in(&*BINARIES).unwrap();
    for name in ["lanes", "lanes-scheduler", "lane-worker"] {
        let _ = fs::hard_link(BINARIES.join(name), folder.path().join(name));
    }
    let home = Home::new();
    let moved = |args: &[&str]| {
        Running::start(home.program(folder.path().join("lanes")).args(args)).finish()
    };
    moved(&["doctor"]).exits(0);
    fs::remove_file(folder.path().join("lane-worker")).unwrap();
    let first = &failures(&home, 1)[0];
    assert!(first.starts_with("lanes: ") && first.contains("lane-worker"), "{first}");
    assert!(home.ok(&["status"]).contains("No lane can start"));

    fs::remove_file(folder.path().join("lanes-scheduler")).unwrap();
    let report = moved(&["doctor"]).exits(1).stdout;
    let versions = report.lines().find(|line| line.starts_with("FAIL  versions"));
    assert!(versions.is_some_and(|line| line.contains("lanes-scheduler")), "{report}");
}
