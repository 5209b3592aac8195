//! `land`.

use super::*;

#[test]
fn work_lands_as_the_persons_own_and_the_task_goes_on_from_there() {
    let home = checked("true");
    hook(&home, "commit-msg", "echo >> $1; echo Hooked: yes >> $1");
    let signer = r#"cat > /dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2; echo SIGNATURE"#;
    home.stand_in("signer", signer);
    home.sh("git config commit.gpgSign true; git config gpg.program signer");
    home.sh(
        "git init -q --bare ../remote; git remote add origin ../remote; git push -qu origin main",
    );
    work(&home, "t", "echo one > a.txt; git commit -qam One; echo two > c.txt; : > .gitignore")
        .exits(0);
    let directory = home.show("t")["directory"].clone();
    home.sh("echo moved > d.txt; git add d.txt; git commit -qm Moved");

    let said = home.ok(&["land", "t", "-m", "Two"]);
    let head = home.sh("git rev-parse main");
    assert!(said.starts_with(&format!("t: landed on main as {}", &head[..10])), "{said}");
    assert_eq!(subjects(&home, "main"), "Start, Moved, One, Two");
    assert_eq!(lines_in(&home, "checks"), 2);
    let commit = home.sh("git cat-file commit main");
    assert_in_order(&commit, &["author Test", "committer Test", "SIGNATURE", "Hooked: yes"]);
    assert_eq!(home.sh("git ls-files .env; git status --short -uno; cat c.txt"), "two");
    assert_eq!(subjects(&home, "origin/main"), "Start");

    home.sh(&format!("test ! -e {directory}; test -z \"$(git branch --list 'lanes/*')\""));
    assert_eq!(home.show("t")["landing"]["commit"], head);
    assert!(home.ok(&["diff", "t"]).contains("+two"));
    assert!(home.ok(&["log", "t"]).contains("Everything works."));
    home.ok(&["land", "t"]);
    assert_eq!(home.sh("git rev-parse main"), head);

    home.sh("git checkout -q main~2 .gitignore; echo later > d.txt; git commit -qam Later");
    more(&home, "t", "cat d.txt .env > e.txt").exits(0);
    assert_eq!(home.show("t")["directory"], directory);
    home.ok(&["land", "t", "-m", "Three"]);
    assert_eq!(home.sh("cat e.txt"), "later\nKEY=1");
}

#[test]
fn the_persons_edits_are_neither_lost_nor_committed() {
    let home = checked("true");
    work(&home, "clashes", "echo agent > a.txt").exits(0);
    work(&home, "beside", "echo agent > c.txt").exits(0);
    home.sh("echo mine > a.txt; echo staged > b.txt; git add b.txt; echo untracked > u.txt");
    let before = home.sh("git status --short");
    let land = home.run(&["land", "clashes", "beside"]).exits(1);
    assert_in_order(&land.stdout, &["clashes: did not land", "a.txt", "beside: landed"]);
    assert_eq!(home.sh("git status --short"), before);
    assert_eq!(home.sh("cat *.txt"), "mine\nstaged\nagent\nuntracked");
    assert_eq!(home.sh("git show main:a.txt main:b.txt"), "a\nb");
    assert_eq!(home.show("clashes")["attention"], "not_landed");
    home.run(&["wait", "clashes"]).exits(1);

    home.sh("git checkout -q a.txt");
    home.ok(&["land", "clashes"]);
}

#[test]
fn a_conflict_goes_back_to_the_agent() {
    let home = checked("printf 'first\\nsecond\\n' > a.txt");
    for name in ["first", "second"] {
        work(&home, name, &format!("echo {name} > a.txt")).exits(0);
    }
    home.ok(&["run", "-n", "unaided", "--repairs", "0", &does("echo third > a.txt")]);
    work(&home, "last", "echo last > b.txt").exits(0);

    let land = home.run(&["land", "first", "second", "unaided", "last"]).exits(1);
    let outcomes = ["second: landed", "unaided: did not land", "a.txt", "last: landed"];
    assert_in_order(&land.stdout, &outcomes);
    assert_in_order(&land.stderr, &["second: turn 2 starts: Repair", "second: the check runs"]);
    assert_eq!(home.sh("git show main:a.txt main:b.txt"), "first\nsecond\nlast");
    assert_eq!(inside(&home, "unaided", "cat a.txt"), "third");
}

