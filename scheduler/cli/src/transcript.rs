//! Prints a turn's transcript.

use console::Style;
use lanes_client::transcript::{AFTER_TURN, Piece, ToolChange, Transcript, Voice};
use lanes_client::{approval, text};
use lanes_proto::v1::{ApprovalState, Entry, Permission, Plan, ToolStatus};

use super::screen::{Screen, Stream};

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// The agent's text on standard output; its tools and what its commands print on standard error.
    Progress,
    /// Also the prompt, thoughts, diffs and every tool's output, all on standard output.
    Everything,
}

pub struct Printer {
    transcript: Transcript,
    pen: Pen,
}

/// Where the printing stands.
struct Pen {
    detail: Detail,
    /// Whose running text was printed last.
    voice: Option<Voice>,
    after_turn: bool,
}

impl Printer {
    pub fn new(detail: Detail) -> Self {
        let pen = Pen { detail, voice: None, after_turn: false };
        Self { transcript: Transcript::default(), pen }
    }

    pub fn show(&mut self, screen: &mut Screen, entry: Entry) {
        if entry.after_turn && !self.pen.after_turn {
            self.pen.after_turn = true;
            self.pen.line(screen, &format!("[{AFTER_TURN}]"), Style::new().dim());
        }
        if let Some(piece) = self.transcript.add(entry) {
            self.pen.piece(screen, piece);
        }
    }
}

impl Pen {
    fn piece(&mut self, screen: &mut Screen, piece: Piece) {
        let everything = self.detail == Detail::Everything;
        match piece {
            Piece::Text(text) => self.speak(screen, Voice::Message, &text),
            Piece::Thought(text) if everything => self.speak(screen, Voice::Thought, &text),
            Piece::Prompt(text) if everything => {
                self.line(screen, &text::indent(&text, "> "), Style::new().bold());
            }
            Piece::Steer(text) => {
                self.line(screen, &text::indent(&text, ">> "), Style::new().bold())
            }
            Piece::Tool(change) => self.tool(screen, change),
            Piece::Plan(plan) => self.line(screen, &steps(&plan), Style::new().dim()),
            Piece::Permission(permission) => self.permission(screen, &permission),
            Piece::Note(note) => self.line(screen, &format!("[{note}]"), Style::new().yellow()),
            // Ending the message's line makes room for the status line.
            Piece::Thought(_) => screen.end_line(),
            Piece::Prompt(_) | Piece::Usage(_) => {}
        }
    }

    fn tool(&mut self, screen: &mut Screen, change: ToolChange) {
        let ToolChange { call, news, output, replaces_output } = change;
        let everything = self.detail == Detail::Everything;
        let title = text::inline(&call.title);
        if !news.title.is_empty() {
            self.line(screen, &format!("● {title}"), Style::new().cyan());
        }
        for input in [&news.input, &news.more_input] {
            if everything && !input.is_empty() && *input != call.title {
                self.line(screen, &text::indent(input, "  "), Style::new().cyan().dim());
            }
        }
        for diff in &news.diffs {
            let patch = if everything { diff.patch.as_str() } else { "" };
            let change = text::indent(&format!("{}\n{patch}", diff.path), "  ");
            self.line(screen, &change, Style::new().dim());
        }
        if everything || call.status() == ToolStatus::Failed || call.kind == "execute" {
            if replaces_output {
                self.voice = None;
            }
            self.speak(screen, Voice::Tool(call.id.clone()), &output);
        }
        if news.status() == ToolStatus::Failed {
            self.line(screen, &format!("✗ {title} failed"), Style::new().red());
        }
    }

    fn permission(&mut self, screen: &mut Screen, permission: &Permission) {
        let said = match permission.state() {
            // A follower shows the whole request instead.
            ApprovalState::Pending if self.detail == Detail::Progress => return,
            ApprovalState::Pending => format!("asked: {}", text::visible_line(&permission.title)),
            _ => approval::settled(permission),
        };
        let what = if permission.question { "question" } else { "approval" };
        self.line(screen, &format!("[{what} {said}]"), Style::new().yellow());
    }

    fn speak(&mut self, screen: &mut Screen, voice: Voice, piece: &str) {
        if piece.is_empty() {
            return;
        }
        if self.voice.as_ref() != Some(&voice) {
            screen.end_line();
        }
        if voice == Voice::Message {
            screen.write(Stream::Out, piece);
        } else {
            let (stream, style) = self.aside(Style::new().dim());
            for line in piece.split_inclusive('\n') {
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
