//! What Claude uses. Its session's files have each call as it ends, its subagents' too. The cost
//! is a running total, which a load takes up from the file: exact in a result, and rounded in the
//! summaries that `preload.cjs` asks for meanwhile.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::Value;

use crate::dialect::Setting;
use crate::records::Records;
use crate::spending::{Spend, Tally, increase};
use crate::tail::Tail;

pub struct Usage {
    records: Rc<dyn Records>,
    /// Holds a folder for each project.
    projects: PathBuf,
    session: String,
    file: Option<PathBuf>,
    tail: Tail,
    /// The latest reply in each file. Each of its blocks has a line, with its tokens so far.
    replies: BTreeMap<PathBuf, (Value, Spend)>,
    tally: Tally,
    cost: f64,
}

impl Usage {
    pub fn new(setting: &Setting) -> Self {
        Self {
            records: setting.records.clone(),
            projects: setting.folder("CLAUDE_CONFIG_DIR", ".claude").join("projects"),
            session: String::new(),
            file: None,
            tail: Tail::new(setting.records.clone(), &[r#""usage":"#, r#""cost-state""#]),
            replies: BTreeMap::new(),
            tally: Tally::default(),
            cost: 0.0,
        }
    }

    pub fn begin_turn(&mut self, session: &str) {
        if !self.session.is_empty() {
            return;
        }
        session.clone_into(&mut self.session);
        let files = self.files();
        if let Some(file) = &self.file {
            let mut costs = Tail::new(self.records.clone(), &[r#""cost-state""#]);
            self.cost = costs.news(file).filter_map(|it| saved_cost(&it)).last().unwrap_or(0.0);
        }
        self.tail.skip(files);
    }

    pub fn take_result(&mut self, result: &Value) {
        self.tally.answered(&tokens(&result["usage"]));
        // A result that tells of a crash has 0.
        if let Some(total) = result["total_cost_usd"].as_f64().filter(|&total| total > 0.0) {
            self.cost_is(total);
        }
    }

    /// `summary` begins like `Estimated cost:  $0.52`.
    pub fn take_summary(&mut self, summary: &str) {
        let least = || {
            let (_, rest) = summary.lines().next()?.split_once(" cost:")?;
            let dollars = rest.split_whitespace().next()?.strip_prefix('$')?;
            let decimals = dollars.split_once('.')?.1.len().try_into().ok()?;
            // A total that was too high would seem to fall, and so to start again.
            Some(dollars.parse::<f64>().ok()? - 0.1_f64.powi(decimals))
        };
        if let Some(total) = least().filter(|&total| total > self.cost) {
            self.cost_is(total);
        }
    }

    fn cost_is(&mut self, total: f64) {
        let earlier = std::mem::replace(&mut self.cost, total);
        self.tally.add(&Spend::default().costing(Some(increase(earlier, total))));
    }

    pub fn spent(&mut self) -> Spend {
        for file in self.files() {
            for entry in Vec::from_iter(self.tail.news(&file)) {
                self.take_entry(&file, &entry);
            }
        }
        self.tally.news()
    }

    fn take_entry(&mut self, file: &Path, entry: &Value) {
        if let Some(total) = saved_cost(entry).filter(|&total| total > self.cost) {
            self.cost_is(total);
        } else if entry["type"] == "assistant" {
            let (id, counted) = self.replies.entry(file.to_owned()).or_default();
            if *id != entry["message"]["id"] {
                (*id, *counted) = (entry["message"]["id"].clone(), Spend::default());
            }
            let more = counted.catch_up(&tokens(&entry["message"]["usage"]));
            // A result counts no subagent.
            match self.file.as_deref() == Some(file) {
                true => self.tally.recorded(&more),
                false => self.tally.add(&more),
            }
        }
    }

    pub fn session_file(&mut self) -> Option<PathBuf> {
        if self.file.is_none() {
            let name = format!("{}.jsonl", self.session);
            self.file = self.records.in_any_folder(&self.projects, &name);
        }
        self.file.clone()
    }

    /// The session's, and its subagents'. Those of a workflow stand two folders deeper.
    fn files(&mut self) -> Vec<PathBuf> {
        let Some(file) = self.session_file() else { return Vec::new() };
        let subagents = file.with_extension("").join("subagents");
        let mut folders = self.records.list(&subagents.join("workflows"));
        folders.push(subagents);
        let others = folders.iter().flat_map(|folder| self.records.list(folder));
        let others = others.filter(|file| file.extension().is_some_and(|it| it == "jsonl"));
        others.chain([file]).collect()
    }
}

fn saved_cost(entry: &Value) -> Option<f64> {
    entry["totalCostUSD"].as_f64().filter(|_| entry["type"] == "cost-state")
}

fn tokens(usage: &Value) -> Spend {
    let names =
        ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
    Spend::tokens(usage, names)
}
