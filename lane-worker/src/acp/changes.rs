//! Options that change while the session is open. Lanes follows them, unless one could let the
//! agent do more unasked than the person chose: that one is set back, or else the lane stops.

use std::collections::BTreeMap;

use lane_harnesses::wire::explain;
use lane_harnesses::{Asking, Facts};
use lanes_proto::v1::{Cause, Policy};
use lanes_proto::worker::{OptionChanged, Outcome};
use serde_json::Value;

use super::errors::AgentError;
use super::options::{MODE, Setting, setting};
use super::{Purpose, Session};
use crate::machine::Event;

/// How long the agent may take to set an option back.
const SET_BACK_WAIT: u64 = 5000;
const SET_BACKS_A_TURN: u32 = 3;
/// Bounds the journal against an agent that changes its mind without end.
const CHANGES_A_TURN: u32 = 1000;
/// Modes in which any agent does less, by their usual ids.
const NARROW_MODES: [&str; 3] = ["plan", "ask", "read-only"];

/// The person chose by name an option that may change the mode.
#[derive(Clone, Copy, PartialEq)]
pub enum Consent {
    /// It allows this request only, so the agent must go on asking.
    Once,
    Always,
}

pub struct Changes {
    /// Each option's value, less any change that is being set back.
    current: BTreeMap<String, String>,
    /// The values that the session opened with, or that the person chose since.
    granted: BTreeMap<String, String>,
    /// It covers one change, in the same turn.
    pub consent: Option<Consent>,
    /// By option.
    setting_back: BTreeMap<String, SetBack>,
    set_backs: u32,
    followed: u32,
}

struct SetBack {
    unwanted: String,
    deadline: u64,
}

impl Changes {
    pub fn new(current: BTreeMap<String, String>) -> Self {
        Self {
            granted: current.clone(),
            current,
            consent: None,
            setting_back: BTreeMap::new(),
            set_backs: 0,
            followed: 0,
        }
    }

    pub fn begin_turn(&mut self) {
        self.consent = None;
        self.set_backs = 0;
        self.followed = 0;
    }

    /// Takes a value that the person chose, and returns whether the agent now acts without asking.
    pub fn grant(&mut self, facts: &Facts, setting: &Setting) -> Option<bool> {
        self.consent = None;
        self.granted.insert(setting.option.clone(), setting.value.clone());
        self.current.insert(setting.option.clone(), setting.value.clone());
        self.acts_unasked(facts, setting)
    }

    /// Whether the task's policy survives this value of an option that bears on asking.
    fn permits(&self, facts: &Facts, Setting { option, value }: &Setting) -> bool {
        let was_granted = self.granted.get(option) == Some(value);
        match facts.asks_with(option, value) {
            Some(true) => true,
            Some(false) => was_granted || self.consent == Some(Consent::Always),
            None => was_granted || self.consent.is_some() || NARROW_MODES.contains(&&**value),
        }
    }

    /// Whether the agent acts without asking once `option` has changed, if that can be told.
    fn acts_unasked(&self, facts: &Facts, Setting { option, value }: &Setting) -> Option<bool> {
        if facts.asks_with(option, value).is_some() {
            let mut all = self.current.iter();
            return Some(all.any(|(option, value)| facts.asks_with(option, value) == Some(false)));
        }
        match self.consent {
            Some(consent) if option == MODE && facts.asking == Asking::Unknown => {
                Some(consent == Consent::Always)
            }
            _ => None,
        }
    }
}

impl Session {
    /// Takes a `current_mode_update` or a `config_option_update`.
    pub(super) fn options_updated(&mut self, update: &mut Value) {
        let mut settings = self.offer.renew(update);
        settings.extend(setting(MODE, &update["currentModeId"]));
        for setting in settings {
            if self.changes.is_some() {
                self.option_reported(setting);
            } else {
                self.opening.settings.insert(setting.option, setting.value);
            }
        }
        self.tell_offer();
    }

