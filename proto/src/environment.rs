//! A process environment on the wire.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use crate::v1::Environment;

impl Environment {
    /// This process's own.
    pub fn current() -> Self {
        std::env::vars_os().collect()
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        let raw = self.raw_vars.iter().filter_map(|pair| {
            let equals = pair.iter().position(|&byte| byte == b'=')?;
            Some((OsStr::from_bytes(&pair[..equals]), OsStr::from_bytes(&pair[equals + 1..])))
        });
        self.vars.iter().map(|(name, value)| (name.as_ref(), value.as_ref())).chain(raw)
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.pairs().find(|pair| pair.0 == name).map(|pair| pair.1)
    }
}

impl FromIterator<(OsString, OsString)> for Environment {
    fn from_iter<I: IntoIterator<Item = (OsString, OsString)>>(pairs: I) -> Self {
        let mut environment = Self::default();
        for (name, value) in pairs {
            if let (Some(name), Some(value)) = (name.to_str(), value.to_str()) {
                environment.vars.insert(name.to_owned(), value.to_owned());
            } else {
                environment.raw_vars.push([name.as_bytes(), b"=", value.as_bytes()].concat());
            }
        }
        environment
    }
}
