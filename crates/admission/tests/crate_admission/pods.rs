//! The rows for pods and bindings.

use std::time::Duration;

use groupd_admission::Endpoint::{Mutate, Validate};
use serde_json::{Value, json};

use crate::{
    hook::{CONTROLLER, Hook, SCHEDULER, TRUST, review},
    objects::{JOB, Template, id, login, pod, resolved},
};

#[test]
fn a_new_pod_gets_the_identity_that_its_submitter_may_give_it() {
    let hook = Hook::new(TRUST);
    let naming = |user: &str| pod().stamped(&id(user, &["given"]));
    let on_trust = id("alice", &["given", "alice-ldap"]);
    let lookalike = "system:serviceaccount:kube-system-mine:default";
    #[rustfmt::skip]
    let rows = [
        ("alice", pod(), resolved("alice"), "submitter", ""),
        ("alice", naming("alice"), resolved("alice"), "submitter", ""),
        ("alice", pod().labelled("bob"), resolved("alice"), "submitter", "username is ignored"),
        ("mallory", naming("alice"), resolved("mallory"), "untrusted", r#""mallory" may not submit as "alice""#),
        ("mallory", naming("alice").with(&["metadata", "labels", "app"], "yunikorn"), resolved("mallory"), "untrusted", "may not"),
        ("mallory", pod().stamped("{alice}"), resolved("mallory"), "untrusted", "is unreadable"),
        (lookalike, naming("alice"), login(lookalike), "untrusted", "may not"),
        ("portal", naming("alice"), on_trust.clone(), "trusted", ""),
        ("portal", naming("alice").labelled("bob"), on_trust.clone(), "trusted", ""),
        ("portal", pod(), login("portal"), "submitter", ""),
        ("portal2", naming("alice"), login("portal2"), "untrusted", "may not"),
        ("admin", naming("alice"), on_trust.clone(), "trusted", ""),
        (CONTROLLER, naming("alice"), on_trust.clone(), "trusted", ""),
        ("system:kube-controller-manager", naming("alice"), on_trust.clone(), "trusted", ""),
        (CONTROLLER, pod(), login(CONTROLLER), "submitter", "its template is older than groupd"),
        (CONTROLLER, pod().stamped(&login(CONTROLLER)), login(CONTROLLER), "trusted", "its template is older than groupd"),
        ("airflow", naming("alice"), id("alice", &["alice-ldap"]), "delegate", ""),
        ("airflow", naming("airflow"), login("airflow"), "submitter", ""),
        (SCHEDULER, naming("alice"), login(SCHEDULER), "scheduler", ""),
        ("auth0|1", pod(), login("auth0|1"), "submitter", "rename it in the chain's `user` rules"),
        ("portal", pod().stamped(r#"{"user":"new"}"#), id("new", &["nogroup"]), "trusted", ""),
        ("airflow", pod().stamped(r#"{"USER":"alice"}"#), id("alice", &["alice-ldap"]), "delegate", ""),
    ];
    for (user, pod, expected, rule, warning) in rows {
        let mut expected = pod.admitted_as(&expected);
        if user == SCHEDULER {
            expected["metadata"]["annotations"].as_object_mut().unwrap().remove(JOB);
        }
        assert_eq!(hook.create(user, &pod).admitted(rule, warning), expected, "{user}");
    }
    hook.create("airflow", &naming("bob"))
        .denied("untrusted", r#"as "bob"; have an administrator add that user to `users`"#);
}

#[test]
fn missing_and_null_maps_are_created_and_other_annotations_stay() {
    let hook = Hook::new("");
    for metadata in
        [Value::Null, json!({}), json!({"annotations": null}), json!({"annotations": {"a/b": "c"}})]
    {
        let pod = pod().with(&["metadata"], metadata);
        assert_eq!(hook.create("bob", &pod).admitted("submitter", ""), pod.admitted_as(&resolved("bob")));
    }
    assert_eq!(hook.create("bob", &pod().admitted_as(&resolved("bob"))).reviewed.decision, "allowed");
}

#[test]
fn a_trusted_submitters_malformed_identity_is_denied_with_the_right_form() {
    let hook = Hook::new(TRUST);
    for user in ["portal", "airflow", CONTROLLER] {
        for (stamp, words) in [
            (r#"{"username":"alice"}"#, r#"must be "user", not "username"; write it as {"user":"#),
            (r#"{"groups":["a"]}"#, "names no user"),
            // Go's decoder, and so the shim, would read the second key.
            (r#"{"user":"alice","USER":"bob"}"#, "duplicate field"),
            ("", "not a JSON object"),
        ] {
            assert_eq!(hook.create(user, &pod().stamped(stamp)).denied("malformed_identity", words), 403);
        }
    }
}

#[test]
fn on_untrusted_deny_refuses_only_the_naming_of_someone_else() {
    let hook = Hook::new(&format!("on_untrusted = 'deny'{TRUST}"));
    let alices = pod().stamped(&resolved("alice"));
    hook.create("mallory", &alices)
        .denied("untrusted", "remove the annotation yunikorn.apache.org/user.info");
    hook.create("airflow", &pod().stamped(&login("bob")))
        .denied("untrusted", "add that user to `users` in its entry");
    hook.create("alice", &alices).admitted("submitter", "");
    hook.create(SCHEDULER, &alices).admitted("scheduler", "");
    let renamed = hook.create("oidc:alice", &alices).admitted("submitter", "");
    assert_eq!(renamed.stamp(), Some(id("alice", &["oidc:alice-login", "alice-ldap"])));
}

#[test]
fn the_bypass_settings_widen_and_narrow_who_is_trusted() {
    let alices = pod().stamped(&login("alice"));
    let open = Hook::new("bypass_auth = true");
    assert_eq!(open.create("mallory", &alices).admitted("trusted", "").stamp(), Some(resolved("alice")));
    assert_eq!(open.create("bob", &pod()).admitted("submitter", "").stamp(), Some(resolved("bob")));
    let closed = Hook::new("bypass_controllers = false");
    assert_eq!(
        closed.create(CONTROLLER, &alices).admitted("untrusted", "may not").stamp(),
        Some(login(CONTROLLER))
    );
    for pod in [alices, pod().labelled("alice")] {
        assert_eq!(open.create(SCHEDULER, &pod).admitted("scheduler", "").stamp(), Some(login(SCHEDULER)));
    }
}

#[test]
fn under_bypass_auth_the_old_label_is_left_or_converted_with_a_warning() {
    let (open, labelled) = (Hook::new("bypass_auth = true"), pod().labelled("alice"));
    assert_eq!(
        open.create("bob", &labelled).admitted("label_kept", "is deprecated"),
        labelled.annotated(JOB, "true")
    );
    assert_eq!(
        open.create("bob", &pod().labelled("")).admitted("submitter", "").stamp(),
        Some(resolved("bob"))
    );
    let converted = Hook::new("bypass_auth = true\nconvert_label = true").create("bob", &labelled);
    assert_eq!(
        converted.admitted("label_converted", "is deprecated").stamp(),
        Some(id("alice", &["alice-ldap"]))
    );
}

#[test]
fn the_first_matching_namespace_chooses_the_chain() {
    let hook = Hook::new(
        "namespace_chains = [{ match = 'te.*', chain = 'strict' }, { match = 'team', chain = 'default' }]",
    );
    assert_eq!(hook.create("bob", &pod()).admitted("submitter", "").stamp(), Some(id("bob", &["bob-ldap"])));
    let mut elsewhere = review("bob", None, &pod());
    elsewhere["request"]["namespace"] = "ate".into();
    assert_eq!(hook.send(Mutate, &elsewhere).object.stamp(), Some(resolved("bob")));
}

#[test]
fn a_chain_that_fails_denies_with_the_cause() {
    for (user, rule, words, code) in [
        ("unlucky", "chain_unavailable", "provider corp is unavailable: connection refused", 503),
        ("twin", "chain_refused", "two entries match", 403),
        ("stranger", "chain_refused", "is not known to corp", 403),
        ("joiner", "too_large", "filter groups with `keep` or `drop`", 403),
    ] {
        assert_eq!(Hook::new("chain = 'strict'").create(user, &pod()).denied(rule, words), code);
    }
}

#[test]
fn a_chain_that_is_still_running_at_the_deadline_denies() {
    let mut hook = Hook::new("");
    hook.patience = Duration::from_millis(10);
    hook.create("slow", &pod()).denied("chain_unavailable", "did not answer within the webhook's time-out");
}

#[test]
fn a_partial_answer_is_admitted_with_a_warning() {
    let outcome = Hook::new("chain = 'lenient'").create("unlucky", &pod());
    assert!(outcome.reviewed.partial);
    assert_eq!(outcome.admitted("submitter", "may be missing").stamp(), Some(login("unlucky")));
}

#[test]
fn a_pods_identity_cannot_change_for_anyone_through_any_subresource() {
    let hook = Hook::new("bypass_auth = true");
    let (alices, bobs) = (pod().stamped(&resolved("alice")), pod().stamped(&resolved("bob")));
    for subresource in ["", "status", "resize", "ephemeralcontainers"] {
        let send = |endpoint, old: &Value, new: &Value| {
            let mut review = review(CONTROLLER, Some(old), new);
            review["request"]["subResource"] = subresource.into();
            hook.send(endpoint, &review)
        };
        assert_eq!(send(Mutate, &alices, &pod()).admitted("pod_restored", ""), alices);
        assert_eq!(send(Mutate, &alices, &bobs).object, bobs, "it is for validation to deny");
        for (old, new, words) in [
            (&alices, &bobs, "user.info cannot be changed"),
            (&alices, &pod(), "user.info cannot be removed"),
            (&pod(), &alices, "user.info cannot be added"),
            (&pod(), &pod().stamped(""), "user.info cannot be added"),
            (&pod(), &pod().labelled("bob"), "username cannot be changed"),
            (&pod().labelled("bob"), &pod(), "username cannot be changed"),
            (&pod().stamped(""), &pod().stamped("").labelled("bob"), "username cannot be changed"),
        ] {
            send(Validate, old, new).denied("pod_immutable", words);
        }
        send(Validate, &alices, &alices.labelled("bob")).admitted("pod_unchanged", "");
        send(Validate, &pod(), &pod().edited()).admitted("pod_unchanged", "");
    }
}

#[test]
fn a_binding_may_carry_neither_the_annotation_nor_the_label() {
    let (hook, binding) = (Hook::new("bypass_auth = true"), pod().with(&["kind"], "Binding"));
    let send = |binding: &Value| hook.send(Validate, &review(SCHEDULER, None, binding));
    send(&binding).admitted("binding", "");
    send(&binding.stamped(&login("bob"))).denied("binding", "may not carry the annotation");
    send(&binding.labelled("bob")).denied("binding", "may not carry the label");
}

#[test]
fn audit_only_tells_what_it_would_do_and_does_nothing() {
    let (hook, alices) =
        (Hook::new("audit_only = true\non_untrusted = 'deny'"), pod().stamped(&login("alice")));
    for (user, decision, rule, words) in [
        ("alice", "would_patch", "submitter", "would record the identity {\"user\":\"alice\""),
        ("mallory", "would_deny", "untrusted", "would deny: \"mallory\" may not submit"),
        ("unlucky", "would_deny", "chain_unavailable", "connection refused"),
    ] {
        let outcome = hook.create(user, &alices);
        assert_eq!(outcome.reviewed.decision, decision);
        assert_eq!(outcome.admitted(rule, words), alices);
    }
}

#[test]
fn a_warning_stays_through_a_second_review_and_not_on_a_copy() {
    let hook = Hook::new("");
    let kept = |pod: &Value| pod["metadata"]["annotations"]["groupd.internal/warning"].clone();
    let warned = hook.create("mallory", &pod().stamped(&login("alice"))).object;
    assert!(kept(&warned).as_str().unwrap().contains("may not submit as"), "{warned}");
    assert_eq!(kept(&hook.create("mallory", &warned).object), kept(&warned));
    assert_eq!(kept(&hook.create("bob", &warned.stamped(&login("bob"))).object), Value::Null);
}
