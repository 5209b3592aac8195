//! Tokens, cost, memory, budgets and quotas in words.

use lanes_proto::v1::{Budget, Meter, Quota, Usage};
use lanes_proto::{dollars, size};

use crate::text;

/// `950`, `12.3k`, `2.10M`.
pub fn tokens(count: u64) -> String {
    match count {
        ..10_000 => count.to_string(),
        10_000..999_950 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.2}M", count as f64 / 1e6),
    }
}

/// `1.2G of 8G`, or `1.2G` with no bound.
pub fn memory(bytes: u64, bound: u64) -> String {
    if bound == 0 { size(bytes) } else { format!("{} of {}", size(bytes), size(bound)) }
}

/// Those that were read from a cache or written to one.
pub fn cached(usage: &Usage) -> Option<u64> {
    usage
        .cached_read_tokens
        .into_iter()
        .chain(usage.cached_write_tokens)
        .reduce(u64::saturating_add)
}

/// `$0.42; tokens: 300 in, 30 out, 12.3k cached`. Empty if nothing is known.
pub fn usage(usage: &Usage) -> String {
    let counts = [
        (usage.input_tokens, "in"),
        (usage.output_tokens, "out"),
        (cached(usage).filter(|&it| it > 0), "cached"),
    ];
    let counts =
        counts.into_iter().filter_map(|(count, word)| Some(format!("{} {word}", tokens(count?))));
    let counts =
        counts.reduce(|all, one| format!("{all}, {one}")).map(|all| format!("tokens: {all}"));
    Vec::from_iter(usage.cost.map(dollars).into_iter().chain(counts)).join("; ")
}

/// `$5.00 and 2.00M tokens`. Empty with no bound.
pub fn budget(budget: &Budget) -> String {
    let count = budget.max_tokens.map(|count| format!("{} tokens", tokens(count)));
    Vec::from_iter(budget.max_cost.map(dollars).into_iter().chain(count)).join(" and ")
}

/// `claude's quota, 5m00s ago: five_hour 80% used (resets Jan 2 03:00), …`
pub fn quota(quota: &Quota) -> String {
    let meter = |Meter { name, used_percent, reset_time }: &Meter| {
        let used = used_percent.map(|percent| format!(" {percent:.0}% used")).unwrap_or_default();
        let reset = reset_time.map(|time| format!(" (resets {})", text::clock(time)));
        format!("{name}{used}{}", reset.unwrap_or_default())
    };
    let meters = Vec::from_iter(quota.meters.iter().map(meter)).join(", ");
    text::inline(&format!("{}'s quota, {}: {meters}", quota.harness, text::ago(quota.update_time)))
}
