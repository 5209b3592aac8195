//! Tells an agent that only repeats itself from one that works, or waits.
//!
//! Three sequences are watched: finished tool calls with their results, whole messages, and the
//! pieces of a thought, or of a message whose end the agent does not mark. A loop is a short cycle
//! that fills the recent past of one of them, with no waiting in it.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{DefaultHasher, Hasher};

use lanes_proto::v1::{ToolCall, ToolStatus};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// A loop takes about this many requests to the model to be seen.
const REQUESTS: usize = 24;
/// The longest cycle of calls or messages, and of pieces of text.
const STEPS_A_ROUND: usize = 8;
const PIECES_A_ROUND: usize = 32;

/// A tool that runs this long is waiting for something, and so is an agent that is silent this long.
const SLOW_TOOL: u64 = 500;
const LONG_SILENCE: u64 = 10_000;
/// Rounds that wait this long on average are polling.
const WAIT_A_ROUND: u64 = 900;
/// A new request to the model interrupts its text for at least this long.
const REQUEST_PAUSE: u64 = 50;
const OPEN_CALLS: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct Repetition {
    calls: Sequence,
    messages: Sequence,
    pieces: Sequence,
    open_calls: BTreeMap<String, Call>,
    /// The message so far, if the agent marks where they begin and it has words.
    message: Option<Message>,
    /// When the agent last said or did anything.
    last_active: Option<u64>,
    /// Long silences since the last finished call.
    silent: u64,
    unknown_edits: u64,
}

#[derive(Clone, Debug, Default)]
struct Call {
    title: String,
    edits: bool,
    /// Hashes of its input, other arguments, paths and diffs; 0 for what it has not given.
    details: [u64; 4],
    output: DefaultHasher,
    /// When it was last described. Until then the model was still writing it.
    started: u64,
}

#[derive(Clone, Debug, Default)]
struct Message {
    text: DefaultHasher,
    has_words: bool,
    waited: u64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Step {
    hash: u64,
    /// Time that went into waiting, not into the model's answer.
    waited: u64,
    /// For a piece of text: how many words it has, counting to two, and whether a pause came first.
    words: usize,
    after_pause: bool,
}

/// Recent steps, and for each length of cycle how many of the last ones repeat at that distance.
#[derive(Clone, Debug, Default)]
struct Sequence {
    steps: VecDeque<Step>,
    repeats: [usize; PIECES_A_ROUND],
}

/// The last steps of a sequence, which repeat.
struct Cycle {
    steps: Vec<Step>,
    length: usize,
}

const SAME_TEXT: &str = "The agent said the same thing again and again.";

impl Repetition {
    /// Takes a change to a tool call. Like the others, it returns what to say of a loop.
    pub fn tool(&mut self, now: u64, change: &ToolCall) -> Option<String> {
        let silence = self.silence_before(now);
        self.silent += long(silence);
        let mut call = self.open_calls.remove(&change.id).unwrap_or_default();
        let ends = matches!(change.status(), ToolStatus::Completed | ToolStatus::Failed);
        let is_new = call.title.is_empty() && call.details == [0; 4] && call.started == 0;
        let is_described = call.take(change);
        if is_new || (is_described && !ends) {
            call.started = now;
        }
        if !ends {
            if self.open_calls.len() == OPEN_CALLS {
                self.open_calls.pop_first();
            }
            self.open_calls.insert(change.id.clone(), call);
            return None;
        }

        self.messages = Sequence::default();
        self.pieces = Sequence::default();
        let ran = now - call.started;
        let waited = std::mem::take(&mut self.silent) + if ran >= SLOW_TOOL { ran } else { 0 };
        let hash = self.hash_of(&call, change.status());
        self.calls.push(Step { hash, waited, ..Step::default() });
        let cycle = self.calls.cycle(STEPS_A_ROUND, |_| REQUESTS).filter(Cycle::never_waits)?;
        Some(match cycle.length {
            1 => format!(
                "The agent made the call \"{}\" {REQUESTS} times in a row, with the same result.",
                call.title
            ),
            length => format!(
                "The agent kept repeating {length} calls, among them \"{}\", with the same results.",
                call.title
            ),
        })
    }

    fn hash_of(&mut self, call: &Call, status: ToolStatus) -> u64 {
        let mut hash = call.output.clone();
        hash.write(call.title.as_bytes());
        hash.write_i32(status.into());
        call.details.iter().for_each(|&detail| hash.write_u64(detail));
        let [input, _, _, diffs] = call.details;
        if call.edits && input == 0 && diffs == 0 {
            // It does not say what it changed, so it cannot be called the same edit.
            self.unknown_edits += 1;
            hash.write_u64(self.unknown_edits);
        }
        hash.finish()
    }

    /// A person has spoken, so what came before is no part of a loop.
    pub fn start_over(&mut self) {
        self.calls = Sequence::default();
        self.messages = Sequence::default();
        self.pieces = Sequence::default();
    }

    /// The agent says that a new message begins, so the one before is whole.
    pub fn new_message(&mut self) -> Option<String> {
        let message = self.message.replace(Message::default()).filter(|last| last.has_words)?;
        let Message { text, waited, .. } = message;
        self.messages.push(Step { hash: text.finish(), waited, ..Step::default() });
        let cycle = self.messages.cycle(STEPS_A_ROUND, |_| REQUESTS);
        cycle.filter(Cycle::never_waits).map(|_| SAME_TEXT.into())
    }

