//! Writes `docs/reference/commands.md` from the definitions of the commands.

use clap::{Arg, Command, CommandFactory};

const HEAD: &str = "\
# Commands

<!-- Generated from scheduler/cli. Renew with: UPDATE_EXPECT=1 cargo test --workspace --lib is_current -->

`TASK` is a name, an id or a unique id prefix of four or more characters. Every command takes `--json`, and `--help`, which
adds examples. [The command line](cli.md) has exit codes, JSON and what the commands share.
";

#[test]
fn the_reference_is_current() {
    let mut lanes = crate::Cli::command().disable_help_subcommand(true);
    lanes.build();
    let run = lanes.find_subcommand("run").unwrap();
    let mut page = HEAD.to_owned();
    for (job, names) in super::JOBS {
        page += &format!("\n## {job}\n");
        for name in names {
            page += &section(name, lanes.find_subcommand(name).unwrap(), run);
        }
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/commands.md");
    expect_test::expect_file![path].assert_eq(&page);
}

fn section(name: &str, verb: &Command, run: &Command) -> String {
    if verb.has_subcommands() {
        let inner = verb.get_subcommands().filter(|inner| inner.get_name() != "help");
        return inner.map(|it| section(&format!("{name} {}", it.get_name()), it, run)).collect();
    }
    let is_own = |arg: &&Arg| !arg.is_hide_set() && !arg.is_global_set() && arg.get_id() != "help";
    let (words, flags): (Vec<_>, Vec<_>) =
        verb.get_arguments().filter(is_own).partition(|arg| arg.is_positional());
    let usage: String = words.iter().map(|word| format!(" {}", plain(word))).collect();
    let about = verb.get_long_about().or(verb.get_about()).unwrap().to_string();
    let about = about.replacen("\n\n", ". ", 1);
    let mut text = format!("\n### `{name}{usage}`\n\n{}.\n", about.trim_end_matches('.'));

    let is_of_run =
        |flag: &&Arg| name != "run" && run.get_arguments().any(|it| item(it) == item(flag));
    let (of_run, flags): (Vec<_>, Vec<_>) = flags.into_iter().partition(is_of_run);
    let needs_telling = |word: &&Arg| {
        let is_task = word.get_value_names().is_some_and(|names| names[0] == "TASK");
        !is_task && !is_of_run(word) && !meaning(word).is_empty()
    };
    let list: String = words.into_iter().filter(needs_telling).chain(flags).map(item).collect();
    let of_run = Vec::from_iter(of_run.iter().map(|it| format!("`--{}`", it.get_long().unwrap())));
    if !list.is_empty() || !of_run.is_empty() {
        text += &format!("\n{list}");
    }
    if !of_run.is_empty() {
        text += &format!("- As for `run`: {}\n", of_run.join(", "));
    }
    text
}

/// `--turn N`, `TASK...` or `[ID]`.
fn plain(arg: &Arg) -> String {
    arg.to_string().replace(['<', '>'], "")
}

fn item(arg: &Arg) -> String {
    let short = arg.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
    format!("- `{short}{}`: {}\n", plain(arg), meaning(arg))
}

fn meaning(arg: &Arg) -> String {
    let mut parts = Vec::from_iter(arg.get_long_help().or(arg.get_help()).map(ToString::to_string));
    if arg.get_action().takes_values() {
        let defaults = arg.get_default_values().iter().filter(|_| !arg.is_hide_default_value_set());
        parts.extend(defaults.map(|value| format!("[default: {}]", value.display())));
        let values = arg.get_possible_values().into_iter().filter(|value| !value.is_hide_set());
        let values = Vec::from_iter(values.map(|value| match value.get_help() {
            Some(help) => format!("`{}`: {help}", value.get_name()),
            None => format!("`{}`", value.get_name()),
        }));
        parts.extend((!values.is_empty()).then(|| format!("({})", values.join(" / "))));
    }
    parts.join(" ")
}
