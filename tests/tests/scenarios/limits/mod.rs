//! Usage limits, outages, refused logins, retries, usage and budgets.

mod budgets;
mod pauses;
mod retry;
mod usage;

use std::time::{Duration, SystemTime};

use lanes_tests::agent::Refusal;
use lanes_tests::home::{Home, Setup};
use serde_json::Value;

/// Does a piece of work, which needs the model.
const WORK: &str = "call; say Done.";

/// With these top-level keys and tables. Its agent reports all, and works on when told to in prose.
fn home(config: &str) -> Home {
    let home = Home::new();
    configure(&home, config);
    home.agent_flags(&["--on-prose", WORK]);
    home
}

fn configure(home: &Home, config: &str) {
    let harness_config = "reports = ['cost', 'tokens']".into();
    home.configure(&Setup { config: config.into(), harness_config, ..Setup::default() });
}

/// A [`home`] whose `notify` command collects its events.
fn notifying(config: &str) -> Home {
    let home = home(&format!("notify = ['notifier']\n{config}"));
    home.stand_in("notifier", "cat >> $HOME/events");
    home
}

fn refuse(home: &Home, refusal: Option<Refusal>) {
    home.agent.refuse(refusal).unwrap();
}

/// A limit that no test outlasts.
fn for_hours() -> Option<Refusal> {
    Some(Refusal::Limit(Some(SystemTime::now() + Duration::from_secs(5 * 3600))))
}

#[track_caller]
fn until_paused(home: &Home, task: &str) -> Value {
    home.until_task(task, "a pause", |task| task["waiting_for"] == "limit")
}

/// The provider serves again, and the person says so.
#[track_caller]
fn lift(home: &Home) {
    refuse(home, None);
    home.ok(&["harness", "resume", "scripted"]);
}

/// Answers a prompt as one whose model calls used these input tokens, and a tenth of that in output.
fn counting(input: u64) -> String {
    let output = input / 10;
    format!(
        r#"say Done.; respond '{{"stopReason":"end_turn","usage":{{"inputTokens":{input},"outputTokens":{output},"cachedReadTokens":7}}}}'"#
    )
}
