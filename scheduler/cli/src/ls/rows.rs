//! The table of `ls`: what it says of each task, and how that fits a terminal.

use console::{Style, Term, measure_text_width, truncate_str};
use lanes_client::board::Listing;
use lanes_client::{text, wording};
use lanes_proto::v1::{Attention, Cause, CheckState, LandingState, LaneState, State, Task};
use lanes_setup::harness::SHELL;

use crate::output;
use crate::table::{self, Cell};

const HEADINGS: [&str; 7] = ["TASK", "STATE", "CHECK", "+/-", "HARNESS", "TURN", "ACTIVE"];
/// These give way on a terminal that would have less than `AMPLE_ROOM` for a task's words.
const DISPENSABLE: [&str; 2] = ["TURN", "HARNESS"];
const AMPLE_ROOM: usize = 50;
/// With less than this, the words get a line of their own.
const LEAST_ROOM: usize = 30;
const INDENT: &str = "    ";

struct Row {
    cells: [Cell; HEADINGS.len()],
    about: String,
    advice: Option<String>,
}

/// Into a pipe, each task is one whole line.
pub fn table(listing: &Listing) -> String {
    let rows: Vec<_> = listing.rows.iter().map(|&(depth, task)| row(depth, task)).collect();
    let width = Term::stdout().size_checked().map(|(_, columns)| usize::from(columns));
    draw(&rows, width)
}

fn draw(rows: &[Row], width: Option<usize>) -> String {
    let mut shown: Vec<_> = (0..HEADINGS.len()).collect();
    shown.retain(|&column| rows.iter().any(|row| !row.cells[column].is_empty()));
    let mut lines = columns(rows, &shown);
    let room = |lines: &[String]| width.map(|it| it.saturating_sub(measure_text_width(&lines[0])));
    for heading in DISPENSABLE {
        if room(&lines).is_some_and(|room| room < AMPLE_ROOM) {
            shown.retain(|&column| HEADINGS[column] != heading);
            lines = columns(rows, &shown);
        }
    }
    let room = room(&lines);
    let is_stacked = room.is_some_and(|room| room < LEAST_ROOM);
    let yellow = |advice: &String| Style::new().yellow().apply_to(advice).to_string();
    let mut drawn = vec![lines[0].clone()];
    if !is_stacked {
        drawn[0] += &Style::new().dim().apply_to("ABOUT").to_string();
    }
    for (line, Row { about, advice, .. }) in lines[1..].iter().zip(rows) {
        let advice = advice.as_ref().map(yellow);
        let Some((width, room)) = width.zip(room) else {
            drawn.push(format!("{line}{}{about}", advice.map(|it| it + " · ").unwrap_or_default()));
            continue;
        };
        if is_stacked {
            let about = truncate_str(about, width.saturating_sub(INDENT.len()).max(1), "…");
            drawn.extend([line.clone(), format!("{INDENT}{}", Style::new().dim().apply_to(about))]);
        } else {
            drawn.push(format!("{line}{}", truncate_str(about, room, "…")));
        }
        // It is there to be copied, so it is never cut.
        drawn.extend(advice.map(|advice| format!("{INDENT}{advice}")));
    }
    drawn.iter().map(|line| format!("{}\n", line.trim_end())).collect()
}

/// The headings and then each row, all of one width.
fn columns(rows: &[Row], shown: &[usize]) -> Vec<String> {
    let headings = HEADINGS.map(table::heading);
    let rows = std::iter::once(&headings).chain(rows.iter().map(|row| &row.cells));
    table::align(&Vec::from_iter(rows.map(|row| shown.iter().map(|&at| &row[at]).collect())))
}

fn row(depth: usize, task: &Task) -> Row {
    let branch = if depth == 0 { String::new() } else { "  ".repeat(depth - 1) + "└ " };
    let times = [task.last_activity_time, task.update_time].into_iter().flatten();
    let changes = task.changes.as_ref().filter(|changes| changes.files > 0);
    let cells = [
        format!("{branch}{}", task.name).into(),
        state(task),
        check(task),
        changes.map(wording::changes).unwrap_or_default().into(),
        (&task.harness).into(),
        task.turn.into(),
        text::ago(times.max_by_key(|time| time.seconds)).into(),
    ];
    Row { cells, about: text::inline(&about(task)), advice: advice(task) }
}

fn state(task: &Task) -> Cell {
    match task.landing.as_ref().map(|landing| landing.state()) {
        Some(LandingState::Landed) if task.settled => Cell::styled("landed", Style::new().green()),
        Some(LandingState::Failed) if task.state() == State::Completed => {
            Cell::styled("not landed", Style::new().red())
        }
        _ => Cell::styled(wording::task_state(task), output::colour(task.state())),
    }
}

