//! The syntax of the agent's and the model's scripts: steps made of shell-quoted words.

use std::collections::VecDeque;
use std::fmt::Display;

use anyhow::{Context, Result, anyhow, ensure};

/// Reads every step of a script with `read`. An error names its step.
pub fn parse<T>(script: &str, read: fn(&mut Words) -> Result<T>) -> Result<Vec<T>> {
    let whole = |step| {
        let mut words = Words::split(step)?;
        let step = read(&mut words)?;
        ensure!(words.0.is_empty(), "unexpected `{}`", words.text());
        Ok(step)
    };
    steps(script).map(|step| whole(step).map_err(|e| anyhow!("in step `{step}`: {e:#}"))).collect()
}

/// Splits a script at each `;` and line end that is outside quotes.
pub fn steps(script: &str) -> impl Iterator<Item = &str> {
    let (mut quote, mut escaped) = (None, false);
    let ends_step = move |c: char| {
        match (quote, c) {
            _ if escaped => escaped = false,
            (None | Some('"'), '\\') => escaped = true,
            (None, ';' | '\n') => return true,
            (None, '\'' | '"') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            _ => {}
        }
        false
    };
    script.split(ends_step).map(str::trim).filter(|step| !step.is_empty() && !step.starts_with('#'))
}

/// The words of one step. Reading a word removes it, so what is left over is a mistake.
pub struct Words(VecDeque<String>);

impl Words {
    pub fn split(step: &str) -> Result<Self> {
        Ok(Self(shlex::split(step).context("a quote is not closed")?.into()))
    }

    pub fn optional(&mut self) -> Option<String> {
        self.0.pop_front()
    }

    pub fn word(&mut self, what: &str) -> Result<String> {
        self.optional().with_context(|| format!("{what} is missing"))
    }

    pub fn rest(&mut self) -> Vec<String> {
        self.0.drain(..).collect()
    }

    pub fn text(&mut self) -> String {
        self.rest().join(" ")
    }

    pub fn json(&mut self) -> Result<serde_json::Value> {
        Ok(serde_json::from_str(self.optional().as_deref().unwrap_or("{}"))?)
    }

    /// Takes the bare word `name`, wherever it stands.
    pub fn flag(&mut self, name: &str) -> bool {
        let at = self.0.iter().position(|word| word == name);
        at.and_then(|at| self.0.remove(at)).is_some()
    }

    /// Takes `key=VALUE`, wherever it stands.
    pub fn value(&mut self, key: &str) -> Option<String> {
        let prefix = format!("{key}=");
        let at = self.0.iter().position(|word| word.starts_with(&prefix))?;
        Some(self.0.remove(at)?.split_off(prefix.len()))
    }

    pub fn parsed<T, E: Display>(
        &mut self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>> {
        let value = self.value(key);
        value.map(|value| parse(&value).map_err(|error| anyhow!("{key}: {error}"))).transpose()
    }
}
