//! `ListTasks`, with its filters.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use lanes_client::states;
use lanes_core::{Caller, Millis, Refusal, TaskId};
use lanes_proto::v1::{ListTasksRequest, ListTasksResponse, Task, TaskFilter};

use super::{Api, Call, request};
use crate::engine::Reader;
use crate::error::{Error, Result, reject};
use crate::search::Words;
use crate::search::place::{self, Place};
use crate::store::{Position, Sieve};
use crate::{clock, view};

/// How many places in the listing, and how many whole tasks, one visit to the loop looks at.
const POSITIONS_AT_ONCE: u32 = 1000;
const TASKS_AT_ONCE: usize = 512;
/// Where most tasks pass, a first look at this many fills a page.
const TASKS_AT_FIRST: usize = 64;
const MOST_WORDS: usize = 100;

/// A `TaskFilter` that has been checked, and put to the index.
struct Filter {
    place: Option<Place>,
    since: Option<Millis>,
    states: Vec<String>,
    words: Words,
    sieve: Sieve,
    /// No other task can pass.
    candidates: Option<HashSet<TaskId>>,
}

struct Found {
    position: Position,
    task: Task,
}

#[derive(Default)]
struct Page {
    /// Those that need attention, or are all that an agent may see. No page size limits them.
    first: Vec<Found>,
    /// If there are more than a page holds, at least one more.
    rest: Vec<Found>,
    queued_left_out: u32,
}

impl Found {
    fn new(reader: &Reader, task: &lanes_core::Task) -> Self {
        Self { position: task.into(), task: view::task(reader.world, task) }
    }
}

impl Api {
    pub(super) async fn list_tasks(
        &self,
        Call { caller, request, .. }: Call<ListTasksRequest>,
    ) -> Result<ListTasksResponse> {
        let ListTasksRequest { page_size, page_token, filter, last_words, queued_limit } = request;
        let size = request::page_size(page_size, 50);
        let from = Position::from_token(&page_token);
        if from.is_none() && !page_token.is_empty() {
            reject!(InvalidArgument, "that is not a page token from ListTasks");
        }
        let filter = filter.filter(|filter| *filter != TaskFilter::default());
        let Page { first, mut rest, queued_left_out } = match filter {
            None if queued_limit > 0 && from.is_none() && caller == Caller::Person => {
                self.engine.read(move |reader| short_of_queue(reader, queued_limit, size)).await?
            }
            None => self.engine.read(move |reader| whole_page(reader, caller, from, size)).await?,
            Some(filter) => {
                let page = async {
                    self.filtered_page(self.filter(filter).await?, caller, from, size).await
                };
                self.while_serving(page).await?
            }
        };
        let has_more = rest.len() > size as usize;
        rest.truncate(size as usize);
        let last = rest.last().filter(|_| has_more);
        let next_page_token = last.map(|last| last.position.token()).unwrap_or_default();
        let mut tasks: Vec<_> = first.into_iter().chain(rest).map(|found| found.task).collect();
        if last_words {
            self.add_last_words(&mut tasks).await?;
        }
        Ok(ListTasksResponse { tasks, next_page_token, queued_left_out })
    }

    /// Every task whose work waits to be landed, however old it is.
    pub(super) async fn all_to_land(&self) -> Result<impl Iterator<Item = Task> + use<>> {
        let filter = TaskFilter { states: vec!["to_land".into()], ..TaskFilter::default() };
        let page = self.filtered_page(self.filter(filter).await?, Caller::Person, None, u32::MAX);
        let Page { first, rest, .. } = page.await?;
        Ok(first.into_iter().chain(rest).map(|found| found.task))
    }

    async fn filter(&self, filter: TaskFilter) -> Result<Arc<Filter>> {
        let TaskFilter { directory, since, states, words: text, touched } = filter;
        let since = request::duration(since, "since")?;
        let since = since.map(|age| Millis(clock::now().wall.0.saturating_sub(age)));
        let states: Result<Vec<_>, _> = states.iter().map(|word| states::parse(word)).collect();
        let states = states.map_err(|why| Error::Rejected(tonic::Code::InvalidArgument, why))?;
        let words = Words::new(&text);
        if !text.is_empty() && !(1..=MOST_WORDS).contains(&words.len()) {
            reject!(InvalidArgument, "a search takes from 1 to {MOST_WORDS} words");
        }
        if !touched.is_empty() && !Path::new(&touched).is_absolute() {
            reject!(InvalidArgument, "`touched` must be an absolute path, and `{touched}` is not");
        }
        let paths = self.on_disk(move || {
            let directory = (!directory.is_empty()).then(|| request::directory(&directory));
            let touched = (!touched.is_empty()).then(|| place::asked_for(&touched));
            Ok((directory.transpose()?.map(|real| Place::around(&real)), touched))
        });
        let (place, touched) = paths.await?;
        let candidates = match words.is_empty() && touched.is_none() {
            true => None,
            false => self.search.candidates(&self.engine, words.clone(), touched).await?,
        };
        let sieve = Sieve::new(place.as_ref().map(Place::paths), &states);
        Ok(Arc::new(Filter { place, since, states, words, sieve, candidates }))
    }

