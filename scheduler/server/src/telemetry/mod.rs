//! OpenTelemetry. The scheduler alone talks to the collector, also for commands and workers, and
//! never from the engine's loop.

mod footprints;
mod metrics;
pub mod origin;
mod settings;
mod trace;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use lanes_proto::Word;
use lanes_setup::home::Home;
use opentelemetry::KeyValue;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;

use self::metrics::Metrics;
use self::settings::Signal;
use self::trace::Traces;
use crate::engine::{Observer, Reader};
use lanes_core::{Event, Stage, Turn};

/// How long a collector that has been answering gets to take the last of the data.
const FAREWELL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Telemetry {
    traces: Option<Traces>,
    metrics: Option<Metrics>,
}

impl Telemetry {
    /// Starts what the `OTEL_*` variables ask for, which by default is nothing.
    pub fn start() -> Self {
        Self {
            traces: Signal::Traces.start(Traces::start),
            metrics: Signal::Metrics.start(Metrics::start),
        }
    }

    pub fn observer(&self, home: Home) -> Observer {
        let Self { traces, metrics } = self.clone();
        Box::new(move |reader: &Reader, events: &[Event]| {
            traces.iter().for_each(|traces| traces.observe(reader, events, &home));
            metrics.iter().for_each(|metrics| metrics.observe(reader, events));
            traces.is_some() || metrics.is_some()
        })
    }

    /// Sends what is left. A collector that is not known to answer is not waited for.
    pub async fn finish(self) {
        let traces = async { self.traces?.flush().await };
        let metrics = async { self.metrics?.flush().await };
        let _ = tokio::time::timeout(FAREWELL, async { tokio::join!(traces, metrics) }).await;
    }
}

/// Whether a turn's worker should record spans.
pub fn is_traced(turn: &Turn) -> bool {
    Signal::Traces.is_wanted().unwrap_or(false) && trace::is_sampled(turn)
}

/// What may be said of a turn in a span and in a metric: only words from a fixed list or the config.
fn describe(reader: &Reader, turn: &Turn) -> Vec<KeyValue> {
    let mut words = Vec::new();
    let task = reader.records().task(turn.key.task).ok();
    words.extend(task.map(|task| ("lanes.harness", task.spec.harness.clone())));
    if let Stage::Ended { outcome, .. } = &turn.stage {
        words.push(("lanes.outcome", outcome.state.word()));
        words.push(("lanes.cause", outcome.cause.word()));
    }
    let said = words.into_iter().filter(|(_, word)| !word.is_empty());
    said.map(|(key, word)| KeyValue::new(key, word)).collect()
}

/// One process of Lanes. `suffix` follows the service's name.
fn resource(suffix: &str, pid: u32) -> Resource {
    let service = settings::variable("OTEL_SERVICE_NAME").unwrap_or_else(|| "lanes".into());
    Resource::builder()
        .with_service_name(service + suffix)
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_attribute(KeyValue::new("process.pid", i64::from(pid)))
        .build()
}

/// How the last export of one signal went. It logs each change, not each failure.
#[derive(Clone)]
struct Collector {
    signal: Signal,
    answered: Arc<Mutex<Option<bool>>>,
}

impl Collector {
    fn new(signal: Signal) -> Self {
        Self { signal, answered: Arc::default() }
    }

    fn answers(&self) -> bool {
        self.answered.lock().is_ok_and(|answered| *answered == Some(true))
    }

    fn report(&self, export: &OTelSdkResult) {
        let Ok(mut answered) = self.answered.lock() else { return };
        if answered.replace(export.is_ok()) == Some(export.is_ok()) {
            return;
        }
        let signal = self.signal.name();
        match export {
            Ok(()) => tracing::info!(signal, "the collector answers"),
            Err(error) => tracing::warn!(
                signal,
                %error,
                "telemetry is dropped until the collector answers; it must take OTLP over gRPC, usually on port 4317"
            ),
        }
    }
}
