//! Answers, problems, batches and invalidation.

use groupd_tests::eventually;
use serde_json::{Value, json};

use crate::{
    call,
    sample::{ALICE, Directory, USER_INFO},
    serve,
};

#[tokio::test]
async fn an_answer_has_the_documented_form_on_both_routes() {
    let (_directory, daemon) = serve("").await;
    let expected =
        r#"{"user":"alice","groups":["ml","data-eng","on-call"],"found":true,"stale":false,"partial":false}"#;
    for reply in
        [daemon.lookup("alice").await, daemon.post("/v1/resolve", &json!({"user": "oidc:alice"})).await]
    {
        assert_eq!(
            (&*reply.text, &reply.headers["content-type"]),
            (expected, &"application/json".parse().unwrap())
        );
    }
    assert_eq!(daemon.lookup("a/b c?ü").await.groups(), ["odd"]);
    let unknown = daemon.lookup("Alice").await;
    assert_eq!((unknown.groups(), &unknown.json["found"]), (vec!["nogroup"], &false.into()));
}

#[tokio::test]
async fn the_name_in_a_path_is_decoded_once_and_may_be_a_word_of_the_route() {
    let (_directory, daemon) = serve("").await;
    for (written, user) in [("users", "users"), ("groups", "groups"), ("a+b", "a+b"), ("a%252Fb", "a%2Fb")] {
        let path = format!("/v1/users/{written}/groups");
        let (get, head) = (daemon.get(&path).await, call(&daemon, &format!("HEAD {path}"), "", "").await);
        assert_eq!(get.json["user"], user);
        assert_eq!((head.status, &head.headers["content-length"]), (200, &get.text.len().into()));
    }
}

