//! The eight tasks of the night, on real harnesses, are reviewed and landed from the page alone.

use lanes_tests::web::{Browser, Device};

use super::look;
use crate::night::evening;

#[test]
fn on_a_laptop() {
    morning(Device::Laptop);
}

#[test]
fn on_a_phone() {
    morning(Device::Phone);
}

#[test]
fn by_keyboard_alone() {
    morning(Device::Keyboard);
}

#[test]
fn in_firefox() {
    morning(Device::Firefox);
}

fn morning(device: Device) {
    let rig = evening();
    let names = ["sha", "docs", "retry", "cache", "port", "timeout", "logging", "licence"];
    rig.run(&[&["wait"], &names[..]].concat()).exits(8);
    let (_gateway, mut page) = look(&rig, device, "");
    page.see("[aria-label=Failed] a:has-text('cache')", "check failed");
    page.see("[aria-label='To land'] h2", "7");
    for part in ["project", "check passed", "+2 −2", "Everything works."] {
        page.see("#list a:has(.name:text-is('sha'))", part);
    }

    page.open_task("cache");
    page.see_on_screen(".verdict", "The check failed after 2 repairs");
    page.see("[aria-label=Check] .output", "no cache yet");
    page.click(".tab", "Changes");
    comment_on_the_first_line(&mut page, device, "Take it out");
    page.click(".follow-up button", "Send 1 comment");
    page.see("[aria-label='Turn 4'] .message", "Everything works.");
    page.see(".task-head", "check passed");

    page.open_task("logging");
    page.click(".tab", "Changes");
    page.act(&["choose", ".toolbar select", "2"]);
    page.see(".index li:has-text('log.js')", "deleted");
    page.more("Undo");
    page.click("dialog button", "Undo");
    page.see("#notice", "Restored 2 files to after turn 1");
    page.act(&["choose", ".toolbar select", "0"]);
    page.see(".index li:has-text('log.js')", "added");
    page.click("[aria-label='Read log.js']", "");
    page.see(".index summary", "1 read");
    page.more("Check again");
    page.see(".task-head", "check passed");

    for (task, command) in [("timeout", "s/5/30/"), ("sha", "s/md5/sha256/")] {
        page.open_task(task);
        page.click(".steps > summary", "step");
        page.click(".step > summary", "sed");
        page.see(".step .code", command);
    }
    page.click(".actions button", "Land");
    page.fill("Commit message", "Move to SHA-256");
    page.click("dialog button", "Land");
    page.see_on_screen(".verdict", "Landed on main");
    page.more("Remove");
    page.click("dialog button", "Remove");
    page.see("#notice", "Removed sha.");

    page.click("#list button", "Land all");
    page.see("dialog", "Land 7 tasks");
    page.click("dialog button", "Land");
    for name in &names[1..] {
        page.see(&format!("#list a:has(.name:text-is('{name}'))"), "landed on main");
    }

    let subjects = rig.sh("git log --reverse --format=%s main");
    assert_eq!(subjects.lines().nth(1), Some("Move to SHA-256"));
    assert_eq!(subjects.lines().count(), 1 + names.len(), "{subjects}");
    assert_eq!(
        rig.sh("cat README.md config.js test/cache.js log.js; git status --short"),
        "# Fetch\nFetches things.\nmodule.exports = { port: 8080, timeout: 30 };\n// Later.\n\
         exports.log = console.error;"
    );
}

fn comment_on_the_first_line(page: &mut Browser, device: Device, words: &str) {
    page.see(".line.added", "no cache yet");
    match device {
        Device::Keyboard => ["]", "ArrowDown", "Enter"].into_iter().for_each(|key| page.press(key)),
        _ => page.click(".line.added .numbers", ""),
    }
    page.fill("Comment on test/cache.js:1", words);
}
