//! `service`: putting the scheduler under the system's supervisor, and taking it out.

mod definition;

use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context as _, Result, anyhow, ensure};
use clap::{Args, Subcommand, ValueEnum};
use etcetera::BaseStrategy;
use lanes_client as client;
use lanes_client::text;
use lanes_setup::config::Config;
use lanes_setup::home::Home;
use lanes_setup::programs;
use nix::unistd::getuid;
use serde_json::json;

use self::definition::{LABEL, UNIT};
use super::context::Context;
use super::exit::Exit;
use super::output;
use super::status::{peek, until_gone};

pub const LINGER_ADVICE: &str = "`loginctl enable-linger` keeps Lanes running after you log out";

/// Run the scheduler under systemd or launchd, which starts it at login and after a crash
#[derive(Subcommand)]
pub enum Service {
    /// Write the service's file and start it; running turns go on
    ///
    /// The service gets this shell's PATH, locale, LANES_* and OTEL_* variables. Installing again
    /// updates those and the program's path, and keeps every other line of the file.
    Install {
        /// Only print the file
        #[arg(long)]
        print: bool,
        #[command(flatten)]
        choice: Choice,
    },
    /// Stop the service and delete its file; running turns go on
    Uninstall(Choice),
}

#[derive(Args)]
pub struct Choice {
    /// Whose service it is [default: this system's]
    #[arg(long, value_enum, default_value_t = Supervisor::NATIVE, hide_default_value = true)]
    supervisor: Supervisor,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Supervisor {
    Systemd,
    Launchd,
}

impl Service {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        ensure!(!cx.home.is_inside_lane(), "only a person can change the service, not an agent");
        match self {
            Self::Install { print, choice } => install(cx, choice.supervisor, print).await?,
            Self::Uninstall(choice) => uninstall(cx, choice.supervisor).await?,
        }
        Ok(Exit::Done)
    }
}

async fn install(cx: &mut Context, supervisor: Supervisor, print: bool) -> Result<()> {
    let path = supervisor.path()?;
    let program = programs::client();
    let program = program.to_str().context("the path of `lanes` is not UTF-8; move it")?;
    let written = supervisor.define(read(&path)?.as_deref(), program, &variables(&cx.home)?);
    let written = written.with_context(|| format!("cannot write {}", path.display()))?;
    if print {
        match cx.json {
            true => output::json(&json!({ "path": path.to_string_lossy(), "text": written })),
            false => output::line(written),
        }
        return Ok(());
    }
    // The service would fail on these where nobody is looking.
    Config::load(&cx.home.config)?;
    cx.home.prepare()?;
    supervisor.check().context(
        "cannot reach the supervisor, so nothing was installed; any other can run `lanes serve`",
    )?;
    write(&path, &written).with_context(|| format!("cannot write {}", path.display()))?;
    supervisor.start(&path, &cx.home).await?;
    report(cx, &path, "Installed and started", true);
    if supervisor == Supervisor::Systemd && !lingers() {
        output::remark(format!("{LINGER_ADVICE}."));
    }
    Ok(())
}

async fn uninstall(cx: &mut Context, supervisor: Supervisor) -> Result<()> {
    let path = supervisor.path()?;
    let Some(installed) = read(&path)? else {
        report(cx, &path, "There is no service at", false);
        return Ok(());
    };
    supervisor.check_home(&installed, &variables(&cx.home)?)?;
    let was_serving = supervisor.stop(&cx.home).await?;
    fs::remove_file(&path).with_context(|| format!("cannot delete {}", path.display()))?;
    if supervisor == Supervisor::Systemd {
        systemctl(&["daemon-reload"])?;
    }
    if was_serving {
        // Running turns need a watchdog, and queued ones someone to start them.
        cx.scheduler.client().await?;
    }
    report(cx, &path, "Removed", false);
    Ok(())
}

