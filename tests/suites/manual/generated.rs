//! The two schemas and the manual's tables of keys and flags are the binary's. `GROUPD_UPDATE=1` rewrites them.
//!
//! A page holds a table between `<!--keys:NAME-->` or `<!--help:NAME-->` and `<!--end-->`.

use std::{collections::BTreeMap, env, fs, path::Path};

use groupd_tests::{Site, repository};
use regex::{Captures, Regex};
use serde_json::Value;

use crate::pages;

/// A longer default does not fit a cell.
const LONGEST_DEFAULT: usize = 80;
/// The flags under this heading of `--help` are the same for every command.
const DAEMON_FLAGS: &str = "Reaching a daemon";

fn assert_current(path: &Path, wanted: impl FnOnce(&str) -> String) {
    let text = fs::read_to_string(path).unwrap();
    let wanted = wanted(&text);
    if text != wanted {
        let remedy = "run GROUPD_UPDATE=1 cargo test --workspace --test manual generated";
        assert!(env::var_os("GROUPD_UPDATE").is_some(), "{} is outdated; {remedy}", path.display());
        // Other tests are reading the pages.
        let new = tempfile::NamedTempFile::new_in(repository()).unwrap();
        fs::write(&new, wanted).unwrap();
        fs::set_permissions(&new, fs::metadata(path).unwrap().permissions()).unwrap();
        new.persist(path).unwrap();
    }
}

fn without_help(schema: &mut Value) {
    match schema {
        Value::Object(object) => {
            // Under `properties`, these words would be keys, each with an object.
            let is_help = |word: &str| ["description", "default", "deprecated", "$schema"].contains(&word);
            object.retain(|word, value| value.is_object() || !is_help(word));
            object.values_mut().for_each(without_help);
        }
        Value::Array(items) => items.iter_mut().for_each(without_help),
        _ => {}
    }
}

