//! What a person sees and does.

use lanes_tests::home::{Home, Setup};
use lanes_tests::web::{Browser, Gateway};
use serde_json::{Value, json};

fn turn_states(home: &Home, task: &str) -> Value {
    home.show(task)["turns"].as_array().unwrap().iter().map(|turn| turn["state"].clone()).collect()
}

#[test]
fn a_person_starts_a_task_leaves_comes_back_approves_interrupts_and_follows_up() {
    let home = Home::new();
    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.link);
    page.click("a", "New task");
    page.fill("Prompt", "print env STARTED_BY; gate away; ask push title='git push'; hang");
    page.fill("Name", "release");
    page.click("button", "Start task");
    page.see(".message", "the gateway");
    drop(page);

    home.open_gate("away");
    home.until_state("release", "waiting_for_approval");
    let mut page = Browser::open(&home, &gateway.address());
    page.see("h1", "1 task needs you");
    assert_eq!(page.evaluate("document.title"), "(1) Lanes");
    page.click("[aria-label='Needs you'] a", "release");
    page.see(".dock .approval", "git push");
    page.click("button", "Allow once");
    page.see(".message", "push: allow_once");

    page.click("button", "Interrupt turn 1");
    page.see(".task-head", "Interrupted");
    page.fill("Follow-up", "print history");
    page.click("button", "Send");
    page.see("[aria-label='Turn 2'] .message", "gate away");
    page.see(".task-head", "Completed");
    assert_eq!(turn_states(&home, "release"), json!(["interrupted", "completed"]));
}

#[test]
fn a_late_interrupt_does_not_reach_the_next_turn() {
    let home = Home::new();
    home.start("work", "gate first; say one");
    home.ok(&["send", "-d", "work", "note second; gate second; say two"]);
    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.link);
    page.click("#list a", "work");
    page.see("button", "Interrupt turn 1");
    page.evaluate("void (window.late = document.querySelector('.actions .danger'))");
    home.open_gate("first");
    home.until_noted("second");
    page.see("button", "Interrupt turn 2");

    page.evaluate("late.click()");
    home.until("the call", || page.requests().iter().any(|url| url.ends_with("/Interrupt")));
    home.open_gate("second");
    home.ok(&["wait", "work"]);
    assert_eq!(turn_states(&home, "work"), json!(["completed", "completed"]));
}

#[test]
fn a_person_denies_steers_and_resumes_held_turns() {
    let home = Home::new();
    home.start("work", "ask wipe title='rm -r data'; hang");
    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.link);
    page.click(".overview .approval button", "Deny");
    page.click("#list a", "work");
    page.see(".message", "wipe: reject_once");

    page.fill("Follow-up", "say Steered; gate fail; error broken");
    page.click("button", "Steer now");
    page.see("[aria-label='Turn 2'] .message", "Steered");
    page.fill("Follow-up", "say Resumed");
    page.click("button", "Queue");
    page.see("[aria-label='Turn 3']", "Queued");
    home.open_gate("fail");
    page.see("[aria-label='Needs you']", "1 held");
    page.click("button", "Resume 1 held turn");
    page.see("[aria-label='Turn 3'] .message", "Resumed");
    home.ok(&["wait", "work"]);
    assert_eq!(turn_states(&home, "work"), json!(["interrupted", "failed", "completed"]));
}

#[test]
fn one_glance_tells_what_finished_failed_works_and_waits_and_what_was_seen_is_put_away() {
    let home = Home::with(Setup { lanes: Some(1), ..Setup::default() });
    home.ok(&["run", "-n", "good", "say Done"]);
    home.run(&["run", "-n", "bad", "error broken"]).exits(1);
    home.start("busy", "hang");
    home.start("next", "say hi");
    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.link);
    page.see("h1", "1 failed. 1 finished. 1 working. 1 queued.");
    page.see("[aria-label=Failed]", "Failed: agent error");
    page.see("[aria-label=Lanes]", "busy");
    page.see("[aria-label=Queue] li:has-text('next')", "lane");
    page.see(".timeline .bar.bad", "");

    page.click("[aria-label=Failed] a", "bad");
    page.see(".callout", "broken");
    page.click("[aria-label=Finished] button", "Mark seen");
    page.click("a", "Overview");
    page.see("h1", "Nothing needs you. 1 working. 1 queued.");
    drop(page);
    let mut page = Browser::open(&home, &gateway.link);
    page.see("[aria-label=Earlier]:has-text('good')", "bad");
}

