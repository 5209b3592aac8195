//! Lanes deletes only what it made, and all of what it is told to.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use lanes_tests::home::Home;

use super::{files_with, paths_below};

/// The path, mode and content of a folder and of all in it.
fn picture(folder: &Path) -> Vec<(PathBuf, u32, Option<String>)> {
    let describe = |path: PathBuf| {
        let mode = path.symlink_metadata().unwrap().mode();
        let content = fs::read_to_string(&path).ok();
        (path, mode, content)
    };
    std::iter::once(folder.to_owned()).chain(paths_below(folder)).map(describe).collect()
}

#[test]
fn a_folder_with_anothers_content_in_the_way_is_refused_by_name_and_left_as_it_is() {
    for file in [
        "snapshots/holiday.jpg",
        "lanes/north/map.svg",
        "lanes/7/map.svg",
        "environments/production.yml",
        "tasks/todo.md",
        "worktrees/mine/main.rs",
        "lanes.sock",
        "lanes-search.db",
    ] {
        let mut home = Home::new();
        let folder = home.root().join("theirs");
        home.sh(&format!("mkdir -p $(dirname ../theirs/{file}); echo mine > ../theirs/{file}"));
        home.env.insert("LANES_HOME".into(), folder.clone().into());
        let before = picture(&folder);
        let listed = home.run(&["ls"]);
        assert_eq!(picture(&folder), before, "with {file}");
        listed.exits(1).says(folder.to_str().unwrap()).says(file.split('/').next().unwrap());
    }
}

#[test]
fn what_is_not_in_the_way_is_left_alone() {
    let home = Home::new();
    home.sh_in(&home.paths.state, "mkdir -p scratch/draft; echo mine > scratch/draft/chapter.md");
    let before = picture(&home.paths.state.join("scratch"));
    home.ok(&["run", "say one"]);
    home.ok(&["restart"]);
    assert_eq!(picture(&home.paths.state.join("scratch")), before);
}

#[test]
fn a_link_in_the_way_is_not_followed_to_delete_anything() {
    let home = Home::new();
    home.sh("mkdir draft; echo mine > draft/chapter.md; ln -s $PWD $LANES_HOME/lanes");
    let before = picture(&home.project);
    home.run(&["ls"]);
    assert_eq!(picture(&home.project), before);
}

#[test]
fn what_a_person_puts_in_a_state_folder_later_is_not_deleted_either() {
    let home = Home::new();
    home.ok(&["run", "-n", "a", "say one"]);
    let files = ["scratch/draft/chapter.md", "lanes/north/map.svg", "environments/production.yml"];
    for file in files {
        home.sh_in(&home.paths.state, &format!("mkdir -p $(dirname {file}); echo mine > {file}"));
    }
    home.ok(&["rm", "a"]);
    home.ok(&["shutdown"]);
    // It may refuse the folder, or work around them.
    home.run(&["run", "say two"]);
    for file in files {
        assert!(home.paths.state.join(file).exists(), "{file} was deleted");
    }
}

#[test]
fn a_removed_tasks_prompts_are_in_no_file() {
    const SECRET: &str = "hunter2";
    for removal in [&["rm", "--force", "a"][..], &["prune", "--force", "--older-than", "1ms"]] {
        let home = Home::new();
        home.init_git();
        home.start_hanging("other", "");
        // Long enough to take pages of its own in the database.
        let long = format!("say one # {}", format!("{SECRET} ").repeat(2000));
        home.ok(&["run", "--shared", "-n", "a", &long]);
        // A restart moves it from the write-ahead log to the database itself.
        home.ok(&["restart"]);
        home.queue("a", &format!("ask t title={SECRET}; error {SECRET}"));
        home.queue("a", &format!("say held # {SECRET}"));
        home.ok(&["approve", "a", &home.until_approval("a")]);
        home.run(&["wait", "a"]).exits(1);
        assert!(!files_with(&home, SECRET).is_empty());

        assert_eq!(home.json(removal)["removed"][0], "a");
        home.until("the prompts to be in no file", || files_with(&home, SECRET).is_empty());
    }
}

#[test]
fn a_name_that_was_made_from_the_prompt_goes_with_its_task() {
    let home = Home::new();
    home.init_git();
    home.ok(&["run", "-n", "older", "say one"]);
    let name = home.ok(&["run", "-d", "hunter2 is the password"]);
    home.ok(&["wait", &name]);
    home.ok(&["rm", &name]);
    home.until("the name to be in no file", || files_with(&home, "hunter2").is_empty());
}
