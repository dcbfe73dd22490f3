//! `groupd queues`: where a user's pod would land, who would be charged, and why.

pub(super) mod picture;

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use groupd_admission::ChainChoice;
use groupd_core::{GroupName, Request, UserName};
use groupd_queues::Prediction;
use groupd_server::Problem;
use groupd_yunikorn::YuniKorn;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Verdict,
    input::read_queues,
    output::{BAD, FAINT, print, print_json, report, safe},
};
use crate::{
    client::{NOT_GROUPD, ProblemCode, ServerArgs},
    config,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The user
    user: UserName,
    /// The pod's namespace
    #[arg(long, short)]
    namespace: Option<String>,
    /// The queue that the pod asks for
    #[arg(long)]
    queue: Option<String>,
    /// A login group of the user; repeatable
    #[arg(long = "group", value_name = "GROUP")]
    groups: Vec<GroupName>,
    /// The chain to run [default: the namespace's]
    #[arg(long)]
    chain: Option<String>,
    /// Predict by these queues, to try a change; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "server")]
    queues: Option<PathBuf>,
    /// Print the answer, or the problem, as the HTTP API sends it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerArgs,
}

async fn in_process(args: &Args, config: &Path) -> anyhow::Result<Value> {
    args.server.check_in_process(config)?;
    let loaded = config::load(config)?;
    let partition = loaded.yunikorn.as_ref().map_or("default", YuniKorn::partition_name);
    let tried = args.queues.as_deref().map(|file| {
        let (name, queues) = read_queues(file, partition)?;
        ensure!(!queues.is_invalid(), "YuniKorn would refuse {name}; `groupd lint --queues` tells why");
        Ok(YuniKorn::fixed(&name, queues))
    });
    let tried = tried.transpose()?;
    let Some(yunikorn) = tried.as_ref().or(loaded.yunikorn.as_ref()) else {
        bail!(
            "{} has no [yunikorn]; add one with `url` or `queues_file`, or give --queues",
            config.display()
        );
    };
    let mut request = Request::for_user(args.user.clone());
    request.groups = Some(args.groups.clone()).filter(|groups| !groups.is_empty());
    let (namespace, queue) = (args.namespace.as_deref(), args.queue.as_deref());
    let chain = ChainChoice::for_pod(args.chain.as_deref(), namespace).name(loaded.policy.as_deref());
    let chain = loaded.resolver.chain(chain).context("--chain")?;
    // A failure shows in the prediction.
    drop(yunikorn.fetch().await);
    let predicted = yunikorn.predict(chain, &request, namespace, queue).await;
    if chain.sources().any(|source| source.status().cache.is_some()) {
        let view = "this command has asked the directory itself; a daemon may have other groups in its cache, and \
                    --server gives its view";
        report(FAINT, "note", view);
    }
    let policy = loaded.policy.as_ref().filter(|_| namespace.is_none() && args.chain.is_none());
    Ok(predicted.map_or_else(
        |error| json!(Problem::from(error)),
        |mut prediction| {
            prediction.caveats.extend(policy.and_then(|policy| policy.chain_caveat()));
            json!(prediction)
        },
    ))
}

pub(crate) async fn run(args: &Args, config: &Path) -> Verdict {
    let failed = |message: &str| {
        report(BAD, "error", safe(message));
        Ok(false)
    };
    let document = if args.server.server.is_some() {
        let options = [("namespace", &args.namespace), ("queue", &args.queue), ("chain", &args.chain)];
        let options = options.into_iter().filter_map(|(key, value)| Some((key, value.as_deref()?)));
        let query: Vec<_> =
            options.chain(args.groups.iter().map(|group| ("group", group.as_str()))).collect();
        let daemons = args.server.daemons(config)?;
        match daemons
            .get(&["v1", "users", &args.user, "queues"], &query)
            .await
            .and_then(|reply| reply.admitted())
        {
            Ok(document) => document,
            Err(error) => return failed(&format!("{error:#}")),
        }
    } else {
        in_process(args, config).await?
    };

    let (prediction, detail) = (Prediction::deserialize(&document).ok(), document["detail"].as_str());
    match (&prediction, detail) {
        (None, None) => return failed(NOT_GROUPD),
        (None, Some(detail)) if ProblemCode::of(&document) == Some(ProblemCode::UnknownChain) => {
            bail!("--chain: {detail}")
        }
        (Some(prediction), _) if args.json => print_json(prediction)?,
        _ if args.json => print_json(&document)?,
        (None, Some(detail)) => return failed(detail),
        (Some(prediction), _) => print(picture::draw(prediction)),
    }
    Ok(prediction.is_some_and(|prediction| matches!(prediction.lands_in, Some(Some(_)))))
}
