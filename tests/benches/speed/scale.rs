//! Memory, load time and lookup rate with ten and a hundred times the users.

use std::time::{Duration, SystemTime};

use groupd_tests::{
    Daemon, Site,
    bench::{median, thousands},
    slapd::{Options, Population, Slapd, Tree, group_dn, user_dn},
    snapshot_file::{SNAPSHOT, seed},
    usage::peak_mib,
};
use serde_json::json;

use crate::{
    CHAIN, Plan,
    baseline::Baseline,
    check,
    cores::pinned,
    table::Row,
    uncached::MEMBER_OF,
    wrk::{ANY_USER, Clock, LOOKUP, Load, compare},
};

const PEAK_MIB: f64 = 64.0;

/// A site whose provider `corp` is a CSV file with a row for each user.
pub fn csv_site(people: Population) -> Site {
    let site = Site::new(&format!("[providers.corp]\ntype = \"static\"\npath = \"groups.csv\"\n{CHAIN}"));
    let row = |index| format!("{},\"{}\"\n", people.user(index), people.groups_of(index).join(","));
    site.write(
        "groups.csv",
        ["user,groups\n".to_owned()].into_iter().chain((0..people.users).map(row)).collect::<String>(),
    );
    site
}

/// A site whose cache is restored from a snapshot, and is large and lasting enough to need no directory.
async fn snapshot_site(corp: &str, people: Population) -> Site {
    let cache = format!(
        "[cache]\nttl = \"30m\"\nmax_memory = \"1GiB\"\nsnapshot_file = {SNAPSHOT:?}\nsnapshot_interval = \"1h\"\n"
    );
    let site = Site::new(&format!("{corp}{CHAIN}{cache}"));
    let answers = (0..people.users).map(|index| (people.user(index), people.groups_of(index)));
    seed(&site, Duration::ZERO, answers).await;
    site
}

/// Only the users' entries, with `memberOf`: that is all a lookup reads, and it loads much faster.
async fn users_only(people: Population) -> Slapd {
    let add = |tree: Tree, index: usize| {
        let (name, groups) = (people.user(index), people.groups_of(index));
        let dns: Vec<String> = groups.iter().map(|group| group_dn(group)).collect();
        let mut attributes = vec![("objectClass", "account"), ("uid", &name)];
        attributes.extend(dns.iter().map(|dn| ("memberOf", dn.as_str())));
        tree.entry(&user_dn(&name), &attributes)
    };
    let tree = (0..people.users).fold(Tree::default(), add);
    Slapd::start_with(&tree, Options { log: false, ..Options::default() }).await
}

/// A daemon with checked answers, and the median seconds from its start to its `ready` line.
async fn start(plan: &Plan, site: &Site, people: Population) -> (Daemon, f64) {
    let (mut daemon, mut seconds) = (None, Vec::new());
    for _ in 0..plan.rounds.min(3) {
        drop(daemon.take());
        let started = SystemTime::now();
        let ready = daemon.insert(pinned(site.serve()).await).events("ready").remove(0);
        let ready = humantime::parse_rfc3339(ready["timestamp"].as_str().unwrap()).unwrap();
        seconds.push(ready.duration_since(started).unwrap().as_secs_f64());
    }
    let daemon = daemon.unwrap();
    let expected = |index| check::answer(people, index, people.groups_of(index));
    check::lookups(&format!("{}{LOOKUP}", daemon.url), people, expected).await;
    (daemon, median(seconds))
}

struct Scaled {
    rows: Vec<Row>,
    small_peak: f64,
    large_seconds: f64,
}

/// `calls` is how often the directory may be asked; `None` where there is none.
async fn scale(
    plan: &Plan,
    (source, calls): (&str, Option<usize>),
    [large, small]: [(Site, Population); 2],
) -> Scaled {
    let (big, large_seconds) = start(plan, &large.0, large.1).await;
    let (little, small_seconds) = start(plan, &small.0, small.1).await;
    let load = |daemon: &Daemon, users| Load::spread(daemon, &daemon.url, LOOKUP, None, users);
    let [ours, theirs] =
        compare(plan, Clock::ServerCpu, [load(&big, large.1.users), load(&little, small.1.users)]);
    for daemon in [&big, &little] {
        assert_eq!(check::cache_count(daemon, "backend_calls").await, calls, "some lookups were not cached");
    }
    let peaks = [peak_mib(big.pid()), peak_mib(little.pid())];
    let work = |what: &str| format!("{what}, {} users {source}", thousands(large.1.users));
    let beside = format!("{} users", thousands(small.1.users));
    let rows = vec![
        Row::growth(&work("Peak memory"), &beside, 10.0, peaks, "MiB"),
        Row::growth(&work("Load time"), &beside, 12.0, [large_seconds, small_seconds], "s"),
        Row::ratio(&work("Lookup rate"), &beside, 0.7, &ours, &theirs),
    ];
    Scaled { rows, small_peak: peaks[1], large_seconds }
}

pub async fn measure(plan: &Plan) -> Vec<Row> {
    let [large, small] =
        [100, 10].map(|times| Population { users: plan.people.users * times, ..plan.people });
    let opa = Baseline::opa(small).await;
    let expected = |index| json!({ "result": small.groups_of(index) });
    check::lookups(&format!("{}/v1/data/{ANY_USER}", opa.url), small, expected).await;
    let beside = format!("OPA with the same map: {:.0} MiB", peak_mib(opa.server.pid()));
    drop(opa);

    let slapd = users_only(small).await;
    let corp = slapd.provider("corp") + MEMBER_OF;
    let filled = pinned(Site::new(&format!("{corp}{CHAIN}")).serve()).await;
    check::batches(&filled, small).await;
    // Answers that are in use take more memory than those just loaded.
    check::batches(&filled, small).await;
    assert_eq!(filled.metric("groupd_cache_entries").await, Some(small.users as f64));
    let filled_peak = peak_mib(filled.pid());
    drop(filled);

    let file =
        scale(plan, ("in a CSV file", None), [(csv_site(large), large), (csv_site(small), small)]).await;
    let sites = [(snapshot_site(&corp, large).await, large), (snapshot_site(&corp, small).await, small)];
    let cache = scale(plan, ("cached, from a snapshot", Some(0)), sites).await;

    let peak = |source: &str, mib: f64| {
        Row::limit(
            &format!("Peak memory, {} users {source}", thousands(small.users)),
            &beside,
            PEAK_MIB,
            mib,
            "MiB",
        )
    };
    let load_time = format!("Load time, {} users in a CSV file", thousands(large.users));
    let mut rows = vec![
        peak("in a CSV file", file.small_peak),
        peak("cached, from slapd", filled_peak),
        peak("cached, from a snapshot", cache.small_peak),
        Row::limit(&load_time, "", 30.0, file.large_seconds, "s"),
    ];
    rows.extend(file.rows.into_iter().chain(cache.rows));
    rows
}
