//! Recording a task's checkout before and after each step, and comparing what was recorded.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use lanes_proto::FIRST_JOB;

use super::capture::Snapshot;
use super::folders;
use super::log::{Closed, Edit, Event, Kind, Log, Open, Seen};
use super::store::{Baseline, Start};
use super::survey::Survey;
use super::trees::Comparison;
use super::workspace::Workspace;
use super::{Look, MISSING, Totals, patch, trees, unrecorded, upstream};
use crate::disk;
use crate::names::{Name, covers, remark};
use crate::worktrees::notes;

/// What changes this soon after a step's end is still the step's.
const AFTERMATH: Duration = Duration::from_secs(2);

/// One call's view of a task, whose lock the caller holds.
pub struct Task {
    pub state: PathBuf,
    pub workspace: Workspace,
    pub log: Log,
    /// `None` before the first step, and once it is closed.
    pub baseline: Option<Baseline>,
    /// What the baseline does not hold.
    pub unrecorded: Arc<BTreeSet<PathBuf>>,
}

impl Task {
    pub async fn before_step(&mut self, seq: u32) -> Result<String> {
        if self.log.step(seq).is_some() {
            return self.present_identity().await;
        }
        self.log.open.take_if(|open| open.seq == seq);
        self.log.abandon_step();
        self.log.events.retain(|event| event.seq() != Some(seq));
        self.log.past = self.log.past.min(self.log.events.len());
        let survey = self.survey().await?;
        if survey.has_edited_litter {
            self.keep_litter(survey.litter.clone()).await?;
        }
        let litter = survey.litter.iter().cloned().map(Name).collect();
        let root = &self.workspace.checkout.root;
        let unrecorded = unrecorded::list(root, survey.hidden().collect()).await?;
        let (time, head) = (survey.time, survey.head.clone());
        let permissions = survey.permissions.clone();
        let seen = match self.unchanged(&survey) {
            Some(seen) => seen.clone(),
            None if self.baseline.is_none() => self.take_baseline(survey, &unrecorded).await?,
            None => {
                // A baseline of an earlier release has no record of the turns so far.
                if self.log.seen.is_none() && seq < FIRST_JOB {
                    self.log.floor = seq.saturating_sub(1);
                }
                self.keep(&Snapshot::take(&self.workspace, survey).await?).await?
            }
        };
        let store = &self.workspace.store;
        store.save_unrecorded_by_step(&unrecorded).await?;
        let start = Start { time, head, last_move: seen.last_move.clone() };
        self.log.open = Some(Open { seq, tree: seen.tree.clone(), start, permissions, litter });
        self.log.repository = Some(Name(self.workspace.checkout.repository.clone()));
        let identity = self.log.seen.insert(seen).identity.clone();
        self.log.save(store).await?;
        Ok(identity)
    }

