//! Carries a JSON request to any allowed method of `lanes.v1`, and its replies back as JSON lines.
//!
//! Every reply is a stream, since a unary call is a stream of one. A line is a message, or empty
//! as a sign of life; the last line is `{"status": {"code", "message", "reason"}}`.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use lanes_proto::MESSAGE_LIMIT;
use lanes_proto::json::{POOL, dynamic_to_json};
use lanes_proto::v1::Environment;
use prost::Message;
use prost_reflect::{DynamicMessage, MessageDescriptor, MethodDescriptor};
use serde_json::{Map, Value, json};
use tokio::time::{Instant, interval_at};
use tokio_stream::StreamExt;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::{Status, Streaming};
use tonic_types::StatusExt;

use lanes_client as client;
use lanes_setup::home::Home;

/// What the page uses. Nothing here deletes a record or stops the scheduler.
const ALLOWED: [&str; 16] = [
    "Answer",
    "Cancel",
    "GetDiff",
    "GetTask",
    "GetTimeline",
    "Interrupt",
    "ListApprovals",
    "ListHarnesses",
    "ListPresence",
    "ListTasks",
    "ReadTranscript",
    "Resume",
    "Send",
    "Share",
    "Submit",
    "Watch",
];

/// A dead tunnel looks like a quiet stream, so a quiet stream sends an empty line this often.
const PULSE: Duration = Duration::from_secs(20);

/// A request with this header starts a scheduler if none runs.
const START: &str = "lanes-start";

pub async fn call(
    State(home): State<Home>,
    Path(name): Path<String>,
    headers: HeaderMap,
    Json(fields): Json<Map<String, Value>>,
) -> Response {
    let Some(method) = allowed(&name) else {
        return (StatusCode::NOT_FOUND, "the page has no such call").into_response();
    };
    let request = match request(method.input(), fields) {
        Ok(request) => request,
        Err(error) => return (StatusCode::BAD_REQUEST, format!("{error:#}")).into_response(),
    };
    let lines = async_stream::stream! {
        let status = match open(&home, headers.contains_key(START), &method, request).await {
            Err(status) => status,
            Ok(mut replies) => loop {
                match replies.message().await {
                    Ok(Some(reply)) => yield line(&reply, method.is_server_streaming()),
                    Ok(None) => break Status::ok(""),
                    Err(status) => break status,
                }
            },
        };
        yield last_line(&status);
    };
    let lines = lines.timeout_repeating(interval_at(Instant::now() + PULSE, PULSE));
    let lines = lines.map(|line| Ok::<_, Infallible>(line.unwrap_or_else(|_| "\n".into())));
    ([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response()
}

fn allowed(name: &str) -> Option<MethodDescriptor> {
    let service = POOL.get_service_by_name("lanes.v1.Lanes")?;
    service.methods().find(|method| method.name() == name && ALLOWED.contains(&name))
}

/// Reads enums as the words that replies use, and gives the call this process's environment.
fn request(input: MessageDescriptor, mut fields: Map<String, Value>) -> Result<DynamicMessage> {
    for field in input.fields() {
        if let Some(of) = field.kind().as_enum()
            && let Some(Value::String(word)) = fields.get_mut(field.name())
        {
            *word = of.default_value().name().replace("UNSPECIFIED", &word.to_ascii_uppercase());
        }
    }
    let mut request = DynamicMessage::deserialize(input.clone(), Value::Object(fields))
        .with_context(|| format!("not a {}", input.name()))?;
    if let Some(field) = input.get_field_by_name("environment") {
        request.clear_field(&field);
        let environment = request.get_field_mut(&field).as_message_mut();
        environment.context("no environment")?.transcode_from(&Environment::current())?;
    }
    Ok(request)
}

async fn open(
    home: &Home,
    start: bool,
    method: &MethodDescriptor,
    request: DynamicMessage,
) -> Result<Streaming<DynamicMessage>, Status> {
    let channel = match start {
        true => client::reach(home).await,
        false => client::running(home).await.context("the scheduler is not running"),
    };
    let channel = channel.map_err(|error| Status::unavailable(format!("{error:#}")))?;
    let mut grpc = tonic::client::Grpc::new(channel).max_decoding_message_size(MESSAGE_LIMIT);
    grpc.ready().await.map_err(|error| Status::unavailable(error.to_string()))?;
    let path = format!("/{}/{}", method.parent_service().full_name(), method.name());
    let path = path.parse().expect("a method's name is a path");
    let replies =
        grpc.server_streaming(tonic::Request::new(request), path, Reflect(method.output()));
    Ok(replies.await?.into_inner())
}

/// A streamed message leaves out its empty fields, which would outweigh a small change.
fn line(reply: &DynamicMessage, streamed: bool) -> String {
    let mut json = dynamic_to_json(reply);
    if streamed && let Some(fields) = json.as_object_mut() {
        fields.retain(|name, _| reply.has_field_by_name(name));
    }
    format!("{json}\n")
}

fn last_line(status: &Status) -> String {
    let reason = status.get_details_error_info().map(|info| info.reason).unwrap_or_default();
    let (code, message) = (format!("{:?}", status.code()), status.message());
    format!("{}\n", json!({ "status": { "code": code, "message": message, "reason": reason } }))
}

/// Encodes any message, and decodes those of one type.
#[derive(Clone)]
struct Reflect(MessageDescriptor);

impl Codec for Reflect {
    type Encode = DynamicMessage;
    type Decode = DynamicMessage;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        self.clone()
    }

    fn decoder(&mut self) -> Self {
        self.clone()
    }
}

impl Encoder for Reflect {
    type Item = DynamicMessage;
    type Error = Status;

    fn encode(&mut self, message: DynamicMessage, to: &mut EncodeBuf<'_>) -> Result<(), Status> {
        message.encode(to).map_err(|error| Status::internal(error.to_string()))
    }
}

impl Decoder for Reflect {
    type Item = DynamicMessage;
    type Error = Status;

    fn decode(&mut self, from: &mut DecodeBuf<'_>) -> Result<Option<DynamicMessage>, Status> {
        let message = DynamicMessage::decode(self.0.clone(), from);
        message.map(Some).map_err(|error| Status::internal(error.to_string()))
    }
}
