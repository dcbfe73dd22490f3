//! A directory that fails: stale answers, back-off and recovery.

use std::{sync::atomic::Ordering, time::Duration};

use groupd_core::provider::{Failure, ProviderError};
use tokio::time::Instant;

use crate::{cache::corp, fixture::pass};

#[tokio::test(start_paused = true)]
async fn an_old_answer_stands_in_up_to_max_stale_and_an_error_is_never_stored() {
    let fixture = corp("");
    fixture.lookup("alice").await;
    fixture.lookup("bob").await;
    fixture["corp"].fail(Some(Failure::Unavailable));
    pass(301.0).await;
    assert_eq!(fixture.lookup("alice").await, "alice: old stale");
    assert_eq!(fixture.lookup("bob").await, "bob: nogroup unknown stale");
    assert_eq!(fixture.lookup("carol").await, "provider_unavailable");
    pass(3300.0).await;
    assert_eq!(fixture.lookup("alice").await, "provider_unavailable");
    fixture["corp"].set("carol", "new").fail(None);
    pass(5.0).await;
    assert_eq!(fixture.lookup("carol").await, "carol: new");
}

#[tokio::test(start_paused = true)]
async fn require_does_not_reject_a_user_on_old_word() {
    let fixture = corp("chain.require = ['corp']");
    assert_eq!(fixture.lookup("bob").await, "user_rejected");
    fixture["corp"].fail(Some(Failure::Unavailable));
    pass(31.0).await;
    assert_eq!(fixture.lookup("bob").await, "provider_unavailable");
}

#[tokio::test(start_paused = true)]
async fn only_the_first_caller_pays_for_a_frozen_directory_and_it_recovers_unasked() {
    let fixture = corp("");
    fixture["corp"].take(1000.0);
    let started = Instant::now();
    assert_eq!(fixture.lookup("alice").await, "provider_unavailable");
    assert_eq!(started.elapsed().as_secs(), 3);
    for number in 0..600 {
        let started = Instant::now();
        assert_eq!(fixture.lookup(&format!("u{number}")).await, "provider_unavailable");
        assert_eq!(started.elapsed(), Duration::ZERO);
        pass(0.1).await;
    }
    assert!(fixture["corp"].calls() < 15, "{} calls in a minute", fixture["corp"].calls());
    assert!(fixture.source("corp").status().problem.unwrap().contains("no answer within"));
    fixture["corp"].take(0.0);
    pass(8.0).await;
    assert!(fixture.source("corp").status().healthy);
    assert_eq!(fixture.lookup("alice").await, "alice: old");
}

#[tokio::test(start_paused = true)]
async fn an_error_about_one_user_is_no_outage_and_ends_their_old_answer() {
    let fixture = corp("");
    fixture.lookup("alice").await;
    pass(301.0).await;
    fixture["corp"].fail(Some(Failure::Unusable));
    assert_eq!(fixture.lookup("alice").await, "unusable_answer");
    assert_eq!(fixture.lookup("panics").await, "unusable_answer");
    fixture["corp"].fail(None);
    assert_eq!(fixture.lookup("bob").await, "bob: nogroup unknown");
    fixture["corp"].fail(Some(Failure::Unavailable));
    assert_eq!(fixture.lookup("alice").await, "provider_unavailable");
}

#[tokio::test(start_paused = true)]
async fn a_rejected_password_is_retried_rarely_and_a_changed_one_at_once() {
    let fixture = corp("");
    fixture["corp"].fail(Some(Failure::Credentials));
    for _ in 0..80 {
        assert_eq!(fixture.lookup("alice").await, "provider_unavailable");
        pass(1.0).await;
    }
    assert_eq!(fixture["corp"].calls(), 1);
    for _ in 0..1720 {
        assert_eq!(fixture.lookup("alice").await, "provider_unavailable");
        pass(1.0).await;
    }
    assert!((4..=6).contains(&fixture["corp"].calls()), "{} calls in half an hour", fixture["corp"].calls());
    fixture["corp"].fail(None);
    fixture["corp"].credentials.fetch_add(1, Ordering::Relaxed);
    assert_eq!(fixture.lookup("alice").await, "alice: old");
}

