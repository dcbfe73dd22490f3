//! The routes that need no token: health, metrics, the API's description and the diagnosis page.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::{Redirect, Response},
    routing::get,
};
use utoipa::{
    OpenApi,
    openapi::{
        Content, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};

use super::{admin, batch, call::App, lookup, queues};
use crate::{problem::Problem, reply, shared::Shared};

/// Tell whether the process is alive
#[utoipa::path(get, path = "/healthz", tag = "operation", responses((status = 200, description = "It is", body = String)))]
pub(super) async fn healthz() -> &'static str {
    "ok\n"
}

/// Tell whether this replica should get traffic; a directory outage does not change that
#[utoipa::path(get, path = "/readyz", tag = "operation", responses((status = 200, description = "It should", body = String)))]
pub(super) async fn readyz(State(shared): App) -> Result<&'static str, Problem> {
    let state = if shared.has_started() { "shutting_down" } else { "starting" };
    let unready = || Problem::new(StatusCode::SERVICE_UNAVAILABLE, state, "use another replica");
    shared.is_ready().then_some("ok\n").ok_or_else(unready)
}

/// Get the metrics for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "operation",
    responses((status = 200, description = "The metrics", body = String, content_type = "application/openmetrics-text")))]
pub(super) async fn metrics(State(shared): App) -> Result<Response, Problem> {
    let text = crate::metrics::exposition(shared).map_err(Problem::internal)?;
    Ok(reply::typed("application/openmetrics-text; version=1.0.0; charset=utf-8", text))
}

#[derive(OpenApi)]
#[openapi(
    info(
        title = "groupd",
        description = "Who a pod's user is and which groups they are in, for Apache YuniKorn."
    ),
    paths(
        lookup::groups,
        lookup::resolve,
        batch::batch,
        queues::queues,
        super::why::why,
        admin::status,
        admin::invalidate_all,
        admin::invalidate_user,
        super::peers::answers,
        healthz,
        readyz,
        metrics,
        openapi
    ),
    components(schemas(Problem))
)]
struct Description;

/// Get this description
#[utoipa::path(get, path = "/openapi.json", tag = "operation", responses((status = 200, description = "It", body = Object)))]
pub(super) async fn openapi() -> Response {
    let mut description = Description::openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    description.components.get_or_insert_default().add_security_scheme("bearer", bearer);
    let problem = ResponseBuilder::new()
        .description("The request failed; `code` says why. A 503 carries Retry-After.")
        .content("application/problem+json", Content::new(Some(Ref::from_schema_name("Problem"))))
        .build();
    for item in description.paths.paths.values_mut() {
        for operation in [&mut item.get, &mut item.post, &mut item.delete].into_iter().flatten() {
            operation.responses.responses.insert("default".into(), problem.clone().into());
        }
    }
    reply::json(reply::to_json(&description))
}

/// The diagnosis page. It holds no data; what it shows it fetches with a viewer's or an administrator's token.
pub(super) fn page() -> Router<Arc<Shared>> {
    const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
                          base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
    let file = |content_type: &'static str, content: &'static str| {
        let headers = [
            (header::CONTENT_TYPE, content_type),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        get(async move || (headers, content))
    };
    macro_rules! scripts {
        ($($name:literal),*) => {
            [$((concat!("/ui/", $name, ".js"), include_str!(concat!("../ui/", $name, ".js")))),*]
        };
    }
    let scripts =
        scripts!("api", "app", "dom", "format", "groups", "pod", "query", "queues", "result", "status");
    let page = Router::new()
        .route("/", get(async || Redirect::temporary("/ui")))
        .route("/ui", file("text/html; charset=utf-8", include_str!("../ui/index.html")))
        .route("/ui/style.css", file("text/css; charset=utf-8", include_str!("../ui/style.css")));
    scripts
        .into_iter()
        .fold(page, |page, (path, script)| page.route(path, file("text/javascript; charset=utf-8", script)))
}
