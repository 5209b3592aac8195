//! Paths as they compare across a repository's checkouts. All but `Place::holds` read the disk.

use std::path::{Component, Path, PathBuf};

use lanes_core::Spec;
use lanes_git::{checkout_root, repository};

/// A repository with all its checkouts, or else a folder and all below it.
#[derive(Clone, Debug)]
pub struct Place {
    /// The checkout, if there is one.
    folder: String,
    repository: Option<String>,
}

impl Place {
    /// `path` is a real path.
    pub fn around(path: &str) -> Self {
        let root = checkout_root(path);
        let repository = root.as_deref().and_then(repository).map(|path| text(&path));
        Self { folder: root.unwrap_or_else(|| path.to_owned()), repository }
    }

    /// A task that it holds names one of these, or something below it.
    pub fn paths(&self) -> [&str; 2] {
        [&self.folder, self.repository.as_ref().unwrap_or(&self.folder)]
    }

    pub fn holds(&self, spec: &Spec) -> bool {
        let is_within =
            |path: &String| self.paths().iter().any(|it| Path::new(path).starts_with(it));
        is_within(&spec.directory) || spec.repository.as_ref().is_some_and(is_within)
    }
}

/// The index's name for an absolute path, which need not exist.
pub fn asked_for(path: &str) -> String {
    let path = real(Path::new(path));
    let Place { folder, repository } = Place::around(&text(&path));
    name(&path, Some(&folder), repository.as_deref())
}

/// The same for a file that a task changed, given in full or from its checkout or directory.
pub fn changed_by(spec: &Spec, file: &str) -> String {
    let path = Path::new(spec.place()).join(file);
    // An agent may report a path through a link. Git's paths are real already.
    let is_from_git = spec.root.is_some() && Path::new(file).is_relative();
    let path = if is_from_git { path } else { real(&path) };
    name(&path, spec.root.as_deref(), spec.repository.as_deref())
}

/// Within a checkout, the repository stands in for the checkout, so that all worktrees agree.
fn name(path: &Path, root: Option<&str>, repository: Option<&str>) -> String {
    match (root.and_then(|root| path.strip_prefix(root).ok()), repository) {
        (Some(within), Some(repository)) => text(&Path::new(repository).join(within)),
        _ => text(path),
    }
}

/// Resolves links and `..` as far as the path exists. A link to a file is itself what git tracks.
fn real(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = real.pop(),
            part => real.push(part),
        }
        if real.is_dir() {
            real = real.canonicalize().unwrap_or(real);
        }
    }
    real
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
