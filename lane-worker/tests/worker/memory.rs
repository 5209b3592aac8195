//! A lane's bound on memory, the kernel's kills, and how often the lane is measured.

use lane_worker::machine::{Effect, Input, Kill, Member, Reading, Stop};
use lanes_proto::v1::{Cause, State, ToolStatus};
use lanes_proto::worker::record::Fact;
use lanes_proto::worker::{Assignment, Ended, Launch, Outcome};

use crate::lane::turn;
use crate::machine::{Story, finish, say, tool};

const M: u64 = 1 << 20;
const OUT_OF_MEMORY: Option<(State, Cause)> = Some((State::Failed, Cause::OutOfMemory));
const ANYWHERE: Option<Kill> = Some(Kill::Anywhere { total: 16_000 * M });

fn bound_to(megabytes: u64) -> Story {
    let turn = Assignment { memory: Some(megabytes * M), ..turn(1, "").unwrap() };
    Story::assigned(Launch::default(), turn, true)
}

/// An adapter of 100M, and tools of these sizes, with pids from 2.
fn reading(tools: &[u64]) -> Reading {
    let member = |name: &str, pid, size| Member { pid, name: name.into(), memory: size * M };
    let mut members =
        Vec::from_iter(tools.iter().zip(2..).map(|(&size, pid)| member("cc", pid, size)));
    members.push(member("agent", 1, 100));
    let memory = members.iter().map(|member| member.memory).sum();
    Reading { memory, peak: memory, members, ..Reading::default() }
}

fn measured(tools: &[u64], kill: Option<Kill>) -> Input {
    Input::Measured(Reading { kill, ..reading(tools) })
}

fn exited() -> Input {
    Input::AdapterExited { detail: "The adapter was killed by SIGKILL.".into(), retry: true }
}

fn command_fails(status: i32) -> Input {
    let failed = Outcome::failed(Cause::AgentError, "The command failed.");
    finish(Stop::Failed(Outcome { exit_status: Some(status), ..failed }))
}

impl Story {
    fn end(&self) -> Ended {
        let mut ends =
            self.facts().filter_map(|it| if let Fact::Ended(it) = it { Some(it) } else { None });
        ends.next().unwrap().clone()
    }

    fn noted(&self, words: &str) -> bool {
        self.facts().any(|fact| matches!(fact, Fact::Note(note) if note.contains(words)))
    }

    /// How often the worker wakes in the next minute, while its tools use this share of a core.
    fn wakes(mut self, tools: &[u64], percent: u64) -> usize {
        let (end, mut wakes) = (self.now + 60_000, 0);
        while self.now < end {
            self.now = self.machine.deadline().min(self.machine.reading_deadline().unwrap_or(end));
            if self.machine.needs_reading(self.now, &Input::Tick) {
                let cpu_time = self.now * percent / 100;
                self.apply(Input::Measured(Reading { cpu_time, ..reading(tools) }));
            }
            self.apply(Input::Tick);
            wakes += 1;
        }
        wakes
    }
}

#[test]
fn past_its_bound_a_lane_loses_its_largest_at_once_and_no_answer_saves_the_turn() {
    let within = bound_to(1000).then([say(), measured(&[500, 400], None)]);
    assert!(!within.effects.contains(&Effect::Cancel));
    let story = within.then([measured(&[700, 600, 500], None)]);
    assert!(story.effects.ends_with(&[Effect::Kill(vec![2, 3])]), "{:?}", story.effects);
    let story = story.then([measured(&[], None), finish(Stop::EndTurn), Input::TreeEmpty]);
    assert_eq!((story.ending(), story.end().peak_memory), (OUT_OF_MEMORY, 1900 * M));
    assert!(story.end().outcome.unwrap().detail.contains("\"cc\" (pid 2, last seen with 700M)"));
}

#[test]
fn the_kernel_keeps_the_bound_of_a_scope() {
    let killed = [measured(&[800], None), measured(&[], Some(Kill::AtBound))];
    let story = bound_to(1000).then(killed).then([say(), finish(Stop::EndTurn), Input::TreeEmpty]);
    assert_eq!(story.ending(), OUT_OF_MEMORY);
    assert!(story.end().outcome.unwrap().detail.contains("the largest, \"cc\""));
}

