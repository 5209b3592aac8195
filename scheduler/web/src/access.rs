//! Who may call the gateway.
//!
//! A program sends the token. The page never does, since anyone may be listening on the port by
//! now. Before each call it asks for a proof that the gateway has the token, and gets a ticket with
//! that; then it signs the call and the ticket. A signature is good for that one call, once.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::Json;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use constant_time_eq::constant_time_eq;
use lanes_proto::PROMPT_LIMIT;
use serde::{Deserialize, Serialize};

use crate::token::{Token, random_digits};

/// JSON writes a line end or a quote as two bytes.
pub const BODY_LIMIT: usize = 2 * PROMPT_LIMIT;
const TICKET_LIFE: Duration = Duration::from_secs(30);
/// Anyone may ask for a ticket, so the oldest make room.
const TICKET_LIMIT: usize = 1024;

#[derive(Clone)]
pub struct Access {
    token: Token,
    /// Those not yet used, each with when it was given.
    tickets: Arc<Mutex<VecDeque<(String, Instant)>>>,
}

#[derive(Deserialize)]
pub struct Hello {
    challenge: String,
}

#[derive(Serialize)]
pub struct Welcome {
    ticket: String,
    proof: String,
}

impl Access {
    pub fn new(token: Token) -> Self {
        Self { token, tickets: Arc::default() }
    }

    fn tickets(&self) -> MutexGuard<'_, VecDeque<(String, Instant)>> {
        self.tickets.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the ticket was good. It no longer is.
    fn spend(&self, ticket: &str) -> bool {
        let mut tickets = self.tickets();
        let place = tickets.iter().position(|(other, _)| other == ticket);
        let spent = place.and_then(|place| tickets.remove(place));
        spent.is_some_and(|(_, given)| given.elapsed() < TICKET_LIFE)
    }

    /// `credentials` is a ticket and a signature.
    async fn check_signed(
        &self,
        credentials: &str,
        request: Request,
    ) -> Result<Request, StatusCode> {
        let (ticket, signature) = credentials.split_once(' ').unwrap_or_default();
        if !self.spend(ticket) {
            return Err(StatusCode::UNAUTHORIZED);
        }
        let (head, body) = request.into_parts();
        let body = to_bytes(body, BODY_LIMIT).await.map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)?;
        let path = head.uri.path().as_bytes();
        let expected = self.token.sign(&[b"page", ticket.as_bytes(), path, &body]);
        if !constant_time_eq(signature.as_bytes(), expected.as_bytes()) {
            return Err(StatusCode::UNAUTHORIZED);
        }
        Ok(Request::from_parts(head, Body::from(body)))
    }
}

pub async fn hello(
    State(access): State<Access>,
    Json(Hello { challenge }): Json<Hello>,
) -> Result<Json<Welcome>, StatusCode> {
    let ticket = random_digits().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    let proof = access.token.sign(&[b"gateway", ticket.as_bytes(), challenge.as_bytes()]);
    let mut tickets = access.tickets();
    if tickets.len() == TICKET_LIMIT {
        tickets.pop_front();
    }
    tickets.push_back((ticket.clone(), Instant::now()));
    Ok(Json(Welcome { ticket, proof }))
}

/// Credentials come in a header: a cookie would also go to every other server on loopback.
pub async fn authorize(State(access): State<Access>, request: Request, next: Next) -> Response {
    let given = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let given = given.unwrap_or_default().to_owned();
    let checked = match given.split_once(' ') {
        Some(("Bearer", token)) if access.token.is(token) => Ok(request),
        Some(("Signed", credentials)) => access.check_signed(credentials, request).await,
        _ => Err(StatusCode::UNAUTHORIZED),
    };
    match checked {
        Ok(request) => next.run(request).await,
        Err(status @ StatusCode::UNAUTHORIZED) => {
            let advice = "the token is missing or wrong; open the link that `lanes web` prints";
            (status, [(header::WWW_AUTHENTICATE, "Bearer")], advice).into_response()
        }
        Err(status) => status.into_response(),
    }
}
