//! More connections than there are slots or descriptors.

use std::{
    convert::Infallible,
    pin::Pin,
    sync::atomic::Ordering::Relaxed,
    task::{Context, Poll},
    time::Duration,
};

use futures_util::future::join_all;
use groupd_tests::{
    Reply,
    capped::chart_limits,
    crowd,
    webhook::{pod_review, stamp},
};
use hyper::body::{Body, Bytes, Frame, SizeHint};
use reqwest::RequestBuilder;
use serde_json::json;
use tokio::{task::JoinSet, time::sleep};

use crate::rig::*;

const SHORT: &str =
    "the limit on open files is too low for server.max_connections; raise the one or lower the other";

#[tokio::test]
async fn with_few_descriptors_the_api_leaves_those_of_the_webhook_and_the_directory() {
    let rig = Rig::with_open_files("", Some(1024)).await;
    let mut idle = Vec::new();
    crowd::raise_open_files();
    for _ in 0..1100 {
        idle.push(crowd::unread(&rig.daemon, "GET /healthz", "").await);
    }
    rig.assert_up().await;
    assert_eq!(rig.daemon.lookup("alice").await.groups(), ["of-alice"]);
    let warning = &rig.daemon.events(SHORT)[0];
    assert!(warning["limit"] == 1024 && warning["needed"] == 6144, "{warning}");
}

#[tokio::test]
async fn silent_connections_make_room_for_pods_probes_and_lookups() {
    let rig = Rig::start("").await;
    for (listener, url) in
        [("api", &rig.daemon.url), ("admission", rig.daemon.admission_url.as_ref().unwrap())]
    {
        let _silent = crowd::silent(url, 6000).await;
        rig.assert_up().await;
        until("a lookup is served", async || rig.daemon.lookup("alice").await.status == 200).await;
        let shed = format!("groupd_connections_shed_total{{listener=\"{listener}\"}}");
        until("the excess is shed", async || rig.daemon.metric(&shed).await.unwrap() >= 6000.0 - 2048.0)
            .await;
    }
}

#[tokio::test]
async fn under_the_charts_cap_a_pod_gets_past_thousands_of_silent_connections() {
    let rig = Rig::start(&chart_limits("server")).await;
    let _silent = crowd::silent(rig.daemon.admission_url.as_ref().unwrap(), 4000).await;
    rig.assert_up().await;
}

#[tokio::test]
async fn callers_past_the_cap_wait_for_those_at_work_and_none_is_cut_off() {
    let rig = Rig::start("max_connections = 4").await;
    let users: Vec<String> = (0..12).map(|number| format!("slow{number}")).collect();
    let (replies, ()) = tokio::join!(join_all(users.iter().map(|user| rig.daemon.lookup(user))), async {
        until("four are at work", async || rig.slow_calls.load(Relaxed) >= 4).await;
        sleep(Duration::from_secs(2)).await;
        assert_eq!(rig.slow_calls.load(Relaxed), 4);
        rig.release();
    });
    for (user, reply) in users.iter().zip(replies) {
        assert_eq!(reply.groups(), [format!("of-{user}")]);
    }
}

#[tokio::test]
async fn pods_that_wait_for_a_slow_directory_make_room_for_a_cached_one() {
    for has_stale_answers in [false, true] {
        let rig = Rig::start("max_connections = 4\n[cache]\nttl = '1s'").await;
        let users = ["slow0", "slow1", "slow2", "slow3"];
        if has_stale_answers {
            rig.release();
            for user in users {
                rig.daemon.lookup(user).await.groups();
            }
            rig.hold();
            sleep(Duration::from_secs(1)).await;
        }
        let review = |user, timeout| crowd::review(&rig.daemon, timeout, pod_review(user, 5).to_string());
        let calls = rig.slow_calls.load(Relaxed);
        let waiting = join_all(users.map(|user| Reply::of(review(user, "30s"))));
        let (waited, ()) = tokio::join!(waiting, async {
            until("four are at work", async || rig.slow_calls.load(Relaxed) >= calls + 4).await;
            // As the API server would, it gives up long before their time is over.
            let reply = Reply::of(review("alice", "15s").timeout(Duration::from_secs(15))).await;
            assert_eq!(stamp(&reply.json).unwrap()["groups"], json!(["of-alice"]));
            rig.release();
        });
        let denied = waited.iter().filter(|reply| reply.json["response"]["allowed"] == false).count();
        assert_eq!(denied == 0, has_stale_answers, "{waited:?}");
        let series = r#"groupd_admission_decisions_total{endpoint="mutate",decision="denied",rule="chain_unavailable"}"#;
        assert_eq!(rig.daemon.metric(series).await.unwrap_or_default(), denied as f64);
    }
}

#[tokio::test]
async fn a_reply_that_is_not_read_ends_at_the_idle_timeout() {
    let rig = Rig::start("idle_timeout = '1s'").await;
    let body = crowd::batch_of(["in10000"; 1000]);
    let _unread = crowd::unread(&rig.daemon, "POST /v1/resolve/batch?chain=crowd", &body).await;
    until("the batch is dropped", async || rig.batches_ended().await == 1.0).await;
    assert_eq!(rig.held_bytes().await, 0);
}

/// A body of which only the start ever comes.
struct Stalled {
    start: Option<Bytes>,
    length: usize,
}

impl Body for Stalled {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        self.start.take().map_or(Poll::Pending, |start| Poll::Ready(Some(Ok(Frame::data(start)))))
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.length as u64)
    }
}

fn stalled_review(rig: &Rig, sent: usize, length: usize) -> RequestBuilder {
    let body = Stalled { start: Some(vec![b' '; sent].into()), length };
    crowd::review(&rig.daemon, "30s", String::new()).body(reqwest::Body::wrap(body))
}

#[tokio::test]
async fn reviews_whose_bodies_stall_make_room_for_pods_and_probes() {
    let rig = Rig::start("max_connections = 4").await;
    let _stalled: JoinSet<_> = (0..12).map(|_| stalled_review(&rig, 1, 100).send()).collect();
    let shed = r#"groupd_connections_shed_total{listener="admission"}"#;
    until("a stalled review is closed", async || rig.daemon.metric(shed).await.unwrap() > 0.0).await;
    rig.assert_up().await;
}

#[tokio::test]
async fn a_large_patch_that_is_audited_is_also_sent_while_large_reviews_fill_their_memory() {
    let rig = Rig::start("").await;
    let (mut stalled, mut held) = (JoinSet::new(), 0);
    for length in [8 * MIB; 3].into_iter().chain([MIB / 2; 16]) {
        stalled.spawn(stalled_review(&rig, MIB / 3, length).send());
        held += length;
        until("it holds its memory", async || rig.held_bytes().await == held).await;
    }
    let reply = Reply::of(crowd::review(&rig.daemon, "30s", pod_review("wide", 0).to_string())).await;
    assert_eq!(stamp(&reply.json).expect(&reply.text)["groups"], json!(crowd::groups(2000)));
    until("it is logged", async || !rig.daemon.events("admission decision").is_empty()).await;
    assert_eq!(rig.daemon.events("admission decision")[0]["decision"], "patched");
}
