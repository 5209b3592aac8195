//! The real scheduler core and worker machine on a simulated clock.

use anyhow::{Context, Result};
use lanes_core::{
    CONTINUATION_LIMIT, Cause, LandingStage, OUTAGE_LIMIT, Stage, State, TaskId, TurnKey, TurnKind,
};
use lanes_proto::FIRST_JOB;
use lanes_tests::sim::{Act, Fault, MINUTE, Mishap, NewTask, Request, SECOND, Setup, Sim};
use lanes_tests::sim::{Tally, Trouble, simulate};

const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;

#[test]
fn the_promises_hold_under_random_work_and_faults() -> Result<()> {
    let mut tally = Tally::default();
    for seed in 0..600 {
        let replay = || format!("`cargo xtask simulate --seed {seed}` replays it");
        tally.add(simulate(seed, false).with_context(replay)?);
    }
    tally.check_coverage()
}

#[test]
fn a_seed_replays_exactly() -> Result<()> {
    assert_eq!(simulate(7, false)?, simulate(7, false)?);
    assert_ne!(simulate(7, false)?, simulate(8, false)?);
    Ok(())
}

/// One lane under the default limits, whose turn says something every 25 minutes for some days.
fn busy_for(days: u64) -> (Sim, TurnKey) {
    let (mut sim, turn) = (Sim::new(0, Setup::with_lanes(1), false), TaskId(1).turn(1));
    let mut script = vec![(25 * MINUTE, Act::Say); (days * DAY).div_ceil(25 * MINUTE) as usize];
    script.push((MINUTE, Act::EndTurn));
    sim.script(turn, script);
    assert!(sim.ask(Request::Submit(NewTask::plain(turn.task))));
    (sim, turn)
}

fn is_completed(sim: &Sim, turn: TurnKey) -> bool {
    matches!(&sim.turn(turn).stage, Stage::Ended { outcome, .. } if outcome.state == State::Completed)
}

#[test]
fn a_turn_that_is_active_for_three_days_completes() -> Result<()> {
    let (mut sim, turn) = busy_for(3);
    sim.run_for(3 * DAY)?;
    assert!(sim.turn(turn).is_delivered());
    sim.settle()?;
    assert!(is_completed(&sim, turn));
    Ok(())
}

#[test]
fn a_turn_queued_for_two_days_runs_under_its_first_id() -> Result<()> {
    let ((mut sim, _), queued) = (busy_for(2), TaskId(2).turn(1));
    assert!(sim.ask(Request::Submit(NewTask::plain(queued.task))));
    sim.run_for(DAY)?;
    sim.strike(Fault::Crash);
    sim.run_for(DAY)?;
    assert!(sim.turn(queued).is_due());
    sim.settle()?;
    assert!(is_completed(&sim, queued));
    assert_eq!(sim.prompts(queued.task), 1);
    Ok(())
}

const NIGHT: [TaskId; 3] = [TaskId(1), TaskId(2), TaskId(3)];

/// Three tasks with a follow-up each, a minute after the first has met this trouble.
fn refused(cause: Cause, until: u64, is_announced: bool) -> Result<Sim> {
    let mut sim = Sim::new(0, Setup::with_lanes(4), false);
    sim.trouble("solo", Trouble { cause, until, is_announced });
    for task in NIGHT {
        assert!(sim.ask(Request::Submit(NewTask::plain(task))));
        assert!(sim.ask(Request::Send {
            task,
            now: false,
            ttl: None,
            environment: 0,
            caller: None
        }));
    }
    sim.run_for(MINUTE)?;
    Ok(sim)
}

fn is_all_done(sim: &Sim) -> bool {
    let is_done = |task: &TaskId| sim.task(*task).settled && is_completed(sim, task.turn(2));
    NIGHT.iter().all(is_done)
}

#[test]
fn a_five_hour_limit_is_slept_through_and_the_work_ends_after_it() -> Result<()> {
    let mut sim = refused(Cause::RateLimited, 5 * HOUR, true)?;
    let wakes = sim.tally().of("lanes.woke");
    sim.run_for(5 * HOUR - MINUTE - 1)?;
    assert_eq!(sim.tally().of("lanes.woke"), wakes);
    sim.run_for(MINUTE)?;
    assert!(is_all_done(&sim));
    assert_eq!(NIGHT.map(|task| sim.prompts(task)), [3, 2, 2]);
    Ok(())
}

#[test]
fn a_suspend_across_the_reset_delays_nothing_after_it() -> Result<()> {
    let mut sim = refused(Cause::RateLimited, 5 * HOUR, true)?;
    sim.suspend(6 * HOUR);
    sim.run_for(MINUTE)?;
    assert!(is_all_done(&sim));
    Ok(())
}

