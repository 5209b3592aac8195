//! `web`: the browser page.

use std::env;
use std::net::Ipv4Addr;

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use lanes_web::Token;
use serde_json::json;
use tokio::net::TcpListener;

use super::context::Context;
use super::exit::Exit;
use super::output;

/// Serve the browser page on loopback, and print its link
#[derive(Args)]
pub struct Web {
    /// 0 takes any free port
    #[arg(long, default_value_t = 7433)]
    port: u16,
}

impl Web {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        ensure!(
            !cx.home.is_inside_lane(),
            "the page answers approvals, so an agent may not serve it; run `lanes web` in your own shell"
        );
        cx.home.prepare()?;
        let token = Token::of(&cx.home)?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)).await;
        let listener = listener.with_context(|| {
            format!(
                "cannot listen on port {}; stop what uses it, perhaps another `lanes web`, or choose another with --port",
                self.port
            )
        })?;
        cx.scheduler.client().await?;
        let link = token.link(listener.local_addr()?.port());
        if cx.json {
            output::json(&json!({ "url": link }));
        } else {
            output::line(link);
            output::remark(
                "Whoever has this link can run commands as you. Ctrl-C stops the page, and no task.",
            );
        }
        let router =
            lanes_web::router(cx.home.clone(), token, env::current_dir().unwrap_or_default());
        axum::serve(listener, router).await?;
        Ok(Exit::Done)
    }
}
