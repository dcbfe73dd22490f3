//! Checking answers. wrk looks only at the status, so the same questions are asked here first, and the daemon's
//! counts show afterwards what kind of work was timed.

use futures_util::{StreamExt, stream};
use groupd_tests::{Daemon, Reply, slapd::Population};
use reqwest::Client;
use serde_json::{Value, json};

use crate::wrk::ANY_USER;

pub const BATCH: usize = 1000;

/// groupd's answer about user number `index`.
pub fn answer(people: Population, index: usize, groups: Vec<String>) -> Value {
    json!({ "user": people.user(index), "groups": groups, "found": true, "stale": false, "partial": false })
}

/// Gets `url` for each of the users, or for 10,000 spread over a larger population.
pub async fn lookups(url: &str, people: Population, expected: impl Fn(usize) -> Value) {
    let client = Client::builder().no_proxy().build().unwrap();
    let check = async |index: usize| {
        let reply = Reply::of(client.get(url.replace(ANY_USER, &people.user(index)))).await;
        assert_eq!(reply.json, expected(index), "{url}");
    };
    let users = (0..people.users).step_by(people.users.div_ceil(10_000));
    stream::iter(users).for_each_concurrent(8, check).await;
}

/// Asks about every user in batches, which also caches them. Returns the bodies that it sent.
pub async fn batches(daemon: &Daemon, people: Population) -> Vec<String> {
    let (mut users, mut bodies) = ((0..people.users).collect::<Vec<_>>(), Vec::new());
    fastrand::Rng::with_seed(1).shuffle(&mut users);
    for users in users.chunks(BATCH) {
        let requests: Value = users.iter().map(|index| json!({ "user": people.user(*index) })).collect();
        let body = json!({ "requests": requests });
        let reply = daemon.post("/v1/resolve/batch", &body).await;
        for (position, index) in users.iter().enumerate() {
            assert_eq!(reply.json["results"][position], answer(people, *index, people.groups_of(*index)));
        }
        bodies.push(body.to_string());
    }
    bodies
}

/// A counter of the cache before `corp`, if it has one. Every lookup so far must have found its user.
pub async fn cache_count(daemon: &Daemon, counter: &str) -> Option<usize> {
    let status = daemon.get("/v1/status").await.json;
    let corp = status["providers"].as_array().unwrap().iter().find(|provider| provider["name"] == "corp");
    let corp = corp.unwrap();
    assert_eq!([&corp["errors"], &corp["absent"], &corp["skipped"]], [0, 0, 0], "{corp}");
    corp["cache"][counter].as_u64().map(|count| count as usize)
}
