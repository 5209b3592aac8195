//! Every way in, timed on a home of a usual size and on one of ten times that.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use lanes_proto::v1::*;
use lanes_tests::agent::Event;
use lanes_tests::editor::Editor;
use lanes_tests::home::{Home, Setup};
use serde_json::json;

use super::contender::NO_OP;
use super::driver::Driver;
use super::gauge::{lasting, median, millis, sample, time};
use super::targets::figure;
use super::{Plan, scale, waits};

const SAMPLES: usize = 5;

/// A command a line. Those before a `;` prepare for it, `@` is a name that is new each time,
/// and `ID` is that task's request.
const COMMANDS: &str = "
    --help
    completions bash
    ls
    ls --all
    ls --json
    ls --state failed
    ls --here
    ls --grep tangerine
    ls --touched part-0
    show long
    show long --json
    show parent
    attach wordy
    log long
    log wordy
    log wordy --json
    result wordy
    result wordy --json
    diff wordy
    diff wordy --stat
    wait long
    path wordy
    approvals
    presence --all
    usage
    usage --by task
    status
    doctor
    harness ls
    sessions scripted
    prune --older-than 0s --dry-run
    trust
    send long 'say ok'
    run -d --after busy -n @ 'say ok'
    run -n @ 'say ok'
    run -n @ --worktree 'say ok'
    run -n @ --worktree --check true 'say ok'; check @
    run -n @ --worktree 'append @ new; say ok'; undo @
    run -n @ --worktree 'append @ new; say ok'; land @
    run -n @ --worktree 'say ok'; rm @
    run -n @ 'say ok'; close @
    run -n @ 'say ok'; open @
    fork long -n @ 'say ok'
    handoff long -n @ 'say ok'
    run -d --after busy -n @ 'say ok'; cancel @
    run -d --after busy -n @ 'say ok'; share @
    run -d -C ../user -n @ 'note @; heed'; steer @ on
    run -d -C ../user -n @ 'note @; hang'; interrupt @
    run -d -C ../user -n @ 'note @; hang'; interrupt @; retry @
    run -d -C ../user -n @ 'note @; hang'; send -d @ 'say ok'; interrupt @; resume @
    run -d -C ../user -n @ 'bg ask it; note @; join'; deny @
    run -d -C ../user -n @ 'bg ask it; note @; join'; approve @ ID
    run -d -C ../user -n @ 'bg question it; note @; join'; answer @ yes
    harness pause pi; harness resume pi
    checkin -a @
    checkin -a @; heartbeat -a @
    checkin -a @; checkout -a @
    restart";

