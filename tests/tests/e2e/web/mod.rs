//! `lanes web` in real browsers, with the scripted agent but for the morning.

mod approvals;
mod changes;
mod connection;
mod controls;
mod conversation;
mod forms;
mod guards;
mod keys;
mod list;
mod morning;
mod page;
mod screens;
mod token;
pub mod types;

use lanes_tests::home::Home;
use lanes_tests::web::{Browser, Device, Gateway};

/// The page, at this task unless the name is empty.
#[track_caller]
fn look(home: &Home, device: Device, task: &str) -> (Gateway, Browser) {
    let gateway = Gateway::start(home);
    let mut page = Browser::on(device, home, &gateway.link);
    if !task.is_empty() {
        page.open_task(task);
    }
    (gateway, page)
}

/// A picture of one pixel.
const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
