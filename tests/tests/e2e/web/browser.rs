//! A Chromium page, driven through `driver.mjs`. Selectors are CSS, and text matches in part.
//!
//! Every action waits until it can be done, and fails if the page has thrown an error, opened a
//! dialog or breached its content security policy.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::symlink;
use std::process::{Child, ChildStdout, Stdio};

use lanes_tests::home::Home;
use lanes_tests::real::Tools;
use serde_json::{Value, json};

pub const DRIVER: &str = include_str!("driver.mjs");

/// Dropping it closes the browser. The next one for the same home has the same profile.
pub struct Browser {
    driver: Child,
    answers: BufReader<ChildStdout>,
}

impl Browser {
    #[track_caller]
    pub fn open(home: &Home, url: &str) -> Self {
        let (tools, folder) = (Tools::locate(), home.root().join("browser"));
        if fs::create_dir(&folder).is_ok() {
            symlink(tools.playwright().unwrap(), folder.join("node_modules")).unwrap();
            fs::write(folder.join("driver.mjs"), DRIVER).unwrap();
        }
        let mut node = home.program(tools.node().unwrap());
        node.arg(folder.join("driver.mjs"))
            .arg(tools.chromium().unwrap())
            .arg(folder.join("profile"));
        // Distributions start Chromium through a shell script.
        node.env("PATH", "/usr/bin:/bin").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut driver = node.spawn().unwrap();
        let answers = BufReader::new(driver.stdout.take().unwrap());
        let mut browser = Self { driver, answers };
        browser.act(&["open", url]);
        browser
    }

    /// Any action of `driver.mjs`.
    #[track_caller]
    pub fn act(&mut self, words: &[&str]) -> Value {
        writeln!(self.driver.stdin.as_ref().unwrap(), "{}", json!(words)).unwrap();
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        let mut answer: Value = serde_json::from_str(&line).expect("an answer from the driver");
        if let Some(error) = answer["error"].as_str() {
            panic!("{words:?}: {error}");
        }
        answer["ok"].take()
    }

    #[track_caller]
    pub fn see(&mut self, selector: &str, text: &str) {
        self.act(&["see", selector, text]);
    }

    /// Waits until the page no longer shows this.
    #[track_caller]
    pub fn miss(&mut self, selector: &str, text: &str) {
        self.act(&["miss", selector, text]);
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str, text: &str) {
        self.act(&["click", selector, text]);
    }

    #[track_caller]
    pub fn fill(&mut self, label: &str, text: &str) {
        self.act(&["fill", label, text]);
    }

    #[track_caller]
    pub fn evaluate(&mut self, expression: &str) -> Value {
        self.act(&["evaluate", expression])
    }

    /// The addresses that the page has asked for since the last call.
    pub fn requests(&mut self) -> Vec<String> {
        serde_json::from_value(self.act(&["requests"])).unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // `wait` closes the driver's input, upon which it closes the browser.
        let _ = self.driver.wait();
    }
}
