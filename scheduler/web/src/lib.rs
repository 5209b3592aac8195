//! The gateway of `lanes web`: it serves the page, and carries the page's calls to `lanes.v1`.

mod access;
mod board;
mod bridge;
mod changes;
mod colour;
mod guard;
mod lines;
mod markdown;
mod rows;
mod task;
mod token;
mod turn;
mod views;

use std::path::PathBuf;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::CONTENT_TYPE;
use axum::routing::{get, post};
use axum::{Router, middleware};
use lanes_setup::home::Home;

use self::access::Access;
pub use self::token::Token;

macro_rules! embed {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("page/", $name)))),*] };
}

/// The page's files. They hold no data, so they are served without the token.
const PAGE: &[(&str, &str)] = embed![
    "actions.js",
    "api.js",
    "approvals.js",
    "attachments.js",
    "base.css",
    "board.css",
    "board.js",
    "changes.css",
    "changes.js",
    "comments.js",
    "controls.js",
    "conversation.css",
    "dom.js",
    "draft.js",
    "file.js",
    "follow-up.js",
    "form.js",
    "forms.css",
    "groups.js",
    "heading.js",
    "icon.svg",
    "index.html",
    "keys.js",
    "list.js",
    "main.js",
    "markdown.js",
    "new-task.js",
    "outage.js",
    "overview.js",
    "parts.js",
    "scroll.js",
    "search.js",
    "sentences.js",
    "steady.js",
    "storage.js",
    "task.css",
    "task.js",
    "text.js",
    "timeline.js",
    "token.js",
    "transcript.js",
    "turn.js",
    "usage.js",
    "words.js",
];

/// `directory` is where the page offers to start a task.
pub fn router(home: Home, token: Token, directory: PathBuf) -> Router {
    let access = Access::new(token);
    let places = async move |State(home): State<Home>| views::places(&home, directory);
    let mut router = Router::new()
        .route("/api/{method}", post(bridge::call))
        .route("/view/approvals", post(views::approvals))
        .route("/view/board", post(board::watch))
        .route("/view/changes", post(changes::changes))
        .route("/view/overview", post(views::overview))
        .route("/view/project", post(views::project))
        .route("/view/search", post(board::search))
        .route("/view/task", post(task::task))
        .route("/view/transcript", post(turn::transcript))
        .route("/colour", post(colour::colour))
        .route("/markdown", post(markdown::parse))
        .route("/places", post(places))
        .route_layer(middleware::from_fn_with_state(access.clone(), access::authorize))
        .layer(DefaultBodyLimit::max(access::BODY_LIMIT))
        .route("/hello", post(access::hello).with_state(access));
    for &(name, text) in PAGE {
        let kind = format!("{}; charset=utf-8", mime_guess::from_path(name).first_or_text_plain());
        let path = format!("/{}", name.trim_end_matches("index.html"));
        let text =
            if path == "/" { text.replace("<!-- modules -->", &preloads()) } else { text.into() };
        router = router.route(&path, get(([(CONTENT_TYPE, kind)], text)));
    }
    router.layer(middleware::from_fn(guard::same_origin)).with_state(home)
}

/// Has the browser ask for all modules at once, and not for each when it has read its importer.
fn preloads() -> String {
    let modules = PAGE.iter().filter(|(name, _)| name.ends_with(".js"));
    modules.map(|(name, _)| format!(r#"<link rel="modulepreload" href="{name}" />"#)).collect()
}