#[test]
fn a_pause_outlives_a_reboot() -> Result<()> {
    let mut sim = refused(Cause::RateLimited, 5 * HOUR, true)?;
    sim.strike(Fault::Reboot);
    sim.run_for(4 * HOUR)?;
    assert_eq!(sim.tally().of("agent.refused"), 1);
    sim.run_for(HOUR)?;
    assert!(is_all_done(&sim));
    Ok(())
}

#[test]
fn a_limit_with_no_reset_is_tried_by_one_turn_less_and_less_often() -> Result<()> {
    let mut sim = refused(Cause::RateLimited, 5 * HOUR, false)?;
    sim.run_for(5 * HOUR + 33 * MINUTE)?;
    assert!(is_all_done(&sim));
    assert_eq!(NIGHT.map(|task| sim.prompts(task)), [17, 2, 2]);
    Ok(())
}

#[test]
fn a_turn_from_before_the_pause_that_fails_late_starts_no_second_trial() -> Result<()> {
    let mut sim = Sim::new(0, Setup::with_lanes(4), false);
    sim.trouble("pair", Trouble { cause: Cause::RateLimited, until: HOUR, is_announced: false });
    let [early, late, _] = NIGHT;
    sim.script(late.turn(1), vec![(MINUTE, Act::CallModel)]);
    sim.script(early.turn(2), vec![(10 * MINUTE, Act::CallModel)]);
    for task in [late, early] {
        assert!(sim.ask(Request::Submit(NewTask { harness: "pair", ..NewTask::plain(task) })));
    }
    sim.run_for(9 * MINUTE)?;
    assert_eq!([early, late].map(|task| sim.prompts(task)), [2, 1]);
    sim.settle()
}

#[test]
fn trouble_with_no_end_is_continued_only_so_often() -> Result<()> {
    let bounds =
        [(Cause::RateLimited, CONTINUATION_LIMIT), (Cause::ProviderUnavailable, OUTAGE_LIMIT)];
    for (cause, continuations) in bounds {
        let mut sim = refused(cause, u64::MAX, false)?;
        sim.run_for(7 * DAY)?;
        for task in NIGHT {
            assert_eq!(sim.prompts(task), 1 + continuations as usize);
            assert_eq!(sim.task(task).last.map(|last| last.cause), Some(cause));
            assert!(sim.task(task).settled && sim.turn(task.turn(2)).is_held());
        }
    }
    Ok(())
}

/// With one lane, a parent starts four children, and one of those a grandchild.
fn delegate(doom: Option<(u64, Mishap)>) -> Result<Sim> {
    let [parent, first, second, third, fourth, grandchild] = [3, 5, 1, 6, 2, 4].map(TaskId);
    let task = |id, parent| NewTask { parent, delegate: true, ..NewTask::plain(id) };
    let mut sim = Sim::new(0, Setup::with_lanes(1), false);
    let families = [(parent, &[first, second, third, fourth][..]), (second, &[grandchild])];
    for (elder, children) in families {
        let spawns = children.iter().map(|&child| (SECOND, Act::Spawn(task(child, Some(elder)))));
        sim.script(elder.turn(1), spawns.chain([(0, Act::Say), (0, Act::EndTurn)]).collect());
    }
    assert!(sim.ask(Request::Submit(task(parent, None))));
    if let Some((spared, mishap)) = doom {
        sim.doom_commit(spared, mishap);
    }
    sim.settle()?;

    let everyone = [parent, first, second, third, fourth, grandchild];
    let place = |task| sim.settlements().iter().position(|&settled| settled == task);
    assert_eq!(sim.settlements().len(), everyone.len(), "{doom:?}");
    for (elder, children) in families {
        assert!(children.iter().all(|&child| place(child) < place(elder)), "{doom:?}");
        let TurnKind::Digest(news) = &sim.turn(elder.turn(2)).kind else { panic!("{doom:?}") };
        assert_eq!(news.len(), children.len(), "{doom:?}");
        assert!(is_completed(&sim, elder.turn(2)), "{doom:?}");
    }
    assert_eq!(everyone.map(|task| sim.prompts(task)), [2, 1, 2, 1, 1, 1], "{doom:?}");
    assert!(everyone.iter().all(|task| is_completed(&sim, task.turn(1))), "{doom:?}");
    Ok(sim)
}

