//! Finding tasks by what was said in them and by the files that they changed.
//!
//! The index is derived from the store and the transcripts, and can be deleted at any time. The loop
//! only notes which tasks changed. They are read a moment after a turn ends, or before a search.

mod index;
mod keeper;
pub mod place;
mod source;
mod words;

use std::collections::{BTreeSet, HashSet};
use std::mem;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use lanes_core::{Event, TaskId, TurnKey};
use lanes_setup::home::Home;
use tokio::sync::{Mutex, Notify, OwnedMutexGuard};
use tokio::time::{sleep, timeout};

use self::index::Index;
use self::keeper::Keeper;
use self::source::Batch;
pub use self::words::Words;
use crate::engine::{Engine, Reader};
use crate::error::{Result, off_loop};
use crate::store::Position;

/// From a turn's end to its indexing, so that neither it nor a quick successor shares the processor.
const DELAY: Duration = Duration::from_secs(2);
/// How long a listing waits for a busy index, before it reads last words from the transcripts.
const LISTING_PATIENCE: Duration = Duration::from_millis(5);
const BATCH_TASKS: usize = 64;
const SURVEY_PAGE: u32 = 2000;

#[derive(Clone)]
pub struct Search {
    home: Home,
    keeper: Arc<Mutex<Keeper>>,
    /// The tasks that have changed since they were last put in the keeper's backlog.
    changed: Arc<std::sync::Mutex<BTreeSet<TaskId>>>,
    has_work: Arc<Notify>,
}

/// The keeper, locked.
struct Held(OwnedMutexGuard<Keeper>);

impl Held {
    /// The lock goes with the work, which runs to its end even if the caller leaves.
    async fn off_loop<T: Send + 'static>(
        mut self,
        work: impl FnOnce(&mut Keeper) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<(T, Self)> {
        off_loop(move || Ok((work(&mut self.0)?, self))).await
    }
}

impl Search {
    /// Touches no file.
    pub fn new(home: Home) -> Self {
        let keeper = Arc::new(Mutex::new(Keeper::new(home.clone())));
        Self { home, keeper, changed: Arc::default(), has_work: Arc::default() }
    }

    /// Keeps the index up to date from now on.
    pub async fn follow(&self, engine: &Engine) -> Result<()> {
        let search = self.clone();
        let observer = move |_: &Reader, events: &[Event]| {
            for event in events {
                match event {
                    Event::Changed(task) => _ = search.changed().insert(*task),
                    Event::Ended(turn) => {
                        search.changed().insert(turn.key.task);
                        search.has_work.notify_one();
                    }
                    _ => {}
                }
            }
            true
        };
        engine.observe(observer).await?;
        let (search, engine) = (self.clone(), engine.clone());
        tokio::spawn(async move {
            loop {
                search.has_work.notified().await;
                sleep(DELAY).await;
                if let Err(error) = search.ask(&engine, Index::release_memory).await {
                    tracing::warn!(%error, "the search index is behind");
                }
                // That was the last of the work that a turn brings.
                let _ = engine.read(|reader| Ok(reader.store.release_memory()?)).await;
                lane_shared::unused::give_back();
            }
        });
        Ok(())
    }

    /// The tasks that may hold the words, and that changed a file at or below a path from
    /// [`place::asked_for`]. `None` rules out no task.
    pub async fn candidates(
        &self,
        engine: &Engine,
        words: Words,
        path: Option<String>,
    ) -> Result<Option<HashSet<TaskId>>> {
        self.ask(engine, move |index| index.candidates(&words, path.as_deref())).await
    }

    /// Those of the tasks that do hold the words.
    pub async fn holding(
        &self,
        engine: &Engine,
        words: Words,
        tasks: Vec<TaskId>,
    ) -> Result<Vec<TaskId>> {
        let holding = move |index: &Index| {
            let held = |&task| index.holds(task, &words).map(|holds| holds.then_some(task));
            tasks.iter().filter_map(|task| held(task).transpose()).collect()
        };
        self.ask(engine, holding).await
    }

