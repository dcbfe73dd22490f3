//! The JSON Schema of a whole configuration, for editors and for the chart's values.
//!
//! A key's doc comment is its help in an editor, and its row in the manual. One that ends with "Required." or
//! "Default: …." fills the manual's column of defaults, for a key that has no fixed one.

use groupd_core::{ChainSettings, SourceSettings, cache::CacheSettings};
use groupd_server::WebhookSettings;
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Map, Value, json};

use super::{providers::KINDS, table::TABLES, test_case::TestCase};

/// What is kept of a derived schema. `required` is not, since a variable can set any key.
const KEYWORDS: [&str; 8] =
    ["type", "enum", "items", "properties", "additionalProperties", "description", "default", "deprecated"];

pub(super) fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.with_transform(RecursiveTransform(simplify)).into_generator().into_root_schema_for::<T>().into()
}

/// Allows null everywhere, since it removes a key from a chart's values, and makes each choice a plain `enum`.
fn simplify(schema: &mut Schema) {
    let mut words = choices(schema.as_value());
    let Some(schema) = schema.as_object_mut() else { return };
    schema.retain(|keyword, _| KEYWORDS.contains(&keyword.as_str()));
    if !words.is_empty() {
        words.retain(|word| !word.is_null());
        words.push(Value::Null);
        schema.insert("enum".into(), words.into());
        schema.remove("type");
    } else if let Some(kind) = schema.get_mut("type").filter(|kind| kind.is_string()) {
        *kind = json!([kind, "null"]);
    }
    let empty = [Value::Null, json!(""), json!([]), json!({})];
    if schema.get("default").is_some_and(|default| empty.contains(default)) {
        schema.remove("default");
    }
}

fn choices(schema: &Value) -> Vec<Value> {
    if let Some(words) = schema["enum"].as_array() {
        return words.clone();
    }
    let variants = ["oneOf", "anyOf"].into_iter().filter_map(|keyword| schema[keyword].as_array()).flatten();
    variants.flat_map(choices).chain(schema.get("const").cloned()).collect()
}

fn table(properties: Map<String, Value>) -> Value {
    json!({"type": ["object", "null"], "additionalProperties": false, "properties": properties})
}

fn map_of(value: Value) -> Value {
    json!({"type": ["object", "null"], "additionalProperties": value})
}

fn keys(schemas: impl IntoIterator<Item = Value>) -> Map<String, Value> {
    schemas.into_iter().filter_map(|schema| schema["properties"].as_object().cloned()).flatten().collect()
}

/// The keys that every provider has, and by its `type` those of its own.
fn provider() -> Value {
    let mut common = keys([schema_of::<SourceSettings>()]);
    let kinds: Vec<_> = KINDS.iter().map(|kind| kind.name).collect();
    common.insert("type".into(), json!({"enum": kinds, "description": "The type of provider. Required."}));
    let allowing = |own: Map<String, Value>| {
        table(common.keys().map(|key| (key.clone(), json!({}))).chain(own).collect())
    };
    let by_type = KINDS.iter().map(|kind| {
        let is_it = json!({"required": ["type"], "properties": {"type": {"const": kind.name}}});
        json!({"if": is_it, "then": allowing(keys([(kind.schema)()]))})
    });
    // A variable may set the type.
    let of_any = keys(KINDS.iter().map(|kind| (kind.schema)())).into_iter().map(|(key, _)| (key, json!({})));
    let untyped = json!({"if": {"required": ["type"]}, "else": allowing(of_any.collect())});
    json!({"type": ["object", "null"], "allOf": by_type.chain([untyped]).collect::<Value>(), "properties": common})
}

pub(crate) fn schema() -> Value {
    // In the order of `TABLES`.
    let tables: [Value; TABLES.len()] = [
        schema_of::<groupd_server::Settings>(),
        schema_of::<CacheSettings>(),
        map_of(provider()),
        map_of(schema_of::<ChainSettings>()),
        table(keys([schema_of::<WebhookSettings>(), schema_of::<groupd_admission::Settings>()])),
        schema_of::<groupd_yunikorn::Settings>(),
        schema_of::<Vec<TestCase>>(),
        schema_of::<groupd_kubernetes::InstallationSettings>(),
    ];
    let mut schema = table(TABLES.map(String::from).into_iter().zip(tables).collect());
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "groupd.toml".into();
    schema.sort_all_objects();
    schema
}
