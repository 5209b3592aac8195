//! Harnesses and their verdicts.

use std::path::Path;

use lanes_proto::v1::{
    self, Environment, ListHarnessesRequest, ListHarnessesResponse, RecordVerdictRequest, Verdict,
};

use super::{Api, Call};
use crate::engine::{Core, Result};
use lanes_core::refuse;
use lanes_setup::config::MOST_LANES;
use lanes_setup::harness::{Harness, Probed, SHELL};

impl Api {
    pub(super) async fn list_harnesses(
        &self,
        call: Call<ListHarnessesRequest>,
    ) -> Result<ListHarnessesResponse> {
        let listed = self.engine.read(move |core| {
            let (config, environment) = (core.reload_config()?, call.request.environment.as_ref());
            let default = config
                .default_harness(environment, Path::new("/"))
                .map(|harness| &harness.name)
                .ok();
            let view = |harness: &Harness| v1::Harness {
                is_default: default == Some(&harness.name),
                ..core.view_harness(harness, environment)
            };
            Ok(ListHarnessesResponse { harnesses: config.harnesses.values().map(view).collect() })
        });
        listed.await
    }

    pub(super) async fn record_verdict(
        &self,
        call: Call<RecordVerdictRequest>,
    ) -> Result<v1::Harness> {
        let verdict = call.request.verdict();
        let RecordVerdictRequest { harness, version, limit, .. } = call.request;
        let limit = match verdict {
            Verdict::Unspecified => refuse!(Invalid, "a verdict is required"),
            Verdict::VerifiedCrossSession => (limit as usize).clamp(1, MOST_LANES),
            _ => 1,
        };
        let recorded = self.engine.read(move |core| {
            core.person(call.caller, "record a verdict")?;
            let config = core.reload_config()?;
            let harness = config.harness(&harness)?;
            core.record_verdict(harness.name.clone(), Probed { verdict, version, limit })?;
            Ok(core.view_harness(harness, None))
        });
        recorded.await
    }
}

impl Core {
    fn view_harness(&self, harness: &Harness, environment: Option<&Environment>) -> v1::Harness {
        let probed = self.verdicts.get(&harness.name).or(harness.probed.as_ref());
        let path = harness.find(environment, Path::new("/")).unwrap_or_default();
        let unprobed =
            if harness.name == SHELL { Verdict::Unspecified } else { Verdict::Unverified };
        v1::Harness {
            name: harness.name.clone(),
            command: harness.command.clone(),
            path: path.to_string_lossy().into_owned(),
            install: harness.install.clone(),
            verdict: probed.map_or(unprobed, |probed| probed.verdict).into(),
            probed_version: probed.map(|probed| probed.version.clone()).unwrap_or_default(),
            limit: harness.limit(probed).try_into().unwrap_or(0),
            limit_configured: harness.max_concurrent().is_some(),
            is_default: false,
            configured: harness.table.is_some(),
        }
    }
}
