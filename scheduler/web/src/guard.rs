//! Where a request may come from, and what a browser lets the page do.

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

/// The page runs its own files and talks to its own origin. No string can become markup in it.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

pub async fn same_origin(request: Request, next: Next) -> Response {
    if !is_same_origin(request.headers()) {
        let advice = "only Lanes' own page may call, at localhost or 127.0.0.1; \
            from another machine, use `ssh -L`";
        return (StatusCode::FORBIDDEN, advice).into_response();
    }
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (headers, next.run(request).await).into_response()
}

/// The host's name stops DNS rebinding. Its port is free, because `ssh -L` may choose any.
fn is_same_origin(headers: &HeaderMap) -> bool {
    let host = headers.get(header::HOST).map(|host| Authority::try_from(host.as_bytes()));
    let Some(Ok(host)) = host else { return false };
    ["localhost", "127.0.0.1", "[::1]"].contains(&host.host())
        && headers.get(header::ORIGIN).is_none_or(|origin| *origin == format!("http://{host}"))
}
