//! The signals that a worker acts on. Tokio's would cost each worker 25 kB, for a table of them all.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use nix::sys::signal::SigSet;
use signal_hook::consts::{SIGCHLD, SIGINT, SIGTERM, SIGXFSZ};

pub struct Signals {
    pub child: Bell,
    pub stop: Bell,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        SigSet::empty().thread_set_mask()?;
        // Handled, it becomes a write error like a full disk's.
        signal_hook::flag::register(SIGXFSZ, Arc::default())?;
        Ok(Self { child: Bell::of(&[SIGCHLD])?, stop: Bell::of(&[SIGTERM, SIGINT])? })
    }
}

/// Each of its signals writes a byte to it.
pub struct Bell(tokio::net::UnixStream);

impl Bell {
    fn of(signals: &[i32]) -> io::Result<Self> {
        let (reader, writer) = UnixStream::pair()?;
        for &signal in signals {
            signal_hook::low_level::pipe::register(signal, writer.try_clone()?)?;
        }
        reader.set_nonblocking(true)?;
        reader.try_into().map(Self)
    }

    /// A signal that comes while nobody waits is kept.
    pub async fn caught(&self) {
        while self.0.readable().await.is_ok() && self.0.try_read(&mut [0; 64]).is_err() {}
    }
}
