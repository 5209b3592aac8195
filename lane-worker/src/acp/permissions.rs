//! The agent's permission requests: what each option means, and the answer.

use std::collections::{BTreeMap, HashSet};

use agent_client_protocol_schema::v1::{
    RequestPermissionOutcome, RequestPermissionResponse, SelectedPermissionOutcome,
};
use lane_harnesses::wire::{label, list, text};
use lane_harnesses::{Dialect, Effect};
use lanes_proto::v1::{Choice, ToolStatus, entry::Item};
use serde_json::{Value, json};

use super::Session;
use super::calls::add_text;
use super::changes::Consent;
use super::frame::may_be_cut;
use crate::machine::{AskId, Event, Kind};

const OPTIONS: usize = 256;
const SWITCH_MODE: &str = "switch_mode";
/// How many tool calls that began after a denial are waited for.
const LATER_CALLS: usize = 64;

#[derive(Default)]
pub struct Permissions {
    open: BTreeMap<AskId, Ask>,
    /// Set from a denial until the agent shows that it goes on: the calls that it began since.
    since_denial: Option<HashSet<String>>,
}

struct Ask {
    request_id: Value,
    params: Value,
    /// The transcript's id for the call.
    call: String,
    /// In the order of the request's options.
    choices: Vec<Choice>,
    switches_mode: bool,
    withdrawn: bool,
}

impl Permissions {
    pub fn begin_turn(&mut self) {
        self.since_denial = None;
    }

    /// An agent has gone on after a denial once it speaks, or begins and completes a tool call.
    pub fn observe(&mut self, event: &Event) {
        let (Some(begun), Event::Output(item)) = (&mut self.since_denial, event) else { return };
        match item {
            Item::Text(words) if !words.trim().is_empty() => self.since_denial = None,
            Item::Tool(call) if call.status() == ToolStatus::Running => {
                begun.extend((begun.len() < LATER_CALLS).then(|| call.id.clone()));
            }
            Item::Tool(call)
                if call.status() == ToolStatus::Completed && begun.contains(&call.id) =>
            {
                self.since_denial = None;
            }
            _ => {}
        }
    }

    /// The call that each open request is about.
    pub fn calls(&self) -> impl Iterator<Item = &str> {
        self.open.values().map(|ask| &*ask.call)
    }

    /// Whether a denial is the last thing that happened, so that the turn was given up.
    pub fn ended_on_denial(&self) -> bool {
        self.since_denial.is_some()
    }
}

impl Session {
    pub(super) fn asked(&mut self, request_id: &Value, params: Value) {
        let mut tool = self.updates.tools.describe(&params["toolCall"]);
        // Claude and Codex give their reason for asking here.
        for key in ["title", "description"] {
            add_text(&mut tool, text(&params["_meta"]["permission"][key]));
        }
        if list(&params["options"]).len() > OPTIONS {
            add_text(&mut tool, "[The request has more options than the limit of 256.]");
        }
        if may_be_cut(&params) {
            add_text(&mut tool, "[The request is too large or too deep to be shown whole.]");
        }
        let switches_mode = tool.kind == SWITCH_MODE;
        let choices = choices(&*self.dialect, &params, switches_mode);
        let ask = self.next_ask();
        let open = Ask {
            request_id: request_id.clone(),
            params,
            call: tool.id.clone(),
            choices: choices.clone(),
            switches_mode,
            withdrawn: false,
        };
        self.permissions.open.insert(ask, open);
        self.events.push(Event::Asked { ask, tool, choices });
    }

    pub(super) fn withdrawn(&mut self, request_id: &Value) {
        let mut open = self.permissions.open.iter_mut();
        if let Some((&id, ask)) = open.find(|(_, ask)| ask.request_id == *request_id) {
            ask.withdrawn = true;
            self.events.push(Event::Withdrawn(id));
        }
        self.events.extend(self.questions.asked_by(request_id).map(Event::Withdrawn));
    }

