//! Metrics for the lanes, the queue, how turns end and what they use.

use std::time::Duration;

use anyhow::Result;
use lanes_proto::Word;
use lanes_proto::v1::LaneState;
use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Gauge, Histogram, MeterProvider};
use opentelemetry_otlp::MetricExporter;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::metrics::data::ResourceMetrics;
use opentelemetry_sdk::metrics::exporter::PushMetricExporter;
use opentelemetry_sdk::metrics::{SdkMeterProvider, Temporality};

use super::footprints::Footprints;
use super::{Collector, Signal, describe, resource};
use crate::engine::Reader;
use lanes_core::{Event, Millis, Spending, Stage};

/// Histogram bounds, from a warm lane's start to a night's work.
const SECONDS: [f64; 12] = [0.1, 1., 5., 15., 30., 60., 120., 300., 900., 1800., 3600., 8. * 3600.];

#[derive(Clone)]
pub struct Metrics {
    provider: SdkMeterProvider,
    collector: Collector,
    lanes: Gauge<u64>,
    cap: Gauge<u64>,
    queue: Gauge<u64>,
    approvals: Gauge<u64>,
    pauses: Gauge<u64>,
    ended: Counter<u64>,
    tokens: Counter<u64>,
    cost: Counter<f64>,
    wait: Histogram<f64>,
    duration: Histogram<f64>,
    cpu_time: Histogram<f64>,
    peak: Histogram<u64>,
    footprints: Footprints,
}

impl Metrics {
    pub fn start() -> Result<Self> {
        let collector = Collector::new(Signal::Metrics);
        let exporter =
            Reporting(MetricExporter::builder().with_tonic().build()?, collector.clone());
        let provider = SdkMeterProvider::builder()
            .with_resource(resource("", std::process::id()))
            .with_periodic_exporter(exporter)
            .build();
        let meter = provider.meter("lanes");
        let gauge = |name, unit, about| {
            meter.u64_gauge(name).with_unit(unit).with_description(about).build()
        };
        let seconds = |name, about| {
            let histogram = meter.f64_histogram(name).with_unit("s").with_description(about);
            histogram.with_boundaries(SECONDS.into()).build()
        };
        let ended = meter.u64_counter("lanes.turns.ended").with_unit("{turn}");
        let tokens = meter.u64_counter("lanes.tokens").with_unit("{token}");
        let cost = meter.f64_counter("lanes.cost").with_unit("USD");
        // From 16M to 64G.
        let doublings = (24..=36).map(|power| 2f64.powi(power)).collect();
        let peak = meter.u64_histogram("lanes.turn.memory.peak").with_boundaries(doublings);
        let metrics = Self {
            lanes: gauge("lanes.lanes", "{lane}", "Lanes in use"),
            cap: gauge("lanes.cap", "{lane}", "The most lanes there may be"),
            queue: gauge("lanes.queue.length", "{turn}", "Turns that have not started"),
            approvals: gauge("lanes.approvals.pending", "{approval}", "Requests for a person"),
            ended: ended.with_description("Turns that ended").build(),
            pauses: gauge("lanes.pauses", "{pause}", "Pauses of harnesses"),
            tokens: tokens.with_description("Tokens that harnesses reported").build(),
            cost: cost.with_description("Cost that harnesses reported").build(),
            wait: seconds("lanes.queue.wait", "From a turn's submission to its start"),
            duration: seconds("lanes.turn.duration", "From a turn's start to its end"),
            cpu_time: seconds("lanes.turn.cpu.time", "Processor time that a turn used"),
            peak: peak.with_unit("By").with_description("The most memory that a turn held").build(),
            footprints: Footprints::register(&meter),
            provider,
            collector,
        };
        // A first export, long before the interval's, shows whether the collector answers.
        metrics.approvals.record(0, &[]);
        let provider = metrics.provider.clone();
        std::thread::spawn(move || provider.force_flush());
        // Dropping the last provider would wait for the collector.
        std::mem::forget(metrics.provider.clone());
        Ok(metrics)
    }

    pub fn observe(&self, reader: &Reader, events: &[Event]) {
        let world = reader.world;
        for state in (1..).map_while(|number| LaneState::try_from(number).ok()) {
            let lanes = world.lanes.values().filter(|lane| world.lane_state(lane) == state);
            self.lanes.record(lanes.count() as u64, &[KeyValue::new("lanes.state", state.word())]);
        }
        self.cap.record(world.settings.cap as u64, &[]);
        for (state, turns) in [("queued", world.due_turns()), ("held", world.held_turns())] {
            self.queue.record(turns as u64, &[KeyValue::new("lanes.state", state)]);
        }
        let pending = world.approvals.values().filter(|approval| approval.is_pending());
        self.approvals.record(pending.count() as u64, &[]);
        self.pauses.record(world.pauses.len() as u64, &[]);
        self.footprints.observe(world);

        for event in events {
            if let Event::Spent(spending) = event {
                self.count(spending);
            }
        }
        for turn in events.iter().filter_map(Event::ended) {
            let words = describe(reader, turn);
            self.ended.add(1, &words);
            if let Some(took) = turn.took {
                self.peak.record(took.peak_memory, &words);
                self.cpu_time.record(Duration::from_millis(took.cpu_time).as_secs_f64(), &words);
            }
            // Only now is it known which start was the one that counted.
            if let (Some(started), Stage::Ended { at, .. }) = (turn.started, &turn.stage) {
                self.wait.record(seconds_between(turn.created, started), &words);
                self.duration.record(seconds_between(started, *at), &words);
            }
        }
    }

    fn count(&self, Spending { harness, usage, .. }: &Spending) {
        let harness = KeyValue::new("lanes.harness", harness.clone());
        let counts = [
            ("input", usage.input),
            ("output", usage.output),
            ("cached_read", usage.cached_read),
            ("cached_write", usage.cached_write),
        ];
        for (kind, count) in counts.into_iter().filter_map(|(kind, count)| Some((kind, count?))) {
            self.tokens.add(count, &[harness.clone(), KeyValue::new("lanes.token.type", kind)]);
        }
        if let Some(cost) = usage.cost {
            self.cost.add(cost.into(), &[harness]);
        }
    }

    pub async fn flush(self) -> Option<()> {
        self.collector.answers().then_some(())?;
        tokio::task::spawn_blocking(move || self.provider.force_flush()).await.ok()?.ok()
    }
}

fn seconds_between(from: Millis, to: Millis) -> f64 {
    Duration::from_millis(to.0.saturating_sub(from.0)).as_secs_f64()
}

/// The SDK exports from a thread of its own, and tells nobody how that went.
struct Reporting(MetricExporter, Collector);

impl PushMetricExporter for Reporting {
    async fn export(&self, metrics: &ResourceMetrics) -> OTelSdkResult {
        let export = self.0.export(metrics).await;
        self.1.report(&export);
        export
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.0.force_flush()
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.0.shutdown_with_timeout(timeout)
    }

    fn temporality(&self) -> Temporality {
        self.0.temporality()
    }
}
