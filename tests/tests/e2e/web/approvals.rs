//! What a request's card shows, and what may answer it.

use lanes_tests::home::{Home, Signal};
use lanes_tests::web::{Browser, Gateway};
use serde_json::json;

#[test]
fn a_card_shows_all_that_the_request_says_and_on_a_phone_that_it_goes_on() {
    let home = Home::new();
    let input =
        json!({ "command": "ls\u{200b}", "cwd": "/etc", "dangerouslyDisableSandbox": true });
    let file = format!("{}rm -r data", r"fine\n".repeat(60));
    let text = "This will DROP TABLE users";
    home.start("work", &format!("ask t output='{text}' input='{input}' path=a old=a new='{file}'"));
    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.link);
    page.act(&["resize", "360", "740"]);
    page.click("#list a", "work");
    let directory = home.project.to_str().unwrap();
    for part in
        [text, r"ls\u{200b}", r#"cwd: "/etc""#, "dangerouslyDisableSandbox: true", directory]
    {
        page.see(".dock .approval", part);
    }

    let is_cut = "[...document.querySelectorAll('.approval *')].some((box) => \
        getComputedStyle(box).overflowY != 'visible' && box.scrollHeight > box.clientHeight)";
    assert_eq!(page.evaluate(is_cut), false);
    let sign = "getComputedStyle(document.querySelector('.follow-up'), '::before').content";
    assert!(page.evaluate(sign).to_string().contains("goes on below"));
    page.evaluate("document.querySelector('.answers').scrollIntoView()");
    home.until("the sign to go", || page.evaluate(sign) == "none");
    page.click("button", "Allow once");
    home.ok(&["wait", "work"]);
}

/// Presses where the first card's first button is, as soon as that card has gone and again half a
/// second later. `presses` then holds the id of the card that each one hit.
const PRESS_WHERE_THE_FIRST_CARD_WAS: &str = "{
    const first = document.querySelector('.approval');
    const { x, y } = first.querySelector('.answers button').getBoundingClientRect();
    window.presses = [];
    const press = () => {
      const target = document.elementFromPoint(x + 10, y + 10);
      presses.push(target.closest('button')?.closest('.approval').id);
      target.click();
    };
    const observer = new MutationObserver(() => {
      if (first.isConnected) return;
      observer.disconnect();
      press();
      // No timer is on time on a busy machine.
      const gone = performance.now();
      while (performance.now() < gone + 500);
      if (performance.now() < gone + 900) press();
    });
    observer.observe(document.body, { childList: true, subtree: true });
}";

#[test]
fn no_press_answers_a_card_that_has_just_moved_under_the_pointer() {
    let home = Home::new();
    home.start("a", "ask t title='cargo test'");
    let first = home.until_approval("a");
    home.start("b", "ask t title='git push --force'");
    let second = home.until_approval("b");
    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.link);
    page.see(".approval:has-text('git push') button:not([aria-disabled=true])", "Allow once");
    page.evaluate(PRESS_WHERE_THE_FIRST_CARD_WAS);
    home.ok(&["approve", "a", &first]);
    page.miss(".approval", "cargo test");
    assert_eq!(page.evaluate("presses[0]"), format!("approval-{second}"));

    assert!(!page.requests().iter().any(|url| url.ends_with("/Answer")));
    page.click(".approval button", "Deny");
    home.ok(&["wait", "b"]);
    assert_eq!(home.ok(&["result", "b"]), "t: reject_once");
}

#[test]
fn a_withdrawn_request_gives_its_place_to_the_next() {
    let home = Home::new();
    let script = "bg ask one title=First; gate go; withdraw one; bg ask two title=Second; \
        sleep 100ms; note asked; join";
    home.start("work", script);
    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.link);
    page.see(".approval", "First");
    // The worker then reads both messages at once.
    let worker = home.worker_pid("work");
    home.signal(worker, Signal::SIGSTOP);
    home.open_gate("go");
    home.until_noted("asked");
    home.signal(worker, Signal::SIGCONT);
    page.see(".approval", "Second");
    page.miss(".approval", "First");
}

#[test]
fn a_person_chooses_among_alternatives_by_name() {
    let home = Home::new();
    let option = |id, name| json!({ "optionId": id, "name": name, "kind": "allow_once" });
    let request = json!({
        "toolCall": { "toolCallId": "t", "title": "Deploy" },
        "options": [option("first", "production"), option("second", "staging")],
    });
    home.start("work", &format!("request session/request_permission '{request}'"));
    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.link);
    page.click("#list a", "work");
    page.see(".dock .approval", "Deploy");
    let labels = "[...document.querySelectorAll('.answers button')].map((one) => one.textContent)";
    assert_eq!(page.evaluate(labels), json!(["production", "staging", "Deny"]));
    let effect = home.json(&["approvals"])[0]["choices"][1]["effect"].take();
    page.see(".answers p", effect.as_str().unwrap());
    page.click(".approval button", "staging");
    page.see(".message", "second");
    page.see(".steps", "chosen: staging");
}

#[test]
fn a_question_is_filled_in_on_its_card() {
    let home = Home::new();
    let fields = json!({
        "colour": { "type": "string", "enum": ["Red", "<b>Blue</b>"] },
        "size": { "type": "integer", "maximum": 5 },
    });
    home.start("work", &format!("question q schema='{}'", json!({ "properties": fields })));
    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.link);
    page.click(".approval label", "<b>Blue</b>");
    page.fill("size", "9");
    page.open_task("work");
    page.click(".approval button", "Answer");
    page.see("body", "takes at most 5");
    page.fill("size", "3");
    page.click(".approval button", "Answer");
    home.ok(&["wait", "work"]);
    assert!(home.ok(&["result", "work"]).contains(r#"{"colour":"<b>Blue</b>","size":3}"#));
}
