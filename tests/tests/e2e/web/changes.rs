//! Reviewing what a task changed.

use lanes_tests::home::Home;
use lanes_tests::web::Device::Laptop;
use serde_json::json;

use super::{PIXEL, look};

fn shell(home: &Home, task: &str, command: &str) {
    home.ok(&["run", "-n", task, "-a", "shell", command]);
}

#[test]
fn every_kind_of_change_shows_as_what_it_is() {
    let home = Home::new();
    home.sh(r"seq 30 > old.txt; echo a > gone; echo b > full; echo c > run.sh; echo d > kind
        printf 'one\r\ntwo\r\n' > dos; printf 'caf\351\n' > latin; echo e > 'move me é'");
    home.init_git();
    let edits = format!(
        r#"mv old.txt new.txt; sed -i s/^20/twenty/ new.txt; rm gone; : > full; chmod +x run.sh
        ln -s new.txt link; echo {PIXEL} | /usr/bin/base64 -d > dot.png; echo é > résumé.md; touch nothing
        mkdir 'plan b'; printf 'diff --git a/x b/x' > 'plan b/notes.txt'; rm kind; ln -s link kind
        sed -i s/two/2/ dos; printf 'th\351\n' >> latin; mv 'move me é' 'plan b/"moved"'"#
    );
    shell(&home, "edit", &edits);
    let (_gateway, mut page) = look(&home, Laptop, "edit");
    page.click(".tab", "Changes");
    page.see(".index summary", "14 files");
    assert_eq!(
        page.texts(".index li"),
        [
            "modifieddos+1 −1",
            "addeddot.png (binary, 70 bytes)",
            "modifiedfull (emptied)+0 −1",
            "deletedgone+0 −1",
            "deletedkind+0 −1",
            "addedkind (symbolic link)+1 −0",
            "modifiedlatin+1 −0",
            "addedlink (symbolic link)+1 −0",
            "renamedold.txt → new.txt+1 −1",
            "addednothing (empty)",
            "renamedmove me é → plan b/\"moved\"",
            "addedplan b/notes.txt+1 −0",
            "modifiedrun.sh (made executable)",
            "addedrésumé.md+1 −0",
        ]
    );
    page.until("document.querySelector('[aria-label=\"dot.png\"] img').naturalWidth == 1");
    assert_eq!(page.texts("[aria-label=dos] .line"), ["one", "two", "2"]);
    page.click(".index button", "new.txt");
    page.see_on_screen("[aria-label='new.txt'] .line.added:has([data-now='20'])", "twenty");
    page.see("[aria-label='new.txt'] .line.removed:has([data-old='20'])", "20");
}

#[test]
fn changes_follow_a_turn_keep_what_was_read_and_outlast_a_failed_request() {
    let home = Home::new();
    home.init_git();
    let script = r"append a.rs 'fn main() {}\n'; append b.txt 'one\n'; note wrote; gate more; \
        append b.txt 'two\n'; append c.txt 'three\n'; gate end; say Done";
    home.start("work", &script.replace("\\\n", ""));
    home.until_noted("wrote");
    let (_gateway, mut page) = look(&home, Laptop, "work");
    page.act(&["fail", "/view/changes"]);
    page.click(".tab", "Changes");
    page.see(".status-line", "Still at work");
    page.see(".line .keyword", "fn");
    page.click("[aria-label='Read a.rs']", "");
    page.click("[aria-label='Read b.txt']", "");
    page.miss(".line", "");

    home.open_gate("more");
    page.see(".line", "three");
    assert_eq!(page.texts(".line"), ["one", "two", "three"], "what changed is unread again");
    home.open_gate("end");
    page.see(".task-head", "Completed");
    page.miss(".status-line", "Still at work");

    page.act(&["fail", "/view/changes"]);
    page.click("button", "Refresh");
    page.see(".changes .callout", "No answer");
    page.see(".line", "three");
    page.click("button", "Try again");
    page.miss(".changes .callout", "");
    page.act(&["reload"]);
    page.click(".tab", "Changes");
    page.see(".index summary", "1 read");
}

#[test]
fn comments_outlast_a_reload_and_their_lines_and_go_back_as_one_prompt() {
    let home = Home::new();
    home.sh("seq 3 > a");
    home.init_git();
    home.ok(&["run", "-n", "work", "sh 'sed -i s/2/two/ a; echo new > b'"]);
    let (_gateway, mut page) = look(&home, Laptop, "work");
    page.click(".tab", "Changes");
    page.click("[aria-label=b] .numbers", "");
    page.act(&["type", "Needless, no joke"]);
    page.click(".line.removed .numbers", "");
    page.act(&["type", "Keep it"]);
    page.click(".line.added .numbers", "");
    page.press("Escape");

    home.sh("rm b");
    page.act(&["reload"]);
    page.click(".tab", "Changes");
    page.see(".strays .comment", "b:1");
    page.see(".line.removed + .comment", "a:2");
    page.fill("Follow-up", "Nearly.");
    page.act(&["hold", "Send"]);
    page.click("button", "Send 2 comments");
    page.click("a", "Overview");
    page.open_task("work");
    page.click("#reply", "");
    page.act(&["type", "Next"]);
    page.act(&["release"]);
    page.until("document.getElementById('reply').value == 'Next'");
    page.miss("button", "comments");
    page.see("[aria-label='Turn 2'] .message", "");
    assert_eq!(
        page.texts("[aria-label='Turn 2'] .prompt pre"),
        ["Nearly.\n\nI reviewed your changes. Please address each of these comments.\n\n\
          a:2 (a removed line)\n> 2\nKeep it\n\nb:1\n> new\nNeedless, no joke"]
    );
    assert_eq!(page.evaluate("document.querySelectorAll('div.comment').length"), json!(0));
}

#[test]
fn a_long_diff_draws_what_is_near_and_all_of_it_can_be_reached() {
    let home = Home::new();
    home.init_git();
    shell(&home, "long", "seq 20000 > long.txt");
    let (_gateway, mut page) = look(&home, Laptop, "long");
    page.click(".tab", "Changes");
    page.see(".line", "1");
    assert!(page.texts(".line").len() < 1000);
    page.evaluate("document.querySelector('[aria-label=Changes]').scrollTo(0, 1e7)");
    page.see_on_screen(".line .text", "20000");

    page.click(".line .text", "19995");
    page.press("ArrowDown");
    page.see_on_screen(".line.current .text", "199");
    // A shell would run a comment.
    page.click(".line:has-text('19995') .numbers", "");
    assert_eq!(page.texts("div.comment"), [""; 0]);
}
