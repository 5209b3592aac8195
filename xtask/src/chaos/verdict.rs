//! Holds what Lanes acknowledged, and how it says each turn ended, against what really happened.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use lanes_proto::Word;
use lanes_proto::v1::{State, TurnResult};
use lanes_tests::agent::{Entry, Event, Ledger};
use lanes_tests::home::PATIENCE;

use super::client::Client;
use super::fault::{Fault, Hit, Target};
use super::rig::{Record, Rig, Sent};
use super::say;
use super::table::{self, Census};

/// How many cases of each broken promise are printed.
const SHOWN: usize = 5;

/// A prompt's time in an agent.
struct Delivery<'a> {
    prompt: &'a Entry,
    /// The agent's answer.
    end: Option<&'a Entry>,
    cancelled: bool,
}

/// The ledger, by prompt and by agent.
pub struct History<'a> {
    deliveries: HashMap<&'a str, Delivery<'a>>,
    /// The first and last sign of life of each agent.
    lives: Vec<[Duration; 2]>,
}

impl<'a> History<'a> {
    pub fn of(ledger: &'a Ledger) -> Self {
        let mut deliveries = HashMap::new();
        let mut lives = Vec::new();
        // For each pid, its latest life and the prompt that is open in it.
        let mut agents = HashMap::new();
        for entry in &ledger.entries {
            if entry.event == Event::Start {
                agents.insert(entry.pid, (lives.len(), ""));
                lives.push([entry.at; 2]);
            }
            let Some((life, open)) = agents.get_mut(&entry.pid) else { continue };
            lives[*life][1] = entry.at;
            match (&entry.event, deliveries.get_mut(open)) {
                (Event::Prompt { text }, _) => {
                    *open = text;
                    deliveries
                        .insert(*open, Delivery { prompt: entry, end: None, cancelled: false });
                }
                (Event::End { .. }, Some(delivery)) => delivery.end = Some(entry),
                (Event::Cancel, Some(delivery)) => delivery.cancelled = true,
                _ => {}
            }
        }
        Self { deliveries, lives }
    }

    /// How many faults of a kind were dealt, and how many of them while a turn was running there.
    pub fn tally(&self, hits: &[Hit], fault: Fault) -> (usize, usize) {
        let meets = |hit: &Hit, text: &str, Delivery { prompt, end, .. }: &Delivery| {
            let running = prompt.at < hit.at && end.is_none_or(|end| hit.at < end.at);
            match &hit.target {
                Target::Turn(target) => target == text && (running || fault == Fault::Flood),
                Target::Lane { worker, .. } => running && prompt.parent == *worker,
                // A turn that never ended may have been dead by then.
                Target::Everything => running && end.is_some(),
            }
        };
        let hits: Vec<_> = hits.iter().filter(|hit| hit.fault == fault).collect();
        let met = |hit: &&&Hit| self.deliveries.iter().any(|(text, it)| meets(hit, text, it));
        (hits.len(), hits.iter().filter(met).count())
    }

    /// How many agents were alive each time one started.
    fn crowds(&self) -> impl Iterator<Item = usize> {
        self.lives.iter().map(|[start, _]| {
            self.lives.iter().filter(|[first, last]| first <= start && start <= last).count()
        })
    }
}

/// The cases of each broken promise.
#[derive(Default)]
struct Findings {
    lost: Vec<String>,
    twice: Vec<String>,
    unasked: Vec<String>,
    overlaps: Vec<String>,
    swapped: Vec<String>,
    over_cap: Vec<String>,
    harmed: Vec<String>,
    untrue: Vec<String>,
    left: Vec<String>,
}

impl Rig<'_> {
    /// Lets the queue drain, shuts Lanes down, and fails if any promise was broken on the way.
    pub fn judge(mut self) -> Result<()> {
        let Record { sent, hits } = std::mem::take(&mut *self.record());
        let mut client = Client::new(&self)?;
        for task in sent.iter().map(|turn| &turn.task).collect::<BTreeSet<_>>() {
            client.drain(task)?;
        }
        let results: Vec<_> = sent.iter().map(|turn| client.result(turn)).collect::<Result<_>>()?;
        drop(client);
        self.home.ok(&["shutdown"]);
        let deadline = Instant::now() + PATIENCE / 6;
        self.home.until("the end", || table::all().is_empty() || Instant::now() > deadline);

        let ledger = self.ledger();
        let history = History::of(&ledger);
        let mut found = Findings {
            twice: ledger.repeated_prompts().into_iter().map(String::from).collect(),
            overlaps: ledger.overlaps().iter().map(|entry| format!("{entry:?}")).collect(),
            left: table::all().iter().map(|process| format!("{process:?}")).collect(),
            ..Findings::default()
        };
        let counts = self.census.take().map(Census::finish).unwrap_or_default();
        let over = counts.into_iter().chain(history.crowds()).filter(|&n| n > self.cap as usize);
        found.over_cap.extend(over.map(|count| format!("{count} lanes, of {} allowed", self.cap)));
        found.check_sessions(&sent, &history);
        let mut outcomes = BTreeMap::<_, usize>::new();
        for (turn, result) in sent.iter().zip(results) {
            let outcome = found.check_turn(turn, result.unwrap_or_default(), &history, &hits);
            *outcomes.entry(outcome).or_default() += 1;
        }
        let outcomes: Vec<_> = outcomes.iter().map(|(words, n)| format!("{n} {words}")).collect();
        say(format!("{} turns acknowledged: {}", sent.len(), outcomes.join(", ")));
        found.report()
    }
}

