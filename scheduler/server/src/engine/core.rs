//! What the loop owns, and the order of one step.

use std::collections::BTreeMap;
use std::sync::Arc;

use lanes_proto::Word;
use lanes_proto::v1::Prompt;

use super::direct::Links;
use super::{Engine, Result, now};
use crate::store::Store;
use lanes_core::{Changed, Millis, Refused, Settings, Stage, TurnKey, World};
use lanes_setup::config::Config;
use lanes_setup::harness::Probed;
use lanes_setup::home::Home;

/// How soon a step that could not be stored is tried again.
const RETRY: u64 = 1000;

/// Is shown each step once it is stored, until it returns false.
pub type Observer = Box<dyn FnMut(&Core, &Changed) -> bool + Send>;

pub struct Core {
    pub world: World,
    pub store: Store,
    pub home: Home,
    pub config: Arc<Config>,
    /// The user's own probes.
    pub verdicts: BTreeMap<String, Probed>,
    /// Why the last write failed, if it did.
    pub storage_error: Option<String>,
    /// The prompts of the turns that this step makes.
    pub prompts: Vec<(TurnKey, Prompt)>,
    pub(super) links: Links,
    config_bytes: Vec<u8>,
    retry: Option<Millis>,
    observers: Vec<Observer>,
}

impl Core {
    pub(super) async fn open(
        home: Home,
        engine: Engine,
        observer: Observer,
    ) -> anyhow::Result<Self> {
        let config_bytes = Config::read(&home.config)?;
        let config = Arc::new(Config::parse(&config_bytes, &home.config)?);
        let store = Store::open(&home)?;
        let (world, verdicts) = (store.load()?, store.verdicts()?);
        crate::lanes::clear_strays(&home, &world).await?;
        let mut core = Self {
            world,
            store,
            home,
            config,
            verdicts,
            storage_error: None,
            prompts: Vec::new(),
            links: Links::new(engine),
            config_bytes,
            retry: None,
            observers: vec![observer],
        };
        core.apply_settings();
        core.drop_stray_environments();
        // Whoever asked for a listing is gone. A failure is logged, and the step tried again.
        let _ = core.step(|core, now| {
            core.world.drop_listings(now);
            Ok(())
        });
        core.world.evict();
        Ok(core)
    }

    pub(super) fn deadline(&self) -> Option<Millis> {
        self.retry.or(self.world.deadline())
    }

    pub(super) fn tick(&mut self) {
        let _ = self.step(|_, _| Ok(()));
    }

    /// Applies `job` and all that follows from it, stores that, and acts on it; or else does nothing.
    pub fn step<T>(&mut self, job: impl FnOnce(&mut Self, Millis) -> Result<T>) -> Result<T> {
        let now = now();
        let outcome = job(self, now).and_then(|value| self.advance(now).map(|()| value));
        self.prompts.clear();
        if outcome.is_err() {
            self.world.roll_back();
            self.drop_stray_environments();
        }
        let changed = self.world.commit();
        self.direct(&changed);
        self.drop_environments(&changed.tasks);
        self.log(&changed);
        self.publish(&changed);
        outcome
    }

    fn advance(&mut self, now: Millis) -> Result<()> {
        self.world.advance(now);
        debug_assert_eq!(self.world.broken_rule(), None);
        let saved = self.write_digests().and_then(|()| self.store.save(&self.world, &self.prompts));
        self.retry = saved.is_err().then_some(now + RETRY);
        match &saved {
            Ok(false) => {}
            Ok(true) => self.storage_error = None,
            Err(error) => {
                if self.storage_error.replace(format!("{error:#}")).is_none() {
                    tracing::error!(error = format!("{error:#}"), "cannot store changes");
                }
            }
        }
        Ok(saved.map(drop)?)
    }

    /// `observer` is called at once, with nothing changed, and after every step.
    pub fn observe(&mut self, observer: impl FnMut(&Core, &Changed) -> bool + Send + 'static) {
        self.observers.push(Box::new(observer));
        // This also drops those whose clients have left.
        self.publish(&Changed::default());
    }

    fn publish(&mut self, changed: &Changed) {
        let mut observers = std::mem::take(&mut self.observers);
        observers.retain_mut(|observer| observer(self, changed));
        self.observers = observers;
    }

    /// Takes up the config file as it is now. A bad one is refused, and the last good one stays.
    pub fn reload_config(&mut self) -> Result<Arc<Config>> {
        let refusal = |error| Refused::WrongState.because(format!("{error:#}"));
        let bytes = Config::read(&self.home.config).map_err(refusal)?;
        if bytes != self.config_bytes {
            self.config = Arc::new(Config::parse(&bytes, &self.home.config).map_err(refusal)?);
            self.config_bytes = bytes;
            self.apply_settings();
        }
        Ok(self.config.clone())
    }

    pub fn record_verdict(&mut self, harness: String, probed: Probed) -> Result<()> {
        self.store.save_verdict(&harness, &probed)?;
        self.verdicts.insert(harness, probed);
        self.apply_settings();
        Ok(())
    }

    fn apply_settings(&mut self) {
        let limits = self
            .config
            .harnesses
            .iter()
            .map(|(name, harness)| (name.clone(), harness.limit(self.verdicts.get(name))));
        self.world.settings = Settings {
            cap: self.config.lanes,
            harness_limits: limits.collect(),
            stale: self.config.stale(),
        };
        // A higher limit may let turns start.
        self.retry = Some(Millis(0));
    }

    fn log(&self, changed: &Changed) {
        for key in changed.started.iter().chain(&changed.ended) {
            let (turn, lane) =
                (&self.world.turns[*key], self.world.turns[*key].lane.map(|lane| lane.0));
            match &turn.stage {
                Stage::Ended { outcome, .. } => {
                    tracing::info!(task = %key.task, turn = key.seq, lane, state = outcome.state.word(), cause = outcome.cause.word(), "turn ended");
                }
                _ => tracing::info!(task = %key.task, turn = key.seq, lane, "turn started"),
            }
        }
    }
}
