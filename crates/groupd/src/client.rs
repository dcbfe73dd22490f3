//! Talking to a running daemon.

use std::{
    collections::BTreeSet,
    env,
    error::Error,
    io,
    net::{IpAddr, SocketAddr},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, anyhow, bail, ensure};
use futures_util::future::join_all;
use groupd_core::{setup::Setup, watch::read_text};
use reqwest::{
    Client, ClientBuilder, Method, RequestBuilder, StatusCode,
    header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue},
    redirect::Policy,
};
use rustls::{CertificateError, ClientConfig, sign::SingleCertAndKey};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use url::{Host, Url};

pub(crate) const NOT_GROUPD: &str = "the reply is not one of groupd's; check --server";

/// How to reach a daemon.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Reaching a daemon")]
pub(crate) struct ServerArgs {
    /// The daemon's URL, such as http://127.0.0.1:8080
    #[arg(long, value_name = "URL", value_hint = clap::ValueHint::Url)]
    pub(crate) server: Option<String>,
    /// Connect to this address, as for a port-forward; repeatable
    #[arg(long = "address", value_name = "IP", requires = "server")]
    addresses: Vec<IpAddr>,
    /// Send this file's first token, in place of GROUPD_AUTH_TOKEN
    #[arg(long, value_name = "FILE")]
    pub(crate) auth_token_file: Option<PathBuf>,
    /// Trust these CAs, in place of the system's
    #[arg(long, value_name = "FILE", requires = "server")]
    ca_file: Option<PathBuf>,
    /// A client certificate, as PEM
    #[arg(long, value_name = "FILE", requires_all = ["server", "client_key_file"])]
    client_cert_file: Option<PathBuf>,
    /// The client certificate's key
    #[arg(long, value_name = "FILE", requires = "client_cert_file")]
    client_key_file: Option<PathBuf>,
    /// How long to wait for the daemon
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// The name in the daemons' certificate, if it is not the URL's.
    #[arg(skip)]
    server_name: Option<String>,
}

/// The daemons behind one URL.
pub(crate) struct Daemons {
    url: Url,
    addresses: Vec<IpAddr>,
    headers: HeaderMap,
    /// `None` for http.
    tls: Option<ClientConfig>,
    server_name: Option<String>,
    timeout: Duration,
}

/// A client that goes straight to the address it is given, so that a token reaches nobody else.
pub(crate) fn direct(timeout: Duration) -> ClientBuilder {
    // No web page can send this header, so a daemon on loopback takes any host name with it.
    let not_a_page = (HeaderName::from_static("sec-groupd-client"), HeaderValue::from_static("groupd"));
    let client = Client::builder().default_headers(HeaderMap::from_iter([not_a_page]));
    client.no_proxy().redirect(Policy::none()).timeout(timeout)
}

impl ServerArgs {
    /// For a command that runs in this process, because `--server` is not given.
    pub(crate) fn check_in_process(&self, config: &Path) -> anyhow::Result<()> {
        ensure!(self.auth_token_file.is_none(), "--auth-token-file is for a daemon; add --server");
        ensure!(
            config.try_exists().unwrap_or(true),
            "{} does not exist; name the configuration with --config, or a daemon with --server",
            config.display()
        );
        Ok(())
    }