impl Findings {
    fn check_sessions(&mut self, sent: &[Sent], history: &History) {
        let mut unasked: BTreeSet<_> = history.deliveries.keys().copied().collect();
        let mut sessions = HashMap::new();
        for Sent { task, seq, script } in sent {
            unasked.remove(script.text.as_str());
            if let Some(Delivery { prompt, .. }) = history.deliveries.get(script.text.as_str())
                && *sessions.entry(task).or_insert(&prompt.session) != &prompt.session
            {
                self.swapped.push(format!("turn {seq} of {task}"));
            }
        }
        self.unasked.extend(unasked.into_iter().map(String::from));
    }

    /// Returns the turn's outcome in words.
    fn check_turn(
        &mut self,
        sent: &Sent,
        result: TurnResult,
        history: &History,
        hits: &[Hit],
    ) -> String {
        let turn = result.turn.unwrap_or_default();
        let said = result.text;
        let state = turn.state();
        let cause = turn.cause();
        let case =
            |what: &str| format!("turn {} of {} {what} {}", sent.seq, sent.task, turn.message);
        if !state.is_final() {
            self.lost.push(case("is unknown, or has not ended."));
            return "lost".into();
        }
        let delivery = history.deliveries.get(sent.script.text.as_str());
        let aimed = hits.iter().filter(|hit| match &hit.target {
            Target::Lane { id, worker } => {
                *id == turn.lane && delivery.is_none_or(|it| it.prompt.parent == *worker)
            }
            Target::Turn(text) => *text == sent.script.text && hit.fault == Fault::Interrupt,
            Target::Everything => false,
        });
        let faults: Vec<_> = aimed.map(|hit| hit.fault).collect();
        if state != State::Completed {
            let outcome = format!("{} ({})", state.word(), cause.word());
            if faults.is_empty() {
                self.harmed.push(case(&format!("is {outcome}:")));
            } else if !faults.iter().any(|it| it.explains(state, cause, delivery.is_some())) {
                self.untrue.push(case(&format!("is {outcome} after {faults:?}:")));
            }
            return outcome;
        }
        let finished = Event::End { outcome: "end_turn".into() };
        let is_whole = |[first, last]: &[String; 2]| {
            said.rfind(first) == Some(0) && said.find(last).map(|at| &said[at..]) == Some(last)
        };
        if delivery.and_then(|it| it.end).is_none_or(|end| end.event != finished) {
            self.untrue.push(case("is completed, and no agent finished it."));
        } else if !sent.script.marks.as_ref().is_none_or(is_whole) {
            self.untrue.push(case("is completed, with output missing or repeated."));
        } else if faults.is_empty() && delivery.is_some_and(|it| it.cancelled) {
            self.harmed.push(case("was sent a cancel that was not meant for it."));
        }
        state.word().to_string()
    }

    fn report(self) -> Result<()> {
        let rows = [
            ("acknowledged turns lost", self.lost),
            ("prompts delivered twice", self.twice),
            ("prompts delivered and never acknowledged", self.unasked),
            ("overlapping turns or adapters in a session", self.overlaps),
            ("turns in a swapped session", self.swapped),
            ("moments over the cap", self.over_cap),
            ("healthy turns harmed", self.harmed),
            ("untrue outcomes", self.untrue),
            ("processes left", self.left),
        ];
        report(&rows)
    }
}

/// Prints the cases of each broken promise, and fails if there are any.
pub fn report(rows: &[(&str, Vec<String>)]) -> Result<()> {
    for (what, cases) in rows {
        say(format!("{:>6} {what}", cases.len()));
        cases.iter().take(SHOWN).for_each(|case| say(format!("         {case}")));
    }
    ensure!(rows.iter().all(|(_, cases)| cases.is_empty()), "a promise was broken");
    Ok(())
}
