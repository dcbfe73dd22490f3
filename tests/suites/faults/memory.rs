//! The cache within `max_memory`.

use std::{process::Command, time::Duration};

use groupd_tests::{
    Site,
    capped::Capped,
    daemon::binary,
    snapshot_file::{SNAPSHOT, seed},
    usage::peak_mib,
};
use serde_json::json;

use crate::{rig::*, service::Service};

#[tokio::test]
async fn many_users_in_many_groups_stay_within_max_memory_and_the_status_tells_it() {
    // Each user is in 200 of 150,000 groups. Their names alone would fill half of the cache.
    let (users, max_mib) = (10_000, 16.0);
    let groups_of = |user: usize| {
        let mut random = fastrand::Rng::with_seed(user as u64);
        (0..200).map(|part| format!("group-{:06}", part * 750 + random.usize(..750))).collect::<Vec<_>>()
    };
    let service = Service::start(Duration::ZERO).await;
    let cache =
        format!("[cache]\nmax_memory = \"{max_mib}MiB\"\nttl = \"30m\"\nsnapshot_file = {SNAPSHOT:?}\n");
    let site = Site::new(&service.config(&format!("{PATIENT}groups.drop = ['tmp-.*']\n"), &cache));
    let serve_with = async |users: usize| {
        seed(&site, Duration::ZERO, (0..users).map(|user| (format!("u{user}"), groups_of(user)))).await;
        let daemon = Capped::start(&site, None).await;
        for user in (0..200).map(|lookup| lookup % users.min(100)) {
            assert_eq!(daemon.lookup(&format!("u{user}")).await.groups(), groups_of(user));
        }
        daemon
    };
    // What reading a snapshot and serving the lookups take, apart from the cache.
    let bare = peak_mib(serve_with(1).await.pid());
    let daemon = serve_with(users).await;
    let (grown, said) =
        (peak_mib(daemon.pid()) - bare, figure(&daemon, "/cache/bytes").await as f64 / f64::from(1 << 20));
    assert!(said <= max_mib && said > max_mib / 2.0, "the status says {said} MiB");
    assert!(grown <= max_mib, "grown by {grown} MiB, and the status says {said}");
}

#[tokio::test]
async fn spellings_of_one_name_share_no_answer() {
    let service = Service::start(Duration::ZERO).await;
    let daemon = serve(&service.config(PATIENT, "")).await;
    for name in ["alice", "Alice", "ALICE", "alice"] {
        assert_eq!(daemon.lookup(name).await.json["groups"], json!([format!("of-{name}")]));
    }
    assert_eq!(figure(&daemon, "/cache/entries").await, 3);
}

#[test]
fn a_key_that_would_build_a_huge_list_or_table_is_refused_by_name() {
    let deep = format!("GROUPD{}", "__A".repeat(30_000));
    let check = |config: &str, variable: &str| {
        let site = Site::new(config);
        let mut command = Command::new("prlimit");
        command.arg(format!("--data={}", 2_u64 << 30)).arg(binary()).arg("check");
        groupd_tests::Ran::of(command.env("GROUPD_CONFIG", site.path("groupd.toml")).env(variable, "pod"))
    };
    for (config, variable, words) in [
        (LOCAL, "GROUPD__A[99999999999]", "GROUPD__A[99999999999]: position 99999999999 is past the limit"),
        (LOCAL, "groupd__a[0][ -99999999999 ]", "position -99999999999"),
        (LOCAL, &deep, "more than 16 parts"),
        ("\"a[99999999999]\" = 1", "OTHER", "position 99999999999"),
    ] {
        let ran = check(config, variable);
        assert!(matches!(ran.code, 1 | 2) && (ran.stdout.clone() + &ran.stderr).contains(words), "{ran:?}");
    }
    check(LOCAL, "GROUPD__CHAINS__DEFAULT__PROVIDERS[0]").ok();
}
