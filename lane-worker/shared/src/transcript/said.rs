//! What an agent said, without holding all of it in memory.

use std::io;

use lanes_proto::v1::entry::Item;

use super::read;
use crate::folder::TaskFolder;

/// Where some of a turn's text lies in its transcript.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stretch {
    pub(super) cursor: u64,
    /// The bytes of text from the cursor to its start.
    pub(super) skip: usize,
    pub(super) length: usize,
}

impl Stretch {
    /// Takes up to a megabyte off its start, until nothing is left.
    pub fn take(&mut self, task: &TaskFolder, seq: u32) -> io::Result<Option<String>> {
        let mut piece = String::new();
        while piece.is_empty() && self.length > 0 {
            let page = read(task, seq, self.cursor)?;
            if page.entries.is_empty() {
                let why = "it was deleted while it was being read";
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, why));
            }
            self.cursor = page.cursor;
            for item in page.items_of_turn() {
                match item {
                    Item::Text(text) if self.skip > 0 => {
                        self.skip = self.skip.saturating_sub(text.len());
                    }
                    Item::Text(text) if self.length > 0 => {
                        self.length = self.length.saturating_sub(text.len());
                        piece.push_str(&text);
                    }
                    _ => {}
                }
            }
        }
        Ok(Some(piece).filter(|piece| !piece.is_empty()))
    }
}

/// A growing text that keeps so many bytes at each end. A line end stands for what is between.
pub(super) struct Ends {
    text: String,
    kept: usize,
}

impl Ends {
    pub fn keeping(kept: usize) -> Self {
        Self { text: String::new(), kept }
    }

    pub fn push(&mut self, more: &str) {
        self.text.push_str(more);
        // Cutting seldom keeps the copying in proportion.
        if self.text.len() / 4 > self.kept {
            self.cut();
        }
    }

    pub fn end_line(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with('\n') {
            self.text.push('\n');
        }
    }

    pub fn clear(&mut self) {
        self.text.clear();
    }

    pub fn finish(mut self) -> String {
        self.cut();
        self.text
    }

    fn cut(&mut self) {
        if self.text.len() > self.kept.saturating_mul(2) {
            let from = self.text.ceil_char_boundary(self.kept);
            let to = self.text.floor_char_boundary(self.text.len() - self.kept);
            self.text.replace_range(from..to.max(from), "\n");
        }
    }
}

#[cfg(test)]
mod tests {
    use lanes_proto::v1::ToolCall;

    use super::*;
    use crate::transcript::{Writer, result, summary};

    #[test]
    fn a_summary_has_the_ends_of_a_result_and_leads_to_all_of_its_message() {
        let mut long_ones = 0;
        for seed in 0..12 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let scratch = tempfile::tempdir().unwrap();
            let task = TaskFolder(scratch.path().into());
            let mut writer = Writer::new(task.clone());
            for number in 0..rng.u32(1..40) {
                let (id, paths) = (number.to_string(), vec![number.to_string()]);
                let edit = ToolCall { id, paths, kind: "edit".into(), ..ToolCall::default() };
                let status = lanes_proto::v1::ToolStatus::Completed.into();
                let item = match rng.u8(..12) {
                    0 => Item::Tool(ToolCall { status, output: "done".into(), ..edit }),
                    1 => Item::Text(" ".into()),
                    2 => Item::Thought("hm".repeat(600_000)),
                    _ => Item::Text(format!("{number}é日").repeat(rng.usize(..30_000))),
                };
                writer.push(1, rng.u8(..10) == 0, item);
                writer.flush().unwrap();
            }
            let (whole, mut short) = (result(&task, 1).unwrap(), summary(&task, 1).unwrap());
            assert_eq!(short.result.files_changed, whole.files_changed, "seed {seed}");
            let (text, ends) = (whole.text.as_bytes(), short.result.text.as_bytes());
            let end = text.len().min(128 << 10);
            assert!(ends.len() < 257 << 10, "seed {seed}");
            assert!(ends.starts_with(&text[..end]) && ends.ends_with(&text[text.len() - end..]));

            // What the agent says later is no part of it.
            writer.push(1, false, Item::Text("later".into()));
            writer.flush().unwrap();
            let mut message = short.result.final_message;
            if let Some(stretch) = &mut short.long_message {
                long_ones += 1;
                message = std::iter::from_fn(|| stretch.take(&task, 1).unwrap()).collect();
            }
            assert!(message == whole.final_message, "seed {seed}");
        }
        assert!((1..12).contains(&long_ones), "{long_ones} long messages");
    }
}
