//! `groupd check`: validates the configuration without asking any provider.

use std::path::Path;

use super::{
    Verdict,
    output::{FAINT, GOOD, count, paint, print, report, safe, warn},
};
use crate::config;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Treat warnings as problems
    #[arg(long)]
    strict: bool,
    /// Let passwords, tokens, keys and certificates be absent, as in CI
    #[arg(long)]
    no_secrets: bool,
}

pub(crate) fn run(args: &Args, config: &Path) -> Verdict {
    let loaded = if args.no_secrets {
        config::load_without(config, &config::TABLES)
    } else {
        config::load_before_start(config)
    }?;
    loaded.warnings.iter().for_each(warn);
    loaded.notes.iter().for_each(|note| report(FAINT, "note", safe(note)));
    let warnings = count(loaded.warnings.len(), "warning");
    anyhow::ensure!(
        !args.strict || loaded.warnings.is_empty(),
        "{} has {warnings}, and --strict allows none",
        config.display()
    );
    let partition = loaded.yunikorn.as_ref().and_then(|yunikorn| yunikorn.partition());
    let queues =
        partition.map(|partition| count(partition.queue_count(), "queue") + ", ").unwrap_or_default();
    print(format!(
        "{} is {}: {}, {}, {queues}{}, {warnings}\n",
        safe(config.display()),
        paint(GOOD, "valid"),
        count(loaded.declared_providers, "provider"),
        count(loaded.resolver.chains().count(), "chain"),
        count(loaded.tests.len(), "test"),
    ));
    Ok(true)
}
