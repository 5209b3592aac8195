//! Renders a turn's transcript.

use std::collections::HashMap;

use console::Style;
use lanes_proto::Word;
use lanes_proto::v1::entry::Item;
use lanes_proto::v1::{ApprovalState, Entry, Permission, Plan, ToolCall, ToolStatus};

use super::screen::{Screen, Stream};
use super::text::{self, Cleaner};

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// The agent's text on standard output; its tools and what its commands print on standard error.
    Progress,
    /// Also the prompt, thoughts, diffs and every tool's output, all on standard output.
    Everything,
}

/// What the last piece of running text belonged to.
#[derive(PartialEq)]
enum Voice {
    Message,
    Thought,
    Tool(String),
}

#[derive(Default)]
struct Tool {
    title: String,
    kind: String,
}

pub struct Transcript {
    detail: Detail,
    voice: Option<Voice>,
    cleaner: Cleaner,
    tools: HashMap<String, Tool>,
    after_turn: bool,
}

impl Transcript {
    pub fn new(detail: Detail) -> Self {
        let (cleaner, tools) = Default::default();
        Self { detail, voice: None, cleaner, tools, after_turn: false }
    }

    pub fn show(&mut self, screen: &mut Screen, entry: &Entry) {
        if entry.after_turn && !std::mem::replace(&mut self.after_turn, true) {
            self.line(screen, "[the agent went on after its turn]", Style::new().dim());
        }
        let everything = self.detail == Detail::Everything;
        match &entry.item {
            Some(Item::Text(text)) => self.speak(screen, Voice::Message, text),
            Some(Item::Thought(text)) if everything => self.speak(screen, Voice::Thought, text),
            Some(Item::Prompt(text)) if everything => {
                self.line(screen, &text::indent(text, "> "), Style::new().bold());
            }
            Some(Item::Tool(call)) => self.tool(screen, call),
            Some(Item::Plan(plan)) => self.line(screen, &steps(plan), Style::new().dim()),
            Some(Item::Permission(permission)) => self.permission(screen, permission),
            Some(Item::Note(note)) => {
                self.line(screen, &format!("[{note}]"), Style::new().yellow())
            }
            // Ending the message's line makes room for the status line.
            Some(Item::Thought(_)) => screen.end_line(),
            Some(Item::Prompt(_) | Item::Usage(_)) | None => {}
        }
    }

    fn tool(&mut self, screen: &mut Screen, call: &ToolCall) {
        let everything = self.detail == Detail::Everything;
        let mut tool = self.tools.remove(&call.id).unwrap_or_default();
        if !call.kind.is_empty() {
            tool.kind.clone_from(&call.kind);
        }
        if !call.title.is_empty() && call.title != tool.title {
            tool.title.clone_from(&call.title);
            self.line(screen, &format!("● {}", text::inline(&tool.title)), Style::new().cyan());
        }
        if everything && !call.input.is_empty() && call.input != tool.title {
            self.line(screen, &text::indent(&call.input, "  "), Style::new().cyan().dim());
        }
        for diff in &call.diffs {
            let patch = if everything { diff.patch.as_str() } else { "" };
            let change = text::indent(&format!("{}\n{patch}", diff.path), "  ");
            self.line(screen, &change, Style::new().dim());
        }
        let failed = call.status() == ToolStatus::Failed;
        if everything || failed || tool.kind == "execute" {
            if !call.output.is_empty() {
                self.voice = None;
            }
            self.speak(screen, Voice::Tool(call.id.clone()), &call.output);
            self.speak(screen, Voice::Tool(call.id.clone()), &call.more_output);
        }
        if failed {
            let title = text::inline(&tool.title);
            self.line(screen, &format!("✗ {title} failed"), Style::new().red());
        } else if call.status() != ToolStatus::Completed {
            self.tools.insert(call.id.clone(), tool);
        }
    }

    fn permission(&mut self, screen: &mut Screen, permission: &Permission) {
        let state = match permission.state() {
            // A follower shows the whole request instead.
            ApprovalState::Pending if self.detail == Detail::Progress => return,
            ApprovalState::Pending => "asked".into(),
            state if permission.by_policy => format!("{} by policy", state.word()),
            state => state.word(),
        };
        let title = text::inline(&permission.title);
        self.line(screen, &format!("[approval {state}: {title}]"), Style::new().yellow());
    }

    fn speak(&mut self, screen: &mut Screen, voice: Voice, piece: &str) {
        if piece.is_empty() {
            return;
        }
        if self.voice.as_ref() != Some(&voice) {
            screen.end_line();
            self.cleaner = Cleaner::default();
        }
        let clean = self.cleaner.feed(piece);
        if voice == Voice::Message {
            screen.write(Stream::Out, &clean);
        } else {
            let (stream, style) = self.aside(Style::new().dim());
            for line in clean.split_inclusive('\n') {
                let margin = if screen.is_mid_line() { "" } else { "  " };
                let body = style.apply_to(line.trim_end_matches('\n'));
                let end = if line.ends_with('\n') { "\n" } else { "" };
                screen.write(stream, &format!("{margin}{body}{end}"));
            }
        }
        self.voice = Some(voice);
    }

    fn line(&mut self, screen: &mut Screen, text: &str, style: Style) {
        let (stream, style) = self.aside(style);
        screen.line(stream, &style.apply_to(text::clean(text).trim_end()).to_string());
        self.voice = None;
    }

    /// Where all but the agent's messages go, and the style as that stream takes it.
    fn aside(&self, style: Style) -> (Stream, Style) {
        match self.detail {
            Detail::Progress => (Stream::Aside, style.for_stderr()),
            Detail::Everything => (Stream::Out, style),
        }
    }
}

fn steps(plan: &Plan) -> String {
    let steps = plan.steps.iter().map(|step| {
        let mark = match step.status.as_str() {
            "completed" => 'x',
            "in_progress" => '>',
            _ => ' ',
        };
        format!("[{mark}] {}\n", text::inline(&step.text))
    });
    steps.collect()
}
