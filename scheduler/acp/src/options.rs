//! A session's models, modes and commands: what the harness offers, and what has been chosen.

use std::collections::BTreeMap;
use std::mem;

use agent_client_protocol_schema::v1::{self as acp, Error, SessionUpdate};
use lanes_proto::v1::{Alternative, Offer, SessionOption, SlashCommand};

use crate::error;

pub const MODE: &str = "mode";
const MODEL: &str = "model";

#[derive(Default)]
pub struct Options {
    /// `None` until the harness has opened a session, for any task.
    pub offer: Option<Offer>,
    /// As the task has them.
    pub standing: BTreeMap<String, String>,
    /// They go with the next prompt.
    pub chosen: BTreeMap<String, String>,
    told: Told,
}

/// What the editor was last given.
#[derive(Default)]
struct Told {
    options: Vec<acp::SessionConfigOption>,
    mode: Option<acp::SessionModeId>,
    commands: Vec<acp::AvailableCommand>,
}

impl Options {
    /// With no offer to check it against, the agent judges a choice at the next prompt.
    pub fn choose(&mut self, key: String, value: String) -> Result<(), Error> {
        if self.offer.is_some() {
            let option = self.offered().find(|option| option.key == key);
            let option = option.ok_or_else(|| error::invalid(format!("the agent has no {key}")))?;
            let values: Vec<_> = option.alternatives.iter().map(|it| it.value.as_str()).collect();
            if !values.contains(&value.as_str()) && value != self.value(option) {
                let why = format!("there is no {key} `{value}`; choose from {}", values.join(", "));
                return Err(error::invalid(why));
            }
        }
        self.chosen.insert(key, value);
        Ok(())
    }

    /// Every option, for an answer that tells the editor of them.
    pub fn tell_all(&mut self) -> Vec<acp::SessionConfigOption> {
        self.told.options = self.offered().map(|option| self.describe(option)).collect();
        self.told.options.clone()
    }

    /// The modes by themselves, for editors that know no other options.
    pub fn tell_modes(&mut self) -> Option<acp::SessionModeState> {
        let option = self.offered().find(|option| option.key == MODE)?;
        let modes = self.choices(option).into_iter().map(|choice| {
            acp::SessionMode::new(choice.value.to_string(), choice.name)
                .description(choice.description)
        });
        let state = acp::SessionModeState::new(self.value(option).to_owned(), modes.collect());
        self.told.mode = Some(state.current_mode_id.clone());
        Some(state)
    }

    /// What has changed since the editor was last told.
    pub fn news(&mut self) -> Vec<SessionUpdate> {
        let Told { options, mode, commands } = mem::take(&mut self.told);
        let mut news = Vec::new();
        let all = self.tell_all();
        if all != options {
            news.push(SessionUpdate::ConfigOptionUpdate(acp::ConfigOptionUpdate::new(all)));
        }
        let current = self.tell_modes().map(|modes| modes.current_mode_id);
        if let Some(current) = current.filter(|current| Some(current) != mode.as_ref()) {
            news.push(SessionUpdate::CurrentModeUpdate(acp::CurrentModeUpdate::new(current)));
        }
        self.told.commands = self.offer.iter().flat_map(|it| &it.commands).map(command).collect();
        if self.told.commands != commands {
            let update = acp::AvailableCommandsUpdate::new(self.told.commands.clone());
            news.push(SessionUpdate::AvailableCommandsUpdate(update));
        }
        news
    }

    fn offered(&self) -> impl Iterator<Item = &SessionOption> {
        let all = self.offer.iter().flat_map(|offer| &offer.options);
        all.filter(|option| !option.alternatives.is_empty())
    }

    fn value<'a>(&'a self, option: &'a SessionOption) -> &'a str {
        let set = self.chosen.get(&option.key).or(self.standing.get(&option.key));
        set.unwrap_or(&option.default_value)
    }

    /// The current value is among them, even if the agent does not list it.
    fn choices(&self, option: &SessionOption) -> Vec<acp::SessionConfigSelectOption> {
        let current = Alternative { value: self.value(option).into(), ..Alternative::default() };
        let is_listed = option.alternatives.iter().any(|other| other.value == current.value);
        let unlisted = (!is_listed && !current.value.is_empty()).then_some(&current);
        let choice = |it: &Alternative| {
            acp::SessionConfigSelectOption::new(it.value.clone(), it.label())
                .description(Some(it.description.clone()).filter(|words| !words.is_empty()))
        };
        option.alternatives.iter().chain(unlisted).map(choice).collect()
    }

    fn describe(&self, option: &SessionOption) -> acp::SessionConfigOption {
        let category = match option.key.as_str() {
            MODE => Some(acp::SessionConfigOptionCategory::Mode),
            MODEL => Some(acp::SessionConfigOptionCategory::Model),
            _ => None,
        };
        let name = if option.title.is_empty() { &option.key } else { &option.title };
        let value = self.value(option).to_owned();
        acp::SessionConfigOption::select(option.key.clone(), name, value, self.choices(option))
            .category(category)
    }
}

fn command(SlashCommand { name, description, hint }: &SlashCommand) -> acp::AvailableCommand {
    let input = acp::AvailableCommandInput::Unstructured(acp::UnstructuredCommandInput::new(hint));
    acp::AvailableCommand::new(name, description).input((!hint.is_empty()).then_some(input))
}
