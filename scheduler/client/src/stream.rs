//! Streams that go on through a restart or a crash of the scheduler, with nothing repeated or missed.

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use lanes_proto::v1::{ReadTranscriptRequest, ReadTranscriptResponse, WatchRequest, WatchResponse};
use tonic::{Response, Status, Streaming};

pub use crate::connection::Outage;
use crate::connection::{CallError, Connection};
use crate::reach::Client;

pub enum Event<M> {
    Message(M),
    /// The stream is about to connect again.
    Lost(Outage),
}

pub struct Events<M>(BoxStream<'static, Result<Event<M>>>);

impl<M> Events<M> {
    /// `None` once the stream is complete. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Event<M>>> {
        self.0.next().await.transpose()
    }

    /// As [`Self::next`], for a reader that need not know of outages.
    pub async fn message(&mut self) -> Result<Option<M>> {
        while let Some(event) = self.next().await? {
            if let Event::Message(message) = event {
                return Ok(Some(message));
            }
        }
        Ok(None)
    }
}

/// Changes to these tasks, or with none to all. It starts with a snapshot, as it does again after
/// each outage, and is never complete.
pub fn watch(connection: &Connection, tasks: Vec<String>) -> Events<WatchResponse> {
    watch_with(connection, WatchRequest { tasks, last_words: false })
}

pub fn watch_with(connection: &Connection, request: WatchRequest) -> Events<WatchResponse> {
    resumed(connection.clone(), request)
}

/// A turn's transcript. The request must name the turn, or it could resume in another.
pub fn transcript(
    connection: &Connection,
    request: ReadTranscriptRequest,
) -> Events<ReadTranscriptResponse> {
    resumed(connection.clone(), Reading { request, turn_has_ended: false })
}

/// Where a stream stands, so that it can be opened there again.
trait Position: Send + 'static {
    type Message: Send;

    fn open(
        &self,
        client: &mut Client,
    ) -> impl Future<Output = Result<Response<Streaming<Self::Message>>, Status>> + Send;

    fn advance(&mut self, message: &Self::Message);

    /// Whether a stream that ends here has said all that it was asked for.
    fn may_end(&self) -> bool;
}

impl Position for WatchRequest {
    type Message = WatchResponse;

    async fn open(
        &self,
        client: &mut Client,
    ) -> Result<Response<Streaming<WatchResponse>>, Status> {
        client.watch(self.clone()).await
    }

    fn advance(&mut self, _: &WatchResponse) {}

    fn may_end(&self) -> bool {
        false
    }
}

struct Reading {
    request: ReadTranscriptRequest,
    turn_has_ended: bool,
}

impl Position for Reading {
    type Message = ReadTranscriptResponse;

    async fn open(
        &self,
        client: &mut Client,
    ) -> Result<Response<Streaming<Self::Message>>, Status> {
        client.read_transcript(self.request.clone()).await
    }

    fn advance(&mut self, page: &ReadTranscriptResponse) {
        self.request.cursor = page.cursor;
        self.turn_has_ended |= page.turn.as_ref().is_some_and(|turn| turn.state().is_final());
    }

    fn may_end(&self) -> bool {
        self.turn_has_ended || !self.request.follow
    }
}

fn resumed<P: Position>(mut connection: Connection, mut position: P) -> Events<P::Message> {
    Events(Box::pin(async_stream::try_stream! {
        loop {
            let client = connection.client().await?;
            let failure = match position.open(client).await.map(Response::into_inner) {
                Err(status) => Some(status),
                Ok(mut messages) => loop {
                    match messages.message().await {
                        Ok(Some(message)) => {
                            position.advance(&message);
                            yield Event::Message(message);
                        }
                        Ok(None) => break None,
                        Err(status) => break Some(status),
                    }
                },
            };
            let outage = match failure {
                Some(status) => Outage::of(&status).ok_or(CallError(status))?,
                None if position.may_end() => break,
                None => Outage::Crash,
            };
            yield Event::Lost(outage);
            connection.reconnect(outage).await?;
        }
    }))
}