#[test]
fn a_family_settles_child_first_whichever_commit_the_scheduler_crashes_at() -> Result<()> {
    let mishaps = [
        (Mishap::CrashBefore, "fault.crash_before_commit"),
        (Mishap::CrashAfter, "fault.crash_after_commit"),
        (Mishap::Fails, "fault.failed_commit"),
    ];
    // The first commit is the parent's own submit.
    let commits = delegate(None)?.tally().of("lanes.commit") - 1;
    assert!(commits > 30);
    for spared in 0..commits {
        for (mishap, name) in mishaps {
            let doom = Some((spared, mishap));
            let sim = delegate(doom).with_context(|| format!("{doom:?}"))?;
            assert_eq!(sim.tally().of(name), 1, "{doom:?}");
        }
    }
    Ok(())
}

/// Two tasks are set up, checked and landed on one lane. One needs a repair, and one an undo.
fn land_a_night(doom: Option<(u64, Mishap)>) -> Result<Sim> {
    let [repaired, undone] = [1, 2].map(TaskId);
    let mut sim = Sim::new(0, Setup::with_lanes(1), false);
    let failing = vec![(0, Act::StartTool), (SECOND, Act::EndTool), (0, Act::EndWithError)];
    sim.script(repaired.turn(FIRST_JOB + 1), failing);
    if let Some((spared, mishap)) = doom {
        sim.doom_commit(spared, mishap);
    }
    let submit = |id| {
        Request::Submit(NewTask { worktree: true, setup: true, check: true, ..NewTask::plain(id) })
    };
    let send = Request::Send { task: undone, now: false, ttl: None, environment: 0, caller: None };
    let land = |task| Request::Land { task, force: false };
    let requests = [
        submit(repaired),
        submit(undone),
        send,
        Request::Undo(undone),
        land(repaired),
        land(undone),
    ];
    for request in requests {
        // A client whose call is cut off looks whether it was stored, and otherwise makes it again.
        let commits = sim.tally().of("lanes.commit");
        while !sim.ask(request.clone()) && sim.tally().of("lanes.commit") == commits {
            sim.run_for(5 * MINUTE)?;
        }
        sim.run_for(10 * MINUTE)?;
    }
    sim.settle()?;

    for task in [repaired, undone] {
        assert!(
            matches!(sim.task(task).landing_stage(), Some(LandingStage::Landed(_))),
            "{doom:?}"
        );
        assert!(sim.task(task).workspace.is_released(), "{doom:?}");
        assert_eq!(sim.prompts(task), 2, "{doom:?}");
    }
    assert_eq!(sim.turn(repaired.turn(2)).kind, TurnKind::Repair, "{doom:?}");
    assert_eq!(sim.task(undone).undos, 1, "{doom:?}");
    assert_eq!(sim.tally().of("land.moved"), 2, "{doom:?}");
    Ok(sim)
}

#[test]
fn a_night_lands_once_whichever_commit_the_scheduler_crashes_at() -> Result<()> {
    let commits = land_a_night(None)?.tally().of("lanes.commit");
    assert!(commits > 60);
    for spared in 0..commits {
        for mishap in [Mishap::CrashBefore, Mishap::CrashAfter, Mishap::Fails] {
            let doom = Some((spared, mishap));
            land_a_night(doom).with_context(|| format!("{doom:?}"))?;
        }
    }
    Ok(())
}

#[test]
fn a_child_is_not_reopened_to_wait_for_what_now_waits_for_its_parent() -> Result<()> {
    let [left, right, early, late] = [1, 2, 3, 4].map(TaskId);
    let task = |id, parent, after| NewTask {
        harness: "pair",
        delegate: true,
        parent,
        after,
        ..NewTask::plain(id)
    };
    let mut sim = Sim::new(0, Setup::with_lanes(2), false);
    let expiring = NewTask { ttl: Some(SECOND), ..task(early, Some(left), Some(right)) };
    let spawns = [(left, SECOND, expiring), (right, MINUTE, task(late, Some(right), Some(left)))];
    for (parent, pause, child) in spawns {
        let rest = [(5 * MINUTE, Act::Say), (0, Act::EndTurn)];
        sim.script(parent.turn(1), [(pause, Act::Spawn(child))].into_iter().chain(rest).collect());
        assert!(sim.ask(Request::Submit(task(parent, None, None))));
    }
    sim.run_for(2 * MINUTE)?;
    assert!(sim.turn(early.turn(1)).is_ended() && sim.turn(late.turn(1)).is_queued());
    let send = Request::Send { task: early, now: false, ttl: None, environment: 0, caller: None };
    assert!(sim.ask(send));
    assert_eq!(sim.tally().of("lanes.refused"), 1);
    sim.settle()?;
    assert!(is_completed(&sim, late.turn(1)));
    Ok(())
}
