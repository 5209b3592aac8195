//! What goes into the index: prompts from the store, and the rest from a turn's files.

use std::sync::Arc;

use lane_shared::transcript;
use lanes_client::text;
use lanes_core::{Millis, Refusal, Spec, TaskId, TurnKey};
use lanes_git::Snapshots;
use lanes_proto::v1::TurnResult;
use lanes_setup::home::Home;

use super::index::{Addition, Progress};
use super::{place, words};
use crate::engine::Reader;
use crate::error::Result;

/// How much is searched at each end of a prompt, and of all that the agent said in a turn.
const END_BYTES: usize = 64 << 10;
const LAST_WORDS: usize = 300;

/// What one batch may take of the loop's time.
const BATCH_TURNS: usize = 128;
const BATCH_PROMPT_BYTES: usize = 1 << 20;

/// What the store has, and the index lacks, of some tasks.
#[derive(Default)]
pub struct Batch {
    /// With when each settled, if it has and the batch holds the rest of it.
    pub tasks: Vec<(TaskId, Option<Millis>)>,
    pub turns: Vec<Unread>,
    pub removed: Vec<TaskId>,
    /// The tasks of which nothing is left for a later batch.
    pub finished: Vec<TaskId>,
    prompt_bytes: usize,
}

pub struct Unread {
    key: TurnKey,
    spec: Arc<Spec>,
    /// Empty if the index has it.
    prompt: String,
    has_ended: bool,
}

impl Batch {
    /// Takes from the first tasks, until it is full.
    pub fn gather(reader: &Reader, tasks: Vec<(TaskId, Progress)>) -> Result<Self> {
        let mut batch = Self::default();
        for (id, progress) in tasks {
            if !batch.take(reader, id, progress)? {
                break;
            }
            batch.finished.push(id);
        }
        Ok(batch)
    }

    /// Returns whether there was room for all of the task.
    fn take(&mut self, reader: &Reader, id: TaskId, progress: Progress) -> Result<bool> {
        let records = reader.records();
        let task = match records.task(id) {
            Err(Refusal::Removed(_)) => {
                self.removed.push(id);
                return Ok(true);
            }
            task => task?,
        };
        let spec = Arc::new(task.spec.clone());
        for seq in progress.open.into_iter().chain(progress.through + 1..=task.turns) {
            let key = id.turn(seq);
            let turn = match records.turn(key) {
                Err(Refusal::NoSuchTurn { .. }) => continue,
                turn => turn?,
            };
            let is_new = seq > progress.through;
            if !is_new && !turn.is_ended() {
                continue;
            }
            if self.turns.len() >= BATCH_TURNS || self.prompt_bytes >= BATCH_PROMPT_BYTES {
                self.tasks.push((id, None));
                return Ok(false);
            }
            // Lanes' own prompts quote other tasks and the output of checks.
            let is_wanted = is_new && turn.has_own_words();
            let prompt = is_wanted.then(|| reader.store.prompt(key).ok()).flatten();
            let prompt = prompt.unwrap_or_default();
            self.prompt_bytes += prompt.size();
            let prompt = ends(&prompt.text);
            self.turns.push(Unread { key, spec: spec.clone(), prompt, has_ended: turn.is_ended() });
        }
        self.tasks.push((id, task.settled.then_some(task.updated)));
        Ok(true)
    }
}

impl Unread {
    /// Blocks.
    pub fn read(self, home: &Home) -> Addition {
        let Self { key, spec, prompt, has_ended } = self;
        if !has_ended {
            return Addition {
                key,
                text: words::fold(&prompt),
                last_words: None,
                files: Vec::new(),
            };
        }
        let result = result(home, key);
        let recorded = Snapshots::new(home).files_of(&key.task.to_string(), key.seq);
        // Outside git there is only the agent's own account.
        let files =
            recorded.as_ref().ok().and_then(Option::as_ref).unwrap_or(&result.files_changed);
        Addition {
            key,
            text: words::fold(
                &[prompt, ends(&result.steers.join("\n")), ends(&result.text)].join("\n"),
            ),
            last_words: Some(last_words(&result, spec.runs_commands)),
            files: files.iter().map(|file| place::changed_by(&spec, file)).collect(),
        }
    }
}

/// Blocks. One transcript that cannot be read must not keep all others from being found.
pub fn result(home: &Home, key: TurnKey) -> TurnResult {
    let summary = transcript::summary(&home.task(key.task), key.seq);
    summary.map(|summary| summary.result).unwrap_or_else(|error| {
        tracing::warn!(task = %key.task, turn = key.seq, %error, "cannot read a transcript");
        TurnResult::default()
    })
}

/// An agent sums up at the start of its final message, and a command on its last line.
pub fn last_words(result: &TurnResult, is_command: bool) -> String {
    let message = ends(&result.final_message);
    let said = match is_command {
        // What a progress bar drew last comes after a carriage return.
        true => message.rsplit(['\n', '\r']).map(text::inline).find(|line| !line.is_empty()),
        false => Some(text::clean(&message)),
    };
    text::start(&said.unwrap_or_default(), LAST_WORDS)
}

/// The text, less its middle if it is long.
fn ends(text: &str) -> String {
    if text.len() <= 2 * END_BYTES {
        return text.to_owned();
    }
    let start = &text[..text.floor_char_boundary(END_BYTES)];
    let end = &text[text.ceil_char_boundary(text.len() - END_BYTES)..];
    format!("{start}\n{end}")
}
