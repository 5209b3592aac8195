//! Hides what is typed, and gives the terminal its echo back however the command ends.

use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::{io, thread};

use nix::sys::termios::{LocalFlags, SetArg, Termios, tcgetattr, tcsetattr};
use signal_hook::consts::{SIGHUP, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

/// The echo is off while this lives.
pub struct Hidden(());

impl Hidden {
    pub fn new() -> Self {
        static WATCH: Once = Once::new();
        WATCH.call_once(restore_on_signals);
        let mut before = before();
        *before = tcgetattr(io::stdin()).ok();
        if let Some(mut quiet) = before.clone() {
            quiet.local_flags = (quiet.local_flags - LocalFlags::ECHO) | LocalFlags::ECHONL;
            let _ = tcsetattr(io::stdin(), SetArg::TCSANOW, &quiet);
        }
        Self(())
    }
}

impl Drop for Hidden {
    fn drop(&mut self) {
        restore(&mut before());
    }
}

/// The terminal as it was, while its echo is off.
fn before() -> MutexGuard<'static, Option<Termios>> {
    static BEFORE: Mutex<Option<Termios>> = Mutex::new(None);
    BEFORE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn restore(before: &mut Option<Termios>) {
    if let Some(before) = before.take() {
        // Half a secret must not reach whoever reads next.
        let _ = tcsetattr(io::stdin(), SetArg::TCSAFLUSH, &before);
    }
}

/// These signals run no destructor. Ctrl-C does, since it only detaches.
fn restore_on_signals() {
    let Ok(mut signals) = Signals::new([SIGTERM, SIGHUP, SIGQUIT]) else { return };
    thread::spawn(move || {
        for signal in &mut signals {
            // Held to the end, so that no question turns the echo off again.
            let mut before = before();
            restore(&mut before);
            let _ = emulate_default_handler(signal);
        }
    });
}
