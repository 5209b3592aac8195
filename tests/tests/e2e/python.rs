//! The client of `examples/python`, generated, type-checked and run with the scripted agent.

use std::path::Path;

use lanes_tests::home::Home;
use lanes_tests::real::Tools;

#[test]
fn the_example_submits_watches_and_approves() {
    let home = Home::new();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("");
    let bin = Tools::locate().python_client().unwrap().join("bin");
    let sh = |script: &str| {
        let mut shell = home.program("sh");
        shell.env("ROOT", &root).env("BIN", &bin);
        let script = format!(r#"PATH="$BIN:$PATH"; {script}"#);
        // Not under the deadline of a scenario's command, which mypy could miss on a busy machine.
        let output = shell.args(["-ec", &script]).output().unwrap();
        let said = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
        (output.status.code(), said)
    };
    let exits = |code: i32, script: &str, expected: &[&str]| {
        let (status, said) = sh(script);
        assert!(status == Some(code) && expected.iter().all(|it| said.contains(it)), "{said}");
    };
    let prepare = r#"mkdir -p examples/python; ln -s "$ROOT/proto" .; cd examples/python
        cp "$ROOT/examples/python/client.py" "$ROOT/examples/python/generate.sh" .
        ./generate.sh; mypy --strict client.py"#;
    exits(0, prepare, &["Success"]);

    let client = "python examples/python/client.py";
    let script = "ask one title=Deploy; ask two title=Erase; question q; say Done.";
    let asked = ["STATE_WAITING_FOR_APPROVAL", "Allow 'Deploy'", "Allow 'Erase'", "Done."];
    exits(0, &format!(r"printf 'y\nn\n' | {client} '{script}'"), &asked);
    let name = home.json(&["ls"])[0]["name"].as_str().unwrap().to_owned();
    let log = home.ok(&["log", &name]);
    assert!(log.contains("one: allow_once") && log.contains("two: reject_once"), "{log}");

    exits(1, &format!("{client} 'error Broken'"), &["did not complete", "Broken"]);
    exits(1, &format!("{client} -a nobody Hello"), &["NOT_FOUND", "no harness `nobody`"]);
}
