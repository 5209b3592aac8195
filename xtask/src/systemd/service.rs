//! Each thing that `docs/service.md` says of systemd, in the order in which a person meets them.

use anyhow::{Result, ensure};

use super::machine::Computer;
use super::say;
use super::shell::Shell;

const UNIT: &str = ".config/systemd/user/lanes.service";
const STATE: &str = "/home/alice/.local/state/lanes";
const NO_PROCESS: &str = "! pgrep -u alice 'lane|scripted'";
/// With it, logind ends what a session leaves.
const STRICT_LOGIND: &str = "echo KillUserProcesses=yes >> /etc/systemd/logind.conf
    systemctl restart systemd-logind";

pub fn run(computer: &Computer) -> Result<()> {
    let mut machine = computer.boot()?;
    let (mut root, mut alice) = (machine.shell()?, machine.login("alice")?);
    say(root.ok("systemctl --version | sed -n 1p")?);
    without_the_service(&mut root, &mut alice)?;
    install(&mut alice)?;
    another_user(&mut alice, &mut machine.login("bob")?)?;
    log_out(&mut root, &mut alice)?;
    restart(&mut alice)?;
    reinstall(&mut alice)?;
    stop(&mut alice)?;

    alice.start("rebooted")?;
    alice.ok("lanes run -d -C plain -n queued --after rebooted 'say Done.'")?;
    machine.shut_down(&mut root)?;
    let mut machine = computer.boot()?;
    let mut root = machine.shell()?;
    root.until(&format!("test -S {STATE}/lanes.sock && pgrep -u alice lanes-scheduler"))?;
    root.prints("loginctl list-sessions --no-legend", "")?;
    let mut alice = machine.login("alice")?;
    is_served(&mut alice)?;
    alice.has_state("rebooted", "interrupted (scheduler_stopped)")?;
    alice.ok("lanes retry rebooted; lanes wait rebooted")?;
    alice.run("lanes resume queued")?;
    alice.ok("lanes wait queued")?;
    say(
        "A reboot interrupts the running turn and keeps the queued one; the service is back before any login.",
    );
    uninstall(&mut alice)
}

fn without_the_service(root: &mut Shell, alice: &mut Shell) -> Result<()> {
    alice.start("early")?;
    alice.log_out()?;
    // Logind stops the manager of a user who has gone after 10 seconds.
    root.ok("sleep 15")?;
    alice.log_in("alice")?;
    alice.has_state("early", "running")?;
    say("With no service and no lingering, a turn goes on after a logout.");
    Ok(())
}

fn install(alice: &mut Shell) -> Result<()> {
    let said = alice.ok("lanes service install")?;
    ensure!(said.contains("loginctl enable-linger"), "no advice to linger: {said}");
    is_served(alice)?;
    alice.prints("systemctl --user is-enabled lanes", "enabled")?;
    alice.is_refused("LANES_HOME=/tmp/other lanes service install", "another LANES_HOME")?;
    alice.finish("early")?;
    say("`service install` takes over, and the running turn completes.");
    Ok(())
}

/// The scheduler that answers is the service's.
fn is_served(alice: &mut Shell) -> Result<u64> {
    alice.until("systemctl --user is-active lanes")?;
    let pid = alice.scheduler_pid()?;
    alice.prints("systemctl --user show --value -p MainPID lanes", &pid.to_string())?;
    Ok(pid)
}

fn another_user(alice: &mut Shell, bob: &mut Shell) -> Result<()> {
    let socket = format!("{STATE}/lanes.sock");
    let call = format!(
        "curl -sSi --http2-prior-knowledge --unix-socket {socket} \
         -H 'content-type: application/grpc' --data-binary @- \
         http://localhost/lanes.v1.Lanes/GetStatus < <(head -c 5 /dev/zero)"
    );
    let is_answered = |said: &str| said.contains(env!("CARGO_PKG_VERSION"));
    ensure!(is_answered(&alice.ok(&call)?), "the socket does not answer its owner");
    bob.is_refused(&call, "curl: (7)")?;
    bob.is_refused(&format!("LANES_HOME={STATE} /home/alice/.local/bin/lanes ls"), STATE)?;
    // Even if she opens the way by mistake.
    alice.ok(&format!("chmod 755 .local/state {STATE}; chmod 777 {socket}"))?;
    // The refusal comes before any body is read, and curl then hides it behind an error of its own.
    let said = bob.ok(&call.replace("--data-binary @-", "-X POST"))?;
    ensure!(said.contains("grpc-status: 7"), "Bob was told {said}");
    ensure!(!is_answered(&bob.run(&call)?.1), "the socket answers Bob");

    alice.ok("lanes web >link 2>/dev/null &")?;
    alice.until("grep -q token= link && rm link")?;
    let page = |token: &str| {
        format!(
            "curl -s -o /dev/null -w '%{{http_code}}' -H \"Authorization: Bearer {token}\" \
             -H 'content-type: application/json' -d '{{}}' http://127.0.0.1:7433/view/approvals"
        )
    };
    alice.prints(&page(&format!("$(cat {STATE}/web-token)")), "200")?;
    bob.is_refused(&format!("cat {STATE}/web-token"), "Permission denied")?;
    bob.prints(&page(""), "401")?;
    bob.prints(&page(&"0".repeat(32)), "401")?;
    alice.ok(&format!("chmod 700 {STATE}"))?;
    say(
        "Another user is refused by the socket, even with its permissions opened, and by the page.",
    );
    bob.log_out()
}