    pub async fn after_step(&mut self, seq: u32, ended: SystemTime) -> Result<Look> {
        if let Some(Event { kind: Kind::Step { look, .. }, .. }) = self.log.step(seq) {
            return Ok(look.clone());
        }
        let Some(open) = self.log.open.take_if(|open| open.seq == seq) else {
            return self.look().await;
        };
        let survey = self.survey().await?;
        let heads = [open.start.head.clone(), survey.head.clone()];
        if let Some(look) = self.known_look(&survey) {
            let comparison =
                Comparison { before: open.tree.clone(), after: open.tree, remarks: Vec::new() };
            let kind = Kind::Step { seq, comparison, took_commits: false, look: look.clone() };
            self.log.push(&self.workspace.store, kind, heads, &[]).await?;
            return Ok(look);
        }

        let mut now = Snapshot::take(&self.workspace, survey).await?;
        if seq >= FIRST_JOB && self.note_litter(&open, &now).await? {
            now = self.snapshot().await?;
        }
        let workspace = &self.workspace;
        let mut seen = self.keep(&now).await?;
        let mut comparison = self.since_step(&open, &now).await?;
        let totals = self.totals(&now).await?;
        trees::keep(workspace, &open.tree, &comparison.before).await?;
        trees::keep(workspace, &seen.tree, &comparison.after).await?;
        let changes = trees::changes(workspace, &comparison.before, &comparison.after).await?;
        let paths = changes.iter().map(|change| change.path.clone()).collect();
        let late = surely_changed_after(&workspace.checkout.root, paths, ended + AFTERMATH).await?;
        comparison.remarks.extend(remark("Changed after the turn had ended", &late));
        let edits = changes.into_iter().map(|change| {
            let (name, is_late) = (Name(change.path.clone()), late.contains(&change.path));
            let sides = [&open.permissions, &now.survey.permissions];
            Edit { change, permissions: sides.map(|side| side.get(&name).copied()), is_late }
        });
        let edits: Vec<_> = edits.collect();
        let look = Look { tree: seen.identity.clone(), totals };
        seen.totals = Some(totals);
        self.log.seen = Some(seen);
        let took_commits = comparison.before != open.tree;
        let kind = Kind::Step { seq, comparison, took_commits, look: look.clone() };
        self.log.push(&workspace.store, kind, heads, &edits).await?;
        Ok(look)
    }

    /// Ends a step whose changes are not the task's: the baseline takes them in, and no undo reaches them.
    pub async fn after_setup(&mut self, seq: u32) -> Result<Look> {
        let Some(open) = self.log.open.take_if(|open| open.seq == seq) else {
            return self.after_step(seq, SystemTime::now()).await;
        };
        let now = self.snapshot().await?;
        let mut seen = self.keep(&now).await?;
        let workspace = &self.workspace;
        let Workspace { checkout, store, .. } = workspace;
        let comparison = self.since_step(&open, &now).await?;
        let changes = trees::changes(workspace, &comparison.before, &comparison.after).await?;
        let committed = workspace.tree_of(open.start.head.as_deref()).await?;
        let uncommitted = trees::changes(workspace, &committed, &open.tree).await?;
        let uncommitted = uncommitted.into_iter().map(|change| change.path).collect();

        let mut baseline = self.baseline.take().context(MISSING)?;
        let edits = changes.iter().map(|change| (change.path.clone(), change.after.clone()));
        let tree = folders::edit(workspace, &baseline.tree, &edits.collect()).await?;
        trees::keep(workspace, &baseline.tree, &tree).await?;
        baseline.tree = tree;
        let ended = SystemTime::now();
        baseline.start.iter_mut().for_each(|start| start.time = ended);
        let earlier = store.unrecorded_by_step().await?;
        let made = now.survey.files.left_out.iter().filter(|path| !covers(&earlier, path));
        let hidden = now.survey.ignored.iter().chain(made).cloned().map(Name).collect();
        notes::end_set_up(&checkout.root, changes, uncommitted, (hidden, ended)).await?;
        let mut unrecorded =
            unrecorded::list(&checkout.root, now.survey.hidden().collect()).await?;
        unrecorded.extend(self.unrecorded.iter().cloned());
        store.save(&baseline, &unrecorded).await?;
        (self.baseline, self.unrecorded) =
            (Some(baseline), Arc::new(unrecorded.into_iter().collect()));

        let look = Look { tree: seen.identity.clone(), totals: self.totals(&now).await? };
        seen.totals = Some(look.totals);
        let comparison =
            Comparison { before: seen.tree.clone(), after: seen.tree.clone(), remarks: Vec::new() };
        self.log.seen = Some(seen);
        let kind = Kind::Step { seq, comparison, took_commits: false, look: look.clone() };
        let head = now.survey.head;
        self.log.push(store, kind, [head.clone(), head], &[]).await?;
        Ok(look)
    }

