//! A form's JSON Schema as fields that a person can fill in, and their values as its content.

use lane_harnesses::wire::{MESSAGE_BYTES, cut, label, list, text};
use lane_harnesses::{Dialect, FieldTraits, Other};
use lanes_proto::v1::{Alternative, Field, FieldKind, Filled};
use serde_json::{Map, Value};

const FIELDS: usize = 64;
/// The formats that an answer is checked against.
const FORMATS: [&str; 4] = ["email", "uri", "date", "date-time"];

pub struct Form(Vec<Part>);

struct Part {
    field: Field,
    /// The value of each of its alternatives, in the agent's own type.
    constants: Vec<Value>,
    other: Option<Other>,
    /// A secret's is not shown.
    default: Value,
}

impl Form {
    /// The error says what about the form Lanes cannot ask for.
    pub fn read(schema: &Value, dialect: &dyn Dialect) -> Result<Self, String> {
        let properties = &schema["properties"];
        let all = properties.as_object().into_iter().flatten();
        if all.clone().count() > FIELDS {
            return Err(format!("has more than {FIELDS} fields"));
        }
        let all: Vec<_> =
            all.map(|(name, it)| (name, it, dialect.field(properties, name))).collect();
        let others = all.iter().filter_map(|(.., traits)| traits.other.as_ref()?.field.as_ref());
        let folded: Vec<_> = others.collect();
        let mut parts = Vec::new();
        for (name, property, traits) in all.iter().filter(|(name, ..)| !folded.contains(name)) {
            let required = list(&schema["required"]).iter().any(|it| text(it) == *name);
            match Part::read(name, property, traits.clone(), required) {
                Some(part) => parts.push(part),
                None if required => return Err("needs a value of a kind that Lanes lacks".into()),
                None => {}
            }
        }
        Ok(Self(parts))
    }

    pub fn fields(&self) -> Vec<Field> {
        self.0.iter().map(|part| part.field.clone()).collect()
    }

    /// The values that a person typed into its secret fields.
    pub fn secrets<'a>(&'a self, filled: &'a [Filled]) -> impl Iterator<Item = &'a String> {
        let is_typed = |part: &&Part| part.field.kind() != FieldKind::Boolean;
        let secret = self.0.iter().filter(|part| part.field.secret).filter(is_typed);
        secret.flat_map(|part| part.values(filled))
    }

    pub fn content(&self, filled: &[Filled]) -> Map<String, Value> {
        let mut content = Map::new();
        self.0.iter().for_each(|part| part.fill(part.values(filled), &mut content));
        content
    }
}

impl Part {
    fn read(name: &str, property: &Value, traits: FieldTraits, required: bool) -> Option<Self> {
        let takes_several = type_of(property) == "array";
        let mut choices = choices(if takes_several { &property["items"] } else { property });
        let stand_in = traits.other.as_ref().and_then(|other| other.choice.as_ref());
        choices.retain(|(_, alternative)| Some(&alternative.value) != stand_in);
        let (kind, [least, most]) = match type_of(property) {
            "array" if !choices.is_empty() => (FieldKind::Choices, ["minItems", "maxItems"]),
            _ if !choices.is_empty() => (FieldKind::Choice, ["", ""]),
            "string" => (FieldKind::Text, ["minLength", "maxLength"]),
            "number" => (FieldKind::Number, ["minimum", "maximum"]),
            "integer" => (FieldKind::Integer, ["minimum", "maximum"]),
            "boolean" => (FieldKind::Boolean, ["", ""]),
            _ => return None,
        };
        let format = text(&property["format"]);
        let secret = traits.is_secret || format == "password" || property["writeOnly"] == true;
        let default = property["default"].clone();
        let defaults =
            if default.is_array() { list(&default) } else { std::slice::from_ref(&default) };
        let other = traits.other.filter(|_| !choices.is_empty());
        let (constants, alternatives) = choices.into_iter().unzip();
        let field = Field {
            name: name.to_owned(),
            title: label(&property["title"]),
            description: cut(text(&property["description"]), MESSAGE_BYTES),
            kind: kind.into(),
            alternatives,
            takes_other: other.is_some(),
            required: required && (!secret || default.is_null()),
            secret,
            minimum: property[least].as_f64(),
            maximum: property[most].as_f64(),
            pattern: text(&property["pattern"]).to_owned(),
            format: if FORMATS.contains(&format) { format.to_owned() } else { String::new() },
            defaults: defaults.iter().filter(|_| !secret).filter_map(spelled).collect(),
        };
        Some(Self { field, constants, other, default })
    }

    fn values<'a>(&self, filled: &'a [Filled]) -> &'a [String] {
        filled.iter().find(|part| part.field == self.field.name).map_or(&[], |part| &part.values)
    }

    fn fill(&self, values: &[String], content: &mut Map<String, Value>) {
        let own_field = self.other.as_ref().and_then(|other| other.field.as_ref());
        let mut typed = Vec::new();
        for value in values {
            let place = self.field.alternatives.iter().position(|it| it.value == *value);
            match (place, own_field) {
                (Some(place), _) => typed.push(self.constants[place].clone()),
                (None, Some(own_field)) => {
                    content.insert(own_field.clone(), value.as_str().into());
                    typed.extend(
                        self.other.iter().filter_map(|it| it.choice.clone().map(Into::into)),
                    );
                }
                (None, None) => typed.push(scalar(self.field.kind(), value)),
            }
        }
        let value = match self.field.kind() {
            _ if values.is_empty() && !self.default.is_null() => Some(self.default.clone()),
            FieldKind::Choices if self.field.required || !typed.is_empty() => Some(typed.into()),
            _ => typed.into_iter().next(),
        };
        content.extend(value.map(|value| (self.field.name.clone(), value)));
    }
}

/// Of `["string", "null"]`, the first.
fn type_of(property: &Value) -> &str {
    let mut listed = list(&property["type"]).iter().map(text);
    listed.find(|&name| name != "null").unwrap_or(text(&property["type"]))
}

/// They come as `oneOf` or `anyOf` with titles, or as an `enum` with or without `enumNames`.
fn choices(property: &Value) -> Vec<(Value, Alternative)> {
    let titled = ["oneOf", "anyOf"].into_iter().flat_map(|key| list(&property[key]));
    let titled = titled.map(|choice| (&choice["const"], &choice["title"], &choice["description"]));
    let plain = list(&property["enum"]).iter().enumerate();
    let plain = plain.map(|(at, constant)| (constant, &property["enumNames"][at], &Value::Null));
    let choices = titled.chain(plain).filter_map(|(constant, title, description)| {
        let value = spelled(constant)?;
        let title = if *title == *value { String::new() } else { label(title) };
        Some((constant.clone(), Alternative { value, title, description: label(description) }))
    });
    choices.collect()
}

fn spelled(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

fn scalar(kind: FieldKind, value: &str) -> Value {
    let whole = || value.parse::<i64>().ok().map(Value::from);
    let real = || value.parse::<f64>().ok();
    let typed = match kind {
        FieldKind::Boolean => Some((value == "true").into()),
        FieldKind::Integer => whole().or_else(|| real().map(|real| (real as i64).into())),
        FieldKind::Number => whole().or_else(|| real().map(Value::from)),
        _ => None,
    };
    typed.unwrap_or_else(|| value.into())
}
