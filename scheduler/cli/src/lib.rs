//! The `lanes` command: a gRPC client and nothing more.
//!
//! A verb is a struct of its arguments with a `run` method, and a line in each list below.

mod acp;
mod answer;
mod approvals;
mod args;
mod check;
mod complaint;
mod completions;
mod context;
mod control;
mod course;
mod diff;
mod doctor;
mod exit;
mod follow;
mod form;
mod harness;
mod help;
mod land;
mod log;
mod ls;
mod mcp;
mod open;
mod output;
mod presence;
mod probe;
mod prompt;
mod question;
mod read;
mod remove;
mod retry;
mod screen;
mod service;
mod several;
mod show;
mod status;
mod steer;
mod submit;
mod table;
mod transcript;
mod trust;
mod undo;
mod usage;
mod wait;
mod web;

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Result, bail};
use clap::{CommandFactory, Parser, Subcommand};
use lanes_setup::home::Home;
use lanes_setup::programs;

use self::context::Context;
use self::exit::Exit;

const SHORT_HELP: &str = "\
Lanes runs long coding-agent work on your own machine.

  lanes run 'Fix the flaky test'    start a task here and follow it; -d leaves it running
  lanes ls                          see what runs, what ended and what needs you
  lanes show TASK                   see one task
  lanes send TASK 'Now add docs'    go on in the same conversation
  lanes land TASK                   check its work on top of your branch, and put it there

`lanes --help` lists every command. With no agent installed, try `lanes run -a shell date`.";

const EXAMPLES: &str = "\
Examples:
  lanes run -d -n flaky --worktree --check 'make test' 'Fix the flaky test'
  lanes wait flaky && lanes diff flaky
  lanes send flaky 'Now add a changelog entry'
  lanes land flaky

TASK is a name, an id or a unique id prefix of four or more characters.

Exit codes: 0 done, 1 failed or refused, 2 usage, 3 `wait` timed out, 4 not found, \
5 interrupted or cancelled, 6 session lost, 7 turns are held, 8 the check failed, \
9 a task needs you, 130 detached by Ctrl-C.";

/// Runs long coding-agent work on your own machine
#[derive(Parser)]
#[command(name = "lanes", version, after_help = EXAMPLES, max_term_width = 100)]
struct Cli {
    /// Print JSON
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    #[command(subcommand)]
    verb: Option<Verb>,
}

// Only the verb that is used gets its arguments and its description. Whatever looks at the others
// calls `Command::build` first.
#[derive(Subcommand)]
#[command(defer = true)]
enum Verb {
    Run(submit::Run),
    Send(submit::Send),
    Steer(steer::Steer),
    Ls(ls::Ls),
    Show(show::Show),
    Attach(read::Attach),
    Log(log::Log),
    Result(read::ShowResult),
    Diff(diff::Diff),
    Wait(wait::Wait),
    Check(check::Check),
    Undo(undo::Undo),
    Land(land::Land),
    Trust(trust::Trust),
    Interrupt(control::Interrupt),
    Retry(retry::Retry),
    Resume(control::Resume),
    Cancel(control::Cancel),
    Share(control::Share),
    Path(open::ShowPath),
    Open(open::Open),
    Close(remove::Close),
    Rm(remove::Rm),
    Prune(remove::Prune),
    Approvals(approvals::Approvals),
    Approve(approvals::Approve),
    Deny(approvals::Deny),
    Answer(answer::Answer),
    Fork(submit::Fork),
    Handoff(submit::Handoff),
    Presence(presence::Presence),
    Checkin(presence::Checkin),
    Heartbeat(presence::Heartbeat),
    Checkout(presence::Checkout),
    Report(presence::Report),
    Mcp(mcp::Mcp),
    #[command(subcommand)]
    Harness(harness::Harness),
    Sessions(harness::Sessions),
    Usage(usage::ShowUsage),
    Status(status::Status),
    /// Run the scheduler in the foreground, as a supervisor wants it
    ///
    /// It takes over from a scheduler that a command started. SIGINT stops every lane;
    /// SIGTERM leaves running turns for the next scheduler.
    Serve {
        #[arg(long, hide = true)]
        on_demand: bool,
    },
    Restart(status::Restart),
    Shutdown(status::Shutdown),
    #[command(subcommand)]
    Service(service::Service),
    Doctor(doctor::Doctor),
    Web(web::Web),
    Acp(acp::Acp),
    Completions(completions::Completions),
    #[command(hide = true)]
    Man(completions::Man),
}

