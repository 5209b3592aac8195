//! Power cuts under load. What Lanes acknowledged is kept outside the guest, and what reached an agent
//! on a disk that loses nothing.

mod verdict;
mod work;

use std::ops::Range;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};

use self::verdict::Tally;
use self::work::{Kind, Work};
use super::machine::{Computer, Machine};
use super::say;
use super::shell::{Off, Shell};

/// One person at work for each.
const LOAD: [Kind; 3] = [Kind::Talk, Kind::Change, Kind::Change];
/// A cut comes after so many of the commands that change the project, whatever the guest's speed, and
/// then so many milliseconds.
const COMMANDS: Range<usize> = 1..16;
const DELAYS: Range<u64> = 0..1500;

#[derive(clap::Args)]
pub struct Cuts {
    /// How often `power` kills qemu
    #[arg(long, default_value_t = 20)]
    cuts: usize,
    /// Repeats the moments of the cuts, though not what the guest is doing then
    #[arg(long)]
    seed: Option<u64>,
    /// Make every sync in the guest do nothing, to see `power` fail
    #[arg(long)]
    without_syncs: bool,
}

pub fn run(computer: &Computer, plan: &Cuts) -> Result<()> {
    let seed = plan.seed.unwrap_or_else(|| fastrand::u32(..).into());
    say(format!("Seed {seed}."));
    let mut random = fastrand::Rng::with_seed(seed);
    let mut machine = computer.boot()?;
    let mut alice = machine.login("alice")?;
    alice.ok(include_str!("project.sh"))?;
    alice.ok("loginctl enable-linger; lanes service install; sync")?;
    if plan.without_syncs {
        let mut root = machine.shell()?;
        root.ok("echo libeatmydata.so > /etc/ld.so.preload")?;
        machine.shut_down(&mut root)?;
        machine = computer.boot()?;
        alice = machine.login("alice")?;
    }

    let mut people = LOAD.map(|kind| Person { kind, works: Vec::new() });
    let mut tally = Tally::default();
    for cut in 1..=plan.cuts {
        let (commands, delay) = (random.usize(COMMANDS), Duration::from_millis(random.u64(DELAYS)));
        tally.start_canary(&mut alice)?;
        work_until_cut(machine, &mut people, commands, delay)?;
        let doing = Vec::from_iter(works(&people).into_iter().filter_map(Work::doing));
        say(format!("Cut {cut}, {delay:?} after command {commands}: {}.", doing.join(", ")));
        machine = computer.boot()?;
        alice = machine.login("alice")?;
        tally.judge_boot(&mut alice, &works(&people))?;
    }
    for work in people.iter_mut().flat_map(|person| &mut person.works) {
        carry_on(work, &mut alice)?;
    }
    tally.judge_end(&mut alice, &works(&people))
}

struct Person {
    kind: Kind,
    works: Vec<Work>,
}

fn works(people: &[Person]) -> Vec<&Work> {
    people.iter().flat_map(|person| &person.works).collect()
}

impl Person {
    /// Takes up the task at hand, and then one after another, for as long as the guest runs.
    fn work(&mut self, number: usize, shell: &mut Shell) -> Result<()> {
        loop {
            match self.works.last_mut().map_or(Ok(()), |work| carry_on(work, shell)) {
                Err(error) if error.is::<Off>() => return Ok(()),
                outcome => outcome?,
            }
            self.works.push(Work::new(self.kind, format!("t{number}-{}", self.works.len())));
        }
    }
}

fn carry_on(work: &mut Work, shell: &mut Shell) -> Result<()> {
    work.carry_on(shell).with_context(|| {
        let shown = shell.run(&format!("lanes show {}", work.name)).unwrap_or_default().1;
        format!("{} is stuck at {}\n{shown}", work.name, work.doing().unwrap_or_default())
    })
}

fn work_until_cut(
    mut machine: Machine,
    people: &mut [Person],
    commands: usize,
    delay: Duration,
) -> Result<()> {
    let shells = people.iter().map(|_| machine.login("alice")).collect::<Result<Vec<_>>>()?;
    let (answered, answers) = mpsc::channel();
    thread::scope(|scope| {
        let seats = people.iter_mut().zip(shells).enumerate();
        let threads = Vec::from_iter(seats.map(|(number, (person, mut shell))| {
            shell.answered = (person.kind == Kind::Change).then(|| answered.clone());
            scope.spawn(move || person.work(number, &mut shell))
        }));
        drop(answered);
        answers.iter().take(commands).for_each(drop);
        thread::sleep(delay);
        drop(machine);
        threads.into_iter().try_for_each(|thread| thread.join().expect("no thread panics"))
    })
}
