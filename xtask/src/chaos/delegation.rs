//! A parent, four children and a grandchild share one lane, and the scheduler dies at each step.

use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use lanes_tests::agent::{Entry, Event, Ledger};
use lanes_tests::home::PATIENCE;

use super::client::Client;
use super::rig::{Rig, Script, Sent};
use super::{Plan, say};

const CHILDREN: [&str; 4] = ["child-1", "child-2", "child-3", "child-4"];

pub fn run(plan: &Plan) -> Result<()> {
    let rig = Rig::new(plan, 1, "");
    let grandchild = member(&rig, "grandchild", &[])?;
    let first = member(&rig, CHILDREN[0], &[&grandchild])?;
    let others: Vec<_> =
        CHILDREN[1..].iter().map(|name| member(&rig, name, &[])).collect::<Result<_>>()?;
    let children: Vec<_> = [&first].into_iter().chain(&others).collect();
    let parent = member(&rig, "parent", &children)?;
    rig.home.ok(&["run", "-d", "--delegate", "-n", "parent", &parent.script.text]);

    let kills = kill_at_each_step(&rig)?;
    say("With one lane, a parent starts four children, and the first of them a grandchild.");
    say(format!("The scheduler is killed {kills} times: whenever an agent has done anything."));
    rig.show(&["ls"]);
    for task in CHILDREN.iter().chain(&["grandchild", "parent"]) {
        let task = rig.home.show(task);
        ensure!(task["state"] == "completed", "{}: {}", task["name"], task["turns"]);
    }

    let ledger = rig.ledger();
    let first_digest = digest(&rig, &ledger, &first, &[&grandchild])?;
    let family: Vec<_> = [&first_digest].into_iter().chain(&others).collect();
    digest(&rig, &ledger, &parent, &family)?;
    say("The first child and then the parent get one digest each, after all below have ended.");
    rig.judge()
}

/// A turn that starts these children through the command line, and pauses around each.
fn member(rig: &Rig, name: &str, children: &[&Sent]) -> Result<Sent> {
    let pause = |gate: &str| format!("note {gate}; gate {gate}");
    let mut steps = vec![pause(name)];
    for Sent { task, script, .. } in children {
        fs::write(rig.home.project.join(task), &script.text)?;
        // Inside a lane the command starts no scheduler, and the request id makes a retry safe.
        let start = format!("lanes run -d --delegate -n {task} --request-id {task} - <{task}");
        steps.push(format!("sh 'until {start}; do sleep 0.02; done'"));
        steps.push(pause(&format!("started-{task}")));
    }
    let sent = Sent { task: name.into(), seq: 1, script: rig.script(&steps.join("; ")) };
    rig.record().sent.push(sent.clone());
    Ok(sent)
}

/// Goes on until the parent is said to have settled, and returns the number of kills.
fn kill_at_each_step(rig: &Rig) -> Result<usize> {
    let mut random = fastrand::Rng::with_seed(rig.plan.seed);
    let mut client = Client::new(rig)?;
    let mut seen = 0;
    let mut kills = 0;
    let mut last_step = Instant::now();
    loop {
        let request =
            lanes_proto::v1::GetTaskRequest { task: "parent".into(), ..Default::default() };
        if client.call(lanes_client::Client::get_task, request)?.settled {
            return Ok(kills);
        }
        // So that some kills fall between a commit and its answer.
        thread::sleep(Duration::from_millis(random.u64(..20)));
        let news = rig.home.ledger().entries.split_off(seen);
        if !news.is_empty() {
            seen += news.len();
            last_step = Instant::now();
            kills += usize::from(rig.crash_the_scheduler());
        }
        for entry in news {
            if let Event::Note { text } = entry.event {
                rig.home.open_gate(&text);
            }
        }
        ensure!(last_step.elapsed() < PATIENCE, "stuck:\n{}", rig.home.ok(&["ls"]));
    }
}

/// Checks that an agent got one further prompt, about exactly these turns and after their end.
fn digest(rig: &Rig, ledger: &Ledger, owner: &Sent, below: &[&Sent]) -> Result<Sent> {
    let name = &owner.task;
    let prompts: Vec<_> = session(ledger, owner)?
        .filter_map(|entry| match &entry.event {
            Event::Prompt { text } => Some((entry.at, text)),
            _ => None,
        })
        .collect();
    let [_, (at, text)] = prompts[..] else {
        anyhow::bail!("{name} got these prompts: {prompts:?}")
    };
    for child in below {
        let end = session(ledger, child)?.rfind(|entry| matches!(entry.event, Event::End { .. }));
        let task = &child.task;
        ensure!(end.is_some_and(|end| end.at < at), "{name} was woken before {task} had ended");
        let told = text.matches(&format!("{task}: completed")).count();
        ensure!(told == 1, "{name} was told of {task} {told} times: {text}");
    }
    let script = Script { text: text.clone(), marks: None };
    let sent = Sent { task: name.clone(), seq: 2, script };
    rig.record().sent.push(sent.clone());
    Ok(sent)
}

/// All that happened in the session that a turn went to.
fn session<'a>(
    ledger: &'a Ledger,
    turn: &Sent,
) -> Result<impl DoubleEndedIterator<Item = &'a Entry> + use<'a>> {
    let delivery = ledger.delivery(&turn.script.text);
    let delivery = delivery.with_context(|| format!("{} never got its prompt", turn.task))?;
    Ok(ledger.entries.iter().filter(|entry| entry.session == delivery.session))
}
