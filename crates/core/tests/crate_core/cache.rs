//! When a directory is asked, and what is kept.

use std::time::Duration;

use groupd_core::{
    Priority,
    cache::Cached,
    provider::{Account, Failure},
};
use tokio::time::Instant;

use crate::fixture::{Fixture, groups, pass, user};

pub(crate) fn corp(config: &str) -> Fixture {
    let fixture = Fixture::new(&format!("chain.providers = ['corp']\n{config}"));
    fixture["corp"].set("alice", "old");
    fixture
}

#[tokio::test(start_paused = true)]
async fn a_burst_makes_one_call_which_outlives_its_first_caller() {
    let fixture = corp("");
    fixture["corp"].take(1.0);
    let first = fixture.spawn("alice", Priority::Lookup);
    pass(0.1).await;
    let others: Vec<_> = (0..100).map(|_| fixture.spawn("alice", Priority::Lookup)).collect();
    first.abort();
    for other in others {
        assert_eq!(other.await.unwrap(), "alice: old");
    }
    assert_eq!(fixture["corp"].calls(), 1);
}

#[tokio::test(start_paused = true)]
async fn past_its_time_an_answer_is_not_served_while_the_directory_works() {
    let fixture = corp("");
    assert_eq!(
        [fixture.lookup("alice").await, fixture.lookup("bob").await],
        ["alice: old", "bob: nogroup unknown"]
    );
    fixture["corp"].set("alice", "new").set("bob", "new");
    pass(20.0).await;
    assert_eq!(
        [fixture.lookup("alice").await, fixture.lookup("bob").await],
        ["alice: old", "bob: nogroup unknown"]
    );
    pass(11.0).await;
    assert_eq!([fixture.lookup("alice").await, fixture.lookup("bob").await], ["alice: old", "bob: new"]);
    pass(270.0).await;
    assert_eq!(fixture.lookup("alice").await, "alice: new");
    assert_eq!(fixture["corp"].calls(), 4);
}

#[tokio::test(start_paused = true)]
async fn used_answers_are_refreshed_ahead_at_different_times_and_nobody_waits() {
    let fixture = corp("cache.negative_ttl = '300s'");
    let everyone = async || {
        for number in 0..100 {
            fixture.lookup(&format!("u{number}")).await;
        }
    };
    everyone().await;
    fixture["corp"].take(0.5);
    let mut calls = Vec::new();
    for wait in [200.0, 30.0, 30.0] {
        pass(wait).await;
        let started = Instant::now();
        everyone().await;
        assert_eq!(started.elapsed(), Duration::ZERO);
        pass(10.0).await;
        calls.push(fixture["corp"].calls());
    }
    assert!(calls[0] == 100 && (110..190).contains(&calls[1]) && calls[2] == 200, "{calls:?}");
}

