//! The checks, in the order that spends the fewest prompts.
//!
//! One at a time, the bystander of a cancel or a kill is a turn that waits in the queue.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use lanes_proto::v1::{Policy, Turn};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::report::Record;
use super::session::{LONG, Session, Step, Stop};
use super::{Check, CheckOutcome, Cost, Finding, Mode, Probe, Scratch, approval};
use lanes_setup::harness::Asking;

pub struct Trial<'a> {
    probe: &'a Probe<'a>,
    mode: Mode,
    scratch: &'a Scratch,
    sessions: &'a [Session<'a>; 4],
    patience: Duration,
    /// The check that a [`Stop`] belongs to.
    current: Check,
    /// Files that appear only if a command outlives its turn.
    forbidden: Vec<PathBuf>,
    record: Record,
}

impl<'a> Trial<'a> {
    pub async fn run(probe: &Probe<'_>, mode: Mode) -> Result<Record> {
        let scratch = Scratch::start(probe, mode).await?;
        let session = |name| Session::new(&scratch, &probe.harness.name, name, Policy::All);
        let sessions = [session("a")?, session("b")?, session("c")?, session("d")?];
        let checks = Check::ALL.into_iter();
        let findings = checks.filter(|&check| mode == Mode::SideBySide || check != Check::Overlap);
        let findings = findings.map(|check| Finding {
            check,
            outcome: CheckOutcome::NotRun,
            detail: String::new(),
            doubtful: false,
        });
        let mut trial = Trial {
            probe,
            mode,
            scratch: &scratch,
            sessions: &sessions,
            patience: probe.patience,
            current: Check::Turn,
            forbidden: Vec::new(),
            record: Record { findings: findings.collect(), ..Record::default() },
        };
        let checked = trial.checks().await;
        trial.note(checked)?;
        let cleaned = trial.cleanup().await;
        trial.note(cleaned)?;
        Ok(Record { prompts: scratch.prompts.get(), ..trial.record })
    }

    fn begin(&mut self, check: Check) {
        self.current = check;
        (self.probe.progress)(&format!("checking that {}", check.claim()));
    }

    fn pass(&mut self) {
        self.set(CheckOutcome::Passed, String::new(), false);
    }

    fn note(&mut self, step: Step) -> Result<()> {
        match step {
            Ok(()) => self.pass(),
            Err(Stop::Failed(detail)) => self.set(CheckOutcome::Failed, detail, false),
            Err(Stop::Doubtful(detail)) => self.set(CheckOutcome::Failed, detail, true),
            Err(Stop::NotRun(detail)) => self.set(CheckOutcome::NotRun, detail, false),
            Err(Stop::Lost(detail)) => {
                self.current = Check::History;
                self.set(CheckOutcome::Failed, detail, false);
            }
            Err(Stop::Error(error)) => return Err(error),
        }
        Ok(())
    }

    fn set(&mut self, outcome: CheckOutcome, detail: String, doubtful: bool) {
        let check = self.current;
        if let Some(finding) = self.record.findings.iter_mut().find(|found| found.check == check) {
            *finding = Finding { check, outcome, detail, doubtful };
        }
    }

    /// Its result is that of the check it ended in.
    async fn checks(&mut self) -> Step {
        let [a, b, c, d] = self.sessions;
        self.alone(a).await?;
        self.pass();

        let together = self.mode == Mode::SideBySide;
        if together {
            self.overlap(&[b], a).await?;
        }
        self.begin(Check::Cancel);
        self.queue(a, b).await?;
        a.interrupt().await?;
        let mut said = self.spares(a, &[b]).await?;
        self.pass();

        let others = if together { vec![b, c, d] } else { vec![b] };
        if together {
            self.overlap(&[a, c, d], b).await?;
        }
        self.begin(Check::Kill);
        self.queue(a, b).await?;
        self.kill(a).await?;
        said.extend(self.spares(a, &others).await?);
        self.pass();

        self.begin(Check::Routing);
        for (session, text, output) in said {
            self.is_own(session, &text, &output, "the output of its command")?;
        }
        self.pass();

        self.begin(Check::History);
        for session in others {
            session.close().await?;
        }
        self.recall([a, b]).await?;
        if !together {
            return Ok(());
        }
        self.pass();

        self.begin(Check::Approval);
        let harness = self.probe.harness;
        let policy =
            if harness.asking() == Asking::Never { Policy::Unspecified } else { Policy::Ask };
        let session = |name| Session::new(self.scratch, &harness.name, name, policy);
        approval::check(self.scratch, [&session("e")?, &session("f")?], self.patience).await
    }

    async fn alone(&mut self, session: &Session<'_>) -> Step {
        self.begin(Check::Turn);
        let start = Instant::now();
        session.hold().await?;
        self.runs(session).await?;
        // A slow model or machine is not a blocked one.
        self.patience = self.patience.max(3 * start.elapsed());
        let lane = self.scratch.lanes().await?.pop();
        self.record.version = lane.map(|lane| lane.agent_version).unwrap_or_default();
        self.measure(1).await?;
        session.release()?;
        session.completes().await?;
        self.measure(0).await
    }

    async fn runs(&self, session: &Session<'_>) -> Step {
        let late = || Stop::NotRun(format!("{} did not run the command in time", session.name));
        session.reaches(LONG).await?.then_some(()).ok_or_else(late)
    }

