//! A repository's refs, read by one git, and which commits they hold.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::command::{Git, resolve};

const HOLDING: [&str; 3] = ["refs/heads/", "refs/tags/", "refs/remotes/"];
/// Each worktree has its own.
const PRIVATE: [&str; 2] = ["refs/worktree/", "refs/bisect/"];

pub struct Refs {
    git: Git,
    folder: PathBuf,
    all: Vec<Ref>,
}

struct Ref {
    name: String,
    id: String,
    is_symbolic: bool,
    /// `HEAD` stands on it.
    is_current: bool,
}

impl Refs {
    /// As they are seen from a checkout's git folder, or from the repository's.
    pub async fn read(git: &Git, folder: &Path) -> Result<Self> {
        let list = ["for-each-ref", "--format=%(refname)%09%(objectname)%09%(symref)%09%(HEAD)"];
        let list = git.inside(folder, &list).args(HOLDING).args(PRIVATE).args([super::kept::ALL]);
        let parse = |line: &str| {
            let [name, id, target, head] = Vec::from_iter(line.split('\t'))[..] else {
                return None;
            };
            let (is_symbolic, is_current) = (!target.is_empty(), head == "*");
            Some(Ref { name: name.into(), id: id.into(), is_symbolic, is_current })
        };
        let all = list.text().await?.lines().filter_map(parse).collect();
        Ok(Self { git: git.clone(), folder: folder.to_owned(), all })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.all.iter().map(|it| it.name.as_str())
    }

    pub fn tip(&self, name: &str) -> Option<String> {
        self.all.iter().find(|it| it.name == name).map(|it| it.id.clone())
    }

    /// The commits of the worktree's `HEAD` and of the refs that only it has.
    pub async fn own_tips(&self) -> Result<Vec<String>> {
        let own = self.all.iter().filter(|it| it.is_current || it.is_among(&PRIVATE));
        let mut tips = Vec::from_iter(own.map(|it| it.id.clone()));
        if !self.all.iter().any(|it| it.is_current) {
            tips.extend(self.git.inside(&self.folder, &resolve("HEAD")).answer().await?);
        }
        Ok(tips)
    }

    /// What holds commits without the `doomed` branches, as `rev-list` is told to stop at it. A symbolic
    /// ref holds only as long as the ref that it names, and a detached `HEAD` moves on without a word.
    pub fn holders(&self, doomed: &[String]) -> Vec<String> {
        let is_doomed = |it: &Ref| {
            doomed.iter().any(|branch| it.name.strip_prefix("refs/heads/") == Some(branch))
        };
        let holds = |it: &&Ref| it.is_among(&HOLDING) && !it.is_symbolic && !is_doomed(it);
        self.all.iter().filter(holds).map(|it| format!("^{}", it.id)).collect()
    }

    /// The newest commit of `tips` that no branch, tag or remote-tracking branch would hold without the
    /// `doomed` branches. A tip that starts with `^` holds too.
    pub async fn unheld(&self, tips: Vec<String>, doomed: &[String]) -> Result<Option<String>> {
        let input = [tips, self.holders(doomed)].concat();
        if input.iter().all(|tip| tip.starts_with('^') || input.contains(&format!("^{tip}"))) {
            return Ok(None);
        }
        let walk = self.git.inside(&self.folder, &["rev-list", "--max-count=1", "--stdin"]);
        Ok(Some(walk.input_lines(input).text().await?).filter(|tip| !tip.is_empty()))
    }
}

impl Ref {
    fn is_among(&self, folders: &[&str]) -> bool {
        folders.iter().any(|folder| self.name.starts_with(folder))
    }
}
