//! The design that Lanes does not use: several sessions in one adapter, spoken to directly.

use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use lane_shared::folder::LaneFolder;
use lane_shared::tree::Mark;
use lanes_probe::Cost;
use lanes_tests::real::Rig;
use serde_json::{Value, json};

pub const SESSIONS: usize = 4;
const PROMPT: &str = "Run `sh wait.sh` and reply with what it printed.";
const SCRIPT: &str = ": > started\nwhile [ -e ../hold ]; do sleep 1; done\n: > finished\n";
const TO_START: Duration = Duration::from_secs(180);
const TO_FINISH: Duration = Duration::from_secs(30);

pub struct Shared {
    /// With 1, 2 and 4 sessions sent into a command, as the probe's are.
    pub costs: Vec<Cost>,
    /// Turns whose command ran to its end, and which were then answered.
    pub finished: usize,
}

pub fn measure(rig: &Rig) -> Result<Shared> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let mut adapter = Adapter::start(rig)?;
    adapter.call("initialize", json!({"protocolVersion": 1, "clientCapabilities": {}}))?;
    fs::write(rig.file("hold"), "")?;
    let (mut costs, mut turns) = (Vec::new(), Vec::new());
    for count in 1..=SESSIONS {
        let directory = rig.file(&count.to_string());
        fs::create_dir(&directory)?;
        fs::write(directory.join("wait.sh"), SCRIPT)?;
        let session = adapter.call("session/new", json!({"cwd": directory, "mcpServers": []}))?;
        let prompt = json!([{"type": "text", "text": PROMPT}]);
        let params = json!({"sessionId": session["sessionId"], "prompt": prompt});
        let turn = adapter.send("session/prompt", params)?;
        let started = adapter.until(TO_START, |_| directory.join("started").exists())?;
        ensure!(started, "session {count} of one adapter did not run its command");
        if count.is_power_of_two() {
            costs.push(runtime.block_on(Cost::measure(count, || adapter.mark.members())));
        }
        turns.push((turn, directory.join("finished")));
    }
    fs::remove_file(rig.file("hold"))?;
    let finished = |answers: &HashMap<u64, Value>| {
        let ended = |id| answers.get(id).is_some_and(|a| a["result"]["stopReason"] == "end_turn");
        turns.iter().filter(|(id, file)| ended(id) && file.exists()).count()
    };
    adapter.until(TO_FINISH, |answers| finished(answers) == SESSIONS)?;
    Ok(Shared { costs, finished: finished(&adapter.answers) })
}

/// Allows whatever the agent asks. Dropping it kills the agent's whole tree.
struct Adapter {
    process: Child,
    mark: Mark,
    frames: Receiver<Value>,
    requests: u64,
    answers: HashMap<u64, Value>,
}

impl Adapter {
    fn start(rig: &Rig) -> Result<Self> {
        let (words, mark) =
            (rig.harness.facts().command, Mark::of(&LaneFolder(rig.project.clone())));
        let mut command = rig.scratch.command(words[0]);
        command
            .args(&words[1..])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        mark.apply(&mut command);
        let mut process = command.spawn()?;
        let lines = BufReader::new(process.stdout.take().context("no pipe")?).lines();
        let (sender, frames) = mpsc::channel();
        thread::spawn(move || {
            let frames = lines.map_while(Result::ok).map(|line| serde_json::from_str(&line));
            frames.flatten().try_for_each(|frame: Value| sender.send(frame))
        });
        Ok(Self { process, mark, frames, requests: 0, answers: HashMap::new() })
    }

    fn write(&mut self, mut frame: Value) -> Result<()> {
        frame["jsonrpc"] = "2.0".into();
        let stdin = self.process.stdin.as_mut().context("no pipe")?;
        Ok(stdin.write_all(format!("{frame}\n").as_bytes())?)
    }

    fn send(&mut self, method: &str, params: Value) -> Result<u64> {
        self.requests += 1;
        self.write(json!({"id": self.requests, "method": method, "params": params}))?;
        Ok(self.requests)
    }

    fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        let id = self.send(method, params)?;
        self.until(TO_START, |answers| answers.contains_key(&id))?;
        let answer = self.answers.get(&id).with_context(|| format!("no answer to {method}"))?;
        answer.get("result").cloned().with_context(|| format!("{method} failed: {answer}"))
    }

    /// Serves the agent until the condition holds, and says whether it did in time.
    fn until(
        &mut self,
        limit: Duration,
        met: impl Fn(&HashMap<u64, Value>) -> bool,
    ) -> Result<bool> {
        let start = Instant::now();
        while !met(&self.answers) && start.elapsed() < limit {
            match self.frames.recv_timeout(Duration::from_millis(100)) {
                Ok(frame) => self.take(frame)?,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => bail!("the adapter has ended"),
            }
        }
        Ok(met(&self.answers))
    }

    fn take(&mut self, frame: Value) -> Result<()> {
        if frame["method"] == "session/request_permission" {
            let mut options = frame["params"]["options"].as_array().into_iter().flatten();
            let allow = options.find(|option| option["kind"] == "allow_once");
            let allow = &allow.context("a request cannot be allowed")?["optionId"];
            let outcome = json!({"outcome": "selected", "optionId": allow});
            self.write(json!({"id": frame["id"], "result": {"outcome": outcome}}))?;
        } else if let (None, Some(id)) = (frame.get("method"), frame["id"].as_u64()) {
            self.answers.insert(id, frame);
        }
        Ok(())
    }
}

impl Drop for Adapter {
    fn drop(&mut self) {
        while self.mark.kill() > 0 {
            thread::sleep(Duration::from_millis(10));
        }
        let _ = self.process.wait();
    }
}
