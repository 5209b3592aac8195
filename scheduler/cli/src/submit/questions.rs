//! Submits a task, and puts to a person who is there what the scheduler cannot decide.

use anyhow::{Context as _, Result};
use lanes_client::{Client, reason, status_of, text};
use lanes_proto::v1::{Checkout, GetProjectRequest, SubmitRequest, SubmitResponse};

use crate::context::Context;
use crate::screen::{self, Screen};
use crate::trust;

pub async fn submit(cx: &mut Context, mut request: SubmitRequest) -> Result<SubmitResponse> {
    let can_ask = !cx.json && screen::can_ask() && !cx.home.is_inside_lane();
    request.refuse_if_checkout_held = can_ask
        && request.after.is_empty()
        && matches!(request.checkout(), Checkout::Unspecified | Checkout::Exclusive);
    loop {
        let refusal = match cx.scheduler.call_traced(Client::submit, request.clone()).await {
            Err(refusal) if can_ask => refusal,
            answer => return answer,
        };
        match status_of(&refusal).and_then(reason).as_deref() {
            Some("CHECKOUT_HELD") if request.refuse_if_checkout_held => {
                let checkout = ask_for_checkout(&refusal.to_string()).await?;
                request.set_checkout(checkout.unwrap_or(request.checkout()));
                request.refuse_if_checkout_held = false;
            }
            Some("UNTRUSTED") => {
                match cx.scheduler.call(Client::get_project, place(&request)).await {
                    Ok(project) if !project.trusted => trust::ask(cx, project).await?,
                    _ => return Err(refusal),
                }
            }
            _ => return Err(refusal),
        }
    }
}

/// `None` to wait for it.
async fn ask_for_checkout(refusal: &str) -> Result<Option<Checkout>> {
    let mut screen = Screen::new();
    screen.forget_typing();
    screen.remark(&text::visible(refusal));
    loop {
        let answer =
            screen.ask("Use a [w]orktree, [s]hare the checkout, or [q]ueue and wait?").await;
        match answer.context("nothing was started")?.as_str() {
            "w" | "worktree" => return Ok(Some(Checkout::Worktree)),
            "s" | "share" => return Ok(Some(Checkout::Shared)),
            "q" | "queue" | "wait" => return Ok(None),
            _ => {}
        }
    }
}

/// Where the task would work.
fn place(request: &SubmitRequest) -> GetProjectRequest {
    let task = match (&*request.directory, &*request.in_task) {
        ("", "") if request.fork_of.is_empty() => &request.handoff_from,
        ("", "") => &request.fork_of,
        _ => &request.in_task,
    };
    GetProjectRequest { directory: request.directory.clone(), task: task.clone() }
}
