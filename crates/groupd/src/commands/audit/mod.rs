//! `groupd audit`: what a cluster's pods and workloads say of their users, held against the directory.
//!
//! The cluster is read into an [`Inventory`], each distinct identity in it is resolved once, and the findings follow
//! from the two. Nothing is printed before all of that has worked, so an outage never reads as a list of leavers.

mod accounts;
mod findings;
mod inventory;
mod people;
mod progress;
mod remedy;
mod report;

use std::path::Path;

use anyhow::{Context, ensure};
use groupd_core::UserName;

use self::{findings::Auditor, inventory::Inventory, people::People, progress::Progress};
use super::{Verdict, is_namespace, output::warn};
use crate::config;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Read only this namespace
    #[arg(long, short)]
    namespace: Option<String>,
    /// List all that this user owns, in place of findings
    #[arg(long)]
    user: Option<UserName>,
    /// The exempt namespaces; NAME* is a prefix
    #[arg(
        long,
        env = "GROUPD_EXEMPT_NAMESPACES",
        value_name = "NAMESPACES",
        value_delimiter = ',',
        default_value = "kube-system,yunikorn,groupd"
    )]
    exempt: Vec<String>,
    /// Print a line of JSON for each finding
    #[arg(long)]
    json: bool,
}

pub(crate) async fn run(args: &Args, config: &Path) -> Verdict {
    ensure!(
        args.namespace.iter().all(|name| is_namespace(name)),
        "--namespace: a name holds only letters, digits and '-'"
    );
    let loaded = config::load_without(config, &["server", "admission", "installation"])?;
    let policy =
        loaded.policy.as_deref().context("the configuration has no [admission]; give that of the webhook")?;
    if policy.lacks_its_key() {
        warn("`admission.key_file` is absent, so the seals of custom objects' owners are not checked");
    }
    let mut progress = Progress::new();
    let exempt = if args.namespace.is_some() { &[][..] } else { &args.exempt };
    let inventory =
        Inventory::read(policy, &loaded.resolver, args.namespace.as_deref(), exempt, &mut progress).await?;

    let (resolver, mut people, mut applications) = (&*loaded.resolver, People::default(), None);
    let mut findings = if let Some(user) = &args.user {
        findings::owned(&inventory, user, resolver)
    } else {
        if let Some(yunikorn) = &loaded.yunikorn {
            applications = yunikorn.applications().await.map_err(anyhow::Error::msg)?;
        }
        people = People::resolve(&inventory.identities, resolver, &mut progress).await?;
        Auditor {
            inventory: &inventory,
            people: &people,
            policy,
            resolver,
            applications: applications.as_ref(),
        }
        .findings()
    };
    findings.sort_by_key(|finding| (finding.finding, finding.namespace, finding.kind, finding.name));
    drop(progress);
    report::print(&findings, &inventory, &people, args.json)?;
    Ok(findings.is_empty() && people.unusable().next().is_none())
}