#[test]
fn the_keyboard_alone_opens_a_task_and_follows_up_at_phone_width() {
    let home = Home::new();
    home.ok(&["run", "-n", "wide", &format!("say {}", "wide".repeat(200))]);
    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.link);
    page.act(&["resize", "360", "740"]);
    page.see("#list a", "wide");
    page.act(&["press", "j"]);
    page.see(".message", "widewide");
    let boxes = "[...document.querySelectorAll('html, main, .scroller')]";
    assert_eq!(page.evaluate(&format!("{boxes}.some((box) => box.scrollWidth > 360)")), false);

    page.act(&["type", "rsay Again"]);
    page.act(&["press", "Control+Enter"]);
    page.see("[aria-label='Turn 2'] .message", "Again");
    page.act(&["press", "Escape"]);
    page.act(&["press", "Escape"]);
    page.see("#list a", "wide");
}

#[test]
fn children_show_as_a_tree_that_needs_the_person_when_one_of_them_asks() {
    let home = Home::new();
    let spawn = r#"sh "lanes run -d -n child 'ask a title=deploy'""#;
    home.ok(&["run", "-d", "-n", "parent", "--delegate", spawn]);
    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.link);
    page.see(
        "[aria-label='Needs you'] li:has(> a:has-text('Waiting for children')) li",
        "Needs approval",
    );
    page.click("#list a", "parent");
    page.see(".family a", "child");
}

#[test]
fn no_number_of_newer_tasks_hides_a_failure_or_a_held_child() {
    let home = Home::new();
    home.run(&["run", "-n", "broke", "error Broken"]).exits(1);
    let spawn = r#"sh "lanes run -d -n child 'gate go; error Broken'""#;
    home.ok(&["run", "-n", "parent", "--delegate", spawn]);
    home.queue("child", "say Next");
    home.open_gate("go");
    home.run(&["wait", "child"]).exits(1);
    for _ in 0..51 {
        home.ok(&["run", "-a", "shell", "true"]);
    }
    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.link);
    page.see("h1", "1 task needs you. 1 failed.");
    page.see("[aria-label='Needs you'] a:has-text('1 held')", "child");
    page.see("[aria-label=Failed]", "broke");
}

#[test]
fn a_failure_that_is_opened_in_one_client_is_seen_in_all() {
    let home = Home::new();
    for name in ["in-page", "in-terminal", "by-button"] {
        home.run(&["run", "-n", name, "error Broken"]).exits(1);
    }
    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.link);
    page.see("h1", "3 failed.");
    home.ok(&["show", "in-terminal"]);
    page.see("[aria-label=Earlier]", "in-terminal");
    page.click("[aria-label=Failed] a", "in-page");
    home.until_task("in-page", "no need of attention", |task| task["attention"].is_null());
    assert_eq!(home.show("by-button")["attention"], "failed");
    page.click("[aria-label=Failed] button", "Mark seen");
    home.until_task("by-button", "no need of attention", |task| task["attention"].is_null());
    page.click("a", "Overview");
    page.miss("[aria-label=Failed]", "");
}

#[test]
fn a_failure_shows_its_cause_and_exit_status_and_folds_the_agents_errors() {
    let home = Home::new();
    let script = r"stderr '  at deep\n'; sleep 100ms; error 'Out of credit'";
    home.run(&["run", "-n", "spender", script]).exits(1);
    home.run(&["run", "-n", "command", "-a", "shell", "echo '**as is**'; exit 42"]).exits(1);
    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.link);
    page.click("#list a", "spender");
    page.see(".callout", "Out of credit");
    page.see(".footnote", "Ended");
    page.miss(".ending pre", "at deep");
    page.click(".errors summary", "last errors");
    page.see(".ending pre", "at deep");
    page.click("#list a", "command");
    page.see(".message", "**as is**");
    page.see(".footnote", "exit status 42");
}
