//! Drives the core's real step, as the server's loop does, and carries out its effects.

use std::collections::BTreeMap;

use lanes_core::{Command, Effect, LaneId, Millis, Now, TaskId, Uptime, World, step};

use super::disk::Disk;
use super::faults::Mishap;
use super::links::Link;
use super::request::Request;
use super::run::Event;
use super::{SECOND, Sim};

pub struct Scheduler {
    pub world: World,
    pub(super) links: BTreeMap<LaneId, Link>,
    /// The serial number of each task's chore that is under way.
    pub(super) chores: BTreeMap<TaskId, u64>,
    /// Interrupts that took effect and were not stored. The next commit holds them.
    unstored: Vec<Request>,
}

impl Sim {
    pub(super) fn start_scheduler(&mut self) {
        say!(self.run, "a scheduler starts");
        let world = World::restore(self.disk.unfinished(), self.run.setup.settings());
        self.workers.retain(|lane, _| world.lanes.contains_key(lane));
        for _ in self.workers.values().filter(|worker| worker.agent.prompt.is_some()) {
            self.run.tally.count("lanes.readopted");
        }
        self.scheduler = Some(Scheduler {
            world,
            links: BTreeMap::new(),
            chores: BTreeMap::new(),
            unstored: Vec::new(),
        });
        self.tell(Command::Start);
        if let Some(Scheduler { world, .. }) = &self.scheduler {
            self.disk.environments.retain(|&id| world.uses_environment(id));
        }
    }

    pub(super) fn stop_scheduler(&mut self) {
        let Some(scheduler) = self.scheduler.take() else { return };
        say!(self.run, "the scheduler is gone");
        for &lane in scheduler.world.lanes.keys() {
            self.run.ledger.lane(lane).cut_off = true;
            self.at_lane(lane, |worker, _| worker.watch(None));
        }
        let absence = self.run.pick(&[SECOND, SECOND, 10 * SECOND, 200 * SECOND]);
        let absence = self.run.span(absence);
        self.run.after(absence, Event::Start);
    }

    pub(super) fn tell(&mut self, command: Command) -> bool {
        self.ask(Request::Own(Box::new(command)))
    }

    /// One step of the scheduler. Returns whether it was stored or refused, and the caller told so.
    pub fn ask(&mut self, request: Request) -> bool {
        let Self { scheduler: Some(scheduler), run, disk, workers } = self else { return false };
        if request.verb().is_some() {
            say!(run, "{request:?}");
        }
        let midnight = Millis((run.wall() + 1).next_multiple_of(run.setup.day));
        let now = Now { wall: Millis(run.wall()), uptime: Uptime(run.now), midnight };
        let command = request.command(scheduler.world.records(disk), run.setup.limits);
        let measure = || run.measure(workers.values().map(|worker| worker.reading().memory).sum());
        let step = match command.and_then(|it| step(&mut scheduler.world, disk, it, now, measure)) {
            Ok(step) => step,
            Err(refusal) => {
                say!(run, "refused: {refusal:?}");
                run.tally.count("lanes.refused");
                require!(run, disk.holds(&scheduler.world), "a refused command left its changes");
                return true;
            }
        };
        let world = step.world();
        let broken = world.broken_rule();
        require!(run, broken.is_none(), "the core's own rules: {}", broken.unwrap_or_default());
        let found_work = !step.reply().changed_nothing;
        disk.environments
            .extend(request.environment(world).filter(|&id| world.uses_environment(id)));
        let commits = Disk::is_behind(world);
        let mishap = if commits { disk.next_mishap(run) } else { None };
        if !matches!(mishap, Some(Mishap::Fails | Mishap::CrashBefore)) {
            for interrupt in std::mem::take(&mut scheduler.unstored) {
                run.take_note(&interrupt, true, disk);
            }
            run.take_note(&request, found_work, disk);
            if commits {
                run.tally.count("lanes.commit");
                run.judge_commit(world, disk, workers);
                disk.save(world, now);
            }
        }
        let effects = match mishap {
            None => step.stored().1,
            Some(Mishap::Fails) => {
                let (reply, effects) = step.not_stored();
                if reply.is_some() && found_work {
                    run.take_note_of_stop(&request, disk);
                    scheduler.unstored.push(request);
                }
                require!(
                    run,
                    disk.holds(&scheduler.world),
                    "promise 1: memory ran ahead of the disk"
                );
                effects
            }
            Some(Mishap::CrashBefore | Mishap::CrashAfter) => {
                self.stop_scheduler();
                return false;
            }
        };
        effects.into_iter().for_each(|effect| self.carry_out(effect));
        self.after_step(mishap.is_none());
        mishap.is_none()
    }

    fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Attend { lane, is_new, directions } => self.attend(lane, is_new, directions),
            Effect::Direct(lane, directions) => self.direct(lane, directions),
            Effect::Forget(lane) => {
                self.workers.remove(&lane);
                self.scheduler.iter_mut().for_each(|scheduler| _ = scheduler.links.remove(&lane));
            }
            Effect::Begin(chore) => {
                self.judge_chore(&chore);
                self.begin_chore(chore);
            }
            Effect::DeleteEnvironment(id) => _ = self.disk.environments.remove(&id),
            Effect::Announce(lanes_core::Event::Removed(task)) => {
                let lives = self.disk.tasks.contains_key(&task);
                require!(self.run, !lives, "watchers hear that {task:?} is removed, and it lives");
            }
            Effect::Announce(_) => {}
        }
    }

    fn after_step(&mut self, was_stored: bool) {
        let Some(Scheduler { world, .. }) = &self.scheduler else { return };
        self.run.ledger.note_shutdown(world);
        if was_stored && self.run.chance(5) {
            self.run.judge_waits(world);
        }
        if world.closing && world.is_still() {
            self.stop_scheduler();
        }
    }
}
