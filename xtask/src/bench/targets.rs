//! A table of figures beside their peer or floor, each with its verdict.

pub fn heading(beside: &str) {
    println!("| Work | Lanes | {beside} | Target | |\n| --- | --- | --- | --- | --- |");
}

/// What a figure may be at most.
pub struct Target(pub &'static str, pub f64);

pub fn row(work: &str, unit: &str, ours: f64, beside: Option<f64>, target: Option<Target>) {
    let (words, verdict) = match target {
        Some(Target(words, most)) => (words, verdict(ours, most)),
        None => ("", ""),
    };
    let beside = beside.map(|value| figure(value, unit)).unwrap_or_default();
    println!("| {work} | {} | {beside} | {words} | {verdict} |", figure(ours, unit));
}

pub fn verdict(ours: f64, most: f64) -> &'static str {
    if ours <= most { "met" } else { "missed" }
}

pub fn figure(value: f64, unit: &str) -> String {
    let decimals = [100.0, 10.0].iter().filter(|&&bound| value < bound).count();
    format!("{value:.decimals$} {unit}")
}
