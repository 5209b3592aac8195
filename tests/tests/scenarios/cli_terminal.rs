//! Questions, asked on a real pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::{Arc, Mutex};
use std::thread;

use lanes_tests::home::{Home, Signal};
use nix::sys::termios::{LocalFlags, tcgetattr};

pub struct Terminal<'a> {
    home: &'a Home,
    child: Child,
    keyboard: File,
    printed: Arc<Mutex<Vec<u8>>>,
}

impl<'a> Terminal<'a> {
    pub fn run(home: &'a Home, args: &[&str]) -> Self {
        let pty = nix::pty::openpty(None, None).unwrap();
        let side = || pty.slave.try_clone().unwrap();
        let mut command = home.command(args);
        command.env("TERM", "xterm").stdin(side()).stdout(side()).stderr(side());
        let keyboard = File::from(pty.master);
        let printed = Arc::new(Mutex::new(Vec::new()));
        let (mut screen, sink) = (keyboard.try_clone().unwrap(), printed.clone());
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut buffer) {
                sink.lock().unwrap().extend(&buffer[..length]);
            }
        });
        Self { home, child: command.spawn().unwrap(), keyboard, printed }
    }

    /// Waits for the text, and takes all up to its end.
    pub fn expect(&self, text: &str) -> String {
        self.home.until_some(text, || {
            let mut printed = self.printed.lock().unwrap();
            let at = printed.windows(text.len()).position(|window| window == text.as_bytes());
            let taken: Vec<_> = printed.drain(..at? + text.len()).collect();
            Some(String::from_utf8_lossy(&taken).into_owned())
        })
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    pub fn exit_code(mut self) -> Option<i32> {
        self.home.until_some("the command to end", || self.child.try_wait().unwrap()).code()
    }
}

#[test]
fn an_approval_is_asked_until_the_answer_is_clear() {
    let home = Home::new();
    let mut terminal = Terminal::run(&home, &["run", "ask t title=Deploy"]);
    terminal.expect("Deploy");
    terminal.expect("Allow?");
    terminal.press("\n");
    terminal.expect("Allow?");
    terminal.press("y\n");
    terminal.expect("t: allow_once");
    assert_eq!(terminal.exit_code(), Some(0));
}

#[test]
fn what_was_typed_for_one_question_never_answers_the_next() {
    let home = Home::new();
    let script = "ask one title=First; ask two title=Second";
    let mut terminal = Terminal::run(&home, &["run", "-n", "a", script]);
    terminal.expect("[n]o:");
    terminal.press("yes");
    terminal.expect("yes");
    home.ok(&["deny", "a"]);
    terminal.expect("Second");
    terminal.expect("Allow?");
    terminal.press("\nn\n");
    terminal.expect("two: reject_once");
    assert_eq!(terminal.exit_code(), Some(0));
}

#[test]
fn a_held_checkout_offers_a_choice() {
    let home = Home::new();
    home.init_git();
    home.start("holder", "hang");
    home.until_state("holder", "running");
    let mut terminal = Terminal::run(&home, &["run", "-n", "beside", "say Hi"]);
    terminal.expect("holder");
    terminal.expect("[w]orktree");
    terminal.press("s\n");
    assert_eq!(terminal.exit_code(), Some(0));
    assert_eq!(home.show("beside")["checkout"], "shared");

    home.spawn(&["run", "say Hi"]).until_printed("--worktree");
}

#[test]
fn a_probe_that_is_declined_starts_no_agent() {
    let home = Home::new();
    let mut terminal = Terminal::run(&home, &["harness", "probe"]);
    terminal.expect("short prompts");
    terminal.expect("Go ahead?");
    terminal.press("n\n");
    assert_eq!(terminal.exit_code(), Some(1));
    assert!(home.ledger().pids().is_empty());
}

#[test]
fn a_signal_at_a_secrets_prompt_gives_the_echo_back() {
    let home = Home::new();
    home.start("a", "question token secret");
    home.until_approval("a");
    for (signal, code) in
        [(Signal::SIGTERM, None), (Signal::SIGHUP, None), (Signal::SIGINT, Some(130))]
    {
        let terminal = Terminal::run(&home, &["answer", "a"]);
        let keyboard = terminal.keyboard.try_clone().unwrap();
        let echoes = || tcgetattr(&keyboard).unwrap().local_flags.contains(LocalFlags::ECHO);
        terminal.expect("or /skip");
        assert!(!echoes());
        home.signal(terminal.child.id(), signal);
        assert_eq!(terminal.exit_code(), code);
        assert!(echoes(), "{signal}");
    }
}

#[test]
fn values_beside_a_secrets_dash_are_not_dropped_in_silence() {
    let home = Home::new();
    home.start("a", "question token secret");
    home.until_approval("a");
    let terminal = Terminal::run(&home, &["answer", "a", "region=eu", "-"]);
    terminal.expect("give no values");
    assert_eq!(terminal.exit_code(), Some(1));
}
