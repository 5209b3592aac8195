//! Keeps what a person typed into a secret field out of all that the lane stores, though the agent
//! repeat it, and in however many pieces.

use std::collections::{BTreeMap, BTreeSet};

use lanes_proto::SECRET;
use lanes_proto::v1::{Question, ToolCall, ToolStatus, entry::Item};
use lanes_proto::worker::Outcome;
use serde_json::json;

use crate::machine::{Event, Stop};

/// How long the rest of a secret may take to come, where no turn's end will say that it has not.
const REST_WAIT: u64 = 500;

/// A value with fewer bytes is part of many words, so it is masked only where it is a word itself.
const DISTINCT: usize = 4;

#[derive(Default)]
pub struct Secrets {
    /// Longest first, since one may hold another.
    values: Vec<String>,
    /// The end of each stream, while it could be the start of a secret.
    held: BTreeMap<Stream, String>,
    held_at: u64,
    /// The streams that have been let through to the middle of a word.
    mid_word: BTreeSet<Stream>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Stream {
    Thought,
    Text,
    /// The output of the call with this id.
    Tool(String),
}

impl Secrets {
    /// Also as it stands in JSON, and in JSON within JSON, and line by line, as in a diff.
    pub fn add(&mut self, value: &str) {
        let escape = |text: &str| {
            let quoted = json!(text).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        };
        let value = value.trim();
        // A line such as the `{` of a key file gives nothing away.
        let lines = value.lines().filter(|line| line.contains(char::is_alphanumeric));
        self.values.extend(lines.map(|line| line.trim().to_owned()));
        self.values.extend([value.to_owned(), escape(value), escape(&escape(value))]);
        self.values.retain(|value| !value.is_empty());
        self.values.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        self.values.dedup();
    }

    pub fn masked(&self, text: &str) -> String {
        self.scan(text, false, &mut false).0
    }

    /// Masks the secrets in `text`. If more `may_follow`, it also splits off an end that begins one.
    fn scan<'a>(&self, text: &'a str, may_follow: bool, mid_word: &mut bool) -> (String, &'a str) {
        let is_of_word = |character: char| character.is_ascii_alphanumeric();
        let mut clean = String::with_capacity(text.len());
        let mut rest = text;
        let mut is_escaped = false;
        while let Some(next) = rest.chars().next() {
            let is_short = |value: &str| value.len() < DISTINCT;
            let mut values = self.values.iter().filter(|value| !(is_short(value) && *mid_word));
            let begins = |value: &String| {
                value.starts_with(rest) && (value.len() > rest.len() || is_short(value))
            };
            if may_follow && values.clone().any(begins) {
                break;
            }
            let found = values.find(|value| {
                let after = rest.strip_prefix(value.as_str());
                after.is_some_and(|after| !(is_short(value) && after.starts_with(is_of_word)))
            });
            // In JSON, the `n` of `\n` is part of no word.
            *mid_word = found.is_none() && is_of_word(next) && !is_escaped;
            is_escaped = next == '\\';
            let (shown, length) = match found {
                Some(value) => (SECRET, value.len()),
                None => (&rest[..next.len_utf8()], next.len_utf8()),
            };
            clean.push_str(shown);
            rest = &rest[length..];
        }
        (clean, rest)
    }

    pub fn screen(&mut self, now: u64, events: Vec<Event>) -> Vec<Event> {
        if self.values.is_empty() || events.is_empty() {
            return events;
        }
        self.held_at = now;
        let mut screened = Vec::new();
        for mut event in events {
            match &event {
                Event::Finished(_) | Event::Failed(_) => screened.extend(self.release()),
                event if ends_words(event) => {
                    let tools = self.held.split_off(&Stream::Tool(String::new()));
                    screened.extend(self.release());
                    self.held = tools;
                }
                _ => {}
            }
            self.mask_event(&mut event);
            screened.push(match event {
                Event::Output(Item::Text(words) | Item::Thought(words)) if words.is_empty() => {
                    Event::Progress
                }
                event => event,
            });
        }
        screened
    }

