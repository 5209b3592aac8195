//! The suite on OpenCode, and what only it does.

use lanes_tests::real::{Harness, Rig};

suite!(OpenCode, ignore);

/// One of the two usually dies on the database that both create.
#[test]
#[ignore]
fn two_first_starts_at_once_both_work() {
    let rig = Rig::new(Harness::OpenCode);
    rig.write_config("[harness.opencode]\nmax_concurrent = 2");
    rig.begin("a", &[], "say Aardvark.");
    rig.begin("b", &[], "say Badger.");
    assert_eq!(rig.ends("a", "completed")["text"], "Aardvark.");
    assert_eq!(rig.ends("b", "completed")["text"], "Badger.");
}
