//! Finding the API server, sending it a request, and saying why it gave no answer.

use std::{error::Error, fmt, iter, time::Duration};

use groupd_admission::RETRY;
use http::Method;
use kube::{Client, Config};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::{
    runtime::Handle,
    sync::OnceCell,
    task::spawn_blocking,
    time::{sleep, timeout},
};

pub(crate) const JSON: &str = "application/json";
/// The pause before each try, and the time that it gets. A connection may have died silently, so the first does not get
/// all of a review's.
const TRIES: [(u64, u64); 4] = [(0, 4000), (50, 10_000), (250, 10_000), (1000, 10_000)];

/// The API server, which is found at the first request.
#[derive(Default)]
pub(crate) struct Connection(OnceCell<Client>);

/// One request.
pub(crate) struct Call {
    pub(crate) method: Method,
    pub(crate) path: String,
    /// The media type of the body or, without one, of the reply.
    pub(crate) media: &'static str,
    pub(crate) body: Option<Value>,
    /// The right that it takes, such as "get pods".
    pub(crate) right: String,
}

/// Why a request failed. The server's own words are kept apart, since they can quote an object.
#[derive(Debug, Clone)]
pub(crate) enum Failure {
    NotFound,
    Conflict,
    /// The right that is missing.
    Forbidden {
        right: String,
        words: String,
    },
    /// Any other refusal, which another try would not change.
    Refused {
        code: u16,
        words: String,
    },
    /// The cause, of a kind that may pass.
    Unavailable(String),
    /// The cause and the remedy.
    Unusable(String),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotFound => write!(f, "the API server has no such thing. {RETRY}"),
            Self::Conflict => write!(f, "another writer came first. {RETRY}"),
            Self::Forbidden { right, .. } => {
                write!(
                    f,
                    "groupd's account lacks the right to {right}. An administrator must grant it, as the chart does"
                )
            }
            Self::Refused { code, .. } => write!(f, "the API server answered {code}. {RETRY}"),
            Self::Unavailable(cause) => write!(f, "{cause}. {RETRY}"),
            Self::Unusable(problem) => f.write_str(problem),
        }
    }
}

impl Call {
    pub(crate) fn get(path: String, right: String) -> Self {
        Self { method: Method::GET, path, media: JSON, body: None, right }
    }

    pub(crate) fn post(path: String, body: Value, right: String) -> Self {
        Self { method: Method::POST, path, media: JSON, body: Some(body), right }
    }

    pub(crate) fn request(&self) -> Result<http::Request<Vec<u8>>, Failure> {
        let header = if self.body.is_some() { "content-type" } else { "accept" };
        let body = self.body.as_ref().map(Value::to_string).unwrap_or_default();
        let request =
            http::Request::builder().method(&self.method).uri(&self.path).header(header, self.media);
        request.body(body.into_bytes()).map_err(|error| Failure::Unusable(error.to_string()))
    }

    pub(crate) fn failure(&self, error: kube::Error) -> Failure {
        let kube::Error::Api(status) = error else {
            return Failure::Unavailable(format!(
                "the API server cannot be reached ({})",
                root_cause(&error)
            ));
        };
        match status.code {
            // A bare 404 comes from something else than the API server.
            404 if status.reason == "NotFound" => Failure::NotFound,
            409 => Failure::Conflict,
            401 | 403 => Failure::Forbidden { right: self.right.clone(), words: status.message },
            // A webhook that cannot be called is a 500 too, and its name is what the caller needs.
            429 | 500 | 502..=504 if !status.message.contains("webhook") => {
                Failure::Unavailable(format!("the API server answered {}", status.code))
            }
            code => Failure::Refused { code, words: status.message },
        }
    }
}

impl Connection {
    pub(crate) async fn client(&self) -> Result<&Client, Failure> {
        let remedy = "An administrator must mount the token, as the chart does, or set KUBECONFIG";
        self.0.get_or_try_init(connect).await.map_err(|cause| Failure::Unusable(format!("{cause}. {remedy}")))
    }

    /// The reply's body. A call is sent again after a failure that may pass, so it must do no harm twice.
    pub(crate) async fn text(&self, call: &Call) -> Result<String, Failure> {
        let (client, mut outcome) = (self.client().await?, Err(Failure::NotFound));
        for (pause, time) in
            TRIES.map(|(pause, time)| (Duration::from_millis(pause), Duration::from_millis(time)))
        {
            if !pause.is_zero() {
                sleep(pause).await;
            }
            outcome = match timeout(time, client.request_text(call.request()?)).await {
                Ok(reply) => reply.map_err(|error| call.failure(error)),
                Err(_) => Err(Failure::Unavailable(format!("the API server did not answer within {time:?}"))),
            };
            if !matches!(outcome, Err(Failure::Unavailable(_))) {
                break;
            }
        }
        outcome
    }

    pub(crate) async fn json<T: DeserializeOwned>(&self, call: &Call) -> Result<T, Failure> {
        serde_json::from_str(&self.text(call).await?).map_err(unreadable)
    }
}

/// The parser's text could quote the object, and with it a secret.
pub(crate) fn unreadable(_: serde_json::Error) -> Failure {
    Failure::Unavailable("the reply is no Kubernetes object".to_owned())
}

/// `None` for an object that does not exist.
pub(crate) fn optional<T>(read: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match read {
        Err(Failure::NotFound) => Ok(None),
        other => other.map(Some),
    }
}

/// A resource as kubectl and RBAC know it, such as `deployments.apps`.
pub(crate) fn qualified(plural: &str, group: &str) -> String {
    if group.is_empty() { plural.to_owned() } else { format!("{plural}.{group}") }
}

/// The API group of a version such as `apps/v1`.
pub(crate) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// The client of `KUBECONFIG`, or else of the cluster that this process runs in. It is made on a thread of its own,
/// since it reads files.
pub(crate) async fn connect() -> Result<Client, String> {
    const NONE: &str = "there is neither a kubeconfig that can be used nor a service account's token";
    let build = || {
        // The parser's text could quote the kubeconfig, and with it a token.
        let config = Handle::current().block_on(Config::infer()).map_err(|_| NONE)?;
        Client::try_from(config).map_err(|error| format!("{NONE} ({})", root_cause(&error)))
    };
    spawn_blocking(build).await.map_err(|error| error.to_string())?
}

pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

/// The URL path of a kind's objects in one namespace, or in all.
pub(crate) fn path(api_version: &str, plural: &str, namespace: Option<&str>) -> String {
    let root = if api_version.contains('/') { "apis" } else { "api" };
    let scope = namespace.map(|name| format!("/namespaces/{name}")).unwrap_or_default();
    format!("/{root}/{api_version}{scope}/{plural}")
}
