//! The secret in the link.

use std::fs;
use std::io::Write;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use constant_time_eq::constant_time_eq;
use hmac::{Hmac, KeyInit, Mac};
use lanes_setup::home::Home;
use sha2::Sha256;

const DIGITS: usize = 32;

/// It is not `Debug`, which keeps it out of logs.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    /// The home's token, made on first use. It outlives the gateway so that open pages recover.
    pub fn of(home: &Home) -> Result<Self> {
        let path = home.web_token();
        let shown = path.display();
        if !path.exists() {
            let mut file = tempfile::NamedTempFile::new_in(&home.state)?;
            writeln!(file, "{}", random_digits()?)?;
            file.as_file().sync_all()?;
            // Of two gateways that start together, both read what the first one wrote.
            if let Err(refusal) = file.persist_noclobber(&path) {
                ensure!(path.exists(), "cannot write {shown}: {}", refusal.error);
            }
        }
        let text = fs::read_to_string(&path).with_context(|| format!("cannot read {shown}"))?;
        let token = text.trim();
        ensure!(
            token.len() >= DIGITS && token.bytes().all(|byte| byte.is_ascii_hexdigit()),
            "{shown} does not hold a token; delete it to get a new one"
        );
        Ok(Self(token.to_owned()))
    }

    /// The token is in the fragment, which a browser puts in no request and no `Referer`.
    pub fn link(&self, port: u16) -> String {
        format!("http://127.0.0.1:{port}/#token={}", self.0)
    }

    pub(crate) fn is(&self, given: &str) -> bool {
        constant_time_eq(given.as_bytes(), self.0.as_bytes())
    }

    /// HMAC-SHA-256, in base64, of the lines with a line end after each.
    pub(crate) fn sign(&self, lines: &[&[u8]]) -> String {
        let mut mac =
            Hmac::<Sha256>::new_from_slice(self.0.as_bytes()).expect("any length will do");
        for line in lines {
            mac.update(line);
            mac.update(b"\n");
        }
        BASE64_STANDARD.encode(mac.finalize().into_bytes())
    }
}

pub fn random_digits() -> Result<String> {
    let mut random = [0; DIGITS / 2];
    getrandom::fill(&mut random).map_err(anyhow::Error::msg)?;
    Ok(format!("{:0DIGITS$x}", u128::from_le_bytes(random)))
}
