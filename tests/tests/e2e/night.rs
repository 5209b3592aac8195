//! The night of `docs/guide.md`: eight changes to a Node.js project on three lanes, made by real
//! harnesses with the scripted model, and the three commands of the morning.

use std::fs;

use lanes_tests::real::Harness::{self, Claude, Codex, Pi};
use lanes_tests::real::{Permissions, Rig};
use serde_json::Value;

/// Its tests fail without the ignored `.env` and `node_modules`.
const PROJECT: [(&str, &str); 9] = [
    (".gitignore", ".env\nnode_modules/\n"),
    (".env", "SALT=pepper\n"),
    (
        ".lanes.toml",
        "worktree = true\ncopy = ['.env']\nsetup = 'cp -r vendor node_modules'\n\
         check = 'node --env-file=.env --test --test-concurrency=1 test/*.js'\n",
    ),
    ("README.md", "# Fetch\n"),
    ("vendor/salted/index.js", "module.exports = (text) => process.env.SALT.concat(text);\n"),
    (
        "hash.js",
        "const { hash } = require('crypto');\n\
         module.exports = (text) => hash('md5', require('salted')(text));\n",
    ),
    ("config.js", "module.exports = { port: 80, timeout: 5 };\n"),
    ("retry.js", "exports.attempts = 1;\n"),
    (
        "test/all.js",
        "const { test } = require('node:test');\nconst { equal, ok } = require('node:assert');\n\
         test('digest', () => equal(require('../hash')('a').length, 32));\n\
         test('config', () => ok(require('../config').port));\n\
         test('attempts are odd', () => equal(require('../retry').attempts % 2, 1));\n",
    ),
];

/// Each task's name and harness, and what its agent does.
const NIGHT: [(&str, Harness, &str); 8] = [
    ("sha", Claude, "sed -i s/md5/sha256/ hash.js && sed -i s/32/64/ test/all.js"),
    ("docs", Pi, "echo Fetches things. >> README.md && git commit -qam Explain"),
    ("retry", Pi, "echo 'exports.attempts = 2;' > retry.js"),
    ("cache", Pi, "echo 'throw Error(`no cache yet`);' > test/cache.js"),
    ("port", Pi, "sed -i s/80/8080/ config.js"),
    ("timeout", Codex, "sed -i s/5/30/ config.js"),
    ("logging", Pi, "echo 'exports.log = console.error;' > log.js"),
    ("licence", Codex, "echo MIT > LICENSE"),
];

const BOTH_SETTINGS: &str = "module.exports = { port: 8080, timeout: 30 };";

fn does(command: &str) -> String {
    format!("sh {}; say Everything works.", shlex::try_quote(command).unwrap())
}

/// What the model does about a repair prompt or a comment, from what that tells it.
fn repair(prompt: &str) -> Option<String> {
    Some(does(&match prompt {
        _ if prompt.contains("test/cache.js:1\n> throw Error(`no cache yet`);\nTake it out") => {
            "echo // Later. > test/cache.js".into()
        }
        _ if prompt.contains("no cache yet") => "echo // Tried again. >> test/cache.js".into(),
        _ if prompt.contains("0 == 1") => "echo 'exports.attempts = 3;' > retry.js".into(),
        _ if prompt.contains("config.js") => format!("echo '{BOTH_SETTINGS}' > config.js"),
        _ => return None,
    }))
}

pub fn evening() -> Rig {
    let rig = Rig::beside(Pi, &[Claude, Codex], Permissions::Default);
    rig.write_config("lanes = 3");
    rig.model.on_prose(|request| repair(request.prompt()));
    for (name, content) in PROJECT {
        fs::create_dir_all(rig.file(name).with_file_name("")).unwrap();
        fs::write(rig.file(name), content).unwrap();
    }
    rig.init_git();
    rig.ok(&["trust"]);
    for (name, harness, command) in NIGHT {
        let prompt = format!("Do {name}\nscript: {}", does(command));
        rig.ok(&["run", "-d", "-n", name, "-a", harness.name(), "--approve", "all", &prompt]);
    }
    rig.ok(&["send", "-d", "logging", &format!("script: {}", does("rm log.js README.md"))]);
    rig
}

#[test]
fn eight_prompts_reach_main_in_three_commands() {
    let rig = evening();
    let names = NIGHT.map(|(name, ..)| name);
    rig.run(&[&["wait"], &names[..]].concat()).exits(8);

    let listed = rig.json(&["ls", "--here", "--since", "12h"]);
    let listed = listed.as_array().unwrap();
    let task = |name: &str| -> &Value { listed.iter().find(|task| task["name"] == name).unwrap() };
    for name in names {
        let expected = match name {
            "retry" => ("passed", 1),
            "cache" => ("failed", 2),
            _ => ("passed", 0),
        };
        let check = &task(name)["check"];
        let found = (check["state"].as_str().unwrap(), check["repairs_used"].as_u64().unwrap());
        assert_eq!(found, expected, "{}", rig.ok(&["log", name]));
    }
    assert_eq!([&listed[0]["name"], &listed[0]["attention"]], ["cache", "check_failed"]);

    rig.ok(&["undo", "logging"]);
    let good: Vec<_> = names.into_iter().filter(|&name| name != "cache").collect();
    rig.run(&[&["land"], &good[..]].concat()).exits(0).says("timeout: turn 2 starts: Repair");

    let subjects = rig.sh("git log --reverse --format=%s main");
    assert_eq!(subjects.lines().count(), 1 + good.len(), "{subjects}");
    let changed = rig.sh("git diff --name-only main~7 main | xargs");
    assert_eq!(changed, "LICENSE README.md config.js hash.js log.js retry.js test/all.js");
    let contents = rig.sh("cat README.md config.js retry.js");
    assert_eq!(
        contents,
        format!("# Fetch\nFetches things.\n{BOTH_SETTINGS}\nexports.attempts = 3;")
    );
    assert_eq!(
        rig.sh("git status --short; git branch --format='%(refname:short)'"),
        "lanes/cache\nmain"
    );
    rig.sh(
        "grep -q sha256 hash.js; cp -r vendor node_modules; node --env-file=.env --test test/*.js",
    );
}
