//! The suite on Hermes, and what only it does.

use lanes_tests::real::{Harness, Rig};

suite!(Hermes, ignore);

#[test]
#[ignore]
fn with_no_login_it_says_how_and_the_next_turn_works() {
    super::turns::with_no_login_it_says_how_and_the_next_turn_works(
        Harness::Hermes,
        ".hermes/config.yaml",
        "\"model\"",
    );
}

/// Like a failure, it ends with no usage.
#[test]
#[ignore]
fn its_own_command_is_no_failure() {
    let rig = Rig::new(Harness::Hermes);
    assert!(rig.ok(&["run", "-q", "/version"]).contains("Hermes"));
}
