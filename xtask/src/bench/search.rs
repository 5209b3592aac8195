//! Finding tasks in a long history.
//!
//! Running 20,000 turns would take many minutes. So each is queued through the API, is given the
//! transcript that a worker would have written, and is then cancelled.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use fastrand::Rng;
use lane_shared::transcript::Writer;
use lanes_proto::v1::entry::Item;
use lanes_proto::v1::{ToolCall, ToolStatus, TurnRequest};
use lanes_tests::home::Home;

use super::driver::Driver;
use super::gauge::{self, sample, time};
use super::{Plan, contender};

const SAMPLES: usize = 19;
const TURNS: u32 = 2;
const PROMPT_WORDS: usize = 40;
const MESSAGE_WORDS: usize = 200;
const PROJECTS: usize = 20;
const FILES: usize = 500;
/// Only the oldest task has these, so that a search for them can stop nowhere early.
const RARE_WORD: &str = "reconciliation";
const RARE_FILE: &str = "src/ledger.rs";

/// This project's own documents, as a source of words with the frequencies of technical prose.
struct Prose {
    words: Vec<String>,
    rng: Rng,
}

impl Prose {
    fn new() -> Result<Self> {
        let mut words = Vec::new();
        for page in glob::glob(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/**/*.md"))? {
            let text = fs::read_to_string(page?)?;
            let others = text.split_whitespace().filter(|word| !word.contains(RARE_WORD));
            words.extend(others.map(str::to_owned));
        }
        Ok(Self { words, rng: Rng::with_seed(1) })
    }

    /// One word in fifty is new, as hashes and names are.
    fn text(&mut self, length: usize) -> String {
        let word = |_| match self.rng.u8(..50) {
            0 => format!("{:x} ", self.rng.u32(..)),
            _ => format!("{} ", self.words[self.rng.usize(..self.words.len())]),
        };
        (0..length).map(word).collect()
    }
}

pub async fn run(plan: &Plan) -> Result<()> {
    let tasks = plan.size(10_000);
    let home = contender::home(&plan.binaries, 1);
    home.run(&["run", "-n", "broken", "error Broken"]).exits(1);
    // Once it has been seen it needs no attention, and is as far down as its age puts it.
    home.ok(&["show", "broken"]);
    // With the one lane taken, a turn is only stored.
    home.start_hanging("busy", "");
    let bytes = fill(&home, tasks).await?;
    let ls = |folder: &str, flags: &[&str]| {
        let mut command = home.command(&[&["ls"], flags].concat());
        command.current_dir(home.project.join(folder));
        command
    };
    let catch_up = time(ls("0", &["--grep", RARE_WORD]))?;
    println!("| Of {tasks} tasks with {:.0} MB of text | Listed | Takes |", bytes as f64 / 1e6);
    println!("| --- | --- | --- |");
    let searches: [(&str, &str, &[&str]); 10] = [
        ("no filter", "0", &[]),
        ("a rare word", "0", &["--grep", RARE_WORD]),
        ("a common word", "0", &["--grep", "the"]),
        ("three words", "0", &["--grep", "worktree adapter timeout"]),
        ("a rare file", "rare", &["--touched", RARE_FILE]),
        ("a busy folder", "0", &["--touched", "src"]),
        ("a busy project", "0", &["--here"]),
        ("a project with one old task", "rare", &["--here"]),
        ("a state that one task has", "0", &["--state", "running"]),
        ("an outcome that one old task has", "0", &["--state", "failed"]),
    ];
    for (what, folder, flags) in searches {
        let table = String::from_utf8(ls(folder, flags).output()?.stdout)?;
        let listed = table.lines().filter(|line| line.contains(" scripted ")).count();
        ensure!(listed > 0, "`ls {}` found nothing: {table}", flags.join(" "));
        let taken = sample(SAMPLES, |_| time(ls(folder, flags)))?;
        let flag = flags.first().map(|flag| format!("`{flag}`, ")).unwrap_or_default();
        println!("| {flag}{what} | {listed} | {taken:.1} ms |");
    }
    let memory = gauge::memory(&[home.scheduler_pid()]);
    let size = fs::metadata(home.paths.search_index())?.len() as f64 / 1e6;
    let removal = sample(SAMPLES, |n| time(home.command(&["rm", &format!("old-{}", n + 1)])))?;
    home.ok(&["restart"]);
    let first = time(ls("0", &["--grep", RARE_WORD]))?;
    fs::remove_file(home.paths.search_index())?;
    let rebuild = time(ls("0", &["--grep", RARE_WORD]))? / 1000.0;
    println!(
        "\nThe index takes {size:.0} MB on disk, and the scheduler {memory:.1} MB of memory. `rm` takes {removal:.0} ms."
    );
    println!(
        "The first search takes {catch_up:.0} ms after the filling, {first:.0} ms after a restart, and {rebuild:.1} s with the index deleted.\n"
    );
    Ok(())
}

/// Returns the bytes of prompts and messages.
async fn fill(home: &Home, tasks: usize) -> Result<usize> {
    let mut driver = Driver::new(home).await;
    let mut prose = Prose::new()?;
    let mut bytes = 0;
    for number in 0..tasks {
        let is_rare = number == 0;
        let name = format!("old-{number}");
        let project = if is_rare { "rare".to_owned() } else { (number % PROJECTS).to_string() };
        let project = home.project.join(project);
        fs::create_dir_all(&project)?;
        driver.directory = project.display().to_string();
        let mut id = String::new();
        for seq in 1..=TURNS {
            let prompt = prose.text(PROMPT_WORDS);
            let mut message = prose.text(MESSAGE_WORDS);
            let mut file = format!("src/module_{}.rs", prose.rng.usize(..FILES));
            if is_rare {
                message += RARE_WORD;
                file = RARE_FILE.to_owned();
            }
            bytes += prompt.len() + message.len();
            match seq {
                1 => id = driver.submit(&name, &prompt).await?,
                _ => driver.send(&name, &prompt).await?,
            }
            let mut transcript = Writer::new(home.paths.task(&id));
            transcript.push(seq, false, edit(&project.join(file)));
            transcript.push(seq, false, Item::Text(message));
            transcript.flush()?;
        }
        driver.client.cancel(TurnRequest { task: name, turn: 0 }).await?;
    }
    Ok(bytes)
}

fn edit(file: &Path) -> Item {
    Item::Tool(ToolCall {
        id: "edit".into(),
        kind: "edit".into(),
        status: ToolStatus::Completed.into(),
        paths: vec![file.display().to_string()],
        ..ToolCall::default()
    })
}
