//! Reading a table into settings without stopping at the first mistake.
//!
//! serde gives up at the first bad key. So that key is reported and left out, and reading starts again.

use std::collections::HashMap;

use groupd_core::setup::Setup;
use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use toml::Value;

use super::environment::overriding_variable;

pub(super) fn read<T: DeserializeOwned>(
    mut root: Value,
    siblings: &[&str],
    setup: &mut Setup<'_>,
) -> Option<T> {
    let mut reported: Vec<String> = Vec::new();
    // For each list, how many items are gone, so that later ones are reported at their real positions.
    let mut removed_items: HashMap<String, usize> = HashMap::new();
    loop {
        let error = match serde_path_to_error::deserialize(root.clone()) {
            Ok(settings) => return Some(settings),
            Err(error) => error,
        };
        let path: Vec<&Segment> = error.path().iter().collect();
        let location = written_key(&path, &removed_items);
        if overriding_variable(&setup.key(&location)).is_some() && find(&mut root, &path).is_some_and(retype)
        {
            continue;
        }
        let Mistake { key, message } =
            describe(location, error.inner().message(), if path.len() == 1 { siblings } else { &[] });
        // What is missed because it was left out here has been reported.
        let is_below = |earlier: &String| {
            earlier.strip_prefix(&key).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        if !reported.iter().any(is_below) {
            setup.problem(&key, message);
            reported.push(key);
        }
        let (last, parent) = path.split_last()?;
        match (find(&mut root, parent)?, last) {
            (Value::Table(table), Segment::Map { key }) => drop(table.remove(key)?),
            (Value::Array(items), Segment::Seq { index }) if items.len() > 1 => {
                items.remove(*index);
                *removed_items.entry(written_key(parent, &removed_items)).or_default() += 1;
            }
            // An emptied list would be a problem of its own, so the whole key goes.
            _ => {
                let (Segment::Map { key }, table) = parent.split_last()? else { return None };
                find(&mut root, table)?.as_table_mut()?.remove(key)?;
            }
        }
    }
}

fn find<'a>(root: &'a mut Value, path: &[&Segment]) -> Option<&'a mut Value> {
    path.iter().try_fold(root, |value, segment| match segment {
        Segment::Map { key } => value.get_mut(key),
        Segment::Seq { index } => value.get_mut(index),
        _ => None,
    })
}

fn written_key(path: &[&Segment], removed_items: &HashMap<String, usize>) -> String {
    path.iter().fold(String::new(), |key, segment| match segment {
        Segment::Seq { index } => format!("{key}[{}]", index + removed_items.get(&key).unwrap_or(&0)),
        _ if key.is_empty() => segment.to_string(),
        _ => format!("{key}.{segment}"),
    })
}

/// A variable's value is text until a key wants something else; then it is read as TOML. So `007` stays `007`.
fn retype(value: &mut Value) -> bool {
    let parsed = value.as_str().and_then(|text| text.parse::<Value>().ok()).filter(|parsed| !parsed.is_str());
    parsed.map(|parsed| *value = parsed).is_some()
}

struct Mistake {
    key: String,
    message: String,
}

/// serde's message in an administrator's words, and the key that it is about.
fn describe(location: String, message: &str, siblings: &[&str]) -> Mistake {
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    match quoted.split_first() {
        Some((key, known)) if message.starts_with("unknown field") => {
            Mistake { key: location, message: unknown_key(key, &[known, siblings].concat()) }
        }
        Some((key, _)) if message.starts_with("missing field") => Mistake {
            key: format!("{location}.{key}").trim_start_matches('.').into(),
            message: "it is required; add it".into(),
        },
        _ => {
            let plain = [
                ("unknown variant", "unknown value"),
                ("expected a duration", r#"expected a duration with its unit, such as "30s" or "5m""#),
                ("expected parsable string", r#"expected a size, such as "256MiB""#),
                ("expected a sequence", "expected a list in [brackets]"),
                ("expected struct ", "expected a { table } of "),
                ("invalid type: unit variant, expected string only", "expected a word in quotes"),
            ];
            // Text in the wrong place may be a password, or a URL that holds one.
            let message = match message.rsplit_once(", expected ") {
                Some((found, expected)) if found.starts_with("invalid type: string ") => {
                    format!("invalid type: text, expected {expected}")
                }
                _ => message.to_owned(),
            };
            let message = plain.iter().fold(message, |text, (serde, plain)| text.replace(serde, plain));
            Mistake { key: location, message }
        }
    }
}

pub(super) fn unknown_key(key: &str, known: &[&str]) -> String {
    match closest(key, known) {
        Some(meant) => format!("unknown key; did you mean `{meant}`?"),
        None => format!("unknown key; the keys here are {}", known.join(", ")),
    }
}

pub(super) fn closest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let scored = known.iter().map(|known| (strsim::jaro_winkler(&word.to_lowercase(), known), *known));
    scored.filter(|(score, _)| *score > 0.85).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, known)| known)
}
