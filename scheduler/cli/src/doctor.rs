//! `doctor`: checks the set-up, and says how to mend what is wrong.

mod disk;

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use console::Style;
use lanes_client::{Client, text};
use lanes_proto::v1::{GetStatusRequest, SchedulerStatus};
use lanes_setup::config::Config;
use lanes_setup::harness::Harness;
use lanes_setup::programs;
use serde::Serialize;
use serde_json::json;

use super::context::Context;
use super::exit::Exit;
use super::output;
use super::service::{LINGER_ADVICE, Supervisor, lingers};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const REINSTALL: &str =
    "install `lanes`, `lanes-scheduler` and `lane-worker` from one release, in one folder";
const PATIENCE: Duration = Duration::from_secs(10);

/// Check the config, the socket, the programs, harnesses, lingering, and the disk with what fills it
///
/// Exits with 1 if a check fails, and with 0 if there are only warnings.
#[derive(Args)]
pub struct Doctor {}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    level: Level,
    detail: String,
    fix: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Warning,
    Failure,
}

impl Level {
    fn of(self, check: &'static str, detail: impl Into<String>, fix: impl Into<String>) -> Finding {
        Finding { check, level: self, detail: detail.into(), fix: fix.into() }
    }
}

fn fine(check: &'static str, detail: impl Into<String>) -> Finding {
    Level::Ok.of(check, detail, "")
}

impl Doctor {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let config = Config::load(&cx.home.config);
        let status = ask_scheduler(cx).await;
        let mut findings = vec![check_config(&cx.home.config, &config), check_socket(cx, &status)];
        let status = status.ok();
        findings.push(check_versions(status.as_ref()));
        findings.extend(status.as_ref().map(check_lanes));
        if let Ok(config) = &config {
            findings.extend(check_harnesses(config));
            findings.extend(config.notify.first().map(|program| check_notify(program)));
        }
        findings.extend([check_git(), check_service(status.as_ref())]);
        findings.extend(check_lingering());
        findings.push(disk::check_room(&cx.home.state, status.as_ref()));
        findings.extend(disk::check_use(&cx.home, status.map(|_| &mut cx.scheduler)).await);
        match cx.json {
            true => output::json(&json!(findings)),
            false => findings.iter().for_each(print),
        }
        let failed = findings.iter().any(|finding| finding.level == Level::Failure);
        Ok(if failed { Exit::Failed } else { Exit::Done })
    }
}

fn print(Finding { check, level, detail, fix }: &Finding) {
    let mark = match level {
        Level::Ok => Style::new().green().apply_to("ok  "),
        Level::Warning => Style::new().yellow().apply_to("warn"),
        Level::Failure => Style::new().red().apply_to("FAIL"),
    };
    output::line(format!("{mark}  {check:<11}  {}", text::inline(detail)));
    output::line(text::indent(&text::clean(fix), &" ".repeat(19)));
}

/// Starting one, as any command would, is the surest test of the state folder and the database.
async fn ask_scheduler(cx: &mut Context) -> Result<SchedulerStatus> {
    let call = cx.scheduler.call(Client::get_status, GetStatusRequest::default());
    let answer = tokio::time::timeout(PATIENCE, call).await.ok();
    answer.context("the scheduler does not answer; if you kill it, running turns go on")?
}

fn check_config(path: &Path, config: &Result<Config>) -> Finding {
    match config {
        Ok(_) if path.exists() => fine("config", path.to_string_lossy()),
        Ok(_) => fine("config", format!("the defaults; there is no {}", path.display())),
        Err(error) => Level::Failure.of(
            "config",
            format!("{error:#}"),
            "correct the file, or move it away to use the defaults",
        ),
    }
}

fn check_socket(cx: &Context, status: &Result<SchedulerStatus>) -> Finding {
    match status {
        Ok(status) => fine("socket", format!("{}, served by pid {}", status.socket, status.pid)),
        Err(error) => Level::Failure.of(
            "socket",
            format!("{error:#}"),
            format!("mend that; the scheduler's log is {}", cx.home.log().display()),
        ),
    }
}

