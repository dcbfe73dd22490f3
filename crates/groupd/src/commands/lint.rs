//! `groupd lint`: finds what YuniKorn refuses in its queue configuration, and what it accepts and cannot be meant.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use futures_util::{StreamExt, TryStreamExt, stream};
use groupd_core::{Chain, Error, GroupName, Inventory, Priority, Request, UserName, provider};
use groupd_queues::{Directory, Finding, Partition};
use groupd_yunikorn::YuniKorn;

use super::{
    Verdict,
    input::read_queues,
    output::{BAD, DOUBTFUL, FAINT, Page, STRONG, count, paint, print, print_json, safe, warn},
};
use crate::config::{self, Loaded};

/// How many users are looked up at once.
const AT_ONCE: usize = 8;
/// How many findings `doctor` shows.
const IN_DOCTOR: usize = 10;

/// The groups that Kubernetes and OpenShift give to logins, besides that of a namespace's service accounts.
const LOGIN_GROUPS: [&str; 6] = [
    "system:authenticated",
    "system:authenticated:oauth",
    "system:masters",
    "system:nodes",
    "system:serviceaccounts",
    "system:serviceaccounts:default",
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Lint this queues.yaml, ConfigMap or Helm values file; - is standard input
    #[arg(long, value_name = "FILE")]
    queues: Option<PathBuf>,
    /// Read no configuration, and leave groups' names unchecked
    #[arg(long, requires = "queues")]
    offline: bool,
    /// Fail also for a group that no provider can confirm
    #[arg(long)]
    strict: bool,
    /// Print a line of JSON for each finding
    #[arg(long)]
    json: bool,
}

pub(crate) async fn run(args: &Args, config: &Path) -> Verdict {
    if args.queues.is_some() && !args.offline && !config.exists() {
        bail!(
            "{} does not exist; name the configuration with --config, or lint without providers by --offline",
            config.display()
        );
    }
    let loaded = (!args.offline).then(|| config::load(config)).transpose()?;
    let yunikorn = loaded.as_ref().and_then(|loaded| loaded.yunikorn.as_ref());
    let (name, partition) = match (&args.queues, yunikorn) {
        (Some(path), _) => {
            let (name, partition) = read_queues(path, yunikorn.map_or("default", YuniKorn::partition_name))?;
            (name, partition.into())
        }
        (None, Some(yunikorn)) => {
            (yunikorn.name().to_owned(), yunikorn.fetch().await.map_err(|problem| anyhow!(problem))?)
        }
        (None, None) => {
            bail!("{} has no [yunikorn]; add one, or name a file with --queues", config.display())
        }
    };
    let mut findings = match &loaded {
        Some(loaded) => against(&partition, loaded).await.context("the groups cannot be listed")?,
        None => partition.lint(None),
    };
    // The lines of the scheduler's own copy are in nobody's file.
    if args.queues.is_none() && yunikorn.is_some_and(YuniKorn::is_scheduler) {
        findings.iter_mut().for_each(|finding| finding.line = None);
    }

    let open = findings.iter().filter(|finding| finding.finding == Finding::CANNOT_TELL).count();
    if args.json {
        findings.iter().try_for_each(print_json)?;
    } else {
        print(page(&name, &findings));
        let open_ones = if open > 0 { format!(", and {open} that it cannot tell") } else { String::new() };
        let [queues, found] =
            [count(partition.queue_count(), "queue"), count(findings.len() - open, "finding")];
        print(format!("{}: {queues}, {found}{open_ones}\n", safe(&name)));
    }
    if args.offline {
        warn("no provider was asked, so it cannot tell whether the groups exist");
    }
    Ok(findings.len() == if args.strict { 0 } else { open })
}

/// Lints `partition` against all that the webhook's chains yield or, without a webhook, all chains.
async fn against(partition: &Partition, loaded: &Loaded) -> Result<Vec<Finding>, Error> {
    let is_for_pods =
        |chain: &&Chain| loaded.policy.as_ref().is_none_or(|policy| policy.uses_chain(chain.name()));
    let chains: Vec<&Chain> = loaded.resolver.chains().filter(is_for_pods).collect();
    let mut inventory = Inventory::of(&chains, &partition.outranked()).await?;
    let (mut groups, changed) =
        (std::mem::take(&mut inventory.groups), std::mem::take(&mut inventory.changed));
    groups.extend(login_groups(partition, &chains).await);
    let memberships = std::mem::take(&mut inventory.memberships);
    let mut directory = Directory::new(|group| inventory.unlisted(group));

    let suspects =
        partition.users().into_iter().filter(|name| groups.contains(*name)).flat_map(UserName::new);
    let strangers = stream::iter(suspects)
        .map(async |user| Ok((!is_known(&chains, &user).await?).then(|| user.to_string())));
    let strangers: Result<Vec<_>, Error> = strangers.buffer_unordered(AT_ONCE).try_collect().await;
    directory.not_users = strangers?.into_iter().flatten().collect();
    (directory.groups, directory.changed, directory.memberships) = (groups, changed, memberships);
    Ok(partition.lint(Some(&directory)))
}

