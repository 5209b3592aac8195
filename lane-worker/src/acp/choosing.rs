//! Setting the options that come with a turn, one at a time, before its prompt.

use std::collections::{BTreeMap, VecDeque};

use lane_harnesses::wire::explain;
use lanes_proto::v1::Cause;
use lanes_proto::worker::Outcome;
use serde_json::Value;

use super::errors::AgentError;
use super::options::{Setting, in_order};
use super::{Purpose, Session};
use crate::machine::Event;

#[derive(Default)]
pub struct Choosing {
    unset: VecDeque<Setting>,
    setting: Option<Setting>,
    /// With whether the agent then acts unasked. None is kept unless all can be set.
    set: Vec<(Setting, Option<bool>)>,
}

impl Choosing {
    /// An agent may tell of the change before it answers, and that is no change of its own.
    pub fn is_setting(&self, option: &str) -> bool {
        self.setting.as_ref().is_some_and(|setting| setting.option == option)
    }
}

impl Session {
    pub fn choose(&mut self, options: BTreeMap<String, String>) {
        self.choosing.unset = in_order(options).into();
        if self.choosing.setting.is_none() {
            self.choose_next();
        }
    }

    fn choose_next(&mut self) {
        let Some(Setting { option, value }) = self.choosing.unset.pop_front() else {
            for (setting, acts_unasked) in std::mem::take(&mut self.choosing.set) {
                self.keep_across_reloads(setting, acts_unasked);
            }
            return self.events.push(Event::OptionsSet(Ok(())));
        };
        match self.offer.setter(&self.id, &option, &value) {
            Ok(setter) => {
                let option = self.offer.name_of(&option).to_owned();
                self.choosing.setting = Some(Setting { option, value: setter.value });
                self.request(setter.method, setter.params, Purpose::Choice);
            }
            Err(detail) => self.cannot_choose(detail),
        }
    }

    pub(super) fn choice_answered(&mut self, answer: Result<Value, AgentError>) {
        let Some(setting) = self.choosing.setting.take() else { return };
        let mut result = match answer {
            Ok(result) => result,
            Err(error) => {
                let reason = explain(&error.json);
                return self.cannot_choose(format!("The agent refused an option: {reason}"));
            }
        };
        let facts = self.dialect.facts();
        let acts_unasked = self.changes.as_mut().and_then(|changes| changes.grant(facts, &setting));
        self.choosing.set.push((setting, acts_unasked));
        // One option can move another.
        for listed in self.offer.renew(&mut result) {
            self.option_reported(listed);
        }
        self.tell_offer();
        self.choose_next();
    }

    fn cannot_choose(&mut self, detail: String) {
        self.events.push(Event::OptionsSet(Err(Outcome::failed(Cause::Unsupported, detail))));
    }
}
