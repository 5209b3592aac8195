//! A limit that says when it ends, as each provider says it.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;
use serde_json::{Value, json};

use super::request::Api;
use crate::words::Words;

#[derive(Clone, Debug)]
pub struct Limit {
    wait: Duration,
    /// Which of a subscription's limits it is, in Anthropic's word. Else it is an API key's.
    plan: Option<String>,
}

impl Limit {
    pub fn parse(words: &mut Words) -> Result<Self> {
        let plan = words.value("plan");
        Ok(Self { wait: humantime::parse_duration(&words.word("a duration")?)?, plan })
    }

    /// Adds to the body's `error`, and gives the headers.
    pub fn tell(&self, api: Api, error: &mut Value) -> Vec<(String, String)> {
        let wait = self.wait.as_secs();
        let reset =
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() + wait;
        let headers = |prefix: &str, pairs: &[(&str, &str)]| {
            pairs.iter().map(|(name, value)| (format!("{prefix}{name}"), (*value).into())).collect()
        };
        match (api, &self.plan) {
            (Api::Messages, Some(plan)) => {
                let reset = reset.to_string();
                let pairs =
                    [("status", "rejected"), ("reset", &reset), ("representative-claim", plan)];
                headers("anthropic-ratelimit-unified-", &pairs)
            }
            (Api::Responses, Some(_)) => {
                *error = json!({
                    "type": "usage_limit_reached", "message": "The usage limit has been reached",
                    "plan_type": "plus", "resets_at": reset, "resets_in_seconds": wait,
                });
                let reset = reset.to_string();
                let pairs =
                    [("used-percent", "100"), ("window-minutes", "300"), ("reset-at", &reset)];
                headers("x-codex-primary-", &pairs)
            }
            _ => {
                if api == Api::Gemini {
                    let kind = "type.googleapis.com/google.rpc.RetryInfo";
                    error["details"] = json!([{"@type": kind, "retryDelay": format!("{wait}s")}]);
                }
                headers("", &[("retry-after", &wait.to_string())])
            }
        }
    }
}
