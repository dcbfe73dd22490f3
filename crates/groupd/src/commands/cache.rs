//! `groupd cache invalidate`: makes every replica forget a user, or everyone.

use std::path::Path;

use anyhow::ensure;
use groupd_core::UserName;
use groupd_server::Status;
use reqwest::Method;
use serde::Deserialize;

use super::{
    Verdict,
    output::{BAD, GOOD, count, paint, print, safe, warn},
};
use crate::client::{Daemons, ServerArgs};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make every replica forget a user, or everyone
    Invalidate(Invalidate),
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("whom").required(true))]
pub(crate) struct Invalidate {
    /// The user to forget
    #[arg(group = "whom")]
    user: Option<UserName>,
    /// Forget everyone
    #[arg(long, group = "whom")]
    all: bool,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(Deserialize)]
struct Removed {
    removed: usize,
    #[serde(default)]
    peers: usize,
}

pub(crate) async fn run(Command::Invalidate(args): &Command, config: &Path) -> Verdict {
    let mut route = vec!["v1", "cache"];
    if let Some(user) = &args.user {
        ensure!(!matches!(user.as_str(), "." | ".."), "a URL cannot name the user {user:?}; use --all");
        route.extend(["users", user]);
    }
    let daemons = args.server.daemons(config)?;
    if args.all {
        warn_of_outages(&daemons).await;
    }
    let results = daemons.call_each::<Removed>(Method::DELETE, &route).await;
    for (address, result) in &results {
        let outcome = match result {
            Ok(Removed { removed, peers }) => {
                let told = (*peers > 0).then(|| format!("; {} forgot the same", count(*peers, "peer")));
                format!(
                    "{} {}{}",
                    paint(GOOD, "removed"),
                    count(*removed, "cached answer"),
                    told.unwrap_or_default()
                )
            }
            Err(error) => format!("{} {}", paint(BAD, "failed:"), safe(format!("{error:#}"))),
        };
        print(format!("{address}  {outcome}\n"));
    }
    Ok(results.iter().all(|(_, result)| result.is_ok()))
}

/// A daemon that cannot be asked is left to the invalidation, which reports it.
async fn warn_of_outages(daemons: &Daemons) {
    for (address, status) in daemons.call_each::<Status>(Method::GET, &["v1", "status"]).await {
        let providers = status.map(|status| status.providers).unwrap_or_default();
        for provider in providers.iter().filter(|provider| provider.cache.is_some()) {
            let (name, Some(problem)) = (&provider.name, &provider.problem) else { continue };
            warn(format!(
                "{address}: provider {name} has a problem, and no cached answer will be left to stand in for it. \
                 For as long as it cannot answer, lookups that need it fail and pods that need it are denied. \
                 The problem: {problem}"
            ));
        }
    }
}
