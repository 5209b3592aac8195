//! Messages as the JSON that `--json` prints: every field under its `.proto` name, enums as
//! lower-case words, times as RFC 3339, and `null` for what is not set.

use std::sync::LazyLock;

use prost::Name;
use prost_reflect::{DescriptorPool, DynamicMessage, Kind, ReflectMessage, Value};
use serde_json::Value as Json;

use crate::words::word;

/// The descriptors of both packages, without their comments.
pub static POOL: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let bare = include_bytes!(concat!(env!("OUT_DIR"), "/bare.bin"));
    DescriptorPool::decode(&bare[..]).expect("the build script wrote valid descriptors")
});

pub fn to_json<M: Name>(message: &M) -> Json {
    let descriptor = POOL.get_message_by_name(&M::full_name()).expect("a message of this crate");
    let mut dynamic = DynamicMessage::new(descriptor);
    dynamic.transcode_from(message).expect("a message matches its own descriptor");
    dynamic_to_json(&dynamic)
}

pub fn dynamic_to_json(message: &DynamicMessage) -> Json {
    let descriptor = message.descriptor();
    if descriptor.package_name() == "google.protobuf" {
        return serde_json::to_value(message).unwrap_or_default();
    }
    let fields = descriptor.fields().filter_map(|field| {
        let value = match field.supports_presence() && !message.has_field(&field) {
            true if field.containing_oneof().is_some_and(|it| !it.is_synthetic()) => return None,
            true => Json::Null,
            false => value_to_json(&message.get_field(&field), &field.kind()),
        };
        Some((field.name().to_owned(), value))
    });
    Json::Object(fields.collect())
}

fn value_to_json(value: &Value, kind: &Kind) -> Json {
    match value {
        Value::Bool(value) => (*value).into(),
        Value::I32(value) => (*value).into(),
        Value::I64(value) => (*value).into(),
        Value::U32(value) => (*value).into(),
        Value::U64(value) => (*value).into(),
        Value::F32(value) => (*value).into(),
        Value::F64(value) => (*value).into(),
        Value::String(value) => value.as_str().into(),
        Value::Bytes(value) => String::from_utf8_lossy(value).into(),
        Value::Message(message) => dynamic_to_json(message),
        Value::List(values) => values.iter().map(|value| value_to_json(value, kind)).collect(),
        Value::Map(map) => {
            let mut pairs: Vec<_> = map.iter().collect();
            pairs.sort_by_key(|(key, _)| *key);
            let pairs = pairs.into_iter();
            pairs
                .filter_map(|(key, value)| Some((key.as_str()?, value_to_json(value, kind))))
                .collect()
        }
        Value::EnumNumber(number) => kind
            .as_enum()
            .filter(|_| *number != 0)
            .and_then(|of| Some(word(of.get_value(*number)?.name(), of.default_value().name())))
            .into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::v1::{State, Turn, WaitingFor};

    #[test]
    fn enums_are_words_and_what_is_unset_is_null() {
        let turn = super::to_json(&Turn {
            seq: 2,
            state: State::Queued.into(),
            waiting_for: WaitingFor::Lane.into(),
            create_time: Some(std::time::UNIX_EPOCH.into()),
            ..Turn::default()
        });
        let picked = ["seq", "state", "waiting_for", "cause", "create_time", "end_time"]
            .map(|key| &turn[key]);
        assert_eq!(json!(picked), json!([2, "queued", "lane", null, "1970-01-01T00:00:00Z", null]));
    }
}
