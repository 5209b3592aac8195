//! Finding tasks, and the overview.

use lanes_tests::home::{Home, Setup};
use lanes_tests::web::Device::{Laptop, Phone};

use super::look;

#[test]
fn the_list_is_searched_filtered_folded_and_reaches_back_past_its_snapshot() {
    let home = Home::new();
    let other = home.root().join("other");
    std::fs::create_dir(&other).unwrap();
    home.ok(&["run", "-n", "oldest", "call; say 'Found a needle'"]);
    (0..52).for_each(|_| drop(home.ok(&["run", "-a", "shell", "true"])));
    home.run(&["run", "-n", "broke", "-C", other.to_str().unwrap(), "error Broken"]).exits(1);
    home.ok(&["close", "oldest"]);
    let (_gateway, mut page) = look(&home, Laptop, "");
    let only = |name: &str| {
        format!(
            "[...document.querySelectorAll('#list .name')].map((it) => it.textContent) == '{name}'"
        )
    };

    for (words, found) in
        [("NEEDLE", "oldest"), ("brok", "broke"), ("nowhere", ""), ("oldest", "oldest")]
    {
        page.fill("Search", words);
        page.until(&only(found));
    }
    page.see("#list a:has-text('$0.25')", "Found a needle");
    page.fill("Search", "");
    for (filter, value) in [("State", "failed"), ("Project", other.to_str().unwrap())] {
        page.see("#list .name", "true");
        page.act(&["choose", &format!("[aria-label={filter}]"), value]);
        page.until(&only("broke"));
        page.act(&["choose", &format!("[aria-label={filter}]"), ""]);
    }

    page.click("button", "Show older tasks");
    page.until("document.querySelectorAll('#list a').length == 54");
    page.click("h2 button", "Finished");
    page.act(&["reload"]);
    page.see("[aria-expanded=false]", "Finished");
    page.until(&only("broke"));
}

#[test]
fn the_queue_is_in_its_true_order() {
    let home = Home::with(Setup { lanes: Some(1), ..Setup::default() });
    home.ok(&["run", "-n", "oldest", "say Hi"]);
    home.start_hanging("busy", "");
    home.start("first", "say Hi");
    home.queue("oldest", "say Again");
    home.start("last", "say Hi");
    let (_gateway, mut page) = look(&home, Laptop, "");
    page.see("[aria-label=Queue]", "last");
    for place in ["Queue", "Queued"] {
        assert_eq!(page.texts(&format!("[aria-label={place}] .name")), ["first", "oldest", "last"]);
    }
    page.see("[aria-label=Lanes] li:has-text('busy')", "% CPU");
}

#[test]
fn an_agents_row_follows_its_check_in_its_heartbeats_and_its_check_out() {
    let home = Home::with(Setup { config: "[timeouts]\nstale = '4s'".into(), ..Setup::default() });
    let (_gateway, mut page) = look(&home, Laptop, "");
    page.see("h1", "Nothing needs you");
    let row = "[aria-label='Agents started elsewhere'] li:has-text('visitor')";
    home.ok(&["checkin", "--agent", "visitor"]);
    page.see(row, "Stale");
    home.until("the row to be active", || {
        home.ok(&["heartbeat"]);
        page.texts(row).concat().contains("Active")
    });
    home.ok(&["checkout"]);
    page.miss(row, "");
}

#[test]
fn the_timeline_holds_every_task_of_the_night_and_a_touch_chooses_one() {
    let home = Home::with(Setup { lanes: Some(2), ..Setup::default() });
    home.run(&["run", "-n", "first", "call; sleep 300ms; error Broken"]).exits(1);
    (0..20).for_each(|_| drop(home.ok(&["run", "-a", "shell", "true"])));
    let (_gateway, mut page) = look(&home, Phone, "");
    page.click("a", "Overview");
    page.see(".usage tr:has-text('scripted')", "$0.25");
    page.until("document.querySelectorAll('.bar').length == 21");
    page.click(".bar.bad", "");
    page.see(".timeline p", "first Turn 1 · Failed: agent error");
    page.click("[aria-label='Later turn']", "");
    page.see(".timeline p", "Completed");
    page.click("[aria-label='Earlier turn']", "");
    page.click(".timeline a", "first");
    page.see(".footnote", "peak memory");
}

#[test]
fn no_number_of_newer_tasks_hides_work_that_is_to_land() {
    let home = Home::new();
    home.init_git();
    home.ok(&["run", "-n", "done", "--worktree", r"append a 'one\n'; say Done"]);
    home.ok(&["close", "done"]);
    let outside = home.root().to_str().unwrap();
    (0..52).for_each(|_| drop(home.ok(&["run", "-a", "shell", "-C", outside, "true"])));
    let (_gateway, mut page) = look(&home, Laptop, "");
    page.see("[aria-label='To land']", "done");
    assert_eq!(home.json(&["ls", "--state", "to_land"]).as_array().unwrap().len(), 1);
}
