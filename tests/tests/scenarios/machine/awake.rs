//! No idle sleep while a turn runs, against a stand-in for `systemd-inhibit`.
#![cfg(target_os = "linux")]

use std::fs;

use lanes_tests::home::{Home, Setup};

use super::configured;

fn with_inhibitor(config: &str) -> Home {
    let home = configured(config);
    home.stand_in("systemd-inhibit", r#"echo "$1" >>"$HOME/inhibited"; shift 3; "$@""#);
    home
}

fn holders(home: &Home) -> usize {
    home.processes().iter().filter(|process| process.name == "cat").count()
}

fn asked(home: &Home) -> String {
    fs::read_to_string(home.root().join("user/inhibited")).unwrap_or_default()
}

#[test]
fn one_lock_is_held_while_agents_work_and_none_while_they_wait_for_a_person() {
    let home = with_inhibitor("");
    home.start("a", "gate go; ask edit; hang");
    home.start("b", "gate go; say Done.");
    home.until("the lock", || holders(&home) == 1);
    assert_eq!(asked(&home), "--what=idle\n");
    home.open_gate("go");
    home.until("no lock", || holders(&home) == 0);
    home.ok(&["approve", "a", &home.until_approval("a")]);
    home.until("the lock again", || holders(&home) == 1);

    home.configure(&Setup { config: "keep_awake = false".into(), ..Setup::default() });
    home.start_hanging("c", "");
    home.until("the config to lift it", || holders(&home) == 0);
}

#[test]
fn the_lock_goes_with_its_scheduler_and_the_next_takes_another() {
    let home = with_inhibitor("");
    home.start_hanging("a", "");
    home.until("the lock", || holders(&home) == 1);
    home.ok(&["restart"]);
    home.until("a second lock alone", || asked(&home).lines().count() == 2 && holders(&home) == 1);
    home.kill(home.scheduler_pid());
    home.until("no lock", || holders(&home) == 0);
}
