//! Shell scripts in a scratch home: a person's own commands, and stand-ins for programs.

use std::fs;
use std::path::Path;

use super::{Home, Running};

impl Home {
    /// The standard output, trimmed, of a script that runs in the project and must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.sh_in(&self.project, script)
    }

    #[track_caller]
    pub fn sh_in(&self, folder: impl AsRef<Path>, script: &str) -> String {
        let mut shell = self.program(self.bin.join("sh"));
        let output = Running::start(shell.args(["-ec", script]).current_dir(folder)).finish();
        output.exits(0).stdout.trim().to_owned()
    }

    /// Puts a script on `PATH`, in place of any program of that name.
    pub fn stand_in(&self, name: &str, script: &str) {
        let source = self.root.join("stand-in");
        fs::write(&source, format!("#!/bin/sh\n{script}\n")).expect("a writable scratch home");
        // A file that this process had open for writing may be busy while another thread forks.
        self.sh_in(
            &self.root,
            &format!("rm -f bin/{name}; cp stand-in bin/{name}; chmod +x bin/{name}"),
        );
    }
}