    /// One at a time, brings `first` into its command and queues `second` behind it.
    async fn queue(&self, first: &Session<'_>, second: &Session<'_>) -> Step {
        if self.mode == Mode::OneAtATime {
            second.close().await?;
            first.hold().await?;
            self.runs(first).await?;
            second.hold().await?;
        }
        Ok(())
    }

    /// Brings them all into their commands. Those that must start an adapter go first, because
    /// agents end a command that waits for minutes.
    async fn overlap(&mut self, cold: &[&Session<'_>], warm: &Session<'_>) -> Step {
        let all = [cold, &[warm]].concat();
        self.current = Check::Overlap;
        self.set(CheckOutcome::NotRun, String::new(), false);
        (self.probe.progress)(&format!("checking that {} sessions progress at once", all.len()));
        for group in [cold, &[warm]] {
            for session in group {
                session.hold().await?;
            }
            for session in group {
                if !session.reaches(self.patience).await? {
                    let (name, seconds) = (session.name, self.patience.as_secs());
                    let what = format!("{name} made no progress beside another for {seconds} s");
                    return Err(Stop::Failed(what));
                }
            }
        }
        self.measure(all.len()).await?;
        if let Some((session, turn)) = ended(&all).await? {
            return Err(session.ended_early(&turn));
        }
        self.pass();
        Ok(())
    }

    async fn kill(&self, session: &Session<'_>) -> Step {
        let lanes = self.scratch.lanes().await?;
        let lane = lanes.iter().find(|lane| lane.task == session.name);
        match lane.filter(|lane| self.scratch.members(lane.id).contains(&lane.pid)) {
            Some(lane) => Ok(kill(Pid::from_raw(lane.pid.cast_signed()), Signal::SIGKILL)?),
            None => Err(Stop::NotRun(format!("{} had no worker to kill", session.name))),
        }
    }

    /// Lets the others finish together once `victim` has ended. Gives for each what it said, and
    /// what its command printed.
    async fn spares(
        &mut self,
        victim: &Session<'_>,
        others: &[&'a Session<'a>],
    ) -> Step<Vec<(&'a Session<'a>, String, String)>> {
        victim.ends().await?;
        // An adapter that cannot reload would keep its place.
        victim.close().await?;
        self.forbidden.push(victim.finished());
        victim.release()?;
        let harmed = |other: &Session| {
            Stop::Failed(format!("the work of {} ended with that of {}", other.name, victim.name))
        };
        if self.mode == Mode::OneAtATime {
            self.runs(others[0]).await?;
        } else if let Some((other, _)) = ended(others).await? {
            return Err(harmed(other));
        }
        others.iter().try_for_each(|other| other.release())?;
        let mut said = Vec::new();
        for &other in others {
            let text = other.completes().await?;
            if !other.finished().exists() {
                return Err(harmed(other));
            }
            said.push((other, text, other.outputs.borrow().last().cloned().unwrap_or_default()));
        }
        Ok(said)
    }

    async fn recall(&self, pair: [&Session<'_>; 2]) -> Step {
        for session in pair {
            let question = "Without using any tool, list every label that I have given you so far.";
            session.prompt(question).await?;
        }
        for session in pair {
            self.is_own(session, &session.completes().await?, &session.label, "its label")?;
        }
        for session in pair {
            session.close().await?;
        }
        Ok(())
    }

    /// The text must hold the session's own word, and no word of any other session.
    fn is_own(&self, session: &Session, text: &str, word: &str, what: &str) -> Step {
        let shows = |other: &&Session| {
            let outputs = other.outputs.borrow();
            outputs.iter().chain([&other.label]).any(|word| text.contains(word))
        };
        let name = session.name;
        match self.sessions.iter().filter(|other| other.name != name).find(shows) {
            Some(other) => Err(Stop::Failed(format!("{name} said what only {} knew", other.name))),
            None if text.contains(word) => Ok(()),
            None => {
                // A model may slip once. It is the harness if the second trial fails too.
                let stop =
                    if self.mode == Mode::SideBySide { Stop::Doubtful } else { Stop::Failed };
                Err(stop(format!("{name} did not give back {what}")))
            }
        }
    }

    async fn cleanup(&mut self) -> Step {
        self.begin(Check::Cleanup);
        let left = self.scratch.shut_down().await?;
        if !left.is_empty() {
            Err(Stop::Failed(format!("processes {left:?} outlived their lanes")))
        } else if self.forbidden.iter().any(|file| file.exists()) {
            Err(Stop::Failed("a command went on after its turn was stopped".into()))
        } else if self.forbidden.is_empty() {
            Err(Stop::NotRun(String::new()))
        } else {
            Ok(())
        }
    }

    async fn measure(&mut self, tasks: usize) -> Step {
        if self.mode == Mode::SideBySide {
            let lanes = self.scratch.lanes().await?;
            let agents = || {
                let all = lanes.iter().flat_map(|lane| self.scratch.members(lane.id));
                all.filter(|&pid| lanes.iter().all(|lane| lane.pid != pid)).collect()
            };
            self.record.costs.push(Cost::measure(tasks, agents).await);
            self.record.costs.sort_by_key(|cost| cost.tasks);
        }
        Ok(())
    }
}

/// The first of them whose turn is over.
async fn ended<'s, 'a>(sessions: &[&'s Session<'a>]) -> Step<Option<(&'s Session<'a>, Turn)>> {
    for &session in sessions {
        let turn = session.turn().await?;
        if turn.state().is_final() {
            return Ok(Some((session, turn)));
        }
    }
    Ok(None)
}
