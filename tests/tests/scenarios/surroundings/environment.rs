//! Each turn runs with the variables that it was submitted with.

use lanes_proto::v1::{Prompt, SubmitRequest};
use lanes_tests::agent::Event;
use lanes_tests::home::Home;

use super::files_with;
use crate::children::{assert_has, said, spawn};

/// Steps that leave a `sleep` running in a process session of its own.
const START_A_SERVER: &str =
    "sh 'setsid sh -c \"touch up; exec sleep 600\" & until test -e up; do sleep 0.05; done'";

fn adapters_started(home: &Home) -> usize {
    home.ledger().count(&Event::Start)
}

/// Starts the task `t` with `KEY=old`, and gives the process that it leaves.
fn with_a_server(home: &Home) -> u32 {
    home.run_with("KEY=old", &["run", "-n", "t", START_A_SERVER]).exits(0);
    home.until_task("t", "a background process", |task| task["lane_state"] == "background");
    home.until_some("the server", || {
        Some(home.processes().iter().find(|process| process.name == "sleep")?.pid)
    })
}

#[test]
fn a_later_send_does_not_change_a_queued_turns_environment() {
    let home = Home::new();
    home.ok(&["run", "-d", "-a", "shell", "-n", "t", "until test -e go; do sleep 0.05; done"]);
    home.run_with("DB=staging", &["send", "-d", "t", "echo $DB"]).exits(0);
    home.run_with("DB=prod", &["send", "-d", "t", "echo $DB"]).exits(0);
    home.queue("t", "echo ${DB-unset}");
    home.kill(home.scheduler_pid());
    home.sh("touch go");
    let printed = [2, 3, 4].map(|turn| said(&home, "t", turn).trim().to_owned());
    assert_eq!(printed, ["staging", "prod", "unset"]);
}

#[test]
fn a_send_that_cannot_be_stored_changes_no_environment_and_leaves_none() {
    let home = Home::new();
    home.start("t", "note started; gate go; say one");
    home.until_noted("started");
    home.run_with("DB=staging", &["send", "-d", "t", "print env DB"]).exits(0);
    let full = home.refuse_commits();
    home.run_with("DB=s3cret", &["send", "-d", "t", "say refused"]).exits(1);
    drop(full);
    home.open_gate("go");
    assert_eq!(said(&home, "t", 2), "staging");
    home.until("the refused value to be in no file", || files_with(&home, "s3cret").is_empty());
}

#[test]
fn a_held_turn_keeps_its_own_and_none_outlives_its_turn() {
    let home = Home::new();
    home.start("t", "gate go; error broke");
    home.run_with("DB=staging KEY=s3cret", &["send", "-d", "t", "print env DB"]).exits(0);
    home.run_with("KEY=s3cret-too", &["send", "-d", "t", "say cancelled"]).exits(0);
    home.open_gate("go");
    home.run(&["wait", "t"]).exits(1);
    home.run_with("DB=prod", &["send", "t", "say ahead"]).exits(0);
    home.ok(&["cancel", "t", "--turn", "3"]);
    home.ok(&["resume", "t"]);
    assert_eq!(said(&home, "t", 2), "staging");
    home.until("the values to be in no file", || files_with(&home, "s3cret").is_empty());
}

#[test]
fn a_child_gets_the_environment_of_the_turn_that_started_it() {
    let home = Home::new();
    let script = format!("gate go; {}", spawn("kid", "print env DB"));
    home.run_with("DB=staging", &["run", "-d", "--delegate", "-n", "boss", &script]).exits(0);
    home.run_with("DB=prod", &["send", "-d", "boss", "say later"]).exits(0);
    home.open_gate("go");
    home.ok(&["wait", "boss"]);
    assert_eq!(said(&home, "kid", 1), "staging");
}

#[test]
fn an_adapter_with_a_background_process_is_replaced_and_a_note_names_what_ended() {
    let home = Home::new();
    let server = with_a_server(&home);
    home.run_with("KEY=rotated", &["send", "t", "print env KEY"]).exits(0);
    assert_eq!(said(&home, "t", 2), "rotated");
    assert!(!home.is_alive(server));
    let notes = home.show("t")["notes"].to_string();
    assert_has(&notes, &["sleep", "environment"]);
    assert!(!notes.contains("rotated"), "{notes}");
}

