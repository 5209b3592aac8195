//! A narrated first look at Lanes: an evening's prompts, and the morning after.

use anyhow::{Result, ensure};
use console::style;
use lanes_tests::cargo;
use lanes_tests::home::{Home, Setup};

/// Take four changes from prompts to main, in a scratch project with a scripted agent
#[derive(clap::Args)]
pub struct Demo {}

const TASKS: [(&str, &str); 4] = [
    ("sha", "Move to SHA-256"),
    ("docs", "Document the tests"),
    ("retry", "Retry a failed fetch"),
    ("cache", "Cache what was fetched"),
];

impl Demo {
    pub fn run(self) -> Result<()> {
        cargo::workspace("build", &["--bins"])?;
        let home = Home::with(Setup { lanes: Some(2), ..Setup::default() });
        home.sh(include_str!("project.sh"));
        home.init_git();
        home.stand_in("edit", include_str!("agent.sh"));
        home.agent_flags(&["--on-prose", "sh edit"]);

        evening(&home)?;
        morning(&home)?;

        perform(&home, &["lanes", "shutdown"], 0)?;
        home.until("every process to end", || home.processes().is_empty());
        say("No process is left, and the scratch home is deleted. The README says how to install.");
        Ok(())
    }
}

fn evening(home: &Home) -> Result<()> {
    say("A scratch project, with a script in place of a coding agent, so you need no account.\n\
         # Its file says how to prepare a worktree, and how to tell whether work is done.");
    perform(home, &["cat", ".lanes.toml"], 0)?;
    perform(home, &["lanes", "trust"], 0)?;

    say("In the evening: four changes on two lanes, each in a worktree of its own.");
    for (name, prompt) in TASKS {
        queue(home, &["lanes", "run", "-d", "-n", name, prompt])?;
    }
    queue(home, &["lanes", "send", "-d", "docs", "Now shorten it"])?;
    home.run(&[&["wait"], &TASKS.map(|(name, _)| name)[..]].concat()).exits(8);
    Ok(())
}

fn morning(home: &Home) -> Result<()> {
    say("In the morning. The tests failed for retry, and its agent mended that.\n\
         # The agent of cache says that everything works, and the check says otherwise.");
    perform(home, &["lanes", "ls", "--here", "--since", "12h"], 0)?;
    perform(home, &["lanes", "log", "cache", "--check"], 0)?;

    say("The second turn of docs emptied the README. Take it back.");
    perform(home, &["lanes", "diff", "docs", "--turn", "2", "--stat"], 0)?;
    perform(home, &["lanes", "undo", "docs"], 0)?;

    say("Each is committed, rebased and checked again, and only then does main move.");
    perform(home, &["lanes", "land", "sha", "docs", "retry"], 0)?;
    perform(home, &["git", "--no-pager", "log", "--oneline"], 0)?;

    say("What fails its check cannot land.");
    perform(home, &["lanes", "land", "cache"], 8)
}

fn say(text: &str) {
    println!("\n{}", style(format!("# {text}")).cyan());
}

fn show(words: &[&str]) -> Result<String> {
    let line = shlex::try_join(words.iter().copied())?;
    println!("{}", style(format!("$ {line}")).bold());
    Ok(line)
}

/// Shows a command and runs it, less its remarks on the scratch home and the stand-in agent.
fn queue(home: &Home, words: &[&str]) -> Result<()> {
    show(words)?;
    println!("{}", home.ok(&words[1..]));
    Ok(())
}

/// Shows a command, and runs it on this terminal.
fn perform(home: &Home, words: &[&str], expected: i32) -> Result<()> {
    let line = show(words)?;
    let terminal = ["TERM", "NO_COLOR"].map(|name| Some((name, std::env::var_os(name)?)));
    let mut command = home.program(home.bin.join(words[0]));
    let status = command.args(&words[1..]).envs(terminal.into_iter().flatten()).status()?;
    ensure!(status.code() == Some(expected), "`{line}` ended with {status}");
    if expected != 0 {
        println!("{}", style(format!("(exit code {expected})")).dim());
    }
    Ok(())
}