    /// Goes down the listing a stretch at a time, so that it never holds the loop up.
    async fn filtered_page(
        &self,
        filter: Arc<Filter>,
        caller: Caller,
        from: Option<Position>,
        size: u32,
    ) -> Result<Page> {
        let reach = self.engine.read(move |reader| Ok(reader.records().reach(caller)?)).await?;
        if let Some(descendants) = reach {
            let first = self.passing(&filter, descendants, usize::MAX).await?;
            return Ok(Page { first, ..Page::default() });
        }
        let needy = self.engine.read(|reader| Ok(reader.store.ids_needing_attention()?)).await?;
        // A task moves down the listing when it settles, and could be met twice.
        let mut met: HashSet<_> = needy.iter().copied().collect();
        let first = match from {
            None => self.passing(&filter, needy, usize::MAX).await?,
            Some(_) => Vec::new(),
        };
        let mut rest = Vec::new();
        let mut from = Some(from.unwrap_or(Position::TOP));
        while let Some(position) = from.filter(|_| rest.len() <= size as usize) {
            let stretch = filter.clone();
            let mut tasks;
            (tasks, from) = self.engine.read(move |it| stretch.stretch(it, position)).await?;
            tasks.retain(|&task| met.insert(task));
            rest.extend(self.passing(&filter, tasks, size as usize + 1 - rest.len()).await?);
        }
        Ok(Page { first, rest, queued_left_out: 0 })
    }

    /// Those of the tasks that pass, in order, until there are enough.
    async fn passing(
        &self,
        filter: &Arc<Filter>,
        mut tasks: Vec<TaskId>,
        enough: usize,
    ) -> Result<Vec<Found>> {
        tasks.retain(|task| filter.candidates.as_ref().is_none_or(|only| only.contains(task)));
        let mut found = Vec::new();
        let (front, back) = tasks.split_at(tasks.len().min(TASKS_AT_FIRST));
        for some in front.chunks(TASKS_AT_FIRST).chain(back.chunks(TASKS_AT_ONCE)) {
            let mut some = some.to_vec();
            if !filter.words.is_empty() {
                some = self.search.holding(&self.engine, filter.words.clone(), some).await?;
            }
            let filter = filter.clone();
            let read = self.engine.read(move |reader| {
                let passed = some.into_iter().filter_map(|id| filter.pass(reader, id).transpose());
                passed.collect::<Result<Vec<_>>>()
            });
            found.extend(read.await?);
            if found.len() >= enough {
                break;
            }
        }
        Ok(found)
    }
}

fn whole_page(reader: &Reader, caller: Caller, from: Option<Position>, size: u32) -> Result<Page> {
    let records = reader.records();
    if let Some(descendants) = records.reach(caller)? {
        let found = descendants.into_iter().map(|id| Ok(Found::new(reader, &*records.task(id)?)));
        return Ok(Page { first: found.collect::<Result<_>>()?, ..Page::default() });
    }
    let first = if from.is_none() { reader.store.needing_attention()? } else { Vec::new() };
    let rest = reader.store.calm_tasks_below(from.unwrap_or(Position::TOP), size + 1)?;
    let found = |tasks: Vec<_>| tasks.iter().map(|task| Found::new(reader, task)).collect();
    Ok(Page { first: found(first), rest: found(rest), queued_left_out: 0 })
}

/// A first page with every unsettled task, less the back of the queue. Those are all in memory.
fn short_of_queue(reader: &Reader, limit: u32, size: u32) -> Result<Page> {
    let world = reader.world;
    let is_calm = |task: &&lanes_core::Task| task.attention == lanes_core::Attention::Unspecified;
    let unsettled = world.tasks.values().filter(|task| !task.settled).filter(is_calm);
    let (mut queued, mut shown): (Vec<_>, Vec<_>) =
        unsettled.partition(|task| world.task_state(task).state == lanes_core::State::Queued);
    queued.sort_unstable_by_key(|task| task.ticket);
    let queued_left_out = (queued.len() as u32).saturating_sub(limit);
    shown.extend(queued.into_iter().take(limit as usize));
    shown.sort_unstable_by_key(|task| Reverse((task.updated, task.id)));
    let needy = reader.store.needing_attention()?;
    let settled = reader.store.calm_tasks_below(Position::SETTLED, size + 1)?;
    Ok(Page {
        first: needy.iter().chain(shown).map(|task| Found::new(reader, task)).collect(),
        rest: settled.iter().map(|task| Found::new(reader, task)).collect(),
        queued_left_out,
    })
}

impl Filter {
    /// An unsettled task is of the present, however long ago it last changed.
    fn is_recent(&self, position: Position) -> bool {
        position.settled().zip(self.since).is_none_or(|(settled, since)| settled >= since)
    }

    /// The next tasks of the listing that may pass, and where to go on from if more may.
    fn stretch(&self, reader: &Reader, from: Position) -> Result<(Vec<TaskId>, Option<Position>)> {
        let is_recent = |position: &Position| self.is_recent(*position);
        let (positions, last) = match self.candidates.is_none() && self.sieve.sifts() {
            true => reader.store.positions_through(&self.sieve, from, POSITIONS_AT_ONCE)?,
            // With candidates there are few rows to read, and no need to sift all.
            false => reader.store.positions_below(from, POSITIONS_AT_ONCE)?,
        };
        let last = last.filter(is_recent).filter(|&last| !self.sieve.stops_at(last));
        Ok((positions.into_iter().filter(is_recent).map(Position::task).collect(), last))
    }

    /// All but the words, which the index judges.
    fn pass(&self, reader: &Reader, id: TaskId) -> Result<Option<Found>> {
        let task = match reader.records().task(id) {
            Err(Refusal::Removed(_)) => return Ok(None),
            task => task?,
        };
        let found = Found::new(reader, &task);
        let passes = self.is_recent(found.position)
            && self.place.as_ref().is_none_or(|place| place.holds(&task.spec))
            && (self.states.is_empty() || states::is_in(&found.task, &self.states));
        Ok(passes.then_some(found))
    }
}
