//! Reading a task's turns.

use lanes_tests::home::Home;
use lanes_tests::web::Device::{Laptop, Phone};
use lanes_tests::web::Gateway;

use super::look;

fn long_message(last: &str) -> String {
    format!(r"say '{}{last}'", r"Line\n\n".repeat(80))
}

#[test]
fn turns_are_drawn_as_they_ran_and_will_run_with_the_live_one_on_screen() {
    let home = Home::new();
    home.start("work", &format!("{}; hang", long_message("First")));
    home.until_state("work", "running");
    (0..12).for_each(|_| home.queue("work", "say Queued"));
    let (_gateway, mut page) = look(&home, Laptop, "work");
    page.see_on_screen(".message p", "First");
    page.fill("Follow-up", &format!("{}; gate go", long_message("Urgent")));
    page.click("button", "Steer now");
    page.see_on_screen(".message p", "Urgent");
    assert_eq!(page.texts(".turn summary .name")[..4], ["Turn 1", "Turn 14", "Turn 2", "Turn 3"]);

    // Words that are too long to steer with are the next turn.
    home.ok(&["steer", "work", &format!("say Steered # {}", "long".repeat(17_000))]);
    page.see(".turn", "Turn 15");
    assert_eq!(page.texts(".queued .name")[..2], ["Turn 15", "Turn 2"]);
    home.open_gate("go");
    page.see(".task-head", "Completed");
    page.miss(".queued", "");
    let order = page.texts(".turn summary .name");
    assert_eq!(order[..4], ["Turn 1", "Turn 14", "Turn 15", "Turn 2"]);
}

#[test]
fn no_turn_goes_missing_while_the_page_is_offline() {
    let home = Home::new();
    home.ok(&["run", "-n", "work", "say 1"]);
    let (gateway, mut page) = look(&home, Laptop, "work");
    page.see(".message", "1");
    let port = gateway.port;
    drop(gateway);
    page.see("#connection", "Out of date");
    (2..=45).for_each(|seq| drop(home.ok(&["send", "work", &format!("say {seq}")])));
    let _gateway = Gateway::on(&home, port);
    page.see(".message", "45");
    let all: Vec<_> = (1..=45).map(|seq| format!("Turn {seq}")).collect();
    assert_eq!(page.texts(".turn summary .name"), all);

    page.act(&["reload"]);
    page.click("button", "Show earlier turns");
    page.miss("button", "Show earlier turns");
    assert_eq!(page.texts(".turn summary .name"), all);
}

#[test]
fn a_failure_opens_at_its_error_each_tab_keeps_its_place_and_the_latest_is_a_press_away() {
    let home = Home::new();
    home.init_git();
    let script = format!("sh 'seq 500 > a'; {}; error 'Out of credit'", long_message("Last"));
    home.run(&["run", "-n", "work", &script]).exits(1);
    let (_gateway, mut page) = look(&home, Laptop, "work");
    page.see(".message", "Last");
    page.see_on_screen(".callout", "Out of credit");
    page.miss(".latest", "");

    let top = |tab| format!("document.querySelector('[aria-label={tab}]').scrollTop");
    page.evaluate(&format!("{} = 300", top("Conversation")));
    page.see(".latest", "");
    page.click(".tab", "Changes");
    page.see_on_screen(".index summary", "1 file");
    page.evaluate(&format!("{} = 2000", top("Changes")));
    page.click(".tab", "Conversation");
    page.click(".tab", "Changes");
    assert_eq!([page.evaluate(&top("Conversation")), page.evaluate(&top("Changes"))], [300, 2000]);
    page.click(".tab", "Conversation");
    page.click(".latest", "");
    page.see_on_screen(".callout", "Out of credit");
}

#[test]
fn both_ends_of_a_long_output_and_of_a_long_turn_can_be_reached() {
    let home = Home::new();
    let work: String =
        (0..300).map(|n| format!("say Try{n}; tool t{n}; tool-end t{n}\n")).collect();
    let output: String = (1..=50_000).map(|line| format!(r"{line}\n")).collect();
    let script = format!(
        "{work}say Now; tool big title=Count; tool-end big output='first{output}'\nsay '# Result'"
    );
    std::fs::write(home.project.join("script"), script).unwrap();
    home.sh("lanes run -q -n long - < script");
    let (_gateway, mut page) = look(&home, Laptop, "long");
    page.see_on_screen(".message h3", "Result");
    assert!(page.texts(".message").len() < 100 && page.requests().len() < 120);

    page.click(".steps > summary", "Count");
    page.click(".step > summary", "Count");
    page.see(".output", "50000");
    page.miss(".output", "first1");
    page.click(".output button", "Show all");
    page.see(".output", "first1");
    page.click(".latest", "");
    page.see_on_screen(".message h3", "Result");
    page.until(
        "Math.abs(document.querySelector('.output').getBoundingClientRect().bottom) < innerHeight",
    );
    (0..2).for_each(|_| page.click("button", "Show earlier parts"));
    page.see(".message", "Try0");
}

