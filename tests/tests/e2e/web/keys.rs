//! Keys, and where the focus goes.

use lanes_tests::home::Home;
use lanes_tests::web::Device::{Keyboard, Laptop};

use super::look;

#[test]
fn what_is_typed_after_a_click_on_send_or_start_is_text() {
    let home = Home::new();
    home.ok(&["run", "-n", "work", "say Hi"]);
    let (_gateway, mut page) = look(&home, Laptop, "work");
    page.fill("Follow-up", "say Again");
    page.click("button", "Send");
    page.act(&["type", "no joke"]);
    page.see(".message", "Again");
    page.until("document.getElementById('reply').value == 'no joke'");

    page.click("a", "New task");
    page.fill("Prompt", "say Started");
    page.click("button", "Start task");
    page.see(".message", "Started");
    page.act(&["type", "nor ok"]);
    page.until("document.getElementById('reply').value == 'nor ok'");
    page.press("Escape");
    page.press("?");
    page.see("dialog", "Opens the next task");
}

#[test]
fn j_goes_through_every_request_as_each_is_answered() {
    let home = Home::new();
    for name in ["one", "two", "three"] {
        home.start(name, &format!("ask t title={name}"));
        home.until_approval(name);
    }
    let (_gateway, mut page) = look(&home, Keyboard, "");
    page.see("[aria-label='Needs you'] h2", "3");
    for name in ["one", "two", "three"] {
        page.press("j");
        page.see(".dock .approval", name);
        page.press("a");
        page.click(".approval button", "Allow once");
        page.see(".task-head", "Completed");
    }
}

#[test]
fn the_first_request_is_near_and_the_focus_outlives_a_card_that_is_answered_elsewhere() {
    let home = Home::new();
    (0..20).for_each(|_| drop(home.ok(&["run", "-a", "shell", "true"])));
    let ids = ["one", "two"].map(|name| {
        home.start(name, &format!("ask t title={name}"));
        home.until_approval(name)
    });
    let (_gateway, mut page) = look(&home, Keyboard, "");
    assert!(page.act(&["reach", ".approval button", "Allow once"]).as_u64() <= Some(3));

    home.ok(&["approve", "one", &ids[0]]);
    page.until(&format!("document.activeElement.id == 'approval-{}'", ids[1]));
    home.ok(&["approve", "two", &ids[1]]);
    page.miss(".approval", "");
    assert_eq!(page.evaluate("document.activeElement.id"), "view");
}