#[tokio::test]
async fn each_part_of_a_request_is_read_and_its_groups_stay_with_it() {
    let (_directory, daemon) = serve("").await;
    for (body, user, groups) in [
        (json!({"user": "bob", "groups": ["system:masters", "dev"]}), "bob", &["dev", "ops"][..]),
        (json!({"annotations": {USER_INFO: r#"{"user":"bob","groups":["qa"]}"#}}), "bob", &["qa", "ops"]),
        (json!({"labels": {"yunikorn.apache.org/username": "bob"}}), "bob", &["ops"]),
        (json!({"annotations": {}, "labels": {}}), "nobody", &["nogroup"]),
        (json!({"user": "bob", "groups": null}), "bob", &["ops"]),
        (json!({"user": "alice", "chain": "strict"}), "alice", &["ML", "data-eng"]),
    ] {
        let reply = daemon.post("/v1/resolve", &body).await;
        assert_eq!((reply.groups(), &reply.json["user"]), (groups.to_vec(), &user.into()), "{body}");
    }
}

#[tokio::test]
async fn a_trace_comes_on_request_with_answers_and_with_problems() {
    let (_directory, daemon) = serve("").await;
    let explained = daemon.get("/v1/users/alice/groups?explain=true").await;
    assert_eq!(explained.groups(), ALICE);
    let corp = &explained.json["trace"]["providers"][1];
    assert_eq!([&corp["name"], &corp["outcome"], &corp["cache"]], ["corp", "found", "miss"]);
    assert_eq!(
        corp["groups"][3]["provider_steps"],
        json!([{"rule": "drop", "pattern": "yk-tmp-.*", "result": null}])
    );

    let rejected = daemon.post("/v1/resolve?chain=strict", &json!({"user": "bob", "explain": true})).await;
    rejected.assert_problem(404, "user_rejected", "corp");
    assert_eq!(rejected.json["trace"]["providers"][0]["outcome"], "absent");
}

#[tokio::test]
async fn a_bad_request_gets_a_problem_that_names_the_cause() {
    let (_directory, daemon) = serve("").await;
    for (route, status, code, words) in [
        ("GET /v1/users/a%0Ab/groups", 400, "bad_request", "control character"),
        ("GET /v1/users/%20alice/groups", 400, "bad_request", "starts or ends with a space"),
        ("GET /v1/users/%FF/groups", 400, "bad_request", "user:"),
        ("DELETE /v1/cache/users/a%00", 400, "bad_request", "control character"),
        ("DELETE /v1/cache?user=bob", 400, "bad_request", "forgets everyone"),
        ("GET /v1/users/alice/groups?explain=yes", 400, "bad_request", "explain"),
        ("GET /v1/users/alice/groups?chian=strict", 400, "bad_request", "chian"),
        ("GET /v1/users/alice/groups?chain=nope", 404, "unknown_chain", "default, strict"),
        ("GET /v1/users/bob/groups?chain=strict", 404, "user_rejected", "not known to corp"),
        ("GET /v1/users/garbled/groups", 502, "unusable_answer", "provider corp"),
        ("GET /v1/users/a/b/groups", 404, "not_found", "percent-encoded"),
        ("GET /v1/users//groups", 400, "bad_request", "must not be empty"),
        ("GET /v1/users/groups", 404, "not_found", "no such route"),
        ("POST /v1/users/alice/groups", 405, "method_not_allowed", "Allow"),
        ("DELETE /v1/cache/users/", 404, "not_found", "no such route"),
        ("POST /admission/mutate", 404, "not_found", "no such route"),
        ("GET /v1/cache", 405, "method_not_allowed", "Allow"),
    ] {
        call(&daemon, route, "", "").await.assert_problem(status, code, words);
    }
    let narrowed = call(&daemon, "DELETE /v1/cache", "", r#"{"user":"bob"}"#).await;
    narrowed.assert_problem(400, "bad_request", "forgets everyone");
    assert_eq!(daemon.get("/v1/cache").await.headers["allow"], "DELETE");

    let annotated = |info: &str| json!({"user": "alice", "annotations": {USER_INFO: info}}).to_string();
    for (body, status, code, words) in [
        ("", 400, "bad_request", "must be a JSON object"),
        (r#"["alice"]"#, 400, "bad_request", "must be a JSON object"),
        (r#"{"user":"alice""#, 400, "bad_request", "not valid JSON"),
        ("{}", 400, "bad_request", "user: the request names no user"),
        (r#"{"username":"alice"}"#, 400, "bad_request", "username"),
        (r#"{"user":"alice","user":"bob"}"#, 400, "bad_request", "duplicate field `user`"),
        (r#"{"user":7}"#, 400, "bad_request", "user:"),
        (r#"{"user":"alice","groups":["a",""]}"#, 400, "bad_request", "groups[1]:"),
        (r#"{"labels":{},"chain":"strict"}"#, 400, "bad_request", "labels: the chain has no provider"),
        (&annotated(r#"{"username":"alice"}"#), 400, "bad_request", r#"must be "user""#),
        (&annotated(r#"{"user":"bob"}"#), 400, "conflicting_identity", "two users"),
        (r#"{"user":"alice","token":"a.b.c"}"#, 422, "invalid_token", "oidc"),
    ] {
        call(&daemon, "POST /v1/resolve", "", body).await.assert_problem(status, code, words);
    }
}

#[tokio::test]
async fn an_outage_is_a_503_or_a_marked_answer_and_the_daemon_stays_ready() {
    let directory = Directory::start().await;
    let site = directory.site("[cache]\nttl = '1s'");
    let (strict, lenient) =
        (site.serve().await, site.serve_with(&[("GROUPD__PROVIDERS__CORP__ON_ERROR", "skip")]).await);
    strict.lookup("alice").await;
    directory.go_down();

    let failed = strict.lookup("bob").await;
    failed.assert_problem(503, "provider_unavailable", "provider corp");
    assert!(failed.headers.contains_key("retry-after"));
    let stale = eventually("the answer is stale", async || {
        Some(strict.lookup("alice").await).filter(|reply| reply.json["stale"] == true)
    });
    assert_eq!(stale.await.groups(), ALICE);
    let partial = lenient.lookup("bob").await;
    assert_eq!((partial.groups(), &partial.json["partial"]), (vec!["ops"], &true.into()));

    assert_eq!(strict.metric("groupd_answers_stale_total").await, Some(1.0));
    assert_eq!(lenient.metric("groupd_answers_partial_total").await, Some(1.0));
    assert_eq!(strict.metric(r#"groupd_provider_healthy{provider="corp"}"#).await, Some(0.0));
    for probe in ["/healthz", "/readyz"] {
        assert_eq!(strict.get(probe).await.status, 200);
    }
}

#[tokio::test]
async fn a_batch_keeps_its_order_and_a_bad_item_fails_alone() {
    let (_directory, daemon) = serve("").await;
    let requests = json!([{"user": "alice"}, {"user": ""}, "bob", {"user": "garbled"}, {"user": "bob", "chain": "nope"}, {"user": "bob"}]);
    let reply = daemon.post("/v1/resolve/batch", &json!({ "requests": requests })).await;
    let brief = |result: &Value| result.get("user").unwrap_or(&result["error"]["code"]).clone();
    let results: Vec<Value> = reply.json["results"].as_array().unwrap().iter().map(brief).collect();
    assert_eq!(results, ["alice", "bad_request", "bad_request", "unusable_answer", "unknown_chain", "bob"]);

    assert_eq!(daemon.post("/v1/resolve/batch", &json!({"requests": []})).await.text, r#"{"results":[]}"#);
    daemon.post("/v1/resolve/batch", &json!({})).await.assert_problem(400, "bad_request", "requests");
}

#[tokio::test]
async fn invalidation_makes_the_next_lookup_ask_the_directory() {
    let (_directory, daemon) = serve("").await;
    let cache_state = async |user: &str| {
        daemon.get(&format!("/v1/users/{user}/groups?explain=true")).await.json["trace"]["providers"][1]["cache"].take()
    };
    assert_eq!([cache_state("alice").await, cache_state("bob").await], ["miss", "miss"]);
    let cache = daemon.get("/v1/status").await.json["cache"].take();
    assert_eq!([&cache["entries"], &cache["negative_entries"]], [2, 1]);

    assert_eq!(daemon.delete("/v1/cache/users/alice").await.text, r#"{"removed":1}"#);
    assert_eq!([cache_state("alice").await, cache_state("bob").await], ["miss", "hit"]);
    assert_eq!(daemon.delete("/v1/cache").await.text, r#"{"removed":2}"#);
    assert_eq!([cache_state("alice").await, cache_state("bob").await], ["miss", "miss"]);
}
