//! Finding tasks: the filters of `ls`, last words, and the index behind them.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use lanes_proto::v1::{ListTasksRequest, TaskFilter, WatchRequest};
use lanes_tests::home::{Home, Running};
use serde_json::Value;

use crate::children::{cli, delegate, said, spawn};
use crate::surroundings::files_with;

/// The sorted names that `ls` gives in a folder.
#[track_caller]
fn found_in(home: &Home, folder: impl AsRef<Path>, flags: &[&str]) -> String {
    let mut ls = home.command(&[&["ls", "--json"], flags].concat());
    let tasks = Running::start(ls.current_dir(home.project.join(folder))).finish().exits(0).json();
    let mut names: Vec<_> =
        tasks.as_array().unwrap().iter().flat_map(|it| it["name"].as_str()).collect();
    names.sort_unstable();
    names.join(" ")
}

#[track_caller]
fn found(home: &Home, flags: &[&str]) -> String {
    found_in(home, "", flags)
}

#[track_caller]
fn grep(home: &Home, words: &str) -> String {
    found(home, &[&format!("--grep={words}")])
}

#[track_caller]
fn shell(home: &Home, name: &str, flags: &[&str], command: &str) {
    home.ok(&[&["run", "-a", "shell", "-n", name], flags, &[command]].concat());
}

/// Runs a task whose message is the text, and whose prompt is not.
fn says(home: &Home, name: &str, text: &str) {
    fs::write(home.project.join("said"), text).unwrap();
    shell(home, name, &[], "cat said");
}

#[test]
fn grep_finds_text_as_it_is_typed_in_any_script() {
    let home = Home::new();
    says(&home, "code", "Moved HttpClient to SHA-256; foo_bar() -> C++ \"NEAR\" 100% --force");
    says(&home, "world", "Crème BRÛLÉE, Straße, ПРИВЕТ, 暗号化を修正しました, 한국어 🎉");
    says(&home, "decoy", "sha 256 foo bar C# force 1000 号暗");
    for words in ["sha-256", "foo_bar", "client", "c++", "->", "\"near\"", "100%", "--force", "()"]
    {
        assert_eq!(grep(&home, words), "code", "{words}");
    }
    for words in ["creme brulee", "STRASSE", "привет", "暗号", "修正しました", "修", "국어", "🎉"]
    {
        assert_eq!(grep(&home, words), "world", "{words}");
    }
    for words in ["sha OR creme", "NOT", "foo*", "\"", "'; DROP TABLE texts", "f_o", "terms:foo"] {
        assert_eq!(grep(&home, words), if words == "\"" { "code" } else { "" }, "{words}");
    }
    assert_eq!(found(&home, &["--grep", "256", "SHA", "--here"]), "code decoy");
    home.run(&["ls", "--grep", " "]).exits(2).says("a word");
}

#[test]
fn grep_covers_every_turn_and_prompts_that_still_wait() {
    let home = Home::new();
    home.ok(&["run", "-n", "a", "say alpha; think '\\x74hought'"]);
    assert_eq!(grep(&home, "alpha"), "a");
    home.queue("a", "gate go; say '\\x62ravo'");
    home.queue("a", "say charlie");
    assert_eq!([grep(&home, "alpha charlie"), grep(&home, "bravo")], ["a", ""]);
    home.open_gate("go");
    home.ok(&["wait", "a"]);
    assert_eq!([grep(&home, "bravo alpha"), grep(&home, "thought")], ["a", ""]);
}

#[test]
fn both_ends_of_a_flood_are_searched() {
    let home = Home::new();
    says(&home, "long", &format!("opening {}closing", "filler ".repeat(100_000)));
    assert_eq!(grep(&home, "opening closing"), "long");
    assert!(fs::metadata(home.paths.search_index()).unwrap().len() < 400_000);
}

#[test]
fn here_is_the_repository_with_its_worktrees_or_else_the_folder() {
    let home = Home::new();
    home.sh("mkdir -p ../plain/below ../plain-too src; touch src/lib.rs");
    home.init_git();
    shell(&home, "sub", &["-C", "src"], "true");
    shell(&home, "tree", &["--worktree"], "true");
    shell(&home, "below", &["-C", "../plain/below"], "true");
    shell(&home, "beside", &["-C", "../plain-too"], "true");
    for folder in ["", "src", &home.ok(&["path", "tree"])] {
        assert_eq!(found_in(&home, folder, &["--here"]), "sub tree", "in {folder}");
    }
    assert_eq!(found_in(&home, "../plain", &["--here"]), "below");
    assert_eq!(found_in(&home, "../plain", &["--here", "--grep", "true"]), "below");
    assert_eq!(found_in(&home, "..", &["--here"]), "below beside sub tree");
}

