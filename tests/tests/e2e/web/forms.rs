//! Starting a task.

use lanes_tests::home::Home;
use lanes_tests::web::Device::Laptop;

use super::{PIXEL, look};

#[test]
fn the_whole_form_outlasts_a_detour_a_lost_answer_and_a_reload_and_starts_one_task() {
    let home = Home::new();
    home.init_git();
    let other = home.root().join("other");
    home.sh(&format!("git clone -q . {other:?}; echo Remember this > ../notes.txt"));
    home.ok(&["run", "-n", "earlier", "say Hi"]);
    let (_gateway, mut page) = look(&home, Laptop, "");
    page.click("a", "New task");
    page.fill("Prompt", "print blocks");
    page.fill("Directory", other.to_str().unwrap());
    page.act(&["choose", "[name=checkout]", "worktree"]);
    page.act(&["choose", "[name=harness]", "scripted"]);
    page.click("[name=check]", "");
    page.act(&["type", "true"]);
    page.fill("Memory", "2.5");
    page.click("label", "May start child tasks");
    page.act(&["attach", home.project.join("../notes.txt").to_str().unwrap()]);
    page.evaluate(&format!(
        "{{ const clipboardData = new DataTransfer();
        const bytes = Uint8Array.from(atob('{PIXEL}'), (letter) => letter.charCodeAt(0));
        clipboardData.items.add(new File([bytes], 'image.png', {{ type: 'image/png' }}));
        document.querySelector('textarea').dispatchEvent(new ClipboardEvent('paste', {{ clipboardData }})) }}"
    ));
    page.see(".attachments li:has(img)", "image.png");
    page.open_task("earlier");
    page.click("a", "New task");
    page.act(&["loseAnswer", "Submit"]);
    page.click("button", "Start task");
    page.see(".problem", "safe to try again");

    page.act(&["reload"]);
    page.click("button", "Start task");
    page.see(".task-head", "check passed");
    assert_eq!(home.json(&["ls"]).as_array().unwrap().len(), 2);
    let task = home.show("print-blocks");
    assert_eq!(task["worktree"]["origin"], other.to_str().unwrap());
    assert_eq!(
        (&task["delegate"], &task["max_memory_bytes"]),
        (&true.into(), &(5_u64 << 29).into())
    );
    let copies = format!("{}/tasks/*/attachments/*", home.paths.state.display());
    let got = home.sh(&format!("cat {copies}/notes.txt; /usr/bin/base64 -w0 {copies}/image.png"));
    assert_eq!(got, format!("Remember this\n{PIXEL}"));

    page.click("a", "New task");
    page.see("textarea:placeholder-shown", "");
    page.miss(".attachments li", "");
}

#[test]
fn it_offers_the_models_and_the_projects_check_and_asks_before_that_runs() {
    let home = Home::new();
    home.agent_flags(&["--option", "model=small,large"]);
    home.ok(&["run", "say Hi"]);
    home.sh("echo \"check = 'test -d .'\" > .lanes.toml");
    home.init_git();
    let (_gateway, mut page) = look(&home, Laptop, "");
    page.click("a", "New task");
    page.see("[name=check][placeholder='test -d .']", "");
    page.until("[...document.querySelector('[name=model]').list.options].map((it) => it.value) == 'small,large'");
    page.fill("Prompt", "print model");
    page.fill("Model", "large");
    page.click("button", "Start task");
    page.see("dialog pre", "test -d .");
    assert_eq!(home.json(&["ls"]).as_array().unwrap().len(), 1);
    page.click("dialog button", "Accept and start");
    page.see(".message", "large");
    page.see(".task-head", "check passed");
}
