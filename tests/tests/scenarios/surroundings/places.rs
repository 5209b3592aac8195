//! Where a task works that follows another: `--in`, and `--after` a task in a worktree.

use std::path::Path;

use lanes_tests::home::{Home, Running};

/// A repository whose task `w` writes the file `made` in a worktree, once the gate `go` opens.
fn with_a_worktree_task() -> Home {
    let home = Home::new();
    home.sh("mkdir src; touch src/lib.rs");
    home.init_git();
    home.ok(&["run", "-d", "-n", "w", "--worktree", "gate go; append made by-w; say done"]);
    home
}

#[test]
fn in_works_in_that_tasks_directory() {
    let home = with_a_worktree_task();
    home.ok(&["run", "-d", "-a", "shell", "-n", "check", "--after", "w", "--in", "w", "cat made"]);
    home.open_gate("go");
    home.ok(&["wait", "check"]);
    assert_eq!(home.ok(&["result", "check"]), "by-w");
    assert_eq!(home.show("check")["directory"], home.show("w")["directory"]);
    assert_eq!(home.sh_in(home.root(), "lanes run -q -a shell --in check 'cat made'"), "by-w");
    home.run(&["run", "--in", "nobody", "say never"]).exits(4);
    assert_ne!(home.run(&["run", "--in", "w", "-C", ".", "say never"]).code, 0);
}

#[test]
fn a_worktree_stays_while_a_task_that_came_in_still_needs_it() {
    let home = with_a_worktree_task();
    home.open_gate("go");
    home.ok(&["wait", "w"]);
    home.ok(&["run", "-d", "-n", "guest", "--in", "w", "note came; gate leave; sh 'cat made'"]);
    home.until_noted("came");
    let directory = home.show("guest")["directory"].as_str().unwrap().to_owned();
    home.run(&["rm", "--force", "w"]);
    home.open_gate("leave");
    home.ok(&["wait", "guest"]);
    assert_eq!(home.ok(&["result", "guest"]), "by-w");
    assert!(Path::new(&directory).exists());
}

#[test]
fn after_a_worktree_task_with_no_place_named_is_refused_as_ambiguous() {
    let home = with_a_worktree_task();
    home.open_gate("go");
    let check = ["run", "-a", "shell", "--after", "w", "true"];
    home.run(&check).exits(1).says("--in w").says("-C");
    // So it is from further down, and from another worktree of the repository.
    home.sh("git worktree add -q ../second");
    for folder in ["src", "../second"] {
        let mut command = home.command(&check);
        Running::start(command.current_dir(home.project.join(folder))).finish().exits(1);
    }
    assert_eq!(home.json(&["ls"]).as_array().unwrap().len(), 1);
}

#[test]
fn after_is_not_refused_where_the_place_is_clear() {
    let home = with_a_worktree_task();
    home.open_gate("go");
    let after_w = "lanes run -q -a shell --after w";
    let project = home.project.to_str().unwrap();
    assert_eq!(home.sh(&format!("{after_w} -n here -C . pwd")), project);
    assert_eq!(home.sh("lanes run -q -a shell --after here pwd"), project);
    let worktree = home.show("w")["directory"].as_str().unwrap().to_owned();
    assert_eq!(home.sh_in(worktree, &format!("{after_w} 'cat made'")), "by-w");
    home.sh(&format!("{after_w} --worktree true"));
    home.sh(&format!("cd $HOME; {after_w} true; git init -q; {after_w} true"));
}
