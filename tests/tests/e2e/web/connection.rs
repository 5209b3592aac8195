//! What watching costs, and how the page gets over a break.

use std::sync::atomic::Ordering;
use std::time::Duration;

use lanes_proto::v1::WatchRequest;
use lanes_tests::home::{Home, Signal};
use lanes_tests::web::{Browser, Gateway};
use prost_reflect::prost::Message;

#[test]
fn the_page_says_when_it_is_out_of_date_and_recovers_with_no_text_lost_or_repeated() {
    let home = Home::new();
    home.start("work", "say 1; gate a; say 2; gate b; say 3; gate c; say 4");
    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.link);
    page.click("#list a", "work");
    page.see(".message", "1");

    let port = gateway.port;
    drop(gateway);
    page.see("#connection", "Out of date");
    home.open_gate("a");
    let _gateway = Gateway::on(&home, port);
    page.see(".message", "12");
    page.miss("#connection", "Out of date");

    home.ok(&["restart"]);
    home.open_gate("b");
    page.see(".message", "123");

    home.kill(home.scheduler_pid());
    home.open_gate("c");
    page.see(".task-head", "Completed");
    page.see(".message", "1234");
    assert_eq!(page.evaluate("document.querySelector('.message p').textContent"), "1234");
}

#[test]
fn the_page_leaves_a_scheduler_that_was_shut_down_alone_until_asked() {
    let home = Home::new();
    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.link);
    page.see("#list", "No tasks yet");
    home.ok(&["shutdown"]);
    page.see("#connection", "The scheduler was shut down");
    page.requests();
    let mut attempts = 0;
    home.until("the page to try twice more", || {
        attempts += page.requests().len();
        attempts >= 2
    });
    assert_eq!(home.ok(&["shutdown"]), "No scheduler is running.");

    home.start("later", "say hi");
    page.see("#list", "later");
    home.ok(&["shutdown"]);
    page.click("button", "Start the scheduler");
    page.miss("#connection", "Out of date");
}

#[test]
fn a_prompt_whose_answer_was_lost_survives_a_reload_and_is_queued_once() {
    let home = Home::new();
    home.ok(&["run", "-n", "work", "say hi"]);
    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.link);
    page.click("#list a", "work");
    page.act(&["loseAnswer", "Send"]);
    page.fill("Follow-up", "say once");
    page.click("button", "Send");
    page.see(".problem", "safe to try again");
    home.ok(&["wait", "work"]);

    page.act(&["reload"]);
    page.see(".task-head", "Completed");
    assert_eq!(page.evaluate("document.getElementById('reply').value"), "say once");
    page.click("button", "Send");
    page.see("#reply:placeholder-shown", "");
    assert_eq!(home.show("work")["turns"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn a_streaming_task_costs_a_watcher_under_1_kb_a_minute_and_the_page_asks_for_nothing() {
    /// gRPC's prefix and HTTP/2's frame header.
    const FRAMING: usize = 5 + 9;
    let home = Home::new();
    // Thinking and speaking take turns, so that the activity keeps changing too.
    home.start(
        "chatty",
        "say go; note streaming; bg repeat every=70ms think hm; repeat every=50ms say word",
    );
    home.until_noted("streaming");
    let gateway = Gateway::start(&home);
    let (link, received) = gateway.forward();
    let mut page = Browser::open(&home, &link);
    page.see(".timeline", "chatty");
    let mut watch = home.client().await.watch(WatchRequest::default()).await.unwrap().into_inner();
    assert!(watch.message().await.unwrap().unwrap().snapshot);
    // The page has long finished loading by the first change.
    watch.message().await.unwrap();
    page.requests();

    let (before, mut raw) = (received.load(Ordering::Relaxed), 0);
    let count = async {
        while let Some(change) = watch.message().await.unwrap() {
            raw += change.encoded_len() + FRAMING;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), count).await.expect_err("an open stream");
    let to_page = received.load(Ordering::Relaxed) - before;
    println!("In a minute: {raw} bytes to a Watch client, {to_page} bytes to the page");
    assert!((1..1000).contains(&raw) && (1..1000).contains(&to_page));
    assert_eq!(page.requests(), [""; 0]);
}

#[test]
fn a_tool_call_that_spans_a_break_is_still_one_call() {
    let home = Home::new();
    let script = "tool t title=Build input='\"make\"' output=one; tool left title=Left; gate go; \
        tool-end t output=onetwo; say Done";
    home.start("work", script);
    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.link);
    page.click("#list a", "work");
    page.click(".steps > summary", "2 steps");
    page.click(".step > summary", "Build");
    page.see(".step .output", "one");

    let port = gateway.port;
    drop(gateway);
    home.open_gate("go");
    home.ok(&["wait", "work"]);
    let _gateway = Gateway::on(&home, port);
    page.see(".step:has-text('Left')", "unfinished");
    let steps = "[...document.querySelectorAll('.step')].map((step) => step.textContent)";
    assert_eq!(
        page.evaluate(steps),
        serde_json::json!(["BuildCopymakeCopyonetwo", "Leftunfinished"])
    );
}

#[test]
fn a_frozen_scheduler_shows_and_a_press_waits_for_it_in_plain_sight() {
    let home = Home::new();
    home.start_hanging("work", "");
    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.link);
    page.open_task("work");
    page.see("button", "Interrupt turn 1");
    let scheduler = home.scheduler_pid();
    home.signal(scheduler, Signal::SIGSTOP);
    page.click("button", "Interrupt turn 1");
    page.see("[aria-busy]", "Interrupt turn 1");
    page.see("#notice", "has not answered yet");
    page.see(".out-of-date #connection", "does not answer");
    home.signal(scheduler, Signal::SIGCONT);
    page.see(".task-head", "Interrupted");
    page.miss("#notice, #connection", "answer");
}

#[test]
fn an_error_shows_for_as_long_as_it_is_true() {
    let home = Home::new();
    home.ok(&["run", "-n", "work", "say Hi"]);
    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.link);
    page.open_task("work");
    home.ok(&["shutdown"]);
    page.see("#connection", "shut down");
    page.more("Close");
    page.see("#notice", "not running");

    let config = std::fs::read(&home.paths.config).unwrap();
    std::fs::write(&home.paths.config, "lanez = 2").unwrap();
    page.click("button", "Start the scheduler");
    page.see("#connection", "lanez");
    std::fs::write(&home.paths.config, "lanex = 2").unwrap();
    home.until("the new reason", || {
        let shown = page.texts("#connection").concat();
        assert!(shown.contains("cannot start"), "{shown}");
        shown.contains("lanex")
    });
    std::fs::write(&home.paths.config, config).unwrap();
    page.miss("#connection", "Out of date");
    assert_eq!(page.texts("#notice p"), [""; 0]);
}
