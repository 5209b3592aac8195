//! What a person waits for when the work is large: a long result, a long queue, a big checkout.

use std::fs;
use std::io::{self, Read};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use lanes_tests::home::Home;

use super::Plan;
use super::contender::{self, NO_OP};
use super::driver::Driver;
use super::gauge::{self, lasting, median, sample, time};
use super::targets::{self, Target, row};

pub async fn run(plan: &Plan) -> Result<()> {
    targets::heading("Floor");
    result(plan)?;
    listing(plan).await?;
    worktree(plan)?;
    println!();
    Ok(())
}

fn result(plan: &Plan) -> Result<()> {
    const CHUNK: usize = 1000;
    let home = contender::home(&plan.binaries, 1);
    let bytes = plan.size(32_000) * CHUNK;
    home.start("long", &format!("flood {} size={CHUNK}", bytes / CHUNK));
    home.ok(&["wait", "long"]);
    let work = format!("`result` of a {} MB turn", bytes / 1_000_000);
    let id = home.show("long")["id"].as_str().context("no id")?.to_owned();
    let mut cat = home.program(home.bin.join("sh"));
    cat.args(["-c", "cat \"$0\"/*"]).arg(home.paths.task(&id).turn(1));
    let mut command = home.command(&["result", "long"]);
    let piped = |command: &mut std::process::Command| {
        lasting(|| {
            let mut child = command.stdout(Stdio::piped()).spawn()?;
            let read = io::copy(&mut child.stdout.take().context("no pipe")?, &mut io::sink())?;
            ensure!(child.wait()?.success() && read >= bytes as u64, "only {read} bytes came");
            Ok(())
        })
    };
    let [ours, floor] = gauge::in_turns(9, [&mut || piped(&mut command), &mut || piped(&mut cat)])?;
    row(&work, "ms", ours, Some(floor), Some(Target("300 ms", 300.0)));

    // With the end of its output unread, the command is still there to be measured.
    let mut child = command.spawn()?;
    let mut output = child.stdout.take().context("no pipe")?;
    io::copy(&mut output.by_ref().take(bytes as u64 - 200_000), &mut io::sink())?;
    let client = gauge::peak(child.id());
    io::copy(&mut output, &mut io::sink())?;
    ensure!(child.wait()?.success() && client > 0.0, "the command was not measured");
    // The index has then read the turn too.
    home.ok(&["ls", "--grep", "nothing"]);
    for (side, peak) in [("client", client), ("scheduler", gauge::peak(home.scheduler_pid()))] {
        row(
            &format!("its peak memory in the {side}"),
            "MB",
            peak,
            None,
            Some(Target("50 MB", 50.0)),
        );
    }
    Ok(())
}

async fn listing(plan: &Plan) -> Result<()> {
    let home = contender::home(&plan.binaries, 4);
    let mut driver = Driver::new(&home).await;
    let turns = plan.size(10_000);
    for task in 0..turns {
        driver
            .submit(&format!("t{task}"), if task < 4 { "gate go; say ok" } else { NO_OP })
            .await?;
    }
    home.open_gate("go");
    let work = format!("`ls` while {turns} turns drain, each of a task of its own");
    let mut times = (0..19).map(|_| time(home.command(&["ls"]))).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    let slowest = times[times.len() - 1];
    row(&work, "ms", median(times), None, Some(Target("100 ms", 100.0)));
    row("the slowest of 19", "ms", slowest, None, None);
    let all = sample(5, |_| time(home.command(&["ls", "--all"])))?;
    row("`ls --all`, with a row for each", "ms", all, None, None);
    let left = home.json(&["status"])["queued_turns"].as_u64().unwrap_or(0) as usize;
    ensure!(plan.brief || (turns / 2..turns - 20).contains(&left), "{left} turns were left");
    Ok(())
}

/// Commits a project with files of a few hundred bytes, fifty to a folder.
pub fn make_checkout(home: &Home, files: usize) -> Result<()> {
    for file in 0..files {
        let folder = home.project.join(format!("part-{}/module-{}", file / 2000, file / 50));
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("{file}.rs")), format!("fn f{file}() {{}}\n").repeat(30))?;
    }
    // A repack of git's own would run beside the measurements.
    home.sh("git config --global gc.auto 0; git config --global maintenance.auto false");
    home.init_git();
    home.sh("git repack -adq");
    Ok(())
}

fn worktree(plan: &Plan) -> Result<()> {
    let home = contender::home(&plan.binaries, 4);
    let files = plan.size(50_000);
    make_checkout(&home, files)?;
    // The repository's files are copied once, for its first task.
    home.ok(&["run", "-n", "first", NO_OP]);
    let git = |args: &[&str]| {
        let mut git = home.program(home.bin.join("git"));
        git.args(args);
        time(git)
    };
    let is_deleted =
        || fs::read_dir(home.paths.worktrees()).is_ok_and(|mut it| it.next().is_none());
    let make = || {
        let answered = time(home.command(&["run", "-d", "-n", "w", "--worktree", NO_OP]))?;
        let made = answered + time(home.command(&["path", "w"]))?;
        home.ok(&["wait", "w"]);
        anyhow::Ok([answered, made])
    };
    let remove = |flags: &[&str]| {
        // As for a person, the scheduler is done with what follows the turn's last snapshot.
        std::thread::sleep(std::time::Duration::from_millis(300));
        let answered = time(home.command(&[&["rm", "w"], flags].concat()))?;
        let rest = lasting(|| {
            while !is_deleted() {
                ensure!(home.paths.socket().exists(), "the scheduler has gone");
                std::thread::sleep(std::time::Duration::from_millis(2));
            }
            Ok(())
        });
        anyhow::Ok([answered, answered + rest?])
    };
    let gits = |flags: &[&str]| {
        let added = git(&["worktree", "add", "--detach", "../own"])?;
        anyhow::Ok([added, git(&[&["worktree", "remove", "../own"], flags].concat())?])
    };
    let mut rounds = Vec::new();
    for _ in 0..7 {
        let [made, removed, plain] = [make()?, remove(&[])?, gits(&[])?];
        let [_, forced, with_force] = [make()?, remove(&["--force"])?, gits(&["--force"])?];
        rounds.push([made, removed, forced, plain, with_force, [git(&["status"])?; 2]]);
    }
    let middle =
        |what: usize| [0, 1].map(|it| median(rounds.iter().map(|all| all[what][it]).collect()));
    let [made, removed, forced, [add, plain], [_, with_force], [status, _]] =
        std::array::from_fn(middle);
    let commands = [
        ("run -d --worktree", made, add, None),
        ("rm --force", forced, with_force, None),
        ("rm", removed, plain, Some(status)),
    ];
    for (command, [answered, done], floor, look) in commands {
        let work = format!("`{command}` on {files} files returns");
        row(&work, "ms", answered, look, Some(Target("50 ms", 50.0)));
        row("its work is done", "ms", done, Some(floor), Some(Target("git's own", floor)));
    }
    Ok(())
}
