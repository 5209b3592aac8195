//! The scheduler under a real runit, and its unit before the real `systemd-analyze`.

use std::fs;

use lanes_tests::home::{BINARIES, Home, Running, Setup};

fn installed(program: &str, package: &str) -> std::path::PathBuf {
    which::which(program)
        .unwrap_or_else(|_| panic!("this test needs `{program}`; install {package}"))
}

#[test]
fn under_runit_a_turn_outlives_a_takeover_a_kill_and_a_restart_of_the_scheduler() {
    let home = Home::new();
    home.start("t", "say Before.; gate go; append done x; say After.");
    home.until_state("t", "running");
    let worker = home.worker_pid("t");

    home.stand_in("run", "exec lanes serve 2>&1");
    home.sh("mkdir ../service; cp ../bin/run ../service");
    let service = home.root().join("service");
    let runsv = Running::start(home.program(installed("runsv", "runit")).arg(&service));
    // No command runs meanwhile, so none can be what starts the next scheduler.
    let nth_scheduler = |n: usize| {
        home.until("runit's scheduler", || runsv.stdout().matches("is serving").count() == n);
        home.until_some("runit's record of it", || {
            let pid = fs::read_to_string(service.join("supervise/pid")).ok()?;
            pid.trim().parse().ok().filter(|&pid| pid == home.scheduler_pid())
        })
    };
    home.kill(nth_scheduler(1));
    nth_scheduler(2);
    Running::start(home.program(installed("sv", "runit")).arg("term").arg(&service))
        .finish()
        .exits(0);
    nth_scheduler(3);

    assert_eq!(home.worker_pid("t"), worker);
    home.open_gate("go");
    home.ok(&["wait", "t"]);
    assert_eq!(home.json(&["result", "t"])["text"], "Before.After.");
    assert_eq!(home.sh("cat done"), "x");
}

#[test]
fn systemd_reads_the_unit_as_it_was_meant_whatever_its_paths_hold() {
    let folder =
        tempfile::Builder::new().prefix("my 100%h $HOME é").tempdir_in(&*BINARIES).unwrap();
    fs::hard_link(BINARIES.join("lanes"), folder.path().join("lanes")).unwrap();
    let home = Home::with(Setup { binaries: Some(folder.path().into()), ..Setup::default() });
    let value = "a b %h $HOME \"q\" \\n\nend";
    let mut print = home.command(&["service", "install", "--print"]);
    let unit = Running::start(print.env("OTEL_SERVICE_NAME", value)).finish().exits(0).stdout;
    fs::write(home.project.join("lanes.service"), unit).unwrap();

    let verify = |log_level| {
        let mut analyze = home.program(installed("systemd-analyze", "systemd"));
        analyze.args(["verify", "--recursive-errors=no", "lanes.service"]);
        Running::start(analyze.env("SYSTEMD_LOG_LEVEL", log_level)).finish()
    };
    assert_eq!(verify("info").exits(0).stderr, "");
    let parsed = verify("debug").stdout;
    assert!(parsed.contains(&format!("Environment: OTEL_SERVICE_NAME={value}\n")), "{parsed}");
    fs::remove_file(folder.path().join("lanes")).unwrap();
    verify("info").exits(1).says("not executable");
}
