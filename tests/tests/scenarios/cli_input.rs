//! What the command line does before it needs a scheduler.

use std::fs::{self, File};

use lanes_tests::home::{Home, Running};

#[test]
fn no_arguments_print_short_help() {
    let home = Home::new();
    let help = home.ok(&[]);
    assert!(help.contains("lanes run") && help.lines().count() < 12, "{help}");
    for word in ["--help", "-h", "help"] {
        let help = home.ok(&[word]);
        assert!(help.contains("\n\nAnswer an agent:\n  approvals "), "{help}");
    }
    assert!(home.ok(&["run", "--help"]).contains("Examples:"));
}

#[test]
fn a_mistake_in_usage_exits_2_and_is_named() {
    let home = Home::new();
    for (args, named) in [
        (&["runn"][..], "'run'"),
        (&["run"], "<PROMPT>"),
        (&["run", "--ttl", "soon", "x"], "90s"),
        (&["run", "--timeout", "nap=1s", "x"], "startup, idle"),
        (&["run", "-o", "model", "x"], "`=`"),
        (&["run", "--worktree", "--shared", "x"], "--shared"),
        (&["interrupt", "a", "--turn", "0"], "numbered from 1"),
    ] {
        home.run(args).exits(2).says("lanes: ").says(named);
    }
    assert_eq!(home.run(&["show", "--json"]).exits(2).json()["error"]["code"], 2);
}

#[test]
fn bad_input_is_refused_before_anything_starts() {
    let home = Home::new();
    home.run(&["run", " \r\n"]).exits(1).says("the prompt is empty");
    home.run(&["run", "-"]).exits(1).says("the prompt is empty");
    home.run(&["run", "-C", "nowhere", "x"]).exits(1).says("project/nowhere is not a directory");
    home.run(&["run", "--file", "absent.png", "x"]).exits(1).says("cannot attach absent.png");
    home.run(&["run", "--file", "/dev/zero", "x"]).exits(1).says("16 MiB");

    let (binary, wide) = (home.root().join("binary"), home.root().join("utf-16"));
    fs::write(&binary, b"\x89PNG").unwrap();
    fs::write(&wide, b"h\0i\0").unwrap();
    for (input, why) in [(binary, "not text"), (wide, "not text"), ("/dev/zero".into(), "16 MiB")] {
        let stdin = File::open(input).unwrap();
        Running::start(home.command(&["run", "-"]).stdin(stdin)).finish().exits(1).says(why);
    }
    assert!(!home.paths.database().exists() && home.processes().is_empty());
}

#[test]
fn shutdown_starts_no_scheduler() {
    let home = Home::new();
    assert_eq!(home.ok(&["shutdown"]), "No scheduler is running.");
    assert!(!home.paths.database().exists());
}

#[test]
fn the_manual_page_covers_every_verb_with_its_flags() {
    let page = Home::new().ok(&["man"]);
    for part in [".TH lanes", ".SH \"lanes run\"", ".SH \"lanes shutdown\"", r"\-\-request\-id"] {
        assert!(page.contains(part), "no {part} in {page}");
    }
}