    /// Of turns that have ended, each with whether it was a command. It works without the index.
    pub async fn last_words(&self, turns: Vec<(TurnKey, bool)>) -> Result<Vec<String>> {
        let keeper = timeout(LISTING_PATIENCE, self.keeper.clone().lock_owned()).await.ok();
        let search = self.clone();
        off_loop(move || {
            let look_up =
                |index: &Index| turns.iter().map(|&(key, _)| index.last_words(key)).collect();
            let known = keeper.and_then(|mut keeper| {
                keeper.has_file().then(|| keeper.with_index(look_up).ok())?
            });
            let known: Vec<_> = known.unwrap_or_else(|| vec![None; turns.len()]);
            if known.contains(&None) {
                search.has_work.notify_one();
            }
            let words = known.into_iter().zip(turns).map(|(known, (key, is_command))| {
                let read = || source::last_words(&source::result(&search.home, key), is_command);
                known.unwrap_or_else(read)
            });
            Ok(words.collect())
        })
        .await
    }

    /// For a task whose row is gone, so that no later batch can bring it back.
    pub async fn forget(&self, task: TaskId) -> Result<()> {
        self.hold().await.off_loop(move |keeper| keeper.forget(task)).await.map(drop)
    }

    fn changed(&self) -> std::sync::MutexGuard<'_, BTreeSet<TaskId>> {
        self.changed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn hold(&self) -> Held {
        Held(self.keeper.clone().lock_owned().await)
    }

    /// Asks an index that has all that was stored before this call.
    async fn ask<T: Send + 'static>(
        &self,
        engine: &Engine,
        question: impl Fn(&Index) -> rusqlite::Result<T> + Clone + Send + 'static,
    ) -> Result<T> {
        let attempt = |question| async {
            let held = self.catch_up(engine).await?;
            Ok(held.off_loop(move |keeper| keeper.with_index(question)).await?.0)
        };
        match attempt(question.clone()).await {
            // If the index was damaged, it is gone now.
            Err(_) => attempt(question).await,
            answer => answer,
        }
    }

    async fn catch_up(&self, engine: &Engine) -> Result<Held> {
        let mut held = self.hold().await;
        held.0.has_file();
        let changed = mem::take(&mut *self.changed());
        // Without a backlog, the survey finds them.
        if let Some(backlog) = &mut held.0.backlog {
            backlog.extend(changed);
        }
        loop {
            held.0.erased_bytes = 0;
            match &held.0.backlog {
                None => survey(held, engine).await?,
                Some(backlog) if backlog.is_empty() => return Ok(held),
                Some(_) => read_batch(held, engine).await?,
            }
            // Others get their turn between batches.
            held = self.hold().await;
        }
    }
}

/// Finds the tasks on which the index and the store differ, as they may after any start.
async fn survey(held: Held, engine: &Engine) -> Result<()> {
    // A state folder that has been replaced is another scheduler's.
    engine.check_folder().await?;
    let (mut indexed, mut held) = held.off_loop(|keeper| keeper.with_index(Index::tasks)).await?;
    let mut backlog = BTreeSet::new();
    let mut from = Position::TOP;
    loop {
        let page = engine.read(move |it| Ok(it.store.positions_below(from, SURVEY_PAGE)?));
        let (page, Some(last)) = page.await? else { break };
        for position in page {
            let read = indexed.remove(&position.task()).flatten();
            if read.is_none() || read != position.settled() {
                backlog.insert(position.task());
            }
        }
        from = last;
    }
    backlog.extend(indexed.into_keys());
    held.0.backlog = Some(backlog);
    Ok(())
}

async fn read_batch(held: Held, engine: &Engine) -> Result<()> {
    let tasks: Vec<_> = held.0.backlog.iter().flatten().copied().take(BATCH_TASKS).collect();
    let progress =
        |index: &Index| tasks.into_iter().map(|id| Ok((id, index.progress(id)?))).collect();
    let (progress, held) = held.off_loop(|keeper| keeper.with_index(progress)).await?;
    let batch = engine.read(|reader| Batch::gather(reader, progress)).await?;
    let add = move |keeper: &mut Keeper| {
        let home = keeper.home.clone();
        let additions = batch.turns.into_iter().map(|turn| turn.read(&home));
        keeper.with_index(|index| index.add(&batch.tasks, additions))?;
        batch.removed.into_iter().try_for_each(|task| keeper.forget(task))?;
        if let Some(backlog) = &mut keeper.backlog {
            batch.finished.iter().for_each(|task| _ = backlog.remove(task));
        }
        Ok(())
    };
    held.off_loop(add).await.map(drop)
}
