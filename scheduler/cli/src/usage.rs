//! `usage`.

use anyhow::Result;
use clap::{Args, ValueEnum};
use lanes_client::{Client, text, wording};
use lanes_proto::dollars;
use lanes_proto::v1::{GetUsageRequest, Grouping, UsageReport, UsageRow};

use super::args;
use super::context::Context;
use super::exit::Exit;
use super::table::{Cell, Table};

/// Total the tokens and the cost that harnesses have reported
#[derive(Args)]
pub struct ShowUsage {
    /// Only what was used no longer ago than this, such as 12h or 7d
    #[arg(long, value_name = "DURATION", value_parser = args::duration)]
    since: Option<prost_types::Duration>,
    /// What each row totals
    #[arg(long, value_name = "GROUP", default_value = "task")]
    by: By,
}

#[derive(Clone, Copy, ValueEnum)]
enum By {
    Task,
    Harness,
    Project,
    Day,
}

impl ShowUsage {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let (by, heading) = match self.by {
            By::Task => (Grouping::Task, "TASK"),
            By::Harness => (Grouping::Harness, "HARNESS"),
            By::Project => (Grouping::Project, "PROJECT"),
            By::Day => (Grouping::Day, "DAY"),
        };
        let request = GetUsageRequest { since: self.since, by: by.into() };
        let report = cx.scheduler.call(Client::get_usage, request).await?;
        cx.print(&report, |report| table(report, heading));
        Ok(Exit::Done)
    }
}

fn table(UsageReport { rows, total }: &UsageReport, heading: &str) -> String {
    let Some(total) = total.as_ref().filter(|_| !rows.is_empty()) else {
        return "No agent has run a turn in that time.".to_owned();
    };
    let mut table = Table::new([heading, "TURNS", "INPUT", "CACHED", "OUTPUT", "COST"]).uncut();
    for row in rows {
        table.row(cells(if row.name.is_empty() { "(removed)" } else { &row.name }, row));
    }
    table.row(cells("(total)", total));
    let gaps = [(total.turns_without_tokens, "tokens"), (total.turns_without_cost, "cost")];
    let gaps = gaps.into_iter().filter(|(turns, _)| *turns > 0).map(|(turns, figure)| {
        format!("No {figure} reported for {}.\n", text::count(turns, "turn"))
    });
    table.to_string() + &gaps.collect::<String>()
}

/// A sum that lacks some turns ends in `+`.
fn cells(name: &str, row: &UsageRow) -> [Cell; 6] {
    let usage = row.usage.clone().unwrap_or_default();
    let sum = |known: Option<String>, missing: u32| match known {
        Some(known) if missing > 0 => Cell::from(known + "+"),
        Some(known) => known.into(),
        None => "-".into(),
    };
    let count = |tokens: Option<u64>| sum(tokens.map(wording::tokens), row.turns_without_tokens);
    [
        name.into(),
        row.turns.into(),
        count(usage.input_tokens),
        count(wording::cached(&usage)),
        count(usage.output_tokens),
        sum(usage.cost.map(dollars), row.turns_without_cost),
    ]
}
