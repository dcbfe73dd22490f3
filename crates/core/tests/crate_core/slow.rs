//! A directory that is slow rather than dead.

use std::time::Duration;

use groupd_core::{Priority, Request};
use tokio::time::Instant;

use crate::{
    cache::corp,
    fixture::{Fixture, pass, user},
};

#[tokio::test(start_paused = true)]
async fn a_stale_answer_comes_before_the_webhooks_deadline_however_long_the_timeout() {
    let fixture = corp("providers.corp.timeout = '10s'");
    fixture.lookup("alice").await;
    pass(301.0).await;
    fixture["corp"].take(1000.0);
    let pods = ["alice", "bob"].map(|name| fixture.admit(name, 8.8));
    for (pod, expected) in pods.into_iter().zip(["alice: old stale", "late"]) {
        assert_eq!(pod.await.unwrap(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_directory_that_is_quick_only_for_unknown_names_has_one_outage_with_stale_answers_at_once() {
    for users in [1, 20] {
        let (fixture, name) = (corp(""), |number: usize| format!("u{}", number % users));
        for number in 0..users {
            fixture["corp"].set(&name(number), "ml");
            fixture.lookup(&name(number)).await;
        }
        pass(301.0).await;
        fixture["corp"].take(0.7);
        *fixture["corp"].groups_delay.lock().unwrap() = Duration::from_millis(2800);
        let first = fixture.admit("u0", 8.8);
        pass(0.1).await;
        assert_eq!(fixture.lookup("typo").await, "typo: nogroup unknown");
        assert_eq!(first.await.unwrap(), "u0: ml stale");
        for number in 0..1200 {
            let started = Instant::now();
            assert_eq!(fixture.admit(&name(number), 8.8).await.unwrap(), name(number) + ": ml stale");
            assert_eq!(fixture.lookup("stranger").await, "provider_unavailable");
            assert_eq!(started.elapsed(), Duration::ZERO, "pod {number}");
            pass(0.1).await;
        }
        *fixture["corp"].groups_delay.lock().unwrap() = Duration::ZERO;
        pass(10.0).await;
        assert_eq!(fixture.admit("u0", 8.8).await.unwrap(), "u0: ml");
    }
}

#[tokio::test(start_paused = true)]
async fn pods_do_not_wait_behind_the_loads_of_a_burst() {
    let fixture = corp("");
    fixture["corp"].take(1.5);
    for number in 0..600 {
        fixture.admit(&format!("burst{number}"), 8.8);
        pass(10.0 / 600.0).await;
    }
    let mut pods = Vec::new();
    for number in 0..20 {
        pods.push(fixture.admit(&format!("later{number}"), 8.8));
        pass(1.0).await;
    }
    for (number, pod) in pods.into_iter().enumerate() {
        assert_eq!(pod.await.unwrap(), format!("later{number}: nogroup unknown"));
    }
}

#[tokio::test(start_paused = true)]
async fn lookups_do_not_wait_behind_refreshes() {
    let fixture = corp("cache.negative_ttl = '300s'");
    let everyone = async || {
        for number in 0..400 {
            fixture.lookup(&format!("u{number}")).await;
        }
    };
    everyone().await;
    pass(280.0).await;
    fixture["corp"].take(1.5);
    everyone().await;
    assert_eq!(fixture.spawn("alice", Priority::Lookup).await.unwrap(), "alice: old");
}

#[tokio::test(start_paused = true)]
async fn a_directory_that_may_be_skipped_is_given_up_before_the_webhooks_deadline() {
    let config = "providers.corp.timeout = '10s'\nproviders.corp.on_error = 'skip'\nchain.providers = ['corp', 'file']";
    let fixture = Fixture::new(config);
    fixture["file"].set("bob", "local");
    fixture["corp"].take(1000.0);
    assert_eq!(fixture.admit("bob", 8.8).await.unwrap(), "bob: local partial");
}

#[tokio::test(start_paused = true)]
async fn a_frozen_directory_leaves_time_for_the_next_of_a_first_chain() {
    for (on_error, answer) in [("skip", "bob: staff partial"), ("fail", "bob: staff stale")] {
        let fixture = Fixture::new(&format!(
            "providers.corp = {{ timeout = '10s', on_error = '{on_error}' }}\n\
             chain = {{ providers = ['corp', 'hr'], mode = 'first' }}"
        ));
        if on_error == "fail" {
            fixture.lookup("bob").await;
            pass(60.0).await;
        }
        fixture["corp"].take(1000.0);
        fixture["hr"].set("bob", "staff").take(2.0);
        assert_eq!(fixture.admit("bob", 8.8).await.unwrap(), answer);
    }
}

#[tokio::test(start_paused = true)]
async fn a_lookup_afresh_sees_a_group_that_the_cache_lacks() {
    let fixture = corp("");
    fixture.lookup("alice").await;
    fixture["corp"].set("alice", "new");
    pass(1.0).await;
    let (chain, request) = (fixture.resolver.chain(None).unwrap(), Request::for_user(user("alice")));
    let answer = chain.resolve_afresh(&request, Instant::now() + Duration::from_secs(9)).await.unwrap();
    assert_eq!(answer.groups.iter().map(|group| group.as_str()).collect::<Vec<_>>(), ["new"]);
}