/// What the chains make of the groups that Kubernetes gives to logins, which no provider lists.
async fn login_groups(partition: &Partition, chains: &[&Chain]) -> Vec<GroupName> {
    let namespaces = partition.groups().into_iter().filter_map(|name| {
        ["system:serviceaccounts:", "system_serviceaccounts_"]
            .iter()
            .find_map(|start| name.strip_prefix(start))
    });
    let names = namespaces.map(|namespace| format!("system:serviceaccounts:{namespace}"));
    let request = Request {
        user: UserName::new("system:serviceaccount:default:default").ok(),
        groups: Some(
            names.chain(LOGIN_GROUPS.map(Into::into)).flat_map(|name| GroupName::new(&name)).collect(),
        ),
        ..Request::default()
    };
    let mut groups = Vec::new();
    for chain in chains.iter().filter(|chain| chain.sources().any(|source| source.kind() == "annotation")) {
        // If the chain refuses the account, these groups stay among those of which it cannot tell.
        if let Ok(answer) = chain.resolve(&request, Priority::Batch).await {
            groups.extend(answer.groups.iter().cloned());
        }
    }
    groups
}

/// Whether some chain finds `user`. A provider that was left out might have.
async fn is_known(chains: &[&Chain], user: &UserName) -> Result<bool, Error> {
    for chain in chains {
        match chain.resolve(&Request::for_user(user.clone()), Priority::Batch).await {
            Ok(answer) if answer.found || answer.partial => return Ok(true),
            Ok(_) | Err(Error::UserRejected { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(false)
}

fn sentence(finding: &Finding) -> String {
    format!(
        "{}{}",
        finding.queue.as_ref().map(|queue| format!("{queue}: ")).unwrap_or_default(),
        finding.message
    )
}

fn page(file: &str, findings: &[Finding]) -> Page {
    let mut page = Page::default();
    for finding in findings {
        let location = finding.line.map(|line| paint(STRONG, format!("{file}:{line}: "))).unwrap_or_default();
        let style = if finding.finding == Finding::CANNOT_TELL { DOUBTFUL } else { BAD };
        page.line(format!(
            "{location}{} {}",
            paint(style, format!("{}:", finding.finding)),
            safe(sentence(finding))
        ));
        page.line(format!("  {} {}", paint(FAINT, "→"), safe(&finding.remedy)));
    }
    page
}

/// The steps of `groupd doctor` for `[yunikorn]`.
pub(super) async fn probe(yunikorn: &YuniKorn, loaded: &Loaded) -> Vec<provider::Finding> {
    let split = |problem: String| match problem.rsplit_once("; ") {
        Some((cause, remedy)) => (cause.to_owned(), remedy.to_owned()),
        None => (problem, "see `groupd lint`".into()),
    };
    let partition = match yunikorn.fetch().await.map_err(split) {
        Ok(partition) => partition,
        Err((cause, remedy)) => return vec![provider::Finding::fail(cause, remedy)],
    };
    let [queues, rules] =
        [count(partition.queue_count(), "queue"), count(partition.rule_count(), "placement rule")];
    let mut steps = vec![provider::Finding::pass(format!("{} gives {queues} and {rules}", yunikorn.name()))];
    let findings = against(&partition, loaded).await.unwrap_or_else(|error| {
        let (cause, remedy) =
            split(format!("the groups cannot be listed, so their names go unchecked: {error}"));
        steps.push(provider::Finding::warn(cause, remedy));
        partition.lint(None)
    });
    steps.extend(
        findings.iter().take(IN_DOCTOR).map(|found| provider::Finding::warn(sentence(found), &found.remedy)),
    );
    if findings.len() > IN_DOCTOR {
        steps.push(provider::Finding::warn(
            format!("{} more", findings.len() - IN_DOCTOR),
            "run `groupd lint`",
        ));
    } else if steps.len() == 1 {
        steps.push(provider::Finding::pass("`groupd lint` finds nothing"));
    }
    steps
}
