//! Lookups of users whose groups came from slapd and are in the cache.

use groupd_tests::{Daemon, Site, bench::thousands, slapd::Population};
use serde_json::json;

use crate::{
    CHAIN, Plan,
    baseline::{Baseline, Role},
    check::{self, BATCH},
    cores::pinned,
    table::Row,
    wrk::{ANY_USER, Clock, LOOKUP, Load, compare},
};

/// Follows the table of `corp`. All three providers know every user, and each kind of rule has work to do.
const THREE_PROVIDERS: &str = r#"
user = { keep = ['user.*'] }
groups = { keep = ['group.*'], rename = [{ match = 'group(.*)', to = 'corp-$1' }] }
[providers.teams]
type = "static"
path = "teams.csv"
groups = { drop = ['tmp-.*'] }
[providers.sites]
type = "static"
path = "sites.csv"
groups = { case = "lower" }
[chains.default]
providers = ["corp", "teams", "sites"]
user = { case = "lower" }
groups = { sanitize = true }
"#;

async fn three_providers(corp: &str, people: Population) -> Daemon {
    let site = Site::new(&format!("{corp}{THREE_PROVIDERS}"));
    let file = |groups: fn(usize) -> String| {
        let rows = (0..people.users).map(|index| format!("{},\"{}\"\n", people.user(index), groups(index)));
        format!("user,groups\n{}", rows.collect::<String>())
    };
    site.write("teams.csv", file(|index| format!("team {:02},tmp-{}", index % 100, index % 7)));
    site.write("sites.csv", file(|index| format!("SITE-{}", index % 10)));
    let daemon = pinned(site.serve()).await;
    let expected = |index: usize| {
        let corp = people.groups_of(index).into_iter().map(|group| group.replace("group", "corp-"));
        let others = [format!("team_{:02}", index % 100), format!("site-{}", index % 10)];
        check::answer(people, index, corp.chain(others).collect())
    };
    check::lookups(&format!("{}{LOOKUP}", daemon.url), people, expected).await;
    daemon
}

/// A bare server whose body is one of the daemon's answers, which all have the same size.
async fn bare_like(daemon: &Daemon, people: Population) -> Baseline {
    Baseline::start(Role::Constant { body: daemon.lookup(&people.user(0)).await.text }).await
}

pub async fn measure(plan: &Plan) -> Vec<Row> {
    let (people, corp) = (plan.people, plan.slapd().await.provider("corp"));
    let one = pinned(Site::new(&format!("{corp}{CHAIN}")).serve()).await;
    check::batches(&one, people).await;
    // The second time, the answers come from the cache.
    let bodies = check::batches(&one, people).await;
    let expected = |index| check::answer(people, index, people.groups_of(index));
    check::lookups(&format!("{}{LOOKUP}", one.url), people, expected).await;
    let three = three_providers(&corp, people).await;
    let (bare_one, bare_three) = (bare_like(&one, people).await, bare_like(&three, people).await);
    let (opa, opa_path) = (Baseline::opa(people).await, format!("/v1/data/{ANY_USER}"));
    let expected = |index| json!({ "result": people.groups_of(index) });
    check::lookups(&format!("{}{opa_path}", opa.url), people, expected).await;

    let get = |server, url, path| Load::spread(server, url, path, None, people.users);
    let batch_size = BATCH.min(people.users);
    let loads = [
        get(&bare_one.server, &bare_one.url, LOOKUP),
        get(&one, &one.url, LOOKUP),
        Load::batches(&one, &one.url, &bodies, batch_size),
        get(&opa.server, &opa.url, &opa_path),
        get(&three, &three.url, LOOKUP),
        get(&bare_three.server, &bare_three.url, LOOKUP),
    ];
    let [bare, single, batch, opa, chain, bare_chain] = compare(plan, Clock::ServerCpu, loads);
    for daemon in [&one, &three] {
        assert_eq!(
            check::cache_count(daemon, "backend_calls").await,
            Some(people.users),
            "some lookups were not cached"
        );
    }
    let constant = "axum with a constant body of the same size";
    vec![
        Row {
            target: "≥ 0.8×; aim 0.9×".into(),
            ..Row::ratio("Cached lookup, GET", constant, 0.8, &single, &bare)
        },
        Row::ratio("Cached lookup, GET", "OPA serving the same map", 15.0, &single, &opa),
        Row::ratio(
            "Cached lookup through three providers with name rules",
            constant,
            0.7,
            &chain,
            &bare_chain,
        ),
        Row::ratio(
            &format!("Batch of {} cached users", thousands(batch_size)),
            "single lookups",
            5.0,
            &batch,
            &single,
        ),
    ]
}
