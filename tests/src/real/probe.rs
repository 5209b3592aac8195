//! `lanes harness probe` on a real harness, with the scripted model obeying its prompts.

use std::process::Stdio;

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Harness, Permissions, Rig};
use crate::prose;

impl Rig {
    /// Pi gets the extension that makes it ask. Lanes puts the others in their asking modes.
    pub fn obedient(harness: Harness) -> Self {
        let asks = if harness == Harness::Pi { Permissions::Ask } else { Permissions::Default };
        let rig = Self::with(harness, asks);
        rig.model.on_prose(prose::obey);
        rig
    }

    /// The probe's report. It has limits of its own on how long it takes.
    pub fn probe(&self) -> Result<Value> {
        let mut command = self.command(&["harness", "probe", "--json", self.harness.name()]);
        let output = command.stderr(Stdio::inherit()).output()?;
        serde_json::from_slice(&output.stdout).context("the probe gave no report")
    }
}
