//! The scheduler's REST API. It is only read, and gets no credentials.

use std::{
    error::Error,
    io::{self, BufReader, Cursor, Read},
    iter,
    sync::OnceLock,
    time::Duration,
};

use groupd_queues::LIMIT_MIB;
use reqwest::{Client, Response, StatusCode, redirect::Policy};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::runtime::Handle;
use url::{Url, form_urlencoded};

pub(crate) const NOT_YUNIKORN: &str = "check that `url` names the scheduler's REST port, usually 9080";

const LIST_LIMIT_GIB: u64 = 4;

pub(crate) struct Scheduler {
    base: Url,
    pub(crate) partition: String,
    pub(crate) timeout: Duration,
    /// Built on first use, since reading the system's authorities is slow and `check` needs none.
    client: OnceLock<Result<Client, String>>,
}

/// What YuniKorn's own errors have, unlike those of a proxy.
#[derive(Deserialize)]
struct Refusal {
    status_code: u16,
}

/// The innermost cause. The outer ones repeat the URL.
fn cause(error: &reqwest::Error) -> String {
    iter::successors(Some(error as &dyn Error), |error| (*error).source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}

impl Scheduler {
    pub(crate) fn new(base: Url, partition: String, timeout: Duration) -> Self {
        Self { base, partition, timeout, client: OnceLock::new() }
    }

    pub(crate) fn name(&self) -> String {
        self.base.as_str().trim_end_matches('/').to_owned()
    }

    fn client(&self) -> Result<Client, String> {
        let build = || {
            let builder = Client::builder().no_proxy().redirect(Policy::none());
            let builder = if self.base.scheme() == "http" { builder.tls_certs_only([]) } else { builder };
            builder
                .build()
                .map_err(|error| format!("cannot set up TLS ({}); set SSL_CERT_FILE", cause(&error)))
        };
        self.client.get_or_init(build).clone()
    }

    fn failed(&self, error: &reqwest::Error, timeout: Duration) -> String {
        let (name, timeout) = (self.name(), humantime::format_duration(timeout));
        if error.is_timeout() {
            return format!(
                "{name} did not answer within {timeout}; check the scheduler, or raise `yunikorn.timeout`"
            );
        }
        format!("cannot reach {name} ({}); check `yunikorn.url`, and that the scheduler runs", cause(error))
    }

    fn foreign(&self) -> String {
        format!("the reply of {} is not one of YuniKorn's; {NOT_YUNIKORN}", self.name())
    }

    /// The reply at `route` below `/ws/v1`; `None` if YuniKorn says that there is no such thing.
    async fn open(&self, route: &[&str], timeout: Duration) -> Result<Option<Response>, String> {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            // YuniKorn decodes a name once as a path and once more as a query, but an application's id only once.
            let is_id = matches!(route, ["partition", _, "application", _]);
            let route = route.iter().map(|&part| {
                if is_id {
                    part.to_owned()
                } else {
                    form_urlencoded::byte_serialize(part.as_bytes()).collect()
                }
            });
            path.pop_if_empty().extend(["ws", "v1"]).extend(route);
        }
        let response = self.client()?.get(url).timeout(timeout).send().await;
        let response = response.map_err(|error| self.failed(&error, timeout))?;
        match response.status() {
            StatusCode::OK => Ok(Some(response)),
            status => match serde_json::from_slice(&self.body(response).await?) {
                Ok(Refusal { status_code: 404 }) => Ok(None),
                _ => Err(format!("{} answered {status}; {NOT_YUNIKORN}", self.name())),
            },
        }
    }

    async fn body(&self, mut response: Response) -> Result<Vec<u8>, String> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.failed(&error, self.timeout))? {
            if body.len() + chunk.len() > LIMIT_MIB << 20 {
                let name = self.name();
                return Err(format!(
                    "the reply of {name} is past the limit of {LIMIT_MIB} MiB; {NOT_YUNIKORN}"
                ));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    /// The body at `route` below `/ws/v1`; `None` if YuniKorn says that there is no such thing.
    pub(crate) async fn get(&self, route: &[&str]) -> Result<Option<Vec<u8>>, String> {
        let Some(response) = self.open(route, self.timeout).await? else { return Ok(None) };
        self.body(response).await.map(Some)
    }

    /// The document at `route` below the partition's.
    pub(crate) async fn json<T: DeserializeOwned>(&self, route: &[&str]) -> Result<Option<T>, String> {
        let body = self.get(&[&["partition", &self.partition], route].concat()).await?;
        let document = body.map(|body| serde_json::from_slice(&body)).transpose();
        document.map_err(|_| self.foreign())
    }

    /// As [`json`](Self::json), for a list that grows with the cluster. It is parsed as it arrives, on a thread of its
    /// own, so only the fields of `T` take memory.
    pub(crate) async fn streamed<T: DeserializeOwned + Send + 'static>(
        &self,
        route: &[&str],
        least_time: Duration,
    ) -> Result<Option<T>, String> {
        let (route, timeout) =
            ([&["partition", &self.partition], route].concat(), self.timeout.max(least_time));
        let Some(response) = self.open(&route, timeout).await? else { return Ok(None) };
        let body = Body { response, chunk: Cursor::default(), runtime: Handle::current(), failure: None };
        let parse = move || {
            let mut body = body.take(LIST_LIMIT_GIB << 30);
            (serde_json::from_reader(BufReader::new(&mut body)), body)
        };
        let (document, body) =
            tokio::task::spawn_blocking(parse).await.map_err(|failure| failure.to_string())?;
        document.map_err(|_| match &body.get_ref().failure {
            Some(error) => self.failed(error, timeout),
            None if body.limit() == 0 => {
                format!(
                    "the list of {} is past the limit of {LIST_LIMIT_GIB} GiB; do without `url`",
                    self.name()
                )
            }
            None => self.foreign(),
        })
    }
}

/// A reply, for a thread that may block.
struct Body {
    response: Response,
    chunk: Cursor<Vec<u8>>,
    runtime: Handle,
    failure: Option<reqwest::Error>,
}

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.position() == self.chunk.get_ref().len() as u64 {
            match self.runtime.block_on(self.response.chunk()) {
                Ok(Some(chunk)) => self.chunk = Cursor::new(chunk.into()),
                Ok(None) => break,
                Err(error) => {
                    self.failure = Some(error);
                    return Err(io::ErrorKind::Other.into());
                }
            }
        }
        self.chunk.read(buffer)
    }
}
