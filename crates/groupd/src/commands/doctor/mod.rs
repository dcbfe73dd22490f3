//! `groupd doctor`: probes the providers, the API server and YuniKorn, and says what to do about each failure.

mod cluster;
mod controller;

use std::path::Path;

use anyhow::{bail, ensure};
use futures_util::{FutureExt, Stream, StreamExt, stream, stream::FuturesOrdered};
use groupd_core::provider::{Finding, Grade};
use groupd_kubernetes::Installation;
use serde::Serialize;

use super::{
    Verdict, is_namespace, lint,
    output::{BAD, DOUBTFUL, FAINT, GOOD, Page, STRONG, count, paint, print, print_json, safe, warn},
};
use crate::config;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Try only these providers
    #[arg(value_name = "PROVIDER")]
    providers: Vec<String>,
    /// Only check that a dry-run pod gets its stamp, using your own kubeconfig
    #[arg(long, conflicts_with = "providers")]
    webhook: bool,
    /// The namespace of that pod
    #[arg(long, short, default_value = "default")]
    namespace: String,
    /// Print a line of JSON for each provider
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Probe<'a> {
    provider: &'a str,
    #[serde(rename = "type")]
    kind: &'a str,
    findings: Vec<Finding>,
}

pub(crate) async fn run(args: &Args, config: &Path) -> Verdict {
    ensure!(is_namespace(&args.namespace), "--namespace: a name holds only letters, digits and '-'");
    if args.webhook {
        let probe = Probe {
            provider: "API server",
            kind: "kubernetes",
            findings: cluster::webhook(&args.namespace).await,
        };
        return report(args, stream::iter([probe]), 0).await;
    }
    let loaded = config::load(config)?;
    let sources = loaded.resolver.sources();
    let known: Vec<&str> = sources.iter().map(|source| source.name()).collect();
    if let Some(name) = args.providers.iter().find(|name| !known.contains(&name.as_str())) {
        bail!("there is no provider {name:?}; name one of: {}", known.join(", "));
    }
    loaded.warnings.iter().for_each(warn);

    let wanted = |name: &str| args.providers.is_empty() || args.providers.iter().any(|wanted| wanted == name);
    let mut probes: FuturesOrdered<_> = sources
        .iter()
        .filter(|source| wanted(source.name()))
        .map(async |source| Probe {
            provider: source.name(),
            kind: source.kind(),
            findings: source.probe().await,
        })
        .map(FutureExt::boxed_local)
        .collect();
    if let Some(policy) = loaded.policy.as_ref().filter(|_| args.providers.is_empty()) {
        probes.push_back(Box::pin(async {
            let installation = loaded
                .installation
                .clone()
                .map(|settings| Installation::new(settings, config::folder(config)));
            let findings = cluster::probe(policy, installation.as_ref(), &args.namespace).await;
            Probe { provider: "API server", kind: "kubernetes", findings }
        }));
    }
    if let Some(yunikorn) = loaded.yunikorn.as_ref().filter(|_| args.providers.is_empty()) {
        probes.push_back(Box::pin(async {
            let mut findings = lint::probe(yunikorn, &loaded).await;
            if let (Some(policy), Ok(Some(settings))) = (&loaded.policy, yunikorn.config_map().await) {
                findings.extend(controller::compare(&policy.trust(), &settings));
            }
            Probe { provider: "queues", kind: "yunikorn", findings }
        }));
    }
    report(args, probes, loaded.warnings.len()).await
}

/// Prints each probe as it ends, and the total, which includes `warnings` that were printed before.
async fn report(args: &Args, mut probes: impl Stream<Item = Probe<'_>> + Unpin, warnings: usize) -> Verdict {
    let mut grades = vec![Grade::Warn; warnings];
    while let Some(probe) = probes.next().await {
        grades.extend(probe.findings.iter().map(|finding| finding.grade));
        if args.json {
            print_json(&probe)?;
        } else {
            print(page(&probe));
        }
    }
    let [passed, warned, failed] = [Grade::Pass, Grade::Warn, Grade::Fail]
        .map(|grade| grades.iter().filter(|got| **got == grade).count());
    if !args.json {
        print(format!("{passed} passed, {}, {failed} failed\n", count(warned, "warning")));
    }
    Ok(failed == 0)
}

fn page(probe: &Probe<'_>) -> Page {
    let mut page = Page::default();
    page.line(format!("{} {}", paint(STRONG, probe.provider), paint(FAINT, format!("({})", probe.kind))));
    for finding in &probe.findings {
        let grade = match finding.grade {
            Grade::Pass => paint(GOOD, "pass"),
            Grade::Warn => paint(DOUBTFUL, "warn"),
            Grade::Fail => paint(BAD, "fail"),
        };
        page.line(format!("  {grade}  {}", safe(&finding.message)));
        if let Some(remedy) = &finding.remedy {
            page.line(format!("        → {}", safe(remedy)));
        }
    }
    page.line("");
    page
}