fn log_out(root: &mut Shell, alice: &mut Shell) -> Result<()> {
    root.ok(STRICT_LOGIND)?;
    alice.start("abandoned")?;
    alice.log_out()?;
    root.ok("loginctl list-sessions --no-legend | awk '{print $1}' | xargs -r loginctl terminate-session")?;
    root.until(NO_PROCESS)?;
    root.until("! systemctl is-active user@1000 && ! test -e /run/user/1000")?;
    alice.log_in("alice")?;
    is_served(alice)?;
    alice.has_state("abandoned", "interrupted (scheduler_stopped)")?;
    say("Without lingering, a logout stops the service and its turns, and a login starts it.");

    alice.ok("loginctl enable-linger")?;
    let pid = is_served(alice)?;
    alice.start("lingering")?;
    alice.log_out()?;
    root.until("loginctl show-user alice -p State | grep -x State=lingering")?;
    root.ok("sleep 15")?;
    alice.log_in("alice")?;
    ensure!(is_served(alice)? == pid, "the scheduler was replaced");
    alice.finish("lingering")?;
    alice.ok("lanes doctor | grep -E 'ok +(service|lingering)' | wc -l | grep -x 2")?;
    say(
        "With lingering, a turn goes on through a logout, though logind has KillUserProcesses=yes.",
    );
    Ok(())
}

fn restart(alice: &mut Shell) -> Result<()> {
    alice.start("restarted")?;
    let first = is_served(alice)?;
    alice.ok("systemctl --user restart lanes")?;
    let second = is_served(alice)?;
    ensure!(second != first, "`systemctl restart` kept the scheduler");
    alice.ok("lanes restart")?;
    alice.ok(&format!("kill -KILL {second}"))?;
    alice.until("systemctl --user show -p NRestarts lanes | grep -x NRestarts=1")?;
    is_served(alice)?;
    alice.finish("restarted")?;
    say("A turn goes on through `systemctl --user restart`, `lanes restart` and a crash.");
    Ok(())
}

fn reinstall(alice: &mut Shell) -> Result<()> {
    alice.start("reinstalled")?;
    alice.ok(&format!("sed -i 's/^RestartSec=1/RestartSec=2/' {UNIT}"))?;
    alice.ok("mkdir new; tar -xzf /kit/lanes-*.tar.gz --strip-components=1 -C new")?;
    alice.ok("LANG=C.UTF-8 new/bin/lanes service install")?;
    let pid = is_served(alice)?;
    alice.prints(&format!("readlink /proc/{pid}/exe"), "/home/alice/new/bin/lanes-scheduler")?;
    alice.ok(&format!("grep -zx LANG=C.UTF-8 /proc/{pid}/environ"))?;
    alice.prints("systemctl --user show --value -p RestartUSec lanes", "2s")?;
    alice.ok("cmp /kit/config.toml .config/lanes/config.toml")?;
    alice.finish("reinstalled")?;
    say(
        "A reinstall changes the program and the variables, and keeps an edit and the running turn.",
    );
    Ok(())
}

fn stop(alice: &mut Shell) -> Result<()> {
    for (task, command) in [("stopped", "systemctl --user stop lanes"), ("shut", "lanes shutdown")]
    {
        alice.start(task)?;
        alice.ok(command)?;
        alice.until(NO_PROCESS)?;
        // Longer than `RestartSec`.
        alice.prints("sleep 3; systemctl --user is-active lanes", "inactive")?;
        alice.ok("lanes service install")?;
        is_served(alice)?;
        alice.has_state(task, "interrupted (scheduler_stopped)")?;
        say(format!(
            "`{command}` interrupts the turn and leaves no process; the service stays stopped."
        ));
    }
    Ok(())
}

fn uninstall(alice: &mut Shell) -> Result<()> {
    alice.start("uninstalled")?;
    alice.ok("lanes service uninstall")?;
    alice.prints("find .config/systemd -name 'lanes*'", "")?;
    alice.prints("systemctl --user is-active lanes", "inactive")?;
    ensure!(alice.json("status")?["on_demand"] == true, "the service still serves");
    alice.finish("uninstalled")?;
    alice.ok("lanes shutdown")?;
    alice.until(NO_PROCESS)?;
    alice.until("! systemctl --user list-units --all --no-legend 'lanes*' | grep .")?;
    say("`service uninstall` spares the running turn, and in the end no unit or process is left.");
    Ok(())
}
