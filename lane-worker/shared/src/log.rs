//! Structured logs in a bounded file. They never become part of a trace.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use file_rotate::compression::Compression;
use file_rotate::suffix::AppendCount;
use file_rotate::{ContentLimit, FileRotate};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};
use tracing_subscriber::filter::dynamic_filter_fn;
use tracing_subscriber::prelude::*;
pub use tracing_subscriber::registry::Registry;
use tracing_subscriber::registry::{Data, LookupSpan};

/// A log is rotated past this size, and one older file is kept.
const LOG_BYTES: usize = 2 << 20;

static CLOSED: AtomicBool = AtomicBool::new(false);

/// Call [`Guard::finish`] before the process exits.
#[must_use]
pub struct Guard {
    service: &'static str,
}

/// Sends this process's `tracing` events to `log`, one JSON object a line.
pub fn init<S>(service: &'static str, log: &Path, spans: S) -> Guard
where
    S: Subscriber + for<'a> LookupSpan<'a> + Send + Sync,
{
    let mut options = OpenOptions::new();
    options.read(true).append(true).create(true).mode(0o600);
    let limit = ContentLimit::BytesSurpassed(LOG_BYTES);
    let file = FileRotate::new(log, AppendCount::new(1), limit, Compression::None, Some(options));
    let lines = tracing_subscriber::fmt::layer().json().flatten_event(true).with_span_list(false);
    let file = lines.log_internal_errors(false).with_writer(Mutex::new(file));
    let while_open = dynamic_filter_fn(|_, _| !CLOSED.load(Ordering::Relaxed));
    // A second call in one process keeps the first log.
    let _ = spans.with(file).with(while_open).try_init();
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

/// For a process that logs only events. A [`Registry`] takes 38 kB, to be ready for 4,096 threads.
pub struct NoSpans;

impl Subscriber for NoSpans {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.is_event()
    }

    fn new_span(&self, _: &Attributes) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

impl<'a> LookupSpan<'a> for NoSpans {
    type Data = Data<'a>;

    fn span_data(&self, _: &Id) -> Option<Data<'a>> {
        None
    }
}
