//! Makes outside text safe for a terminal or a page, and puts times and sizes into words.

use std::mem;
use std::time::{Duration, SystemTime};

use anstyle_parse::{Parser, Perform};
use lanes_proto::v1::{Diff, Project};
use prost_types::Timestamp;
use unicode_general_category::{GeneralCategory, get_general_category};

/// Drops escape sequences and control characters from text that comes in pieces.
#[derive(Default)]
pub struct Cleaner {
    /// From a line's first control character to its end, so that a sequence that is never closed
    /// does not swallow all that follows.
    parser: Option<Parser>,
    kept: Kept,
}

impl Cleaner {
    /// Keeps line ends and tabs. What a CR would write over a line gets a line of its own.
    pub fn feed(&mut self, piece: &str) -> String {
        let Self { parser, kept } = self;
        kept.text.reserve(piece.len());
        if parser.is_none() && is_plain(piece) {
            kept.push(piece);
            return mem::take(&mut kept.text);
        }
        for line in piece.split_inclusive('\n') {
            if parser.is_none() && is_plain(line) {
                kept.push(line);
                continue;
            }
            let ended = line.strip_suffix('\n');
            let open = parser.get_or_insert_default();
            ended.unwrap_or(line).bytes().for_each(|byte| open.advance(kept, byte));
            if ended.is_some() {
                (*parser, kept.in_title) = (None, false);
                kept.push("\n");
            }
        }
        mem::take(&mut kept.text)
    }
}

/// Whether it surely has nothing to drop. The controls above ASCII all begin with 0xC2.
fn is_plain(text: &str) -> bool {
    let is_suspect = |byte| matches!(byte, ..b'\t' | 0x0b..b' ' | 0x7f | 0xc2);
    // With no way out of the loop, it can be vectorised.
    !text.bytes().fold(false, |found, byte| found | is_suspect(byte))
}

#[derive(Default)]
struct Kept {
    text: String,
    /// Within `ESC k … ESC \`, the title of a window of screen or tmux, which the parser takes for text.
    in_title: bool,
    line: Line,
}

#[derive(Default, PartialEq)]
enum Line {
    #[default]
    Empty,
    Begun,
    /// It has text, and a CR has gone back to its start.
    Returned,
}

impl Kept {
    fn push(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        if self.line == Line::Returned && text != "\n" {
            self.text.push('\n');
        }
        self.text.push_str(text);
        self.line = if text.ends_with('\n') { Line::Empty } else { Line::Begun };
    }
}

impl Perform for Kept {
    fn print(&mut self, character: char) {
        if !character.is_control() && !self.in_title {
            self.push(character.encode_utf8(&mut [0; 4]));
        }
    }

    fn execute(&mut self, control: u8) {
        match control {
            b'\t' => self.push("\t"),
            b'\r' if self.line == Line::Begun => self.line = Line::Returned,
            _ => {}
        }
    }

    fn esc_dispatch(&mut self, intermediates: &[u8], _: bool, last: u8) {
        self.in_title = intermediates.is_empty() && last == b'k';
    }
}

pub fn clean(text: &str) -> String {
    Cleaner::default().feed(text)
}

/// Clean, and on one line.
pub fn inline(text: &str) -> String {
    clean(text).replace(['\n', '\t'], " ").trim().to_owned()
}

/// Spells out what [`clean`] would drop, and what cannot be seen or reorders text, for a person who
/// must judge all of it.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_hidden(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// As [`visible`], and on one line.
pub fn visible_line(text: &str) -> String {
    visible(text).replace('\n', r"\n").replace('\t', r"\t")
}

/// The patch for a person to read: [`visible`], with lines in place of git's binary form.
pub fn visible_patch(diff: &Diff) -> String {
    match diff.raw_patch.is_empty() {
        true => visible(&diff.patch),
        false => visible(&String::from_utf8_lossy(&diff.raw_patch)),
    }
}

/// A project's commands, each on a line of its own, with nothing hidden. A line end is spelled out
/// too, so that blank lines cannot push the start of a command off the screen.
pub fn commands(project: &Project) -> String {
    let copies = project.copy.iter().map(|path| ("copy", path));
    let all = copies.chain([("setup", &project.setup), ("check", &project.check)]);
    all.filter(|(_, value)| !value.is_empty())
        .map(|(key, value)| format!("\n  {key:<5}  {}", visible_line(value)))
        .collect()
}

/// Whether it is drawn as nothing, or as a plain space that it is not.
fn is_hidden(character: char) -> bool {
    use GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator, SpaceSeparator};
    match character {
        '\n' | '\t' | ' '..='~' => false,
        // Joiners, fillers and a blank, which are classed as marks, letters and a symbol.
        '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' => true,
        '\u{2800}' | '\u{3164}' | '\u{ffa0}' => true,
        // Variation selectors, tags, and what is reserved for more such.
        '\u{180b}'..='\u{180f}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0000}'..='\u{e0fff}' => true,
        '\u{2065}' | '\u{fff0}'..='\u{fff8}' => true,
        _ => matches!(
            get_general_category(character),
            Control | Format | LineSeparator | ParagraphSeparator | SpaceSeparator
        ),
    }
}

/// The first `limit` characters, on one line, with a mark if there are more.
pub fn start(text: &str, limit: usize) -> String {
    let mut characters =
        text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    let mut start: String = characters.by_ref().take(limit).collect();
    start.extend(characters.next().map(|_| '…'));
    start
}

