//! The scheduler. `lanes` starts it; people do not.

use std::process::ExitCode;

use lanes_setup::home::Home;

const USAGE: &str = "lanes-scheduler is started by `lanes`; see `lanes serve --help`.";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let on_demand = match &arguments[..] {
        [] => false,
        [flag] if flag == "--on-demand" => true,
        [flag] if flag == "--version" => {
            println!("lanes-scheduler {}", env!("CARGO_PKG_VERSION"));
            return ExitCode::SUCCESS;
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    match Home::find().and_then(|home| lanes_server::serve::run(home, on_demand)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("lanes: {error:#}");
            ExitCode::FAILURE
        }
    }
}
