//! Seeded agents that loop and agents that work, on the wire, through the session and the machine.

use fastrand::Rng;
use lane_worker::machine::{Effect, Input};
use lanes_proto::v1::{Cause, State};
use serde_json::{Value, json};

use crate::machine::Story;
use crate::session::Agent;

const SEEDS: u64 = 24;

struct Run {
    random: Rng,
    agent: Agent,
    story: Story,
    reuses_ids: bool,
    marks_messages: bool,
    requests: u32,
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        Self {
            reuses_ids: random.bool(),
            marks_messages: random.bool(),
            random,
            agent: Agent::prompted(),
            story: Story::running(),
            requests: 0,
        }
    }

    fn send(&mut self, after: u64, kind: &str, update: Value) {
        self.story.now += after;
        for event in self.agent.update(kind, update) {
            self.story.apply(Input::Agent(event));
        }
    }

    /// The model takes a while over each request.
    fn request(&mut self) {
        self.requests += 1;
        self.story.now += self.random.u64(60..5000);
    }

    fn say(&mut self, after: u64, text: &str) {
        let id = self.marks_messages.then(|| self.requests.to_string());
        self.send(
            after,
            "agent_message_chunk",
            json!({"messageId": id, "content": {"text": text}}),
        );
    }

    fn call(&mut self, mut call: Value, output: &str, takes: u64) {
        self.request();
        if self.random.bool() {
            let remark = format!("Attempt {}. ", self.random.u32(..));
            self.say(0, &remark);
        }
        let id = if self.reuses_ids { 0 } else { self.requests }.to_string();
        call["toolCallId"] = id.clone().into();
        self.send(0, "tool_call", call);
        // The same result may come in other pieces each time.
        let head = &output[..self.random.usize(..=output.len())];
        self.send(0, "tool_call_update", json!({"toolCallId": id, "rawOutput": head}));
        let end = json!({"toolCallId": id, "status": "completed", "rawOutput": output});
        self.send(takes, "tool_call_update", end);
    }

    fn command(&mut self, command: &str, output: &str) {
        let takes = self.random.u64(..400);
        self.call(json!({"title": "Run", "rawInput": {"command": command}}), output, takes);
    }

    fn is_stopped(&self) -> bool {
        self.story.did(Effect::Cancel)
    }

    /// After some honest work, plays `step` until the turn is stopped as a loop.
    fn assert_caught(mut self, seed: u64, mut step: impl FnMut(&mut Self, u32)) {
        for n in 0..self.random.u32(..30) {
            self.command(&format!("cat {n}"), "text");
        }
        let start = self.requests;
        while !self.is_stopped() {
            let made = self.requests - start;
            assert!(made < 30, "seed {seed} loops on");
            step(&mut self, made);
        }
        let ending = self.story.after(60_000).then([Input::TreeEmpty]).ending();
        assert_eq!(ending, Some((State::Failed, Cause::Looping)), "seed {seed}");
    }
}

#[test]
fn a_short_cycle_of_calls_is_caught_within_thirty_requests() {
    for seed in 0..SEEDS {
        let length = 1 + seed as u32 % 8;
        Run::new(seed)
            .assert_caught(seed, |run, n| run.command(&format!("try {}", n % length), "no"));
    }
}

#[test]
fn the_same_text_is_caught_within_thirty_requests_however_it_is_streamed() {
    let shapes: [&[&str]; 3] =
        [&["Half an answer"], &["I will ", "try again"], &["I", " will", " try", " ag", "ain"]];
    for seed in 0..SEEDS {
        Run::new(seed).assert_caught(seed, |run, _| {
            run.request();
            shapes[seed as usize % 3].iter().for_each(|piece| run.say(5, piece));
        });
    }
}

fn assert_never_caught(step: impl Fn(&mut Run, u32)) {
    for seed in 0..SEEDS {
        let mut run = Run::new(seed);
        (0..50).for_each(|n| step(&mut run, n));
        assert!(!run.is_stopped(), "seed {seed}");
    }
}

#[test]
fn slow_polling_is_never_caught() {
    assert_never_caught(|run, _| {
        let takes = run.random.u64(1000..60_000);
        run.call(json!({"title": "sleep, then check"}), "pending", takes);
    });
    assert_never_caught(|run, _| {
        run.call(json!({"title": "sleep 2"}), "", 2000);
        run.command("check", "pending");
    });
    assert_never_caught(|run, _| {
        run.story.now += run.random.u64(10_000..60_000);
        run.command("check", "pending");
    });
    assert_never_caught(|run, _| {
        run.request();
        run.say(30_000, "Still waiting for the build.");
    });
}

#[test]
fn long_work_is_never_caught() {
    assert_never_caught(|run, n| run.command("next", &format!("{n} done")));
    assert_never_caught(|run, n| run.command(&format!("touch {n}"), ""));
    assert_never_caught(|run, n| {
        let input = json!({"command": "git status", "cwd": format!("/{n}")});
        run.call(json!({"title": "Run", "rawInput": input}), "clean", 0);
    });
    assert_never_caught(|run, n| {
        run.request();
        run.say(0, "On to the next file.");
        run.command(&format!("cat {n}"), "text");
    });
}

#[test]
fn a_command_rerun_between_edits_is_never_caught() {
    assert_never_caught(|run, n| {
        let diff = json!([{"type": "diff", "path": "/f", "newText": n.to_string()}]);
        let content = if run.marks_messages { diff } else { Value::Null };
        run.call(json!({"title": "Edit", "kind": "edit", "content": content}), "", 0);
        for _ in 0..run.random.u32(1..4) {
            run.command("cargo test", "1 failed");
        }
    });
}

#[test]
fn one_answer_with_many_equal_rows_is_never_caught() {
    assert_never_caught(|run, _| {
        for token in ["|", " not", " tested", " |", "\n"] {
            let pause = run.random.u64(..120);
            run.say(pause, token);
        }
    });
}

#[test]
fn one_answer_that_streams_whole_rows_evenly_is_never_caught() {
    assert_never_caught(|run, _| run.say(5, "| not tested |\n"));
}

#[test]
fn one_marked_message_is_never_caught_at_any_pace() {
    assert_never_caught(|run, _| {
        run.marks_messages = true;
        run.say(200, "| not tested |\n");
    });
}

#[test]
fn the_same_thought_is_caught_though_the_agent_marks_its_messages() {
    for seed in 0..SEEDS {
        Run::new(seed).assert_caught(seed, |run, _| {
            run.request();
            run.send(0, "agent_thought_chunk", json!({"content": {"text": "Let me see."}}));
        });
    }
}
