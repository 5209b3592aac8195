//! Splits a byte stream into lines of bounded length.

/// The longest line that an agent may send.
pub const LINE_LIMIT: usize = 64 << 20;
/// More than this is given back after a long line.
const KEPT_CAPACITY: usize = 64 << 10;

#[derive(Debug, PartialEq)]
pub enum Line<'a> {
    Whole(&'a [u8]),
    /// Given once, as soon as the limit is passed. The rest of that line is dropped.
    TooLong,
}

pub struct Lines {
    limit: usize,
    partial: Vec<u8>,
    dropping: bool,
}

impl Lines {
    pub fn new(limit: usize) -> Self {
        Self { limit, partial: Vec::new(), dropping: false }
    }

    pub fn feed(&mut self, mut bytes: &[u8], mut each: impl FnMut(Line)) {
        while !bytes.is_empty() {
            let end = memchr::memchr(b'\n', bytes);
            let part = &bytes[..end.unwrap_or(bytes.len())];
            bytes = &bytes[end.map_or(bytes.len(), |end| end + 1)..];
            if !self.dropping && self.partial.len() + part.len() > self.limit {
                self.partial = Vec::new();
                self.dropping = true;
                each(Line::TooLong);
            }
            if self.dropping {
                self.dropping = end.is_none();
            } else if end.is_none() {
                self.partial.extend_from_slice(part);
            } else if self.partial.is_empty() {
                each(Line::Whole(part));
            } else {
                self.partial.extend_from_slice(part);
                each(Line::Whole(&self.partial));
                self.partial.clear();
                self.partial.shrink_to(KEPT_CAPACITY);
            }
        }
    }
}
