//! The scheduler's own process: what it must not inherit, and noticing that its folder has gone.

use std::path::PathBuf;

use lane_shared::inherited;
use lanes_setup::home::Home;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use nix::sys::stat::{Mode, umask};

use crate::engine::Engine;

/// A soft limit among these was meant for the command that happened to start the scheduler.
const RAISED: &[Resource] = &[
    Resource::RLIMIT_AS,
    Resource::RLIMIT_CPU,
    Resource::RLIMIT_DATA,
    Resource::RLIMIT_FSIZE,
    Resource::RLIMIT_NOFILE,
    #[cfg(target_os = "linux")]
    Resource::RLIMIT_NPROC,
];

/// Programs that close every descriptor one by one take too long with more, and macOS gives no more.
const MOST_FILES: u64 = if cfg!(target_os = "macos") { 10_240 } else { 65_536 };

/// Call it before any thread starts.
#[allow(unsafe_code)]
pub fn shed_inheritance() {
    inherited::close_descriptors();
    umask(Mode::S_IWGRP | Mode::S_IWOTH);
    for &resource in RAISED {
        if let Ok((soft, hard)) = getrlimit(resource) {
            let most = if resource == Resource::RLIMIT_NOFILE { MOST_FILES } else { hard };
            let _ = setrlimit(resource, most.clamp(soft, hard), hard);
        }
    }
    for each in Signal::iterator() {
        // A write to a closed pipe, or past a limit on file size, is to be an error like any other.
        let is_ignored = matches!(each, Signal::SIGPIPE | Signal::SIGXFSZ);
        // SAFETY: neither disposition runs any code of ours.
        let _ = unsafe {
            signal(each, if is_ignored { SigHandler::SigIgn } else { SigHandler::SigDfl })
        };
    }
    let _ = SigSet::empty().thread_set_mask();
}

/// Resolves once the socket is no longer at its path. Whenever it or the lock may have left, the
/// loop first looks whether the whole folder has.
pub async fn socket_lost(engine: &Engine, home: &Home) {
    // Asking every few seconds serves where the system cannot tell.
    const PAUSE: std::time::Duration = std::time::Duration::from_secs(5);
    let mut moves = Moves::of(&[home.lock(), home.socket()]).ok();
    while engine.check_folder().await.is_err() || home.socket().exists() {
        let has_moved = match &mut moves {
            Some(moves) => moves.next().await.is_ok(),
            None => false,
        };
        if !has_moved {
            tokio::time::sleep(PAUSE).await;
        }
    }
    // It may only have been the first file of the folder to be deleted.
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    let _ = engine.check_folder().await;
}

/// Wakes when a file is unlinked, or it or a folder above it is moved.
#[cfg(target_os = "linux")]
struct Moves(tokio::net::unix::pipe::Receiver);

#[cfg(target_os = "linux")]
impl Moves {
    fn of(files: &[PathBuf]) -> std::io::Result<Self> {
        use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};
        let inotify = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK)?;
        for file in files {
            inotify.add_watch(file, AddWatchFlags::IN_ATTRIB | AddWatchFlags::IN_MOVE_SELF)?;
            for folder in file.ancestors().skip(1) {
                // One that this user may not read is not theirs to move.
                let _ = inotify.add_watch(folder, AddWatchFlags::IN_MOVE_SELF);
            }
        }
        Ok(Self(tokio::net::unix::pipe::Receiver::from_owned_fd_unchecked(inotify.into())?))
    }

    async fn next(&mut self) -> std::io::Result<usize> {
        tokio::io::AsyncReadExt::read(&mut self.0, &mut [0; 1024]).await
    }
}

#[cfg(not(target_os = "linux"))]
struct Moves;

#[cfg(not(target_os = "linux"))]
impl Moves {
    fn of(_: &[PathBuf]) -> std::io::Result<Self> {
        Ok(Self)
    }

    async fn next(&mut self) -> std::io::Result<usize> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}
