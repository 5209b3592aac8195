//! A narrated first look at Lanes.

use anyhow::{Result, ensure};
use console::style;
use lanes_tests::cargo;
use lanes_tests::home::{Home, Setup};

/// Run three shell tasks on two lanes, in a scratch home
#[derive(clap::Args)]
pub struct Demo {}

const BUILD: &str = "for n in 1 2 3 4; do echo compiling part $n; sleep 1; done";

impl Demo {
    pub fn run(self) -> Result<()> {
        cargo::workspace("build", &["--bins"])?;
        let home = Home::with(Setup { lanes: Some(2), ..Setup::default() });
        let lanes = |args: &[&str]| perform(&home, args, 0);
        let start = |name, command| lanes(&["run", "-d", "-a", "shell", "-n", name, command]);

        say("Lanes runs each task in a lane of its own, and this scratch home has two lanes.\n\
             # The `shell` harness stands in for a coding agent, so you need no account.");
        lanes(&["run", "-a", "shell", "-n", "stuck", "mkdir work && cd work"])?;

        say("With -d a command returns once its turn is stored, and the work goes on without it.");
        lanes(&["send", "-d", "stuck", "sleep 600"])?;
        home.until_task("stuck", "turn 2", |task| task["turns"][1]["state"] == "running");
        start("build", BUILD)?;
        start("tests", "echo 12 tests passed")?;

        say("Two tasks have a lane. The third is queued, and says what it waits for.");
        home.until_task("build", "a start", |task| task["state"] != "starting");
        lanes(&["ls"])?;

        say("Interrupting a task ends all its processes and frees its lane. The others go on.");
        lanes(&["interrupt", "stuck"])?;
        lanes(&["attach", "build"])?;
        lanes(&["wait", "build", "tests"])?;

        say("Each outcome is kept, and the exit code tells it to a script.");
        lanes(&["log", "tests"])?;
        perform(&home, &["wait", "stuck"], 5)?;

        say("The interrupted task still has its session: a follow-up runs where it left off.");
        lanes(&["send", "stuck", "pwd"])?;
        lanes(&["ls"])?;
        lanes(&["shutdown"])?;
        home.until("every process to end", || home.processes().is_empty());

        say("No process is left, and the scratch home is deleted. The README says how to install.");
        Ok(())
    }
}

fn say(text: &str) {
    println!("\n{}", style(format!("# {text}")).cyan());
}

/// Shows a command, and runs it on this terminal.
fn perform(home: &Home, args: &[&str], expected: i32) -> Result<()> {
    let line = format!("lanes {}", shlex::try_join(args.iter().copied())?);
    println!("{}", style(format!("$ {line}")).bold());
    let terminal = ["TERM", "NO_COLOR"].map(|name| Some((name, std::env::var_os(name)?)));
    let status = home.command(args).envs(terminal.into_iter().flatten()).status()?;
    ensure!(status.code() == Some(expected), "`{line}` ended with {status}");
    if expected != 0 {
        println!("{}", style(format!("(exit code {expected})")).dim());
    }
    Ok(())
}
