//! An agent eats all the memory there is, beside two neighbours.

use anyhow::{Context, Result, ensure};

use super::machine::Computer;
use super::say;
use super::shell::Shell;

/// `tail` keeps a line until it ends.
const HOG: &str = "-a shell 'tail /dev/zero'";
/// An agent would get over the loss of this tool, but systemd-oomd takes both.
const HOGGISH_TOOL: &str = "\"sh 'tail /dev/zero'; say Done.\"";

/// On a machine with swap, the kernel lets everything crawl, and systemd-oomd steps in. It is only made
/// less patient.
const SWAP: &str = "fallocate -l 1500M /swap; chmod 600 /swap; mkswap -q /swap; swapon /swap
    echo DefaultMemoryPressureDurationSec=1s >> /etc/systemd/oomd.conf; systemctl restart systemd-oomd
    systemctl set-property --runtime user@1000.service ManagedOOMMemoryPressureLimit=5%";

pub fn run(computer: &Computer, has_swap: bool) -> Result<()> {
    let mut machine = computer.boot()?;
    let (mut root, mut alice) = (machine.shell()?, machine.login("alice")?);
    root.ok("systemctl is-active systemd-oomd")?;
    let mut unbounded = ("", HOG, "Memory ran out, and the kernel killed");
    if has_swap {
        root.ok(SWAP)?;
        unbounded = ("", HOGGISH_TOOL, "systemd-oomd killed");
    }
    let mut round = 0;
    for (how, command) in [("Without", "uninstall"), ("With", "install")] {
        alice.ok(&format!("lanes service {command}"))?;
        for (bound, hog, words) in [unbounded, ("--memory 200M", HOG, "bound")] {
            round += 1;
            let bounded = if bound.is_empty() { "no bound" } else { "a bound" };
            let case = format!("{how} the service, with {bounded}");
            let account = ends_alone(&mut alice, round, &format!("{bound} {hog}"));
            let account = account.with_context(|| case.clone())?;
            say(format!("{case}: {account}"));
            ensure!(account.contains(words) && account.contains("tail"), "that is no account");
        }
    }
    Ok(())
}

/// Gives the hog's account.
fn ends_alone(alice: &mut Shell, round: usize, hog: &str) -> Result<String> {
    let neighbours = ["left", "right"].map(|side| format!("{side}-{round}"));
    neighbours.iter().try_for_each(|task| alice.start(task))?;
    let scheduler = alice.scheduler_pid()?;
    alice.run(&format!("lanes run -C plain -n hog-{round} {hog}"))?;
    let account = alice.has_state(&format!("hog-{round}"), "failed (out_of_memory)")?;
    ensure!(alice.scheduler_pid()? == scheduler, "the scheduler was killed");
    neighbours.iter().try_for_each(|task| alice.finish(task))?;
    Ok(account)
}
