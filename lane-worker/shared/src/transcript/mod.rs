//! A turn's output on disk: numbered segments of length-delimited `lanes.v1.Entry` messages.

mod fold;
mod said;
mod writer;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;

use lanes_proto::v1::{Entry, entry::Item};
use prost::Message;

pub use fold::*;
pub use said::Stretch;
pub use writer::Writer;

use crate::folder::TaskFolder;

const SEGMENT_BYTES: usize = 4 << 20;
/// How many segments are kept at each end of a turn.
const KEPT_SEGMENTS: u64 = 4;
/// No entry is larger.
const PAGE_BYTES: usize = 1 << 20;
/// A cursor is a segment's number above an offset of this many bits.
const OFFSET_BITS: u32 = 24;

const GAP: &str = "The output passed the limit of 32 MiB; its middle is not kept.";

#[derive(Debug, Default, PartialEq)]
pub struct Page {
    /// Empty when there is nothing more yet.
    pub entries: Vec<Entry>,
    /// Resumes after these entries.
    pub cursor: u64,
}

impl Page {
    /// Without what the agent did after its turn.
    fn items_of_turn(self) -> impl Iterator<Item = Item> {
        self.entries.into_iter().filter(|entry| !entry.after_turn).filter_map(|entry| entry.item)
    }
}

/// Puts a turn's segments on the disk. A journalling file system takes their names along.
pub fn sync(task: &TaskFolder, seq: u32) -> io::Result<()> {
    let folder = task.turn(seq);
    let sync = |segment: u64| File::open(folder.join(segment.to_string()))?.sync_data();
    segments(&folder)?.into_iter().try_for_each(sync)
}

/// Reads up to a megabyte from `cursor`, which is 0 at the start.
pub fn read(task: &TaskFolder, seq: u32, mut cursor: u64) -> io::Result<Page> {
    let folder = task.turn(seq);
    loop {
        let segment = cursor >> OFFSET_BITS;
        let offset = cursor & ((1 << OFFSET_BITS) - 1);
        // Listed before reading: a segment that has a successor is complete.
        let next = segments(&folder)?.into_iter().filter(|&number| number > segment).min();
        let bytes = match read_bytes(&folder.join(segment.to_string()), offset) {
            Ok(bytes) => Some(bytes),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let (entries, used) = decode(bytes.as_deref().unwrap_or_default());
        let Some(next) = next.filter(|_| entries.is_empty()) else {
            return Ok(Page { entries, cursor: cursor + used as u64 });
        };
        cursor = next << OFFSET_BITS;
        if bytes.is_none() || next > segment + 1 {
            let gap = Entry { item: Some(Item::Note(GAP.into())), ..Entry::default() };
            return Ok(Page { entries: vec![gap], cursor });
        }
    }
}

fn read_bytes(path: &Path, offset: u64) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let left = file.metadata()?.len().saturating_sub(offset);
    file.seek(SeekFrom::Start(offset))?;
    let mut bytes = Vec::with_capacity(left.min(PAGE_BYTES as u64) as usize);
    file.take(PAGE_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The whole entries at the start of `bytes`, and their length.
fn decode(bytes: &[u8]) -> (Vec<Entry>, usize) {
    let mut entries = Vec::new();
    let mut used = 0;
    let mut rest = bytes;
    // A power cut can leave zeros, which decode as empty entries.
    while let Ok(entry @ Entry { item: Some(_), .. }) = Entry::decode_length_delimited(&mut rest) {
        entries.push(entry);
        used = bytes.len() - rest.len();
    }
    (entries, used)
}

fn segments(folder: &Path) -> io::Result<Vec<u64>> {
    match fs::read_dir(folder) {
        Ok(files) => {
            Ok(files.flatten().filter_map(|file| file.file_name().to_str()?.parse().ok()).collect())
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}
