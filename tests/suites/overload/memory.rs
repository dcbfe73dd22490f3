//! Replies and reviews that are many times the size of what asks for them.

use std::time::Duration;

use futures_util::future::join_all;
use groupd_tests::{
    Reply,
    capped::{chart_limits, limit_mib},
    crowd::{self, Bulk},
    free_port, usage,
};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::rig::*;

/// Asserts that the daemon has stayed within these terms of its bound, in MiB, beside the base.
fn assert_within(rig: &Rig, terms: f64) {
    let peak = usage::peak_mib(rig.daemon.pid());
    eprintln!("peak: {peak:.0} MiB");
    assert!(peak <= 64.0 + terms, "the peak was {peak:.0} MiB");
}

#[tokio::test]
async fn the_charts_limit_covers_its_defaults_with_two_directories_and_a_thousand_patterns() {
    let rules: String =
        (0..1000).map(|number| format!("{{ match = 't{number}-(.+)', to = '$1' }},")).collect();
    let rig = Rig::start(&format!(
        "{}[cache]\n{}[providers.second]\ntype = 'http'\nurl = 'http://127.0.0.1:{}/{{user}}'\ngroups_pointer = ''\n\
         groups.rename = [{rules}]\n[server.tls]\ncert_file = 'tls.crt'\nkey_file = 'tls.key'",
        chart_limits("server"),
        chart_limits("cache"),
        free_port(),
    ))
    .await;
    let bound = rig.daemon.bound_mib().await;
    assert!(bound <= limit_mib(), "the bound is {bound} MiB");
}

#[tokio::test]
async fn the_bound_is_the_sum_of_the_manual() {
    let rig =
        Rig::start("max_connections = 1024\nmax_memory = '10MiB'\n[cache]\nmax_memory = '100MiB'").await;
    let directory = 16.0 + 16.0 * 8.0;
    let sum = 64.0 + 100.0 + 10.0 + 272.0 + (384.0 + 228.0) + directory;
    let built_in_patterns = rig.daemon.bound_mib().await - sum;
    assert!(built_in_patterns > 0.0 && built_in_patterns <= 2.0 / 16.0, "{built_in_patterns} MiB");
    assert_eq!(rig.daemon.events("ready")[0]["memory_bound"], "1.2 GiB");
    let shown = rig.daemon.site.run(&["status", "--server", &rig.daemon.url]).ok();
    assert!(shown.contains("MiB of at most 1.2 GiB"), "{shown}");
}

#[tokio::test]
async fn patterns_and_their_reloads_stay_within_their_term() {
    let rig = Rig::start("").await;
    let (daemon, before) = (&rig.daemon, rig.daemon.bound_mib().await);
    let plain = std::fs::read_to_string(daemon.site.path("groupd.toml")).unwrap();
    for round in 0..2 {
        let rule = |number| format!(r"{{ match = 'team{round}-{number}-([\w-]+)', to = '$1' }},");
        let rules: String = (0..1500).map(rule).collect();
        let chain = format!("[chains.round{round}]\nproviders = ['corp']\ngroups.rename = [{rules}]\n");
        daemon.site.write("groupd.toml", format!("{plain}\n{chain}"));
        let path = format!("/v1/users/alice/groups?chain=round{round}");
        until("it has reloaded", async || daemon.get(&path).await.status == 200).await;
    }
    assert_within(&rig, daemon.bound_mib().await - before);
}

