//! From format 2 on, a sample also has a night's work in git: the state folder with its repository
//! and its agent's sessions. All three hold absolute paths, so they are unpacked where they were made.

use std::fs::{self, File};

use lanes_server::FORMAT;
use lanes_tests::home::{Home, Setup};
use serde_json::{Value, json};

use super::{account_of, holds, sample};

const TASKS: [&str; 7] = ["landed", "repaired", "broken", "fork", "here", "talk", "spender"];
const PROJECT: &str = "
worktree = true
copy = ['.env']
setup = 'mkdir -p deps'
check = '! grep -H bug *.txt'
";

/// With the lock that keeps another run of the tests out of it.
fn the_home() -> (File, Home) {
    let lock = File::open("/tmp").unwrap();
    lock.lock().unwrap();
    let _ = fs::remove_dir_all("/tmp/lanes-night");
    let harness_config = "reports = ['cost', 'tokens']".into();
    let home = Home::with(Setup { name: Some("night"), harness_config, ..Setup::default() });
    home.agent_flags(&["--on-prose", "sh 'sed -i s/bug/mended/ b.txt'; say Ok"]);
    (lock, home)
}

fn account(home: &Home) -> Value {
    let diff = |task| home.json(&["diff", task]);
    json!({
        "tasks": TASKS.map(|task| account_of(home, task)),
        "diffs": TASKS.map(diff),
        "usage": home.json(&["usage"]),
    })
}

#[test]
fn a_night_of_every_released_format_opens_whole_and_can_be_finished() {
    for format in 2..=FORMAT {
        let (_lock, mut home) = the_home();
        home.env.insert("SAMPLE".into(), sample(format).into());
        home.sh(r#"PATH=/usr/bin:/bin tar --no-same-owner -xzf "$SAMPLE/night.tar.gz" -C .."#);
        home.env.clear();
        let expected = fs::read(sample(format).join("night.json")).unwrap();
        holds(&account(&home), &serde_json::from_slice(&expected).unwrap(), "");

        home.ok(&["undo", "here"]);
        assert_eq!(home.sh("cat notes.md"), "second");
        home.ok(&["land", "repaired"]);
        assert_eq!(home.sh("git show main:a.txt main:b.txt"), "landed\nmended");
        home.run(&["land", "broken"]).exits(8);
        home.run(&["rm", "fork"]).exits(1).says("uncommitted work");
        assert!(home.ok(&["send", "-q", "talk", "print history"]).contains("question colour"));
        home.run(&["send", "spender", "call; call; call; hang"]).exits(1).says("budget");
        home.sh("git fsck --strict");
    }
}

#[test]
#[ignore = "run it once for a new format"]
fn write_the_sample_of_a_night() {
    let (_lock, mut home) = the_home();
    fs::write(home.project.join(".lanes.toml"), PROJECT).unwrap();
    home.sh("printf '.env\\ndeps/\\n' >.gitignore; echo KEY=1 >.env; echo a >a.txt; echo b >b.txt");
    home.init_git();
    home.sh("rm -r .git/hooks .git/description .git/info/exclude");
    home.ok(&["trust"]);
    let does = |command: &str| format!("sh '{command}'; say Done");
    home.ok(&["run", "-n", "landed", &does("echo landed >a.txt")]);
    home.ok(&["run", "-n", "repaired", &does("echo bug >b.txt")]);
    home.run(&["run", "-n", "broken", "--repairs", "0", &does("echo bug >c.txt")]).exits(8);
    home.ok(&["fork", "repaired", "-n", "fork", &does("echo other >d.txt")]);
    home.ok(&["land", "landed"]);
    let in_place = ["run", "--no-worktree", "--no-check", "-n"];
    home.ok(&[&in_place[..], &["here", &does("echo first >notes.md")]].concat());
    home.ok(&["send", "here", &does("echo second >notes.md")]);
    home.ok(&["undo", "here"]);
    home.ok(&[&in_place[..], &["talk", "-d", "question colour; note asked; heed"]].concat());
    home.until_approval("talk");
    home.ok(&["answer", "talk", "blue"]);
    home.until_noted("asked");
    home.ok(&["steer", "talk", "Turn left"]);
    home.ok(&["wait", "talk"]);
    home.ok(&[&in_place[..], &["spender", "--max-cost", "1", "call; call; say Spent"]].concat());
    home.ok(&["shutdown"]);
    let account = account(&home);
    home.ok(&["shutdown"]);

    let folder = sample(FORMAT);
    fs::create_dir_all(&folder).unwrap();
    let mut file = File::create_new(folder.join("night.json")).expect("no sample yet");
    std::io::Write::write_all(&mut file, format!("{account:#}\n").as_bytes()).unwrap();
    home.env.insert("SAMPLE".into(), folder.into());
    home.sh(r#"PATH=/usr/bin:/bin tar -czf "$SAMPLE/night.tar.gz" -C .. --numeric-owner \
        --exclude=config.toml --exclude=lanes.log --exclude=lanes.lock state project agent"#);
}
