//! A store that cannot be used is named, and left as it is.

use std::fs;

use lanes_tests::home::Home;

fn stopped() -> Home {
    let home = Home::new();
    home.ok(&["run", "-n", "a", "say kept"]);
    home.ok(&["shutdown"]);
    home
}

#[track_caller]
fn is_refused_and_untouched(home: &Home, reason: &str) {
    let before = fs::read(home.paths.database()).unwrap();
    home.run(&["ls"]).exits(1).says(reason).says("lanes.db");
    assert!(fs::read(home.paths.database()).unwrap() == before);
}

#[test]
fn a_newer_database_is_refused() {
    let home = stopped();
    rusqlite::Connection::open(home.paths.database())
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    is_refused_and_untouched(&home, "newer Lanes");
}

#[test]
fn a_damaged_database_is_refused() {
    for damaged_from in [0, 4096] {
        let home = stopped();
        let mut bytes = fs::read(home.paths.database()).unwrap();
        bytes[damaged_from..].fill(0x5a);
        fs::write(home.paths.database(), bytes).unwrap();
        is_refused_and_untouched(&home, "damaged");
    }
}

#[test]
fn a_database_cut_to_nothing_is_not_taken_for_a_new_one() {
    let home = stopped();
    fs::write(home.paths.database(), "").unwrap();
    is_refused_and_untouched(&home, "damaged");
}

#[test]
fn what_cannot_be_stored_is_not_acknowledged_and_does_not_run() {
    let home = Home::new();
    home.ok(&["run", "-n", "a", "say one"]);
    let full = home.refuse_commits();
    home.run(&["send", "a", "say refused"]).exits(1).says("cannot write");
    home.run(&["run", "say refused"]).exits(1).says("cannot write");
    assert_eq!(fs::read_dir(home.paths.environments()).unwrap().count(), 0);
    assert!(home.json(&["status"])["storage_error"].to_string().contains("no room"));
    drop(full);
    home.ok(&["send", "a", "say two"]);
    assert_eq!(home.states("a"), ["completed", "completed"]);
    assert_eq!(home.ledger().prompts(), ["say one", "say two"]);
}
