//! `groupd why`: why a pod that exists runs or does not.

use std::path::Path;

use anyhow::Context;
use groupd_admission::ChainChoice;
use groupd_queues::{PodState, PodVerdict, show_quantity};
use groupd_server::Problem;
use groupd_yunikorn::Unexplained;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Verdict,
    output::{BAD, DOUBTFUL, FAINT, GOOD, Page, paint, print, print_json, safe},
};
use crate::{
    client::{NOT_GROUPD, ServerArgs},
    config,
};

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 it runs or has finished, 1 it does not, 2 something could not be read."
)]
pub(crate) struct Args {
    /// The pod
    #[arg(value_name = "NAMESPACE/POD")]
    pod: String,
    /// The pod's namespace, if only its name is given
    #[arg(short, long)]
    namespace: Option<String>,
    /// Print the answer, or the problem, as the HTTP API sends it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerArgs,
}

async fn in_process(namespace: &str, name: &str, config: &Path) -> anyhow::Result<Value> {
    let loaded = config::load_without(config, &["server", "admission", "installation"])?;
    let yunikorn = loaded
        .yunikorn
        .as_ref()
        .with_context(|| format!("{} has no [yunikorn]; add one with `url`", config.display()))?;
    let chain =
        loaded.resolver.chain(ChainChoice::for_pod(None, Some(namespace)).name(loaded.policy.as_deref()))?;
    let verdict = yunikorn.why(chain, namespace, name).await;
    Ok(verdict.map_or_else(|cause| json!(Problem::from(cause)), |verdict| json!(verdict)))
}

pub(crate) async fn run(args: &Args, config: &Path) -> Verdict {
    let names = match &args.namespace {
        Some(namespace) => Some((namespace.as_str(), args.pod.as_str())),
        None => args.pod.split_once('/'),
    };
    let names =
        names.filter(|names| !<[_; 2]>::from(*names).iter().any(|it| it.trim_matches('.').is_empty()));
    let (namespace, name) = names.ok_or(Unexplained::BadName)?;
    let document = if args.server.server.is_some() {
        let route = ["v1", "namespaces", namespace, "pods", name, "why"];
        args.server.daemons(config)?.get(&route, &[]).await?.admitted()?
    } else {
        args.server.check_in_process(config)?;
        in_process(namespace, name, config).await?
    };
    if args.json {
        print_json(&document)?;
    }
    let verdict = PodVerdict::deserialize(&document).ok();
    let verdict = verdict.with_context(|| safe(document["detail"].as_str().unwrap_or(NOT_GROUPD)))?;
    if !args.json {
        print(draw(&verdict));
    }
    Ok(matches!(verdict.state, PodState::Running | PodState::Finished))
}

fn draw(verdict: &PodVerdict) -> Page {
    let mut page = Page::default();
    let style = match verdict.state {
        PodState::Running | PodState::Finished => GOOD,
        PodState::Waiting | PodState::NotYunikorn => DOUBTFUL,
        PodState::NeverFits | PodState::Rejected => BAD,
    };
    page.line(paint(style.bold(), &verdict.headline));
    page.line(safe(&verdict.summary));
    page.line("");
    let asks = verdict.asks.iter().filter(|(name, _)| *name != "pods");
    let asks: Vec<String> =
        asks.map(|(name, amount)| format!("{name} {}", show_quantity(name, *amount))).collect();
    let rows = [
        ("user", verdict.user.clone()),
        ("groups", Some(verdict.groups.join(", "))),
        ("application", verdict.application.clone()),
        ("queue", verdict.queue.clone()),
        ("charged", verdict.charged_group.clone()),
        ("asks for", Some(asks.join(", "))),
    ];
    for (label, value) in rows {
        value
            .filter(|value| !value.is_empty())
            .inspect(|value| page.line(format!("{label:12} {}", safe(value))));
    }
    page.line("");
    verdict.notes.iter().for_each(|note| page.line(paint(FAINT, format!("note: {note}"))));
    page
}
