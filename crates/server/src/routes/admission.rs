//! The webhook's two endpoints.

use std::time::Duration;

use axum::{
    extract::{Request, State},
    response::Response,
};
use groupd_admission::Endpoint;
use tokio::time::Instant;

use super::{App, split};
use crate::{Host, body, problem::Problem, server::Shared};

/// What Kubernetes gives a webhook by default, and at most.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) async fn mutate(State(shared): App, request: Request) -> Result<Response, Problem> {
    review(&shared, (Endpoint::Mutate, "mutate"), request).await
}

pub(super) async fn validate(State(shared): App, request: Request) -> Result<Response, Problem> {
    review(&shared, (Endpoint::Validate, "validate"), request).await
}

/// How long a decision may take. The API server sends its time-out rounded up to a second, and has spent some
/// of it on connecting.
fn budget(query: Option<&str>) -> Duration {
    let sent =
        query.into_iter().flat_map(|query| query.split('&')).find_map(|pair| pair.strip_prefix("timeout="));
    let timeout = sent
        .and_then(|sent| humantime::parse_duration(sent).ok())
        .unwrap_or(DEFAULT_TIMEOUT)
        .min(MAX_TIMEOUT);
    timeout - (timeout / 2).min(Duration::from_millis(1200))
}

async fn review(
    shared: &Shared,
    (endpoint, name): (Endpoint, &'static str),
    request: Request,
) -> Result<Response, Problem> {
    let (caller, parts, body) = split(request);
    let deadline = Instant::now() + budget(parts.uri.query());
    let live = shared.live.load();
    let webhook = live.webhook.as_ref().ok_or_else(|| Problem::internal("[admission] is not configured"))?;
    caller.check_certificate(Some(&webhook.tls))?;
    let body = shared.reviews.read(body, live.api.settings.read_timeout).await?;
    let reviewed = webhook.policy.review(endpoint, &body, &live.resolver, deadline).await;
    let reviewed = reviewed.map_err(|malformed| Problem::bad_request(malformed.to_string()))?;
    if !reviewed.dry_run {
        shared.counts.decision(name, reviewed.decision, reviewed.rule);
        shared.counts.answer(reviewed.stale, reviewed.partial);
    }
    drop(body);
    // The other reviews that are ready get their turn first, so that one write takes all their audit lines.
    let _flush = FlushOnDrop(&*shared.host);
    tokio::task::yield_now().await;
    Ok(body::json(reviewed.body))
}

/// Has the audit line written before the reply, and also if the caller hangs up meanwhile.
struct FlushOnDrop<'a>(&'a dyn Host);

impl Drop for FlushOnDrop<'_> {
    fn drop(&mut self) {
        self.0.flush_log();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_budget_ends_before_the_api_servers_time_out() {
        let queries =
            [Some("timeout=1s"), Some("a=b&timeout=5s"), None, Some("timeout=soon"), Some("timeout=99y")];
        assert_eq!(queries.map(|query| budget(query).as_millis()), [500, 3800, 8800, 8800, 28_800]);
    }
}