fn check(task: &Task) -> Cell {
    let Some(check) = &task.check else { return "".into() };
    let style = match check.state() {
        CheckState::Passed => Style::new().green(),
        CheckState::Failed => Style::new().red(),
        CheckState::Stale => Style::new().yellow(),
        CheckState::Running | CheckState::Pending | CheckState::Unspecified => Style::new(),
    };
    Cell::styled(wording::check_state(check), style)
}

/// What it waits for, why it fell short, what it said last, or else what it was asked.
fn about(task: &Task) -> String {
    let landing = task.landing.as_ref();
    let landing =
        landing.filter(|it| it.state() == LandingState::Failed || task.state() == State::Landing);
    let waiting = (task.state() == State::Queued && task.held == 0).then_some(&task.waiting_detail);
    let has_failed = matches!(task.state(), State::Failed | State::SessionLost);
    // A command's failure is only a number, and its last line says more.
    let has_own_account = task.harness == SHELL && !task.last_words.is_empty();
    let failure = (has_failed && !has_own_account).then_some(&task.message);
    let choices = [waiting, landing.map(|it| &it.message), failure, Some(&task.last_words)];
    let words = choices.into_iter().flatten().find(|it| !it.is_empty()).unwrap_or(&task.title);
    match task.lane_state() {
        LaneState::AfterTurn => format!("(still working) {words}"),
        LaneState::Background => format!("(left a process running) {words}"),
        _ => words.clone(),
    }
}

/// What the person must do.
fn advice(task: &Task) -> Option<String> {
    let name = text::word(&task.name);
    let check_stopped_landing = task.landing.as_ref().is_some_and(|landing| landing.check_failed);
    let has_met_bound = task.cause() == Cause::OverBudget
        || (task.cause() == Cause::OutOfMemory && task.max_memory_bytes > 0);
    Some(match task.attention() {
        Attention::Unspecified => return None,
        Attention::Approval => wording::answering_command(task),
        Attention::Held if task.cause() == Cause::SetupFailed => {
            format!("lanes show {name}, then resume or cancel")
        }
        Attention::Held | Attention::Failed if has_met_bound => {
            format!("lanes show {name}, then retry with a higher bound")
        }
        Attention::Held if wording::has_turn_to_retry(task) => {
            format!("lanes retry {name}; resume skips turn {}; or cancel", task.turn)
        }
        Attention::Held => format!("lanes resume {name}, or cancel"),
        Attention::Failed if wording::has_turn_to_retry(task) => {
            format!("lanes retry {name}, or lanes show {name}")
        }
        Attention::Failed => format!("lanes show {name}"),
        Attention::CheckFailed => format!("lanes log {name} --check"),
        Attention::NotLanded if check_stopped_landing => {
            format!("lanes log {name} --check, then lanes land {name}")
        }
        Attention::NotLanded => format!("lanes show {name}, then lanes land {name}"),
    })
}

#[cfg(test)]
mod tests {
    use lanes_proto::v1::{Changes, Check, Landing};

    use super::*;

    fn task(name: &str, check: CheckState, last_words: &str) -> Task {
        Task {
            name: name.into(),
            state: State::Completed.into(),
            settled: true,
            harness: "claude".into(),
            turn: 1,
            check: Some(Check { state: check.into(), ..Check::default() }),
            changes: Some(Changes { files: 2, added: 120, removed: 7 }),
            last_words: last_words.into(),
            ..Task::default()
        }
    }

    fn morning(name: &str, width: Option<usize>) -> String {
        let landing = Some(Landing { state: LandingState::Landed.into(), ..Landing::default() });
        let words = "Moved every digest to SHA-256, and kept a reader for the old ones.";
        let landed = Task { landing, ..task(name, CheckState::Passed, words) };
        let attention = Attention::CheckFailed.into();
        let broken = Task { attention, ..task("retry", CheckState::Failed, "Everything works.") };
        console::strip_ansi_codes(&draw(&[row(0, &broken), row(0, &landed)], width)).into_owned()
    }

    #[test]
    fn at_80_columns_the_words_outrank_the_harness_and_the_turn() {
        let expected = "\
TASK   STATE      CHECK   +/-      ABOUT
retry  completed  failed  +120 -7  Everything works.
    lanes log retry --check
sha    landed     passed  +120 -7  Moved every digest to SHA-256, and kept a re…
";
        assert_eq!(morning("sha", Some(80)), expected);
    }

    #[test]
    fn long_names_put_the_words_on_their_own_line() {
        let expected = "\
TASK                      STATE      CHECK   +/-
retry                     completed  failed  +120 -7
    Everything works.
    lanes log retry --check
move-every-digest-to-sha  landed     passed  +120 -7
    Moved every digest to SHA-256, and kept a reader for the old ones.
";
        assert_eq!(morning("move-every-digest-to-sha", Some(80)), expected);
    }

    #[test]
    fn a_pipe_gets_all_of_a_task_on_one_line() {
        let expected = "retry  completed  failed  +120 -7  claude   1     lanes log retry --check · Everything works.";
        assert_eq!(morning("sha", None).lines().nth(1), Some(expected));
    }
}