    /// Takes the choice with this id, or else answers `cancelled`.
    pub fn answer(&mut self, ask: AskId, choice: Option<&str>) {
        let Some(ask) = self.permissions.open.remove(&ask) else {
            return self.cancel_question(ask);
        };
        let place = ask.choices.iter().position(|offered| Some(&*offered.id) == choice);
        let option = place.map_or(&Value::Null, |place| &ask.params["options"][place]);
        let outcome = match place {
            Some(_) => {
                let selected = SelectedPermissionOutcome::new(text(&option["optionId"]).to_owned());
                RequestPermissionOutcome::Selected(selected)
            }
            None => RequestPermissionOutcome::Cancelled,
        };
        let mut result = json!(RequestPermissionResponse::new(outcome));
        if option["optionId"].is_number() {
            // The schema has only strings, and an agent must get its own id back.
            result["outcome"]["optionId"] = option["optionId"].clone();
        }
        self.outbox.reply(json!({"id": ask.request_id, "result": result}));
        self.dialect.answered(&ask.params, option);

        let chosen = place.map(|place| &ask.choices[place]);
        match chosen.filter(|chosen| Kind::of(chosen).is_some_and(Kind::allows)) {
            Some(chosen) => {
                self.permissions.since_denial.iter_mut().for_each(|begun| {
                    begun.insert(ask.call.clone());
                });
                if let Some(changes) = &mut self.changes
                    && let Some(consent) = consent(chosen, ask.switches_mode)
                {
                    changes.consent = Some(consent);
                }
            }
            None if ask.withdrawn => {}
            None => self.permissions.since_denial = Some(HashSet::new()),
        }
    }
}

/// What an allowing choice says of a change of mode that follows it.
fn consent(chosen: &Choice, switches_mode: bool) -> Option<Consent> {
    match Kind::of(chosen) {
        _ if !chosen.by_name_only => None,
        Some(Kind::AllowAlways) => Some(Consent::Always),
        _ => switches_mode.then_some(Consent::Once),
    }
}

fn choices(dialect: &dyn Dialect, params: &Value, switches_mode: bool) -> Vec<Choice> {
    let options = list(&params["options"]);
    let options = &options[..options.len().min(OPTIONS)];
    let mut choices: Vec<Choice> = Vec::new();
    for option in options {
        let known_kind = Kind::named(text(&option["kind"]));
        // One that Lanes does not know counts as the widest.
        let kind = known_kind.unwrap_or(Kind::AllowAlways);
        let has_rivals = options.iter().filter(|other| other["kind"] == option["kind"]).count() > 1;
        let is_taken = choices.iter().any(|other| other.kind == kind.word() && !other.by_name_only);
        let Effect { words, by_name_only } =
            dialect.effect(params, option).unwrap_or_else(|| match known_kind {
                Some(kind) => usual_effect(kind, switches_mode, has_rivals),
                None => Effect {
                    words: "Lanes does not know what this does.".into(),
                    by_name_only: true,
                },
            });
        let mut id = label(&option["optionId"]);
        while id.is_empty() || choices.iter().any(|other| other.id == id) {
            id += &format!("#{}", choices.len() + 1);
        }
        let name = Some(label(&option["name"])).filter(|name| !name.trim().is_empty());
        choices.push(Choice {
            name: name.unwrap_or_else(|| id.clone()),
            id,
            kind: kind.word().into(),
            effect: words,
            by_name_only: by_name_only || is_taken || (switches_mode && kind.allows()),
        });
    }
    choices
}

/// Of several ways to refuse, the first is the plain one: a refusal grants nothing.
fn usual_effect(kind: Kind, switches_mode: bool, has_rivals: bool) -> Effect {
    let words = match kind {
        Kind::AllowOnce if switches_mode => {
            "Lets the agent go ahead in another mode, which lasts for the rest of the task."
        }
        Kind::AllowAlways if switches_mode => {
            "Lets the agent go ahead in a mode in which it may act without asking, for the rest \
             of the task."
        }
        Kind::AllowOnce if has_rivals => "Gives this answer to this request only.",
        Kind::AllowOnce => "Allows this request only.",
        Kind::AllowAlways => {
            "Allows this and whatever the agent counts as like it. The agent decides for how \
             long, which may be longer than the task."
        }
        Kind::RejectOnce => "Refuses this request only.",
        Kind::RejectAlways => {
            "Refuses this and whatever the agent counts as like it. The agent decides for how \
             long, which may be longer than the task."
        }
    };
    Effect { words: words.into(), by_name_only: has_rivals && kind.allows() }
}
