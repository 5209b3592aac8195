//! What Vibe uses. Its running totals leave out its subagents, and any call that shows nothing.
//! Its journals have those, for as long as it keeps their files.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;

use serde_json::Value;

use crate::records::Records;
use crate::spending::{Spend, Tally, increase};
use crate::tail::Tail;
use crate::wire::{drop_cost, label};

pub struct Usage {
    records: Rc<dyn Records>,
    /// Holds a folder for each session, a subagent's too.
    sessions: PathBuf,
    session: Option<String>,
    subagents: BTreeSet<String>,
    tail: Tail,
    /// The session's tokens and cost, as it last gave them.
    totals: Option<(Spend, f64)>,
    tally: Tally,
}

impl Usage {
    pub fn new(records: Rc<dyn Records>, sessions: PathBuf) -> Self {
        Self {
            tail: Tail::new(records.clone(), &[r#""input_tokens":"#]),
            records,
            sessions,
            session: None,
            subagents: BTreeSet::new(),
            totals: None,
            tally: Tally::default(),
        }
    }

    pub fn begin_turn(&mut self, session: &str) {
        if self.session.replace(session.to_owned()).is_none() {
            let all = self.subagents.iter().map(String::as_str).chain([session]);
            let files: Vec<_> = all.flat_map(|session| self.journal(session)).collect();
            self.tail.skip(files);
        }
    }

    pub fn update(&mut self, update: &mut Value) {
        if let subagent @ Value::String(_) = &update["_meta"]["child_session_id"] {
            self.subagents.insert(label(subagent));
        } else if update["sessionUpdate"] == "usage_update" {
            self.take_totals(update);
        }
    }

    /// It gives its first totals before any call, so those are the session's history.
    fn take_totals(&mut self, update: &mut Value) {
        let cost = drop_cost(update).unwrap_or(0.0);
        let names = ["promptTokens", "completionTokens", "cachedTokens", ""];
        let tokens = Spend::tokens(&update["_meta"], names).with_cache_in_input();
        if let Some((mut earlier, earlier_cost)) = self.totals.replace((tokens.clone(), cost)) {
            let more = earlier.catch_up(&tokens);
            self.tally.answered(&more);
            let unpriced = more.has_tokens() && cost == 0.0;
            let price = Spend::default().costing(Some(increase(earlier_cost, cost)));
            self.tally.add(&Spend { unpriced, ..price });
        }
    }

    pub fn spent(&mut self) -> Spend {
        if let Some(session) = self.session.clone() {
            let own = self.read(&session);
            self.tally.recorded(&own);
        }
        for subagent in self.subagents.clone() {
            let more = self.read(&subagent);
            self.tally.add(&more);
        }
        self.tally.news()
    }

    fn read(&mut self, session: &str) -> Spend {
        let spend = |entry: Value| {
            let usage = &entry["payload"]["input"]["command"]["result"]["usage"];
            let names = ["input_tokens", "output_tokens", "cached_input_tokens", ""];
            Spend::tokens(usage, names).with_cache_in_input()
        };
        let files = self.journal(session);
        files.iter().map(|file| self.tail.news(file).map(spend).collect::<Spend>()).collect()
    }

    fn journal(&self, session: &str) -> Vec<PathBuf> {
        self.records.list(&self.sessions.join(session).join("journal"))
    }
}
