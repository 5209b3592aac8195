//! Two calls to systemd's user manager, in D-Bus over its private socket. A bus library would take
//! more memory than all the rest of a worker, and `systemd-run` more time than a turn.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

const METHOD_CALL: u8 = 1;
const METHOD_RETURN: u8 = 2;
const ERROR: u8 = 3;

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Flag(bool),
    Number(u64),
    Text(&'a str),
    Signal(i32),
    Units(&'a [&'a str]),
    /// A list of processes with only the caller in it, in whatever pid namespace that is.
    Caller,
}

pub type Property<'a> = (&'a str, Value<'a>);

/// The manager has answered with an error, in these words.
#[derive(Debug, thiserror::Error)]
#[error("systemd refuses: {0}")]
pub struct Refusal(String);

pub struct Manager {
    socket: BufReader<UnixStream>,
    deadline: Instant,
}

impl Manager {
    /// All calls together may take as long as `patience`.
    pub fn connect(socket: &Path, patience: Duration) -> Result<Self> {
        let mut socket = UnixStream::connect(socket)?;
        socket.set_read_timeout(Some(patience))?;
        let deadline = Instant::now() + patience;
        let user = nix::unistd::geteuid().to_string();
        let user: String = user.bytes().map(|digit| format!("{digit:x}")).collect();
        socket.write_all(format!("\0AUTH EXTERNAL {user}\r\nBEGIN\r\n").as_bytes())?;
        let (mut socket, mut answer) = (BufReader::new(socket), String::new());
        socket.read_line(&mut answer).context("systemd does not answer")?;
        ensure!(answer.starts_with("OK "), Refusal(answer));
        Ok(Self { socket, deadline })
    }

    /// Returns when the job that starts the unit has ended, well or not.
    pub fn start(&mut self, unit: &str, properties: &[Property]) -> Result<()> {
        let mut body = Wire::default();
        body.text(unit).text("fail").properties(properties).array(8, |_| {});
        self.call("StartTransientUnit", "ssa(sv)a(sa(sv))", body)?;
        // On this socket it tells of all jobs unasked.
        loop {
            let (_, fields, body) = self.receive()?;
            if holds(&fields, "JobRemoved") && holds(&body, unit) {
                return Ok(());
            }
        }
    }

    pub fn change(&mut self, unit: &str, properties: &[Property]) -> Result<()> {
        const UNTIL_REBOOT: u32 = 1;
        let mut body = Wire::default();
        body.text(unit).word(UNTIL_REBOOT).properties(properties);
        self.call("SetUnitProperties", "sba(sv)", body)
    }

    fn call(&mut self, method: &str, signature: &str, body: Wire) -> Result<()> {
        const SERIAL: u32 = 1;
        let mut message = Wire(vec![b'l', METHOD_CALL, 0, 1]);
        message.word(body.0.len() as u32).word(SERIAL).array(8, |fields| {
            fields.field(1, "o").text("/org/freedesktop/systemd1");
            fields.field(2, "s").text("org.freedesktop.systemd1.Manager");
            fields.field(3, "s").text(method);
            fields.field(8, "g").signature(signature);
        });
        message.align(8).bytes(&body.0);
        self.socket.get_mut().write_all(&message.0)?;
        loop {
            match self.receive()? {
                (METHOD_RETURN, ..) => return Ok(()),
                (ERROR, _, body) => {
                    let words = String::from_utf8_lossy(body.get(4..).unwrap_or_default());
                    bail!(Refusal(words.trim_end_matches('\0').to_owned()))
                }
                _ => {}
            }
        }
    }

    /// A message's kind, the fields of its header, and its body.
    fn receive(&mut self) -> Result<(u8, Vec<u8>, Vec<u8>)> {
        let head = self.read(16)?;
        let length = |at: usize| {
            let bytes = [head[at], head[at + 1], head[at + 2], head[at + 3]];
            let read = if head[0] == b'l' { u32::from_le_bytes } else { u32::from_be_bytes };
            read(bytes) as usize
        };
        Ok((head[1], self.read(length(12).next_multiple_of(8))?, self.read(length(4))?))
    }

    fn read(&mut self, length: usize) -> Result<Vec<u8>> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        self.socket.get_ref().set_read_timeout(Some(left)).context("systemd takes too long")?;
        let mut bytes = vec![0; length];
        self.socket.read_exact(&mut bytes).context("systemd does not answer")?;
        Ok(bytes)
    }
}

fn holds(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

/// D-Bus's encoding, in which each value starts at a multiple of its size.
#[derive(Default)]
struct Wire(Vec<u8>);

impl Wire {
    fn align(&mut self, to: usize) -> &mut Self {
        self.0.resize(self.0.len().next_multiple_of(to), 0);
        self
    }

    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend(bytes);
        self
    }

    fn word(&mut self, word: u32) -> &mut Self {
        self.align(4).bytes(&word.to_le_bytes())
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.word(text.len() as u32).bytes(text.as_bytes()).bytes(&[0])
    }

    fn signature(&mut self, types: &str) -> &mut Self {
        self.bytes(&[types.len() as u8]).bytes(types.as_bytes()).bytes(&[0])
    }

    fn field(&mut self, code: u8, kind: &str) -> &mut Self {
        self.align(8).bytes(&[code]).signature(kind)
    }

    fn array(&mut self, alignment: usize, fill: impl FnOnce(&mut Self)) -> &mut Self {
        let after_length = self.word(0).0.len();
        let start = self.align(alignment).0.len();
        fill(self);
        let length = (self.0.len() - start) as u32;
        self.0[after_length - 4..after_length].copy_from_slice(&length.to_le_bytes());
        self
    }

    fn properties(&mut self, properties: &[Property]) -> &mut Self {
        self.array(8, |wire| {
            for (name, value) in properties {
                wire.align(8).text(name).variant(*value);
            }
        })
    }

    fn variant(&mut self, value: Value) -> &mut Self {
        match value {
            Value::Flag(flag) => self.signature("b").word(flag.into()),
            Value::Number(number) => self.signature("t").align(8).bytes(&number.to_le_bytes()),
            Value::Text(text) => self.signature("s").text(text),
            Value::Signal(signal) => self.signature("i").word(signal as u32),
            Value::Units(units) => self.signature("as").array(4, |wire| {
                units.iter().for_each(|unit| _ = wire.text(unit));
            }),
            Value::Caller => self.signature("au").array(4, |wire| _ = wire.word(0)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixListener;

    use super::*;

    /// How a start ends with a manager that says this much, and then no more.
    fn start_against(answers: &[u8]) -> Result<()> {
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("private");
        let listener = UnixListener::bind(&socket).unwrap();
        std::thread::scope(|threads| {
            threads.spawn(|| {
                let (mut caller, _) = listener.accept().unwrap();
                let _ = caller.write_all(answers);
                let _ = caller.read_to_end(&mut Vec::new());
            });
            Manager::connect(&socket, Duration::from_secs(1))?.start("a.scope", &[])
        })
    }

    #[test]
    fn a_manager_that_is_silent_or_refuses_is_not_waited_for() {
        for silence in [&b""[..], b"OK 0\r\n"] {
            assert!(!start_against(silence).unwrap_err().is::<Refusal>());
        }
        let mut error = Wire(vec![b'l', ERROR, 0, 1]);
        error.word(8).word(1).word(0).text("No.");
        let refused = start_against(&[b"OK 0\r\n", &error.0[..]].concat()).unwrap_err();
        assert_eq!(refused.to_string(), "systemd refuses: No.");
    }
}
