//! `cargo xtask soak`

use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, ensure};
use lanes_tests::home::BINARIES;
use lanes_tests::real::{Harness, Rig, Tools, namespace};

/// The long turn is a tool call a minute, but for one silent call.
const STEPS: u32 = 32;
const SILENT_STEP: u32 = 17;
const SILENT_MINUTES: u32 = 5;
/// When the second session gets a turn. The gap before the fourth outlasts its warm lane.
const SECOND_TURNS: [u32; 8] = [2, 3, 5, 16, SILENT_STEP, 20, 25, 31];

/// Run a real Pi for 36 minutes beside a second session, killing the scheduler on the way
#[derive(clap::Args)]
pub struct Soak {
    /// How long a minute lasts; shorten it to rehearse
    #[arg(long, default_value = "60s", value_parser = humantime::parse_duration)]
    minute: Duration,
}

impl Soak {
    pub fn run(self) -> Result<()> {
        if !namespace::is_entered() {
            Tools::locate().install(Harness::Pi)?;
            std::sync::LazyLock::force(&BINARIES);
        }
        namespace::enter()?;
        let rig = Rig::new(Harness::Pi);
        let start = Instant::now();
        let say = |text: &str| {
            let seconds = start.elapsed().as_secs();
            println!("{:2}:{:02}  {text}", seconds / 60, seconds % 60);
        };
        if rig.json(&["harness", "ls", "pi"])[0]["limit"] == 1 {
            rig.write_config("[harness.pi]\nmax_concurrent = 2");
            say("Pi's verdict allows one adapter, so the config sets `max_concurrent = 2`");
        }

        rig.begin("long", &[], &self.script());
        let client = rig.spawn(&["attach", "long"]);
        self.until_step(&rig, 1)?;
        let worker = rig.worker_pid("long");
        rig.begin("second", &[], "say ready");
        rig.ends("second", "completed");
        drop(client);
        say("both sessions are open; nobody is attached from here on");

        for step in SECOND_TURNS {
            self.until_step(&rig, step)?;
            if step == SILENT_STEP {
                thread::sleep(self.minute);
                rig.kill(rig.scheduler_pid());
                say("killed the scheduler, a minute into the silent tool");
                thread::sleep(2 * self.minute);
            }
            let result =
                rig.follow_up("second", &format!("sh 'echo at-{step}'; echo"), "completed");
            ensure!(
                result["final_message"].to_string().contains(&format!("at-{step}")),
                "{result}"
            );
            let long = rig.show("long");
            ensure!(long["state"] == "running" && rig.worker_pid("long") == worker, "{long:#}");
            let lane = &result["turn"]["lane"];
            let activity = &long["activity"];
            say(&format!(
                "step {step}: second completed a turn in lane {lane}; long is {activity}"
            ));
        }

        self.until_step(&rig, STEPS)?;
        let result = rig.ends("long", "completed");
        let calls = result["tool_calls"].as_array().into_iter().flatten();
        let completed = calls.filter(|call| call["status"] == "completed").count();
        ensure!(completed == STEPS as usize && result["final_message"] == "Soaked.", "{result:#}");
        let each_once: String = (1..=STEPS).map(|step| format!("{step}\n")).collect();
        ensure!(fs::read_to_string(rig.file("steps"))? == each_once, "a step ran twice or never");
        let last = rig.model.request_for("at-31");
        let remembers = |text| last.as_ref().is_some_and(|request| request.mentions(text));
        ensure!(remembers("ready") && !remembers("Soaked"), "second's history is wrong");
        say(&format!(
            "long completed in its first worker, with {completed} tool calls, each run once"
        ));

        rig.ok(&["shutdown"]);
        rig.until("every process to end", || rig.processes().is_empty());
        say("no process is left");
        Ok(())
    }

    fn script(&self) -> String {
        let call = |step| {
            let minutes = if step == SILENT_STEP { SILENT_MINUTES } else { 1 };
            let seconds = (minutes * self.minute).as_secs_f32();
            format!("sh 'echo {step} >> steps; sleep {seconds}'; ")
        };
        (1..=STEPS).map(call).collect::<String>() + "say Soaked."
    }

    /// Reads the project's files, since asking Lanes would be watching.
    fn until_step(&self, rig: &Rig, step: u32) -> Result<()> {
        let deadline = Instant::now() + 15 * self.minute + Duration::from_secs(120);
        let begun = || fs::read_to_string(rig.file("steps")).unwrap_or_default().lines().count();
        while begun() < step as usize {
            ensure!(Instant::now() < deadline, "step {step} never began: {:#}", rig.show("long"));
            thread::sleep(self.minute / 60);
        }
        Ok(())
    }
}
