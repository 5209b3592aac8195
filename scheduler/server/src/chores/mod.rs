//! Slow work, done off the loop: git, digests and deleting. Each piece reports back as a command.

pub mod clearance;
mod digest;
pub mod git;
mod landing;
mod repair;
mod site;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use lanes_core::{Chore, Command, Product, TaskId, Work, Worktree};
use lanes_git::worktrees::Care;
use lanes_git::{Git, Snapshots, worktrees};
use lanes_proto::v1::Environment;
use lanes_setup::home::Home;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use self::site::Site;
use crate::engine::Engine;
use crate::environments;
use crate::error::{Error, Result, off_loop};
use crate::search::Search;

/// After this long a turn goes ahead, or ends, without its snapshot.
const SNAPSHOT_PATIENCE: Duration = Duration::from_secs(30);
/// The pause before what could not be stored is tried again.
const RETRY: Duration = Duration::from_secs(1);
/// A migration may leave thousands of baselines to import.
const IMPORTS_AT_ONCE: usize = 2;

pub struct Chores {
    tools: Tools,
    under_way: BTreeMap<TaskId, JoinHandle<()>>,
}

#[derive(Clone)]
struct Tools {
    engine: Engine,
    home: Home,
    snapshots: Snapshots,
    search: Search,
    imports: Arc<Semaphore>,
}

impl Chores {
    pub fn new(engine: Engine, home: Home, search: Search) -> Self {
        let snapshots = Snapshots::new(&home);
        tokio::spawn(worktrees::finish_removals(home.worktrees()));
        let imports = Arc::new(Semaphore::new(IMPORTS_AT_ONCE));
        Self {
            tools: Tools { engine, home, snapshots, search, imports },
            under_way: BTreeMap::new(),
        }
    }

    pub fn begin(&mut self, chore: Chore) {
        if self.under_way.len().is_power_of_two() {
            self.under_way.retain(|_, chore| !chore.is_finished());
        }
        let key = chore.key();
        let earlier = self.under_way.remove(&key.task);
        let tools = self.tools.clone();
        let work = tokio::spawn(async move {
            if let Some(earlier) = earlier {
                earlier.abort();
                let _ = earlier.await;
            }
            let result = match tools.perform(chore).await {
                Err(Error::Leaving(_)) => return,
                result => result.map_err(|error| error.to_string()),
            };
            let done = Command::ChoreDone { key, result };
            let _ = persist(|| tools.engine.execute(done.clone())).await;
        });
        self.under_way.insert(key.task, work);
    }
}

async fn patiently<T>(snapshot: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| anyhow!("git did not read its checkout in {SNAPSHOT_PATIENCE:?}");
    timeout(SNAPSHOT_PATIENCE, snapshot).await.map_err(late)?
}

/// A task's directory may hold nothing that is committed, and so be missing from its worktree.
async fn make_directory(path: String) -> Result<()> {
    off_loop(move || Ok(fs::create_dir_all(&path).context(format!("cannot make {path}"))?)).await
}

/// No more than the last `bytes` of it.
fn end_of(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// Tries until the store takes it, or the scheduler goes.
async fn persist<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    loop {
        match attempt().await {
            Err(Error::Failed(_) | Error::Refused(_)) => sleep(RETRY).await,
            outcome => return outcome,
        }
    }
}

