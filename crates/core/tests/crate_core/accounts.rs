//! Accounts that are disabled, and Kubernetes' own identities.

use std::sync::atomic::Ordering;

use groupd_core::{Priority, provider::Failure, trace::Outcome};

use crate::{
    cache::corp,
    fixture::{Fixture, pass, request, user},
};

#[tokio::test(start_paused = true)]
async fn a_disabled_account_is_refused_whatever_else_vouches_for_the_user() {
    for mode in ["merge", "first"] {
        for keys in ["", "chain.require = ['corp', 'file']", "providers.corp.on_error = 'skip'"] {
            let fixture = Fixture::new(&format!(
                "chain.providers = ['pod', 'sso', 'file', 'hr', 'corp']\nchain.mode = '{mode}'\n{keys}"
            ));
            fixture["corp"].set("bob", "DISABLED");
            fixture["file"].set("bob", "local");
            for parts in ["user=bob", "user=bob;groups=x", "annotation=bob", "token=sso bob x"] {
                assert_eq!(fixture.ask(&request(parts)).await, "user_rejected", "{mode}, {keys}: {parts}");
            }
            assert_eq!(fixture["corp"].calls(), 1);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn of_two_directories_only_first_mode_lets_the_earlier_one_overrule_the_later() {
    for (mode, expected) in [("merge", "user_rejected"), ("first", "bob: staff")] {
        let fixture = Fixture::new(&format!("chain = {{ providers = ['hr', 'corp'], mode = '{mode}' }}"));
        fixture["hr"].set("bob", "staff");
        fixture["corp"].set("bob", "DISABLED");
        assert_eq!(fixture.ask(&request("user=bob")).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn the_refusal_and_the_trace_say_why() {
    let fixture = corp("");
    for (name, reason) in [("DISABLED", "is disabled"), ("EXPIRED", "is expired")] {
        fixture["corp"].set(name, name);
        let chain = fixture.resolver.chain(None).unwrap();
        let (result, trace) = chain.explain(&request(&format!("user={name}")), Priority::Lookup).await;
        let message = result.unwrap_err().to_string();
        assert!(message.contains(&format!("{reason} in corp")), "{message}");
        assert_eq!(trace.providers[0].outcome, Outcome::Disabled);
        assert_eq!(trace.providers[0].detail, Some(format!("the account {reason}")));
    }
}

#[tokio::test(start_paused = true)]
async fn an_account_stays_disabled_in_an_outage_and_works_soon_after_it_is_enabled() {
    let fixture = corp("providers.corp.on_error = 'skip'");
    assert_eq!(fixture.lookup("alice").await, "alice: old");
    fixture["corp"].set("alice", "DISABLED");
    pass(301.0).await;
    assert_eq!(fixture.lookup("alice").await, "user_rejected");
    fixture["corp"].fail(Some(Failure::Unavailable));
    pass(600.0).await;
    assert_eq!(fixture.lookup("alice").await, "user_rejected");
    fixture["corp"].fail(None);
    pass(5.0).await;
    assert_eq!(fixture.lookup("alice").await, "user_rejected");
    fixture["corp"].set("alice", "new");
    pass(31.0).await;
    assert_eq!(fixture.lookup("alice").await, "alice: new");
}

#[tokio::test(start_paused = true)]
async fn a_directory_is_asked_about_a_system_name_only_if_keep_names_it() {
    const ROBOT: &str = "system:serviceaccount:etl:robot";
    for (rules, asked) in [
        ("", None),
        ("case = 'upper'", None),
        ("rename = [{ match = 'oidc:(.*)', to = '$1' }]", None),
        ("keep = ['system:serviceaccount:.*']", Some(ROBOT)),
        ("rename = [{ match = 'system:serviceaccount:etl:(.*)', to = 'svc-$1' }]", Some("svc-robot")),
    ] {
        let fixture = Fixture::new(&format!(
            "chain = {{ providers = ['file', 'corp'], require = ['corp'] }}\nproviders.corp.user = {{ {rules} }}"
        ));
        fixture["file"].set(ROBOT, "etl");
        let expected = asked.map_or(format!("{ROBOT}: etl"), |_| "user_rejected".into());
        assert_eq!(fixture.lookup(ROBOT).await, expected, "{rules}");
        assert_eq!(*fixture["corp"].asked.lock().unwrap(), Vec::from_iter(asked), "{rules}");
    }
}

#[tokio::test(start_paused = true)]
async fn any_invalidation_has_the_directory_forget_its_group_names() {
    let fixture = corp("");
    fixture.resolver.invalidate(&[&user("nobody")]);
    fixture.resolver.invalidate_all();
    assert_eq!(fixture["corp"].forgettings.load(Ordering::Relaxed), 2);
}
