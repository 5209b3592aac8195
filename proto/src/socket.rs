//! gRPC over a Unix socket.

use std::path::Path;

use tonic::transport::{Channel, Endpoint, Error};

/// Connects to a scheduler's or a worker's socket.
pub async fn connect(socket: &Path) -> Result<Channel, Error> {
    Endpoint::from_shared(format!("unix://{}", socket.display()))?.connect().await
}
