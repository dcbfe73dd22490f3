//! Two threads on one resolver beside two with one each, in this process: what sharing costs the hot path.

use std::{
    hint::black_box,
    thread,
    time::{Duration, Instant},
};

use futures_util::{FutureExt, StreamExt, stream};
use groupd_core::{
    Priority, Request, Resolver, Source, SourceSettings, UserName,
    cache::{Cache, CacheSettings},
    provider::Backend,
    rules::Case,
    setup::{Report, Setup},
};
use groupd_tests::{Site, slapd::Population};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::runtime::Handle;

use crate::{
    Plan,
    cores::Core,
    scale::csv_site,
    table::{Row, Sample},
    wrk::interleave,
};

/// The keys of the site's provider `corp`.
fn settings<T: DeserializeOwned>(site: &Site) -> T {
    let config: toml::Table = std::fs::read_to_string(site.path("groupd.toml")).unwrap().parse().unwrap();
    let mut keys = config["providers"]["corp"].as_table().unwrap().clone();
    keys.remove("type");
    keys.try_into().unwrap()
}

fn request(people: Population, index: usize) -> Request {
    Request::for_user(UserName::new(&people.user(index)).unwrap())
}

type Build = fn(&Site, &mut Setup<'_>) -> Option<Backend>;

/// A resolver with one provider, which has given the right answer about every user. Unless `prefix` is empty, a
/// rule puts it before each group.
async fn resolver(site: &Site, build: Build, prefix: &str, people: Population) -> Resolver {
    let (folder, mut report, limits) = (site.path(""), Report::default(), CacheSettings::default());
    let (setup, cache) = (&mut Setup::new(&folder, &mut report), Cache::new(limits.max_memory.0));
    let source = Source::new("corp", "corp", SourceSettings::default(), build(site, setup).unwrap(), &cache);
    let mut chain = json!({ "providers": ["corp"] });
    if !prefix.is_empty() {
        chain["groups"] = json!({ "rename": [{ "match": ".*", "to": format!("{prefix}$0") }] });
    }
    let chain = ("default".to_owned(), serde_json::from_value(chain).unwrap());
    let resolver = Resolver::new(vec![source], &["corp"], [chain], (cache, &limits), setup);
    let check = async |index: usize| {
        let answer = resolver.chain(None).unwrap().resolve(&request(people, index), Priority::Batch).await;
        let expected: Value =
            people.groups_of(index).iter().map(|group| format!("{prefix}{group}")).collect();
        assert_eq!(json!(answer.unwrap().groups), expected);
    };
    stream::iter(0..people.users).for_each_concurrent(8, check).await;
    resolver
}

/// Resolves all users over and over, in an order of its own, and reads each answer's names. Returns how many.
fn spin(resolver: &Resolver, people: Population, until: Instant) -> usize {
    let mut requests: Vec<Request> = (0..people.users).map(|index| request(people, index)).collect();
    fastrand::shuffle(&mut requests);
    let mut count = 0;
    while Instant::now() < until {
        for request in &requests {
            let answer = resolver.chain(None).unwrap().resolve(request, Priority::Lookup).now_or_never();
            let answer = answer.expect("the user is cached").unwrap();
            assert_eq!(answer.groups.iter().map(black_box).count(), people.each);
        }
        count += requests.len();
    }
    count
}

fn sample(plan: &Plan, resolvers: [&Resolver; 2]) -> Sample {
    let (runtime, people, started) = (&Handle::current(), plan.people, Instant::now());
    let until = started + Duration::from_secs(plan.seconds);
    let count: usize = thread::scope(|scope| {
        let threads = [Core::Server, Core::Load].map(|core| {
            scope.spawn(move || {
                let (_pinned, _runtime) = (core.pin(), runtime.enter());
                spin(resolvers[core as usize], people, until)
            })
        });
        threads.map(|thread| thread.join().unwrap()).iter().sum()
    });
    Sample { count: count as f64, rate: count as f64 / started.elapsed().as_secs_f64(), served: None }
}

pub async fn measure(plan: &Plan) -> Vec<Row> {
    let ldap: Build = |site, setup| groupd_provider_ldap::build(settings(site), setup);
    let file: Build = |site, setup| groupd_provider_static::build(settings(site), setup, Case::Keep);
    let mut rows = Vec::new();
    let directory = Site::new(&plan.slapd().await.provider("corp"));
    for (source, site, build, prefix) in [
        ("cached LDAP answers", &directory, ldap, ""),
        ("cached LDAP answers and a rule that gives long names", &directory, ldap, "engineering-department-"),
        ("a static file", &csv_site(plan.people), file, ""),
    ] {
        let one = resolver(site, build, prefix, plan.people).await;
        let other = resolver(site, build, prefix, plan.people).await;
        let [shared, apart] = interleave(plan, |index| sample(plan, [&one, [&one, &other][index]]));
        let work = format!("Two threads on one resolver, in process, {source}, by wall clock");
        rows.push(Row::ratio(&work, "two threads with a resolver each", 0.85, &shared, &apart));
    }
    rows
}
