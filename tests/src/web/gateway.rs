//! A running `lanes web`, and a port forward to it like that of `ssh -L`.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::home::{Home, Running};

/// Dropping it kills it.
pub struct Gateway {
    pub port: u16,
    pub token: String,
    pub link: String,
    _process: Running,
}

impl Gateway {
    pub fn start(home: &Home) -> Self {
        Self::on(home, 0)
    }

    pub fn on(home: &Home, port: u16) -> Self {
        let mut command = home.command(&["web", "--port", &port.to_string()]);
        let process = Running::start(command.env("STARTED_BY", "the gateway"));
        process.until_printed("Ctrl-C");
        let link = process.stdout().trim().to_owned();
        let rest = link.strip_prefix("http://127.0.0.1:").expect("a link to loopback");
        let (port, token) = rest.split_once("/#token=").unwrap();
        Self { port: port.parse().unwrap(), token: token.into(), link, _process: process }
    }

    /// The link without its token.
    pub fn address(&self) -> String {
        format!("http://127.0.0.1:{}/", self.port)
    }

    /// The link through another local port, and a count of the bytes that the browser gets there.
    pub fn forward(&self) -> (String, Arc<AtomicUsize>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let near_port = listener.local_addr().unwrap().port();
        let (far_port, received) = (self.port, Arc::new(AtomicUsize::new(0)));
        let count = received.clone();
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(("127.0.0.1", far_port)) else { continue };
                pipe(near.try_clone().unwrap(), far.try_clone().unwrap(), Arc::default());
                pipe(far, near, count.clone());
            }
        });
        (format!("http://localhost:{near_port}/#token={}", self.token), received)
    }
}

fn pipe(mut from: TcpStream, mut to: TcpStream, count: Arc<AtomicUsize>) {
    thread::spawn(move || -> io::Result<()> {
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            count.fetch_add(length, Ordering::Relaxed);
            to.write_all(&buffer[..length])?;
        }
        to.shutdown(Shutdown::Both)
    });
}
