//! The probe on a real harness, with the scripted model.

use lanes_tests::real::{Harness, Rig};

#[test]
fn pi_earns_the_verdict_that_ships_for_it() {
    let rig = Rig::obedient(Harness::Pi);
    let shipped = rig.json(&["harness", "ls", "pi"])[0].clone();
    let report = rig.probe().unwrap();
    let checks = report["side_by_side"].as_array().unwrap();
    assert!(checks.iter().all(|check| check["outcome"] == "passed"), "{report:#}");
    assert_eq!(report["verdict"], "verified_cross_session");
    assert_eq!(report["verdict"], shipped["verdict"]);
    assert_eq!(report["version"], shipped["probed_version"]);
    assert!(rig.agent_processes().is_empty());
}