    pub fn deadline(&self) -> Option<u64> {
        (!self.held.is_empty()).then_some(self.held_at + REST_WAIT)
    }

    /// Gives what was held back: no more of it will come.
    pub fn release(&mut self) -> Vec<Event> {
        let held = std::mem::take(&mut self.held).into_iter();
        self.mid_word.clear();
        let items = held.map(|(stream, end)| match (stream, self.masked(&end)) {
            (Stream::Text, end) => Item::Text(end),
            (Stream::Thought, end) => Item::Thought(end),
            (Stream::Tool(id), more_output) => {
                Item::Tool(ToolCall { id, more_output, ..ToolCall::default() })
            }
        });
        items.map(Event::Output).collect()
    }

    fn mask_event(&mut self, event: &mut Event) {
        match event {
            Event::Output(Item::Text(piece)) => self.mask_piece(Stream::Text, piece, true),
            Event::Output(Item::Thought(piece)) => self.mask_piece(Stream::Thought, piece, true),
            Event::Output(Item::Tool(change)) => {
                self.mask_output(change);
                self.mask_call(change);
            }
            Event::Output(Item::Plan(plan)) => {
                self.mask(plan.steps.iter_mut().map(|step| &mut step.text));
            }
            Event::Output(Item::Note(note)) | Event::Note(note) => self.mask([note]),
            Event::Asked { tool, choices, .. } => {
                self.mask_call(tool);
                self.mask([&mut tool.output]);
                self.mask(choices.iter_mut().map(|choice| &mut choice.name));
            }
            Event::Questioned { question, .. } => self.mask_question(question),
            Event::Failed(outcome)
            | Event::Finished(Stop::Failed(outcome))
            | Event::OptionsSet(Err(outcome)) => {
                let Outcome { detail, stderr_tail, .. } = outcome;
                self.mask([detail, stderr_tail]);
            }
            _ => {}
        }
    }

    fn mask_piece(&mut self, stream: Stream, piece: &mut String, may_follow: bool) {
        let whole = self.held.remove(&stream).unwrap_or_default() + piece;
        let mut mid_word = self.mid_word.remove(&stream);
        let (clean, end) = self.scan(&whole, may_follow, &mut mid_word);
        if mid_word && may_follow {
            self.mid_word.insert(stream.clone());
        }
        if !end.is_empty() {
            self.held.insert(stream, end.to_owned());
        }
        *piece = clean;
    }

    fn mask_output(&mut self, change: &mut ToolCall) {
        let stream = Stream::Tool(change.id.clone());
        let runs = !matches!(change.status(), ToolStatus::Completed | ToolStatus::Failed);
        if change.output.is_empty() {
            self.mask_piece(stream, &mut change.more_output, runs);
        } else {
            self.held.remove(&stream);
            self.mid_word.remove(&stream);
            self.mask_piece(stream, &mut change.output, runs);
        }
    }

    fn mask_call(&self, call: &mut ToolCall) {
        self.mask([&mut call.title, &mut call.input, &mut call.more_input]);
        self.mask(&mut call.paths);
        self.mask(call.diffs.iter_mut().flat_map(|diff| [&mut diff.path, &mut diff.patch]));
    }

    fn mask_question(&self, question: &mut Question) {
        self.mask([&mut question.message]);
        for field in &mut question.fields {
            self.mask([&mut field.title, &mut field.description]);
            // The form keeps its own, for an answer that leaves the field out.
            field.defaults.retain(|default| self.masked(default) == *default);
            for alternative in &mut field.alternatives {
                self.mask([&mut alternative.title, &mut alternative.description]);
            }
        }
    }

    fn mask<'a>(&self, texts: impl IntoIterator<Item = &'a mut String>) {
        for text in texts {
            *text = self.masked(text);
        }
    }
}

/// Whether the words before it are whole.
fn ends_words(event: &Event) -> bool {
    match event {
        Event::Output(Item::Tool(change)) => change.status() == ToolStatus::Running,
        event => {
            matches!(event, Event::NewMessage | Event::Asked { .. } | Event::Questioned { .. })
        }
    }
}