#[test]
fn touched_takes_a_path_as_typed_and_finds_it_in_every_worktree() {
    let home = Home::new();
    home.sh("mkdir src; touch src/old.rs; ln -s project ../link");
    home.init_git();
    shell(&home, "tree", &["--worktree"], "mkdir src/new; echo x > 'src/new/é a.rs'");
    shell(&home, "local", &["-C", "src"], "rm old.rs; echo x > ../src.md");
    let in_tree = home.ok(&["path", "tree"]) + "/src/old.rs";
    let absolute = home.project.join("src/new").display().to_string();
    for (folder, path, tasks) in [
        ("", "src/new/é a.rs", "tree"),
        ("src", "./new/", "tree"),
        ("..", &absolute, "tree"),
        ("src", "../src.md", "local"),
        ("..", "link/src/old.rs", "local"),
        ("", &in_tree, "local"),
        ("", "src", "local tree"),
        ("", ".", "local tree"),
        ("", "src/ne", ""),
    ] {
        assert_eq!(found_in(&home, folder, &["--touched", path]), tasks, "{path} in {folder}");
    }
    assert!(home.ok(&["ls", "--touched", "old.rs"]).ends_with("project/old.rs"));
}

#[test]
fn outside_git_touched_goes_by_what_the_agent_reported() {
    let home = Home::new();
    home.ok(&["run", "-n", "a", "tool e kind=edit path=notes/plan.md; tool-end e"]);
    home.ok(&["run", "-n", "b", "tool r kind=read path=notes/plan.md; tool-end r"]);
    assert_eq!(found(&home, &["--touched", "notes/plan.md"]), "a");
}

#[test]
fn states_and_ages_combine_with_the_rest() {
    let home = Home::new();
    home.ok(&["run", "-n", "good", "say parser"]);
    home.run(&["run", "-n", "bad", "error parser"]).exits(1);
    home.start_hanging("busy", "");
    assert_eq!(found(&home, &["--state", "Failed,running"]), "bad busy");
    assert_eq!(found(&home, &["--state", "agent-error", "--state", "unsettled"]), "bad busy");
    assert_eq!(found(&home, &["--state", "attention"]), "bad");
    assert_eq!(found(&home, &["--state", "completed", "--grep", "parser", "--here"]), "good");
    assert_eq!(found(&home, &["--since", "1d"]), "bad busy good");
    assert_eq!(found(&home, &["--since", "1ms"]), "busy");
    assert_eq!(home.ok(&["ls", "--state", "landed,check_failed"]), "No task matches.");
    home.run(&["ls", "--state", "done"]).exits(2).says("completed").says("check_failed");
}

#[test]
fn ls_tells_what_came_of_the_work_and_what_to_do_next() {
    let home = Home::new();
    home.init_git();
    let check = "echo verdict; test -e good";
    let run = |name, flags: &[&str], command| {
        home.run(&[&["run", "-a", "shell", "--worktree", "-n", name], flags, &[command]].concat())
    };
    run("bad", &["--check", check], "seq 3 > bad; echo Everything works").exits(8);
    run("good", &["--check", check], "seq 2 > good; echo Done").exits(0);
    run("unready", &["--setup", "exit 9"], "true");
    home.ok(&["land", "good"]);

    let row = |state| {
        let table = home.ok(&["ls", "--state", state]);
        table.lines().skip(1).flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
    };
    let (bad, good) = (row("check_failed"), row("landed"));
    assert!(bad.starts_with("bad completed failed +3 -0 shell 1"), "{bad}");
    assert!(bad.ends_with("lanes log bad --check · Everything works"), "{bad}");
    assert!(good.starts_with("good landed passed +2 -0") && good.ends_with("Done"), "{good}");
    assert_ne!(home.json(&["ls", "--state", "setup_failed"])[0]["message"].as_str().unwrap(), "");
    assert_eq!(found(&home, &["--touched", "good"]), "good");
    assert_eq!(grep(&home, "verdict"), "");
    for verb in ["path", "open"] {
        home.run(&[verb, "good"]).exits(1).says("has landed").says("lanes send good");
    }
}

#[tokio::test]
async fn a_filtered_listing_pages_with_those_that_need_attention_first() {
    let home = Home::new();
    home.run(&["run", "-n", "failed", "error wanted"]).exits(1);
    for number in 0..7 {
        shell(&home, &format!("t{number}"), &[], ["echo wanted", "echo other"][number % 2]);
    }
    let mut client = home.client().await;
    let filter = Some(TaskFilter { words: "wanted".into(), ..TaskFilter::default() });
    let mut request = ListTasksRequest { page_size: 2, filter, ..ListTasksRequest::default() };
    let mut pages = Vec::new();
    while pages.is_empty() || !request.page_token.is_empty() {
        let page = client.list_tasks(request.clone()).await.unwrap().into_inner();
        pages.push(Vec::from_iter(page.tasks.into_iter().map(|task| task.name)).join(" "));
        request.page_token = page.next_page_token;
    }
    assert_eq!(pages, ["failed t6 t4", "t2 t0"]);
}

