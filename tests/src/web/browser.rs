//! A page in a browser, driven through `driver.mjs`. Selectors are CSS, and text matches in part.
//!
//! Every action waits until it can be done, and fails if the page has thrown an error, opened a
//! dialog or breached its content security policy.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::symlink;
use std::process::{Child, ChildStdout, Stdio};

use crate::home::Home;
use crate::real::Tools;
use serde_json::{Value, json};

pub const DRIVER: &str = include_str!("driver.mjs");

/// Dropping it closes the browser. The next one for the same home has the same profile.
pub struct Browser {
    driver: Child,
    answers: BufReader<ChildStdout>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Device {
    /// Chromium.
    Laptop,
    /// Chromium, 360 pixels wide, where a click is a touch.
    Phone,
    /// Chromium, where a click is Tab until the element has the focus, and then Enter.
    Keyboard,
    Firefox,
}

impl Browser {
    #[track_caller]
    pub fn open(home: &Home, url: &str) -> Self {
        Self::on(Device::Laptop, home, url)
    }

    #[track_caller]
    pub fn on(device: Device, home: &Home, url: &str) -> Self {
        let (tools, folder) = (Tools::locate(), home.root().join("browser"));
        if fs::create_dir(&folder).is_ok() {
            symlink(tools.playwright().unwrap(), folder.join("node_modules")).unwrap();
            fs::write(folder.join("driver.mjs"), DRIVER).unwrap();
        }
        let mut node = home.program(tools.node().unwrap());
        let (name, program) = match device {
            Device::Laptop => ("laptop", tools.chromium()),
            Device::Phone => ("phone", tools.chromium()),
            Device::Keyboard => ("keyboard", tools.chromium()),
            Device::Firefox => ("firefox", tools.firefox()),
        };
        node.arg(folder.join("driver.mjs")).arg(name).arg(program.unwrap()).arg(folder.join(name));
        // Distributions start a browser through a shell script.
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

    /// Waits until a JavaScript expression is true.
    #[track_caller]
    pub fn until(&mut self, expression: &str) {
        self.act(&["until", expression]);
    }

    /// Waits until all of this is on the screen with no scrolling, and nothing covers it.
    #[track_caller]
    pub fn see_on_screen(&mut self, selector: &str, text: &str) {
        self.act(&["seeOnScreen", selector, text]);
    }

    #[track_caller]
    pub fn press(&mut self, key: &str) {
        self.act(&["press", key]);
    }

    /// Opens a task from the list, which a phone must first go back to.
    #[track_caller]
    pub fn open_task(&mut self, name: &str) {
        if self.evaluate("document.getElementById('list').checkVisibility()") == false {
            self.click(".back, .brand", "");
        }
        self.click(&format!("#list a:has(.name:text-is('{name}'))"), "");
        self.see(".task-head h1", name);
    }

    /// Presses one of the buttons in the open task's menu.
    #[track_caller]
    pub fn more(&mut self, label: &str) {
        self.click(".actions > button", "More");
        self.click("#more button", label);
    }

    /// The text of each element that is drawn.
    #[track_caller]
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        serde_json::from_value(self.act(&["texts", selector])).unwrap()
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
