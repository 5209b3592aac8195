//! Who may use the gateway, and what a browser lets the page do.

use std::fs;
use std::io::Write;

use anyhow::{Context, Result, ensure};
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use constant_time_eq::constant_time_eq;

use lanes_setup::home::Home;

/// The page runs its own files and talks to its own origin. No string can become markup in it.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const TOKEN_DIGITS: usize = 32;

/// The secret in the link. It is not `Debug`, which keeps it out of logs.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    /// The home's token, made on first use. It outlives the gateway so that open pages recover.
    pub fn of(home: &Home) -> Result<Self> {
        let path = home.web_token();
        let shown = path.display();
        if !path.exists() {
            let mut random = [0; TOKEN_DIGITS / 2];
            getrandom::fill(&mut random).map_err(anyhow::Error::msg)?;
            let mut file = tempfile::NamedTempFile::new_in(&home.state)?;
            writeln!(file, "{:0TOKEN_DIGITS$x}", u128::from_le_bytes(random))?;
            file.as_file().sync_all()?;
            // Of two gateways that start together, both read what the first one wrote.
            if let Err(refusal) = file.persist_noclobber(&path) {
                ensure!(path.exists(), "cannot write {shown}: {}", refusal.error);
            }
        }
        let text = fs::read_to_string(&path).with_context(|| format!("cannot read {shown}"))?;
        let token = text.trim();
        ensure!(
            token.len() >= TOKEN_DIGITS && token.bytes().all(|byte| byte.is_ascii_hexdigit()),
            "{shown} does not hold a token; delete it to get a new one"
        );
        Ok(Self(token.to_owned()))
    }

    /// The token is in the fragment, which a browser puts in no request and no `Referer`.
    pub fn link(&self, port: u16) -> String {
        format!("http://127.0.0.1:{port}/#token={}", self.0)
    }
}

/// The token comes in a header: a cookie would also go to every other server on loopback.
pub async fn authorize(State(token): State<Token>, request: Request, next: Next) -> Response {
    let given = request.headers().get(header::AUTHORIZATION);
    let given = given.and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    if given.is_some_and(|given| constant_time_eq(given, token.0.as_bytes())) {
        return next.run(request).await;
    }
    let advice = "the token is missing or wrong; open the link that `lanes web` prints";
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], advice).into_response()
}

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