pub fn indent(text: &str, by: &str) -> String {
    text.lines().map(|line| format!("{by}{line}")).collect::<Vec<_>>().join("\n")
}

/// The last lines of a command's output, clean, with a mark where more came before.
pub fn tail(output: &str) -> String {
    const LINES: usize = 20;
    const BYTES: usize = 4 << 10;
    let output = output.trim_end();
    let by_bytes = output.ceil_char_boundary(output.len().saturating_sub(BYTES));
    let end = clean(&output[by_bytes..]);
    match end.rmatch_indices('\n').nth(LINES - 1) {
        None if by_bytes == 0 => end,
        cut => format!("…\n{}", &end[cut.map_or(0, |(at, _)| at + 1)..]),
    }
}

/// A name as one word of a command that the person may paste.
pub fn word(name: &str) -> String {
    let name = inline(name);
    if name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)) {
        return name;
    }
    shlex::try_quote(&name).map_or_else(|_| name.clone(), Into::into)
}

/// With a capital and a full stop.
pub fn sentence(clause: &str) -> String {
    let mut characters = clause.trim_end_matches('.').chars();
    let first = characters.next().map(|first| first.to_uppercase().to_string());
    format!("{}{}.", first.unwrap_or_default(), characters.as_str())
}

/// `1 turn`, `2 turns`.
pub fn count(number: impl Into<u64>, noun: &str) -> String {
    match number.into() {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// The two largest units: `42s`, `3m05s`, `2h10m`, `3d04h`.
pub fn span(duration: Duration) -> String {
    match duration.as_secs() {
        s @ ..60 => format!("{s}s"),
        s @ ..3600 => format!("{}m{:02}s", s / 60, s % 60),
        s @ ..86400 => format!("{}h{:02}m", s / 3600, s / 60 % 60),
        s => format!("{}d{:02}h", s / 86400, s / 3600 % 24),
    }
}

/// From one time to another, or to now; empty without a start.
pub fn between(start: Option<Timestamp>, end: Option<Timestamp>) -> String {
    let time = |stamp: Option<Timestamp>| SystemTime::try_from(stamp?).ok();
    let end = time(end).unwrap_or_else(SystemTime::now);
    time(start).map(|start| span(end.duration_since(start).unwrap_or_default())).unwrap_or_default()
}

pub fn age(time: Option<Timestamp>) -> String {
    between(time, None)
}

pub fn ago(time: Option<Timestamp>) -> String {
    time.map(|_| format!("{} ago", age(time))).unwrap_or_default()
}

/// `Jan 2 03:00`, in the local time zone.
pub fn clock(time: Timestamp) -> String {
    let time = jiff::Timestamp::from_second(time.seconds).unwrap_or(jiff::Timestamp::MAX);
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%b %-d %H:%M").to_string()
}

pub fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sequences_are_dropped_wherever_the_text_is_split() {
        let text =
            "a\x1b[31mé\x1b]0;title✨\x07\x1bkwindow\x1b\\c\u{9b}\x08\r\n\x1bP✨open\n\t日本\x7f";
        for (at, _) in text.char_indices() {
            let mut cleaner = Cleaner::default();
            let clean = cleaner.feed(&text[..at]) + &cleaner.feed(&text[at..]);
            assert!(clean.starts_with("aéc\n") && clean.ends_with("\n\t日本"), "{at}: {clean:?}");
            assert!(clean.chars().all(|c| !c.is_control() || c == '\n' || c == '\t'));
        }
    }

    #[test]
    fn each_step_of_a_progress_line_gets_a_line() {
        let text = "\r10%\r\x1b[K20%\r\r30%\r\r\ndone\r";
        for (at, _) in text.char_indices() {
            let mut cleaner = Cleaner::default();
            let clean = cleaner.feed(&text[..at]) + &cleaner.feed(&text[at..]);
            assert_eq!(clean, "10%\n20%\n30%\ndone", "{at}");
        }
        let steps: String = (1..=100).map(|step| format!("{step}%\r")).collect();
        assert!(tail(&steps).starts_with("…\n81%\n"));
    }

    #[test]
    fn nothing_of_a_command_is_hidden_from_its_judge() {
        assert_eq!(visible("ls\x1b]; rm x\r\u{202e}"), r"ls\u{1b}]; rm x\r\u{202e}");
        for hidden in
            "\u{200b}\u{200d}\u{feff}\u{ad}\u{a0}\u{2028}\u{3164}\u{fe0f}\u{e0041}".chars()
        {
            assert_eq!(visible(&hidden.to_string()), hidden.escape_unicode().to_string());
        }
        assert_eq!(visible("é 日本\tहिन्दी\n"), "é 日本\tहिन्दी\n");
    }

    #[test]
    fn a_tail_is_bounded_in_lines_and_in_bytes() {
        assert_eq!(tail("\x1b[31mone\r\ntwo\n\n"), "one\ntwo");
        let lines: String = (1..=100).map(|number| format!("{number}\n")).collect();
        assert!(tail(&lines).starts_with("…\n81\n") && tail(&lines).ends_with("\n100"));
        assert_eq!(tail(&"日".repeat(9000)), format!("…\n{}", "日".repeat(1365)));
    }

    #[test]
    fn spans_have_two_units() {
        let spans = [59, 185, 7800, 273_600].map(|seconds| span(Duration::from_secs(seconds)));
        assert_eq!(spans, ["59s", "3m05s", "2h10m", "3d04h"]);
    }
}