#[test]
fn what_passes_alone_but_fails_on_the_target_stays_off_it() {
    let home = project("check = 'test $(ls *.txt | wc -l) -le 3'");
    home.agent_flags(&["--on-prose", &does("test ! -e e.txt || mv e.txt e.md")]);
    for name in ["c", "d", "e"] {
        work(&home, name, &format!("echo {name} > {name}.txt")).exits(0);
    }
    let landed = home.run(&["land", "--json", "c", "d", "e"]).exits(8).json();
    let states: Vec<_> = (0..3).map(|at| &landed["tasks"][at]["landing"]["state"]).collect();
    assert_eq!(states, ["landed", "failed", "landed"]);
    assert_eq!(home.sh("git ls-files '?.*' | xargs"), "a.txt b.txt c.txt e.md");
    home.run(&["wait", "d"]).exits(8);
    assert_in_order(&home.ok(&["show", "d"]), &["not landed", "lanes log d --check"]);
}

#[test]
fn a_commit_that_a_hook_refuses_goes_back_to_the_agent() {
    let home = checked("echo tidy > a.txt");
    hook(&home, "pre-commit", "! grep -H sloppy a.txt");
    work(&home, "t", "echo sloppy > a.txt").exits(0);
    home.ok(&["land", "t"]);
    assert!(home.ok(&["log", "t", "--turn", "2"]).contains("a.txt:sloppy"));
    assert_eq!(home.sh("cat a.txt"), "tidy");
}

#[test]
fn work_that_was_merged_by_hand_is_recognised() {
    let home = checked("true");
    for name in ["merged", "squashed"] {
        work(&home, name, &format!("echo > {name}.txt; git add .; git commit -qm {name}")).exits(0);
    }
    home.sh("git merge -q lanes/merged; git merge -q --squash lanes/squashed; git commit -qm Mine");
    let said = home.ok(&["land", "merged", "squashed"]);
    assert_eq!(said.matches("main holds its work already").count(), 2, "{said}");
    assert_eq!(subjects(&home, "main"), "Start, merged, Mine");
    assert_eq!(home.sh("git branch --list 'lanes/*'"), "");
}

#[test]
fn a_landing_waits_for_the_work_and_goes_where_it_is_told() {
    let home = checked("true");
    home.sh("git branch release");
    home.start("t", &format!("gate go; {}", does("echo fix > a.txt")));
    assert!(home.ok(&["land", "-d", "t", "--into", "release", "-m", "Fix"]).contains("waits"));
    home.open_gate("go");
    assert_eq!(home.ok(&["wait", "t"]), "t: landed");
    assert_eq!(subjects(&home, "release"), "Start, Fix");
    assert_eq!(home.sh("git status --short; cat a.txt"), "a");
}

#[test]
fn what_cannot_land_is_refused_and_the_rest_goes_on() {
    let home = checked("true");
    home.ok(&["run", "-n", "here", "--no-worktree", "say Hi"]);
    home.run(&["run", "-n", "broken", "sh 'echo half > a.txt'; error Broken"]).exits(1);
    work(&home, "good", "echo good > b.txt").exits(0);
    home.run(&["land", "good", "--into", "nowhere"]).exits(1).says("nowhere");
    let land = home.run(&["land", "here", "broken", "good"]).exits(1).says("here has no worktree");
    assert_in_order(&land.stdout, &["broken: did not land", "--force", "good: landed"]);
    assert_eq!(home.sh("cat a.txt b.txt"), "a\ngood");
    home.ok(&["land", "broken", "--force"]);
    assert_eq!(home.sh("cat a.txt"), "half");
}

