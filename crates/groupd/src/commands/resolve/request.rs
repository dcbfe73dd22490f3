//! The request that the command line describes.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use groupd_core::{GroupName, Request, UserName, limits};
use serde::Deserialize;

use crate::commands::input;

/// Kubernetes stores no larger object.
const POD_BYTES: usize = 3 * 1024 * 1024;

#[derive(clap::Args)]
#[command(next_help_heading = "The request")]
#[command(group = clap::ArgGroup::new("who").required(true).multiple(true))]
pub(super) struct RequestArgs {
    /// The user, unless a pod or token names them
    #[arg(group = "who", help_heading = None::<&str>)]
    user: Option<UserName>,
    /// A login group of the user; repeatable
    #[arg(long = "group", value_name = "GROUP")]
    groups: Vec<GroupName>,
    /// An annotation of the pod; repeatable
    #[arg(long = "annotation", value_name = "KEY=VALUE", value_parser = pair, group = "who")]
    annotations: Vec<(String, String)>,
    /// A label of the pod; repeatable
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = pair, group = "who")]
    labels: Vec<(String, String)>,
    /// Show which groups this pod would lose or gain today; - is standard input
    #[arg(long, value_name = "FILE", group = "who")]
    pod: Option<PathBuf>,
    /// An OIDC token; - is standard input
    #[arg(long, value_name = "FILE", group = "who")]
    id_token_file: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Pod {
    kind: String,
    #[serde(default)]
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
struct Metadata {
    namespace: Option<String>,
    annotations: Option<BTreeMap<String, String>>,
    labels: Option<BTreeMap<String, String>>,
}

/// What the arguments ask about.
pub(super) struct Input {
    pub(super) request: Request,
    /// That of the pod in `--pod`.
    pub(super) namespace: Option<String>,
}

impl RequestArgs {
    pub(super) fn has_pod(&self) -> bool {
        self.pod.is_some()
    }

    pub(super) fn read(&self) -> anyhow::Result<Input> {
        let (mut request, mut pods_namespace) = (Request::default(), None);
        request.user.clone_from(&self.user);
        request.groups = Some(self.groups.clone()).filter(|groups| !groups.is_empty());
        if let Some(path) = &self.pod {
            let Metadata { namespace, annotations, labels } = read_pod(path).context("--pod")?;
            pods_namespace = namespace;
            // A pod without either is still a pod: its user is `nobody`.
            (request.annotations, request.labels) = (Some(annotations.unwrap_or_default()), labels);
        }
        for (map, pairs) in
            [(&mut request.annotations, &self.annotations), (&mut request.labels, &self.labels)]
        {
            if !pairs.is_empty() {
                map.get_or_insert_default().extend(pairs.iter().cloned());
            }
        }
        if let Some(path) = &self.id_token_file {
            request.token = Some(read_input(path, limits::TOKEN_BYTES).context("--id-token-file")?.into());
        }
        Ok(Input { request, namespace: pods_namespace })
    }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write it as KEY=VALUE")
}

fn read_pod(path: &Path) -> anyhow::Result<Metadata> {
    // The parser's own rendering quotes the lines around a fault, where a pod may hold secrets.
    let pod: Pod = serde_saphyr::from_str(&read_input(path, POD_BYTES)?)
        .map_err(|error| anyhow::anyhow!("it is not a pod in YAML or JSON: {}", error.without_snippet()))?;
    ensure!(
        pod.kind == "Pod",
        "it is a {}; give one Pod, as `kubectl get pod NAME -o yaml` prints it",
        pod.kind
    );
    Ok(pod.metadata)
}

/// The text of a file or of standard input, without blank space at its end.
fn read_input(path: &Path, limit: usize) -> anyhow::Result<String> {
    let name = input::name(path);
    let text =
        input::read_text(path, limit + "\r\n.".len()).with_context(|| format!("cannot read {name}"))?;
    let text = text.trim_end();
    ensure!(!text.is_empty(), "{name} is empty");
    ensure!(text.len() <= limit, "{name} is too long; the limit is {} KiB", limit / 1024);
    Ok(text.to_owned())
}
