//! The gateway of `lanes web`: it serves the page, and carries the page's calls to `lanes.v1`.

mod bridge;
mod guard;
mod markdown;

use std::path::PathBuf;

use axum::extract::DefaultBodyLimit;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use lanes_proto::PROMPT_LIMIT;
use serde_json::json;

pub use guard::Token;

use lanes_setup::home::Home;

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
    "list.js",
    "main.js",
    "markdown.js",
    "overview.js",
    "patch.js",
    "scroll.js",
    "task.js",
    "timeline.js",
    "transcript.js",
    "turn.js",
    "words.js",
];

/// `directory` is where the page offers to start a task.
pub fn router(home: Home, token: Token, directory: PathBuf) -> Router {
    let user_home = std::env::home_dir().unwrap_or_default();
    let places =
        json!({ "directory": directory.to_string_lossy(), "home": user_home.to_string_lossy() });
    let mut router = Router::new()
        .route("/api/{method}", post(bridge::call))
        .route("/markdown", post(markdown::parse))
        .route("/places", post(Json(places)))
        .route_layer(middleware::from_fn_with_state(token, guard::authorize))
        // JSON writes a line end or a quote as two bytes.
        .layer(DefaultBodyLimit::max(2 * PROMPT_LIMIT));
    for &(name, text) in PAGE {
        let kind = format!("{}; charset=utf-8", mime_guess::from_path(name).first_or_text_plain());
        let path = format!("/{}", name.trim_end_matches("index.html"));
        router = router.route(&path, get(([(CONTENT_TYPE, kind)], text)));
    }
    router.layer(middleware::from_fn(guard::same_origin)).with_state(home)
}
