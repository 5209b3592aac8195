//! The command that people run.

fn main() -> std::process::ExitCode {
    lanes_cli::main()
}
