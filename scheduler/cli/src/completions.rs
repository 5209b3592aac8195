//! `completions` and `man`.

use std::process::Command;

use anyhow::{Context as _, Result};
use clap::{Args, CommandFactory};
use clap_complete::CompletionCandidate;
use clap_complete::env::Shells;
use lanes_client::{self as client, Client, text, wording};
use lanes_proto::v1::{Environment, ListHarnessesRequest, ListTasksRequest};
use lanes_setup::home::Home;
use serde_json::json;

use super::context::Context;
use super::exit::Exit;
use super::{Cli, block_on, output};

/// Set when a shell calls back for candidates.
pub const VARIABLE: &str = "LANES_COMPLETE";

/// Print the script that completes commands, flags and task names in a shell
#[derive(Args)]
#[command(after_help = "\
Examples:
  source <(lanes completions bash)    # in ~/.bashrc; the same for zsh
  lanes completions fish | source     # in ~/.config/fish/config.fish")]
pub struct Completions {
    #[arg(value_parser = ["bash", "zsh", "fish", "elvish", "powershell"])]
    shell: String,
}

/// Print the manual page
#[derive(Args)]
pub struct Man {}

impl Completions {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let shells = Shells::builtins();
        let shell = shells.completer(&self.shell).context("no completions for that shell")?;
        let mut script = Vec::new();
        shell.write_registration(VARIABLE, "lanes", "lanes", "lanes", &mut script)?;
        print(cx, script)
    }
}

impl Man {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let mut lanes = Cli::command().disable_help_subcommand(true);
        lanes.build();
        let mut page = Vec::new();
        let man = clap_mangen::Man::new(lanes.clone());
        man.render_title(&mut page)?;
        man.render_name_section(&mut page)?;
        man.render_synopsis_section(&mut page)?;
        man.render_extra_section(&mut page)?;
        // One page for all verbs, where clap_mangen would refer to a page for each.
        for verb in lanes.get_subcommands().filter(|verb| !verb.is_hide_set()) {
            let help = verb.clone().term_width(72).render_long_help().to_string();
            let lines = help.lines().map(|line| format!("\\&{}\n", line.replace('\\', "\\e")));
            let (name, help) = (verb.get_name(), lines.collect::<String>().replace('-', "\\-"));
            page.extend(format!(".SH \"lanes {name}\"\n.nf\n{help}.fi\n").bytes());
        }
        print(cx, page)
    }
}

fn print(cx: &Context, bytes: Vec<u8>) -> Result<Exit> {
    let text = String::from_utf8(bytes)?;
    if cx.json {
        output::json(&json!({ "text": text }))
    } else {
        output::line(text)
    }
    Ok(Exit::Done)
}

pub fn tasks() -> Vec<CompletionCandidate> {
    candidates(async |client| {
        let request = ListTasksRequest { page_size: 200, ..ListTasksRequest::default() };
        let tasks = client.list_tasks(request).await?.into_inner().tasks;
        Ok(tasks.iter().map(|task| (task.name.clone(), wording::standing(task))).collect())
    })
}

/// The local branches of the repository here, if there is one.
pub fn branches() -> Vec<CompletionCandidate> {
    let list = ["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"];
    let names = Command::new("git").args(list).output().map(|git| git.stdout).unwrap_or_default();
    String::from_utf8_lossy(&names).lines().map(|name| text::inline(name).into()).collect()
}

pub fn tasks_and_branches() -> Vec<CompletionCandidate> {
    tasks().into_iter().chain(branches()).collect()
}

pub fn harnesses() -> Vec<CompletionCandidate> {
    candidates(async |client| {
        let request = ListHarnessesRequest { environment: Some(Environment::current()) };
        let harnesses = client.list_harnesses(request).await?.into_inner().harnesses;
        let installed = harnesses.into_iter().filter(|harness| !harness.path.is_empty());
        Ok(installed.map(|harness| (harness.name, harness.path)).collect())
    })
}

/// The values of a session option: those of the harness that the command line names, else of all.
pub fn offered(key: &str) -> Vec<CompletionCandidate> {
    let words: Vec<_> = std::env::args().collect();
    candidates(async |client| {
        let mut harnesses =
            client.list_harnesses(ListHarnessesRequest::default()).await?.into_inner().harnesses;
        let tasks = client.list_tasks(ListTasksRequest::default()).await?.into_inner().tasks;
        let named = tasks.into_iter().filter(|task| words.contains(&task.name));
        let named: Vec<_> = named.map(|task| task.harness).chain(words.clone()).collect();
        if harnesses.iter().any(|harness| named.contains(&harness.name)) {
            harnesses.retain(|harness| named.contains(&harness.name));
        }
        let options = harnesses.into_iter().flat_map(|it| it.offer.unwrap_or_default().options);
        let values = options.filter(|option| option.key == key).flat_map(|it| it.alternatives);
        Ok(values.map(|it| (it.value, it.title)).collect())
    })
}

/// Names with a hint each. Pressing Tab starts no scheduler, since that would start queued turns.
fn candidates(
    list: impl AsyncFnOnce(&mut Client) -> Result<Vec<(String, String)>>,
) -> Vec<CompletionCandidate> {
    let names = block_on(async {
        let channel = client::running(&Home::find()?).await.context("no scheduler")?;
        list(&mut client::client(channel)).await
    });
    let candidate = |(name, hint): (String, String)| {
        CompletionCandidate::new(text::inline(&name)).help(Some(text::inline(&hint).into()))
    };
    names.unwrap_or_default().into_iter().map(candidate).collect()
}
