//! Codex's own forms, which say in `_meta` what JSON Schema cannot.

use serde_json::Value;

use crate::dialect::{FieldTraits, Other};

/// The choice that stands for an answer in the note field.
const NONE_OF_THE_ABOVE: &str = "None of the above";

pub fn field(properties: &Value, name: &str) -> FieldTraits {
    let mut all = properties.as_object().into_iter().flatten();
    let note = all.find(|(_, property)| property["_meta"]["codex"]["questionId"] == name);
    FieldTraits {
        is_secret: properties[name]["_meta"]["codex"]["isSecret"] == true,
        other: note.map(|(note, _)| Other {
            field: Some(note.clone()),
            choice: Some(NONE_OF_THE_ABOVE.into()),
        }),
    }
}

/// Its message says only that it needs input. The questions are the titles of its fields.
pub fn put_question_first(params: &mut Value) {
    let properties = params["requestedSchema"]["properties"].as_object().into_iter().flatten();
    let asking = properties.filter(|(_, it)| it["_meta"]["codex"]["isOther"].is_boolean());
    let questions: Vec<_> = asking.filter_map(|(_, it)| it["title"].as_str()).collect();
    if !questions.is_empty() {
        params["message"] = questions.join(" ").into();
    }
}
