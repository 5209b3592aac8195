//! Where lanes and the scheduler run, what that costs, and what a lane at rest does.

use anyhow::{Context, Result, ensure};

use super::machine::Computer;
use super::say;
use super::shell::Shell;

const LANE_SCOPES: &str =
    "systemctl --user list-units --all --plain --no-legend 'lanes-lane-*' | cut -d ' ' -f 1";
const TIMED_TURNS: usize = 15;
const RESTING_SECONDS: u64 = 40;

pub fn run(computer: &Computer) -> Result<()> {
    let mut machine = computer.boot()?;
    let (mut root, mut alice) = (machine.shell()?, machine.login("alice")?);
    layout(&mut alice)?;
    rest(&mut root, &mut alice)?;
    bad_managers(&mut root, &mut alice)?;
    cost(&mut alice)
}

fn cgroup_of(shell: &mut Shell, program: &str) -> Result<String> {
    shell.ok(&format!("cat /proc/$(pgrep -n -u alice {program})/cgroup"))
}

fn layout(alice: &mut Shell) -> Result<()> {
    // An agent that cannot load its session keeps its lane when its bound is changed.
    alice.ok(r#"mkdir /kit/agent; echo '["--no-load"]' > /kit/agent/flags.json"#)?;
    alice.ok("lanes run -C plain -n bounded --memory 200M 'say Done.'")?;
    let scheduler = cgroup_of(alice, "lanes-scheduler")?;
    ensure!(scheduler.contains("/lanes-scheduler-"), "the scheduler is in {scheduler}");
    let scope = alice.ok(LANE_SCOPES)?;
    for (program, part) in [("lane-worker", "worker"), ("scripted-agent", "agent")] {
        let cgroup = cgroup_of(alice, program)?;
        ensure!(cgroup.ends_with(&format!("/{scope}/{part}")), "{program} is in {cgroup}");
    }
    let folder = format!("/sys/fs/cgroup$(systemctl --user show --value -p ControlGroup {scope})");
    let settings = format!("cd {folder}; cat memory.max memory.swap.max cpu.weight | xargs");
    alice.prints(&settings, &format!("{} 0 10", 200 << 20))?;
    alice.prints(&format!("systemctl --user show --value -p OOMPolicy {scope}"), "continue")?;
    alice.ok("lanes retry bounded --memory none; lanes send bounded 'say Done.'")?;
    alice.prints(&settings, "max max 10")?;
    alice.ok("rm /kit/agent/flags.json")?;

    // Another state folder, whose first lane has the same number.
    let other = "export LANES_HOME=~/other; mkdir -p other; echo 'priority = \"normal\"' > other/config.toml";
    alice.ok(other)?;
    let weight = "cat /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/../cpu.weight";
    alice.prints(
        &format!("LANES_HOME=~/other lanes run -q -a shell '{weight}' 2>/dev/null"),
        "100",
    )?;
    alice.ok("LANES_HOME=~/other lanes shutdown")?;

    alice.ok("lanes restart")?;
    ensure!(cgroup_of(alice, "lanes-scheduler")? == scheduler, "a restart moved the scheduler");
    alice.ok("pkill -KILL -u alice lane-worker")?;
    alice.until(&format!("test -z \"$({LANE_SCOPES})\""))?;
    say(
        "The scheduler has left the terminal's scope. A lane's has its bound and weight, and goes with it.",
    );
    Ok(())
}

fn rest(root: &mut Shell, alice: &mut Shell) -> Result<()> {
    let is_inhibited = "systemd-inhibit --list --no-legend | grep -E '^Lanes .* idle '";
    for service in ["lanes ls", "loginctl enable-linger; lanes service install"] {
        alice.ok(service)?;
        let task = if service == "lanes ls" { "awake" } else { "served" };
        alice.start(task)?;
        root.until(is_inhibited)?;
        alice.finish(task)?;
        root.until(&format!("! {is_inhibited}"))?;
    }
    say("Idle sleep is held off while a turn runs, and no longer, with and without the service.");

    for task in ["one", "two", "three"] {
        alice.ok(&format!("lanes run -C plain -n {task} --memory 200M 'say Done.'"))?;
    }
    wake_ups(root, "warm")?;
    for task in ["one", "two", "three"] {
        alice.ok(&format!("lanes send -d {task} hang"))?;
    }
    wake_ups(root, "in a silent turn")?;
    alice.ok("lanes interrupt one two three; lanes service uninstall; lanes shutdown").map(drop)
}

/// Counts each time that a thread of the scheduler or of three workers goes to sleep.
fn wake_ups(root: &mut Shell, state: &str) -> Result<()> {
    let count =
        "for pid in $(pgrep 'lane-worker|lanes-scheduler'); do cat /proc/$pid/task/*/status; done |
        awk '/^voluntary/ { sum += $2 } END { print sum }'";
    root.until("test $(pgrep -c lane-worker) = 3")?;
    let script = format!(
        "sleep 15; count() {{ {count}; }}; was=$(count); sleep {RESTING_SECONDS}; echo $(($(count) - was))"
    );
    let rate = root.ok(&script)?.parse::<f64>()? / RESTING_SECONDS as f64 / 3.0;
    say(format!("Three lanes, {state}: {rate:.2} wake-ups a second a lane, with the scheduler's."));
    ensure!(rate > 0.0 && rate < 0.5, "that is not between 0 and 0.5");
    Ok(())
}

fn bad_managers(root: &mut Shell, alice: &mut Shell) -> Result<()> {
    let manager = root.ok("systemctl show --value -p MainPID user@1000")?;
    let place =
        "lanes run -q -a shell 'cat /proc/self/cgroup' 2>/dev/null; lanes shutdown >/dev/null";
    let runs_unscoped = |alice: &mut Shell, script: &str| {
        let cgroup = alice.ok(&format!("{script}; {place}"))?;
        ensure!(cgroup.starts_with("0::") && !cgroup.contains("lanes-lane-"), "it ran in {cgroup}");
        Ok(())
    };
    runs_unscoped(alice, "unset XDG_RUNTIME_DIR")?;
    root.ok(&format!("kill -STOP {manager}"))?;
    runs_unscoped(alice, "true")?;
    root.ok(&format!("kill -CONT {manager}"))?;
    let slice = "/sys/fs/cgroup/user.slice/user-1000.slice/user@1000.service/app.slice";
    root.ok(&format!("echo 0 > {slice}/cgroup.max.depth"))?;
    runs_unscoped(alice, "true")?;
    root.ok(&format!("echo max > {slice}/cgroup.max.depth"))?;
    alice.until("! systemctl --user list-units --all --no-legend 'lanes*' | grep .")?;
    alice.until("! pgrep -u alice 'lane|flock'")?;
    say("Lanes run where the manager is unknown, hangs or cannot make a scope, and leave no unit.");
    Ok(())
}

/// The same first turn with and without scopes, by turns.
fn cost(alice: &mut Shell) -> Result<()> {
    let homes = ["LANES_HOME=~/with", "LANES_HOME=~/without XDG_RUNTIME_DIR="];
    let mut times = [(); 2].map(|()| Vec::new());
    for _ in 0..=TIMED_TURNS {
        for (home, times) in homes.iter().zip(&mut times) {
            let turn = format!(
                "export {home}; was=${{EPOCHREALTIME/./}}; lanes run -q -a shell -n t true &>/dev/null
                echo $((${{EPOCHREALTIME/./}} - was)); lanes rm t &>/dev/null"
            );
            times.push(alice.ok(&turn)?.parse::<u64>()? / 1000);
        }
    }
    for ((home, mut times), what) in homes.into_iter().zip(times).zip(["With", "Without"]) {
        times.sort();
        let pid = alice.ok(&format!("{home} lanes --json status"))?;
        let pid =
            serde_json::from_str::<serde_json::Value>(&pid)?["pid"].as_u64().context("no pid")?;
        let memory = alice.ok(&format!("awk '/RssAnon/ {{ print $2 }}' /proc/{pid}/status"))?;
        let median = times[times.len() / 2];
        say(format!(
            "{what} scopes, a first turn takes {median} ms, and the scheduler's heap {memory} kB."
        ));
    }
    Ok(())
}
