//! The webhook's endpoints.

use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use axum::{body::Bytes, extract::State, http::StatusCode, response::Response};
use groupd_admission::{Endpoint, PARSING_BYTES, Reviewed, parsing_bytes};
use tokio::{runtime::Handle, task::spawn_blocking, time::Instant};

use super::call::{App, Call};
use crate::{
    Live,
    body::{self, Received},
    memory::{KIB, MIB, PARSING, SMALL_REVIEW},
    problem::Problem,
    reply,
    shared::Shared,
};

/// What Kubernetes gives a webhook by default, and at most.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_TIMEOUT: Duration = Duration::from_secs(30);
/// What a hurried review has left. It is enough for a stale answer, or for a denial that is logged and counted.
const LAST_CHANCE: Duration = Duration::from_millis(250);
/// Each takes a thread.
const LARGE_REVIEWS_AT_ONCE: usize = 8;

pub(super) const NO_SUCH_HOOK: &str = "this listener serves /admission/mutate, /admission/verify and /admission/validate; \
                                       with `secret_path_file`, the first only with that secret after it";

pub(super) async fn mutate(State(shared): App, call: Call) -> Result<Response, Problem> {
    let secret = call.parts.uri.path().strip_prefix("/admission/mutate/");
    if !shared.live.load().webhook.as_ref().is_some_and(|webhook| webhook.policy.mutates_at(secret)) {
        return Err(Problem::new(StatusCode::NOT_FOUND, "not_found", NO_SUCH_HOOK));
    }
    review(&shared, Endpoint::Mutate, call).await
}

pub(super) async fn verify(State(shared): App, call: Call) -> Result<Response, Problem> {
    review(&shared, Endpoint::Verify, call).await
}

pub(super) async fn validate(State(shared): App, call: Call) -> Result<Response, Problem> {
    review(&shared, Endpoint::Validate, call).await
}

/// How long a decision may take. The API server sends its time-out rounded up to a second, and has spent some
/// of it on connecting.
fn time_to_decide(query: Option<&str>) -> Duration {
    let sent =
        query.into_iter().flat_map(|query| query.split('&')).find_map(|pair| pair.strip_prefix("timeout="));
    let timeout = sent
        .and_then(|sent| humantime::parse_duration(sent).ok())
        .unwrap_or(DEFAULT_TIMEOUT)
        .min(MAX_TIMEOUT);
    timeout - (timeout / 2).min(Duration::from_millis(1200))
}

async fn review(shared: &Arc<Shared>, endpoint: Endpoint, call: Call) -> Result<Response, Problem> {
    let Call { caller, parts, body, slot } = call;
    let time = time_to_decide(parts.uri.query());
    let deadline = Instant::now() + time;
    let live = shared.live.load();
    caller.check_certificate(live.webhook.as_ref().map(|webhook| &webhook.tls))?;
    let Received { bytes, charge } =
        body::read_review(body, &slot, &live, &shared.memory.reviews, time / 4).await?;
    let reviewed = if is_small(&bytes) {
        // Pods that wait for a slow directory must not keep out those whose answers are cached.
        tokio::select! {
            biased;
            reviewed = decide(&live, endpoint, &bytes, deadline) => reviewed?,
            () = slot.hurried() => {
                Box::pin(decide(&live, endpoint, &bytes, deadline.min(Instant::now() + LAST_CHANCE))).await?
            }
        }
    } else {
        decide_apart(shared, Arc::clone(&live), endpoint, bytes, deadline).await?
    };
    // The decision is logged, so nothing from here on may refuse its reply.
    if !reviewed.dry_run {
        shared.counts.decision(endpoint.as_str(), reviewed.decision, reviewed.rule);
        shared.counts.answer(reviewed.stale, reviewed.partial);
    }
    if reviewed.is_logged {
        flush_soon(shared);
        shared.host.log_written().await;
    }
    let bytes = Bytes::from(reviewed.body);
    Ok(reply::json(if charge.is_some() { Bytes::from_owner(Received { bytes, charge }) } else { bytes }))
}

/// Whether a serving thread may decide it, in about a millisecond and a megabyte. Most pods are told by their length.
fn is_small(body: &[u8]) -> bool {
    body.len() <= 16 * KIB || (body.len() <= SMALL_REVIEW && parsing_bytes(body) <= MIB)
}

async fn decide(
    live: &Live,
    endpoint: Endpoint,
    body: &[u8],
    deadline: Instant,
) -> Result<Reviewed, Problem> {
    let policy = live.policy().ok_or_else(|| Problem::internal("[admission] is not configured"))?;
    let reviewed = policy.review(endpoint, body, &live.resolver, deadline).await;
    reviewed.map_err(|malformed| Problem::bad_request(malformed.to_string()))
}

/// Decides a large review on a thread of its own, once there is memory for parsing it.
async fn decide_apart(
    shared: &Arc<Shared>,
    live: Arc<Live>,
    endpoint: Endpoint,
    body: Bytes,
    deadline: Instant,
) -> Result<Reviewed, Problem> {
    let text = body.clone();
    let needed = spawn_blocking(move || parsing_bytes(&text)).await.map_err(Problem::internal)?;
    // The policy parses nothing that would take more.
    let needed = needed.clamp(PARSING / LARGE_REVIEWS_AT_ONCE, PARSING_BYTES);
    let (parsing, shared) = (shared.memory.parsing.wait_for(needed, deadline).await?, shared.clone());
    let decided = spawn_blocking(move || {
        let _held = parsing;
        Handle::current()
            .block_on(decide(&live, endpoint, &body, deadline))
            .inspect(|_| shared.host.flush_log())
    });
    decided.await.map_err(Problem::internal)?
}

/// Has the audit lines written once the other reviews that are ready have had their turn, so that one write takes all.
/// As a task, it does so even if the caller hangs up.
fn flush_soon(shared: &Arc<Shared>) {
    if !shared.flush_is_due.swap(true, SeqCst) {
        let shared = shared.clone();
        tokio::spawn(async move {
            tokio::task::yield_now().await;
            shared.flush_is_due.store(false, SeqCst);
            shared.host.flush_log();
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decision_ends_before_the_api_servers_time_out() {
        let queries =
            [Some("timeout=1s"), Some("a=b&timeout=5s"), None, Some("timeout=soon"), Some("timeout=99y")];
        assert_eq!(queries.map(|query| time_to_decide(query).as_millis()), [500, 3800, 8800, 8800, 28_800]);
    }
}
