//! Where the config, the socket and all state live.

use std::fmt::Display;
use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use etcetera::BaseStrategy;
use lane_shared::folder::{LaneFolder, TaskFolder};

/// The shortest limit on a socket's path: macOS's, less the final NUL.
const SOCKET_PATH_LIMIT: usize = if cfg!(target_os = "macos") { 103 } else { 107 };

#[derive(Clone, Debug)]
pub struct Home {
    pub config: PathBuf,
    pub state: PathBuf,
}

impl Home {
    /// `LANES_HOME`, or else the XDG folders.
    pub fn find() -> Result<Self> {
        if let Some(home) = env::var_os("LANES_HOME").filter(|home| !home.is_empty()) {
            return Ok(Self::at(&std::path::absolute(home)?));
        }
        let xdg = etcetera::base_strategy::Xdg::new()
            .context("cannot find your home folder; set LANES_HOME")?;
        let state = xdg.state_dir().unwrap_or_else(|| xdg.data_dir());
        Ok(Self { config: xdg.config_dir().join("lanes/config.toml"), state: state.join("lanes") })
    }

    pub fn at(folder: &Path) -> Self {
        Self { config: folder.join("config.toml"), state: folder.to_owned() }
    }

    /// Makes the state folder, for its owner alone, and from then on calls it by its real path.
    pub fn prepare(&mut self) -> Result<()> {
        let given = self.clone();
        self.refuse_what_is_in_the_way()?;
        for folder in [self.lanes(), self.tasks(), self.environments()] {
            let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
            made.with_context(|| format!("cannot make {}", folder.display()))?;
        }
        self.state = self.state.canonicalize()?;
        let shown = self.state.display();
        let longest = self
            .lanes()
            .join("9999999/sock")
            .as_os_str()
            .len()
            .max(given.socket().as_os_str().len());
        ensure!(
            longest <= SOCKET_PATH_LIMIT,
            "{shown} is too long a path for the sockets in it, by {} bytes; set LANES_HOME to a shorter one",
            longest - SOCKET_PATH_LIMIT
        );
        ensure!(
            self.state.to_str().is_some(),
            "{shown} is not valid UTF-8; set LANES_HOME to another folder"
        );
        let metadata = fs::metadata(&self.state)?;
        ensure!(
            metadata.uid() == nix::unistd::geteuid().as_raw(),
            "{shown} belongs to another user; set LANES_HOME to a folder of your own"
        );
        if metadata.mode() & 0o077 != 0 {
            let closed = fs::set_permissions(&self.state, PermissionsExt::from_mode(0o700));
            closed.with_context(|| format!("cannot make {shown} owner-only"))?;
        }
        Ok(())
    }

    /// Lanes deletes things under these names, so in a folder that is new to it they must be unused.
    fn refuse_what_is_in_the_way(&self) -> Result<()> {
        let folders =
            [self.lanes(), self.tasks(), self.environments(), self.snapshots(), self.worktrees()]
                .into_iter();
        let is_used = |folder: &PathBuf| match folder.read_dir() {
            Ok(mut entries) => entries.next().is_some(),
            Err(_) => folder.symlink_metadata().is_ok(),
        };
        let files = [self.socket(), self.log(), self.log().with_extension("log.1")].into_iter();
        let files = files.chain(self.search_files());
        let has_content = |file: &PathBuf| file.symlink_metadata().is_ok_and(|it| it.len() > 0);
        let used = folders.filter(is_used).chain(files.filter(has_content)).next();
        // Asked last: a scheduler that starts meanwhile makes its lock before anything else.
        match used.filter(|_| !self.lock().exists() && !self.database().exists()) {
            Some(path) => bail!(
                "{} holds something that Lanes did not make, and is left as it is; move it away, or set LANES_HOME to a folder that is only for Lanes",
                path.display()
            ),
            None => Ok(()),
        }
    }

    /// Whether this process runs in one of this home's lanes.
    pub fn is_inside_lane(&self) -> bool {
        let lane = env::var_os("LANES_LANE").map(PathBuf::from);
        lane.is_some_and(|lane| self.lanes().canonicalize().is_ok_and(|all| lane.starts_with(all)))
    }

    pub fn socket(&self) -> PathBuf {
        self.state.join("lanes.sock")
    }

    /// Held by the scheduler for as long as it lives.
    pub fn lock(&self) -> PathBuf {
        self.state.join("lanes.lock")
    }

    pub fn database(&self) -> PathBuf {
        self.state.join("lanes.db")
    }

    pub fn search_index(&self) -> PathBuf {
        self.state.join("lanes-search.db")
    }

    /// What SQLite keeps beside the search index, and then the index.
    pub fn search_files(&self) -> [PathBuf; 3] {
        ["db-wal", "db-journal", "db"].map(|ending| self.search_index().with_extension(ending))
    }

    pub fn log(&self) -> PathBuf {
        self.state.join("lanes.log")
    }

    pub fn web_token(&self) -> PathBuf {
        self.state.join("web-token")
    }

    /// Holds a folder for each lane.
    pub fn lanes(&self) -> PathBuf {
        self.state.join("lanes")
    }

    /// Holds a folder for each task.
    pub fn tasks(&self) -> PathBuf {
        self.state.join("tasks")
    }

    /// Holds a file for each environment that is still needed.
    pub fn environments(&self) -> PathBuf {
        self.state.join("environments")
    }

    pub fn environment(&self, id: impl Display) -> PathBuf {
        self.environments().join(id.to_string())
    }

    pub fn lane(&self, id: impl Display) -> LaneFolder {
        LaneFolder(self.lanes().join(id.to_string()))
    }

    pub fn task(&self, id: impl Display) -> TaskFolder {
        TaskFolder(self.tasks().join(id.to_string()))
    }

    /// Holds a folder for each repository.
    pub fn snapshots(&self) -> PathBuf {
        self.state.join("snapshots")
    }

    pub fn worktrees(&self) -> PathBuf {
        self.state.join("worktrees")
    }
}
