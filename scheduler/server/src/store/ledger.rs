//! What each turn used, minute by minute.

use std::path::Path;

use anyhow::{Context, Result};
use lanes_core::{Day, Dollars, Millis, Spending, Usage};
use lanes_proto::v1::{Grouping, UsageReport, UsageRow};
use rusqlite::{Connection, OpenFlags, Row};

use super::Store;
use crate::clock;

const MINUTE: u64 = 60_000;
/// No true figure comes near it, and sums of it do not overflow.
const MOST: u64 = 1 << 46;

/// Each of them is null only if all that it sums are.
const SUMS: &str = "sum(input) AS input, sum(output) AS output, sum(cached_read) AS cached_read, \
    sum(cached_write) AS cached_write, sum(cost) AS cost";

impl Store {
    pub(super) fn put_spending(&self, spending: &Spending) -> rusqlite::Result<usize> {
        let Spending { turn, time, harness, project, usage } = spending;
        let Usage { input, output, cached_read, cached_write, cost, unpriced: _ } = *usage;
        let [input, output, cached_read, cached_write, cost] =
            [input, output, cached_read, cached_write, cost.map(|cost| cost.0)]
                .map(|figure| figure.map(|figure| figure.min(MOST) as i64));
        let (minute, task) = ((time.0 / MINUTE) as i64, turn.task.to_string());
        self.run(
            "INSERT INTO spending VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
                 input = coalesce(input + excluded.input, input, excluded.input),
                 output = coalesce(output + excluded.output, output, excluded.output),
                 cached_read = coalesce(cached_read + excluded.cached_read, cached_read, excluded.cached_read),
                 cached_write = coalesce(cached_write + excluded.cached_write, cached_write, excluded.cached_write),
                 cost = coalesce(cost + excluded.cost, cost, excluded.cost)",
            (minute, task, turn.seq, harness, project, input, output, cached_read, cached_write, cost),
        )
    }

    pub(super) fn today(&self) -> Result<Day> {
        let now = clock::now();
        let minute = (clock::day_start(now.wall, 0).0 / MINUTE) as i64;
        let sql = format!("SELECT {SUMS} FROM spending WHERE minute >= ?");
        let usage = self.db.query_row(&sql, [minute], usage);
        Ok(Day { ends: now.midnight, usage: usage.map_err(|error| self.failure("read", error))? })
    }
}

fn usage(row: &Row) -> rusqlite::Result<Usage> {
    let figure = |name: &str| row.get::<_, Option<i64>>(name).map(|sum| sum.map(|it| it as u64));
    Ok(Usage {
        input: figure("input")?,
        output: figure("output")?,
        cached_read: figure("cached_read")?,
        cached_write: figure("cached_write")?,
        cost: figure("cost")?.map(Dollars),
        unpriced: false,
    })
}

/// It may read years, so it has a connection of its own, for a thread that is not the loop's.
pub fn usage_report(database: &Path, since: Millis, by: Grouping) -> Result<UsageReport> {
    let read = || -> rusqlite::Result<_> {
        let db = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let snapshot = db.unchecked_transaction()?;
        let rows = |name| totals(&snapshot, since, name);
        let mut groups = rows(match by {
            Grouping::Unspecified | Grouping::Task => {
                "coalesce((SELECT name FROM tasks WHERE id = task), '')"
            }
            Grouping::Harness => "harness",
            Grouping::Project => "project",
            Grouping::Day => "date(minute * 60, 'unixepoch', 'localtime')",
        })?;
        if by != Grouping::Day {
            groups.sort_by_key(|(tokens, _)| std::cmp::Reverse(*tokens));
        }
        let total = rows("''")?.pop().map(|(_, row)| row).unwrap_or_default();
        let rows = groups.into_iter().map(|(_, row)| row).collect();
        Ok(UsageReport { rows, total: Some(total) })
    };
    read().with_context(|| format!("cannot read {}", database.display()))
}

/// A row for each value of the expression `name`, in order, with its tokens.
fn totals(
    db: &Connection,
    since: Millis,
    name: &str,
) -> rusqlite::Result<Vec<(Option<u64>, UsageRow)>> {
    let sql = format!(
        "SELECT name, {SUMS}, count(*) AS turns, count(coalesce(input, output)) AS counted, count(cost) AS priced
         FROM (SELECT {name} AS name, {SUMS} FROM spending WHERE minute >= ? GROUP BY task, seq, 1)
         GROUP BY name ORDER BY name"
    );
    let row = |row: &Row| {
        let (usage, turns) = (usage(row)?, row.get::<_, u32>("turns")?);
        let total = UsageRow {
            name: row.get("name")?,
            usage: Some(usage.into()),
            turns,
            turns_without_tokens: turns - row.get::<_, u32>("counted")?,
            turns_without_cost: turns - row.get::<_, u32>("priced")?,
        };
        Ok((usage.tokens(), total))
    };
    db.prepare(&sql)?.query_map([(since.0 / MINUTE) as i64], row)?.collect()
}
