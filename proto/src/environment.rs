//! A process environment on the wire.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use nix::sys::resource::{Resource, getrlimit};
use nix::sys::stat::{Mode, umask};

use crate::v1::{Environment, ResourceLimit};

/// The limits that an agent gets from whoever submitted its turn. `RLIMIT_LOCKS` is the lane's mark.
pub const LIMITS: &[(&str, Resource)] = &[
    ("AS", Resource::RLIMIT_AS),
    ("CORE", Resource::RLIMIT_CORE),
    ("CPU", Resource::RLIMIT_CPU),
    ("DATA", Resource::RLIMIT_DATA),
    ("FSIZE", Resource::RLIMIT_FSIZE),
    #[cfg(target_os = "linux")]
    ("MEMLOCK", Resource::RLIMIT_MEMLOCK),
    ("NOFILE", Resource::RLIMIT_NOFILE),
    #[cfg(target_os = "linux")]
    ("NPROC", Resource::RLIMIT_NPROC),
    ("STACK", Resource::RLIMIT_STACK),
];

/// They tell git where a repository is, and it sets them for its aliases and hooks.
const REPOSITORY_VARIABLES: [&str; 13] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

impl Environment {
    /// This process's own. Call it while no other thread makes files: the umask is read by setting it.
    pub fn current() -> Self {
        let mask = umask(Mode::S_IRWXG | Mode::S_IRWXO);
        umask(mask);
        let limits = LIMITS.iter().filter_map(|&(name, resource)| {
            let (soft, hard) = getrlimit(resource).ok()?;
            Some((name.to_owned(), ResourceLimit { soft, hard }))
        });
        Self {
            umask: Some(mask.bits() as _),
            limits: limits.collect(),
            ..std::env::vars_os().collect()
        }
    }

    /// Keeps the variables whose names pass the test.
    pub fn retain(&mut self, keep: impl Fn(&OsStr) -> bool) {
        let kept = self.pairs().filter(|(name, _)| keep(name));
        let Self { vars, raw_vars, .. } =
            kept.map(|(name, value)| (name.into(), value.into())).collect();
        self.vars = vars;
        self.raw_vars = raw_vars;
    }

    /// Leaves git to find the repository from the directory that it runs in.
    pub fn forget_repository(&mut self) {
        self.retain(|name| !REPOSITORY_VARIABLES.iter().any(|other| name == *other));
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