/// `@` is as above. Each call starts the server, as the scripted agent keeps none.
const PARENT_TOOLS: &[(&str, &str)] = &[
    ("spawn", r#"{"prompt": "say ok", "name": "@"}"#),
    ("list", "{}"),
    ("read", r#"{"task": "child-0"}"#),
    ("message", r#"{"task": "@", "prompt": "say ok"}"#),
    ("interrupt", r#"{"task": "@"}"#),
];
const CHILD_TOOLS: &[(&str, &str)] = &[("report", r#"{"text": "@"}"#)];

type Rows = Vec<(String, f64)>;

pub async fn run(plan: &Plan) -> Result<()> {
    let mut sizes = Vec::new();
    for size in [1, if plan.brief { 2 } else { 10 }] {
        let home = Home::with(Setup {
            binaries: Some(plan.binaries.clone()),
            lanes: Some(64),
            harness_config: "open = ['true', '{session}']".into(),
            ..Setup::default()
        });
        fill(&home, size).await?;
        let mut rows = calls(&home).await?;
        rows.extend(tools(&home, "parent", PARENT_TOOLS)?);
        rows.extend(tools(&home, "child-0", CHILD_TOOLS)?);
        sizes.push([rows, editor(&home)?, commands(&home)?].concat());
    }
    println!("| Through | Usual | Ten times | Grows |\n| --- | --- | --- | --- |");
    for ((what, usual), (_, large)) in sizes[0].iter().zip(&sizes[1]) {
        let (growth, usual, large) = (large / usual, figure(*usual, "ms"), figure(*large, "ms"));
        println!("| {what} | {usual} | {large} | {growth:.1}× |");
    }
    println!();
    Ok(())
}

async fn fill(home: &Home, size: usize) -> Result<()> {
    waits::make_checkout(home, 500 * size)?;
    home.sh("echo 'setup = \"true\"' > .lanes.toml; git add .lanes.toml; git commit -qm Set-up");
    home.ok(&["trust"]);
    home.ok(&["run", "-d", "-C", "../user", "-n", "busy", "hang"]);
    let mut driver = Driver::new(home).await;
    driver.submit("long", "say tangerine").await?;
    for _ in 0..30 * size {
        driver.turn("long").await?;
    }
    let edits = (0..20 * size).map(|file| {
        let text = format!("línea {file} 日本語\\n").repeat(50);
        format!("say '{text}'; tool t{file} kind=edit title=Edit; append part-0/new-{file} '{text}'; tool-end t{file} output='{text}';")
    });
    let script = edits.collect::<String>() + &format!("flood {} size=100", 500 * size);
    let prompt = home.root().join("wordy");
    std::fs::write(&prompt, script)?;
    home.sh(&format!("lanes run -q -n wordy --worktree - < {} > /dev/null", prompt.display()));
    let child = |child| format!("sh \"lanes run -n child-{child} 'say ok'\";");
    let children: String = (0..2 * size).map(child).collect();
    home.ok(&["run", "-d", "-C", "../user", "--delegate", "-n", "parent", &children]);
    home.ok(&["wait", "parent"]);
    for asker in (0..size).map(|number| format!("asker-{number}")) {
        home.ok(&["run", "-d", "-C", "../user", "-n", &asker, "ask it"]);
        home.until_approval(&asker);
    }
    driver.after.push("busy".into());
    for task in 0..200 * size {
        scale::store_cancelled(&mut driver, &format!("old-{task}")).await?;
    }
    for task in 0..10 * size {
        driver.submit(&format!("queued-{task}"), NO_OP).await?;
    }
    Ok(())
}

fn commands(home: &Home) -> Result<Rows> {
    let row = |(number, line): (usize, &str)| {
        let taken = sample(SAMPLES, |round| {
            let name = format!("n{number}-{round}");
            let words = shlex::split(&line.replace('@', &name).replace("; ", " ; "));
            let words = words.context("a bad line")?;
            let (mut taken, mut request) = (0.0, String::new());
            for step in words.split(|word| word == ";") {
                let args: Vec<_> =
                    step.iter().map(|word| if word == "ID" { &*request } else { word }).collect();
                taken = time(home.command(&args))?;
                if args.iter().any(|word| word.contains("note ")) {
                    home.until_noted(&name);
                }
                if args.iter().any(|word| word.starts_with("bg ")) {
                    request = home.until_approval(&name);
                }
            }
            Ok(taken)
        });
        let words = shlex::split(&line.replace("; ", " ; ")).unwrap_or_default();
        let last = words.rsplit(|word| word == ";").next().unwrap_or_default().join(" ");
        Ok((format!("`lanes {}`", last.replace(" -n @", "").replace('@', "TASK")), taken?))
    };
    COMMANDS.lines().skip(1).map(str::trim).enumerate().map(row).collect()
}

/// On an open connection: those that no command above makes, or whose time a command hides.
async fn calls(home: &Home) -> Result<Rows> {
    let mut client = home.client().await;
    let mut rows = Rows::new();
    macro_rules! time {
        ($name:literal, $call:expr) => {
            let mut samples = Vec::new();
            for _ in 0..SAMPLES {
                let start = Instant::now();
                $call.await?;
                samples.push(millis(start.elapsed()));
            }
            rows.push((format!("`{}`", $name), median(samples)));
        };
    }
    let long = GetTaskRequest { task: "long".into(), ..Default::default() };
    let project =
        GetProjectRequest { directory: home.project.display().to_string(), ..Default::default() };
    time!("GetTask", client.get_task(long.clone()));
    time!("ListTasks", client.list_tasks(ListTasksRequest::default()));
    time!("Watch", client.watch(WatchRequest::default()).await?.into_inner().message());
    time!("GetResult", client.get_result(GetResultRequest { task: "wordy".into(), turn: 0 }));
    time!("GetTimeline", client.get_timeline(GetTimelineRequest::default()));
    time!("GetProject", client.get_project(project.clone()));
    time!("GetStatus", client.get_status(GetStatusRequest::default()));
    time!("MarkSeen", client.mark_seen(TurnRequest { task: "long".into(), turn: 0 }));
    Ok(rows)
}

/// By the agent's own clock.
fn tools(home: &Home, caller: &str, tools: &[(&str, &str)]) -> Result<Rows> {
    let mut script = String::new();
    for round in 0..SAMPLES {
        for (tool, input) in tools {
            let input = input.replace('@', &format!("spawned-{round}"));
            script += &format!("note {tool}; mcp {tool} '{input}'; note {tool};");
        }
    }
    let result = home.json(&["send", caller, &script]);
    let calls = result["tool_calls"].as_array().context("no tool was called")?;
    ensure!(calls.iter().all(|call| call["status"] == "completed"), "a tool failed: {result}");
    home.run(&["wait", "parent"]);
    let entries = home.ledger().entries;
    let row = |&(tool, _): &(&str, &str)| {
        let is_its = |event: &Event| matches!(event, Event::Note { text } if text == tool);
        let notes: Vec<_> = entries.iter().filter(|entry| is_its(&entry.event)).collect();
        let times = notes.chunks_exact(2).map(|pair| millis(pair[1].at - pair[0].at));
        (format!("MCP's `{tool}`"), median(times.collect()))
    };
    Ok(tools.iter().map(row).collect())
}

fn editor(home: &Home) -> Result<Rows> {
    let session = |task| json!({"sessionId": home.show(task)["id"], "cwd": home.show(task)["directory"], "mcpServers": []});
    let calls = [
        ("initialize", "", json!({"protocolVersion": 1})),
        ("session/new", "", json!({"cwd": home.project, "mcpServers": []})),
        ("session/list", "", json!({"cwd": home.project})),
        ("session/load", " of many turns", session("long")),
        ("session/load", " of a long turn", session("wordy")),
        ("session/resume", "", session("long")),
    ];
    let mut rows = Rows::new();
    for (method, what, params) in calls {
        let taken = sample(SAMPLES, |_| {
            let mut editor = Editor::start(home, &[]);
            lasting(|| {
                let response = editor.call(method, params.clone());
                ensure!(response["error"].is_null(), "{method}: {response}");
                Ok(())
            })
        });
        rows.push((format!("ACP's `{method}`{what}"), taken?));
    }
    let mut editor = Editor::start(home, &[]);
    editor.call("session/resume", session("long"));
    editor.session = session("long")["sessionId"].take();
    let prompt = sample(SAMPLES, |_| {
        editor.seen.clear();
        lasting(|| {
            ensure!(editor.turn(NO_OP) == "end_turn", "the turn did not complete");
            Ok(())
        })
    })?;
    let cancel = sample(SAMPLES, |round| {
        let prompt = editor.prompt(&format!("say hanging-{round}; hang"));
        editor.until_said(&format!("hanging-{round}"));
        lasting(|| {
            editor.cancel();
            ensure!(editor.outcome(prompt) == "cancelled", "the turn was not cancelled");
            Ok(())
        })
    })?;
    home.ok(&["send", "long", NO_OP]);
    rows.extend([
        ("ACP's `session/prompt`".into(), prompt),
        ("ACP's `session/cancel`".into(), cancel),
    ]);
    Ok(rows)
}
