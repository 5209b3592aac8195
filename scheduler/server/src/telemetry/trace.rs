//! A turn's trace. It is made when the turn ends, from what is stored, so a restart cannot break it.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use lane_shared::folder::TaskFolder;
use lane_shared::spans;
use lanes_proto::Word;
use lanes_setup::home::Home;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{
    SpanContext, SpanId, SpanKind, Status, TraceContextExt, TraceFlags, TraceId, TraceState,
};
use opentelemetry::{InstrumentationScope, KeyValue};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SpanData, SpanExporter};
use tokio::sync::{mpsc, oneshot};
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

use super::{Collector, Signal, describe, resource};
use crate::engine::Reader;
use lanes_core::{Event, Millis, Stage, Turn};

/// How many ended turns may wait for the collector. Further ones are dropped.
const BACKLOG: usize = 1024;

#[derive(Clone)]
pub struct Traces {
    jobs: mpsc::Sender<Job>,
    collector: Collector,
}

enum Job {
    Send(Trace, TaskFolder, u32),
    /// Answered once all before it is done.
    Flush(oneshot::Sender<()>),
}

impl Traces {
    pub fn start() -> Result<Self> {
        let exporter = opentelemetry_otlp::SpanExporter::builder().with_tonic().build()?;
        let (jobs, waiting) = mpsc::channel(BACKLOG);
        let collector = Collector::new(Signal::Traces);
        tokio::spawn(export(exporter, waiting, collector.clone()));
        Ok(Self { jobs, collector })
    }

    pub fn observe(&self, reader: &Reader, events: &[Event], home: &Home) {
        for turn in events.iter().filter_map(Event::ended) {
            let key = turn.key;
            if let Some(trace) = Trace::of(reader, turn) {
                let _ = self.jobs.try_send(Job::Send(trace, home.task(key.task), key.seq));
            }
        }
    }

    pub async fn flush(self) -> Option<()> {
        self.collector.answers().then_some(())?;
        let (done, flushed) = oneshot::channel();
        self.jobs.send(Job::Flush(done)).await.ok()?;
        flushed.await.ok()
    }
}

async fn export(
    mut exporter: impl SpanExporter,
    mut jobs: mpsc::Receiver<Job>,
    collector: Collector,
) {
    // An empty export shows a wrong address in the log at once, not when the first turn ends.
    collector.report(&exporter.export(Vec::new()).await);
    while let Some(job) = jobs.recv().await {
        match job {
            Job::Flush(done) => drop(done.send(())),
            Job::Send(mut trace, task, seq) => {
                spans::take(&task, seq).into_iter().for_each(|span| trace.add_from_worker(span));
                for ((suffix, pid), spans) in trace.spans {
                    exporter.set_resource(&resource(suffix, pid));
                    collector.report(&exporter.export(spans).await);
                    if !collector.answers() {
                        break;
                    }
                }
            }
        }
    }
}

/// The caller's span. Without a valid `traceparent` its ids are zero.
fn caller(turn: &Turn) -> SpanContext {
    let headers = HashMap::from([("traceparent".to_owned(), turn.origin.traceparent.clone())]);
    TraceContextPropagator::new().extract(&headers).span().span_context().clone()
}

pub fn is_sampled(turn: &Turn) -> bool {
    let caller = caller(turn);
    !caller.is_valid() || caller.is_sampled()
}

/// What follows the service's name, and a process id.
type Process = (&'static str, u32);

struct Trace {
    id: TraceId,
    /// Names the turn. Every id is a hash of it.
    seed: String,
    count: u64,
    /// Of the spans that are added next.
    parent: SpanId,
    spans: BTreeMap<Process, Vec<SpanData>>,
}

impl Trace {
    fn of(reader: &Reader, turn: &Turn) -> Option<Self> {
        let Stage::Ended { outcome, at } = &turn.stage else { return None };
        is_sampled(turn).then_some(())?;
        let caller = caller(turn);
        let seed = format!("{} {} {}", turn.key.task, turn.key.seq, turn.created.0);
        let id = match caller.is_valid() {
            true => caller.trace_id(),
            false => xxh3_128(seed.as_bytes()).into(),
        };
        let mut trace =
            Self { id, seed, count: 0, parent: caller.span_id(), spans: BTreeMap::new() };
        let (created, ended) = (time(turn.created), time(*at));

        if let Some(command) = turn.origin.command {
            let began = time(command.began.min(turn.created));
            let span = trace.add(("-cli", command.pid), "submit", began, created);
            span.span_kind = SpanKind::Producer;
            trace.parent = span.span_context.span_id();
        }
        let scheduler = ("", std::process::id());
        let span = trace.add(scheduler, "turn", created, ended);
        span.span_kind = SpanKind::Consumer;
        span.attributes = describe(reader, turn);
        span.attributes.extend([
            KeyValue::new("lanes.task.id", turn.key.task.to_string()),
            KeyValue::new("lanes.turn", i64::from(turn.key.seq)),
        ]);
        if spans::is_failure(outcome.state.wire()) {
            span.status = Status::error(outcome.cause.word());
        }
        trace.parent = span.span_context.span_id();
        trace.add(scheduler, "queue", created, turn.started.map_or(ended, time));
        Some(trace)
    }

    fn add_from_worker(&mut self, recorded: lanes_proto::worker::Span) {
        let [start, end] = [recorded.start_time, recorded.end_time]
            .map(|stamp| time(stamp.unwrap_or_default().into()));
        let span = self.add(("-worker", recorded.pid), &recorded.name, start, end);
        span.attributes.push(KeyValue::new("lanes.outcome", recorded.outcome));
        if recorded.failed {
            span.status = Status::error("");
        }
    }

    fn add(
        &mut self,
        by: Process,
        name: &str,
        start: SystemTime,
        end: SystemTime,
    ) -> &mut SpanData {
        self.count += 1;
        let id = xxh3_64_with_seed(self.seed.as_bytes(), self.count).into();
        let spans = self.spans.entry(by).or_default();
        let is_local = |span: &SpanData| span.span_context.span_id() == self.parent;
        let is_remote = self.parent != SpanId::INVALID && !spans.first().is_some_and(is_local);
        spans.push(SpanData {
            span_context: SpanContext::new(
                self.id,
                id,
                TraceFlags::SAMPLED,
                false,
                TraceState::NONE,
            ),
            parent_span_id: self.parent,
            parent_span_is_remote: is_remote,
            span_kind: SpanKind::Internal,
            name: name.to_owned().into(),
            start_time: start,
            end_time: end.max(start),
            attributes: Vec::new(),
            dropped_attributes_count: 0,
            events: Default::default(),
            links: Default::default(),
            status: Status::Unset,
            instrumentation_scope: InstrumentationScope::builder("lanes").build(),
        });
        spans.last_mut().expect("it was just added")
    }
}

fn time(Millis(millis): Millis) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(millis)
}
