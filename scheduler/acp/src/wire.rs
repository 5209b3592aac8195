//! JSON-RPC on standard input and output, one message on each line.

use std::io;

use agent_client_protocol_schema::v1::{Error, ErrorCode, RequestId};
use lanes_proto::PROMPT_LIMIT;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, BufWriter, Stdin};
use tokio::sync::mpsc;

use crate::error;

/// Room for the largest prompt, in base64 or escaped.
const LINE_LIMIT: usize = 4 * PROMPT_LIMIT;
const BUFFER_BYTES: usize = 64 << 10;

pub enum Message {
    Request {
        id: RequestId,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    /// `None` if the editor answered with an error.
    Response {
        id: RequestId,
        result: Option<Value>,
    },
    Unreadable {
        id: RequestId,
        error: Error,
    },
}

pub struct Input(BufReader<Stdin>);

impl Input {
    pub fn new() -> Self {
        Self(BufReader::with_capacity(BUFFER_BYTES, tokio::io::stdin()))
    }

    /// `None` once the editor has closed its side.
    pub async fn next(&mut self) -> io::Result<Option<Message>> {
        loop {
            let line = self.line().await?;
            if line.is_empty() {
                return Ok(None);
            }
            if is_cut(&line) {
                while is_cut(&self.line().await?) {}
                let why = format!("a message may hold {} MiB", LINE_LIMIT >> 20);
                return Ok(Some(unreadable(RequestId::Null, ErrorCode::InvalidRequest, why)));
            }
            if !line.trim_ascii().is_empty() {
                return Ok(Some(parse(&line)));
            }
        }
    }

    async fn line(&mut self) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        (&mut self.0).take(LINE_LIMIT as u64).read_until(b'\n', &mut line).await?;
        Ok(line)
    }
}

fn is_cut(line: &[u8]) -> bool {
    line.len() == LINE_LIMIT && !line.ends_with(b"\n")
}

fn parse(line: &[u8]) -> Message {
    let invalid = |id, why: &str| unreadable(id, ErrorCode::InvalidRequest, why.into());
    let mut fields = match serde_json::from_slice(line) {
        Ok(Value::Object(fields)) => fields,
        Ok(_) => return invalid(RequestId::Null, "a message must be one JSON object"),
        Err(why) => {
            return unreadable(RequestId::Null, ErrorCode::ParseError, format!("not JSON: {why}"));
        }
    };
    let Ok(id) = fields.remove("id").map(serde_json::from_value).transpose() else {
        return invalid(RequestId::Null, "an `id` must be a string or a whole number");
    };
    let params = fields.remove("params").filter(|params| !params.is_null());
    let params = params.unwrap_or_else(|| Value::Object(Default::default()));
    let is_response = fields.contains_key("result") || fields.contains_key("error");
    match (id, fields.remove("method")) {
        (Some(id), Some(Value::String(method))) => Message::Request { id, method, params },
        (None, Some(Value::String(method))) => Message::Notification { method, params },
        (Some(id), None) if is_response => {
            Message::Response { id, result: fields.remove("result") }
        }
        (id, _) => invalid(id.unwrap_or(RequestId::Null), "a request needs a `method`"),
    }
}

fn unreadable(id: RequestId, code: ErrorCode, why: String) -> Message {
    Message::Unreadable { id, error: error::new(code, why) }
}

pub fn params<T: DeserializeOwned>(method: &str, params: Value) -> Result<T, Error> {
    serde_json::from_value(params).map_err(|why| error::invalid(format!("{method}: {why}")))
}

/// Writes lines until nobody has any more to send.
pub async fn write(mut outbox: mpsc::Receiver<String>) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(BUFFER_BYTES, tokio::io::stdout());
    while let Some(line) = outbox.recv().await {
        output.write_all(line.as_bytes()).await?;
        if outbox.is_empty() {
            output.flush().await?;
        }
    }
    Ok(())
}
