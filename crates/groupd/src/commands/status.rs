//! `groupd status`: shows the state of every replica.

use std::path::Path;

use bytesize::ByteSize;
use groupd_core::status::{CacheStatus, ProviderStatus};
use groupd_server::{MemoryStatus, Status};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    Verdict,
    output::{BAD, DOUBTFUL, FAINT, GOOD, Page, STRONG, count, duration, paint, print, print_json, safe},
};
use crate::client::{NOT_GROUPD, ServerArgs};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print a line of JSON for each address
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerArgs,
}

pub(crate) async fn run(args: &Args, config: &Path) -> Verdict {
    let daemons = args.server.daemons(config)?;
    let mut all_answered = true;
    for (address, result) in daemons.call_each::<Map<String, Value>>(Method::GET, &["v1", "status"]).await {
        // The document is kept beside its typed form, so that `--json` passes on what a newer daemon adds.
        let result = result.and_then(|document| {
            anyhow::ensure!(document.contains_key("providers"), NOT_GROUPD);
            Ok((Status::deserialize(&document)?, document))
        });
        all_answered &= result.is_ok();
        match (result, args.json) {
            (Ok((status, _)), false) => print(page(&address, &status)),
            (Ok((_, mut document)), true) => {
                document.insert("address".into(), address.into());
                print_json(&document)?;
            }
            (Err(error), false) => {
                print(format!(
                    "{}  {} {}\n",
                    paint(STRONG, address),
                    paint(BAD, "failed:"),
                    safe(format!("{error:#}"))
                ));
            }
            (Err(error), true) => print_json(&json!({ "address": address, "error": format!("{error:#}") }))?,
        }
    }
    Ok(all_answered)
}

fn page(address: &str, status: &Status) -> Page {
    let mut page = Page::default();
    let state = if status.ready { paint(GOOD, "ready") } else { paint(BAD, "not ready") };
    let (version, uptime) = (safe(&status.version), duration(status.uptime_seconds));
    page.line(format!("{}  {state}, groupd {version}, up {uptime}", paint(STRONG, address)));

    let mut row =
        |label: &str, text: String| page.line(format!("  {} {text}", paint(FAINT, format!("{label:9}"))));
    row("config", format!("loaded {}", safe(&status.config.loaded_at)));
    if let Some(problem) = &status.config.problem {
        row("", paint(BAD, "the file has changed and cannot be used:"));
        problem.lines().for_each(|line| row("", paint(BAD, line)));
    }
    if !status.config.restart_needed.is_empty() {
        row("", paint(DOUBTFUL, format!("restart to apply: {}", status.config.restart_needed.join(", "))));
    }
    for file in &status.files {
        if let Some(problem) = &file.problem {
            row("file", paint(BAD, format!("{}: {problem}", file.key)));
        }
    }
    for chain in &status.chains {
        row("chain", safe(format!("{} ({}): {}", chain.name, chain.mode, chain.providers.join(", "))));
    }
    for provider in &status.providers {
        let health = match &provider.unhealthy_since {
            Some(since) => paint(BAD, format!("unhealthy since {since}")),
            None if !provider.healthy => paint(BAD, "unhealthy"),
            None if provider.unchecked => paint(DOUBTFUL, "no answer yet"),
            None => paint(GOOD, "healthy"),
        };
        let summary =
            provider.summary.as_ref().map(|summary| format!(", {}", safe(summary))).unwrap_or_default();
        row(
            "provider",
            format!("{} ({}): {health}{summary}", paint(STRONG, &provider.name), safe(&provider.kind)),
        );
        provider.problem.iter().for_each(|problem| row("", paint(BAD, problem)));
        if let Some(time) = &provider.last_good_at {
            row("", paint(DOUBTFUL, format!("it answers from its last good file, loaded {time}")));
        }
        row("", paint(FAINT, lookups(provider)));
    }
    if let Some(yunikorn) = &status.yunikorn {
        let [queues, rules] =
            [count(yunikorn.queues as usize, "queue"), count(yunikorn.rules as usize, "placement rule")];
        row("yunikorn", format!("{}: {queues}, {rules}", safe(&yunikorn.source)));
        yunikorn.problem.iter().for_each(|problem| row("", paint(BAD, problem)));
    }
    let CacheStatus { entries, negative_entries, bytes, max_bytes, .. } = status.cache;
    let (used, limit) = (ByteSize(bytes), ByteSize(max_bytes));
    row(
        "cache",
        format!("{used} of {limit}; answers: {entries}, of which for unknown users: {negative_entries}"),
    );
    let MemoryStatus { bound_bytes, resident_bytes, requests_bytes } = status.memory;
    let resident = resident_bytes.map(|bytes| format!("{} of ", ByteSize(bytes))).unwrap_or_default();
    let (bound, requests) = (ByteSize(bound_bytes), ByteSize(requests_bytes));
    row("memory", format!("{resident}at most {bound}; large requests and replies hold {requests}"));
    if status.lost_log_lines > 0 {
        row("log", paint(DOUBTFUL, format!("lines lost: {}; check what reads it", status.lost_log_lines)));
    }
    if let Some(snapshot) = &status.snapshot {
        let saved = snapshot.saved_at.as_ref().map(|time| format!("saved {}", safe(time)));
        row("snapshot", saved.unwrap_or_else(|| "not saved yet".into()));
        snapshot.problem.iter().for_each(|problem| row("", paint(BAD, problem)));
    }
    page
}

fn lookups(provider: &ProviderStatus) -> String {
    let ProviderStatus { found, absent, skipped, errors, .. } = provider;
    let cache = provider.cache.as_ref().map(|cache| {
        let (hits, misses, stale, calls) = (cache.hits, cache.misses, cache.stale, cache.backend_calls);
        format!("; cache hits {hits}, misses {misses}, stale {stale}; directory calls {calls}")
    });
    format!("found {found}, absent {absent}, skipped {skipped}, errors {errors}{}", cache.unwrap_or_default())
}
