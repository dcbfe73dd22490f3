//! `cache.peers`: a starting replica takes the answers that the running ones hold, and an invalidation reaches all.
//!
//! They travel in the snapshot's format. Each line of it is whole or is refused, so what came before a reply broke
//! off is used. The times in it are by a clock that starts with the request, since two nodes' clocks may differ.

use std::{
    io::{self, Write},
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, anyhow, ensure};
use futures_util::future::join_all;
use groupd_core::UserName;
use groupd_server::RELAYED;
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::de::IgnoredAny;
use tokio::time::{timeout, timeout_at};

use super::snapshot_format::{self, Counts, MAX_LINE, Restorer};
use crate::{
    client::{ServerArgs, send},
    config::Configured,
};

/// The longest that peers delay a start.
const PATIENCE: Duration = Duration::from_secs(5);

/// Far enough from zero for an answer of any age.
fn clock_from_now() -> impl Fn() -> SystemTime + Copy {
    let started = Instant::now();
    move || UNIX_EPOCH + Duration::from_secs(1 << 32) + started.elapsed()
}

/// Writes the cache for a peer.
pub(super) fn give(out: &mut dyn Write, providers: &[Configured]) -> io::Result<()> {
    snapshot_format::write(out, providers, clock_from_now())
}

/// Fills the cache from every peer at once. Nothing is stored after it has returned, and no failure stops the start.
pub(super) async fn take(peers: &ServerArgs, providers: &[Configured]) {
    let deadline = tokio::time::Instant::now() + PATIENCE;
    let found = async { peers.named_daemons()?.requests(Method::GET, &["v1", "cache", "answers"]).await };
    let requests = match timeout_at(deadline, found)
        .await
        .context("the name does not resolve in time")
        .flatten()
    {
        Ok(requests) => requests,
        Err(error) => {
            return tracing::warn!(error = format!("{error:#}"), "no peer was asked; check `cache.peers`");
        }
    };
    let ask = async |(peer, request): (String, RequestBuilder)| {
        let mut restorer = Restorer::new(providers, clock_from_now());
        let outcome = timeout_at(deadline, receive(request, &mut restorer)).await;
        let Counts { restored, dropped } = restorer.finish();
        match outcome.map_err(|_| anyhow!("it did not finish within {PATIENCE:?}")).flatten() {
            Ok(true) => tracing::info!(peer, restored, dropped, "cache filled from a peer"),
            Ok(false) => tracing::debug!(peer, "the peer is starting too"),
            Err(error) => {
                let error = error.root_cause().to_string();
                tracing::warn!(peer, restored, error, "a peer did not give all its answers");
            }
        }
    };
    join_all(requests.into_iter().map(ask)).await;
}

/// Whether the peer had answers to give. This replica is among its own peers, and has none.
async fn receive(
    request: RequestBuilder,
    restorer: &mut Restorer<'_, impl Fn() -> SystemTime>,
) -> anyhow::Result<bool> {
    let mut reply = request.send().await?;
    match reply.status() {
        StatusCode::OK => {}
        StatusCode::CONFLICT => return Ok(false),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            anyhow::bail!(
                "it refused the first token of `server.admin_token_file`; give all replicas the same"
            )
        }
        status => anyhow::bail!("it answered {status}"),
    }
    let mut line = Vec::new();
    while let Some(chunk) = reply.chunk().await? {
        for part in chunk.split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(part);
            ensure!(line.len() as u64 <= MAX_LINE, "its reply is no snapshot");
            if part.ends_with(b"\n") {
                restorer.read(&line)?;
                line.clear();
            }
        }
        // A fast peer must not keep the deadline from being seen.
        tokio::task::yield_now().await;
    }
    ensure!(restorer.is_complete(), "its reply was cut short");
    Ok(true)
}

/// Has every peer forget `user`, or everyone. Gives how many did, or the first that did not.
pub(super) async fn invalidate(peers: &ServerArgs, user: Option<&UserName>) -> Result<usize, String> {
    let route: Vec<&str> =
        ["v1", "cache"].into_iter().chain(user.into_iter().flat_map(|user| ["users", user])).collect();
    // One that is starting first takes its own peers' answers.
    let tell = async |(peer, request): (String, RequestBuilder)| {
        let reply = send(request.header(RELAYED, "true").timeout(PATIENCE * 2)).await;
        reply.and_then(|reply| reply.document::<IgnoredAny>()).context(peer)
    };
    let told = async {
        let daemons = peers.named_daemons()?;
        let requests = timeout(PATIENCE, daemons.requests(Method::DELETE, &route)).await;
        let replies =
            join_all(requests.context("the name does not resolve in time")??.into_iter().map(tell)).await;
        anyhow::Ok(replies.into_iter().collect::<anyhow::Result<Vec<_>>>()?.len())
    };
    told.await.map_err(|error| format!("{error:#}"))
}
