//! The prompt of a task that takes over from another.

use std::collections::{BTreeMap, BTreeSet};

use lanes_core::{Cause, Stage, State, Task, TaskId, TurnKey};
use lanes_proto::Word;
use lanes_proto::v1::Environment;

use super::Api;
use crate::engine::Reader;
use crate::error::Result;

/// What all the earlier instructions may take together, and the last answer.
const INSTRUCTION_BYTES: usize = 128 << 10;
const ANSWER_BYTES: usize = 32 << 10;
/// No instruction is cut shorter. Where that leaves no room for all, the middle ones are left out.
const LEAST_BYTES: usize = 256;
const FILES_NAMED: usize = 500;

pub(super) struct Handoff {
    pub prompt: String,
    pub remarks: Vec<String>,
}

struct Instruction {
    heading: String,
    text: String,
}

impl Api {
    /// The source's instructions, result and changed files, and then what the person adds.
    pub(super) async fn handoff(
        &self,
        source: TaskId,
        addition: &str,
        environment: Option<Environment>,
    ) -> Result<Handoff> {
        let task = self.task(source).await?;
        let view = self.view_task(source).await?;
        let mut instructions = Vec::new();
        let mut files = BTreeSet::new();
        let mut answer = String::new();
        let mut turns = Vec::new();
        for key in (1..=task.turns).map(|seq| source.turn(seq)) {
            turns.push(self.engine.read(move |it| Ok(it.records().turn(key)?.into_owned())).await?);
        }
        // A request fares as the last continuation of it that ran.
        let ran = turns.iter().filter(|turn| turn.started.is_some());
        let fates: BTreeMap<_, _> = ran.filter_map(|it| Some((it.continues?.first, it))).collect();
        for turn in &turns {
            let key = turn.key;
            if turn.has_own_words() {
                let stage = fates.get(&key.seq).unwrap_or(&turn).stage.clone();
                instructions
                    .extend(self.engine.read(move |it| instruction(it, key, &stage)).await?);
            }
            let result = self.fold(key, lane_shared::transcript::result).await?;
            let heading = format!("During turn {}", key.seq);
            let steered = |text| Instruction { heading: heading.clone(), text };
            instructions.extend(result.steers.into_iter().map(steered));
            files.extend(result.files_changed.into_iter().map(|path| within_checkout(&task, path)));
            if !result.final_message.trim().is_empty() {
                answer = shorten(result.final_message.trim(), ANSWER_BYTES);
            }
        }
        // Tool calls do not tell what a command changed. Git does, where it has a record.
        if let Some(root) = &task.spec.root {
            let changed = async {
                let git = self.git_for(&task, environment).await.ok()?;
                self.snapshots.stat(&git, root, &source.to_string(), None).await.ok()
            };
            let paths =
                changed.await.into_iter().flatten().flat_map(|file| [file.old_path, file.path]);
            files.extend(paths.filter(|path| !path.is_empty()));
        }

        let mut prompt = format!(
            "You are taking over from another agent ({}), whose task ended as {}. This is a new session: \
             you have none of its conversation, only what follows and the files in this directory.\n",
            view.harness,
            view.state().word()
        );
        let changed = match task.spec.root {
            Some(_) => "Files that changed since it started, from the top of the checkout",
            None => "Files that changed since it started",
        };
        let addition = match addition.trim() {
            "" => "Check where the work stands, and carry it on.",
            addition => addition,
        };
        let asked = match &instructions[..] {
            [only] if only.heading == "Turn 1" => only.text.clone(),
            _ => in_order(instructions),
        };
        let sections = [
            ("What it was asked", asked),
            ("What it answered last", answer),
            (changed, list(files)),
            ("What you are asked", addition.to_owned()),
        ];
        for (heading, text) in sections.iter().filter(|(_, text)| !text.trim().is_empty()) {
            prompt += &format!("\n## {heading}\n{}\n", text.trim());
        }
        let held = (view.held > 0).then(|| {
            format!(
                "The new task is told of the turns that are held in {0}. They stay held there, and `lanes cancel {0}` drops them.",
                view.name
            )
        });
        Ok(Handoff { prompt, remarks: held.into_iter().collect() })
    }
}

/// Nothing for what the person took back before it started.
fn instruction(reader: &Reader, key: TurnKey, stage: &Stage) -> Result<Option<Instruction>> {
    let fate = match stage {
        Stage::Ended { outcome, .. } => match (outcome.state, outcome.cause) {
            (State::Completed, _) => String::new(),
            (State::Cancelled, Cause::Expired) => " (it expired before it could start)".to_owned(),
            (State::Cancelled, _) => return Ok(None),
            (state, _) => format!(" (it ended as {})", state.word()),
        },
        _ => " (it is held, and has not run)".to_owned(),
    };
    let prompt = reader.store.prompt(key)?;
    let mut text = shorten(prompt.text.trim(), INSTRUCTION_BYTES);
    text.extend(prompt.files.iter().map(|file| format!("\n[file: {}]", file.path)));
    Ok(Some(Instruction { heading: format!("Turn {}{fate}", key.seq), text }))
}

/// Short instructions stay whole, and the long ones share the room that is left.
fn in_order(mut instructions: Vec<Instruction>) -> String {
    let cost = |share: usize, all: &[Instruction]| -> usize {
        all.iter().map(|it| it.heading.len() + it.text.len().min(share)).sum()
    };
    let mut left_out = 0;
    while cost(LEAST_BYTES, &instructions) > INSTRUCTION_BYTES {
        let middle = instructions.len() / 2;
        left_out += instructions.drain(middle - middle / 8..=middle + middle / 8).count();
    }
    let mut share = INSTRUCTION_BYTES;
    while share > LEAST_BYTES && cost(share, &instructions) > INSTRUCTION_BYTES {
        share = (share * 9 / 10).max(LEAST_BYTES);
    }
    let mut text = "In order. Where two disagree, the later stands.\n".to_owned();
    if left_out > 0 {
        text += &format!("{left_out} turns in the middle are left out.\n");
    }
    for Instruction { heading, text: words } in &instructions {
        text += &format!("\n### {heading}\n{}\n", shorten(words, share));
    }
    text
}

/// Keeps the start and the end, and says so between them.
fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let head = &text[..text.floor_char_boundary(limit / 2)];
    let tail = &text[text.ceil_char_boundary(text.len() - limit / 2)..];
    format!("{head}\n[{} bytes are left out here]\n{tail}", text.len() - head.len() - tail.len())
}

fn list(files: BTreeSet<String>) -> String {
    let more = files.len().checked_sub(FILES_NAMED).filter(|&more| more > 0);
    let lines =
        files.into_iter().take(FILES_NAMED).chain(more.map(|more| format!("and {more} more")));
    lines.collect::<Vec<_>>().join("\n")
}

/// The new task may work in another folder, and must not be sent to this one.
fn within_checkout(task: &Task, path: String) -> String {
    let below = path.strip_prefix(task.spec.place()).and_then(|rest| rest.strip_prefix('/'));
    below.unwrap_or(&path).to_owned()
}
