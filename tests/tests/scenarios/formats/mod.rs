//! A state folder of each released format opens whole. Those in `tests/formats` never change.

#[cfg(target_os = "linux")]
mod night;

use std::fs;
use std::path::{Path, PathBuf};

use lanes_server::FORMAT;
use lanes_tests::home::{Home, Running, Setup, Signal};
use serde_json::{Value, json};

fn sample(format: i64) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("formats/{format}"))
}

fn copy(home: &Home, from: &Path, to: &Path) {
    Running::start(home.program("cp").arg("-R").arg(from.join(".")).arg(to)).finish().exits(0);
}

fn account_of(home: &Home, task: &str) -> Value {
    let log = home.ok(&["log", "--json", task]);
    let log: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    json!({"show": home.show(task), "result": home.run(&["result", "--json", task]).json(), "log": log})
}

/// All that Lanes says of the tasks that had settled.
fn account(home: &Home) -> Value {
    let tasks = ["edit", "failed", "parent", "child", "build"].map(|task| account_of(home, task));
    json!({"tasks": tasks, "verdict": home.json(&["harness", "ls", "scripted"])[0]["verdict"]})
}

/// A later release may say more, and may word its own advice differently.
#[track_caller]
fn holds(now: &Value, then: &Value, path: &str) {
    match then {
        _ if path.ends_with("/message") || path.ends_with("/waiting_detail") => {}
        // Format 1 gave 0 for a figure that it did not know.
        _ if path.contains("/usage/") && then.as_f64() == Some(0.0) && now.is_null() => {}
        Value::Object(fields) => {
            fields.iter().for_each(|(key, then)| holds(&now[key], then, &format!("{path}/{key}")))
        }
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{path}");
            items
                .iter()
                .enumerate()
                .for_each(|(at, then)| holds(&now[at], then, &format!("{path}/{at}")));
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

#[test]
fn every_released_format_opens_whole() {
    for format in 1..=FORMAT {
        let home = Home::new();
        copy(&home, &sample(format).join("state"), &home.paths.state);
        // Asked of the store, since presence forgets an agent that has long been silent.
        home.ok(&["status"]);
        let database = rusqlite::Connection::open(home.paths.database()).unwrap();
        let guest = database.query_row("SELECT doc ->> 'agent' FROM guests", (), |row| row.get(0));
        assert_eq!(guest, Ok("visitor".to_owned()));
        let expected = fs::read(sample(format).join("account.json")).unwrap();
        holds(&account(&home), &serde_json::from_slice(&expected).unwrap(), "");
        let found = &home.json(&["ls", "--grep", "done ✓"])[0];
        assert_eq!(json!([found["name"], found["last_words"]]), json!(["edit", "Done ✓"]));

        // What was unfinished goes on: a journal not yet read, a queue with its environment, a session.
        assert_eq!(home.outcomes("unseen"), ["completed"]);
        assert_eq!(home.outcomes("asking"), ["interrupted/lane_lost"]);
        assert_eq!(
            (home.outcomes("queued"), home.ok(&["result", "queued"])),
            (vec!["completed".into()], "kept".into())
        );
        home.ok(&["resume", "build"]);
        home.ok(&["wait", "build"]);
        assert_eq!(home.ok(&["result", "build"]), "/usr");
    }
}

/// Format 1 kept its baselines in the person's repository. The sample's bundle holds them, and under
/// `refs/files` what was in the two checkouts.
#[test]
fn a_baseline_and_a_worktree_of_format_1_open_whole_with_the_same_diffs() {
    let mut home = Home::new();
    let sample = sample(1).join("checkouts");
    let root = home.root().to_str().unwrap().to_owned();
    let read = |name: &str| {
        fs::read_to_string(sample.join(name)).unwrap().replace("/tmp/lanes-sample", &root)
    };
    let database = rusqlite::Connection::open(home.paths.database()).unwrap();
    database.execute_batch(&read("lanes.sql")).unwrap();
    drop(database);
    home.env.insert("SAMPLE".into(), sample.clone().into());
    home.sh(r#"cp -R "$SAMPLE/tasks" ../state
        for session in ../state/tasks/*/shell-*; do
            folder=$(sed "s|/tmp/lanes-sample|${PWD%/*}|" $session); printf %s "$folder" > $session
        done
        git init -q -b main
        sed '1,/^$/d' "$SAMPLE/repository.bundle" | git unpack-objects -q
        git bundle list-heads "$SAMPLE/repository.bundle" | while read id ref; do git update-ref $ref $id; done
        git worktree add -q ../state/worktrees/branch lanes/branch
        restore() { git read-tree --reset -u refs/files/$1; git reset -q; git update-ref -d refs/files/$1; }
        restore project; cd ../state/worktrees/branch; restore branch"#);
    let has_secret = || {
        let objects = home.sh("git cat-file --batch --batch-all-objects");
        objects.contains("KEY=first")
    };
    assert!(has_secret());

    let tasks = ["branch", "edit"];
    let accounts = json!(tasks.map(|task| account_of(&home, task)));
    holds(&accounts, &serde_json::from_str(&read("account.json")).unwrap(), "");
    let diffs_are_the_same = || {
        for task in tasks {
            assert_eq!(home.run(&["diff", task]).exits(0).stdout, read(&format!("{task}.patch")));
        }
    };
    diffs_are_the_same();
    home.until("the baselines to leave the repository", || {
        home.sh("git for-each-ref refs/lanes").is_empty()
    });
    home.sh("git fsck; git gc -q --prune=now");
    assert!(!has_secret());
    diffs_are_the_same();

    assert_eq!(home.ok(&["send", "-q", "branch", "cat new.txt"]), "new");
    home.run(&["rm", "branch"]).exits(1).says("uncommitted work");
    home.ok(&["rm", "--force", "branch"]);
    assert_eq!(
        home.sh("git branch --format='%(refname)'; ls ../state/worktrees"),
        "refs/heads/main"
    );
}

#[tokio::test]
#[ignore = "run it once for a new format"]
async fn write_the_sample_of_this_format() {
    let mut home = Home::with(Setup { lanes: Some(2), ..Setup::default() });
    home.project = "/".into();
    home.env.extend([("PATH".into(), "/usr/bin:/bin".into()), ("SAMPLE".into(), "kept".into())]);
    let edit = "think Hm; plan completed=Edit; ask e kind=edit path=/a old=x new=y; tool-end e; usage 1 2; say 'Done ✓'";
    home.start("edit", edit);
    home.ok(&["approve", "edit", &home.until_approval("edit")]);
    home.ok(&["wait", "edit"]);
    home.run(&[
        "run",
        "-n",
        "failed",
        "--after",
        "edit",
        "--timeout",
        "idle=1h",
        "stderr why; error broken",
    ])
    .exits(1);
    let spawn = r#"sh 'lanes run -n child "sh \"lanes report halfway\"; say whole"'"#;
    home.ok(&["run", "-n", "parent", "--delegate", spawn]);
    home.ok(&["wait", "parent"]);
    home.ok(&["run", "-n", "build", "-a", "shell", "cd /usr"]);
    home.queue(
        "build",
        &format!("until [ -e {}/fail ]; do sleep 0.1; done; false", home.agent.path().display()),
    );
    home.queue("build", "pwd");
    home.open_gate("fail");
    home.run(&["wait", "build"]).exits(1);
    home.ok(&["checkin", "-a", "visitor"]);
    let verdict = lanes_proto::v1::Verdict::VerifiedSerial.into();
    let verdict = lanes_proto::v1::RecordVerdictRequest {
        harness: "scripted".into(),
        verdict,
        version: "1".into(),
        limit: 1,
    };
    home.client().await.record_verdict(verdict).await.unwrap();
    home.ok(&["shutdown"]);
    let account = account(&home);

    home.start("asking", "ask x");
    home.until_approval("asking");
    home.start("unseen", "note unseen; gate go; say done");
    home.until_noted("unseen");
    home.ok(&["run", "-d", "-n", "queued", "-a", "shell", "echo $SAMPLE"]);
    let journal = home.paths.lanes().join(format!("{}/journal", home.show("unseen")["lane"]));
    let scheduler = home.scheduler_pid();
    home.signal(scheduler, Signal::SIGTERM);
    home.until("the scheduler to exit", || !home.is_alive(scheduler));
    home.open_gate("go");
    home.until("the end in the journal", || {
        format!("{:?}", lane_shared::journal::read(&journal, 0).unwrap().records).contains("Ended")
    });
    home.processes().iter().for_each(|process| _ = home.signal(process.pid, Signal::SIGKILL));

    let folder = sample(FORMAT);
    fs::create_dir_all(&folder).unwrap();
    fs::create_dir(folder.join("state")).expect("a format with no sample yet");
    home.sh_in(
        &home.paths.state,
        "rm -f config.toml lanes.log lanes.lock lanes/*/sock lanes/*/log lanes/*/lock",
    );
    copy(&home, &home.paths.state, &folder.join("state"));
    fs::write(folder.join("account.json"), format!("{account:#}\n")).unwrap();
}