fn report(cx: &Context, path: &Path, deed: &str, installed: bool) {
    let path = path.to_string_lossy();
    match cx.json {
        true => output::json(&json!({ "path": path, "installed": installed })),
        false => output::line(format!("{deed} {}", text::inline(&path))),
    }
}

/// The same few that a scheduler started by a command gets.
fn variables(home: &Home) -> Result<BTreeMap<String, String>> {
    let mut variables = BTreeMap::new();
    for (name, value) in env::vars_os().filter(|(name, _)| client::is_kept(name)) {
        let value = match name.to_str() {
            Some("LANES_HOME") if !value.is_empty() => home.state.clone().into(),
            _ => value,
        };
        let (name, value) = (name.to_string_lossy().into_owned(), value.into_string());
        let value = value.map_err(|_| anyhow!("{name} is not UTF-8; unset it and try again"))?;
        variables.insert(name, value);
    }
    Ok(variables)
}

fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        text => text.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Whole or not at all, and owner-only: an `OTEL_*` variable may hold a key.
fn write(path: &Path, text: &str) -> Result<()> {
    let folder = path.parent().context("it is in no folder")?;
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    Ok(file.persist(path).map(drop)?)
}

/// Whether systemd keeps this user's services when they are not logged in.
pub fn lingers() -> bool {
    // The archive's `lanes` is linked statically, and cannot load what knows a directory's users.
    let Ok(id) = Command::new("id").arg("-un").output() else { return false };
    let user = String::from_utf8_lossy(&id.stdout);
    Path::new("/var/lib/systemd/linger").join(user.trim()).is_file()
}

impl Supervisor {
    pub const NATIVE: Self = if cfg!(target_os = "macos") { Self::Launchd } else { Self::Systemd };

    pub fn path(self) -> Result<PathBuf> {
        let xdg = etcetera::base_strategy::Xdg::new().context("cannot find your home folder")?;
        Ok(match self {
            Self::Systemd => xdg.config_dir().join("systemd/user").join(UNIT),
            Self::Launchd => xdg.home_dir().join(format!("Library/LaunchAgents/{LABEL}.plist")),
        })
    }

    fn check(self) -> Result<()> {
        match self {
            Self::Systemd => systemctl(&["daemon-reload"]),
            Self::Launchd => run("launchctl", &["print", &domain()]),
        }
    }

    /// Starts the service, or starts it anew, with a signal that spares the lanes.
    async fn start(self, path: &Path, home: &Home) -> Result<()> {
        match self {
            Self::Systemd => {
                systemctl(&["daemon-reload"])?;
                systemctl(&["enable", UNIT])?;
                systemctl(&["restart", UNIT])
            }
            Self::Launchd => {
                self.stop(home).await?;
                run("launchctl", &["bootstrap", &domain(), &path.to_string_lossy()])
            }
        }
    }

    /// Stops the service but not the lanes. Returns whether it was serving.
    async fn stop(self, home: &Home) -> Result<bool> {
        let serving = peek(home).await.filter(|status| !status.on_demand);
        // Either fails if the service is not running.
        let signalled = match self {
            Self::Systemd => {
                systemctl(&["disable", UNIT])?;
                systemctl(&["is-active", UNIT])
                    .and_then(|()| systemctl(&["kill", "--kill-who=main", "--signal=TERM", UNIT]))
            }
            Self::Launchd => run("launchctl", &["bootout", &format!("{}/{LABEL}", domain())]),
        };
        let Some(old) = serving.filter(|_| signalled.is_ok()) else { return Ok(false) };
        until_gone(home, &old).await.map(|()| true)
    }
}

fn domain() -> String {
    format!("gui/{}", getuid())
}

fn systemctl(args: &[&str]) -> Result<()> {
    run("systemctl", &[&["--user"], args].concat())
}

fn run(program: &str, args: &[&str]) -> Result<()> {
    let line = format!("`{program} {}`", args.join(" "));
    let output = Command::new(program).args(args).output();
    let output = output.with_context(|| format!("cannot run {line}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{line} failed: {}", complaint.trim());
    Ok(())
}
