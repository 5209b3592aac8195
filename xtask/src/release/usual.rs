//! Which functions ordinary use runs, as callgrind sees it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use lanes_tests::cargo::PROGRAMS;
use lanes_tests::home::{Home, Running, Setup};

/// From the plainest up. Each has a scheduler of its own, and says whether its project is a git
/// checkout. A `|` parts the words of a command.
const DAYS: [(bool, &[&str]); 3] = [
    (false, &["run|-n|a|say hello", "run|-n|b|say hello", "send|a|say again", "show|a", "ls"]),
    (
        true,
        &[
            "run|-d|-n|a|think so; sh 'echo 1 >one'; usage 10 100 cost=0.1; say done",
            "wait|a",
            "show|a",
            "result|a",
            "diff|a",
            "status",
            "ls",
        ],
    ),
    (
        true,
        &[
            "run|-n|a|--worktree|--check|test -e two|sh 'echo 2 >two'; say done",
            "run|-d|-n|b|hang",
            "interrupt|b",
            "log|a",
            "show|a|--json",
            "land|a",
            "ls|--grep|done",
            "rm|--force|a|b",
        ],
    ),
];
/// A day without git has this many more tasks, so that trees and pages split as they do in use.
const MORE_TASKS: usize = 14;
/// Long enough for what the programs do at rest: indexing, and a pulse.
const REST: Duration = Duration::from_secs(4);

/// For each of [`PROGRAMS`]: by the first day that ran them, and then by how many processes did.
pub fn functions(binaries: &Path) -> Result<[Vec<String>; 3]> {
    let mut ranks = [const { BTreeMap::<String, (usize, Reverse<u32>)>::new() }; 3];
    for (day, (has_git, commands)) in DAYS.into_iter().enumerate() {
        let profiles = tempfile::tempdir()?;
        play(binaries, has_git, commands, profiles.path())?;
        for file in fs::read_dir(profiles.path())? {
            let profile = fs::read_to_string(file?.path())?;
            let Some(program) = program_of(&profile) else { continue };
            let ran = profile.lines().filter_map(|line| line.strip_prefix("fn="));
            for name in ran.flat_map(symbols).collect::<BTreeSet<_>>() {
                let (_, uses) = ranks[program].entry(name).or_insert((day, Reverse(0)));
                uses.0 += 1;
            }
        }
    }
    ensure!(ranks.iter().all(|it| !it.is_empty()), "callgrind did not see every program");
    Ok(ranks.map(|ranks| {
        let mut names: Vec<_> = ranks.keys().cloned().collect();
        names.sort_by_key(|name| ranks[name]);
        names
    }))
}

/// What stands for a function outside valgrind, which hides the widest vectors from glibc.
fn symbols(function: &str) -> Vec<String> {
    match function {
        "(below main)" => vec!["_start".into(), "__libc_start_main".into()],
        _ if function.starts_with("__") && function.contains("_avx") => {
            let plain = function.replace("_avx2", "_avx");
            ["_avx", "_avx2", "_avx512", "_evex"].map(|kind| plain.replace("_avx", kind)).into()
        }
        _ => vec![function.into()],
    }
}

fn program_of(profile: &str) -> Option<usize> {
    let command = profile.lines().find_map(|line| line.strip_prefix("cmd:"))?;
    let path = Path::new(command.split_whitespace().next()?);
    PROGRAMS.iter().position(|program| path.ends_with(program))
}

fn play(binaries: &Path, has_git: bool, commands: &[&str], profiles: &Path) -> Result<()> {
    let valgrind = which::which("valgrind").context("a release build needs valgrind")?;
    let config = "[timeouts]\npulse = '12s'".into();
    let (folder, lanes) = (Some(binaries.to_owned()), Some(16));
    let home = Home::with(Setup { binaries: folder, lanes, config, ..Setup::default() });
    if has_git {
        home.init_git();
    }
    let run = |words: &str| {
        let mut command = home.program(&valgrind);
        command.args(["--tool=callgrind", "--demangle=no", "--compress-strings=no", "--vgdb=no"]);
        command.args(["--separate-recs=1", "--log-file=/dev/null", "--trace-children=yes"]);
        command.arg("--trace-children-skip=*/git,*/sh,*/scripted-agent");
        command.arg(format!("--callgrind-out-file={}/%p", profiles.display()));
        command.arg(binaries.join("lanes")).args(words.split('|'));
        Running::start(&mut command).finish().exits(0);
    };
    commands.iter().for_each(|words| run(words));
    for _ in (0..MORE_TASKS).filter(|_| !has_git) {
        home.ok(&["run", "say hello"]);
    }
    sleep(REST);
    run("shutdown");
    home.until("the profiles to be written", || home.processes().is_empty());
    Ok(())
}
