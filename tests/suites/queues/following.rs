//! Following the configuration, whatever its source does. A stand-in plays the scheduler, which the `yunikorn` suite
//! runs for real.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    http::{StatusCode, Uri},
};
use groupd_tests::{Daemon, eventually, webhook::ADMISSION};
use serde_json::json;
use tokio::{net::TcpListener, task::JoinHandle};

use crate::{
    BY_FILE, FILES,
    admission::{Hook, pod},
    example, expect, site,
};

/// The status and body for a path; `None` never answers.
type Script = fn(&str) -> Option<(u16, String)>;

pub struct StandIn {
    pub url: String,
    script: Arc<Mutex<Script>>,
    task: JoinHandle<()>,
}

impl StandIn {
    pub async fn start(script: Script) -> Self {
        let (script, listener) =
            (Arc::new(Mutex::new(script)), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let (url, own) = (format!("http://{}", listener.local_addr().unwrap()), script.clone());
        let answer = move |uri: Uri| {
            let reply = own.lock().unwrap()(uri.path());
            async move {
                let Some((status, body)) = reply else { return std::future::pending().await };
                (StatusCode::from_u16(status).unwrap(), [("connection", "close")], body)
            }
        };
        let task =
            tokio::spawn(async { axum::serve(listener, Router::new().fallback(answer)).await.unwrap() });
        Self { url, script, task }
    }

    pub fn play(&self, script: Script) {
        *self.script.lock().unwrap() = script;
    }

    fn table(&self) -> String {
        format!("[yunikorn]\nurl = '{}'\ninterval = '100ms'\ntimeout = '2s'\n", self.url)
    }
}

fn healthy(path: &str) -> Option<(u16, String)> {
    let tree = |used| json!({ "queuePath": "root", "children": [{ "queuePath": "root.data-eng", "resourceUsage": { "vcore": used } }] });
    Some(match path.trim_start_matches("/ws/v1/").trim_start_matches("partition/default/") {
        "config" => (200, example()),
        "usage/group/data-eng" => {
            (200, json!({ "groupName": "data-eng", "queues": tree(32_000) }).to_string())
        }
        _ => (404, json!({ "status_code": 404 }).to_string()),
    })
}

async fn until_problem(daemon: &Daemon, words: Option<&str>) {
    eventually(&format!("the problem is {words:?}"), async || {
        let status = daemon.get("/v1/status").await.json;
        let problem = status["yunikorn"]["problem"].as_str();
        problem.zip(words).map_or(problem == words, |(problem, words)| problem.contains(words)).then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_scheduler_that_is_down_frozen_or_sends_nonsense_changes_no_lookup_and_no_admission() {
    let scheduler = StandIn::start(healthy).await;
    let site = site(&format!("{FILES}{}{ADMISSION}", scheduler.table()));
    let hook = Hook::start(&site).await;
    let daemon = &hook.daemon;
    until_problem(daemon, None).await;
    assert_eq!(daemon.metric("groupd_yunikorn_healthy").await, Some(1.0));
    expect(
        &site,
        "queues alice",
        0,
        &["vcore 32 of 32 (full)", "memory 0 of 128Gi", "new pods that ask for vcore stay Pending"],
    );
    let observe = async || (daemon.lookup("alice").await.text, hook.admit(&pod("bob", "root.ml")).await);
    let before = observe().await;
    assert!(before.1["warnings"].is_array());

    let faults: [(Option<Script>, &str); 7] = [
        (Some(|_| Some((200, "<html>Sign in</html>".into()))), "cannot be used"),
        (Some(|_| Some((200, String::new()))), "no `partitions`"),
        (Some(|_| Some((503, example()))), "answered 503"),
        (Some(|_| Some((200, example().replace("\" ml\"", "a b c")))), "more than one space"),
        (Some(|_| Some((200, " ".repeat(17 << 20)))), "past the limit"),
        (Some(|_| None), "did not answer within 2s"),
        (None, "cannot reach"),
    ];
    for (script, words) in faults {
        script.map_or_else(|| scheduler.task.abort(), |script| scheduler.play(script));
        until_problem(daemon, Some(words)).await;
        assert_eq!(observe().await, before, "{words}");
        let prediction = daemon.get("/v1/users/alice/queues").await;
        assert!(
            prediction.json["lands_in"] == "root.data-eng" && prediction.text.contains("last good"),
            "{prediction:?}"
        );
    }
    assert_eq!(daemon.metric("groupd_yunikorn_healthy").await, Some(0.0));
    assert_eq!(daemon.metric("groupd_yunikorn_queues").await, Some(4.0));
    expect(&site, &format!("status --server {}", daemon.url), 0, &["4 queues", "cannot reach"]);
    expect(&site, "doctor", 1, &["cannot reach", "check `yunikorn.url`"]);
    expect(&site, "lint", 2, &["cannot reach"]);
    expect(&site, "queues alice", 1, &["cannot reach"]);
    expect(&site, "resolve alice --explain", 0, &["cannot predict: cannot reach"]);

    site.write("groupd.toml", format!("{FILES}[cache]\nttl = '1m'\n{}{ADMISSION}", scheduler.table()));
    eventually("it reloads", async || daemon.events("configuration reloaded").pop()).await;
    assert_eq!(observe().await, before, "a reload keeps the last good queues");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_daemon_starts_without_its_scheduler_and_never_takes_nonsense_for_no_use() {
    let scheduler = StandIn::start(|_| None).await;
    let hook = Hook::start(&site(&format!("{FILES}{}{ADMISSION}", scheduler.table()))).await;
    let predict = async || hook.daemon.get("/v1/users/alice/queues").await;
    assert_eq!(hook.warnings(&pod("bob", "root.ml")).await, "");
    predict().await.assert_problem(503, "queues_unavailable", &scheduler.url);

    let scripts: [Script; 2] = [
        |path| healthy(path).filter(|_| path.ends_with("config")).or(Some((404, "no such page".into()))),
        |path| healthy(path).filter(|_| path.ends_with("config")).or(Some((200, "{}".into()))),
    ];
    for script in scripts {
        scheduler.play(script);
        until_problem(&hook.daemon, None).await;
        let reply = predict().await;
        assert!(
            reply.json["limits"][0]["used"].is_null()
                && reply.text.contains("use of the limits is not known"),
            "{reply:?}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_use_of_a_limit_is_read_as_yunikorn_1_6_writes_it() {
    let scheduler = StandIn::start(|path| {
        let wrapped = |body: String| body.replace(r#"{"vcore":32000}"#, r#"{"Resources":{"vcore":31000}}"#);
        healthy(path).map(|(status, body)| (status, wrapped(body)))
    })
    .await;
    expect(&site(&format!("{FILES}{}", scheduler.table())), "queues alice", 0, &["vcore 31 of 32"]);
}

#[tokio::test]
async fn a_file_is_followed_and_a_broken_one_leaves_the_last_good_queues() {
    let daemon = site(&format!("{FILES}{BY_FILE}")).serve().await;
    let lands_in = async || daemon.get("/v1/users/bob/queues").await.json["lands_in"].take();
    daemon.site.write("queues.yaml", example().replace("\"*\"\n", "*\n"));
    until_problem(&daemon, Some("line 24")).await;
    assert_eq!(lands_in().await, "root.shared");
    daemon.site.write("queues.yaml", example().replace("shared", "common"));
    until_problem(&daemon, None).await;
    assert_eq!(lands_in().await, "root.common");
}
