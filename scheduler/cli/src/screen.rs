//! Shares a terminal between an agent's text, remarks, a status line and questions.

mod echo;

use std::io::{self, IsTerminal};
use std::sync::OnceLock;
use std::{future, thread};

use console::{Style, Term, truncate_str};
use lanes_client::approval::READING_TIME;
use nix::sys::termios::{FlushArg, tcflush};
use nix::unistd::{getpgrp, tcgetpgrp};
use tokio::sync::{Mutex, mpsc};
use tokio::time::{Instant, sleep_until};

use super::output;

const ERASE_LINE: &str = "\r\x1b[K";

/// One reader serves every screen, or the last question's would swallow the next one's answer.
static TYPED: OnceLock<Mutex<mpsc::Receiver<String>>> = OnceLock::new();

#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Out,
    Aside,
}

/// What to ask for.
pub struct Line {
    pub question: String,
    /// What is typed is not echoed.
    pub is_secret: bool,
}

impl From<String> for Line {
    fn from(question: String) -> Self {
        Self { question, is_secret: false }
    }
}

/// Whether a person can see a question and type its answer.
pub fn can_ask() -> bool {
    let in_background = tcgetpgrp(io::stdin()).is_ok_and(|foreground| foreground != getpgrp());
    io::stdin().is_terminal() && io::stderr().is_terminal() && !in_background
}

/// Everything written here must be clean.
pub struct Screen {
    /// Standard error is a terminal that can redraw a line.
    pub is_live: bool,
    /// Written text that is not flushed yet, all for `stream`.
    pending: String,
    stream: Stream,
    mid_line: bool,
    /// The status or question on the last line, which the next output erases.
    footer: Option<String>,
    /// Until then, what is typed cannot be meant for what was last shown.
    reading_until: Option<Instant>,
    hidden: Option<echo::Hidden>,
}

impl Screen {
    pub fn new() -> Self {
        let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        Self {
            is_live: io::stderr().is_terminal() && !is_dumb,
            pending: String::new(),
            stream: Stream::Out,
            mid_line: false,
            footer: None,
            reading_until: None,
            hidden: None,
        }
    }

    pub fn write(&mut self, stream: Stream, text: &str) {
        if text.is_empty() {
            return;
        }
        if stream != self.stream {
            self.end_line();
            self.flush();
            self.stream = stream;
        }
        self.pending += text;
        self.mid_line = !text.ends_with('\n');
    }

    /// Writes text that has lines of its own.
    pub fn line(&mut self, stream: Stream, text: &str) {
        self.end_line();
        self.write(stream, text);
        self.end_line();
    }

    pub fn remark(&mut self, text: &str) {
        self.line(Stream::Aside, text);
        self.flush();
    }

    pub fn end_line(&mut self) {
        if std::mem::take(&mut self.mid_line) {
            self.pending.push('\n');
        }
    }

    pub fn is_mid_line(&self) -> bool {
        self.mid_line
    }

    pub fn flush(&mut self) {
        if self.pending.is_empty() {
            return;
        }
        self.erase_footer();
        match self.stream {
            Stream::Out => output::write(&self.pending),
            Stream::Aside => output::write_aside(&self.pending),
        }
        self.pending.clear();
    }

    /// Shows a passing line below the output, unless that would break a line of it.
    pub fn status(&mut self, status: &str) {
        let in_the_way =
            self.mid_line && (self.stream == Stream::Aside || io::stdout().is_terminal());
        if self.is_live && !in_the_way {
            let room = usize::from(Term::stderr().size().1).saturating_sub(1);
            let status = truncate_str(status, room, "…");
            self.set_footer(Style::new().for_stderr().dim().apply_to(status).to_string());
        }
    }

    /// Shows what the next question is about. That question then waits until it could be read.
    pub fn show_for_reading(&mut self, text: &str) {
        self.remark(text);
        self.reading_until = Some(Instant::now() + READING_TIME);
    }

    /// Forgets what has been typed, so that it cannot answer a question that was not yet shown.
    pub fn forget_typing(&mut self) {
        let _ = tcflush(io::stdin(), FlushArg::TCIFLUSH);
        if let Some(mut typed) = TYPED.get().and_then(|typed| typed.try_lock().ok()) {
            while typed.try_recv().is_ok() {}
        }
    }

    /// The line typed in answer, in lower case; `None` at the end of input. Safe to cancel.
    pub async fn ask(&mut self, question: &str) -> Option<String> {
        let typed = self.read(Some(&question.to_owned().into())).await;
        typed.map(|typed| typed.trim().to_lowercase())
    }

    /// As [`Self::ask`], but just as it was typed. With nothing to ask for, it waits for ever.
    pub async fn read(&mut self, line: Option<&Line>) -> Option<String> {
        self.hide_typing(line.is_some_and(|line| line.is_secret));
        let Some(Line { question, .. }) = line else { return future::pending().await };
        self.end_line();
        self.flush();
        if let Some(end) = self.reading_until {
            self.erase_footer();
            sleep_until(end).await;
            self.reading_until = None;
            self.forget_typing();
            if self.is_live {
                // Its echo would pass for part of the answer.
                output::write_aside(ERASE_LINE);
            }
        }
        self.set_footer(format!("{} ", Style::new().for_stderr().bold().apply_to(question)));
        let answer = TYPED.get_or_init(|| read_lines().into()).lock().await.recv().await;
        if answer.is_some() {
            // The terminal has echoed the line end, so the question stays above.
            self.footer = None;
        }
        answer
    }

    fn hide_typing(&mut self, hides: bool) {
        self.hidden = hides.then(|| self.hidden.take().unwrap_or_else(echo::Hidden::new));
    }

    fn set_footer(&mut self, footer: String) {
        if self.footer.as_ref() != Some(&footer) {
            self.erase_footer();
            output::write_aside(&footer);
            self.footer = Some(footer);
        }
    }

    fn erase_footer(&mut self) {
        if self.footer.take().is_some() {
            output::write_aside(if self.is_live { ERASE_LINE } else { "\n" });
        }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.hide_typing(false);
        self.end_line();
        self.flush();
        self.erase_footer();
    }
}

/// A thread, since a read of a terminal cannot be cancelled.
fn read_lines() -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel(16);
    thread::spawn(move || {
        io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.blocking_send(line))
    });
    receiver
}