    pub(super) fn option_reported(&mut self, new: Setting) {
        let facts = self.dialect.facts();
        let Some(changes) = &mut self.changes else { return };
        let is_known = changes.current.get(&new.option) == Some(&new.value);
        if is_known
            || self.choosing.is_setting(&new.option)
            || changes.setting_back.contains_key(&new.option)
        {
            return;
        }
        let bears_on_asking =
            new.option == MODE || facts.asks_with(&new.option, &new.value).is_some();
        let has_policy = self.launch.policy() != Policy::All && facts.asking != Asking::Never;
        if bears_on_asking && has_policy && !changes.permits(facts, &new) {
            return self.set_back(new);
        }
        changes.followed += 1;
        if changes.followed > CHANGES_A_TURN {
            let detail = "The agent changed its options more than 1,000 times in one turn.";
            return self.fail(Outcome::failed(Cause::Looping, detail));
        }
        let earlier = changes.current.insert(new.option.clone(), new.value.clone());
        let acts_unasked = changes.acts_unasked(facts, &new);
        if bears_on_asking && changes.consent.is_some() {
            changes.consent = None;
            changes.granted.insert(new.option.clone(), new.value.clone());
        }
        // An option that only now appears has not changed.
        if earlier.is_some() || bears_on_asking {
            self.keep_across_reloads(new, acts_unasked);
        }
    }

    pub(super) fn keep_across_reloads(&mut self, setting: Setting, acts_unasked: Option<bool>) {
        let Setting { option, value } = setting;
        let changed = OptionChanged { option, value, acts_unasked };
        self.events.push(Event::OptionChanged(changed));
    }

    fn set_back(&mut self, Setting { option, value: unwanted }: Setting) {
        let Some(changes) = &mut self.changes else { return };
        let Some(value) = changes.current.get(&option).cloned() else {
            return self.cannot_set_back(&option, &unwanted, "It never said what it began with.");
        };
        changes.set_backs += 1;
        let setter = match self.offer.setter(&self.id, &option, &value) {
            _ if changes.set_backs > SET_BACKS_A_TURN => Err("It keeps doing so.".to_owned()),
            found => found,
        };
        match setter {
            Ok(setter) => {
                let pending = SetBack { unwanted, deadline: self.now + SET_BACK_WAIT };
                changes.setting_back.insert(option.clone(), pending);
                self.request(setter.method, setter.params, Purpose::SetBack(option.clone()));
            }
            Err(reason) => self.cannot_set_back(&option, &unwanted, &reason),
        }
        // The agent may have saved its change with the session.
        self.keep_across_reloads(Setting { option, value }, None);
    }

    pub(super) fn set_back_answered(&mut self, option: &str, answer: Result<Value, AgentError>) {
        let Some(changes) = &mut self.changes else { return };
        let Some(SetBack { unwanted, .. }) = changes.setting_back.remove(option) else { return };
        let value = changes.current.get(option).cloned().unwrap_or_default();
        let listed = match answer {
            Ok(mut result) => self.offer.renew(&mut result),
            Err(error) => return self.cannot_set_back(option, &unwanted, &explain(&error.json)),
        };
        if listed.iter().any(|setting| setting.option == option && setting.value != value) {
            return self.cannot_set_back(option, &unwanted, "It did not take the old value.");
        }
        self.events.push(Event::Note(format!(
            "The agent changed its {option} to `{unwanted}`, which nobody chose. \
             Lanes set it back to `{value}`."
        )));
    }

    pub(super) fn set_back_deadline(&self) -> Option<u64> {
        self.changes.as_ref()?.setting_back.values().map(|pending| pending.deadline).min()
    }

    pub(super) fn set_back_unanswered(&mut self) {
        let Some(changes) = &mut self.changes else { return };
        for (option, SetBack { unwanted, .. }) in std::mem::take(&mut changes.setting_back) {
            self.cannot_set_back(&option, &unwanted, "It gave no answer.");
        }
    }

    fn cannot_set_back(&mut self, option: &str, unwanted: &str, reason: &str) {
        let detail = format!(
            "The agent changed its {option} to `{unwanted}`, which nobody chose, and Lanes could \
             not set it back. {reason}"
        );
        self.events.push(Event::Note(detail.clone()));
        self.fail(Outcome::failed(Cause::AgentError, detail));
    }
}
