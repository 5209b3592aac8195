//! Carries a JSON request to any allowed method of `lanes.v1`, and its reply back.

use anyhow::{Context, Result};
use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use lanes_proto::MESSAGE_LIMIT;
use lanes_proto::json::{POOL, dynamic_to_json};
use lanes_proto::v1::Environment;
use lanes_setup::home::Home;
use prost::Message;
use prost_reflect::{DynamicMessage, MessageDescriptor, MethodDescriptor};
use serde_json::{Map, Value};
use tonic::Status;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};

use crate::lines::{NOT_RUNNING, respond};

/// What the page's controls call.
const ALLOWED: [&str; 18] = [
    "Answer",
    "Cancel",
    "Close",
    "Interrupt",
    "Land",
    "ListHarnesses",
    "MarkSeen",
    "Remove",
    "Resume",
    "ResumeHarness",
    "Retry",
    "RunCheck",
    "Send",
    "Share",
    "Steer",
    "Submit",
    "Trust",
    "Undo",
];

pub async fn call(
    State(home): State<Home>,
    Path(name): Path<String>,
    Json(fields): Json<Map<String, Value>>,
) -> Response {
    let Some(method) = allowed(&name) else {
        return (StatusCode::NOT_FOUND, "the page has no such call").into_response();
    };
    let request = match request(method.input(), fields) {
        Ok(request) => request,
        Err(error) => return (StatusCode::BAD_REQUEST, format!("{error:#}")).into_response(),
    };
    respond(async_stream::try_stream! {
        yield dynamic_to_json(&ask(&home, &method, request).await?);
    })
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

async fn ask(
    home: &Home,
    method: &MethodDescriptor,
    request: DynamicMessage,
) -> Result<DynamicMessage> {
    let channel = lanes_client::running(home).await.context(NOT_RUNNING)?;
    let mut grpc = tonic::client::Grpc::new(channel).max_decoding_message_size(MESSAGE_LIMIT);
    grpc.ready().await?;
    let path = format!("/{}/{}", method.parent_service().full_name(), method.name());
    let path = path.parse().expect("a method's name is a path");
    let reply = grpc.unary(tonic::Request::new(request), path, Reflect(method.output()));
    Ok(reply.await?.into_inner())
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
