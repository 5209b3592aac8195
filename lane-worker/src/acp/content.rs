//! Content blocks in both directions.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
pub use lane_harnesses::wire::{LABEL_BYTES, MESSAGE_BYTES, cut, label, list, text};
use lanes_proto::v1::{File, Prompt};
use serde_json::{Value, json};

/// A block's text, or a mention of a block that has none.
pub fn block_text(block: &Value) -> Cow<'_, str> {
    if let Some(text) =
        [block, &block["text"], &block["resource"]["text"]].into_iter().find_map(Value::as_str)
    {
        return text.into();
    }
    let uri = block["uri"].as_str().or(block["resource"]["uri"].as_str());
    match uri.or(block["type"].as_str().filter(|&kind| kind != "text")) {
        Some(name) => format!("[{}]", cut(name, LABEL_BYTES)).into(),
        None => "".into(),
    }
}

/// SVG is text to a model.
pub fn is_image(file: &File) -> bool {
    file.mime_type.starts_with("image/") && !file.mime_type.starts_with("image/svg")
}

/// The machine has refused images already if the agent takes none.
pub fn blocks(prompt: &Prompt, embeds: bool) -> Vec<Value> {
    let files = prompt.files.iter().map(|file| {
        let (uri, mime) = (file_uri(&file.path), &file.mime_type);
        let encoded = || BASE64_STANDARD.encode(&file.data);
        if is_image(file) {
            json!({"type": "image", "mimeType": mime, "data": encoded()})
        } else if embeds {
            let resource = match std::str::from_utf8(&file.data) {
                Ok(text) => json!({"uri": uri, "mimeType": mime, "text": text}),
                Err(_) => json!({"uri": uri, "mimeType": mime, "blob": encoded()}),
            };
            json!({"type": "resource", "resource": resource})
        } else {
            let name = file.path.rsplit('/').next();
            json!({"type": "resource_link", "uri": uri, "name": name, "mimeType": mime})
        }
    });
    let words = (!prompt.text.is_empty()).then(|| json!({"type": "text", "text": prompt.text}));
    words.into_iter().chain(files).collect()
}

fn file_uri(path: &str) -> String {
    use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    format!("file://{}", utf8_percent_encode(path, ESCAPED))
}
