//! All that `git status` reads beside a checkout's own files.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::stamp::{Moment, keeps_times};
use crate::command::{Git, records};
use crate::{disk, layout};

/// Git follows no longer a chain of symbolic refs.
const REF_DEPTH: usize = 5;

pub struct Sources {
    pub settings: Arc<Settings>,
    /// The stamp of the index and of what `HEAD` leads to.
    pub state: Option<u64>,
}

/// The files of settings and rules, whether they are there or not.
pub struct Settings {
    /// As in [`Git::stamp`].
    shell: u64,
    git_folder: PathBuf,
    repository: PathBuf,
    files: Vec<PathBuf>,
    listed: Moment,
    stamp: u64,
}

impl Sources {
    /// `None` if they cannot all be named, or have changed since `now`.
    pub async fn find(git: &Git, root: &Path, now: Moment) -> Option<Self> {
        let config = git.at(root, &["config", "-z", "--list", "--show-origin"]);
        let (config, git) = (config.without("GIT_CONFIG").bytes().await.ok()?, git.clone());
        let found = disk::with(root, move |root| {
            Ok(Settings::of(&git, root, &config, now).map(|found| Self::at(found.into(), now)))
        });
        found.await.ok()?
    }

    pub fn at(settings: Arc<Settings>, now: Moment) -> Self {
        let Settings { git_folder, repository, .. } = &*settings;
        let mut files = vec![git_folder.join("index")];
        files.extend(["packed-refs", "refs/replace"].map(|name| repository.join(name)));
        let mut name = Some(PathBuf::from("HEAD"));
        for _ in 0..REF_DEPTH {
            let Some(last) = name else { break };
            let places = [git_folder.join(&last), repository.join(&last)];
            let content = places.iter().find_map(|file| fs::read(file).ok()).unwrap_or_default();
            name = content.strip_prefix(b"ref:").map(|name| disk::path(name.trim_ascii()));
            // The main checkout's `HEAD` is nothing to a worktree.
            files.extend(places.into_iter().take(if last == Path::new("HEAD") { 1 } else { 2 }));
        }
        files.push(repository.join("reftable/tables.list"));
        Self { state: now.stamp_files(&files), settings }
    }
}

impl Settings {
    pub fn hold(&self, root: &Path, shell: u64) -> bool {
        shell == self.shell
            && layout::git_folder(root).as_ref() == Some(&self.git_folder)
            && self.listed.stamp_files(&self.files) == Some(self.stamp)
    }

    fn of(git: &Git, root: &Path, config: &[u8], listed: Moment) -> Option<Self> {
        let (git_folder, repository) = layout::folders(root)?;
        // Attributes that come from a tree move with whatever names it.
        if git.variable("GIT_ATTR_SOURCE").is_some() || !keeps_times(root) {
            return None;
        }
        let mut files = standard_files(git);
        files.extend(["config", "info/exclude", "info/attributes"].map(|it| repository.join(it)));
        // An include may depend on the branch that `HEAD` names.
        let own = [
            "HEAD",
            "reftable/tables.list",
            "commondir",
            "config.worktree",
            "info/sparse-checkout",
        ];
        files.extend(own.map(|name| git_folder.join(name)));

        let mut records = records(config);
        while let Some((origin, setting)) = records.next().zip(records.next()) {
            let origin = origin.strip_prefix(b"file:").map(|file| root.join(disk::path(file)));
            let mut parts = setting.splitn(2, |&byte| byte == b'\n');
            let (key, value) = (parts.next()?, parts.next().unwrap_or_default());
            match key {
                b"attr.tree" => return None,
                b"core.excludesfile" | b"core.attributesfile" => files.push(expand(git, value)?),
                _ if key.starts_with(b"include") && key.ends_with(b".path") => {
                    let folder = origin.as_deref().and_then(Path::parent).unwrap_or(root);
                    files.push(folder.join(expand(git, value)?));
                }
                _ => {}
            }
            files.extend(origin);
        }
        // Git takes a relative path from the top of the checkout.
        let mut files = Vec::from_iter(files.iter().map(|file| root.join(file)));
        files.sort();
        files.dedup();
        let stamp = listed.stamp_files(&files).filter(|_| keeps_times(&repository))?;
        Some(Self { shell: git.stamp(), git_folder, repository, files, listed, stamp })
    }
}

/// Git itself, and the person's and the system's files that it looks for untold.
fn standard_files(git: &Git) -> Vec<PathBuf> {
    let path_in = |name| git.variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let home = path_in("HOME");
    let mut files = Vec::from_iter(home.as_ref().map(|home| home.join(".gitconfig")));
    if let Some(folder) = path_in("XDG_CONFIG_HOME").or(home.map(|home| home.join(".config"))) {
        files.extend(["config", "ignore", "attributes"].map(|name| folder.join("git").join(name)));
    }
    files.extend(["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"].into_iter().filter_map(path_in));
    let programs = std::env::split_paths(git.variable("PATH").unwrap_or_default());
    let program = programs.map(|folder| folder.join("git")).find(|program| program.is_file());
    let real = program.as_ref().and_then(|program| program.canonicalize().ok());
    let prefixes = program.iter().chain(&real).filter_map(|program| program.ancestors().nth(2));
    for prefix in prefixes.chain([Path::new("/")]) {
        files.extend(["etc/gitconfig", "etc/gitattributes"].map(|name| prefix.join(name)));
    }
    files.extend(program);
    files
}

/// `None` for a path from another user's home or from git's own prefix.
fn expand(git: &Git, path: &[u8]) -> Option<PathBuf> {
    match path {
        [b'~', b'/', rest @ ..] => {
            Some(disk::path(&[git.variable("HOME")?.as_bytes(), b"/", rest].concat()))
        }
        [b'~' | b'%' | b':', ..] => None,
        _ => Some(disk::path(path)),
    }
}
