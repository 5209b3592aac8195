//! The built-in harnesses, with no agent installed.

use lanes_tests::home::Home;
use lanes_tests::real::Harness;

#[test]
fn a_missing_harness_is_refused_with_the_command_that_installs_the_tested_packages() {
    let home = Home::new();
    for harness in Harness::ALL {
        let listed = &home.json(&["harness", "ls", harness.name()])[0];
        assert_eq!(listed["command"], serde_json::json!(harness.facts().command));
        let install = listed["install"].as_str().unwrap();
        for pinned in harness.recipe().packages {
            let (package, _) = pinned.split_once("==").or(pinned.rsplit_once('@')).unwrap();
            assert!(install.contains(package), "{install} lacks {package}");
        }
        home.run(&["run", "-a", harness.name(), "Hello."]).exits(1).says(install);
    }
    assert_eq!(home.json(&["harness", "ls", "auggie"])[0]["verdict"], "unverified");
    assert_eq!(home.json(&["ls"]), serde_json::json!([]));
}

#[test]
fn the_shell_has_no_verdict() {
    let home = Home::new();
    assert!(home.json(&["harness", "ls", "shell"])[0]["verdict"].is_null());
    assert!(home.ok(&["harness", "ls", "shell"]).contains("needs no probe"));
}

#[test]
fn a_task_on_an_unverified_harness_says_that_failures_may_go_unseen() {
    const REMARK: &str = "may not see its failures";
    let home = Home::new();
    home.run(&["run", "say Hello."]).exits(0).says(REMARK);
    assert!(!home.run(&["run", "-a", "shell", "echo Hello."]).exits(0).stderr.contains(REMARK));
}
