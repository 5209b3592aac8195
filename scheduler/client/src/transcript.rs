//! Turns a transcript's entries into the pieces that a terminal or a page draws.

use std::mem;

use lane_shared::transcript::ToolCalls;
use lanes_proto::v1::entry::Item;
use lanes_proto::v1::{Entry, Permission, Plan, ToolCall, Usage};

use crate::text::{self, Cleaner};

pub const AFTER_TURN: &str = "the agent went on after its turn";

/// Its strings are clean; the messages in it are as the agent gave them.
pub enum Piece<'a> {
    Prompt(String),
    /// Words that were put into the running turn.
    Steer(String),
    /// Consecutive ones join with nothing between them, as do thoughts.
    Text(String),
    Thought(String),
    Tool(ToolChange<'a>),
    Plan(Plan),
    Usage(Usage),
    Permission(Permission),
    Note(String),
}

pub struct ToolChange<'a> {
    /// The call as it now stands, without its output.
    pub call: &'a ToolCall,
    /// What this entry says of it, also without output. Empty fields are as they were.
    pub news: ToolCall,
    pub output: String,
    /// The output takes the place of what came before; otherwise it follows that.
    pub replaces_output: bool,
}

/// What a piece of running text belongs to.
#[derive(Clone, PartialEq)]
pub enum Voice {
    Message,
    Thought,
    Tool(String),
}

#[derive(Default)]
pub struct Transcript {
    calls: ToolCalls,
    voice: Option<Voice>,
    cleaner: Cleaner,
}

impl Transcript {
    /// `None` for an entry of a kind that this release does not know.
    pub fn add(&mut self, entry: Entry) -> Option<Piece<'_>> {
        Some(match entry.item? {
            Item::Prompt(prompt) => Piece::Prompt(text::clean(&prompt)),
            Item::Steer(text) => Piece::Steer(text::clean(&text)),
            Item::Text(text) => Piece::Text(self.clean(Voice::Message, &text)),
            Item::Thought(text) => Piece::Thought(self.clean(Voice::Thought, &text)),
            Item::Tool(news) => Piece::Tool(self.change_tool(news)),
            Item::Plan(plan) => Piece::Plan(plan),
            Item::Usage(usage) => Piece::Usage(usage),
            Item::Permission(permission) => Piece::Permission(permission),
            Item::Note(note) => Piece::Note(text::clean(&note)),
        })
    }

    /// Nothing runs any more, whatever the agent last said. Gives the calls that this changes.
    pub fn end(&mut self) -> Vec<&ToolCall> {
        self.calls.end()
    }

    fn change_tool(&mut self, mut news: ToolCall) -> ToolChange<'_> {
        let replaces_output = !news.output.is_empty();
        if replaces_output {
            self.voice = None;
        }
        let output = mem::take(&mut news.output) + &mem::take(&mut news.more_output);
        let output = self.clean(Voice::Tool(news.id.clone()), &output);
        ToolChange { call: self.calls.apply(news.clone()), news, output, replaces_output }
    }

    /// An escape sequence may be split over the pieces of one voice, and ends with that voice.
    fn clean(&mut self, voice: Voice, piece: &str) -> String {
        if !piece.is_empty() && self.voice.as_ref() != Some(&voice) {
            self.cleaner = Cleaner::default();
            self.voice = Some(voice);
        }
        self.cleaner.feed(piece)
    }
}

#[cfg(test)]
mod tests {
    use lanes_proto::v1::ToolStatus;

    use super::*;

    #[test]
    fn a_call_that_has_ended_keeps_its_title_for_a_late_change() {
        let mut transcript = Transcript::default();
        let entry = |call| Entry { item: Some(Item::Tool(call)), ..Entry::default() };
        let call = ToolCall { id: "t".into(), ..ToolCall::default() };
        let status = ToolStatus::Completed.into();
        transcript.add(entry(ToolCall { title: "Build".into(), status, ..call.clone() }));
        let late = transcript.add(entry(ToolCall { more_output: "\x1b[1mok".into(), ..call }));
        let Some(Piece::Tool(late)) = late else { panic!("not a tool call") };
        assert_eq!((&*late.call.title, &*late.output), ("Build", "ok"));
        assert!(transcript.end().is_empty());
    }
}