#[test]
fn a_small_process_that_ends_with_the_victim_is_not_named_for_it() {
    let killed = [measured(&[1], None), measured(&[], Some(Kill::InLane))];
    let story = Story::running().then(killed);
    assert!(story.noted("the kernel killed") && !story.noted("\"cc\""));
}

#[test]
fn what_systemd_oomd_kills_is_out_of_memory_and_no_crash() {
    let taken = Input::Measured(Reading { kill: Some(Kill::ByOomd), ..Reading::default() });
    let killed = [measured(&[9000], None), taken, Input::AdapterKilled, exited(), Input::TreeEmpty];
    let story = Story::running().then(killed);
    assert_eq!(story.ending(), OUT_OF_MEMORY);
    let detail = story.end().outcome.unwrap().detail;
    assert!(detail.contains("systemd-oomd") && detail.contains("\"cc\""), "{detail}");
    assert!(!story.noted("kernel"));
}

#[test]
fn a_lane_that_passes_its_bound_between_turns_ends_and_says_why() {
    let story = bound_to(1000).then([say(), finish(Stop::EndTurn), measured(&[2000], None)]);
    assert_eq!(story.ending().unwrap().0, State::Completed);
    assert!(story.noted("between turns") && story.effects.contains(&Effect::CloseStdin));
}

#[test]
fn an_agent_goes_on_without_a_tool_that_the_kernel_killed_and_a_command_does_not() {
    for kill in [ANYWHERE, Some(Kill::InLane)] {
        let killed = || Story::running().then([measured(&[9000], None), measured(&[], kill)]);
        let story = killed().then([say(), finish(Stop::EndTurn)]);
        assert_eq!(story.ending().unwrap().0, State::Completed);
        assert!(story.noted("the kernel killed \"cc\""));

        let story = killed().after(60_000).then([command_fails(2), Input::TreeEmpty]);
        assert_eq!(story.ending(), OUT_OF_MEMORY);
        let story = killed().after(60_000).then([exited(), Input::TreeEmpty]);
        assert_eq!(story.ending().unwrap().1, Cause::AgentCrashed);
    }
}

#[test]
fn a_sigkill_is_put_down_to_memory_only_if_the_kernel_has_just_killed() {
    for death in [vec![Input::AdapterKilled, exited()], vec![command_fails(137)]] {
        let dies = |story: Story| story.then(death.clone()).then([Input::TreeEmpty]).ending();
        let after_a_kill = || Story::running().then([measured(&[], ANYWHERE)]);
        assert_eq!(dies(after_a_kill()), OUT_OF_MEMORY);
        assert_ne!(dies(after_a_kill().after(60_000)), OUT_OF_MEMORY);
        assert_ne!(dies(Story::running()), OUT_OF_MEMORY);
    }
}

#[test]
fn a_kill_elsewhere_is_not_blamed_on_a_small_tool_that_ends_just_then() {
    let story = Story::running().then([measured(&[200], None), measured(&[], ANYWHERE)]);
    let story = story.then([command_fails(1), Input::TreeEmpty]);
    assert_eq!(story.ending().unwrap().1, Cause::AgentError);
    assert!(!story.noted("kernel"));
}

#[test]
fn a_lane_is_measured_faster_near_its_bound_and_only_at_its_pulse_when_idle() {
    let building = || bound_to(8000).then([tool(ToolStatus::Running)]);
    assert!((60..75).contains(&building().wakes(&[1000], 100)));
    assert!(building().wakes(&[7800], 100) > 1000);
    assert!(bound_to(200).wakes(&[], 0) < 20);
    // Four pulses, and one for the `warm` limit.
    assert_eq!(bound_to(200).then([say(), finish(Stop::EndTurn)]).wakes(&[], 0), 5);
}

#[test]
fn a_short_plain_turn_is_not_measured_again() {
    let story = Story::running().then([say()]);
    assert!(story.machine.needs_reading(story.now, &finish(Stop::EndTurn)));
    let story = story.then([measured(&[], None)]);
    assert!(!story.machine.needs_reading(story.now, &finish(Stop::EndTurn)));
    assert_eq!(story.then([finish(Stop::EndTurn)]).end().peak_memory, 100 * M);
}