fn check_versions(status: Option<&SchedulerStatus>) -> Finding {
    for program in [programs::client(), programs::scheduler(), programs::worker()] {
        let name = program.file_name().unwrap_or_default().display();
        let fault = match version(&program) {
            Ok(version) if version == VERSION => continue,
            Ok(version) => format!("this command is {VERSION}, and {name} {version}"),
            Err(error) => format!("{error:#}"),
        };
        return Level::Failure.of("versions", fault, REINSTALL);
    }
    match status {
        Some(status) if status.version != VERSION => Level::Warning.of(
            "versions",
            format!("lanes is {VERSION}, and the running scheduler {}", status.version),
            "`lanes restart` replaces it, and running turns go on",
        ),
        _ => fine("versions", format!("lanes, lanes-scheduler and lane-worker {VERSION}")),
    }
}

/// The running scheduler may have been started from another folder than this command's.
fn check_lanes(status: &SchedulerStatus) -> Finding {
    match status.start_error.as_str() {
        "" => fine("lanes", "the running scheduler can start them"),
        error => Level::Failure.of(
            "lanes",
            error,
            format!("{REINSTALL}. If they have moved, `lanes shutdown` lets the next command start the scheduler from their new place"),
        ),
    }
}

fn version(program: &Path) -> Result<String> {
    let shown = program.display();
    let output = Command::new(program).arg("--version").output();
    let output = output.with_context(|| format!("cannot run {shown}"))?;
    ensure!(output.status.success(), "`{shown} --version` ended with {}", output.status);
    let said = String::from_utf8_lossy(&output.stdout);
    let version = said.split_whitespace().find(|word| word.starts_with(char::is_numeric));
    Ok(version.with_context(|| format!("{shown} tells no version"))?.to_owned())
}

/// Every agent that is installed or that the config names, as this shell finds it.
fn check_harnesses(config: &Config) -> Vec<Finding> {
    let here = Path::new(".");
    let check = |harness: &Harness| {
        let Harness { name, command, install, table, .. } = harness;
        let level = match harness.find(None, here) {
            Some(path) => return Some(fine("harness", format!("{name} is {}", path.display()))),
            None if config.default_harness.as_ref() == Some(name) => Level::Failure,
            None => table.as_ref().map(|_| Level::Warning)?,
        };
        let fix = if install.is_empty() { "install it, or correct its `command`" } else { install };
        Some(level.of(
            "harness",
            format!("{name} needs `{}`, which is not on PATH", command[0]),
            fix,
        ))
    };
    let agents = config.harnesses.values().filter(|harness| !harness.runs_commands);
    let mut findings: Vec<_> = agents.filter_map(check).collect();
    if let Err(refusal) = config.default_harness(None, here) {
        findings.push(Level::Warning.of(
            "harness",
            "`lanes run` has no default",
            refusal.to_string(),
        ));
    }
    findings
}

fn check_notify(program: &str) -> Finding {
    match which::which_in(program, std::env::var_os("PATH"), "/") {
        Ok(path) => fine("notify", path.to_string_lossy()),
        Err(_) => Level::Failure.of(
            "notify",
            format!("cannot find `{program}`"),
            "no shell reads `notify`: give an absolute path, and each argument as its own string",
        ),
    }
}

fn check_git() -> Finding {
    match version(Path::new("git")) {
        Ok(version) => fine("git", version),
        Err(error) => Level::Warning.of(
            "git",
            format!("{error:#}"),
            "install git, which `diff` and --worktree need",
        ),
    }
}

fn check_service(status: Option<&SchedulerStatus>) -> Finding {
    let installed = Supervisor::NATIVE.path().ok().filter(|path| path.exists());
    match (status.is_some_and(|status| !status.on_demand), installed) {
        (true, _) => fine("service", "`lanes serve` runs the scheduler"),
        (false, None) => fine(
            "service",
            "none: after a crash or a reboot, queued turns wait for your next command. `lanes service install` changes that",
        ),
        (false, Some(path)) => Level::Warning.of(
            "service",
            format!("{} is installed, and is not what serves this socket", path.display()),
            "`lanes service install` starts it again",
        ),
    }
}

/// Only systemd ends a user's processes at logout.
fn check_lingering() -> Option<Finding> {
    Path::new("/run/systemd/system").exists().then(|| match lingers() {
        true => fine("lingering", "on"),
        false => Level::Warning.of("lingering", "off", LINGER_ADVICE),
    })
}
