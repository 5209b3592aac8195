//! The real Pi works in a scratch home against the scripted model, before Lanes comes into it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use lanes_tests::model::Model;
use lanes_tests::real::{Harness, Permissions, ScratchHome, Tools};

fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn pi_runs_a_tool_in_a_cleared_environment_and_continues_with_its_history() {
    let (root, model) = (tempfile::tempdir().unwrap(), Model::start().unwrap());
    let scratch =
        ScratchHome::create(root.path(), &[Harness::Pi], model.url(), Permissions::Default)
            .unwrap();

    let script = "script: sh 'echo $((6 * 7)) $HOME ${CARGO-cleared}'; echo";
    let said = stdout(scratch.command("pi").args(["--print", script]));
    assert_eq!(said.trim(), format!("42 {} cleared", scratch.home.display()));

    stdout(scratch.command("pi").args(["--print", "--continue", "And now?"]));
    assert!(model.request_for("And now?").unwrap().mentions(said.trim()));
}

#[test]
fn the_extensions_and_plugins_type_check() {
    let (dir, tools) = (tempfile::tempdir().unwrap(), Tools::locate());
    let packages = tools.installed(Harness::Pi).unwrap().join("node_modules");
    symlink(packages, dir.path().join("node_modules")).unwrap();
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("");
    let files = [
        ("tests/src/real/recipes/pi-ask.ts", "ask.mts"),
        ("tests/tests/e2e/harnesses/pi-commands.ts", "commands.mts"),
        ("lane-worker/harnesses/src/pi/preload.cjs", "preload.cjs"),
        ("lane-worker/harnesses/src/claude/preload.cjs", "claude.cjs"),
        ("lane-worker/harnesses/src/codex/preload.cjs", "codex.cjs"),
        ("lane-worker/harnesses/src/dialect/own-options.cjs", "own-options.cjs"),
        ("lane-worker/harnesses/src/finish/preload.cjs", "finish.cjs"),
        ("lane-worker/harnesses/src/opencode/plugin.js", "plugin.mjs"),
    ];
    for (source, copy) in files {
        fs::copy(workspace.join(source), dir.path().join(copy)).unwrap();
    }
    let flags = ["--noEmit", "--strict", "--checkJs", "--skipLibCheck", "--module", "nodenext"];
    let mut tsc = Command::new(tools.node().unwrap());
    stdout(
        tsc.arg(tools.tsc().unwrap())
            .args(flags)
            .args(files.map(|(_, copy)| copy))
            .current_dir(&dir),
    );
}
