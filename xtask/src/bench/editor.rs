//! How long an agent's chunk takes to reach an editor: through the worker, the scheduler and
//! `lanes acp`.

use anyhow::{Result, ensure};
use lanes_tests::agent::{Event, Ledger};
use lanes_tests::editor::Editor;

use super::gauge::{median, millis};
use super::{Plan, contender};

const CHUNKS: usize = 200;

pub fn run(plan: &Plan) -> Result<()> {
    let home = contender::home(&plan.binaries, 1);
    let mut editor = Editor::open(&home, &[]);
    // The agent notes the time just before it writes each chunk.
    let steps = (0..CHUNKS).map(|number| format!("; sleep 20ms; note sent; say [{number}]"));
    let prompt = editor.prompt(&format!("say Ready; gate go{}", steps.collect::<String>()));
    editor.until_said("Ready");
    home.open_gate("go");
    let arrival = |number| {
        editor.seen.clear();
        editor.until_said(&format!("[{number}]"));
        Ledger::now()
    };
    let arrived: Vec<_> = (0..CHUNKS).map(arrival).collect();
    ensure!(editor.outcome(prompt) == "end_turn", "the turn did not complete");

    let entries = home.ledger().entries.into_iter();
    let sent = entries.filter(|entry| matches!(entry.event, Event::Note { .. }));
    let mut delays: Vec<_> = sent.zip(arrived).map(|(sent, at)| millis(at - sent.at)).collect();
    delays.sort_by(f64::total_cmp);
    let (high, worst) = (delays[CHUNKS * 95 / 100], delays[CHUNKS - 1]);
    println!(
        "A chunk from the agent to an editor, of {CHUNKS}: median {:.2} ms, 95th percentile {high:.2} ms, worst {worst:.2} ms.\n",
        median(delays)
    );
    Ok(())
}
