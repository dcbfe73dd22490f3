//! Configurations with very many patterns.

use groupd_tests::{
    Daemon, Site,
    capped::Capped,
    usage::{peak_mib, threads},
    webhook::ADMISSION,
};
use serde_json::json;

use crate::rig::*;

#[tokio::test]
async fn a_reload_of_1500_patterns_with_word_classes_takes_under_100_mib() {
    let daemon = Capped::start(&Site::new(&format!("{LOCAL}{ADMISSION}")), None).await;
    let entries = |count: usize| -> String {
        (0..count).map(|number| format!("{{ match = 'team{number}-[\\w-]+', chain = 'default' }},")).collect()
    };
    let before = peak_mib(daemon.pid());
    for _ in 0..2 {
        reload(&daemon, &format!("{LOCAL}{ADMISSION}namespace_chains = [{}]\n", entries(1500))).await;
        assert_eq!(admit(&daemon, "alice").await, json!(["system:authenticated"]));
    }
    let grown = peak_mib(daemon.pid()) - before;
    assert!(grown < 100.0, "grown by {grown} MiB");
}

#[tokio::test]
async fn the_bound_on_memory_covers_a_reload_of_large_patterns() {
    let daemon = Capped::start(&Site::new(LOCAL), None).await;
    let bound = async || figure(&daemon, "/memory/bound_bytes").await as f64 / f64::from(1 << 20);
    let patterns: String = (0..40).map(|number| format!("'{number}\\w{{50}}',")).collect();
    let (before, bound_before) = (peak_mib(daemon.pid()), bound().await);
    for _ in 0..2 {
        reload(&daemon, &format!("{LOCAL}groups.drop = [{patterns}]\n")).await;
    }
    let (grown, allowed) = (peak_mib(daemon.pid()) - before, bound().await - bound_before);
    assert!(grown > 20.0 && grown <= allowed, "grown by {grown} MiB, and the bound by {allowed}");
}

fn ticks(daemon: &Daemon) -> u64 {
    threads(daemon.pid()).iter().map(|thread| thread.ticks).sum()
}

/// The CPU time for 20 users, each in 1,000 groups that no lookup has met, half of which a rule renames.
async fn cost(rules: usize, pattern: &str) -> u64 {
    let rule = |number: usize| {
        format!("{{ match = '{}', to = 'q{number}-$1' }},", pattern.replace('N', &number.to_string()))
    };
    let file = "[providers.corp]\ntype = 'static'\npath = 'groups.csv'\n";
    let site =
        Site::new(&format!("{file}groups.rename = [{}]\n{CHAIN}", (0..rules).map(rule).collect::<String>()));
    let row = |at: usize| format!("u{},team-{}-g{at}\n", at / 1000, at % 1000 * rules / 500);
    let daemon = site
        .write("groups.csv", format!("user,group\n{}", (0..20_000).map(row).collect::<String>()))
        .serve()
        .await;
    let before = ticks(&daemon);
    for user in 0..20 {
        let reply = daemon.lookup(&format!("u{user}")).await;
        assert_eq!(reply.groups().iter().filter(|group| group.starts_with('q')).count(), 500);
    }
    ticks(&daemon) - before
}

#[tokio::test]
async fn a_thousand_rename_rules_cost_about_as_much_as_ten() {
    for pattern in ["team-N-(.+)", "(?i)[a-z]+-N-G([0-9]+)"] {
        let (few, many) = (cost(10, pattern).await, cost(1000, pattern).await);
        assert!(many <= few * 3 + 10, "{pattern}: {many} ticks against {few}");
    }
}
