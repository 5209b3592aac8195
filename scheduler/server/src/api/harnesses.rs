//! Harnesses and their verdicts.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use lanes_client::text;
use lanes_core::{Caller, Probe, Verb, World};
use lanes_proto::v1::{
    self, Environment, HarnessRequest, ListHarnessesRequest, ListHarnessesResponse,
    RecordVerdictRequest, Verdict,
};
use lanes_setup::config::{Config, MOST_LANES};
use lanes_setup::harness::Harness;

use super::{Api, Call};
use crate::error::{Result, reject};
use crate::view;

/// How many characters of an option's values a remark gives.
const CHOICES_SHOWN: usize = 600;

impl Api {
    pub(super) async fn list_harnesses(
        &self,
        call: Call<ListHarnessesRequest>,
    ) -> Result<ListHarnessesResponse> {
        let harnesses = self.harnesses(self.config().await?, call.request.environment).await?;
        Ok(ListHarnessesResponse { harnesses })
    }

    pub(super) async fn record_verdict(
        &self,
        call: Call<RecordVerdictRequest>,
    ) -> Result<v1::Harness> {
        let verdict = call.request.verdict();
        let RecordVerdictRequest { harness, version, limit, .. } = call.request;
        let limit = match verdict {
            Verdict::Unspecified => reject!(InvalidArgument, "a verdict is required"),
            Verdict::VerifiedCrossSession => (limit as usize).clamp(1, MOST_LANES),
            _ => 1,
        };
        let probe = Probe { verdict: verdict.into(), version, limit };
        self.change(call.caller, harness, |harness| Verb::RecordProbe { harness, probe }).await
    }

    pub(super) async fn pause_harness(&self, call: Call<HarnessRequest>) -> Result<v1::Harness> {
        self.change(call.caller, call.request.harness, Verb::PauseHarness).await
    }

    pub(super) async fn resume_harness(&self, call: Call<HarnessRequest>) -> Result<v1::Harness> {
        self.change(call.caller, call.request.harness, Verb::ResumeHarness).await
    }

    /// A remark on each option that the harness did not offer when it was last seen. That may have
    /// changed, so the agent has the last word, before it is sent a prompt.
    pub(super) async fn doubts(
        &self,
        harness: &str,
        options: &BTreeMap<String, String>,
    ) -> Result<Vec<String>> {
        if options.is_empty() {
            return Ok(Vec::new());
        }
        let name = harness.to_owned();
        let offer = self.engine.read(move |it| Ok(it.world.offers.get(&name).cloned())).await?;
        let offered = offer.map(|offer| v1::Offer::from(offer).options).unwrap_or_default();
        let doubts = offered.iter().filter_map(|option| {
            let wanted = options.get(&option.key)?;
            let is_meant = |it: &v1::Alternative| {
                [&it.value, &it.title].iter().any(|word| word.eq_ignore_ascii_case(wanted))
            };
            let values = option.alternatives.iter().map(|it| it.value.as_str());
            let values = text::start(&values.collect::<Vec<_>>().join(", "), CHOICES_SHOWN);
            (!values.is_empty() && !option.alternatives.iter().any(is_meant)).then(|| {
                format!(
                    "{harness} offered no {} `{wanted}` when it last ran, only: {values}. Unless it does now, the turn fails unsent.",
                    option.key
                )
            })
        });
        Ok(doubts.collect())
    }

    async fn change(
        &self,
        caller: Caller,
        harness: String,
        verb: impl FnOnce(String) -> Verb,
    ) -> Result<v1::Harness> {
        let config = self.config().await?;
        let is_paused = |name: String| {
            self.engine.read(move |it| Ok(it.world.pauses.keys().any(|it| it.harness == name)))
        };
        // One that has left the config can still be resumed.
        if !is_paused(harness.clone()).await? {
            config.harness(&harness)?;
        }
        self.engine.call(caller, verb(harness.clone())).await?;
        let mut all = self.harnesses(config, None).await?.into_iter();
        Ok(all.find(|view| view.name == harness).unwrap_or_default())
    }

    async fn harnesses(
        &self,
        config: Arc<Config>,
        environment: Option<Environment>,
    ) -> Result<Vec<v1::Harness>> {
        let installed = self.on_disk(move || {
            let environment = environment.as_ref();
            let default = config.default_harness(environment, Path::new("/")).ok();
            let view = |harness: &Harness| v1::Harness {
                is_default: default.is_some_and(|default| default.name == harness.name),
                ..as_installed(harness, environment)
            };
            Ok(Vec::from_iter(config.harnesses.values().map(view)))
        });
        let installed = installed.await?.into_iter();
        self.engine
            .read(|reader| Ok(installed.map(|it| as_probed(reader.world, it)).collect()))
            .await
    }
}

fn as_installed(harness: &Harness, environment: Option<&Environment>) -> v1::Harness {
    let path = harness.find(environment, Path::new("/")).unwrap_or_default();
    let unprobed = if harness.runs_commands { Verdict::Unspecified } else { Verdict::Unverified };
    let shipped = harness.probed.as_ref();
    v1::Harness {
        name: harness.name.clone(),
        command: harness.command.clone(),
        path: path.to_string_lossy().into_owned(),
        install: harness.install.clone(),
        verdict: shipped.map_or(unprobed, |probed| probed.verdict).into(),
        probed_version: shipped.map(|probed| probed.version.clone()).unwrap_or_default(),
        limit_configured: harness.max_concurrent().is_some(),
        configured: harness.table.is_some(),
        ..v1::Harness::default()
    }
}

/// The person's own probe outranks the verdict that ships.
fn as_probed(world: &World, mut view: v1::Harness) -> v1::Harness {
    if let Some(probe) = world.probes.get(&view.name) {
        view.verdict = probe.verdict.into();
        view.probed_version.clone_from(&probe.version);
    }
    view.pauses = view::pauses(world).filter(|pause| pause.harness == view.name).collect();
    view.quota = view::quotas(world).find(|quota| quota.harness == view.name);
    view.offer = world.offers.get(&view.name).cloned().map(Into::into);
    v1::Harness { limit: world.harness_limit(&view.name).try_into().unwrap_or(0), ..view }
}
