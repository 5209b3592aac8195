//! `status`, `restart` and `shutdown`: the scheduler itself.

use std::fs::{self, File};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use lanes_client::text::{self, count};
use lanes_client::{self as client, Client, wording};
use lanes_proto::v1::{
    GetStatusRequest, RestartRequest, SchedulerStatus, ShutdownRequest, StopResponse, Supply,
};
use lanes_proto::{Word, size};
use lanes_setup::home::Home;
use tokio::time::sleep;

use super::context::Context;
use super::exit::Exit;
use super::table::Table;
use super::{harness, output};

const POLL: Duration = Duration::from_millis(5);
const PATIENCE: Duration = Duration::from_secs(60);

/// Show the scheduler, pauses and quotas, and each lane's task, pid, memory, CPU and socket
#[derive(Args)]
pub struct Status {}

/// Replace the scheduler with the binary on disk; running turns go on
#[derive(Args)]
pub struct Restart {}

/// Stop every lane and the scheduler; queued turns stay
#[derive(Args)]
pub struct Shutdown {}

impl Status {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let status =
            cx.scheduler.call(Client::get_status, GetStatusRequest { memory: true }).await?;
        cx.print(&status, account);
        Ok(Exit::Done)
    }
}

fn account(status: &SchedulerStatus) -> String {
    let mut head = format!(
        "Lanes {}, pid {}, up {}, {}, started by {}\n{}\n{} of {} in use; {} queued, {} held\n",
        status.version,
        status.pid,
        text::age(status.start_time),
        size(status.memory_bytes),
        if status.on_demand { "a command" } else { "`lanes serve`" },
        status.socket,
        status.lanes.len(),
        count(status.cap, "lane"),
        count(status.queued_turns, "turn"),
        status.held_turns,
    );
    let supplies = [(status.machine_memory, "memory"), (status.disk, "disk")];
    let free = supplies.into_iter().filter_map(|(supply, what)| {
        let Supply { free_bytes, total_bytes, reserve_bytes } = supply?;
        let short = if free_bytes < reserve_bytes { ", so lanes run one at a time" } else { "" };
        Some(format!("{} of {} {what}{short}", size(free_bytes), size(total_bytes)))
    });
    head.extend(
        free.reduce(|one, other| format!("{one}; {other}")).map(|it| format!("Free: {it}\n")),
    );
    if !status.storage_error.is_empty() {
        head += &format!("Nothing can be stored at present: {}\n", status.storage_error);
    }
    if !status.start_error.is_empty() {
        head += &format!("No lane can start at present: {}\n", status.start_error);
    }
    let today = wording::usage(&status.usage_today.clone().unwrap_or_default());
    match wording::budget(&status.daily_budget.unwrap_or_default()) {
        bounds if bounds.is_empty() && today.is_empty() => {}
        bounds if bounds.is_empty() => head += &format!("Today: {today}\n"),
        bounds if today.is_empty() => head += &format!("Today: nothing of {bounds}\n"),
        bounds => head += &format!("Today: {today}; bound to {bounds}\n"),
    }
    let headings = ["LANE", "STATE", "TASK", "HARNESS", "PID", "WORKER", "MEMORY", "CPU", "SOCKET"];
    let mut table = Table::new(headings).uncut();
    for lane in &status.lanes {
        let held = lane.footprint.map_or(lane.agent_memory_bytes, |it| it.memory_bytes);
        table.row([
            lane.id.into(),
            lane.state().word().into(),
            if lane.task.is_empty() { "(lists sessions)" } else { &lane.task }.into(),
            (&lane.harness).into(),
            lane.pid.into(),
            size(lane.worker_memory_bytes).into(),
            wording::memory(held, lane.max_memory_bytes).into(),
            lane.footprint.map(|it| format!("{}%", it.cpu_percent)).unwrap_or_default().into(),
            (&lane.socket).into(),
        ]);
    }
    let harnesses = harness::standing(&status.pauses, &status.quotas);
    format!("{}{harnesses}\n{}", text::clean(&head), table.or(""))
}

impl Restart {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let old = cx.scheduler.call(Client::get_status, GetStatusRequest::default()).await?;
        let response = cx.scheduler.call_once(Client::restart, RestartRequest {}).await?;
        let is_over = async || is_replaced(&cx.home, &old).await || is_unlocked(&cx.home);
        until(&cx.home, "the scheduler has not come back", is_over).await?;
        // If it could not start again, neither can the one that this starts, which says why.
        client::reach(&cx.home).await?;
        cx.print(&response, |response| stopped("Restarted", response, "still running"));
        Ok(Exit::Done)
    }
}

impl Shutdown {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let Some(old) = peek(&cx.home).await else {
            let has_lanes = fs::read_dir(cx.home.lanes()).is_ok_and(|mut all| all.next().is_some());
            cx.print(&StopResponse::default(), |_| match has_lanes {
                true => "No scheduler is running, but lanes may be. `lanes status` starts one, which `lanes shutdown` then stops with them.".into(),
                false => "No scheduler is running.".into(),
            });
            return Ok(Exit::Done);
        };
        if !old.storage_error.is_empty() {
            let why = text::clean(&old.storage_error);
            output::remark(format!(
                "The agents stop now, but Lanes may need room to finish: {why}"
            ));
        }
        let response = cx.scheduler.call_once(Client::shutdown, ShutdownRequest {}).await?;
        until_gone(&cx.home, &old).await?;
        cx.print(&response, |response| stopped("Stopped", response, "interrupted"));
        Ok(Exit::Done)
    }
}

fn stopped(verb: &str, response: &StopResponse, fate: &str) -> String {
    let (running, queued) = (count(response.running_turns, "turn"), response.queued_turns);
    match (response.running_turns, queued) {
        (0, 0) => format!("{verb}."),
        _ => format!("{verb}; {running} {fate}, {queued} still queued."),
    }
}

/// The status of the scheduler that runs, if one does.
pub async fn peek(home: &Home) -> Option<SchedulerStatus> {
    let mut client = client::client(client::running(home).await?);
    Some(client.get_status(GetStatusRequest::default()).await.ok()?.into_inner())
}

pub async fn until_gone(home: &Home, old: &SchedulerStatus) -> Result<()> {
    // A supervisor may start the next scheduler before the lock is ever seen free.
    let has_gone = async || is_unlocked(home) || is_replaced(home, old).await;
    until(home, "the scheduler has not exited", has_gone).await
}

async fn is_replaced(home: &Home, old: &SchedulerStatus) -> bool {
    peek(home).await.is_some_and(|new| new.start_time != old.start_time)
}

fn is_unlocked(home: &Home) -> bool {
    File::open(home.lock()).map_or(true, |lock| lock.try_lock_shared().is_ok())
}

async fn until(home: &Home, failure: &str, condition: impl AsyncFn() -> bool) -> Result<()> {
    let start = Instant::now();
    while !condition().await {
        ensure!(start.elapsed() < PATIENCE, "{failure}; see {}", home.log().display());
        sleep(POLL).await;
    }
    Ok(())
}
