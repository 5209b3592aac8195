//! How `baseline` and `worktree` run git.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::process::Command;

use lanes_setup::subprocess::{self, Bounds, Output};

/// The most that is read of a command's output, and so the longest patch.
pub const OUTPUT_LIMIT: usize = 32 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(600);

/// Enough for git to find its helpers and the person's settings, such as the files they ignore.
const INHERITED: [&str; 3] = ["HOME", "PATH", "XDG_CONFIG_HOME"];

/// No hook runs, no daemon starts, and a scratch index stays in one file.
const SETTINGS: [&str; 4] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.safecrlf=false",
];

/// The files whose edits git is told to overlook, by `assume-unchanged` or `skip-worktree`.
pub async fn overlooked(root: &str) -> Result<Vec<PathBuf>> {
    let listing = git(root, &["ls-files", "-z", "-v"]).bytes().await?;
    let entries = listing.split(|&byte| byte == 0).filter_map(|entry| entry.split_at_checked(2));
    let overlooked = entries.filter_map(|(tag, path)| {
        let path = Path::new(OsStr::from_bytes(path));
        // A sparse checkout marks what it leaves out in the same way.
        let is_there = || Path::new(root).join(path).symlink_metadata().is_ok();
        (tag == b"h " || (tag.eq_ignore_ascii_case(b"s ") && is_there())).then(|| path.to_owned())
    });
    Ok(overlooked.collect())
}

/// One git command in one checkout.
pub struct Git<'a> {
    root: &'a str,
    verb: &'a str,
    command: Command,
    input: Vec<u8>,
}

pub fn git<'a>(root: &'a str, args: &[&'a str]) -> Git<'a> {
    let mut command = Command::new("git");
    command.env_clear().envs(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?))));
    command.envs([("LC_ALL", "C"), ("GIT_OPTIONAL_LOCKS", "0"), ("GIT_TERMINAL_PROMPT", "0")]);
    // A checkout that has lost its `.git` must not be taken for part of one further up.
    command.envs(Path::new(root).parent().map(|parent| ("GIT_CEILING_DIRECTORIES", parent)));
    command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
    command.args(["-C", root]).args(args);
    Git { root, verb: args[0], command, input: Vec::new() }
}

impl Git<'_> {
    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// Gives paths on standard input, which has no limit on their number.
    pub fn paths(mut self, paths: &[PathBuf]) -> Self {
        self.input =
            paths.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect();
        self.args(["-z", "--stdin"])
    }

    pub fn index(mut self, path: &Path) -> Self {
        self.command.env("GIT_INDEX_FILE", path);
        self
    }

    /// Fails unless the exit code is one of `codes`.
    pub async fn expect(mut self, codes: &[i32]) -> Result<Output> {
        let bounds = Bounds { time: TIME_LIMIT, output: OUTPUT_LIMIT + 1 };
        let output = subprocess::run(&mut self.command, &self.input, bounds).await?;
        ensure!(
            output.status.code().is_some_and(|code| codes.contains(&code)),
            "`git {}` failed in {}: {}",
            self.verb,
            self.root,
            output.stderr
        );
        Ok(output)
    }

    pub async fn bytes(self) -> Result<Vec<u8>> {
        Ok(self.expect(&[0]).await?.stdout)
    }

    pub async fn text(self) -> Result<String> {
        Ok(line(&self.bytes().await?))
    }

    /// For a question that git answers "no" to with exit code 1.
    pub async fn answer(self) -> Result<Option<String>> {
        let output = self.expect(&[0, 1]).await?;
        Ok(output.status.success().then(|| line(&output.stdout)))
    }
}

fn line(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end_matches('\n').to_owned()
}
