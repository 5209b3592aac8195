//! Follows a turn's tool calls through their updates, and passes on only what is new.

use std::collections::{HashMap, VecDeque};

use lane_harnesses::wire::{LABEL_BYTES, cut, text};
use lane_shared::transcript::merge;
use lanes_proto::v1::{ToolCall, ToolStatus, entry::Item};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::calls::{self, DETAIL_BYTES, add_text};
use super::content::changed;
use crate::machine::Event;

const REMEMBERED: usize = 128;
const OUTPUT_BYTES: usize = 256 << 10;
/// Past this many calls in a turn, ids are no longer remembered, and each gets a number.
const IDS: usize = 100_000;

#[derive(Default)]
pub struct Tools {
    known: VecDeque<Known>,
    ids: Ids,
}

/// Gives each call an id of its own, even if the agent uses one twice.
#[derive(Default)]
struct Ids {
    /// By the hash of an id: the number that was added to it for its latest call, or 0 for none.
    used: HashMap<u64, u64>,
    last_number: u64,
}

#[derive(Default)]
struct Known {
    agent_id: String,
    /// Without its output.
    call: ToolCall,
    /// Tells `pending` from `in_progress`.
    status: String,
    /// What the call said before it ran, which a request for it must show.
    announcement: String,
    /// A request came for another call with the same id.
    superseded: bool,
    /// Of the last whole output.
    output_length: usize,
    output_hash: u64,
    /// How much output has been passed on since it was last replaced.
    kept: usize,
    /// Its output comes in pieces, as from a terminal.
    streams: bool,
    /// The pieces have come as deltas, so a `terminal_output` is all of it.
    streams_deltas: bool,
}

impl Tools {
    /// `None` for a keep-alive.
    pub fn change(&mut self, update: &Value, begins: bool) -> Option<Event> {
        let new = calls::describe(update);
        let known = self.find(&new, text(&update["status"]), begins);
        let word = match text(&update["status"]) {
            "" if begins && known.status.is_empty() => "pending",
            word => word,
        };
        let mut moved = !news(&mut known.status, cut(word, LABEL_BYTES)).is_empty();
        let call = &mut known.call;
        let mut change = ToolCall {
            title: news(&mut call.title, new.title),
            kind: news(&mut call.kind, new.kind),
            status: news(&mut call.status, status_of(word).into()),
            input: news(&mut call.input, new.input),
            more_input: news(&mut call.more_input, new.more_input),
            paths: news(&mut call.paths, new.paths),
            diffs: news(&mut call.diffs, new.diffs),
            ..ToolCall::default()
        };
        known.take_announcement(update, begins);
        moved |= known.take_output(update, &mut change);
        if change == ToolCall::default() {
            return moved.then_some(Event::Progress);
        }
        Some(Event::Output(Item::Tool(ToolCall { id: known.call.id.clone(), ..change })))
    }

    /// A permission request's tool call, with what earlier updates said of it.
    pub fn describe(&mut self, request: &Value) -> ToolCall {
        let mut new = calls::describe(request);
        let mut call = ToolCall::default();
        match self.known.iter_mut().rfind(|known| known.agent_id == new.id) {
            Some(known) if known.is_over() => known.superseded = true,
            Some(known) => {
                call = ToolCall { output: known.announcement.clone(), ..known.call.clone() };
                new.id.clear();
            }
            None => {}
        }
        merge(&mut call, new);
        add_text(&mut call, &calls::output(request));
        add_text(&mut call, &calls::files_left_out(request).unwrap_or_default());
        if call.title.is_empty() {
            call.title.clone_from(&call.id);
        }
        call
    }

    /// The transcript's id for the latest call that has this id of the agent's.
    pub fn id_of(&self, agent_id: &str) -> Option<String> {
        let known = self.known.iter().rfind(|known| known.agent_id == agent_id)?;
        Some(known.call.id.clone())
    }

    /// The calls that have begun to run and not ended. A subagent's call only holds its own.
    pub fn running(&self) -> impl Iterator<Item = &ToolCall> {
        let runs = |known: &&Known| !known.is_over() && known.status != "pending";
        let calls = self.known.iter().filter(runs).map(|known| &known.call);
        calls.filter(|call| call.kind != "think")
    }

    fn find(&mut self, new: &ToolCall, status: &str, begins: bool) -> &mut Known {
        let place = self.known.iter().rposition(|known| known.agent_id == new.id);
        let id = match place {
            Some(place) if !self.known[place].gives_way_to(new, status, begins) => {
                return &mut self.known[place];
            }
            Some(place) => {
                self.known.remove(place);
                self.ids.fresh(&new.id)
            }
            None if begins => self.ids.fresh(&new.id),
            None => self.ids.latest(&new.id),
        };
        if self.known.len() == REMEMBERED {
            self.known.remove(self.known.iter().position(Known::is_over).unwrap_or(0));
        }
        let call = ToolCall { id, ..ToolCall::default() };
        self.known.push_back(Known { agent_id: new.id.clone(), call, ..Known::default() });
        let last = self.known.len() - 1;
        &mut self.known[last]
    }
}

