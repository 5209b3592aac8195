//! Paths within a checkout: matching them, storing them, and naming them to a person.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::disk;

/// How many files a message names.
const NAMED: usize = 5;

/// A path in a stored record. JSON has no bytes, so each byte is stored as one character.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Name(#[serde(with = "stored")] pub PathBuf);

pub mod stored {
    use serde::{Deserializer, Serializer};

    use super::*;

    pub fn serialize<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
        let bytes = path.as_os_str().as_bytes().iter();
        to.serialize_str(&bytes.copied().map(char::from).collect::<String>())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
        let bytes: Vec<_> = String::deserialize(from)?.chars().map(|byte| byte as u8).collect();
        Ok(disk::path(&bytes))
    }
}

pub mod stored_set {
    use serde::{Deserializer, Serializer};

    use super::*;

    pub fn serialize<S: Serializer>(paths: &BTreeSet<PathBuf>, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(paths.iter().cloned().map(Name))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeSet<PathBuf>, D::Error> {
        Ok(Vec::<Name>::deserialize(from)?.into_iter().map(|name| name.0).collect())
    }
}

/// Whether a path, or a folder above it, is among `paths`.
pub fn covers(paths: &BTreeSet<PathBuf>, path: &Path) -> bool {
    path.ancestors().any(|path| paths.contains(path))
}

pub fn strings(paths: impl IntoIterator<Item: AsRef<Path>>) -> Vec<String> {
    paths.into_iter().map(|path| path.as_ref().to_string_lossy().into_owned()).collect()
}

/// The first few, and how many more there are.
pub fn some_of(paths: impl IntoIterator<Item: AsRef<Path>>) -> String {
    let mut names = strings(paths);
    if names.len() > NAMED {
        let more = names.split_off(NAMED).len();
        names.push(format!("and {more} more"));
    }
    names.join(", ")
}

/// A sentence that names the paths, if there are any.
pub fn remark(what: &str, paths: &BTreeSet<PathBuf>) -> Option<String> {
    (!paths.is_empty()).then(|| format!("{what}: {}.", some_of(paths)))
}
