//! The errors that a provider answers with, in the words and the shape of each API.

use anyhow::Result;
use axum::Json;
use axum::http::StatusCode;
use axum::response::{AppendHeaders, IntoResponse, Response};
use serde_json::{Value, json};

use super::gemini;
use super::limit::Limit;
use super::request::Api;
use crate::words::Words;

#[derive(Clone, Debug)]
pub enum Failure {
    Status(StatusCode),
    /// A 429 that says when it ends.
    Limit(Limit),
    Overloaded,
    /// The request does not fit the context window.
    Overflow,
    /// The script makes no sense.
    Mistake(String),
}

impl Failure {
    pub fn parse(words: &mut Words) -> Result<Self> {
        Ok(match words.word("an HTTP status")?.as_str() {
            "limit" => Self::Limit(Limit::parse(words)?),
            "overloaded" => Self::Overloaded,
            "overflow" => Self::Overflow,
            status => Self::Status(status.parse()?),
        })
    }

    pub fn response(&self, api: Api) -> Response {
        let mut body = self.body(api);
        let headers = match self {
            Self::Limit(limit) => limit.tell(api, &mut body["error"]),
            _ => Vec::new(),
        };
        (self.status(api), AppendHeaders(headers), Json(body)).into_response()
    }

    fn body(&self, api: Api) -> Value {
        let (status, message) = (self.status(api), self.message(api));
        if api == Api::Gemini {
            return gemini::error(status.as_u16(), &message);
        }
        let kind = match status.as_u16() {
            401 => "authentication_error",
            403 => "permission_error",
            429 => "rate_limit_error",
            529 => "overloaded_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        let mut error = json!({"type": kind, "message": message});
        match self {
            _ if api == Api::Messages => {}
            Self::Overloaded => error["code"] = "server_is_overloaded".into(),
            Self::Overflow => error["code"] = "context_length_exceeded".into(),
            Self::Status(_) | Self::Limit(_) | Self::Mistake(_) => {}
        }
        json!({"type": "error", "error": error})
    }

    fn status(&self, api: Api) -> StatusCode {
        match self {
            Self::Status(status) => *status,
            Self::Limit(_) => StatusCode::TOO_MANY_REQUESTS,
            Self::Overloaded if api == Api::Messages => {
                StatusCode::from_u16(529).expect("a status of three digits")
            }
            Self::Overloaded => StatusCode::SERVICE_UNAVAILABLE,
            Self::Overflow | Self::Mistake(_) => StatusCode::BAD_REQUEST,
        }
    }

    /// Harnesses know an overflow by its wording, and Cline passes on no status, so the words
    /// follow the providers'.
    fn message(&self, api: Api) -> String {
        match self {
            Self::Status(_) | Self::Limit(_) => match self.status(api).as_u16() {
                429 => "Rate limit reached: scripted failure 429".into(),
                500 => "Internal server error: scripted failure 500".into(),
                status => format!("scripted failure {status}"),
            },
            Self::Overloaded => "Overloaded".into(),
            Self::Overflow if api == Api::Messages => {
                "prompt is too long: 2500000 tokens > 200000 maximum".into()
            }
            Self::Overflow if api == Api::Gemini => "The input token count (2500000) exceeds the \
                maximum number of tokens allowed (1048576)."
                .into(),
            Self::Overflow => "This model's maximum context length is 200000 tokens. However, \
                your messages resulted in 2500000 tokens."
                .into(),
            Self::Mistake(mistake) => mistake.clone(),
        }
    }
}
