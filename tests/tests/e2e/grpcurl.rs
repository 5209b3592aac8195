//! The real grpcurl runs the commands of `docs/reference/api.md`, exactly as they are printed.

use std::os::unix::fs::symlink;
use std::path::Path;

use lanes_tests::home::{Home, Running};
use lanes_tests::real::Tools;

#[test]
fn the_documented_commands_work() {
    let page = std::fs::read_to_string(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/reference/api.md"),
    )
    .unwrap();
    let blocks: Vec<_> =
        page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    let [look, submit, watch, approve, health, interrupt] = blocks[..] else {
        panic!("{blocks:#?}")
    };

    let home = Home::new();
    home.agent_flags(&["--on-prose", "ask rm title='rm -r build'; note allowed; hang"]);
    symlink(Tools::locate().grpcurl().unwrap(), home.bin.join("grpcurl")).unwrap();
    let _ = symlink(which::which("jq").expect("jq on PATH"), home.bin.join("jq"));
    // Each block runs in a shell of its own, after the line that finds the socket.
    let start = |block: &str| {
        let script = format!("{}\n{block}", look.lines().next().unwrap());
        Running::start(home.program("bash").args(["-eo", "pipefail", "-c", &script]))
    };
    let prints = |block, expected: &[&str]| {
        let output = start(block).finish().exits(0);
        assert!(expected.iter().all(|text| output.stdout.contains(text)), "{output:#?}");
    };

    prints(look, &["lanes.v1.Lanes", "string request_id", "SERVING"]);
    prints(submit, &["\"name\": \"tidy\""]);
    prints(submit, &["\"repeated\": true"]);
    let watching = start(watch);
    watching.until_printed("STATE_WAITING_FOR_APPROVAL");
    prints(approve, &["APPROVAL_STATE_ALLOWED", "rm -r build"]);
    home.until_noted("allowed");
    let pulses = start(health);
    pulses.until_printed("PHASE_RUNNING");
    prints(interrupt, &["STATE_INTERRUPTED", "Remove the build folder"]);
    watching.until_printed("STATE_INTERRUPTED");
    assert_eq!(home.states("tidy"), ["interrupted/user"]);
}