    pub async fn look(&self) -> Result<Look> {
        let survey = self.survey().await?;
        if let Some(look) = self.known_look(&survey) {
            return Ok(look);
        }
        let now = Snapshot::take(&self.workspace, survey).await?;
        Ok(Look { tree: self.identity(&now).await?, totals: self.totals(&now).await? })
    }

    pub async fn present_identity(&self) -> Result<String> {
        let survey = self.survey().await?;
        match self.unchanged(&survey) {
            Some(seen) => Ok(seen.identity.clone()),
            None => self.identity(&Snapshot::take(&self.workspace, survey).await?).await,
        }
    }

    /// The whole diff, or one turn's.
    pub async fn comparison(&self, turn: Option<u32>) -> Result<Comparison> {
        let Some(turn) = turn else {
            if let Some(closed) = &self.log.closed {
                return Ok(closed.whole.clone());
            }
            if let Some((baseline, seen)) = self.baseline.as_ref().zip(self.log.seen.as_ref()) {
                let changes = trees::changes(&self.workspace, &baseline.tree, &seen.tree).await?;
                self.workspace.distrust(changes.iter().map(|change| &change.path)).await?;
            }
            return self.since_baseline(&self.snapshot().await?).await;
        };
        match (self.log.step(turn), &self.log.open) {
            (Some(Event { kind: Kind::Step { comparison, .. }, .. }), _) => Ok(comparison.clone()),
            (_, Some(open)) if open.seq == turn => {
                self.since_step(open, &self.snapshot().await?).await
            }
            _ => bail!(
                "there is no record of what turn {turn} changed; leave out --turn for the whole diff"
            ),
        }
    }

    pub async fn close(&mut self) -> Result<()> {
        let Some(baseline) = &self.baseline else { return Ok(()) };
        let now = self.snapshot().await?;
        let whole = self.since_baseline(&now).await?;
        trees::keep(&self.workspace, &baseline.tree, &whole.before).await?;
        trees::keep(&self.workspace, &whole.before, &whole.after).await?;
        let totals = Totals::of(&patch::stat(&self.workspace, &whole).await?);
        let look = Look { tree: self.identity(&now).await?, totals };
        self.log.abandon_step();
        self.log.seen = None;
        self.log.closed = Some(Closed { whole, look });
        self.log.repository = Some(Name(self.workspace.checkout.repository.clone()));
        self.log.save(&self.workspace.store).await
    }

    async fn survey(&self) -> Result<Survey> {
        Survey::take(&self.workspace, &self.state, self.unrecorded.clone(), &self.log).await
    }

    async fn snapshot(&self) -> Result<Snapshot> {
        Snapshot::take(&self.workspace, self.survey().await?).await
    }

    async fn identity(&self, now: &Snapshot) -> Result<String> {
        now.survey.identity(&self.workspace.checkout.root, &now.tree).await
    }

    /// The last snapshot, if the checkout is sure to be as it was then.
    fn unchanged(&self, survey: &Survey) -> Option<&Seen> {
        self.log.seen.as_ref().filter(|seen| seen.stamp.is_some() && seen.stamp == survey.stamp)
    }

    fn known_look(&self, survey: &Survey) -> Option<Look> {
        let seen = self.unchanged(survey)?;
        Some(Look { tree: seen.identity.clone(), totals: seen.totals? })
    }

    async fn take_baseline(&mut self, survey: Survey, unrecorded: &[PathBuf]) -> Result<Seen> {
        let workspace = &self.workspace;
        workspace.furnish().await?;
        let (now, last_move) =
            tokio::try_join!(Snapshot::take(workspace, survey), upstream::last_move(workspace))?;
        trees::keep(workspace, &now.committed, &now.tree).await?;
        workspace.keep_index().await?;
        let Survey { time, head, stamp, .. } = &now.survey;
        let baseline = Baseline {
            tree: now.tree.clone(),
            committed: now.committed.clone(),
            start: Some(Start { time: *time, head: head.clone(), last_move: last_move.clone() }),
        };
        workspace.store.save(&baseline, unrecorded).await?;
        self.baseline = Some(baseline);
        self.log.closed = None;
        self.log.past = self.log.events.len();
        self.log.floor = self.log.events.iter().rev().find_map(Event::turn).unwrap_or(0);
        Ok(Seen {
            identity: self.identity(&now).await?,
            tree: now.tree.clone(),
            totals: Some(Totals::default()),
            followed: Vec::new(),
            head: now.head(),
            last_move,
            reflog: now.survey.reflog,
            stamp: *stamp,
        })
    }

