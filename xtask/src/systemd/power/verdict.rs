//! What must hold after each boot, and once the work has been taken to its end.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::work::{Kind, Work};
use crate::chaos::verdict::report;
use crate::systemd::say;
use crate::systemd::shell::{Shell, state_of};

type Row = (&'static str, Vec<String>);

/// Each prints nothing if all is well.
const REPOSITORY: [&str; 6] = [
    "git fsck --full --strict --no-dangling --no-progress",
    "git status --porcelain | diff - <(echo ' M own'); diff own <(echo draft; echo uncommitted)",
    "git worktree list --porcelain | sed -n '/^prunable/p; /^locked/p'; find .git -name '*.lock'",
    "for tree in ~/.local/state/lanes/worktrees/*/; do test ! -d $tree || find $tree/{.env,files} -empty ! -name 1; done",
    "git reflog --format=%T main | sed '$d' | grep -vxFf /kit/passed | sed 's/^/unchecked: /' || true",
    "cat /kit/complaints",
];
const LEFT_OVER: &str = "ls ~/.local/state/lanes/worktrees; cd project; git worktree list | sed 1d
    git for-each-ref --format='%(refname)' | diff - <(echo refs/heads/main)";
const STORE: &str = "sqlite3 -cmd '.timeout 60000' ~/.local/state/lanes/lanes.db \
    'PRAGMA integrity_check; PRAGMA foreign_key_check' | diff - <(echo ok)";

#[derive(Default)]
pub struct Tally {
    /// The cuts that lost writes which nobody had synced.
    lossy: usize,
    cut_off: BTreeSet<String>,
    landed: BTreeSet<String>,
    /// Tasks that were judged after their end.
    finished: BTreeSet<String>,
}

impl Tally {
    /// It writes the same to both disks, and first to the one that can lose it.
    pub fn start_canary(&self, alice: &mut Shell) -> Result<()> {
        let sing = "while echo >> canary; echo >> /kit/canary; do sleep 1; done";
        alice.ok(&format!("rm -f canary /kit/canary; {sing} &>/dev/null &")).map(drop)
    }

    pub fn judge_boot(&mut self, alice: &mut Shell, works: &[&Work]) -> Result<()> {
        let is_shorter = "test $(cat canary | wc -l) -lt $(wc -l < /kit/canary)";
        self.lossy += usize::from(alice.run(is_shorter)?.0 == 0);
        let rows = self.findings(alice, works)?;
        if rows.iter().all(|(_, cases)| cases.is_empty()) { Ok(()) } else { report(&rows) }
    }

    pub fn judge_end(&mut self, alice: &mut Shell, works: &[&Work]) -> Result<()> {
        // A later cut must not have taken what an earlier one spared.
        self.finished.clear();
        let mut rows = self.findings(alice, works)?;
        rows.push(("worktrees or branches left", Vec::from_iter(complaints(alice, LEFT_OVER)?)));
        let sent = works.iter().flat_map(|work| &work.sent);
        say(format!(
            "{} turns were acknowledged, {} were cut off, and {} tasks landed. {} cuts lost unsynced writes.",
            sent.filter(|sent| sent.acknowledged.is_some()).count(),
            self.cut_off.len(),
            self.landed.len(),
            self.lossy,
        ));
        ensure!(self.lossy > 0, "no cut lost a write, so nothing was shown");
        report(&rows)
    }

    /// Waits until Lanes has done all that it was asked to.
    fn findings(&mut self, alice: &mut Shell, works: &[&Work]) -> Result<Vec<Row>> {
        let [mut lost, mut twice, mut untrue, mut repository, mut snapshots] =
            [(); 5].map(|()| Vec::new());
        let (mut store, mut open) = (Vec::new(), Vec::new());
        for work in works.iter().filter(|work| !self.finished.contains(&work.name)) {
            let task = work.settled(alice).with_context(|| work.name.clone())?;
            open.push((work, task.unwrap_or_default()));
        }
        let (_, prompts) = alice.run(r#"grep -as '"event":"prompt"' /kit/agent/ledger.jsonl"#)?;
        for (work, task) in open {
            for sent in &work.sent {
                let (tag, turn) = (&sent.tag, sent.turn_in(&task));
                let deliveries = prompts.matches(tag).count();
                let seq = turn.and_then(|turn| turn["seq"].as_u64());
                lost.extend(sent.acknowledged.filter(|it| seq != Some(*it)).map(|_| tag.clone()));
                twice.extend((deliveries > 1).then(|| tag.clone()));
                match (turn.map(state_of).as_deref(), deliveries) {
                    (None, 0) | (Some("completed"), 1..) => {}
                    (Some("interrupted (lane_lost)"), _) => _ = self.cut_off.insert(tag.clone()),
                    (state, _) => untrue.push(format!("{tag} {state:?}, sent {deliveries} times")),
                }
            }
            if task["landing"]["state"] == "landed" {
                self.landed.insert(work.name.clone());
            }
            if !task.is_null() {
                store.extend(complaints(alice, &format!("lanes log {} >/dev/null", work.name))?);
            }
            if work.kind == Kind::Change {
                snapshots.extend(complaints(alice, &diffs(&work.name, &task))?);
            }
            self.finished.extend(work.doing().is_none().then(|| work.name.clone()));
        }
        for script in REPOSITORY {
            repository.extend(complaints(alice, &format!("cd project; {script}"))?);
        }
        repository.extend(wrong_files(alice, &self.landed)?);
        store.extend(complaints(alice, STORE)?);
        Ok(vec![
            ("acknowledged turns lost", lost),
            ("prompts delivered twice", twice),
            ("untrue outcomes", untrue),
            ("faults in the repository", repository),
            ("faults in the snapshots", snapshots),
            ("faults in the store", store),
        ])
    }
}

/// Reads the diff of each turn that completed, and the whole one of a task that has landed.
fn diffs(name: &str, task: &Value) -> String {
    let turns = task["turns"].as_array().into_iter().flatten();
    let completed = turns.filter(|turn| turn["state"] == "completed");
    let each =
        completed.map(|turn| format!("lanes diff {name} --turn {} &>/dev/null\n", turn["seq"]));
    let whole = format!("lanes diff {name} 2>/dev/null | grep -cx +{name} | diff - <(echo 2)");
    each.collect::<String>() + if task["landing"]["state"] == "landed" { &whole } else { "true" }
}

/// The target must hold each landed task's two files and its agent's commit, and the rest as it was.
fn wrong_files(alice: &mut Shell, landed: &BTreeSet<String>) -> Result<Vec<String>> {
    let mut expected = BTreeSet::from_iter((1..=40).map(|it| format!("main:files/{it}:file {it}")));
    for name in landed {
        expected.extend(["edited", "committed"].map(|end| format!("main:{name}.{end}:{name}")));
    }
    let (_, found) = alice.run("git -C project grep '' main -- files 't*'")?;
    let found = BTreeSet::from_iter(found.lines().map(String::from));
    let missing = expected.difference(&found).map(|line| format!("missing: {line}"));
    let mut wrong = Vec::from_iter(missing);
    wrong.extend(found.difference(&expected).map(|line| format!("stray: {line}")));
    let (_, commits) =
        alice.run("git -C project log --format=%s main | grep -x 't[0-9-]*' | wc -l")?;
    wrong.extend(
        (commits != landed.len().to_string()).then(|| format!("{commits} agents' commits")),
    );
    Ok(wrong)
}

fn complaints(alice: &mut Shell, script: &str) -> Result<Option<String>> {
    let (code, said) = alice.run(script)?;
    Ok((code != 0 || !said.is_empty()).then(|| format!("`{script}` exited with {code}: {said}")))
}
