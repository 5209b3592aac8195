//! An agent's question as a person sees it.

use lanes_proto::Word;
use lanes_proto::v1::{self, FieldKind};
use serde::Serialize;

use crate::text::{self, visible, visible_line};

/// Its hidden characters are spelled out, but for `name` and each choice's `value`.
#[derive(Serialize)]
pub struct Field {
    pub name: String,
    pub label: String,
    pub description: String,
    pub kind: String,
    /// What it takes, in Lanes' words.
    pub hint: String,
    pub choices: Vec<Choice>,
    pub takes_other: bool,
    pub secret: bool,
}

#[derive(Serialize)]
pub struct Choice {
    /// What may be typed in its place.
    pub number: Option<usize>,
    pub value: String,
    pub label: String,
    pub description: String,
}

impl Field {
    pub fn new(field: &v1::Field) -> Self {
        let is_numbered = field.is_numbered();
        let choices = field.alternatives.iter().zip(1..).map(|(it, number)| Choice {
            number: is_numbered.then_some(number),
            value: it.value.clone(),
            label: visible_line(it.label()),
            description: visible_line(&it.description),
        });
        Self {
            name: field.name.clone(),
            label: visible_line(field.label()),
            description: visible(field.description.trim()),
            kind: field.kind().word(),
            hint: visible_line(&hint(field)),
            choices: choices.collect(),
            takes_other: field.takes_other,
            secret: field.secret,
        }
    }

    /// Its heading, and below that its description and its choices.
    pub fn text(&self) -> String {
        let mut lines = vec![format!("  {} ({})", self.label, self.hint)];
        if !self.description.is_empty() {
            lines.push(text::indent(&self.description, "    "));
        }
        for Choice { number, label, description, .. } in &self.choices {
            let mark = number.map_or("-".to_owned(), |number| format!("[{number}]"));
            let colon = if description.is_empty() { "" } else { ": " };
            lines.push(format!("    {mark} {label}{colon}{description}"));
        }
        lines.join("\n")
    }
}

fn hint(field: &v1::Field) -> String {
    let mut parts = vec![match field.kind() {
        FieldKind::Choice => "one of these".to_owned(),
        FieldKind::Choices => "any of these".to_owned(),
        FieldKind::Boolean => "yes or no".to_owned(),
        FieldKind::Integer => "a whole number".to_owned(),
        FieldKind::Number => "a number".to_owned(),
        _ if field.format.is_empty() => "text".to_owned(),
        _ => field.format.clone(),
    }];
    parts.extend(field.takes_other.then(|| "or your own words".to_owned()));
    parts.extend(field.secret.then(|| "secret".to_owned()));
    let defaults = Vec::from_iter(field.defaults.iter().map(|value| field.label_of(value)));
    if !defaults.is_empty() && !field.secret {
        parts.push(format!("by default {}", defaults.join(" and ")));
    }
    parts.join(", ")
}
