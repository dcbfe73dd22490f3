//! YuniKorn's settings, from ConfigMaps as kubectl or Helm print them.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, de::IgnoredAny};

use crate::commands::input;

/// The ConfigMaps that YuniKorn reads. A key of the second wins.
const NAMES: [&str; 2] = ["yunikorn-defaults", "yunikorn-configs"];
const LIMIT_MIB: usize = 16;

#[derive(Default)]
pub(super) struct Settings {
    values: BTreeMap<String, String>,
    /// The keys under `binaryData`.
    pub(super) compressed: BTreeSet<String>,
}

/// What matters of a ConfigMap or a List.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Object {
    kind: String,
    metadata: Metadata,
    data: Option<BTreeMap<String, Option<String>>>,
    binary_data: Option<BTreeMap<String, IgnoredAny>>,
    items: Vec<Object>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
}

impl Settings {
    pub(super) fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut maps = Vec::new();
        for path in paths {
            maps.extend(config_maps(path).with_context(|| format!("cannot import {}", path.display()))?);
        }
        let mut settings = Self::default();
        for name in NAMES {
            let mut named = maps.extract_if(.., |map| map.metadata.name == name);
            let Some(map) = named.next() else { continue };
            ensure!(named.next().is_none(), "{name} is given twice; pass the one that is in use");
            let values = map.data.into_iter().flatten();
            settings.values.extend(values.map(|(key, value)| (key, value.unwrap_or_default())));
            settings.compressed.extend(map.binary_data.into_iter().flat_map(BTreeMap::into_keys));
        }
        if let Some(key) = settings.compressed.iter().find(|key| key.starts_with("admissionController.")) {
            return Err(anyhow!("{key:?} is compressed; move it from `binaryData` to `data`, as text"));
        }
        Ok(settings)
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &str> {
        self.values.keys().map(String::as_str)
    }

    /// The types of resolver that the partitions of the queue configuration name.
    pub(super) fn resolvers(&self) -> Result<BTreeSet<String>> {
        #[derive(Deserialize)]
        struct Queues {
            partitions: Option<Vec<Partition>>,
        }
        #[derive(Deserialize)]
        struct Partition {
            usergroupresolver: Option<Resolver>,
        }
        #[derive(Deserialize)]
        struct Resolver {
            r#type: Option<String>,
        }

        let key = format!("{}.yaml", self.get("service.policyGroup").unwrap_or("queues"));
        let queues: Vec<Queues> = serde_saphyr::from_multiple(self.get(&key).unwrap_or_default())
            .map_err(|error| anyhow!("cannot read {key:?} in the ConfigMap: {}", error.without_snippet()))?;
        let partitions = queues.into_iter().filter_map(|queues| queues.partitions).flatten();
        let types = partitions.filter_map(|partition| partition.usergroupresolver?.r#type);
        Ok(types.filter(|name| !name.is_empty()).collect())
    }
}

fn config_maps(path: &Path) -> Result<Vec<Object>> {
    let text = input::read_text(path, LIMIT_MIB << 20)?;
    ensure!(
        text.len() < LIMIT_MIB << 20,
        "it reaches the limit of {LIMIT_MIB} MiB; pass only the ConfigMaps"
    );

    // A snippet could show a Secret that stands in the same file.
    let documents: Vec<Object> =
        serde_saphyr::from_multiple(&text).map_err(|error| anyhow!("{}", error.without_snippet()))?;
    let maps: Vec<Object> = documents
        .into_iter()
        .flat_map(|object| if object.kind.ends_with("List") { object.items } else { vec![object] })
        .filter(|object| object.kind == "ConfigMap" && NAMES.contains(&object.metadata.name.as_str()))
        .collect();
    ensure!(
        !maps.is_empty(),
        "it holds no ConfigMap named yunikorn-configs or yunikorn-defaults; \
         save one with `kubectl -n yunikorn get configmap yunikorn-configs -o yaml`"
    );
    Ok(maps)
}

/// A flag, in the spellings that Go accepts.
pub(super) fn go_bool(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}
