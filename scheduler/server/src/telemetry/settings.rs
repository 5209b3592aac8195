//! Which signals the `OTEL_*` variables turn on. The exporter reads the rest of them itself.

use anyhow::{Context, Result, bail};

#[derive(Clone, Copy)]
pub enum Signal {
    Traces,
    Metrics,
}

/// A variable that is empty counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl Signal {
    pub fn name(self) -> &'static str {
        match self {
            Self::Traces => "TRACES",
            Self::Metrics => "METRICS",
        }
    }

    /// A bad setting turns its signal off and is logged; it never stops the scheduler.
    pub fn start<T>(self, start: fn() -> Result<T>) -> Option<T> {
        let start =
            || start().context("Lanes needs an http:// endpoint, and has no TLS or compression");
        let started = self.is_wanted().and_then(|wanted| wanted.then(start).transpose());
        started.unwrap_or_else(|error| {
            tracing::warn!(signal = self.name(), "telemetry is off: {error:#}");
            None
        })
    }

    pub fn is_wanted(self) -> Result<bool> {
        let word = |name: &str| variable(name).map(|value| value.to_ascii_lowercase());
        if word("OTEL_SDK_DISABLED").as_deref() == Some("true") {
            return Ok(false);
        }
        let exporter = format!("OTEL_{}_EXPORTER", self.name());
        let wanted = match word(&exporter).as_deref() {
            None => self.setting("ENDPOINT").is_some(),
            Some("none") => false,
            Some(list) if list.split(',').any(|name| name.trim() == "otlp") => true,
            Some(other) => bail!("{exporter} is {other}, and Lanes has only otlp and none"),
        };
        match self.setting("PROTOCOL") {
            Some((name, protocol)) if wanted && !protocol.eq_ignore_ascii_case("grpc") => bail!(
                "{name} is {protocol}, and Lanes speaks only grpc; set it to grpc and name the collector's gRPC port, usually 4317"
            ),
            _ => Ok(wanted),
        }
    }

    /// The name and value of the signal's own variable, or else of the general one.
    fn setting(self, what: &str) -> Option<(String, String)> {
        let names = [format!("{}_{what}", self.name()), what.to_owned()];
        let mut names = names.into_iter().map(|name| format!("OTEL_EXPORTER_OTLP_{name}"));
        names.find_map(|name| variable(&name).map(|value| (name, value)))
    }
}