    /// Copies into the store what a snapshot has beyond the last one.
    async fn keep(&self, now: &Snapshot) -> Result<Seen> {
        let workspace = &self.workspace;
        let last = self.log.seen.as_ref();
        let baseline = self.baseline.as_ref().context(MISSING)?;
        let earlier = last.map_or(&baseline.tree, |last| &last.tree);
        let (head, reflog) = (now.head(), now.survey.reflog);
        let last_move = async {
            match last.filter(|last| reflog.is_some() && last.reflog == reflog && last.head == head)
            {
                Some(last) => Ok(last.last_move.clone()),
                None => upstream::last_move(workspace).await,
            }
        };
        let ((tree, followed), last_move) =
            tokio::try_join!(now.following(workspace, earlier), last_move)?;
        trees::keep(workspace, earlier, &tree).await?;
        // Only now does the store hold every object that the index names.
        workspace.keep_index().await?;
        let identity = self.identity(now).await?;
        // The stamp covers only the files that were followed when it was made.
        let followed: Vec<_> = followed.into_iter().map(Name).collect();
        let is_covered = followed == last.map_or(&[][..], |last| &last.followed);
        let stamp = now.survey.stamp.filter(|_| is_covered);
        Ok(Seen { tree, identity, totals: None, followed, head, last_move, reflog, stamp })
    }

    async fn totals(&self, now: &Snapshot) -> Result<Totals> {
        if self.baseline.is_none() {
            return Ok(Totals::default());
        }
        Ok(Totals::of(&patch::stat(&self.workspace, &self.since_baseline(now).await?).await?))
    }

    async fn since_baseline(&self, now: &Snapshot) -> Result<Comparison> {
        let Baseline { tree, start, .. } = self.baseline.as_ref().context(MISSING)?;
        self.since(tree, start.as_ref(), &self.unrecorded, now).await
    }

    async fn since_step(&self, open: &Open, now: &Snapshot) -> Result<Comparison> {
        let unrecorded = self.workspace.store.unrecorded_by_step().await?;
        self.since(&open.tree, Some(&open.start), &unrecorded, now).await
    }

    async fn since(
        &self,
        tree: &str,
        start: Option<&Start>,
        unrecorded: &BTreeSet<PathBuf>,
        now: &Snapshot,
    ) -> Result<Comparison> {
        let head = now.survey.head.as_deref();
        let (before, arrival) = upstream::absorb(&self.workspace, tree, start, head).await?;
        let time = start.map(|start| start.time);
        let mut comparison = now.compare(&self.workspace, before, unrecorded, time).await?;
        comparison.remarks.extend(arrival.map(|commit| {
            format!("Commits from elsewhere, up to {commit:.7}, are left out: the patch applies on top of them.")
        }));
        Ok(comparison)
    }
}

/// With no scheduler there, a step's end is recorded late, and a person may have been at work since.
async fn surely_changed_after(
    root: &Path,
    mut paths: BTreeSet<PathBuf>,
    time: SystemTime,
) -> Result<BTreeSet<PathBuf>> {
    if SystemTime::now() < time {
        return Ok(BTreeSet::new());
    }
    disk::with(root, move |root| {
        let changed =
            |path: &Path| root.join(path).symlink_metadata().map(|it| disk::changed_at(&it));
        paths.retain(|path| changed(path).is_ok_and(|changed| changed > time));
        Ok(paths)
    })
    .await
}
