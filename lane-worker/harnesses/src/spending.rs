//! Counting tokens and cost. A figure that nobody gave stays absent.

use lanes_proto::v1::Usage;
use serde_json::Value;

pub const DOLLARS: &str = "USD";

/// What some calls of the model used.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spend {
    pub usage: Usage,
    /// The harness gives costs as a rule, but has no price for some of these tokens.
    pub unpriced: bool,
}

impl Spend {
    /// From the fields that count input, output, and what was read from a cache and written to one.
    pub fn tokens(counts: &Value, names: [&str; 4]) -> Self {
        let mut spend = Self::default();
        for (count, name) in spend.counts_mut().into_iter().zip(names) {
            *count = counts[name].as_u64();
        }
        spend
    }

    /// From ACP's `Usage`. Agents differ on what its input and output include, which its total tells.
    pub fn of_acp(counts: &Value) -> Self {
        let names = ["inputTokens", "outputTokens", "cachedReadTokens", "cachedWriteTokens"];
        let [input, output, read, written] = names.map(|name| &counts[name]);
        let thought = &counts["thoughtTokens"];
        let sum = |parts: &[&Value]| {
            Some(parts.iter().filter_map(|part| part.as_u64()).fold(0, u64::saturating_add))
        };
        let spend = Self::tokens(counts, names);
        match counts["totalTokens"].as_u64() {
            total if total == sum(&[input, output, read, written]) => spend,
            total if total == sum(&[input, output]) => spend.with_cache_in_input(),
            total if total == sum(&[input, output, thought]) => {
                spend.with_cache_in_input().with_reasoning(thought)
            }
            _ => spend.with_reasoning(thought),
        }
    }

    /// For a count of input that includes the cached tokens.
    pub fn with_cache_in_input(mut self) -> Self {
        let cached = plus(self.usage.cached_read_tokens, self.usage.cached_write_tokens);
        let uncached = |input: u64| input.saturating_sub(cached.unwrap_or(0));
        self.usage.input_tokens = self.usage.input_tokens.map(uncached);
        self
    }

    /// For a count of output that leaves these out.
    pub fn with_reasoning(mut self, tokens: &Value) -> Self {
        self.usage.output_tokens = plus(self.usage.output_tokens, tokens.as_u64());
        self
    }

    /// At a cost in dollars. Harnesses put 0 where they know no price.
    pub fn costing(mut self, dollars: Option<f64>) -> Self {
        match dollars.filter(|&dollars| dollars > 0.0) {
            Some(dollars) => {
                self.usage.cost = Some(dollars);
                self.usage.currency = DOLLARS.into();
            }
            None => self.unpriced = self.has_tokens(),
        }
        self
    }

    pub fn has_tokens(&self) -> bool {
        self.counts().into_iter().flatten().any(|count| count > 0)
    }

    /// Whether it says anything. Harnesses report 0 tokens for a call that failed, or that their
    /// provider did not count.
    pub fn is_known(&self) -> bool {
        self.has_tokens() || self.usage.cost.is_some() || self.unpriced
    }

    fn counts(&self) -> [Option<u64>; 4] {
        let Usage { input_tokens, output_tokens, cached_read_tokens, cached_write_tokens, .. } =
            self.usage;
        [input_tokens, output_tokens, cached_read_tokens, cached_write_tokens]
    }

    fn counts_mut(&mut self) -> [&mut Option<u64>; 4] {
        let Usage { input_tokens, output_tokens, cached_read_tokens, cached_write_tokens, .. } =
            &mut self.usage;
        [input_tokens, output_tokens, cached_read_tokens, cached_write_tokens]
    }

    pub fn add(&mut self, more: &Self) {
        for (count, more) in self.counts_mut().into_iter().zip(more.counts()) {
            *count = plus(*count, more);
        }
        if let Some(cost) = more.usage.cost {
            self.usage.cost = Some(self.usage.cost.unwrap_or(0.0) + cost);
            self.usage.currency.clone_from(&more.usage.currency);
        }
        self.unpriced |= more.unpriced;
    }

    /// Raises each count to that of `total`, and gives what that took.
    pub fn catch_up(&mut self, total: &Self) -> Self {
        let mut more = total.clone();
        for (more, count) in more.counts_mut().into_iter().zip(self.counts()) {
            *more = more.map(|total| total.saturating_sub(count.unwrap_or(0)));
        }
        self.add(&more);
        more
    }
}

/// How far a running cost has risen. One that has fallen has started again.
pub fn increase(earlier: f64, total: f64) -> f64 {
    if total < earlier { total } else { total - earlier }
}

/// Two accounts of the same calls: a record, which has each as it ends but may lag or be missing,
/// and the answers to prompts, which come late. Whichever is ahead counts.
#[derive(Default)]
pub struct Tally {
    recorded: Spend,
    answered: Spend,
    counted: Spend,
    news: Spend,
}

impl Tally {
    pub fn recorded(&mut self, more: &Spend) {
        self.recorded.add(more);
        let news = self.counted.catch_up(&self.recorded);
        self.add(&news);
    }

    pub fn answered(&mut self, more: &Spend) {
        self.answered.add(more);
        let news = self.counted.catch_up(&self.answered);
        self.add(&news);
    }

    /// What is in neither account.
    pub fn add(&mut self, more: &Spend) {
        if more.is_known() {
            self.news.add(more);
        }
    }

    /// What has been counted since this was last asked.
    pub fn news(&mut self) -> Spend {
        std::mem::take(&mut self.news)
    }
}

impl FromIterator<Self> for Spend {
    fn from_iter<T: IntoIterator<Item = Self>>(parts: T) -> Self {
        let mut sum = Self::default();
        parts.into_iter().filter(Self::is_known).for_each(|part| sum.add(&part));
        sum
    }
}

fn plus(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    a.into_iter().chain(b).reduce(u64::saturating_add)
}
