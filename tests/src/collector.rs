//! An OTLP receiver over gRPC on loopback, which keeps all that it is sent.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_server::{
    MetricsService, MetricsServiceServer,
};
use opentelemetry_proto::tonic::collector::metrics::v1::{
    ExportMetricsServiceRequest, ExportMetricsServiceResponse,
};
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::metrics::v1::{ResourceMetrics, metric::Data, number_data_point};
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, status::StatusCode};
use tokio::sync::oneshot;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

/// It serves until it is dropped.
pub struct Collector {
    /// The value for `OTEL_EXPORTER_OTLP_ENDPOINT`.
    pub endpoint: String,
    inbox: Inbox,
    _stop: oneshot::Sender<()>,
}

#[derive(Clone, Debug, Default)]
struct Inbox {
    spans: Arc<Mutex<Vec<ResourceSpans>>>,
    metrics: Arc<Mutex<Vec<ResourceMetrics>>>,
}

/// Its ids are in hexadecimal, and its attributes include its resource's.
#[derive(Clone, Debug)]
pub struct Span {
    pub name: String,
    pub trace: String,
    pub id: String,
    pub parent: String,
    pub nanos: std::ops::Range<u64>,
    pub failed: bool,
    pub attributes: BTreeMap<String, String>,
}

impl Collector {
    pub fn start() -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let incoming = runtime.block_on(async { TcpIncoming::bind(([127, 0, 0, 1], 0).into()) })?;
        let (endpoint, inbox) = (format!("http://{}", incoming.local_addr()?), Inbox::default());
        let server = Server::builder()
            .add_service(TraceServiceServer::new(inbox.clone()))
            .add_service(MetricsServiceServer::new(inbox.clone()));
        let (_stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            runtime.spawn(server.serve_with_incoming(incoming));
            runtime.block_on(stopped)
        });
        Ok(Self { endpoint, inbox, _stop })
    }

    /// Every field of every message so far.
    pub fn dump(&self) -> String {
        format!("{:?} {:?}", self.inbox.spans.lock().unwrap(), self.inbox.metrics.lock().unwrap())
    }

    pub fn spans(&self) -> Vec<Span> {
        let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        let mut spans = Vec::new();
        for batch in self.inbox.spans.lock().unwrap().iter() {
            let resource = batch.resource.iter().flat_map(|resource| &resource.attributes);
            spans.extend(batch.scope_spans.iter().flat_map(|scope| &scope.spans).map(|span| {
                Span {
                    name: span.name.clone(),
                    trace: hex(&span.trace_id),
                    id: hex(&span.span_id),
                    parent: hex(&span.parent_span_id),
                    nanos: span.start_time_unix_nano..span.end_time_unix_nano,
                    failed: span.status.as_ref().is_some_and(|s| s.code() == StatusCode::Error),
                    attributes: resource.clone().chain(&span.attributes).map(pair).collect(),
                }
            }));
        }
        spans
    }

    /// The latest value, less any fraction, or a histogram's count, summed over the series with all these attribute values.
    pub fn metric(&self, name: &str, values: &[&str]) -> Option<i64> {
        let batches = self.inbox.metrics.lock().unwrap();
        let mut metrics = batches.last()?.scope_metrics.iter().flat_map(|scope| &scope.metrics);
        let number = |value| match value {
            Some(number_data_point::Value::AsInt(number)) => number,
            Some(number_data_point::Value::AsDouble(number)) => number as i64,
            None => panic!("{name} has no value"),
        };
        let points: Vec<_> = match metrics.find(|metric| metric.name == name)?.data.as_ref()? {
            Data::Gauge(gauge) => {
                gauge.data_points.iter().map(|p| (&p.attributes, number(p.value))).collect()
            }
            Data::Sum(sum) => {
                sum.data_points.iter().map(|p| (&p.attributes, number(p.value))).collect()
            }
            Data::Histogram(histogram) => {
                histogram.data_points.iter().map(|p| (&p.attributes, p.count as i64)).collect()
            }
            other => panic!("{name} is {other:?}"),
        };
        let has = |attributes: &[KeyValue], value| attributes.iter().any(|a| pair(a).1 == value);
        let wanted = points.into_iter().filter(|point| values.iter().all(|v| has(point.0, *v)));
        wanted.map(|point| point.1).reduce(|sum, value| sum + value)
    }
}

fn pair(attribute: &KeyValue) -> (String, String) {
    let value = match attribute.value.clone().and_then(|value| value.value) {
        Some(any_value::Value::StringValue(text)) => text,
        Some(any_value::Value::IntValue(number)) => number.to_string(),
        other => format!("{other:?}"),
    };
    (attribute.key.clone(), value)
}

#[tonic::async_trait]
impl TraceService for Inbox {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        self.spans.lock().unwrap().extend(request.into_inner().resource_spans);
        Ok(Response::new(Default::default()))
    }
}

#[tonic::async_trait]
impl MetricsService for Inbox {
    async fn export(
        &self,
        request: Request<ExportMetricsServiceRequest>,
    ) -> Result<Response<ExportMetricsServiceResponse>, Status> {
        self.metrics.lock().unwrap().extend(request.into_inner().resource_metrics);
        Ok(Response::new(Default::default()))
    }
}
