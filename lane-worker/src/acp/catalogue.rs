//! What the agent offers, as the scheduler is told of it: in bounded size, and only when it changes.

use std::collections::BTreeMap;

use lane_harnesses::wire::{label, list};
use lanes_proto::v1::{Offer, SlashCommand};
use prost::Message;
use serde_json::Value;

use super::Session;
use super::content::changed;
use super::options::Setting;
use crate::machine::Event;

const OFFER_BYTES: usize = 256 << 10;
const COMMANDS: usize = 512;
/// These bound the journal, and memory, against an agent that changes its offer without end.
const OFFERS_A_TURN: u32 = 16;
const DEFAULTS: usize = 256;

#[derive(Default)]
pub struct Catalogue {
    commands: Vec<SlashCommand>,
    /// The value with which each option was first seen.
    defaults: BTreeMap<String, String>,
    told: Offer,
    told_in_turn: u32,
}

impl Catalogue {
    pub fn begin_turn(&mut self) {
        self.told_in_turn = 0;
    }

    /// Of two for one option, the later counts.
    pub fn learn_defaults(&mut self, settings: Vec<Setting>) {
        for Setting { option, value } in settings.into_iter().rev() {
            if self.defaults.len() < DEFAULTS {
                self.defaults.entry(option).or_insert(value);
            }
        }
    }
}

impl Session {
    pub(super) fn commands_updated(&mut self, update: &Value) {
        let commands = list(&update["availableCommands"]).iter().map(|command| SlashCommand {
            name: label(&command["name"]).trim_start_matches('/').to_owned(),
            description: label(&command["description"]),
            hint: label(&command["input"]["hint"]),
        });
        let named = commands.filter(|command| !command.name.is_empty());
        self.catalogue.commands = named.take(COMMANDS).collect();
        self.tell_offer();
    }

    pub(super) fn tell_offer(&mut self) {
        if self.changes.is_none() || self.catalogue.told_in_turn == OFFERS_A_TURN {
            return;
        }
        self.catalogue.learn_defaults(self.offer.settings());
        let mut offer = Offer {
            options: self.offer.options(),
            commands: self.catalogue.commands.clone(),
            can_steer: self.can_steer(),
            can_fork: self.can_fork(),
            update_time: None,
        };
        for option in &mut offer.options {
            if let Some(first) = self.catalogue.defaults.get(&option.key) {
                option.default_value.clone_from(first);
            }
        }
        fit(&mut offer);
        if let Some(offer) = changed(&mut self.catalogue.told, offer) {
            self.catalogue.told_in_turn += 1;
            self.events.push(Event::Offered(offer));
        }
    }
}

/// Drops descriptions, and then whole lists, longest first: a part of one would pass for all.
fn fit(offer: &mut Offer) {
    if offer.encoded_len() > OFFER_BYTES {
        let alternatives = offer.options.iter_mut().flat_map(|option| &mut option.alternatives);
        alternatives.for_each(|alternative| alternative.description.clear());
        offer.commands.iter_mut().for_each(|command| command.description.clear());
    }
    while offer.encoded_len() > OFFER_BYTES {
        let commands: usize = offer.commands.iter().map(Message::encoded_len).sum();
        let listing = offer.options.iter_mut().filter(|option| !option.alternatives.is_empty());
        match listing.max_by_key(|option| option.encoded_len()) {
            Some(longest) if longest.encoded_len() > commands => longest.alternatives.clear(),
            _ if commands > 0 => offer.commands.clear(),
            _ => offer.options.clear(),
        }
    }
}