#[tokio::test]
async fn a_batch_whose_reply_is_huge_is_streamed() {
    let rig = Rig::start("").await;
    let (body, groups) = (crowd::batch_of(["in10000"; 1000]), json!(crowd::groups(10_000)));
    for (query, traced) in [("chain=crowd", 0), ("chain=crowd&explain=true", 10_000)] {
        let text = crowd::read_some(crowd::batch(&rig.daemon, query, &body), 8 * MIB).await;
        let results = text.strip_prefix(br#"{"results":["#).unwrap();
        let first: Value = serde_json::Deserializer::from_slice(results).into_iter().next().unwrap().unwrap();
        assert!(first["groups"] == groups, "{:.500}", first.to_string());
        assert!(text.len() >= 8 * MIB, "it ends with {}", text[text.len() - 500..].escape_ascii());
        assert_eq!(first["trace"]["providers"][0]["groups"].as_array().map_or(0, Vec::len), traced);
    }
    until("both are dropped with their callers", async || rig.batches_ended().await == 2.0).await;
    assert_within(&rig, 48.0);
}

#[tokio::test]
async fn the_later_traces_of_a_batch_leave_room_for_the_one_that_is_due() {
    let rig = Rig::start("max_memory = '16MiB'").await;
    // `explain` is asked for in the query, and then by each item.
    for (query, explain) in [("explain=true", None), ("", Some(true))] {
        rig.hold();
        let mut items = vec![json!({ "user": "in10000", "chain": "crowd", "explain": explain }); 16];
        items[0] = json!({ "user": format!("slow-large-{}", query.len()), "explain": explain });
        let batch = crowd::batch(&rig.daemon, query, &json!({ "requests": items }).to_string());
        let (reply, ()) = tokio::join!(Reply::of(batch), async {
            // The later items have time to be done first.
            sleep(Duration::from_secs(2)).await;
            rig.release();
        });
        let results = reply.json["results"].as_array().unwrap();
        let groups = json!(crowd::groups(10_000));
        assert_eq!(results.len(), 16);
        for result in results {
            assert!(result["groups"] == groups && result["trace"].is_object(), "{}", result["error"]);
        }
    }
}

#[tokio::test]
async fn clients_that_never_read_hold_little_and_give_it_back() {
    let rig = Rig::start("").await;
    let body = crowd::batch_of(["in200"; 1000]);
    let unread = (0..100).map(|_| crowd::unread(&rig.daemon, "POST /v1/resolve/batch?chain=crowd", &body));
    let clients = join_all(unread).await;
    for client in &clients {
        client.readable().await.unwrap();
    }
    rig.assert_up().await;
    let whole = Reply::of(crowd::batch(&rig.daemon, "chain=crowd", &body)).await;
    let (results, groups) = (whole.json["results"].as_array().unwrap(), json!(crowd::groups(200)));
    assert!(results.len() == 1000 && results.iter().all(|result| result["groups"] == groups));
    assert_within(&rig, 48.0 + 8.0);
    assert!(rig.held_bytes().await > 100 * body.len());
    drop(clients);
    until("the memory is back", async || rig.held_bytes().await == 0).await;
}

#[tokio::test]
async fn past_max_memory_large_requests_are_refused_by_name_and_small_ones_go_on() {
    let rig = Rig::start("max_memory = '1MiB'").await;
    let (daemon, body) = (&rig.daemon, crowd::batch_of(["in10000"; 1000]));
    let mut clients = Vec::new();
    until("a large reply does not fit", async || {
        clients.push(crowd::unread(daemon, "POST /v1/resolve/batch?chain=crowd", &body).await);
        daemon.get("/v1/users/in10000/groups?chain=crowd").await.status != 200
    })
    .await;
    let upload = json!({ "user": "a", "annotations": { "a": "x".repeat(MIB - 100) } });
    daemon.post("/v1/resolve", &upload).await.assert_problem(503, "overloaded", "`server.max_memory`");
    assert_eq!(daemon.post("/v1/resolve", &json!({ "user": "a" })).await.groups(), ["of-a"]);
    assert_eq!(daemon.get("/metrics").await.status, 200);
    rig.assert_up().await;
    drop(clients);
    until("it fits again", async || daemon.get("/v1/users/in10000/groups?chain=crowd").await.status == 200)
        .await;
}

/// Sends 16 such updates at once, beside pods. Gives the replies of those that were not refused for want of room.
async fn update_many(bytes: usize, bulk: Bulk) -> Vec<Value> {
    let (rig, body) = (Rig::start("").await, crowd::deployment_update(bytes, bulk));
    let updates = join_all((0..16).map(|_| Reply::of(crowd::review(&rig.daemon, "30s", body.clone()))));
    let (replies, _) = tokio::join!(updates, join_all((0..8).map(|_| rig.assert_up())));
    let (decided, refused): (Vec<_>, Vec<_>) = replies.into_iter().partition(|reply| reply.status == 200);
    refused.iter().for_each(|reply| reply.assert_problem(503, "overloaded", "large reviews"));
    assert_within(&rig, 128.0);
    assert!(!decided.is_empty());
    decided.into_iter().map(|mut reply| reply.json["response"].take()).collect()
}

#[tokio::test]
async fn ordinary_large_deployments_are_stamped_whatever_the_number_of_cores() {
    let responses = update_many(MIB, Bulk::Variables(4)).await;
    assert!(responses.len() == 16 && responses.iter().all(|response| response["patch"].is_string()));
}

#[tokio::test]
async fn the_largest_deployments_are_stamped_or_refused_by_name() {
    for response in update_many(8 * MIB, Bulk::Variables(64)).await {
        assert!(response["patch"].is_string(), "{response}");
    }
}

#[tokio::test]
async fn a_deployment_that_would_take_too_much_to_parse_is_denied_by_name() {
    for response in update_many(8 * MIB, Bulk::Arguments).await {
        let message = response["status"]["message"].as_str().unwrap_or_default();
        assert!(response["allowed"] == false && message.contains("the limit is 84 MiB"), "{response}");
    }
}