    /// Takes a piece of a message.
    pub fn text(&mut self, now: u64, text: &str) -> Option<String> {
        let silence = self.hear(now, text);
        if self.message.is_none() {
            return self.piece(text, silence);
        }
        // A marked message is judged whole, whatever it repeats inside.
        self.pieces = Sequence::default();
        None
    }

    /// Takes a piece of a thought.
    pub fn thought(&mut self, now: u64, text: &str) -> Option<String> {
        let silence = self.hear(now, text);
        self.piece(text, silence)
    }

    /// Adds words to the marked message, if there is one, and returns the silence before them.
    fn hear(&mut self, now: u64, text: &str) -> u64 {
        let silence = self.silence_before(now);
        self.silent += long(silence);
        if let Some(message) = &mut self.message {
            message.text.write(text.as_bytes());
            message.has_words |= !text.trim().is_empty();
            message.waited += long(silence);
        }
        silence
    }

    fn piece(&mut self, text: &str, silence: u64) -> Option<String> {
        if !self.open_calls.is_empty() {
            // It may be what a command prints.
            return None;
        }
        let words = text.split_whitespace().filter(|word| word.contains(char::is_alphabetic));
        self.pieces.push(Step {
            hash: xxh3_64(text.as_bytes()),
            waited: long(silence),
            words: words.take(2).count(),
            after_pause: silence >= REQUEST_PAUSE,
        });
        let cycle = self.pieces.cycle(PIECES_A_ROUND, |length| REQUESTS * length)?;
        (cycle.never_waits() && cycle.is_many_answers()).then(|| SAME_TEXT.into())
    }

    fn silence_before(&mut self, now: u64) -> u64 {
        let last = self.last_active.replace(now);
        last.map_or(0, |last| now - last)
    }
}

fn long(silence: u64) -> u64 {
    if silence >= LONG_SILENCE { silence } else { 0 }
}

impl Call {
    /// Returns whether the change says more of what the call is.
    fn take(&mut self, change: &ToolCall) -> bool {
        let diffs = change.diffs.iter().flat_map(|diff| [&diff.path, &diff.patch]);
        let details = [
            hash_all([&change.input]),
            hash_all([&change.more_input]),
            hash_all(&change.paths),
            hash_all(diffs),
        ];
        for (known, new) in self.details.iter_mut().zip(details).filter(|(_, new)| *new != 0) {
            *known = new;
        }
        if !change.title.is_empty() {
            self.title.clone_from(&change.title);
        }
        self.edits |= matches!(change.kind.as_str(), "edit" | "delete" | "move");
        if !change.output.is_empty() {
            self.output = DefaultHasher::new();
        }
        self.output.write(change.output.as_bytes());
        self.output.write(change.more_output.as_bytes());
        details != [0; 4] || !change.title.is_empty()
    }
}

/// 0 if all are empty.
fn hash_all<'a>(texts: impl IntoIterator<Item = &'a String>) -> u64 {
    let texts = texts.into_iter().filter(|text| !text.is_empty());
    texts.fold(0, |seed, text| xxh3_64_with_seed(text.as_bytes(), seed))
}

impl Sequence {
    fn push(&mut self, step: Step) {
        for (repeats, earlier) in self.repeats.iter_mut().zip(self.steps.iter().rev()) {
            *repeats = if earlier.hash == step.hash { *repeats + 1 } else { 0 };
        }
        if self.steps.len() == REQUESTS * PIECES_A_ROUND {
            self.steps.pop_front();
        }
        self.steps.push_back(step);
    }

    /// The shortest cycle that fills as many of the last steps as one of its length has to.
    fn cycle(&self, longest: usize, needed: impl Fn(usize) -> usize) -> Option<Cycle> {
        let length = (1..=longest).find(|&length| {
            let repeats = self.repeats[length - 1];
            repeats > 0 && repeats + length >= needed(length)
        })?;
        let steps = self.steps.range(self.steps.len() - needed(length)..).copied().collect();
        Some(Cycle { steps, length })
    }
}

impl Cycle {
    fn rounds(&self) -> usize {
        self.steps.len() / self.length
    }

    fn never_waits(&self) -> bool {
        let waited: u64 = self.steps.iter().map(|step| step.waited).sum();
        waited < WAIT_A_ROUND * self.rounds() as u64
    }

    /// One answer may well hold many equal rows, but it streams with no regular pause. Separate
    /// answers pause at the same place in each round, and come as whole phrases or pause only there.
    fn is_many_answers(&self) -> bool {
        let words: usize = self.steps[..self.length].iter().map(|piece| piece.words).sum();
        let pauses_at = |place: usize| {
            let pieces = self.steps.iter().skip(place).step_by(self.length);
            pieces.filter(|piece| piece.after_pause).count()
        };
        // On a busy machine some answers are read together, with no pause between them.
        let pauses_regularly = (0..self.length).any(|at| pauses_at(at) >= self.rounds() * 3 / 4);
        let pauses_once = (0..self.length).map(pauses_at).sum::<usize>() < self.rounds() * 3 / 2;
        let comes_in_phrases = words == 2 * self.length;
        words >= 2 && pauses_regularly && (comes_in_phrases || pauses_once)
    }
}
