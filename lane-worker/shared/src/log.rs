//! Structured logs in a bounded file. They never become part of a trace.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use file_rotate::compression::Compression;
use file_rotate::suffix::AppendCount;
use file_rotate::{ContentLimit, FileRotate};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::dynamic_filter_fn;
use tracing_subscriber::prelude::*;

/// A log is rotated past this size, and one older file is kept.
const LOG_BYTES: usize = 2 << 20;

static CLOSED: AtomicBool = AtomicBool::new(false);

/// Call [`Guard::finish`] before the process exits.
#[must_use]
pub struct Guard {
    service: &'static str,
}

/// Sends this process's `tracing` events to `log`, one JSON object a line.
pub fn init(service: &'static str, log: Option<&Path>) -> Guard {
    let file = log.map(|path| {
        let mut options = OpenOptions::new();
        options.read(true).append(true).create(true).mode(0o600);
        let limit = ContentLimit::BytesSurpassed(LOG_BYTES);
        let file =
            FileRotate::new(path, AppendCount::new(1), limit, Compression::None, Some(options));
        let layer = tracing_subscriber::fmt::layer().json().flatten_event(true);
        layer.with_span_list(false).log_internal_errors(false).with_writer(Mutex::new(file))
    });
    // A second call in one process keeps the first log.
    let while_open = dynamic_filter_fn(|_, _| !CLOSED.load(Ordering::Relaxed));
    let layers = tracing_subscriber::registry().with(file).with(while_open);
    let _ = layers.with(LevelFilter::INFO).try_init();
    tracing::info!(service, version = env!("CARGO_PKG_VERSION"), "started");
    Guard { service }
}

/// Logs nothing more. For when the log's folder has gone, since a rotation would make it again.
pub fn close() {
    CLOSED.store(true, Ordering::Relaxed);
}

impl Guard {
    pub async fn finish(self) {
        tracing::info!(service = self.service, "finished");
    }
}
