//! What happened in a lane. Each record is a length, a checksum and a `lanes.worker.v1.Record`.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use lanes_proto::WORKER_PROTOCOL;
use lanes_proto::worker::{Ability, Record, record::Fact};
use prost::Message;
use xxhash_rust::xxh3::xxh3_64;

use crate::folder::{append_to, drain_into};

#[derive(Debug, Default, PartialEq)]
pub struct Batch {
    pub records: Vec<Record>,
    /// Resumes after these records.
    pub cursor: u64,
    /// Bytes follow that are no whole, valid record. A live worker may still complete them.
    pub torn: bool,
}

/// Reads every whole record from `cursor` on.
pub fn read(path: &Path, cursor: u64) -> io::Result<Batch> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(cursor))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let mut rest = &bytes[..];
    let mut records = Vec::new();
    while let Some((record, after)) = split_record(rest) {
        records.push(record);
        rest = after;
    }
    let cursor = cursor + (bytes.len() - rest.len()) as u64;
    Ok(Batch { records, cursor, torn: !rest.is_empty() })
}

fn split_record(bytes: &[u8]) -> Option<(Record, &[u8])> {
    let (length, bytes) = bytes.split_first_chunk()?;
    let (checksum, bytes) = bytes.split_first_chunk()?;
    let (body, rest) = bytes.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    if xxh3_64(body) != u64::from_le_bytes(*checksum) {
        return None;
    }
    Some((Record::decode(body).ok()?, rest))
}

/// Losing one of these would send a prompt or a steer twice, or swap a session.
pub fn must_outlive_power_cut(fact: &Fact) -> bool {
    matches!(fact, Fact::Delivering(_) | Fact::Steering(_) | Fact::Opened(_) | Fact::Produced(_))
}

/// Appends records, keeping in memory what the disk refuses.
pub struct Writer {
    file: File,
    unwritten: Vec<u8>,
    needs_sync: bool,
    pushed: u64,
    flushed: u64,
}

impl Writer {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = append_to(path)?;
        let length = file.metadata()?.len();
        Ok(Self { file, unwritten: Vec::new(), needs_sync: false, pushed: length, flushed: length })
    }

    /// Pushes and flushes.
    pub fn append(&mut self, fact: Fact) -> io::Result<()> {
        self.push(fact);
        self.flush()
    }

    pub fn push(&mut self, fact: Fact) {
        self.needs_sync |= must_outlive_power_cut(&fact);
        self.push_record(&Record { fact: Some(fact), ..Record::default() });
    }

    /// The first record of a journal.
    pub fn push_hello(&mut self, abilities: &[Ability]) {
        let abilities = abilities.iter().map(|&ability| ability.into()).collect();
        self.push_record(&Record { fact: Some(Fact::Hello(WORKER_PROTOCOL)), abilities });
    }

    fn push_record(&mut self, record: &Record) {
        let body = record.encode_to_vec();
        let length = (body.len() as u32).to_le_bytes();
        let record = [&length[..], &xxh3_64(&body).to_le_bytes(), &body].concat();
        self.pushed += record.len() as u64;
        self.unwritten.extend(record);
    }

    /// After an error, calling it again goes on where it stopped.
    pub fn flush(&mut self) -> io::Result<()> {
        drain_into(&mut self.file, &mut self.unwritten)?;
        if self.needs_sync {
            self.file.sync_data()?;
            self.needs_sync = false;
        }
        self.flushed = self.pushed;
        Ok(())
    }

    /// The journal's length at the last flush that succeeded.
    pub fn bytes(&self) -> u64 {
        self.flushed
    }
}
