//! Writing to standard output and error. Text must be clean by now: see [`lanes_client::text`].

use std::fmt::Write as _;
use std::io::{self, ErrorKind, Write};
use std::process;

use console::Style;
use lanes_proto::v1::{State, Task};
use serde_json::Value;

use super::exit::Exit;

/// Ends the program if the text cannot be written, quietly when the reader has left.
pub fn write(text: &str) {
    write_bytes(text.as_bytes());
}

/// As [`write`], for what no terminal gets.
pub fn write_bytes(bytes: &[u8]) {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Ok(()) => {}
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {
            process::exit(Exit::ClosedPipe as i32)
        }
        Err(error) => {
            remark(format!("lanes: cannot write the output: {error}"));
            process::exit(Exit::Failed as i32)
        }
    }
}

/// Writes the text, if there is any, with one line end after it.
pub fn line(text: impl AsRef<str>) {
    let text = text.as_ref().trim_end_matches('\n');
    if !text.is_empty() {
        write(&format!("{text}\n"));
    }
}

/// Writes to standard error, where a failure has nowhere to be told.
pub fn write_aside(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// A line on standard error.
pub fn remark(text: impl AsRef<str>) {
    write_aside(&format!("{}\n", text.as_ref()));
}

/// One line of JSON. JSON allows DEL and the C1 controls as they are, but terminals obey them.
pub fn json(value: &Value) {
    let mut json = value.to_string();
    if json.contains('\x7f') || json.as_bytes().contains(&0xc2) {
        let mut escaped = String::with_capacity(json.len());
        for character in json.chars() {
            match character.is_control() {
                true => _ = write!(escaped, "\\u{:04x}", u32::from(character)),
                false => escaped.push(character),
            }
        }
        json = escaped;
    }
    json.push('\n');
    write(&json);
}

pub fn colour(state: State) -> Style {
    match state {
        State::Completed => Style::new().green(),
        State::Failed | State::SessionLost => Style::new().red(),
        State::WaitingForApproval => Style::new().yellow().bold(),
        State::Interrupted | State::Interrupting | State::Cancelled => Style::new().magenta(),
        State::Starting | State::Running | State::WaitingForChildren => Style::new().cyan(),
        State::SettingUp | State::Checking | State::Landing | State::Undoing => Style::new().cyan(),
        State::Queued | State::Unspecified => Style::new(),
    }
}

/// As [`colour`], but a verdict or a landing outranks the last turn.
pub fn task_colour(task: &Task) -> Style {
    match Exit::of_work(task) {
        _ if !task.settled => colour(task.state()),
        Exit::Failed | Exit::CheckFailed => colour(State::Failed),
        Exit::Done if task.landing.is_some() => colour(State::Completed),
        _ => colour(task.state()),
    }
}
