//! JSON-RPC lines on stdout.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::Mutex;

use serde_json::{Value, json};

/// Stdout without std's line buffering, which would hold back half frames and slow a flood.
pub struct Wire(Mutex<File>);

impl Wire {
    pub fn stdout() -> io::Result<Self> {
        Ok(Self(Mutex::new(io::stdout().as_fd().try_clone_to_owned()?.into())))
    }

    pub fn write(&self, bytes: &[u8]) -> io::Result<()> {
        self.0.lock().unwrap().write_all(bytes)
    }

    /// A client that has gone is noticed at stdin, where `ignore eof` decides what follows.
    pub fn send(&self, message: Value) {
        let _ = self.write(&frame(message));
    }
}

pub fn frame(mut message: Value) -> Vec<u8> {
    message["jsonrpc"] = "2.0".into();
    (message.to_string() + "\n").into_bytes()
}

pub fn update(session: Option<&str>, update: Value) -> Value {
    json!({"method": "session/update", "params": {"sessionId": session, "update": update}})
}

/// An error with its own JSON-RPC code; any other is an internal error.
#[derive(Debug)]
pub struct RpcError(pub i64, pub String);

impl std::fmt::Display for RpcError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.1)
    }
}

pub fn error(id: &Value, error: &anyhow::Error) -> Value {
    let code = error.downcast_ref::<RpcError>().map_or(-32603, |coded| coded.0);
    json!({"id": id, "error": {"code": code, "message": format!("{error:#}")}})
}
