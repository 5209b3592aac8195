//! A shell in the guest, at the other end of a virtio port.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::Sender;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

/// Far longer than anything should take, since the processor may be emulated.
pub const PATIENCE: Duration = Duration::from_secs(300);
/// Starts the line that ends an answer. The exit code follows it.
const END: &str = "-- exit code ";

pub fn poll<T>(
    patience: Duration,
    mut look: impl FnMut() -> Result<Option<T>>,
) -> Result<Option<T>> {
    let deadline = Instant::now() + patience;
    loop {
        let found = look()?;
        if found.is_some() || Instant::now() > deadline {
            return Ok(found);
        }
        sleep(Duration::from_millis(250));
    }
}

/// The guest has stopped.
#[derive(Debug, thiserror::Error)]
#[error("the guest is off")]
pub struct Off;

pub struct Shell {
    port: BufReader<UnixStream>,
    /// Is told of each answer.
    pub answered: Option<Sender<()>>,
}

impl Shell {
    pub fn on(port: UnixStream) -> Result<Self> {
        port.set_read_timeout(Some(PATIENCE))?;
        let mut shell = Self { port: BufReader::new(port), answered: None };
        shell.ok("true").context("the guest did not boot")?;
        Ok(shell)
    }

    /// Through PAM, so that logind opens a session.
    pub fn log_in(&mut self, user: &str) -> Result<()> {
        let (code, said) =
            self.exchange(&format!("su --login {user} -c 'echo {END}0; exec bash'; echo {END}$?"))?;
        ensure!(code == 0, "{user} cannot log in: {said}");
        self.ok("test -n \"$XDG_SESSION_ID\"").map(drop)
    }

    pub fn log_out(&mut self) -> Result<()> {
        self.exchange("exit").map(drop)
    }

    /// Gives the script's exit code, and all that it printed.
    pub fn run(&mut self, script: &str) -> Result<(i32, String)> {
        let line = format!("(set -eo pipefail\n{script}\n) </dev/null; printf '\\n{END}%d\\n' $?");
        let answer = self.exchange(&line).with_context(|| format!("at `{script}`"))?;
        self.answered.take_if(|listener| listener.send(()).is_err());
        Ok(answer)
    }

    pub fn ok(&mut self, script: &str) -> Result<String> {
        let (code, said) = self.run(script)?;
        ensure!(code == 0, "`{script}` exited with {code}: {said}");
        Ok(said)
    }

    /// Fails unless the script prints just this, whatever its exit code.
    pub fn prints(&mut self, script: &str, expected: &str) -> Result<()> {
        let (_, said) = self.run(script)?;
        ensure!(said == expected, "`{script}` printed {said:?}, and not {expected:?}");
        Ok(())
    }

    /// Fails unless the script does, in these words.
    pub fn is_refused(&mut self, script: &str, words: &str) -> Result<()> {
        let (code, said) = self.run(script)?;
        ensure!(code != 0 && said.contains(words), "`{script}` exited with {code}: {said}");
        Ok(())
    }

    /// Repeats the script until it succeeds.
    pub fn until(&mut self, script: &str) -> Result<String> {
        let found = poll(PATIENCE, || Ok(Some(self.run(script)?).filter(|(code, _)| *code == 0)))?;
        found.map_or_else(|| self.ok(script), |(_, said)| Ok(said))
    }

    /// What `lanes` answers to these arguments.
    pub fn json(&mut self, args: &str) -> Result<Value> {
        let (_, said) = self.run(&format!("lanes --json {args} 2>/dev/null"))?;
        let answer: Value =
            serde_json::from_str(&said).with_context(|| format!("`lanes {args}`"))?;
        ensure!(answer.get("error").is_none(), "`lanes {args}`: {}", answer["error"]["message"]);
        Ok(answer)
    }

    fn exchange(&mut self, line: &str) -> Result<(i32, String)> {
        self.port.get_mut().write_all(format!("{line}\n").as_bytes()).map_err(|_| Off)?;
        let mut said = String::new();
        loop {
            let mut line = Vec::new();
            match self.port.read_until(b'\n', &mut line) {
                Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {
                    bail!("no answer in {PATIENCE:?}, only {said:?}")
                }
                _ if !line.ends_with(b"\n") => bail!(Off),
                _ => {}
            }
            let line = String::from_utf8_lossy(&line);
            match line.strip_prefix(END) {
                Some(code) => return Ok((code.trim().parse()?, said.trim().to_owned())),
                None => said += &line,
            }
        }
    }
}

/// Alice's tasks, on the scripted agent.
impl Shell {
    /// Starts a task whose turn runs until [`Self::finish`].
    pub fn start(&mut self, task: &str) -> Result<()> {
        self.ok(&format!("lanes run -d -C plain -n {task} 'note {task}; repeat every=1s until={task} think Waiting.; say Done.'"))?;
        self.until(&format!("grep -q '\"text\":\"{task}\"' /kit/agent/ledger.jsonl")).map(drop)
    }

    /// Fails unless the turn that [`Self::start`] began is still running, and completes.
    pub fn finish(&mut self, task: &str) -> Result<()> {
        self.has_state(task, "running")?;
        self.ok(&format!("touch /kit/agent/{task}; lanes wait {task}; lanes close {task}"))?;
        self.prints(&format!("lanes result {task}"), "Done.")
    }

    /// Such as `running` or `failed (out_of_memory)`. Gives the last turn's message.
    pub fn has_state(&mut self, task: &str, expected: &str) -> Result<String> {
        let shown = self.json(&format!("show {task}"))?;
        let state = state_of(&shown);
        let last = shown["turns"].as_array().and_then(|turns| turns.last());
        let message = last.and_then(|turn| turn["message"].as_str()).unwrap_or_default();
        ensure!(state == expected, "{task} is {state}, and not {expected}: {message}");
        Ok(message.to_owned())
    }

    pub fn scheduler_pid(&mut self) -> Result<u64> {
        self.json("status")?["pid"].as_u64().context("`status` has no pid")
    }
}

/// Of a task or a turn.
pub fn state_of(shown: &Value) -> String {
    let state = shown["state"].as_str().unwrap_or_default();
    match shown["cause"].as_str().filter(|cause| !["", "unspecified"].contains(cause)) {
        Some(cause) => format!("{state} ({cause})"),
        None => state.to_owned(),
    }
}
