//! What frees, ends or passes on a task, and the sentences that name those controls.

use lanes_tests::home::Home;
use lanes_tests::web::Browser;
use lanes_tests::web::Device::Laptop;

use super::look;

#[track_caller]
fn names_no_command(page: &mut Browser) {
    let text = page.texts("body").concat();
    let commands =
        ["lanes retry", "lanes send", "lanes resume", "lanes share", "lanes harness", " --"];
    assert!(!commands.iter().any(|command| text.contains(command)), "{text}");
    assert!(!page.texts("code").iter().any(|code| code.starts_with("lanes ")), "{text}");
}

#[test]
fn each_row_of_the_queue_has_the_control_that_frees_it() {
    let home = Home::new();
    home.start("stuck", "gate go; error Broken");
    home.queue("stuck", "say Freed");
    home.open_gate("go");
    home.run(&["wait", "stuck"]).exits(1);
    home.init_git();
    home.start("holder", "ask t title=push");
    home.until_approval("holder");
    home.start("second", "say Hi");
    home.start("third", "say Hi");
    let (_gateway, mut page) = look(&home, Laptop, "");
    let row = |task: &str| format!("[aria-label=Queue] li:has(> a:text-is('{task}'))");
    page.see(&format!("{} strong", row("second")), "Share the checkout");
    names_no_command(&mut page);
    for (task, control) in [
        ("second", "Share the checkout"),
        ("third", "Cancel 1 turn"),
        ("stuck", "Resume 1 held turn"),
    ] {
        page.click(&format!("{} button", row(task)), control);
        page.miss(&row(task), "");
    }
    for (task, state) in [("second", "completed"), ("third", "cancelled"), ("stuck", "completed")] {
        home.until_state(task, state);
    }

    home.ok(&["harness", "pause", "shell"]);
    page.see("[aria-label=Pauses]", "shell is paused by hand");
    home.ok(&["run", "-d", "-n", "paused", "--shared", "-a", "shell", "true"]);
    page.see(&row("paused"), "Resume shell");
    names_no_command(&mut page);
    page.click(&format!("{} button", row("paused")), "Resume shell");
    page.miss("[aria-label=Pauses]", "");
    home.until_state("paused", "completed");
}

#[test]
fn a_task_is_retried_handed_off_closed_landed_anyway_and_removed() {
    let home = Home::new();
    home.init_git();
    home.run(&["run", "-n", "work", "--worktree", r"append a 'one\n'; error Broken"]).exits(1);
    home.run(&["run", "-n", "advice", "error 'Try `lanes rm other`'"]).exits(1);
    home.run(&["run", "-n", "other", "--worktree", r"append b 'two\n'; error Broken"]).exits(1);
    let (_gateway, mut page) = look(&home, Laptop, "advice");
    page.see(".callout code", "lanes rm other");
    home.ok(&["rm", "advice"]);
    page.open_task("work");
    page.miss("#list .name", "advice");
    page.see(".callout strong", "Retry");
    names_no_command(&mut page);
    page.click(".actions button", "Land");
    page.click("dialog button", "Land");
    page.see(".verdict strong", "Land anyway");
    page.click(".actions button", "Land");
    page.click("dialog label", "Land anyway");
    page.click("dialog button", "Land");
    page.see(".verdict", "Landed on main");
    assert_eq!(home.sh("cat a"), "one");

    page.open_task("other");
    page.click("button", "Retry turn 1");
    page.see("[aria-label='Turn 2']", "Continuation");
    page.see(".task-head", "Completed");
    page.more("Close");
    page.see(".facts", "closed");
    page.more("Hand off");
    page.fill("Name", "heir");
    page.click("button", "Start task");
    page.see(".facts", "took over from other");
    page.see(".task-head", "Completed");

    page.open_task("other");
    page.more("Remove");
    page.click("dialog button", "Remove");
    page.see("dialog .problem strong", "Remove anyway");
    page.click("dialog label", "Remove anyway");
    page.click("dialog button", "Remove");
    page.miss("#list .name", "other");
    home.run(&["show", "other"]).says("no task");
}