#[tokio::test(start_paused = true)]
async fn the_pause_after_a_rejection_grows_though_each_retry_times_out_first() {
    let fixture = corp("");
    fixture["corp"].fail(Some(Failure::Credentials));
    fixture.lookup("alice").await;
    let mut retries = 0;
    for _ in 0..1800 {
        let calls = fixture["corp"].calls();
        fixture["corp"].take(10.0);
        fixture.lookup("alice").await;
        retries += usize::from(fixture["corp"].calls() > calls);
        // The provider has heard the rejection by now, and tells the next check.
        fixture["corp"].take(0.0);
        pass(1.0).await;
    }
    assert!((3..=5).contains(&retries), "{retries} retries in half an hour");
}

#[tokio::test(start_paused = true)]
async fn a_directory_that_asks_for_a_pause_gets_it() {
    let fixture = corp("");
    let throttled = ProviderError::unavailable("throttled").with_retry_after(Duration::from_secs(30));
    *fixture["corp"].failure.lock().unwrap() = Some(throttled);
    fixture.lookup("alice").await;
    fixture["corp"].fail(None);
    pass(29.0).await;
    assert_eq!(fixture["corp"].calls(), 1);
    pass(2.0).await;
    assert_eq!(fixture.lookup("alice").await, "alice: old");
}

#[tokio::test(start_paused = true)]
async fn checking_ends_with_the_provider() {
    let fixture = corp("");
    fixture["corp"].fail(Some(Failure::Unavailable));
    fixture.lookup("alice").await;
    let tasks = || tokio::runtime::Handle::current().metrics().num_alive_tasks();
    assert_ne!(tasks(), 0);
    drop(fixture);
    pass(1.0).await;
    assert_eq!(tasks(), 0);
}

#[tokio::test(start_paused = true)]
async fn one_slow_user_is_no_outage_while_others_are_answered() {
    let fixture = corp("");
    fixture["corp"].take(1000.0);
    let slow = fixture.spawn("slow", groupd_core::Priority::Lookup);
    pass(1.0).await;
    fixture["corp"].take(0.0);
    fixture.lookup("bob").await;
    assert_eq!(slow.await.unwrap(), "provider_unavailable");
    assert_eq!(fixture.lookup("alice").await, "alice: old");
}

#[tokio::test(start_paused = true)]
async fn one_users_time_out_in_a_quiet_directory_refuses_nobody_else() {
    let fixture = corp("");
    fixture["corp"].set("bob", "ops").set("carol", "ml");
    fixture.lookup("alice").await;
    fixture.lookup("bob").await;
    pass(301.0).await;
    fixture["corp"].take(1000.0);
    let slow = fixture.spawn("bob", groupd_core::Priority::Lookup);
    pass(0.1).await;
    fixture["corp"].take(0.1);
    assert_eq!(slow.await.unwrap(), "bob: ops stale");
    assert_eq!(fixture.lookup("carol").await, "carol: ml");
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_one_users_if_a_known_user_is_still_answered_and_an_outage_if_not() {
    let fixture = corp("");
    fixture["corp"].set("bob", "ops").set("carol", "ml").refuses_strangers.store(true, Ordering::Relaxed);
    fixture.lookup("alice").await;
    *fixture["corp"].troubled.lock().unwrap() = vec!["bob"];
    for name in ["bob", "typo"] {
        assert_eq!(fixture.lookup(name).await, "provider_unavailable");
        assert!(fixture.source("corp").status().healthy, "{name}");
    }
    fixture["corp"].refuses_strangers.store(false, Ordering::Relaxed);
    *fixture["corp"].troubled.lock().unwrap() = vec!["alice", "bob", "carol"];
    assert_eq!(fixture.lookup("carol").await, "provider_unavailable");
    for _ in 0..60 {
        assert_eq!(fixture.lookup("typo").await, "provider_unavailable");
        pass(1.0).await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_lasting_trouble_of_all_known_users_does_not_keep_others_out() {
    let fixture = corp("");
    fixture["corp"].set("bob", "ops").set("carol", "ml");
    fixture.lookup("alice").await;
    *fixture["corp"].troubled.lock().unwrap() = vec!["alice", "bob"];
    fixture.lookup("bob").await;
    assert_eq!(fixture.lookup("carol").await, "provider_unavailable");
    pass(10.0).await;
    assert_eq!(fixture.lookup("carol").await, "carol: ml");
}
