//! Following a harness's files as they grow, so that no line is read twice.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::Value;

use crate::records::Records;

pub struct Tail {
    records: Rc<dyn Records>,
    /// Only lines that hold one of these are parsed. The others are many and large.
    signs: &'static [&'static str],
    /// How far each file has been read.
    read: BTreeMap<PathBuf, u64>,
}

impl Tail {
    pub fn new(records: Rc<dyn Records>, signs: &'static [&'static str]) -> Self {
        Self { records, signs, read: BTreeMap::new() }
    }

    /// Passes over what these files hold so far, which is from earlier turns.
    pub fn skip(&mut self, files: impl IntoIterator<Item = PathBuf>) {
        for file in files {
            let length = self.records.length(&file);
            self.read.insert(file, length);
        }
    }

    /// The whole lines of JSON that the file has gained.
    pub fn news(&mut self, file: &Path) -> impl Iterator<Item = Value> + use<'_> {
        let length = self.records.length(file);
        let read = self.read.entry(file.to_owned()).or_default();
        // One that has shrunk was written anew, with nothing that it did not have.
        *read = length.min(*read);
        let mut rest = (length > *read).then(|| self.records.open(file, *read)).flatten();
        let lines = std::iter::from_fn(move || {
            let mut line = Vec::new();
            rest.as_mut()?.read_until(b'\n', &mut line).ok()?;
            line.ends_with(b"\n").then(|| *read += line.len() as u64)?;
            Some(String::from_utf8(line).unwrap_or_default())
        });
        let wanted = lines.filter(|line| self.signs.iter().any(|sign| line.contains(sign)));
        wanted.filter_map(|line| serde_json::from_str(&line).ok())
    }
}
