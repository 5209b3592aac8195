//! A question, as ACP's form. It is plain JSON, because the protocol's type sorts a form's fields.

use agent_client_protocol_schema::v1::SessionId;
use lanes_client::text::visible;
use lanes_proto::v1::{Alternative, AnswerRequest, Approval, Field, FieldKind, Filled, Question};
use serde_json::{Map, Value, json};

pub const METHOD: &str = "elicitation/create";

const FORMATS: [&str; 4] = ["email", "uri", "date", "date-time"];

/// `None` if it asks for a secret, which the protocol keeps out of forms.
pub fn request(session: &SessionId, question: &Question) -> Option<Value> {
    if question.has_secret() {
        return None;
    }
    let mut properties = Map::new();
    for field in &question.fields {
        properties.insert(field.name.clone(), property(field));
        if field.takes_other {
            properties.insert(other(field), json!({ "type": "string", "title": "Other" }));
        }
    }
    let required = question.fields.iter().filter(|field| field.required && !field.takes_other);
    let required: Vec<_> = required.map(|field| &field.name).collect();
    Some(json!({
        "sessionId": session,
        "mode": "form",
        "message": visible(&question.message),
        "requestedSchema": { "type": "object", "properties": properties, "required": required },
    }))
}

/// The property for a value that is none of a field's alternatives.
fn other(field: &Field) -> String {
    format!("{}.other", field.name)
}

fn property(field: &Field) -> Value {
    let alternatives: Vec<_> = field.alternatives.iter().map(alternative).collect();
    let default = field.defaults.first();
    let [least, most] = [field.minimum, field.maximum];
    let at_least = least.map(|bound| bound.ceil() as i64);
    let at_most = most.map(|bound| bound.floor() as i64);
    let mut property = match field.kind() {
        FieldKind::Text | FieldKind::Unspecified => json!({
            "type": "string",
            "minLength": at_least,
            "maxLength": at_most,
            "pattern": (!field.pattern.is_empty()).then_some(&field.pattern),
            "format": FORMATS.into_iter().find(|format| field.format == *format),
            "default": default,
        }),
        FieldKind::Number => json!({
            "type": "number",
            "minimum": least,
            "maximum": most,
            "default": default.and_then(|value| value.parse::<f64>().ok()),
        }),
        FieldKind::Integer => json!({
            "type": "integer",
            "minimum": at_least,
            "maximum": at_most,
            "default": default.and_then(|value| value.parse::<i64>().ok()),
        }),
        FieldKind::Boolean => json!({
            "type": "boolean",
            "default": default.and_then(|value| value.parse::<bool>().ok()),
        }),
        FieldKind::Choice => json!({ "type": "string", "oneOf": alternatives, "default": default }),
        FieldKind::Choices => json!({
            "type": "array",
            "items": { "anyOf": alternatives },
            "minItems": at_least.filter(|_| !field.takes_other),
            "maxItems": at_most,
            "default": default.map(|_| &field.defaults),
        }),
    };
    property["title"] = visible(field.label()).into();
    described(property, &field.description)
}

fn alternative(it: &Alternative) -> Value {
    described(json!({ "const": it.value, "title": visible(it.label()) }), &it.description)
}

/// With its description if there is one, and without what is not set.
fn described(mut schema: Value, description: &str) -> Value {
    schema["description"] = (!description.is_empty()).then(|| visible(description)).into();
    if let Some(keys) = schema.as_object_mut() {
        keys.retain(|_, value| !value.is_null());
    }
    schema
}

/// `None` unless the person filled the form in or declined it.
pub fn answer(approval: &Approval, question: &Question, result: &Value) -> Option<AnswerRequest> {
    let mut request = AnswerRequest {
        task: approval.task_id.clone(),
        id: approval.id.clone(),
        ..AnswerRequest::default()
    };
    match result["action"].as_str()? {
        "accept" => {
            let fields = question.fields.iter();
            request.filled = fields.filter_map(|field| filled(field, &result["content"])).collect();
        }
        "decline" => request.skip = true,
        _ => return None,
    }
    Some(request)
}

fn filled(field: &Field, content: &Value) -> Option<Filled> {
    let mut values = words(&content[&field.name]);
    let own_words = words(&content[other(field)]);
    if field.takes_other && !own_words.is_empty() {
        if field.kind() != FieldKind::Choices {
            values.clear();
        }
        values.extend(own_words);
    }
    (!values.is_empty()).then(|| Filled { field: field.name.clone(), values })
}

fn words(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::String(text) => Vec::from_iter((!text.is_empty()).then(|| text.clone())),
        Value::Array(values) => values.iter().flat_map(words).collect(),
        other => vec![other.to_string()],
    }
}
