//! The verifying webhook admits what the mutating one has made of this very request, and nothing else.

use groupd_admission::Endpoint::{Mutate, Verify};
use serde_json::{Value, json};

use crate::{
    custom::{KIND, fleet},
    hook::{CONTROLLER, Hook, review},
    objects::{APP_ID, JOB, KINDS, LOGIN_GROUPS, OWNER, Template, login, scheduled, workload},
};

const SEAL: &str = "groupd.internal/seal";

fn sealing(settings: &str) -> Hook {
    Hook::new(&format!("secret_path_file = 'key'\n{settings}{KIND}"))
}

/// The review that the verifying webhook gets.
fn mutated(hook: &Hook, mut review: Value) -> Value {
    review["request"]["object"] = hook.send(Mutate, &review).object;
    review
}

#[test]
fn a_new_object_needs_the_seal_of_its_own_request() {
    let hook = sealing("");
    for (user, object) in [
        ("alice", scheduled(&[(APP_ID, "job")])),
        ("alice", workload(KINDS[5])),
        ("alice", fleet(json!({}))),
        (CONTROLLER, workload(KINDS[6]).stamped(&login("alice"))),
    ] {
        let sent = review(user, None, &object);
        assert_eq!(hook.send(Verify, &sent).denied("unsealed", "mutating webhook did not answer"), 503);
        let sealed = mutated(&hook, sent);
        hook.send(Verify, &sealed).admitted("sealed", "");

        let object = &sealed["request"]["object"];
        let (time, mac) = object["metadata"]["annotations"][SEAL].as_str().unwrap().split_once('.').unwrap();
        let mut redated = object.clone();
        redated["metadata"]["annotations"][SEAL] =
            format!("{}.{mac}", time.parse::<u64>().unwrap() + 1).into();
        let mut adopted = object.clone();
        adopted["metadata"]["ownerReferences"] = json!([{"uid": "other"}]);
        let from_a_pod = json!({"username": "system:serviceaccount:team:spark"});
        for (place, value) in [
            ("object", object.stamped(&login("ceo"))),
            ("object", object.annotated(LOGIN_GROUPS, r#"["board"]"#)),
            ("object", object.annotated(OWNER, &login("ceo"))),
            ("object", object.annotated(JOB, "yes")),
            ("object", redated),
            ("object", adopted),
            ("namespace", "other".into()),
            ("userInfo", from_a_pod),
        ] {
            let mut changed = sealed.clone();
            changed["request"][place] = value;
            hook.send(Verify, &changed).denied("unsealed", "another webhook changed");
        }
    }
}

#[test]
fn a_pod_cannot_be_moved_into_an_application_after_its_review() {
    let hook = sealing("");
    let unscheduled = scheduled(&[(APP_ID, "alices")]).with(&["spec", "schedulerName"], "other");
    for (sent, path, value) in [
        (scheduled(&[(APP_ID, "job")]), &["metadata", "labels", APP_ID][..], "alices"),
        (unscheduled, &["spec", "schedulerName"], "yunikorn"),
    ] {
        let admitted = hook.create("bob", &sent).object;
        hook.send(Verify, &review("bob", None, &admitted.with(path, value)))
            .denied("unsealed", "or application");
    }
}

#[test]
fn an_update_that_keeps_the_owner_gets_no_seal_that_would_do_for_an_edit() {
    let hook = sealing("");
    for object in [workload(KINDS[0]), fleet(json!({}))] {
        let stored = hook.create("alice", &object).object;
        let restarted = mutated(&hook, review("bob", Some(&stored), &object.annotated("restarted", "now")));
        hook.send(Verify, &restarted).admitted("template_unchanged", "");
        let kept = &restarted["request"]["object"];
        assert_eq!(kept["metadata"]["annotations"][SEAL], stored["metadata"]["annotations"][SEAL]);

        let edit = review("bob", Some(&stored), &kept.edited());
        hook.send(Verify, &edit).denied("unsealed", "");
        hook.send(Verify, &mutated(&hook, edit)).admitted("sealed", "");
    }
}

#[test]
fn a_seal_ends_and_an_auditing_daemon_asks_for_none() {
    let pod = scheduled(&[]);
    let mut old = Hook::new("").create("alice", &pod).object;
    // What it was given in 2023.
    old["metadata"]["annotations"][SEAL] = "1700000000.tSuyB95TrnKliOjNeNhgNQ".into();
    sealing("").send(Verify, &review("alice", None, &old)).denied("unsealed", "");
    sealing("audit_only = true").send(Verify, &review("alice", None, &pod)).admitted("not_applicable", "");
}