impl Tools {
    async fn perform(&self, Chore { task, work, environment }: Chore) -> Result<Product> {
        let environment = environments::kept(&self.home, environment)?;
        let git = || git::as_in(environment.as_ref());
        match work {
            Work::MakeWorktree { tree, start, directory, is_acknowledged } => {
                git::remember(&self.home, task, environment.as_ref())?;
                let path = tree.path.clone();
                let made = self.make_worktree(&git(), git::tree(tree), &start, directory).await;
                if made.is_err() && !is_acknowledged {
                    // The task is taken back, and its name is free again.
                    let _ = fs::remove_dir(path);
                }
                made?;
            }
            Work::PrepareWorktree { base } => {
                return self.site(task, environment).await?.prepare(base).await;
            }
            Work::SnapshotBefore { seq } => {
                git::remember(&self.home, task, environment.as_ref())?;
                return patiently(async { self.site(task, environment).await?.before(seq).await })
                    .await;
            }
            Work::SnapshotAfter { seq, is_setup } => {
                return patiently(async {
                    self.site(task, None).await?.after(seq, is_setup).await
                })
                .await;
            }
            Work::Look => {
                return patiently(async { self.site(task, None).await?.look().await }).await;
            }
            Work::Undo { number, to, first } => {
                let to = to.map_or(lanes_git::Back::Once { first }, lanes_git::Back::To);
                return self.site(task, environment).await?.undo(number, to).await;
            }
            Work::Rebase { into, message, may_repair } => {
                return self.site(task, environment).await?.rebase(into, message, may_repair).await;
            }
            Work::AbortRebase => self.site(task, environment).await?.abort().await?,
            Work::MoveTarget { into, candidate } => {
                return self.site(task, environment).await?.move_target(&into, &candidate).await;
            }
            Work::ReleaseWorktree { head } => {
                return self.site(task, environment).await?.release(&head).await;
            }
            Work::WriteRepair(defect) => {
                return repair::write(&self.engine, &self.home, task, defect)
                    .await
                    .map(Product::Text);
            }
            Work::WriteDigest { news, as_command } => {
                return digest::write(self, news, as_command).await.map(Product::Text);
            }
            Work::Erase { tree, force, unimported } => {
                if let Some(checkout) = unimported {
                    // That also takes it out of the person's repository, if that is within reach.
                    let _ = self.snapshots.import(&git(), &checkout, &task.to_string()).await;
                }
                self.erase(task, tree, force, environment).await?;
            }
            Work::ImportBaseline { checkout } => {
                let _turn = self.imports.acquire().await;
                self.snapshots.import(&git(), &checkout, &task.to_string()).await?;
                let is_there = off_loop(move || Ok(lanes_git::repository(&checkout).is_some()));
                if !is_there.await? {
                    return Err(anyhow!("its repository is not there at present").into());
                }
            }
        }
        Ok(Product::Nothing)
    }

    async fn site(&self, id: TaskId, environment: Option<Environment>) -> Result<Site<'_>> {
        let task =
            self.engine.read(move |reader| Ok(reader.records().task(id)?.into_owned())).await?;
        let git = git::with_baseline(&self.home, &task, environment).await?;
        let root = task.spec.place().to_owned();
        Ok(Site {
            engine: &self.engine,
            snapshots: &self.snapshots,
            git,
            root,
            id: id.to_string(),
            task,
        })
    }

    async fn make_worktree(
        &self,
        git: &Git,
        tree: worktrees::Tree,
        start: &str,
        directory: String,
    ) -> Result<()> {
        git::mend(git, &tree).await;
        worktrees::create(git, &tree, start).await?;
        let made = make_directory(directory).await;
        if made.is_err() {
            worktrees::remove(git, &tree, Care::Discard).await?;
        }
        made
    }

    /// Whatever fails, all the rest goes.
    async fn erase(
        &self,
        task: TaskId,
        tree: Option<Worktree>,
        force: bool,
        environment: Option<Environment>,
    ) -> Result<()> {
        // In a copy of a state folder, a task still names the original's worktree.
        let is_ours = |tree: &Worktree| {
            let path = Path::new(&tree.path);
            path.starts_with(self.home.worktrees()) || !path.exists()
        };
        let files = async {
            let mut removed = Ok(());
            if let Some(tree) = tree.filter(is_ours).map(git::tree) {
                let removal = async {
                    let git = git::for_task(&self.home, task, environment)?;
                    git::mend(&git, &tree).await;
                    let care = if force { Care::Discard } else { clearance::care_for(&tree.path) };
                    worktrees::remove(&git, &tree, care).await
                };
                removed =
                    removal.await.with_context(|| format!("its worktree {} stays", tree.path));
            }
            // It goes after the worktree, since it holds the settings by which git judges that.
            let folder = self.home.task(task).0;
            let deleted = off_loop(move || match fs::remove_dir_all(&folder) {
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
                deleted => Ok(deleted.with_context(|| format!("{} stays", folder.display()))?),
            });
            (removed, deleted.await)
        };
        let rows = async {
            let unindexed = self.search.forget(task).await;
            while persist(|| self.engine.purge(task)).await? {}
            Ok::<_, Error>(unindexed)
        };
        let id = task.to_string();
        let ((removed, deleted), forgotten, purged) =
            tokio::join!(files, self.snapshots.forget(&id), rows);
        let unindexed = purged?;
        removed.and(forgotten.context("its snapshots stay"))?;
        deleted.and(unindexed)
    }
}