#[test]
fn an_agent_finds_only_its_descendants() {
    let home = Home::new();
    home.ok(&["run", "-n", "stranger", "say needle"]);
    let children = spawn("match", "say needle") + &spawn("other", "say hay");
    delegate(&home, &[], &(children + &cli(&["ls", "--grep", "needle"])));
    let listed = said(&home, "boss", 1);
    let listed = &listed[listed.find("TASK").unwrap()..];
    let names: Vec<_> = listed.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(names, ["TASK", "match", "exit=0"]);
}

#[tokio::test]
async fn ls_has_last_words_and_failures_and_watch_has_neither() {
    let home = Home::new();
    let script = "say Looking.; tool t; tool-end t; say 'All \\x1b[31mdone.\\n\\nTests pass.'";
    home.ok(&["run", "-n", "agent", script]);
    shell(&home, "command", &[], "seq 3; echo");
    shell(&home, "silent", &[], "true # the prompt");
    home.run(&["run", "-n", "broken", "error Quota"]).exits(1);
    let words = || {
        let tasks = home.json(&["ls"]);
        assert!(tasks[0]["message"].as_str().unwrap().contains("Quota"), "{tasks}");
        Value::from_iter(tasks.as_array().unwrap().iter().map(|task| task["last_words"].clone()))
    };
    let expected = Value::from_iter(["", "", "3", "All done. Tests pass."]);
    assert_eq!(words(), expected);
    assert_eq!(grep(&home, "looking"), "agent");
    assert_eq!(words(), expected);
    let table = home.ok(&["ls"]);
    assert!(table.contains("# the prompt") && table.ends_with("All done. Tests pass."), "{table}");

    let mut events = home.client().await.watch(WatchRequest::default()).await.unwrap().into_inner();
    let tasks = events.message().await.unwrap().unwrap().tasks;
    assert!(tasks.iter().all(|task| task.last_words.is_empty() && task.message.is_empty()));
}

#[test]
fn a_watch_keeps_to_its_filter() {
    let home = Home::new();
    let watch = home.spawn(&["ls", "--watch", "--grep", "needle"]);
    watch.until_printed("No task matches.");
    home.ok(&["run", "-n", "other", "say hay"]);
    home.ok(&["run", "-n", "match", "say '\\x6eeedle found'"]);
    watch.until_printed("needle found");
    assert!(!watch.stdout().contains("other"));
}

#[test]
fn the_index_catches_up_after_a_crash_and_is_made_anew_when_lost_or_damaged() {
    let home = Home::new();
    let index = home.paths.search_index();
    home.ok(&["run", "-n", "a", "say first"]);
    assert_eq!(grep(&home, "first"), "a");
    assert_eq!(fs::metadata(&index).unwrap().mode() & 0o077, 0);
    home.ok(&["send", "a", "say second"]);
    home.kill(home.scheduler_pid());
    assert_eq!(grep(&home, "first second"), "a");

    fs::remove_file(&index).unwrap();
    assert_eq!(grep(&home, "first second"), "a");
    assert!(index.exists());
    for damaged_from in [0, 4096] {
        // Erasing a task moves all of the index from its log into the file.
        shell(&home, "b", &[], "true");
        home.ok(&["rm", "b"]);
        home.ok(&["shutdown"]);
        home.until("the scheduler to end", || home.processes().is_empty());
        let mut bytes = fs::read(&index).unwrap();
        bytes[damaged_from..].fill(0x5a);
        fs::write(&index, bytes).unwrap();
        assert_eq!(grep(&home, "first second"), "a");
    }
}

#[test]
fn an_index_that_cannot_be_written_breaks_only_searching() {
    let home = Home::new();
    std::os::unix::fs::symlink("nowhere/index", home.root().join("index")).unwrap();
    home.ok(&["ls"]);
    fs::rename(home.root().join("index"), home.paths.search_index()).unwrap();
    home.ok(&["run", "-n", "a", "say '\\x66ine'"]);
    home.run(&["ls", "--grep", "fine"]).exits(1).says("lanes-search.db");
    assert!(home.ok(&["ls", "--here", "--state", "completed"]).ends_with("fine"));
    home.ok(&["rm", "a"]);
}

#[test]
fn a_removed_tasks_words_and_files_are_in_no_file_when_rm_returns() {
    // The index's terms are runs of five characters, in hexadecimal. Each follows the start that
    // it shares with the term before it.
    let traces = ["xyzzy", "8797a7a79"];
    let home = Home::new();
    home.ok(&["run", "-n", "kept", "say plugh"]);
    home.ok(&["run", "-n", "a", "tool e kind=edit path=xyzzy.md; tool-end e; say xyzzy plugh"]);
    assert_eq!(grep(&home, "xyzzy"), "a");
    for trace in traces {
        let files = files_with(&home, trace);
        assert!(files.iter().any(|file| home.paths.search_files().contains(file)), "{trace}");
    }
    home.ok(&["rm", "a"]);
    for trace in traces {
        assert!(files_with(&home, trace).is_empty(), "{:?}", files_with(&home, trace));
    }
    assert_eq!([grep(&home, "xyzzy"), grep(&home, "plugh")], ["", "kept"]);
}
