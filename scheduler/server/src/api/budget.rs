//! Which bounds a task gets, and whether its harness lets Lanes keep them.

use lanes_core::{Budget, Spec};
use lanes_proto::v1;
use lanes_setup::bounds::{self, MOST_DOLLARS};
use lanes_setup::config::Config;
use lanes_setup::harness::{Figure, Harness};
use lanes_setup::project::Project;

use crate::error::{Result, reject};

/// Each figure, with its name in flags and keys.
const FIGURES: [(Figure, &str); 2] = [(Figure::Cost, "cost"), (Figure::Tokens, "tokens")];

/// Whether the budget sets a bound on the figure, lifts it, or says nothing.
fn bounds(budget: impl Into<v1::Budget>, figure: Figure) -> Option<bool> {
    let budget = budget.into();
    match figure {
        Figure::Cost => budget.max_cost.map(|dollars| dollars > 0.0),
        Figure::Tokens => budget.max_tokens.map(|tokens| tokens > 0),
    }
}

pub fn given(budget: Option<v1::Budget>) -> Result<v1::Budget> {
    let budget = budget.unwrap_or_default();
    if !(0.0..=MOST_DOLLARS).contains(&budget.max_cost.unwrap_or(0.0)) {
        reject!(InvalidArgument, "`max_cost` must be from 0 to {MOST_DOLLARS} dollars");
    }
    Ok(budget)
}

/// A task that only runs commands uses no model, so it can be bounded for its children's sake.
pub fn require_measure(spec: &Spec, harness: &Harness, budget: v1::Budget) -> Result<()> {
    let is_measured = |figure| harness.reports(figure) || (spec.runs_commands && spec.delegate);
    match FIGURES.into_iter().find(|&(it, _)| bounds(budget, it) == Some(true) && !is_measured(it))
    {
        Some((_, word)) => reject!(
            InvalidArgument,
            "{} does not report its {word}, so --max-{word} cannot be kept",
            harness.name
        ),
        None => Ok(()),
    }
}

/// `above` are a child's ancestors. They bound it, and it takes no default.
pub fn decide(
    spec: &Spec,
    given: v1::Budget,
    above: &[Spec],
    project: Option<&Project>,
    config: &Config,
) -> Result<Budget> {
    let harness = config.harness(&spec.harness)?;
    let name = &harness.name;
    require_measure(spec, harness, given)?;
    let projects = project.map(|it| bounds::budget(it.max_cost, it.max_tokens)).unwrap_or_default();
    let takes_defaults = above.is_empty() && (spec.delegate || !spec.runs_commands);
    let budget = match takes_defaults {
        true => bounds::nearest(&[given, harness.budget(), projects, config.budget]),
        false => given,
    };
    let unmeasured = FIGURES.into_iter().filter(|&(figure, _)| !harness.reports(figure));
    for (figure, word) in unmeasured.filter(|_| !spec.runs_commands) {
        if let Some(ancestor) = above.iter().find(|it| bounds(it.budget, figure) == Some(true)) {
            reject!(
                FailedPrecondition,
                "{name} does not report its {word}, and {} has a bound on that; choose another harness",
                ancestor.name
            );
        }
        // Only a person can let work go uncounted.
        let is_waived = bounds(harness.budget(), figure) == Some(false)
            || above.iter().any(|ancestor| ancestor.harness == *name)
            || (above.is_empty() && bounds(given, figure) == Some(false));
        let key = match (bounds(budget, figure), bounds(config.daily_budget, figure)) {
            (Some(true), _) => format!("max_{word}"),
            (_, Some(true)) if !is_waived => format!("max_daily_{word}"),
            _ => continue,
        };
        reject!(
            FailedPrecondition,
            "{name} does not report its {word}, so `{key}` cannot be kept; to run it with no such bound, give `--max-{word} none`, or set `max_{word} = \"none\"` under [harness.{name}] in the config"
        );
    }
    Ok(Budget::default().changed_by(budget))
}
