//! The gateway of `lanes web`: it serves the page, and carries the page's calls to `lanes.v1`.

mod access;
mod bridge;
mod guard;
mod lines;
mod markdown;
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
    "index.html",
    "icon.svg",
    "base.css",
    "board.css",
    "task.css",
    "api.js",
    "approvals.js",
    "board.js",
    "compose.js",
    "dom.js",
    "form.js",
    "list.js",
    "main.js",
    "markdown.js",
    "overview.js",
    "patch.js",
    "scroll.js",
    "steady.js",
    "task.js",
    "timeline.js",
    "token.js",
    "transcript.js",
    "turn.js",
    "words.js",
];

/// `directory` is where the page offers to start a task.
pub fn router(home: Home, token: Token, directory: PathBuf) -> Router {
    let access = Access::new(token);
    let places = async move |State(home): State<Home>| views::places(&home, directory);
    let mut router = Router::new()
        .route("/api/{method}", post(bridge::call))
        .route("/view/approvals", post(views::approvals))
        .route("/view/board", post(views::board))
        .route("/view/changes", post(views::changes))
        .route("/view/transcript", post(turn::transcript))
        .route("/markdown", post(markdown::parse))
        .route("/places", post(places))
        .route_layer(middleware::from_fn_with_state(access.clone(), access::authorize))
        .layer(DefaultBodyLimit::max(access::BODY_LIMIT))
        .route("/hello", post(access::hello).with_state(access));
    for &(name, text) in PAGE {
        let kind = format!("{}; charset=utf-8", mime_guess::from_path(name).first_or_text_plain());
        let path = format!("/{}", name.trim_end_matches("index.html"));
        router = router.route(&path, get(([(CONTENT_TYPE, kind)], text)));
    }
    router.layer(middleware::from_fn(guard::same_origin)).with_state(home)
}