impl Ids {
    fn fresh(&mut self, agent_id: &str) -> String {
        let is_full = self.used.len() >= IDS;
        let mut number = 0;
        while (is_full && number == 0) || self.used.contains_key(&key(&numbered(agent_id, number)))
        {
            self.last_number += 1;
            number = self.last_number + 1;
        }
        let id = numbered(agent_id, number);
        if !is_full {
            self.used.insert(key(&id), 0);
            self.used.insert(key(agent_id), number);
        }
        id
    }

    /// For an update of a call that is no longer remembered, or that never began.
    fn latest(&mut self, agent_id: &str) -> String {
        match self.used.get(&key(agent_id)) {
            Some(&number) => numbered(agent_id, number),
            None => self.fresh(agent_id),
        }
    }
}

fn key(id: &str) -> u64 {
    xxh3_64(id.as_bytes())
}

fn numbered(id: &str, number: u64) -> String {
    if number == 0 { id.to_owned() } else { format!("{id}#{number}") }
}

impl Known {
    fn is_over(&self) -> bool {
        matches!(self.call.status(), ToolStatus::Completed | ToolStatus::Failed)
    }

    /// Whether a message with this call's id is about another call.
    fn gives_way_to(&self, new: &ToolCall, status: &str, begins: bool) -> bool {
        let names_other_files =
            !self.call.paths.is_empty() && !new.paths.is_empty() && !shares(&self.call, new);
        if !self.is_over() {
            // Agents announce a call again as they learn its input.
            return begins && names_other_files;
        }
        let has_other_input = !new.input.is_empty() && new.input != self.call.input;
        let runs_again = status_of(status) == ToolStatus::Running;
        begins || self.superseded || names_other_files || (runs_again && has_other_input)
    }

    fn take_announcement(&mut self, update: &Value, begins: bool) {
        if self.is_over() {
            self.announcement = String::new();
        } else if begins || self.status == "pending" {
            let mut said = vec![cut(&calls::output(update), DETAIL_BYTES)];
            said.extend(calls::files_left_out(update));
            said.retain(|part| !part.is_empty());
            news(&mut self.announcement, said.join("\n"));
        }
    }

    /// Returns whether there was new output, kept or not.
    fn take_output(&mut self, update: &Value, change: &mut ToolCall) -> bool {
        let meta = &update["_meta"];
        let [plain, delta] =
            ["terminal_output", "terminal_output_delta"].map(|key| text(&meta[key]["data"]));
        if self.streams_deltas && delta.is_empty() && !plain.is_empty() {
            change.output = cut(plain, OUTPUT_BYTES);
            self.kept = plain.len();
            return true;
        }
        self.streams_deltas |= !delta.is_empty();
        if let Some(piece) = [plain, delta].into_iter().find(|piece| !piece.is_empty()) {
            self.streams = true;
            change.more_output = self.keep(piece);
            return true;
        }
        let whole = if self.streams { String::new() } else { calls::output(update) };
        let hash = xxh3_64(whole.as_bytes());
        if whole.is_empty() || (whole.len() == self.output_length && hash == self.output_hash) {
            return false;
        }
        let split = whole.split_at_checked(self.output_length);
        match split.filter(|(old, _)| xxh3_64(old.as_bytes()) == self.output_hash) {
            // Most agents send all the output so far in every update.
            Some((_, more)) if !self.is_over() || whole.len() <= OUTPUT_BYTES => {
                change.more_output = self.keep(more);
            }
            _ => {
                change.output = cut(&whole, OUTPUT_BYTES);
                self.kept = whole.len();
            }
        }
        self.output_length = whole.len();
        self.output_hash = hash;
        true
    }

    fn keep(&mut self, more: &str) -> String {
        let room = OUTPUT_BYTES.checked_sub(self.kept);
        self.kept = self.kept.saturating_add(more.len());
        match room {
            Some(room) if more.len() <= room => more.to_owned(),
            Some(room) => {
                let head = &more[..more.floor_char_boundary(room)];
                format!("{head}\n[cut at the limit of {} KiB]\n", OUTPUT_BYTES >> 10)
            }
            None => String::new(),
        }
    }
}

/// Whether two calls name a file in common. One path may be relative and the other absolute, or a
/// folder and a file in it, or still be half streamed.
fn shares(one: &ToolCall, other: &ToolCall) -> bool {
    let related = |a: &str, b: &str| a.contains(b) || b.contains(a);
    one.paths.iter().any(|a| other.paths.iter().any(|b| related(a, b)))
}

fn status_of(word: &str) -> ToolStatus {
    match word {
        "" => ToolStatus::Unspecified,
        "completed" => ToolStatus::Completed,
        "failed" | "cancelled" => ToolStatus::Failed,
        _ => ToolStatus::Running,
    }
}

/// `new` if it says something that was not known, and otherwise nothing.
fn news<T: Clone + Default + PartialEq>(known: &mut T, new: T) -> T {
    if new == T::default() { new } else { changed(known, new).unwrap_or_default() }
}