impl Verb {
    async fn run(self, cx: &mut Context) -> Result<Exit> {
        match self {
            Self::Run(verb) => verb.run(cx).await,
            Self::Send(verb) => verb.run(cx).await,
            Self::Steer(verb) => verb.run(cx).await,
            Self::Ls(verb) => verb.run(cx).await,
            Self::Show(verb) => verb.run(cx).await,
            Self::Attach(verb) => verb.run(cx).await,
            Self::Log(verb) => verb.run(cx).await,
            Self::Result(verb) => verb.run(cx).await,
            Self::Diff(verb) => verb.run(cx).await,
            Self::Wait(verb) => verb.run(cx).await,
            Self::Check(verb) => verb.run(cx).await,
            Self::Undo(verb) => verb.run(cx).await,
            Self::Land(verb) => verb.run(cx).await,
            Self::Trust(verb) => verb.run(cx).await,
            Self::Interrupt(verb) => verb.run(cx).await,
            Self::Retry(verb) => verb.run(cx).await,
            Self::Resume(verb) => verb.run(cx).await,
            Self::Cancel(verb) => verb.run(cx).await,
            Self::Share(verb) => verb.run(cx).await,
            Self::Path(verb) => verb.run(cx).await,
            Self::Open(verb) => verb.run(cx).await,
            Self::Close(verb) => verb.run(cx).await,
            Self::Rm(verb) => verb.run(cx).await,
            Self::Prune(verb) => verb.run(cx).await,
            Self::Approvals(verb) => verb.run(cx).await,
            Self::Approve(verb) => verb.run(cx).await,
            Self::Deny(verb) => verb.run(cx).await,
            Self::Answer(verb) => verb.run(cx).await,
            Self::Fork(verb) => verb.run(cx).await,
            Self::Handoff(verb) => verb.run(cx).await,
            Self::Presence(verb) => verb.run(cx).await,
            Self::Checkin(verb) => verb.run(cx).await,
            Self::Heartbeat(verb) => verb.run(cx).await,
            Self::Checkout(verb) => verb.run(cx).await,
            Self::Report(verb) => verb.run(cx).await,
            Self::Mcp(verb) => verb.run(cx).await,
            Self::Harness(verb) => verb.run(cx).await,
            Self::Sessions(verb) => verb.run(cx).await,
            Self::Usage(verb) => verb.run(cx).await,
            Self::Status(verb) => verb.run(cx).await,
            Self::Serve { .. } => unreachable!("it has its own runtime"),
            Self::Restart(verb) => verb.run(cx).await,
            Self::Shutdown(verb) => verb.run(cx).await,
            Self::Service(verb) => verb.run(cx).await,
            Self::Doctor(verb) => verb.run(cx).await,
            Self::Web(verb) => verb.run(cx).await,
            Self::Acp(verb) => verb.run(cx).await,
            Self::Completions(verb) => verb.run(cx),
            Self::Man(verb) => verb.run(cx),
        }
    }
}

pub fn main() -> ExitCode {
    clap_complete::CompleteEnv::with_factory(Cli::command).var(completions::VARIABLE).complete();
    let exit = match Cli::try_parse() {
        Ok(Cli { json, verb: Some(verb) }) => {
            execute(verb, json).unwrap_or_else(|error| complaint::report(&error, json))
        }
        Ok(Cli { verb: None, .. }) => {
            output::line(SHORT_HELP);
            Exit::Done
        }
        Err(error) => complaint::report_usage(error, Cli::command()),
    };
    ExitCode::from(exit as u8)
}

fn execute(verb: Verb, json: bool) -> Result<Exit> {
    let home = Home::find()?;
    match verb {
        Verb::Serve { on_demand } => serve(on_demand),
        verb => block_on(verb.run(&mut Context::new(home, json))),
    }
}

/// Becomes the scheduler, and returns only if it cannot.
fn serve(on_demand: bool) -> Result<Exit> {
    let program = programs::scheduler();
    let error = Command::new(&program).args(on_demand.then_some("--on-demand")).exec();
    bail!("cannot start {}, which is installed beside `lanes`: {error}", program.display())
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_background();
    outcome
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn no_two_arguments_clash() {
        super::Cli::command().debug_assert();
    }
}