#[test]
fn paths_stay_addresses_link_escapes_go_and_text_can_be_copied() {
    let home = Home::new();
    let said = r"See [the config](src/config.rs:42), [a.rs](a.rs) and https://example.test/a_b?c=1.\n\n```sh\necho hi\n```";
    home.ok(&["run", "-n", "words", &format!("tool t title='make all'; tool-end t; say '{said}'")]);
    let titles =
        r"printf 'a\033]0;title\007b\033]2;title\033\\c\033ktitle\033\\d\033[1;31me\033(B\n'";
    home.ok(&["run", "-n", "titles", "-a", "shell", titles]);
    let (_gateway, mut page) = look(&home, Laptop, "words");
    page.see(".message p", "See the config (src/config.rs:42), a.rs and");
    assert_eq!(page.texts(".message a[href^=https]"), ["https://example.test/a_b?c=1"]);
    page.see(".message .code span", "echo");

    page.click(".steps > summary", "");
    page.click(".step > summary", "");
    let whole = said.replace(r"\n", "\n");
    for (place, text) in
        [(".step .code", "make all"), (".message .code", "echo hi"), (".message", &whole)]
    {
        page.click(&format!("{place} > .copy"), "");
        page.see(&format!("{place} > .copy"), "Copied");
        assert_eq!(page.evaluate("navigator.clipboard.readText()"), text);
    }
    page.open_task("titles");
    page.see(".message pre", "a");
    assert_eq!(page.texts(".message pre"), ["abcde\n"]);
}

#[test]
fn a_narrow_screen_has_room_for_all_of_it() {
    let home = Home::new();
    home.init_git();
    let wide = "wide ".repeat(40);
    let cells = "|a_long_heading".repeat(6);
    let said = format!(r"```\n{wide}\n```\n\n{cells}\n{}\n{cells}", "|-".repeat(6));
    let script =
        format!(r"append a '{wide}\n'; say '{said}'; note said; heed; gate go; error Broken");
    home.start("a-task-with-quite-a-long-name-indeed", &script);
    home.until_noted("said");
    home.queue("a-task-with-quite-a-long-name-indeed", "say Next");
    let (_gateway, mut page) = look(&home, Phone, "a-task-with-quite-a-long-name-indeed");
    let is_all_on_screen = |page: &mut lanes_tests::web::Browser, buttons: &[&str]| {
        for width in ["390", "320"] {
            page.act(&["resize", width, "640"]);
            page.see_on_screen(".back", "");
            for label in ["Conversation", "Changes", "More"].iter().chain(buttons) {
                page.see_on_screen(".task-head button", label);
            }
            page.until("[...document.querySelectorAll('html, main, .scroller')].every((box) => box.scrollWidth <= box.clientWidth)");
        }
    };
    page.see(".message table", "a_long_heading");
    page.until("document.querySelectorAll('.message side-scroll:state(right)').length == 2");
    page.until("document.querySelector('.message pre').offsetHeight < 60");

    // A keyboard leaves about this much.
    page.act(&["resize", "320", "290"]);
    page.fill("Follow-up", "Gently");
    page.until("document.querySelector('.scroller').clientHeight > 180");
    for label in ["Queue", "Steer now", "Attach"] {
        page.see_on_screen(".follow-up button", label);
    }
    page.click(".follow-up button:text-is('Steer')", "");
    page.see("#notice", "The running turn took your words");
    is_all_on_screen(&mut page, &["Interrupt turn 1"]);
    page.see(".steer", "Gently");

    home.open_gate("go");
    is_all_on_screen(&mut page, &["Retry turn 1", "Resume 1 held turn"]);
    page.click(".tab", "Changes");
    page.see(".file side-scroll:state(right)", "wide");
    is_all_on_screen(&mut page, &[]);
}
