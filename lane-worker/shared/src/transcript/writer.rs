//! Appends to transcripts, keeping in memory what the disk refuses.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io;
use std::time::SystemTime;

use lanes_proto::v1::{Entry, entry::Item};
use prost::Message;

use super::{KEPT_SEGMENTS, PAGE_BYTES, SEGMENT_BYTES, segments};
use crate::folder::{TaskFolder, append_to, drain_into, make_private};

const TEXT_BYTES: usize = 64 << 10;
/// Room for an entry's length, time and flag.
const ENVELOPE_BYTES: usize = 64;

pub struct Writer {
    task: TaskFolder,
    queue: VecDeque<(u32, Entry)>,
    segment: Option<Segment>,
}

struct Segment {
    seq: u32,
    file: File,
    /// With `unwritten`.
    length: usize,
    unwritten: Vec<u8>,
}

impl Writer {
    pub fn new(task: TaskFolder) -> Self {
        Self { task, queue: VecDeque::new(), segment: None }
    }

    /// Queues an item. Text joins the text before it, and long text is split.
    pub fn push(&mut self, seq: u32, after_turn: bool, item: Item) {
        match item {
            Item::Text(text) => self.push_text(seq, after_turn, &text, Item::Text),
            Item::Thought(text) => self.push_text(seq, after_turn, &text, Item::Thought),
            item if item.encoded_len() + ENVELOPE_BYTES > PAGE_BYTES => {
                let note = "An update passed the limit of 1 MiB and is not kept.";
                self.enqueue(seq, after_turn, Item::Note(note.into()));
            }
            item => self.enqueue(seq, after_turn, item),
        }
    }

    fn push_text(&mut self, seq: u32, after_turn: bool, mut text: &str, wrap: fn(String) -> Item) {
        if let Some((last_seq, last)) = self.queue.back_mut()
            && (*last_seq, last.after_turn) == (seq, after_turn)
            && let (Some(Item::Text(before)), Item::Text(_))
            | (Some(Item::Thought(before)), Item::Thought(_)) =
                (&mut last.item, wrap(String::new()))
            && before.len() + text.len() <= TEXT_BYTES
        {
            return before.push_str(text);
        }
        while !text.is_empty() {
            let (part, rest) = text.split_at(text.floor_char_boundary(TEXT_BYTES));
            self.enqueue(seq, after_turn, wrap(part.to_owned()));
            text = rest;
        }
    }

    fn enqueue(&mut self, seq: u32, after_turn: bool, item: Item) {
        let time = Some(SystemTime::now().into());
        self.queue.push_back((seq, Entry { time, after_turn, item: Some(item) }));
    }

    /// Whether anything waits for a flush.
    pub fn is_dirty(&self) -> bool {
        !self.queue.is_empty() || self.segment.as_ref().is_some_and(|s| !s.unwritten.is_empty())
    }

    /// After an error, calling it again goes on where it stopped.
    pub fn flush(&mut self) -> io::Result<()> {
        loop {
            if let Some(segment) = &mut self.segment {
                while let Some((_, entry)) = self.queue.pop_front_if(|next| segment.takes(next)) {
                    let bytes = entry.encode_length_delimited_to_vec();
                    segment.length += bytes.len();
                    segment.unwritten.extend(bytes);
                }
                drain_into(&mut segment.file, &mut segment.unwritten)?;
                segment.unwritten.shrink_to(TEXT_BYTES);
            }
            let Some(&(seq, _)) = self.queue.front() else { return Ok(()) };
            self.segment = Some(Segment::begin(&self.task, seq)?);
        }
    }
}

impl Segment {
    /// Always a new file, so that nothing follows a tail that an earlier worker tore.
    fn begin(task: &TaskFolder, seq: u32) -> io::Result<Self> {
        let folder = task.turn(seq);
        make_private(&folder)?;
        let existing = segments(&folder)?;
        let number = existing.iter().max().map_or(0, |last| last + 1);
        for old in existing {
            if old >= KEPT_SEGMENTS && old + KEPT_SEGMENTS <= number {
                fs::remove_file(folder.join(old.to_string()))?;
            }
        }
        let file = append_to(&folder.join(number.to_string()))?;
        Ok(Self { seq, file, length: 0, unwritten: Vec::new() })
    }

    fn takes(&self, (seq, entry): &(u32, Entry)) -> bool {
        *seq == self.seq && self.length + entry.encoded_len() + ENVELOPE_BYTES <= SEGMENT_BYTES
    }
}
