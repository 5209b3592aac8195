//! What no supervisor can beat: the agent driven directly, and one bare gRPC call.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use lanes_tests::home::Home;
use nix::sys::resource::UsageWho;
use serde_json::{Value, json};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use super::contender::{self, NO_OP};
use super::gauge::{self, millis, sample};
use super::race::{FLOOD, Results, Row};

const SAMPLES: usize = 99;

pub fn run(binaries: &Path) -> Result<Results> {
    let home = contender::home(binaries, 1);
    let timed = |work: &mut dyn FnMut() -> Result<()>| {
        sample(SAMPLES, |_| {
            let start = Instant::now();
            work().map(|()| millis(start.elapsed()))
        })
    };
    let first = timed(&mut || Agent::start(&home)?.prompt(NO_OP))?;
    let mut agent = Agent::start(&home)?;
    let warm = timed(&mut || agent.prompt(NO_OP))?;
    let before = gauge::usage(UsageWho::RUSAGE_SELF)?;
    agent.prompt(FLOOD)?;
    let flood = gauge::usage(UsageWho::RUSAGE_SELF)? - before;

    home.ok(&["ls"]);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut health =
        HealthClient::new(runtime.block_on(lanes_proto::connect(&home.paths.socket()))?);
    let call = timed(&mut || {
        Ok(runtime.block_on(health.check(HealthCheckRequest::default())).map(drop)?)
    })?;
    Ok([
        (Row::FirstTurn, first),
        (Row::WarmTurn, warm),
        (Row::FloodCpu, flood),
        (Row::Status, call),
    ]
    .into())
}

struct Agent {
    process: Child,
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
    session: Value,
}

impl Agent {
    fn start(home: &Home) -> Result<Self> {
        let mut command = home.program(home.binaries.join("scripted-agent"));
        let mut process = command
            .arg("--dir")
            .arg(home.agent.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let (stdin, stdout) =
            process.stdin.take().zip(process.stdout.take()).context("no pipes")?;
        let mut agent =
            Self { process, stdin, stdout: BufReader::new(stdout), session: Value::Null };
        agent.call("initialize", json!({"protocolVersion": 1}))?;
        agent.session = agent
            .call("session/new", json!({"cwd": home.project, "mcpServers": []}))?["sessionId"]
            .take();
        Ok(agent)
    }

    fn prompt(&mut self, text: &str) -> Result<()> {
        let params = json!({"sessionId": self.session, "prompt": [{"type": "text", "text": text}]});
        ensure!(
            self.call("session/prompt", params)?["stopReason"] == "end_turn",
            "the turn did not complete"
        );
        Ok(())
    }

    /// Updates are read and not parsed.
    fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        self.stdin.write_all(format!("{request}\n").as_bytes())?;
        let mut line = String::new();
        while line.is_empty() || line.contains("session/update") {
            line.clear();
            ensure!(self.stdout.read_line(&mut line)? > 0, "the agent closed its output");
        }
        Ok(serde_json::from_str::<Value>(&line)?["result"].take())
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