    /// How a replica with these `server` settings reaches the others at `url`: with its own token and certificate.
    /// With `server_name`, the URL's host only gives the addresses, and their certificates must be for that name.
    pub(crate) fn of_peers(
        url: &str,
        server: &groupd_server::Settings,
        ca_file: Option<&Path>,
        server_name: Option<&str>,
        setup: &Setup<'_>,
    ) -> Result<Self, &'static str> {
        const FORM: &str = "write a URL without credentials, such as \"http://groupd-headless:8080\"";
        let is_tls = parse_url(url).map_err(|_| FORM)?.scheme() == "https";
        if ca_file.is_some() && !is_tls {
            return Err("`peers_ca_file` is used only with TLS; start the URL with https://");
        }
        if server.tls.is_some() && !is_tls {
            return Err(
                "replicas with `server.tls` speak only TLS to each other; start the URL with https://",
            );
        }
        let own = server.tls.as_ref().filter(|tls| is_tls && tls.client_ca_file.is_some());
        Ok(Self {
            server: Some(url.to_owned()),
            addresses: Vec::new(),
            auth_token_file: server
                .admin_token_file
                .as_ref()
                .or(server.token_file.as_ref())
                .map(|path| setup.path(path)),
            ca_file: ca_file.map(|path| setup.path(path)),
            client_cert_file: own.map(|tls| setup.path(&tls.cert_file)),
            client_key_file: own.map(|tls| setup.path(&tls.key_file)),
            timeout: Duration::from_secs(30),
            server_name: server_name.map(str::to_owned),
        })
    }

    /// The daemons behind the URL that was given.
    pub(crate) fn named_daemons(&self) -> anyhow::Result<Daemons> {
        self.at(parse_url(self.server.as_deref().unwrap_or_default())?)
    }

    pub(crate) fn at(&self, url: Url) -> anyhow::Result<Daemons> {
        let tls = url.scheme() == "https";
        ensure!(
            tls || (self.ca_file.is_none() && self.client_cert_file.is_none()),
            "--server: certificates are used only with TLS; start the URL with https://"
        );
        ensure!(
            self.addresses.is_empty() || url.domain().is_some(),
            "--address: the URL already names an address; put a host name into --server"
        );
        Ok(Daemons {
            url,
            addresses: self.addresses.clone(),
            headers: self.authorization()?.map(|value| (AUTHORIZATION, value)).into_iter().collect(),
            tls: tls.then(|| self.tls()).transpose()?,
            server_name: self.server_name.clone(),
            timeout: self.timeout,
        })
    }

    fn authorization(&self) -> anyhow::Result<Option<HeaderValue>> {
        let (origin, text) = match &self.auth_token_file {
            Some(path) => ("--auth-token-file", read("--auth-token-file", path)?),
            None => ("GROUPD_AUTH_TOKEN", env::var("GROUPD_AUTH_TOKEN").unwrap_or_default()),
        };
        let Some(token) = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'))
        else {
            ensure!(self.auth_token_file.is_none(), "{origin}: the file holds no token; put one on a line");
            return Ok(None);
        };
        let mut value = HeaderValue::try_from(format!("Bearer {token}"))
            .map_err(|_| anyhow!("{origin}: the token holds a control character; remove it"))?;
        value.set_sensitive(true);
        Ok(Some(value))
    }

    /// A client that trusts the file of authorities, if one was given.
    pub(crate) fn authorities(&self) -> anyhow::Result<Option<ClientConfig>> {
        self.ca_file.as_deref().map(groupd_tls::trusting).transpose().map_err(anyhow::Error::msg)
    }

    fn tls(&self) -> anyhow::Result<ClientConfig> {
        let mut config = match self.authorities().context("--ca-file")? {
            Some(config) => config,
            None => groupd_tls::trusting_system().map_err(anyhow::Error::msg)?,
        };
        if let (Some(cert), Some(key)) = (&self.client_cert_file, &self.client_key_file) {
            let own = groupd_tls::identity(cert, key)
                .map_err(|problem| anyhow!("--client-cert-file and --client-key-file: {problem}"))?;
            config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(own));
        }
        Ok(config)
    }
}

fn read(flag: &str, path: &Path) -> anyhow::Result<String> {
    read_text(path).map_err(|problem| anyhow!("{flag}: {problem}"))
}

/// The errors do not quote `text`, which may hold a password.
pub(crate) fn parse_url(text: &str) -> anyhow::Result<Url> {
    let Some(url) = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
        bail!("--server: it is not an http or https URL; write it as http://127.0.0.1:8080");
    };
    ensure!(
        url.username().is_empty() && url.password().is_none() && url.query().is_none(),
        "--server: the URL must hold no credentials or query; give the token with --auth-token-file"
    );
    Ok(url)
}

impl Daemons {
    /// A request for the route with these path segments, to the first of `addresses` that accepts it.
    fn request(
        &self,
        addresses: &[IpAddr],
        method: Method,
        route: &[&str],
    ) -> anyhow::Result<RequestBuilder> {
        let client = direct(self.timeout).default_headers(self.headers.clone());
        let mut client = match &self.tls {
            Some(tls) => client.tls_backend_preconfigured(tls.clone()),
            None => client.tls_certs_only([]),
        };
        let mut url = self.url.clone();
        if let Some(name) = &self.server_name {
            url.set_host(Some(name))?;
        }
        // The URL keeps a name, so the certificate is verified against that name at every address.
        if let Some(name) = url.domain() {
            let addresses: Vec<SocketAddr> = addresses.iter().map(|ip| (*ip, 0).into()).collect();
            client = client.resolve_to_addrs(name, &addresses);
        }
        url.path_segments_mut().map_err(|()| anyhow!("the URL has no path"))?.pop_if_empty().extend(route);
        Ok(client.build().context("cannot set up TLS")?.request(method, url))
    }