#[test]
fn a_harness_that_cannot_reload_refuses_and_names_the_variables_but_no_value() {
    let home = Home::new();
    home.agent_flags(&["--no-load"]);
    let first = "CHANGED=s3cret-1 DROPPED=s3cret-2 STEADY=s3cret-3";
    home.run_with(first, &["run", "-n", "t", "say one"]).exits(0);
    let second = "CHANGED=s3cret-4 ADDED=s3cret-5 STEADY=s3cret-3";
    let refusal = home.run_with(second, &["send", "t", "say two"]).exits(1).stderr;
    assert_has(&refusal, &["CHANGED", "DROPPED", "ADDED", "--keep-env"]);
    assert!(!refusal.contains("s3cret") && !refusal.contains("STEADY"), "{refusal}");
    assert_eq!(home.states("t"), ["completed"]);

    home.ok(&["restart"]);
    home.run_with(second, &["send", "t", "say two"]).exits(1).says("CHANGED");
    home.run_with(first, &["send", "t", "say three"]).exits(0);
    assert_eq!(adapters_started(&home), 1);
    home.until("the values to be in no file", || files_with(&home, "s3cret").is_empty());
}

#[test]
fn a_turn_queued_before_the_harness_is_known_not_to_reload_never_runs_with_the_wrong_one() {
    let home = Home::new();
    home.agent_flags(&["--no-load", "--on-start", "gate go"]);
    home.run_with("KEY=old", &["run", "-d", "-n", "t", "say one"]).exits(0);
    home.run_with("KEY=new", &["send", "-d", "t", "print env KEY"]).exits(0);
    home.open_gate("go");
    assert_ne!(home.run(&["wait", "t"]).code, 0);
    assert_eq!(home.ledger().prompts(), ["say one"]);
    assert_has(&home.turn("t", 2).to_string(), &["KEY"]);
    // The session is still there.
    home.run_with("KEY=old", &["send", "t", "say three"]).exits(0);
}

#[test]
fn keep_env_keeps_the_live_adapter_with_its_environment_and_its_processes() {
    for flags in [&[][..], &["--no-load"]] {
        let home = Home::new();
        home.agent_flags(flags);
        let server = with_a_server(&home);
        home.run_with("KEY=new", &["send", "--keep-env", "t", "print env KEY"]).exits(0);
        assert_eq!(said(&home, "t", 2), "old");
        home.run_with("KEY=old", &["send", "t", "say three"]).exits(0);
        assert!(home.is_alive(server));
        assert_eq!(adapters_started(&home), 1);
    }
}

#[test]
fn keep_env_with_no_live_adapter_runs_with_the_senders() {
    let home = Home::new();
    home.run_with("KEY=old", &["run", "-n", "t", "say one"]).exits(0);
    home.ok(&["close", "t"]);
    home.run_with("KEY=new", &["send", "--keep-env", "t", "print env KEY"]).exits(0);
    assert_eq!(said(&home, "t", 2), "new");
}

#[test]
fn variables_that_only_identify_a_terminal_are_no_change() {
    let home = Home::new();
    home.run_with("TMUX=/tmp/tmux-0/default,7,0 TMUX_PANE=%1", &["run", "-n", "t", "say one"])
        .exits(0);
    for terminal in [
        "TMUX=/tmp/tmux-0/default,7,1 TMUX_PANE=%2",
        "STY=12.pts-0.host WINDOW=3",
        "ZELLIJ_PANE_ID=4 ZELLIJ_SESSION_NAME=work",
        "WINDOWID=5 KITTY_WINDOW_ID=6 WEZTERM_PANE=7 ALACRITTY_WINDOW_ID=8",
        "GNOME_TERMINAL_SCREEN=/org/gnome/Terminal/screen/9 KONSOLE_DBUS_SESSION=/Sessions/1",
        "TERM_SESSION_ID=w0t1p0 ITERM_SESSION_ID=w0t1p0 WT_SESSION=10",
        "SSH_TTY=/dev/pts/11 GPG_TTY=/dev/pts/11 XDG_SESSION_ID=12 COLUMNS=80 LINES=24",
    ] {
        home.run_with(terminal, &["send", "t", "say again"]).exits(0);
        assert_eq!(adapters_started(&home), 1, "with {terminal}");
    }
    home.run_with("TMUX_PANE=%2 KEY=new", &["send", "t", "say again"]).exits(0);
    assert_eq!(adapters_started(&home), 2);
}

#[tokio::test]
async fn a_turn_that_comes_with_none_gets_the_schedulers_and_not_the_workers() {
    let home = Home::new();
    home.run_with("LC_PAPER=C", &["ls"]).exits(0);
    let request = SubmitRequest {
        name: "t".into(),
        harness: "shell".into(),
        prompt: Some(Prompt {
            text: "echo $LC_PAPER ${GLIBC_TUNABLES-unset}".into(),
            files: vec![],
        }),
        directory: home.project.display().to_string(),
        ..SubmitRequest::default()
    };
    home.client().await.submit(request).await.unwrap();
    assert_eq!(said(&home, "t", 1).trim(), "C unset");
}
