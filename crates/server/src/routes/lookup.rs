//! The three ways to ask for a user's groups. All end in [`answer`].

use std::collections::BTreeMap;

use axum::{
    extract::{Query, Request as HttpRequest, State},
    http::{Uri, request::Parts},
    response::Response,
};
use futures_util::{StreamExt, stream};
use groupd_core::{GroupName, Groups, Priority, Request, UserName, trace::Trace};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use super::{App, split, user_in_path};
use crate::{
    Live,
    access::{Caller, Role},
    body,
    problem::Problem,
    server::Shared,
};

const MAX_BATCH: usize = 1000;
/// How many items of one batch are under way at once.
const BATCH_WINDOW: usize = 32;

/// The options of a lookup.
#[derive(Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Options {
    /// The chain to run; `default` if left out.
    chain: Option<String>,
    /// Adds a `trace`. For administrators.
    explain: Option<bool>,
}

impl Options {
    fn of(uri: &Uri) -> Result<Self, Problem> {
        if uri.query().is_none() {
            return Ok(Self::default());
        }
        Query::try_from_uri(uri)
            .map(|Query(options)| options)
            .map_err(|error| Problem::bad_request(error.body_text()))
    }
}

/// A question about one user. Parts that name a user must agree.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ResolveRequest {
    /// The username: at most 512 bytes, with no control characters or outer spaces.
    #[schema(value_type = Option<String>, example = "alice")]
    user: Option<UserName>,
    /// Groups that the caller asserts; read by an annotation provider.
    #[schema(value_type = Option<Vec<String>>)]
    groups: Option<Vec<GroupName>>,
    /// A pod's annotations.
    annotations: Option<BTreeMap<String, String>>,
    /// A pod's labels.
    labels: Option<BTreeMap<String, String>>,
    /// An OIDC token of at most 64 KiB.
    token: Option<String>,
    /// The chain to run; `default` if left out.
    chain: Option<String>,
    /// Adds a `trace`. For administrators.
    explain: Option<bool>,
}

impl ResolveRequest {
    /// The request and its options, for which those of the query string are the defaults.
    fn parse(text: &[u8], query: &Options) -> Result<(Request, Options), Problem> {
        let body: Self = body::from_json(text)?;
        let mut request = Request::default();
        request.user = body.user;
        request.groups = body.groups;
        request.annotations = body.annotations;
        request.labels = body.labels;
        request.token = body.token.map(Into::into);
        Ok((
            request,
            Options {
                chain: body.chain.or_else(|| query.chain.clone()),
                explain: body.explain.or(query.explain),
            },
        ))
    }
}

/// A user and their groups.
#[derive(Serialize, ToSchema)]
struct Answer {
    /// The user, after the chain's `user` rules.
    #[schema(value_type = String, example = "alice")]
    user: UserName,
    /// The groups; never empty.
    #[schema(value_type = Vec<String>, min_items = 1)]
    groups: Groups,
    /// Whether any provider knows the user.
    found: bool,
    /// Whether a provider failed and its last answer was used instead.
    stale: bool,
    /// Whether groups may be missing.
    partial: bool,
    /// How the answer came about, if `explain` was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Trace>)]
    trace: Option<Box<Trace>>,
}

async fn answer(
    (shared, live, role): (&Shared, &Live, Role),
    request: &Request,
    options: &Options,
    priority: Priority,
) -> Result<Answer, Problem> {
    let chain = live.resolver.chain(options.chain.as_deref())?;
    let (result, trace) = if options.explain == Some(true) {
        role.administer()?;
        let (result, trace) = Box::pin(chain.explain(request, priority)).await;
        (result, Some(trace))
    } else {
        (chain.resolve(request, priority).await, None)
    };
    match result {
        Ok(groupd_core::Answer { user, groups, found, stale, partial, .. }) => {
            shared.counts.answer(stale, partial);
            Ok(Answer { user, groups, found, stale, partial, trace: trace.map(Box::new) })
        }
        Err(error) => Err(Problem::from(error).with_trace(trace)),
    }
}

/// Look a user up by name
#[utoipa::path(get, path = "/v1/users/{user}/groups", tag = "lookup", security(("bearer" = []), ()),
    params(("user" = String, Path, description = "The username, percent-encoded"), Options),
    responses((status = 200, description = "The user's groups", body = Answer)))]
pub(super) async fn groups(shared: &Shared, caller: Caller, parts: &Parts) -> Result<Response, Problem> {
    let live = shared.live.load();
    let role = live.api.admit(caller, &parts.headers)?;
    let request = Request::for_user(user_in_path(parts)?);
    let answer = answer((shared, &live, role), &request, &Options::of(&parts.uri)?, Priority::Lookup).await?;
    Ok(body::json(body::to_json(&answer)))
}

/// Resolve a user, a token, or a pod's annotations and labels
#[utoipa::path(post, path = "/v1/resolve", tag = "lookup", security(("bearer" = []), ()), params(Options),
    request_body = ResolveRequest, responses((status = 200, description = "The user's groups", body = Answer)))]
pub(super) async fn resolve(State(shared): App, request: HttpRequest) -> Result<Response, Problem> {
    let (caller, parts, body) = split(request);
    let live = shared.live.load();
    let role = live.api.admit(caller, &parts.headers)?;
    let body = shared.requests.read(body, live.api.settings.read_timeout).await?;
    let (request, options) = ResolveRequest::parse(&body, &Options::of(&parts.uri)?)?;
    let answer = answer((&shared, &live, role), &request, &options, Priority::Lookup).await?;
    Ok(body::json(body::to_json(&answer)))
}

/// Up to 1,000 questions.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BatchRequest<'a> {
    /// Each is read and answered by itself.
    #[serde(borrow)]
    #[schema(value_type = Vec<ResolveRequest>, max_items = 1000)]
    requests: Vec<&'a RawValue>,
}

/// The results, in the order of the requests.
#[derive(Serialize, ToSchema)]
struct BatchResponse {
    results: Vec<BatchResult>,
}

/// An answer, or why this item has none.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum BatchResult {
    Answered(Answer),
    Failed { error: Problem },
}

/// Resolve up to 1,000 requests
#[utoipa::path(post, path = "/v1/resolve/batch", tag = "lookup", security(("bearer" = []), ()), params(Options),
    request_body = BatchRequest, responses((status = 200, description = "One result for each request", body = BatchResponse)))]
pub(super) async fn batch(State(shared): App, request: HttpRequest) -> Result<Response, Problem> {
    let (caller, parts, body) = split(request);
    let live = shared.live.load_full();
    let role = live.api.admit(caller, &parts.headers)?;
    let query = Options::of(&parts.uri)?;
    let body = shared.requests.read(body, live.api.settings.read_timeout).await?;
    let BatchRequest { requests } = body::from_json(&body)?;
    if requests.len() > MAX_BATCH {
        let count = requests.len();
        return Err(Problem::too_large(format!(
            "requests: there are {count}; the limit is {MAX_BATCH}, so split the batch"
        )));
    }
    let _turn = shared.batches.acquire().await;
    let (context, query, requests) = ((&*shared, &*live, role), &query, &requests);
    let item = |position: usize| async move {
        let (request, options) = ResolveRequest::parse(requests[position].get().as_bytes(), query)?;
        answer(context, &request, &options, Priority::Batch).await
    };
    let results = stream::iter(0..requests.len()).map(item).buffered(BATCH_WINDOW);
    let results = results
        .map(|result| result.map_or_else(|error| BatchResult::Failed { error }, BatchResult::Answered));
    Ok(body::json(body::to_json(&BatchResponse { results: results.collect().await })))
}