    /// Calls any one of the daemons. The error says why there is no reply from groupd.
    async fn call_any(
        &self,
        method: Method,
        route: &[&str],
        finish: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> anyhow::Result<DaemonResponse> {
        let reply = async { send(finish(self.request(&self.all_addresses().await?, method, route)?)).await };
        reply.await.with_context(|| self.url.origin().ascii_serialization())
    }

    /// Posts `body` to any one of the daemons.
    pub(crate) async fn post(&self, route: &[&str], body: &Value) -> anyhow::Result<DaemonResponse> {
        self.call_any(Method::POST, route, |request| request.json(body)).await
    }

    /// As [`Self::post`], for a GET with this query.
    pub(crate) async fn get(&self, route: &[&str], query: &[(&str, &str)]) -> anyhow::Result<DaemonResponse> {
        self.call_any(Method::GET, route, |request| request.query(query)).await
    }

    /// A request for each daemon, with its address.
    pub(crate) async fn requests(
        &self,
        method: Method,
        route: &[&str],
    ) -> anyhow::Result<Vec<(String, RequestBuilder)>> {
        let port = self.url.port_or_known_default().unwrap_or_default();
        let request =
            |ip| Ok((SocketAddr::new(ip, port).to_string(), self.request(&[ip], method.clone(), route)?));
        BTreeSet::from_iter(self.all_addresses().await?).into_iter().map(request).collect()
    }

    /// Calls every daemon at once. Gives each one's address with its document, or with why it gave none.
    pub(crate) async fn call_each<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &[&str],
    ) -> Vec<(String, anyhow::Result<T>)> {
        let call =
            async |(address, request)| (address, send(request).await.and_then(DaemonResponse::document));
        match self.requests(method, route).await {
            Ok(requests) => join_all(requests.into_iter().map(call)).await,
            Err(error) => {
                let port = self.url.port_or_known_default().unwrap_or_default();
                vec![(format!("{}:{port}", self.url.host_str().unwrap_or_default()), Err(error))]
            }
        }
    }

    async fn all_addresses(&self) -> anyhow::Result<Vec<IpAddr>> {
        match self.url.host().context("the URL has no host")? {
            Host::Ipv4(ip) => Ok([ip.into()].into()),
            Host::Ipv6(ip) => Ok([ip.into()].into()),
            Host::Domain(_) if !self.addresses.is_empty() => Ok(self.addresses.clone()),
            Host::Domain(name) => {
                let lookup = tokio::time::timeout(self.timeout, tokio::net::lookup_host((name, 0)));
                let found = async { anyhow::Ok(lookup.await??) }.await;
                Ok(found
                    .context("the name does not resolve; check --server")?
                    .map(|found| found.ip())
                    .collect())
            }
        }
    }
}

/// The `code` of a problem document, as far as a command acts on it.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ProblemCode {
    UnknownChain,
    UserRejected,
    #[serde(untagged)]
    Other(String),
}

impl ProblemCode {
    pub(crate) fn of(document: &Value) -> Option<Self> {
        Self::deserialize(&document["code"]).ok()
    }

    pub(crate) fn as_str(&self) -> &str {
        match self {
            Self::UnknownChain => "unknown_chain",
            Self::UserRejected => "user_rejected",
            Self::Other(code) => code,
        }
    }
}

/// A daemon's document, or its problem document.
pub(crate) struct DaemonResponse {
    status: StatusCode,
    body: Value,
}

impl DaemonResponse {
    /// The body, whether it is a document or a problem, unless it is the caller who was refused.
    pub(crate) fn admitted(self) -> anyhow::Result<Value> {
        if matches!(self.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            bail!(
                "{} (credentials come from --auth-token-file, GROUPD_AUTH_TOKEN or --client-cert-file)",
                self.body["detail"].as_str().unwrap_or_default()
            );
        }
        Ok(self.body)
    }

    pub(crate) fn document<T: DeserializeOwned>(self) -> anyhow::Result<T> {
        let success = self.status.is_success();
        let body = self.admitted()?;
        ensure!(success, "{}", body["detail"].as_str().unwrap_or_default());
        serde_json::from_value(body).context(NOT_GROUPD)
    }
}

/// Sends `request`. The error says why there is no reply from groupd.
pub(crate) async fn send(request: RequestBuilder) -> anyhow::Result<DaemonResponse> {
    let response = request.send().await.map_err(no_reply)?;
    let status = response.status();
    let body: Value = serde_json::from_slice(&response.bytes().await.map_err(no_reply)?).unwrap_or_default();
    ensure!(
        status.is_success() || body["detail"].is_string(),
        "the reply, {status}, is not one of groupd's; check the URL"
    );
    Ok(DaemonResponse { status, body })
}

fn no_reply(error: reqwest::Error) -> anyhow::Error {
    if error.is_timeout() {
        return anyhow!("no reply in time; check the address, or raise --timeout");
    }
    let remedy = match tls_error(&error) {
        Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
            "give the authority of the daemon's certificate with --ca-file"
        }
        Some(rustls::Error::InvalidCertificate(CertificateError::Other(_))) => {
            "if the daemon's certificate is self-signed, give that very certificate with --ca-file"
        }
        Some(rustls::Error::InvalidCertificate(_)) => {
            "the daemon needs a current certificate for the name in --server"
        }
        Some(rustls::Error::AlertReceived(_)) => {
            "give a certificate that the daemon accepts with --client-cert-file"
        }
        _ => "check that the daemon runs there, and whether it speaks http or https",
    };
    anyhow!("{}; {remedy}", anyhow::Error::new(error).root_cause())
}

/// The TLS failure behind `error`. An `io::Error` leaves what it wraps out of its sources.
fn tls_error<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a rustls::Error> {
    match error.downcast_ref::<io::Error>() {
        Some(error) => tls_error(error.get_ref()?),
        None => error.downcast_ref().or_else(|| tls_error(error.source()?)),
    }
}
