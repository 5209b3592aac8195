//! Content blocks in both directions.

use std::borrow::Cow;

use agent_client_protocol_schema::v1::{ContentBlock, TextContent};
use lane_harnesses::wire::{LABEL_BYTES, cut};
use serde_json::Value;

pub fn text_block(text: &str) -> ContentBlock {
    ContentBlock::Text(TextContent::new(text))
}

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

/// Stores `new`, and returns it if it differs from what was known.
pub fn changed<T: Clone + PartialEq>(known: &mut T, new: T) -> Option<T> {
    if *known == new {
        return None;
    }
    known.clone_from(&new);
    Some(new)
}
