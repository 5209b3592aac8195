//! Stands between a worker and its adapter, and notes how long the adapter takes over each call.
//!
//! A harness's start varies by far more than Lanes adds to it. So the floor is taken from the very
//! turn that is measured: what the adapter would have taken had nothing stood before or between its calls.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use lanes_tests::agent::Ledger;
use serde_json::Value;

pub struct Call {
    pub method: String,
    /// For an adapter's first call, when it was started.
    pub asked: Duration,
    pub answered: Duration,
}

pub fn calls(log: &Path) -> Result<Vec<Call>> {
    let call = |line| {
        let (method, asked, answered) = serde_json::from_str(line)?;
        Ok(Call { method, asked, answered })
    };
    fs::read_to_string(log)?.lines().map(call).collect()
}

pub fn run(log: &Path, command: &[String]) -> Result<()> {
    let (program, args) = command.split_first().context("no adapter to run")?;
    let mut log = File::options().append(true).create(true).open(log)?;
    let mut started = Some(Ledger::now());
    let mut adapter =
        Command::new(program).args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut input, output) =
        adapter.stdin.take().zip(adapter.stdout.take()).context("no pipes")?;
    let open = Arc::new(Mutex::new(HashMap::new()));
    let asking = open.clone();
    std::thread::spawn(move || {
        for line in io::stdin().lines().map_while(Result::ok) {
            let message: Value = serde_json::from_str(&line).unwrap_or_default();
            if let (Some(method), Ok(mut open)) = (message["method"].as_str(), asking.lock()) {
                let asked = started.take().unwrap_or_else(Ledger::now);
                open.insert(message["id"].to_string(), (method.to_owned(), asked));
            }
            let _ = input.write_all((line + "\n").as_bytes());
        }
    });
    for line in BufReader::new(output).split(b'\n') {
        let (mut line, now) = (line?, Ledger::now());
        // An update may be long, and parsing it would hold up the answer behind it.
        let is_update = String::from_utf8_lossy(&line).contains("\"sessionUpdate\"");
        let message = if is_update { None } else { serde_json::from_slice::<Value>(&line).ok() };
        if let Some(answer) = message.filter(|message| message["method"].is_null())
            && let Ok(mut open) = open.lock()
            && let Some((method, asked)) = open.remove(&answer["id"].to_string())
        {
            log.write_all((serde_json::to_string(&(method, asked, now))? + "\n").as_bytes())?;
        }
        line.push(b'\n');
        io::stdout().write_all(&line)?;
    }
    std::process::exit(adapter.wait()?.code().unwrap_or(1))
}