#[test]
fn the_schemas_for_editors_and_for_the_chart_are_current() {
    let printed = Site::new("").run(&["schema"]).ok();
    assert_current(&repository().join("config/groupd.schema.json"), |_| printed.clone());

    // Helm stores the chart's schema with every release.
    let mut settings: Value = serde_json::from_str(&printed).unwrap();
    without_help(&mut settings);
    assert_current(&repository().join("config/helm/groupd/values.schema.json"), |text| {
        let old = text.lines().find(|line| line.starts_with(r#"    "settings": "#)).unwrap();
        text.replace(old, &format!(r#"    "settings": {settings},"#))
    });
}

fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let line = |cells: [String; N]| {
        let cells = cells.map(|cell| format!(" {} ", cell.replace('|', r"\|")).replace("  ", " "));
        format!("|{}|\n", cells.join("|"))
    };
    let rows: String = rows.into_iter().map(line).collect();
    format!("{}{}|\n{rows}", line(headings.map(String::from)), "|---".repeat(N))
}

/// The keys of one table of the configuration, the required ones first.
fn key_table(schema: &Value) -> String {
    let ending = Regex::new(r" (?:Required|Default: (.+))\.$").unwrap();
    let row = |(key, schema): (&String, &Value)| {
        let text = schema["description"].as_str().unwrap_or_else(|| panic!("{key} has no doc comment"));
        let text = text.replace('\n', " ");
        let default = match (schema.get("default").map(Value::to_string), ending.captures(&text)) {
            (Some(_), Some(_)) => panic!("{key} has a default, so its doc comment must not give one"),
            (Some(value), None) if value.len() > LONGEST_DEFAULT => "see `groupd schema`".into(),
            (Some(value), None) => format!("`{value}`"),
            (None, Some(words)) => words.get(1).map_or("required", |words| words.as_str()).into(),
            (None, None) => String::new(),
        };
        [format!("`{key}`"), default, ending.replace(&text, "").into()]
    };
    // A provider's type repeats the common keys, with empty schemas.
    let is_listed = |schema: &Value| !schema.as_object().unwrap().is_empty() && schema["deprecated"] != true;
    let keys = schema["properties"].as_object().unwrap().iter().filter(|(_, schema)| is_listed(schema));
    let mut rows: Vec<_> = keys.map(row).collect();
    rows.sort_by_key(|[_, default, _]| default != "required");
    table(["Key", "Default", "Meaning"], rows)
}

fn key_tables() -> BTreeMap<String, String> {
    let schema: Value = serde_json::from_str(&Site::new("").run(&["schema"]).ok()).unwrap();
    let mut tables: BTreeMap<&str, &Value> = BTreeMap::new();
    // Only the chart writes `installation`.
    for (name, it) in schema["properties"].as_object().unwrap().iter().filter(|it| it.0 != "installation") {
        let entry = [&it["items"], &it["additionalProperties"]].into_iter().find(|entry| entry.is_object());
        tables.insert(name, entry.unwrap_or(it));
    }
    let (provider, admission) = (tables["providers"], tables["admission"]);
    tables.insert("rules", &provider["properties"]["groups"]);
    tables.insert("workloads", &admission["properties"]["workloads"]["items"]);
    for kind in provider["allOf"].as_array().unwrap() {
        tables.extend(kind["if"]["properties"]["type"]["const"].as_str().map(|name| (name, &kind["then"])));
    }
    tables.into_iter().map(|(name, schema)| (format!("keys:{name}"), key_table(schema))).collect()
}

/// A command, argument or flag in a command's help.
struct Entry {
    heading: String,
    name: String,
    text: String,
}

fn help(command: &str) -> Vec<Entry> {
    let printed = Site::new("").run(&command.split_whitespace().chain(["-h"]).collect::<Vec<_>>()).ok();
    let section = Regex::new(r"(?m)^(\w.*):\n((?: .*\n)+)").unwrap();
    let entry = Regex::new(r"(?m)^ {2,6}(\S+(?: \S+)*)(.*(?:\n {7,}.*)*)").unwrap();
    let variable = Regex::new(r"\[env: (\w+)=[^\]]*\]").unwrap();
    let mut entries = Vec::new();
    for section in section.captures_iter(&printed) {
        for found in entry.captures_iter(&section[2]) {
            let text = found[2].split_whitespace().collect::<Vec<_>>().join(" ");
            let text = variable.replace(&text, "[variable: `$1`]").replace("] [", "; ");
            let text = text.replace('[', "(").replace(']', ")").replace("; - is", "; `-` is");
            entries.push(Entry { heading: section[1].into(), name: found[1].into(), text });
        }
    }
    // The page tells of these once.
    let common = ["help", "-h, --help", "-V, --version", "--config <FILE>", "--json"];
    entries.retain(|entry| !common.contains(&entry.name.as_str()));
    entries
}

/// Adds the tables of `command`, and of the commands below it.
fn add_help_tables(command: &str, tables: &mut BTreeMap<String, String>) {
    let rows = |entries: Vec<Entry>| entries.into_iter().map(|it| [format!("`{}`", it.name), it.text]);
    let (commands, flags): (Vec<_>, Vec<_>) =
        help(command).into_iter().partition(|it| it.heading == "Commands");
    let (shared, own): (Vec<_>, Vec<_>) = flags.into_iter().partition(|it| it.heading == DAEMON_FLAGS);
    for below in &commands {
        add_help_tables(format!("{command} {}", below.name).trim(), tables);
    }
    if command.is_empty() {
        tables.insert("help:commands".into(), table(["Command", "Job"], rows(commands)));
    }
    if !shared.is_empty() {
        tables.insert("help:daemon".into(), table(["Flag", "Meaning"], rows(shared)));
    }
    if own.iter().any(|entry| entry.name.starts_with('-')) {
        tables.insert(format!("help:{command}"), table(["Argument", "Meaning"], rows(own)));
    }
}

#[test]
fn the_manual_has_a_current_table_of_all_keys_and_flags() {
    let mut tables = key_tables();
    add_help_tables("", &mut tables);
    let marked = Regex::new(r"(?s)<!--(\w+:[\w ]+)-->\n.*?<!--end-->").unwrap();
    for (path, _) in pages() {
        assert_current(&path, |page| {
            let fill = |found: &Captures| {
                let name = &found[1];
                let table =
                    tables.remove(name).unwrap_or_else(|| panic!("{name} is unknown, or there twice"));
                format!("<!--{name}-->\n\n{table}\n<!--end-->")
            };
            marked.replace_all(page, fill).into()
        });
    }
    assert!(tables.is_empty(), "no page has the markers for {:?}", tables.keys());
}
