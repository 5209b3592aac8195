//! How soon each screen of the page can be used, in Chromium.

use std::fs;

use anyhow::{Context, Result};
use lanes_proto::v1::TurnRequest;
use lanes_tests::home::Home;
use lanes_tests::web::{Browser, Gateway};

use super::driver::Driver;
use super::gauge::sample;
use super::{Plan, contender};

const SAMPLES: usize = 7;

/// Gives the page's clock once a frame with this text in this element has been painted.
const SHOWN: &str = "async (selector, text) => {
    const frame = () => new Promise(requestAnimationFrame);
    const has = (element) => element.textContent.includes(text);
    for (const start = performance.now(); ![...document.querySelectorAll(selector)].some(has); await frame())
        if (performance.now() > start + 30_000) throw new Error('It never showed.');
    await frame();
    await new Promise((resolve) => setTimeout(resolve));
    return performance.now();
}";

pub async fn run(plan: &Plan) -> Result<()> {
    let (tasks, calls, lines) = (plan.size(10_000), plan.size(2000), plan.size(20_000));
    let home = contender::home(&plan.binaries, 1);
    home.start_hanging("busy", "");
    let mut driver = Driver::new(&home).await;
    for task in 0..tasks {
        let task = driver.submit(&format!("old-{task}"), contender::NO_OP).await?;
        driver.client.cancel(TurnRequest { task, turn: 0 }).await?;
    }
    home.ok(&["interrupt", "busy"]);
    home.init_git();
    for (name, calls) in [("calls", calls), ("more-calls", 10 * calls)] {
        let output = "x".repeat(500);
        let call = |n| {
            format!(
                "say 'Step **{n}**'; tool t{n} title='make {n}'; tool-end t{n} output={output}\n"
            )
        };
        driver.submit(name, &((0..calls).map(call).collect::<String>() + "say Done")).await?;
        driver.complete(vec![name.into()]).await?;
    }
    let diffs = [
        ("one-file", 1, lines),
        ("many-files", lines / 10, lines),
        ("more-lines", 100, 10 * lines),
    ];
    for (name, files, lines) in diffs {
        edit(&home, name, files, lines / files)?;
    }
    // The index has caught up by the morning.
    home.ok(&["ls", "--grep", "Done"]);

    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.link);
    page.see("#list a", "calls");
    println!("| With {tasks} tasks stored | Takes |\n| --- | --- |");
    let mut row = |label: &str, before: &str, action: &str, selector: &str, text: &str| {
        let taken = sample(SAMPLES, |_| {
            page.evaluate(&format!("location.hash = '{before}'"));
            page.act(&["reload", "commit"]);
            let measure = match action {
                "" => format!("({SHOWN})({selector:?}, {text:?})"),
                _ => {
                    page.see(".timeline, .footnote", "");
                    format!(
                        "(async () => {{ const start = performance.now(); {action};
                        return await ({SHOWN})({selector:?}, {text:?}) - start }})()"
                    )
                }
            };
            page.evaluate(&measure).as_f64().context("the page gave no time")
        })?;
        println!("| {label} | {taken:.0} ms |");
        anyhow::Ok(())
    };
    row("loading the page, to its list", "#/", "", "#list a", "calls")?;
    row("the same, to the whole overview", "#/", "", ".timeline", "Turn")?;
    let search =
        "search.value = 'Step'; search.dispatchEvent(new Event('input', { bubbles: true }))";
    row("a search", "#/", search, "#list:not(:has(.earlier)) a", "calls")?;
    row("New task", "#/", "location.hash = '#/new'", "select", "the default")?;
    for (name, calls) in [("calls", calls), ("more-calls", 10 * calls)] {
        let open = format!("location.hash = '#/task/{name}'");
        row(&format!("a turn of {calls} tool calls"), "#/", &open, ".message", "Done")?;
    }
    for (name, files, lines) in diffs {
        let open = "document.querySelectorAll('.tab')[1].click()";
        let label = format!("a diff of {lines} lines in {files} files");
        row(&label, &format!("#/task/{name}"), open, ".line", "let")?;
    }
    println!();
    Ok(())
}

/// Runs a task that adds these files in a worktree.
fn edit(home: &Home, task: &str, files: usize, lines: usize) -> Result<()> {
    let folder = home.root().join(task);
    fs::create_dir(&folder)?;
    for file in 0..files {
        let line = |n| {
            format!("    let value_{n} = compute(\"{file}\", {n}); // A line of usual length.\n")
        };
        fs::write(folder.join(format!("{file}.rs")), (0..lines).map(line).collect::<String>())?;
    }
    home.ok(&[
        "run",
        "-n",
        task,
        "--worktree",
        "-a",
        "shell",
        &format!("cp -r {} .", folder.display()),
    ]);
    Ok(())
}