#[test]
fn a_landing_starts_over_when_the_target_moves_and_can_be_called_off() {
    let check = format!("test ! -e ~/landing || {{ {}; }}; ls *.txt > ~/checked", gate("check"));
    let home = project(&format!("check = '{check}'"));
    work(&home, "t", "echo new > c.txt").exits(0);
    home.sh("touch ~/landing");
    let land = home.spawn(&["land", "t"]);
    until_reached(&home, "check");
    assert!(home.ok(&["cancel", "t"]).contains("called off"));
    assert!(land.finish().exits(1).stdout.contains("did not land"));
    assert_eq!(subjects(&home, "main"), "Start");

    home.sh("rm ~/check.reached");
    let land = home.spawn(&["land", "t"]);
    until_reached(&home, "check");
    home.sh("echo > d.txt; git add d.txt; git commit -qm Meanwhile");
    open(&home, "check");
    land.finish().exits(0);
    assert_eq!(home.sh("xargs < ~/checked"), "a.txt b.txt c.txt d.txt");
}

#[test]
fn a_dependency_that_the_rebase_brings_is_set_up_before_any_repair() {
    let home = project("setup = 'mkdir -p deps; cp b.txt deps/b'\ncheck = 'grep -xf b.txt deps/b'");
    work(&home, "t", "echo one > a.txt").exits(0);
    home.sh("echo newer > b.txt; git commit -qam 'A new dependency'");
    home.ok(&["land", "t"]);
    assert_eq!(home.sh("cat a.txt"), "one");
    assert_eq!(home.states("t"), ["completed"]);
}

#[test]
fn the_keys_are_those_of_the_login_that_lands() {
    let home = project("");
    hook(&home, "pre-commit", "echo $SSH_AUTH_SOCK > ~/socket");
    home.run_with("SSH_AUTH_SOCK=/evening", &["run", "-n", "t", &does("echo one > a.txt")])
        .exits(0);
    home.run_with("SSH_AUTH_SOCK=/morning", &["land", "t"]).exits(0);
    assert_eq!(home.sh("cat ~/socket"), "/morning");
}

#[test]
fn a_conflict_that_the_agent_leaves_is_named_and_has_not_passed() {
    let home = checked("true");
    work(&home, "t", "echo one > a.txt").exits(0);
    home.sh("echo two > a.txt; git commit -qam Two");
    home.run(&["land", "t"]).exits(1);
    let task = home.show("t");
    assert_eq!(task["landing"]["message"], "it conflicts in a.txt; a repair changed nothing");
    assert_eq!(task["check"]["state"], "stale");
}

#[test]
fn only_work_that_would_land_is_called_ready() {
    let home = project("");
    work(&home, "good", "echo one > c.txt").exits(0);
    home.start("held", "append d.txt two; gate go; error Broken");
    home.queue("held", "say Later.");
    home.open_gate("go");
    home.run(&["wait", "held"]).exits(1);
    home.ok(&["send", "held", "say Ahead."]);
    work(&home, "handed", "echo three > e.txt").exits(0);
    home.ok(&["handoff", "handed", "-n", "heir", "say Seen."]);

    let ready = home.json(&["ls", "--state", "to_land"]);
    for (task, is_ready) in [("good", true), ("held", false), ("handed", false)] {
        assert_eq!(
            ready.as_array().unwrap().iter().any(|it| it["name"] == task),
            is_ready,
            "{task}"
        );
        assert_eq!(home.ok(&["show", task]).contains("lands it"), is_ready, "{task}");
    }
    home.run(&["land", "held"]).exits(1);
}

#[test]
fn settings_from_the_shell_hold_beside_those_that_the_task_has_kept() {
    let home = project("");
    let shell = "GIT_CONFIG_COUNT=2 GIT_CONFIG_KEY_0=user.name GIT_CONFIG_VALUE_0=Other \
        GIT_CONFIG_KEY_1=core.autocrlf GIT_CONFIG_VALUE_1=input";
    home.run_with(shell, &["run", "-n", "t", &does("echo one > c.txt")]).exits(0);
    inside(&home, "t", r"printf 'two\r\n' > c.txt");
    home.run_with(&shell.replace("input", "false"), &["land", "t"]).exits(0);
    assert_eq!(home.sh("git log -1 --format=%an main; git cat-file -s main:c.txt"), "Other\n4");
}