#[tokio::test(start_paused = true)]
async fn an_invalidation_beats_a_load_in_flight() {
    for all in [false, true] {
        let fixture = corp("");
        fixture["corp"].take(2.0);
        let early = fixture.spawn("alice", Priority::Lookup);
        pass(0.1).await;
        fixture["corp"].set("alice", "new").take(0.1);
        let removed = if all {
            fixture.resolver.invalidate_all()
        } else {
            fixture.resolver.invalidate(&[&user("ALICE")])[0]
        };
        assert_eq!((removed, fixture.lookup("alice").await.as_str()), (0, "alice: new"));
        assert_eq!(early.await.unwrap(), "alice: old");
        assert_eq!(fixture.lookup("alice").await, "alice: new");
    }
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_unknown_names_stays_within_the_bound_and_evicts_no_known_user() {
    let fixture = corp("cache.max_memory = '128KiB'");
    fixture.lookup("alice").await;
    for number in 0..2000 {
        fixture.lookup(&format!("stranger{number}")).await;
    }
    let status = fixture.resolver.cache().status();
    assert!(status.bytes <= 128 * 1024 / 4 && status.negative_entries > 0, "{status:?}");
    fixture.lookup("alice").await;
    assert_eq!(fixture["corp"].calls(), 2001);
}

#[tokio::test(start_paused = true)]
async fn known_users_stay_within_the_bound() {
    let fixture = corp("cache.max_memory = '128KiB'");
    for name in (0..2000).map(|number| format!("u{number}")) {
        fixture["corp"].set(&name, "a,b");
        assert_eq!(fixture.lookup(&name).await, format!("{name}: a,b"));
    }
    let status = fixture.resolver.cache().status();
    assert!(status.bytes <= 128 * 1024 && (100..500).contains(&status.entries), "{status:?}");
}

#[tokio::test(start_paused = true)]
async fn a_restored_answer_keeps_its_age_and_a_sweep_frees_what_is_too_old() {
    let fixture = corp("");
    fixture["corp"].fail(Some(Failure::Unavailable));
    for (name, age) in [("fresh", 10), ("expired", 400), ("useless", 3601)] {
        let (account, age) = (Account::Found(groups("kept")), Duration::from_secs(age));
        fixture.source("corp").restore(Cached { user: user(name), account, age });
    }
    assert_eq!(fixture.lookup("fresh").await, "fresh: kept");
    assert_eq!(fixture.lookup("expired").await, "expired: kept stale");
    assert_eq!(fixture.lookup("useless").await, "provider_unavailable");
    fixture.resolver.sweep();
    let mut ages: Vec<u64> = fixture.source("corp").cached().map(|cached| cached.age.as_secs()).collect();
    ages.sort();
    assert_eq!(ages, [10, 400]);
}

#[tokio::test(start_paused = true)]
async fn a_full_queue_sheds_lookups_but_neither_batches_nor_admission() {
    let fixture = corp("providers.corp = { max_concurrency = 4, max_queue = 30 }");
    fixture["corp"].take(1.0);
    let lookups: Vec<_> = (0..40).map(|n| fixture.spawn(&format!("l{n}"), Priority::Lookup)).collect();
    let batch: Vec<_> = (0..10).map(|n| fixture.spawn(&format!("b{n}"), Priority::Batch)).collect();
    pass(0.1).await;
    // The second is already far back in the queue of lookups.
    for name in ["pod", "l29"] {
        let started = Instant::now();
        assert_eq!(
            fixture.spawn(name, Priority::Admission).await.unwrap(),
            format!("{name}: nogroup unknown")
        );
        assert_eq!(started.elapsed().as_secs(), 1);
    }
    let mut shed = 0;
    for lookup in lookups {
        shed += usize::from(lookup.await.unwrap() == "overloaded");
    }
    assert_eq!(
        shed,
        40 - 3 * 3 - 1,
        "three at a time for three seconds, and the one that admission took along"
    );
    for item in batch {
        assert!(item.await.unwrap().ends_with("nogroup unknown"));
    }
    assert!(fixture.source("corp").status().healthy);
}

#[tokio::test(start_paused = true)]
async fn names_that_no_answer_uses_any_more_make_room_for_new_ones() {
    let fixture = corp("cache.max_memory = '1MiB'");
    let status = || fixture.resolver.cache().status();
    let names =
        |round: usize| Vec::from_iter((100..200).map(|number| format!("g{round}-{number}"))).join(",");
    for round in 0..500 {
        fixture["corp"].set("bob", &names(round));
        assert_eq!(fixture.lookup("bob").await, format!("bob: {}", names(round)));
        fixture.resolver.invalidate(&[&user("bob")]);
        assert!(status().bytes < 1 << 18, "{:?}", status());
    }
    fixture.resolver.sweep();
    // These fit only if they share their names.
    for name in (0..600).map(|number| format!("u{number}")) {
        fixture["corp"].set(&name, &names(500));
        fixture.lookup(&name).await;
    }
    assert_eq!(status().entries, 600);
}
