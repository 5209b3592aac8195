//! `cargo xtask upgrade`

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use lanes_tests::agent::Event;
use lanes_tests::cargo;
use lanes_tests::home::{BINARIES, Home, Installation, Setup};

/// The commit of the last release.
const RELEASE: &str = "7afdf8d";

const RUNNING: &str = "say before; note running; gate go; say ' and after'";
const QUEUED: &str = "print env DATABASE";
const ASKING: &str = "ask deploy";
const WAITING: &str = "print env REGION";

/// Install this build over the last release while that has work in hand. Linux only
#[derive(clap::Args)]
pub struct Upgrade {
    /// Take the earlier programs from this folder instead of building them
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
}

impl Upgrade {
    pub fn run(self) -> Result<()> {
        let earlier = match self.from {
            Some(folder) => folder,
            None => build_the_release()?,
        };
        let installation = Installation::of(&earlier, &BINARIES)?;
        let binaries = Some(installation.path().to_owned());
        let home = Home::with(Setup { binaries, lanes: Some(2), ..Setup::default() });

        home.run_with("DATABASE=staging", &["run", "-d", "-n", "work", RUNNING]).exits(0);
        home.until_noted("running");
        home.run_with("DATABASE=prod", &["send", "-d", "work", QUEUED]).exits(0);
        home.start("asks", ASKING);
        let approval = home.until_approval("asks");
        home.run_with("REGION=north", &["run", "-d", "-n", "waits", WAITING]).exits(0);
        let follower = home.spawn(&["attach", "work"]);
        follower.until_printed("before");
        let worker = home.worker_pid("work");
        println!("With {}: a turn runs, one asks, and two are queued.", earlier.display());

        installation.install(&BINARIES)?;
        home.ok(&["restart"]);
        let is_new = installation.is_current("lanes-scheduler", home.scheduler_pid())?;
        ensure!(is_new, "the scheduler still runs the earlier program");
        ensure!(home.worker_pid("work") == worker, "the running turn lost its worker");
        ensure!(!installation.is_current("lane-worker", worker)?, "the two builds are the same");
        println!("This build is installed, and after `lanes restart` its scheduler serves.");

        home.ok(&["approve", "asks", &approval]);
        home.open_gate("go");
        home.ok(&["wait", "work", "asks", "waits"]);
        let followed = follower.finish().exits(0).stdout;
        ensure!(followed.matches("before").count() == 1, "`lanes attach` printed {followed:?}");
        judge(&home)?;
        home.ok(&["shutdown"]);
        home.until("every process to end", || home.processes().is_empty());
        println!("Each turn completed once, in its session and environment. No process is left.");
        Ok(())
    }
}

/// By what Lanes says, and by the agents' own ledger.
fn judge(home: &Home) -> Result<()> {
    for (task, turn, expected) in [
        ("work", "1", "before and after"),
        ("work", "2", "prod"),
        ("asks", "1", "deploy: allow_once"),
        ("waits", "1", "north"),
    ] {
        let said = home.ok(&["result", task, "--turn", turn]);
        ensure!(said == expected, "turn {turn} of {task} said {said:?}, not {expected:?}");
    }
    let ledger = home.ledger();
    for prompt in [RUNNING, QUEUED, ASKING, WAITING] {
        let times = ledger.count(&Event::Prompt { text: prompt.into() });
        ensure!(times == 1, "`{prompt}` reached an agent {times} times");
    }
    let session = |prompt| ledger.delivery(prompt).map(|delivery| &delivery.session);
    ensure!(session(RUNNING) == session(QUEUED), "the queued turn ran in another session");
    ensure!(ledger.overlaps().is_empty(), "a session was used twice at once");
    Ok(())
}

/// Builds it from the repository's history, once, and gives the folder of its programs.
fn build_the_release() -> Result<PathBuf> {
    let folder = cargo::target_folder()?.join("upgrade").join(RELEASE);
    let programs = folder.join("bin");
    if programs.exists() {
        return Ok(programs);
    }
    let source = folder.join("source");
    fs::create_dir_all(&source)?;
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("");
    let archive = source.join("source.tar");
    succeed(
        Command::new("git").args(["archive", RELEASE, "-o"]).arg(&archive).current_dir(repository),
    )
    .with_context(|| format!("this clone lacks commit {RELEASE}; fetch it, or pass --from"))?;
    succeed(Command::new("tar").arg("-xf").arg(archive).current_dir(&source))?;
    let mut build = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    build.args(["build", "--locked", "--bin", "lanes", "--bin", "lane-worker"]);
    succeed(build.args(["--target-dir", "target"]).current_dir(&source))?;

    // The gigabytes of the build go, and only a finished folder gets the name.
    let staged = folder.join("staged");
    fs::create_dir_all(&staged)?;
    for program in ["lanes", "lane-worker"] {
        fs::copy(source.join("target/debug").join(program), staged.join(program))?;
    }
    fs::rename(staged, &programs)?;
    fs::remove_dir_all(source)?;
    Ok(programs)
}

fn succeed(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(())
}
