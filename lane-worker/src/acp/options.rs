//! Checks a session option against what the agent offers, and words the request that sets it.

use serde_json::{Value, json};

use super::content::{MESSAGE_BYTES, cut, list, text};

/// One value that an option may take.
struct Choice<'a> {
    value: &'a str,
    name: &'a str,
    method: &'static str,
    params: Value,
}

/// `offer` is the answer to `session/new` or `session/load`. An error lists the choices.
pub fn request(offer: &Value, option: &str, value: &str) -> Result<(&'static str, Value), String> {
    let choices: Vec<_> =
        config_choices(offer, option).chain(older_choices(offer, option)).collect();
    let by_value = choices.iter().find(|choice| choice.value == value);
    let by_name = || choices.iter().find(|choice| choice.name.eq_ignore_ascii_case(value));
    if let Some(choice) = by_value.or_else(by_name) {
        return Ok((choice.method, choice.params.clone()));
    }
    let (problem, mut offered): (_, Vec<_>) = if choices.is_empty() {
        let ids = list(&offer["configOptions"]).iter().map(|config| text(&config["id"]));
        let older = ["mode", "model"].into_iter().filter(|id| older_choices(offer, id).count() > 0);
        (format!("The agent has no option `{option}`"), ids.chain(older).collect())
    } else {
        let values = choices.iter().map(|choice| choice.value);
        (format!("The agent has no {option} `{value}`"), values.collect())
    };
    let mut seen = std::collections::HashSet::new();
    offered.retain(|&word| seen.insert(word));
    let offered = if offered.is_empty() { "none".into() } else { offered.join(", ") };
    Err(format!("{problem}; it offers {}.", cut(&offered, MESSAGE_BYTES)))
}

fn config_choices<'a>(offer: &'a Value, option: &str) -> impl Iterator<Item = Choice<'a>> {
    let find = |key| list(&offer["configOptions"]).iter().find(|config| config[key] == option);
    let config = find("id").or_else(|| find("category")).unwrap_or(&Value::Null);
    // An entry is a choice, or a group of them.
    let entries = list(&config["options"]).iter();
    let entries = entries.flat_map(|entry| std::iter::once(entry).chain(list(&entry["options"])));
    entries.filter_map(move |entry| {
        let value = entry["value"].as_str()?;
        let params = json!({"configId": config["id"], "value": value});
        Some(Choice {
            value,
            name: text(&entry["name"]),
            method: "session/set_config_option",
            params,
        })
    })
}

/// Modes and models had methods of their own before there were config options.
fn older_choices<'a>(offer: &'a Value, option: &str) -> impl Iterator<Item = Choice<'a>> {
    let (entries, id, method, key) = match option {
        "mode" => (&offer["modes"]["availableModes"], "id", "session/set_mode", "modeId"),
        "model" => (&offer["models"]["availableModels"], "modelId", "session/set_model", "modelId"),
        _ => (&Value::Null, "", "", ""),
    };
    list(entries).iter().filter_map(move |entry| {
        let value = entry[id].as_str()?;
        Some(Choice { value, name: text(&entry["name"]), method, params: json!({key: value}) })
    })
}
