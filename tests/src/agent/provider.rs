//! The model behind the `call` step, which charges for each call and refuses when a test says so.

use std::fs;
use std::io::Write;
use std::time::SystemTime;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

use super::folder::{Folder, append_line, open_append, read_lines};
use super::wire::RpcError;

/// In dollars.
const PRICE: f64 = 0.25;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Refusal {
    /// Until this time, which it names; or with no end in sight.
    Limit(Option<SystemTime>),
    Outage,
    Login,
}

impl Folder {
    /// How calls are answered from now on.
    pub fn refuse(&self, refusal: Option<Refusal>) -> Result<()> {
        let file = tempfile::NamedTempFile::new_in(self.path())?;
        append_line(file.as_file(), &refusal)?;
        file.persist(self.path().join("refusal.json"))?;
        Ok(())
    }

    /// What a session has cost so far.
    pub fn bill(&self, session: &str) -> f64 {
        let calls = fs::metadata(self.path().join(format!("bill-{session}")));
        calls.map_or(0, |file| file.len()) as f64 * PRICE
    }

    /// Gives the session's new [`Self::bill`].
    pub(super) fn call_model(&self, session: &str) -> Result<f64> {
        let refusal = read_lines(&self.path().join("refusal.json"))?.pop().flatten();
        let error = match refusal {
            Some(Refusal::Limit(Some(reset))) if reset > SystemTime::now() => {
                let reset = humantime::format_rfc3339_millis(reset);
                RpcError(-32003, format!("The usage limit resets at {reset}"))
            }
            Some(Refusal::Limit(None)) => RpcError(-32603, "HTTP 429: slow down".into()),
            Some(Refusal::Outage) => RpcError(-32603, "HTTP 503: overloaded".into()),
            Some(Refusal::Login) => RpcError(-32000, "The key is not valid".into()),
            _ => {
                open_append(&self.path().join(format!("bill-{session}")))?.write_all(b".")?;
                return Ok(self.bill(session));
            }
        };
        Err(anyhow!(error))
    }
}
