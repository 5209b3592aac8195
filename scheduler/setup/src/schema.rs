//! Writes the JSON schemas of `config.toml` and `.lanes.toml` from the types that read them.

use std::borrow::Cow;
use std::time::Duration;

use lanes_proto::Timeout;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use crate::bounds::{Cost, Size, Tokens};
use crate::durations::Span;
use crate::{config, project};

/// These have parsers of their own, which take a number or a string.
macro_rules! number_or_string {
    ($($name:ident: $examples:tt),*) => {$(
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"type": ["number", "string"], "examples": $examples})
            }
        }
    )*};
}

number_or_string! {
    Cost: [5, 0.5, "none"],
    Tokens: ["500k", "2M", "none"],
    Size: ["512M", "8G", "none"],
    Span: ["90s", "30m", "2h", "0"]
}

pub fn timeouts(generator: &mut SchemaGenerator) -> Schema {
    table_of(Timeout::ALL.iter(), generator)
}

pub fn harness_timeouts(generator: &mut SchemaGenerator) -> Schema {
    table_of(Timeout::ALL.iter().filter(|timeout| !timeout.is_global()), generator)
}

fn table_of<'a>(
    keys: impl Iterator<Item = &'a Timeout>,
    generator: &mut SchemaGenerator,
) -> Schema {
    let properties = Map::from_iter(keys.map(|timeout| {
        let default = humantime::format_duration(Duration::from_millis(timeout.default_millis()));
        let mut span = generator.subschema_for::<Span>();
        span.insert("description".into(), json!(format!("Default: {default}.")));
        (timeout.name().to_owned(), span.into())
    }));
    json_schema!({"type": "object", "properties": properties, "additionalProperties": false})
}

/// TOML has no null: a key is left out instead.
fn drop_null(schema: &mut Schema) {
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
    for (key, null) in [("type", json!("null")), ("anyOf", json!({"type": "null"}))] {
        if let Some(Value::Array(kinds)) = schema.get_mut(key) {
            kinds.retain(|kind| *kind != null);
        }
    }
}

fn assert_current<T: JsonSchema>(title: &str, file: &str) {
    // Draft 7 is the one that TOML's language servers all read.
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(drop_null));
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.insert("title".into(), title.into());
    let path = format!("{}/../../docs/reference/{file}", env!("CARGO_MANIFEST_DIR"));
    let text = serde_json::to_string_pretty(&schema).unwrap() + "\n";
    expect_test::expect_file![path].assert_eq(&text);
}

#[test]
fn each_schema_is_current() {
    assert_current::<config::File>("config.toml", "config.schema.json");
    assert_current::<project::Project>(project::FILE, "project.schema.json");
}
