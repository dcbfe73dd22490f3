//! `groupd resolve`: one lookup, in process or through a daemon.
//!
//! Either way the result is first the document that the HTTP API sends, so both print the same.

mod lookup;
pub(super) mod picture;
mod request;
mod stamp;

use groupd_admission::ChainChoice;
use std::path::Path;

use serde::Serialize;

pub(super) use self::lookup::{Lookup, Outcome};
use self::stamp::Stamp;
use super::{
    Verdict,
    output::{BAD, FAINT, Page, print, print_json, report, safe, warn},
};
use crate::{
    client::{ProblemCode, ServerArgs},
    config,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The chain to run [default: the namespace's]
    #[arg(long)]
    chain: Option<String>,
    /// Show where each group came from, and what the rules did
    #[arg(long)]
    explain: bool,
    /// Print the answer, or the problem, as the HTTP API sends it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    request: request::RequestArgs,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(Serialize)]
struct Printed<'a> {
    #[serde(flatten)]
    lookup: &'a Lookup,
    #[serde(skip_serializing_if = "Option::is_none")]
    stamp: Option<&'a stamp::Difference<'a>>,
}

pub(crate) async fn run(args: &Args, config: &Path) -> Verdict {
    let request::Input { request, namespace } = args.request.read()?;
    let stamp = args.request.has_pod().then(|| Stamp::of(&request)).flatten();
    let lookup = if args.server.server.is_some() {
        let daemons = args.server.daemons(config)?;
        match Lookup::through(&daemons, args.chain.as_deref(), &request, namespace.as_deref(), args.explain)
            .await
        {
            Ok(lookup) => lookup,
            Err(error) => {
                report(BAD, "error", safe(format!("{error:#}")));
                return Ok(false);
            }
        }
    } else {
        args.server.check_in_process(config)?;
        let loaded = config::load(config)?;
        if let Some(yunikorn) = loaded.yunikorn.as_ref().filter(|_| args.explain) {
            // A failure shows in the trace.
            drop(yunikorn.fetch().await);
        }
        let chain = ChainChoice::for_lookup(args.chain.as_deref(), namespace.as_deref());
        Lookup::in_process(&loaded, chain.name(loaded.policy.as_deref()), &request, args.explain).await?
    };

    let compared = match (&stamp, &lookup.outcome) {
        (Some(stamp), Outcome::Answered(answer)) => Some((stamp.compare(answer), answer)),
        _ => None,
    };
    if args.json {
        print_json(&Printed { lookup: &lookup, stamp: compared.as_ref().map(|(difference, _)| difference) })?;
    }
    match &lookup.outcome {
        Outcome::Refused { code: ProblemCode::UnknownChain, detail, .. } => {
            anyhow::bail!("--chain: {detail}")
        }
        _ if args.json => {}
        _ if args.explain => print(picture::draw(&lookup)),
        Outcome::Refused { detail, .. } => report(BAD, "error", safe(detail)),
        Outcome::Answered(answer) => {
            let mut page = Page::default();
            answer.groups.iter().for_each(|group| page.line(safe(group)));
            print(page);
            answer.caveats().for_each(warn);
        }
    }
    if let Some((difference, answer)) = compared.filter(|_| !args.json) {
        report(FAINT, "stamp", safe(difference.sentence(answer)));
    }
    Ok(matches!(lookup.outcome, Outcome::Answered(_)))
}
