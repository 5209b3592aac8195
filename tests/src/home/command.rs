//! A command whose output can be read while it runs.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::{Signal, poll, processes};

/// Dropping it kills the command.
pub struct Running {
    child: Child,
    line: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

#[derive(Debug)]
pub struct Output {
    /// The command's arguments.
    pub line: String,
    /// The exit code, or the negated number of the signal that ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().expect("a scratch file"));
        let handle = |file: &NamedTempFile| file.reopen().expect("an open scratch file");
        let line = format!("{:?}", command.get_args().collect::<Vec<_>>());
        let child = command.stdout(handle(&stdout)).stderr(handle(&stderr)).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        Self { child, line, stdout, stderr }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    #[track_caller]
    pub fn signal(&mut self, signal: Signal) {
        assert!(self.is_running(), "{} has already ended: {}", self.line, self.stderr());
        processes::signal(self.pid(), signal);
    }

    /// So far.
    pub fn stdout(&self) -> String {
        read(&self.stdout)
    }

    /// So far.
    pub fn stderr(&self) -> String {
        read(&self.stderr)
    }

    /// Waits until either stream holds the text.
    #[track_caller]
    pub fn until_printed(&self, text: &str) {
        let both = || self.stdout() + &self.stderr();
        let found = poll(|| both().contains(text).then_some(()));
        assert!(found.is_some(), "{} never printed {text:?}, only:\n{}", self.line, both());
    }

    #[track_caller]
    pub fn finish(mut self) -> Output {
        let status = poll(|| self.child.try_wait().expect("a child of this process"));
        let line = self.line.clone();
        let stdout = self.stdout();
        let stderr = self.stderr();
        let Some(status) = status else { panic!("{line} does not end:\n{stdout}{stderr}") };
        let code = status.code().or(status.signal().map(|signal| -signal)).unwrap_or(-1);
        Output { line, code, stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == code, "expected exit code {code}: {self:#?}");
        self
    }

    /// Asserts that standard error holds the text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected {text:?} on standard error: {self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("expected JSON ({error}): {self:#?}"),
        }
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).expect("a readable scratch file")).into_owned()
}
