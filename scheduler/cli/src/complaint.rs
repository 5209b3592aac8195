//! How an error is told.

use clap::Command;
use clap::builder::Styles;
use lanes_client::{status_of, text};
use serde_json::json;
use tonic::{Code, Status};

use super::exit::Exit;
use super::{help, output};

pub fn report(error: &anyhow::Error, json: bool) -> Exit {
    let exit = match status_of(error).map(Status::code) {
        Some(Code::NotFound) => Exit::NotFound,
        _ => Exit::Failed,
    };
    tell(exit, &format!("{error:#}"), json)
}

/// Also prints help and the version, which clap hands over as errors.
pub fn report_usage(error: clap::Error, command: Command) -> Exit {
    // Taking clap's colours out of a message would take the arguments' escape sequences with them.
    let mut command = if error.use_stderr() { command.styles(Styles::plain()) } else { command };
    // The first parse knew too little of the other verbs to describe them.
    command.build();
    let error = help::by_job(command).try_get_matches().err().unwrap_or(error);
    if !error.use_stderr() {
        let _ = error.print();
        return Exit::Done;
    }
    let message = error.render().ansi().to_string();
    let json = std::env::args_os().take_while(|word| word != "--").any(|word| word == "--json");
    tell(Exit::Usage, message.trim_start_matches("error: ").trim_end(), json)
}

fn tell(exit: Exit, message: &str, json: bool) -> Exit {
    output::remark(line(message));
    if json {
        output::json(&json!({ "error": { "code": exit as u8, "message": message } }));
    }
    exit
}

/// The cause may be a character that cannot be seen, such as the CR of a script saved with CRLF.
pub fn line(message: &str) -> String {
    format!("lanes: {}", text::visible(message))
}
