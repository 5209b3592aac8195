//! Errors as an editor gets them: the whole reason is in the message, which is what it shows.

use agent_client_protocol_schema::v1::{Error, ErrorCode, SessionId};
use lanes_client::{reason, status_of, text};
use serde_json::json;
use tonic::{Code, Status};

pub fn new(code: ErrorCode, message: impl AsRef<str>) -> Error {
    Error::new(code.into(), text::visible(message.as_ref()))
}

pub fn invalid(message: impl AsRef<str>) -> Error {
    new(ErrorCode::InvalidParams, message)
}

pub fn failure(message: impl AsRef<str>) -> Error {
    new(ErrorCode::InternalError, message)
}

/// The scheduler refused, or could not be reached.
pub fn of_call(error: anyhow::Error) -> Error {
    let status = status_of(&error);
    let code = match status.map(Status::code) {
        Some(Code::NotFound) => ErrorCode::ResourceNotFound,
        Some(Code::InvalidArgument) => ErrorCode::InvalidParams,
        _ => ErrorCode::InternalError,
    };
    let data = status.and_then(reason).map(|reason| json!({ "reason": reason }));
    new(code, format!("{error:#}")).data(data)
}

pub fn not_open(session: &SessionId) -> Error {
    let why = format!("no session {session} is open; `session/new` or `session/load` opens one");
    new(ErrorCode::ResourceNotFound, why)
}
