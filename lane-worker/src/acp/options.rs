//! What a session offers to set, how each option stands, and the request that sets it.

use std::collections::HashSet;

use agent_client_protocol_schema::v1::{
    SessionConfigOptionValue, SetSessionConfigOptionRequest, SetSessionModeRequest,
};
use lane_harnesses::wire::{LABEL_BYTES, MESSAGE_BYTES, cut, label, list, text};
use lanes_proto::v1::{Alternative, SessionOption};
use serde_json::{Value, json};

pub const MODE: &str = "mode";
pub const MODEL: &str = "model";
/// Any further config options of an agent's are not followed.
const FOLLOWED: usize = 64;

/// The answer to `session/new` or `session/load`, kept up to date.
#[derive(Default)]
pub struct Offer(pub Value);

/// One value that an option may take, and the request that sets it.
pub struct Setter {
    pub value: String,
    name: String,
    description: String,
    pub method: &'static str,
    pub params: Value,
}

/// An option by Lanes' name for it, with its value.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub option: String,
    pub value: String,
}

impl Offer {
    /// Takes the config options that a message lists, if it does: one can change what others
    /// offer. Returns how they stand.
    pub fn renew(&mut self, message: &mut Value) -> Vec<Setting> {
        let Some(configs) = message.get_mut("configOptions").filter(|c| c.is_array()) else {
            return Vec::new();
        };
        if !self.0.is_object() {
            self.0 = json!({});
        }
        self.0["configOptions"] = configs.take();
        self.config_settings().collect()
    }

    /// How each option stood when the agent last listed it.
    pub fn settings(&self) -> Vec<Setting> {
        let older = [
            setting(MODE, &self.0["modes"]["currentModeId"]),
            setting(MODEL, &self.0["models"]["currentModelId"]),
        ];
        older.into_iter().flatten().chain(self.config_settings()).collect()
    }

    fn config_settings(&self) -> impl Iterator<Item = Setting> {
        let configs = list(&self.0["configOptions"]).iter().take(FOLLOWED);
        configs.filter_map(|config| {
            setting(self.name_of(text(&config["id"])), &config["currentValue"])
        })
    }

    /// The mode and the model go by those names, whatever id the agent gives them.
    pub fn name_of<'a>(&self, option: &'a str) -> &'a str {
        let id = &self.config(option)["id"];
        let is_it = |name: &&str| id.is_string() && self.config(name)["id"] == *id;
        [MODE, MODEL].into_iter().find(is_it).unwrap_or(option)
    }

    fn config(&self, option: &str) -> &Value {
        let find = |key| list(&self.0["configOptions"]).iter().find(|config| config[key] == option);
        find("id").or_else(|| find("category")).unwrap_or(&Value::Null)
    }

    /// Finds a value by its id or its name. An error lists the choices.
    pub fn setter(&self, session: &str, option: &str, value: &str) -> Result<Setter, String> {
        let mut setters = self.setters(session, option);
        let by_value = setters.iter().position(|setter| setter.value == value);
        let by_name = || setters.iter().position(|setter| setter.name.eq_ignore_ascii_case(value));
        if let Some(found) = by_value.or_else(by_name) {
            return Ok(setters.swap_remove(found));
        }
        if !setters.is_empty() {
            let values = listed(setters.iter().map(|setter| setter.value.as_str()));
            return Err(format!("The agent has no {option} `{value}`; it offers {values}."));
        }
        let ids = list(&self.0["configOptions"]).iter().map(|config| text(&config["id"]));
        let has_older = |option: &&str| !self.older_setters(session, option).is_empty();
        let options = listed(ids.chain([MODE, MODEL].into_iter().filter(has_older)));
        Err(format!("The agent has no option `{option}`; it offers {options}."))
    }

    /// Each option that has choices, with the value that the agent last listed as its default.
    pub fn options(&self) -> Vec<SessionOption> {
        let mut seen = HashSet::new();
        // Where an option is listed in both ways, the newer counts.
        let mut settings = self.settings();
        settings.reverse();
        settings.retain(|setting| seen.insert(setting.option.clone()));
        let options = settings.into_iter().rev().map(|Setting { option, value }| SessionOption {
            title: label(&self.config(&option)["name"]),
            alternatives: self.alternatives(&option),
            key: option,
            default_value: value,
        });
        options.filter(|option| !option.alternatives.is_empty()).collect()
    }

    fn alternatives(&self, option: &str) -> Vec<Alternative> {
        let mut seen = HashSet::new();
        let setters = self.setters("", option).into_iter();
        let alternative = |Setter { value, name, description, .. }| Alternative {
            title: if name == value { String::new() } else { cut(&name, LABEL_BYTES) },
            value,
            description,
        };
        setters.filter(|setter| seen.insert(setter.value.clone())).map(alternative).collect()
    }

    fn setters(&self, session: &str, option: &str) -> Vec<Setter> {
        let mut setters = self.config_setters(session, option);
        setters.extend(self.older_setters(session, option));
        setters
    }

    fn config_setters(&self, session: &str, option: &str) -> Vec<Setter> {
        let config = self.config(option);
        // An entry is a choice, or a group of them.
        let entries = list(&config["options"]).iter();
        let entries =
            entries.flat_map(|entry| std::iter::once(entry).chain(list(&entry["options"])));
        setters(entries, "value", "session/set_config_option", |value| {
            let id = text(&config["id"]).to_owned();
            let value = SessionConfigOptionValue::value_id(value);
            json!(SetSessionConfigOptionRequest::new(session.to_owned(), id, value))
        })
    }

    /// Modes and models had methods of their own before there were config options.
    fn older_setters(&self, session: &str, option: &str) -> Vec<Setter> {
        let modes = list(&self.0["modes"]["availableModes"]).iter();
        let models = list(&self.0["models"]["availableModels"]).iter();
        match option {
            MODE => setters(modes, "id", "session/set_mode", |mode| {
                json!(SetSessionModeRequest::new(session.to_owned(), mode))
            }),
            // The schema no longer has this request, which agents still serve.
            MODEL => setters(
                models,
                "modelId",
                "session/set_model",
                |model| json!({"sessionId": session, "modelId": model}),
            ),
            _ => Vec::new(),
        }
    }
}

/// In the order in which to set them: the model first, since it decides which other choices there are.
pub fn in_order(options: impl IntoIterator<Item = (String, String)>) -> Vec<Setting> {
    let settings = options.into_iter().map(|(option, value)| Setting { option, value });
    let mut settings: Vec<_> = settings.collect();
    settings.sort_by_key(|setting| setting.option != MODEL);
    settings
}

pub fn setting(option: &str, value: &Value) -> Option<Setting> {
    let named = value.is_string() && !option.is_empty();
    named.then(|| Setting { option: label(&option.into()), value: label(value) })
}

fn setters<'a>(
    entries: impl Iterator<Item = &'a Value>,
    value_key: &str,
    method: &'static str,
    params: impl Fn(String) -> Value,
) -> Vec<Setter> {
    let setter = |entry: &Value| {
        let value = entry[value_key].as_str()?.to_owned();
        let name = text(&entry["name"]).to_owned();
        let description = label(&entry["description"]);
        Some(Setter { params: params(value.clone()), value, name, description, method })
    };
    entries.filter_map(setter).collect()
}

fn listed<'a>(words: impl Iterator<Item = &'a str>) -> String {
    let mut seen = HashSet::new();
    let words: Vec<_> = words.filter(|&word| seen.insert(word)).collect();
    if words.is_empty() { "none".into() } else { cut(&words.join(", "), MESSAGE_BYTES) }
}
