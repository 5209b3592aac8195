//! What agents use, and the bounds on that.

use std::fmt::{self, Display};
use std::ops::{Add, AddAssign};

use lanes_proto::v1;
use serde::{Deserialize, Serialize};

use super::ids::TurnKey;
use crate::time::Millis;

const NANOS: f64 = 1e9;

/// In billionths, so that sums are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Dollars(pub u64);

/// A figure that no harness gave is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub input: Option<u64>,
    pub output: Option<u64>,
    pub cached_read: Option<u64>,
    pub cached_write: Option<u64>,
    pub cost: Option<Dollars>,
    /// Some of it went to a model for which its harness has no price.
    pub unpriced: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub cost: Option<Dollars>,
    pub tokens: Option<u64>,
}

/// A bound that has been reached.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Excess {
    Cost {
        used: Dollars,
        bound: Dollars,
    },
    Tokens {
        used: u64,
        bound: u64,
    },
    /// A bound on cost that can no longer be kept.
    Unpriced,
}

/// A line of the ledger, which outlives its task.
#[derive(Clone, Debug, PartialEq)]
pub struct Spending {
    pub turn: TurnKey,
    pub time: Millis,
    pub harness: String,
    pub project: String,
    pub usage: Usage,
}

/// What all tasks have used on one day.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Day {
    pub ends: Millis,
    pub usage: Usage,
}

impl Usage {
    pub fn tokens(&self) -> Option<u64> {
        let counts = [self.input, self.output, self.cached_read, self.cached_write];
        counts.into_iter().fold(None, sum)
    }

    pub fn is_unknown(&self) -> bool {
        *self == Self::default()
    }
}

fn sum(one: Option<u64>, other: Option<u64>) -> Option<u64> {
    one.into_iter().chain(other).reduce(u64::saturating_add)
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: sum(self.input, other.input),
            output: sum(self.output, other.output),
            cached_read: sum(self.cached_read, other.cached_read),
            cached_write: sum(self.cached_write, other.cached_write),
            cost: sum(self.cost.map(|it| it.0), other.cost.map(|it| it.0)).map(Dollars),
            unpriced: self.unpriced || other.unpriced,
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Budget {
    pub fn excess(&self, usage: &Usage) -> Option<Excess> {
        let cost = usage.cost.zip(self.cost).filter(|(used, bound)| used >= bound);
        let tokens = usage.tokens().zip(self.tokens).filter(|(used, bound)| used >= bound);
        (cost.map(|(used, bound)| Excess::Cost { used, bound }))
            .or(tokens.map(|(used, bound)| Excess::Tokens { used, bound }))
            .or((usage.unpriced && self.cost.is_some()).then_some(Excess::Unpriced))
    }

    /// With each bound that `given` has in place of its own.
    pub fn changed_by(self, given: v1::Budget) -> Self {
        Self {
            cost: given.max_cost.map_or(self.cost, |it| (it > 0.0).then(|| it.into())),
            tokens: given.max_tokens.map_or(self.tokens, |it| (it > 0).then_some(it)),
        }
    }
}

/// As the rest of "it has".
impl Display for Excess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cost { used, bound } => write!(f, "cost {used}, and is bound to {bound}"),
            Self::Tokens { used, bound } => {
                write!(f, "used {used} tokens, and is bound to {bound}")
            }
            Self::Unpriced => f.write_str("a bound on cost, and used a model that has no price"),
        }
    }
}

impl Display for Dollars {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&lanes_proto::dollars((*self).into()))
    }
}

impl From<f64> for Dollars {
    fn from(dollars: f64) -> Self {
        Self((dollars * NANOS).round() as u64)
    }
}

impl From<Dollars> for f64 {
    fn from(Dollars(nanos): Dollars) -> Self {
        nanos as f64 / NANOS
    }
}

impl From<v1::Usage> for Usage {
    fn from(wire: v1::Usage) -> Self {
        Self {
            input: wire.input_tokens,
            output: wire.output_tokens,
            cached_read: wire.cached_read_tokens,
            cached_write: wire.cached_write_tokens,
            cost: wire.cost.map(Into::into),
            unpriced: false,
        }
    }
}

impl From<Usage> for v1::Usage {
    fn from(usage: Usage) -> Self {
        Self {
            input_tokens: usage.input,
            output_tokens: usage.output,
            cached_read_tokens: usage.cached_read,
            cached_write_tokens: usage.cached_write,
            cost: usage.cost.map(Into::into),
            currency: usage.cost.map(|_| "USD".to_owned()).unwrap_or_default(),
            context_used: None,
            context_size: None,
        }
    }
}

impl From<Budget> for v1::Budget {
    fn from(Budget { cost, tokens }: Budget) -> Self {
        Self { max_cost: cost.map(Into::into), max_tokens: tokens }
    }
}
