//! The settings of the two listeners.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use bytesize::ByteSize;
use groupd_admission::Policy;
use groupd_core::setup::Setup;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use crate::tls::{Tls, TlsSettings};

/// The listener of the HTTP API.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The API's address. Beyond loopback, it needs authentication.
    #[serde(deserialize_with = "address")]
    pub listen: SocketAddr,
    /// Callers' tokens, one a line.
    pub token_file: Option<PathBuf>,
    /// Administrators' tokens.
    pub admin_token_file: Option<PathBuf>,
    /// Viewers' tokens, as for a help desk.
    pub viewer_token_file: Option<PathBuf>,
    /// `cert_file`, `key_file` and optionally `client_ca_file`.
    pub tls: Option<TlsSettings>,
    /// Treats every host as loopback, and so as an administrator unless `admin_token_file` is set.
    pub allow_unauthenticated: bool,
    /// Names beside `localhost` for administration without a token.
    pub allowed_hosts: Vec<String>,
    /// The most connections of each listener.
    pub max_connections: u32,
    /// The memory for batches, and large requests and replies.
    #[schemars(with = "serde_json::Value")]
    pub max_memory: ByteSize,
    /// How long a batch may wait for directories.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub batch_timeout: Duration,
    /// The time for a handshake, a first request or a body.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub read_timeout: Duration,
    /// When an idle connection is closed.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub idle_timeout: Duration,
    /// How long groupd serves on after SIGTERM.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub shutdown_delay: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8080).into(),
            token_file: None,
            admin_token_file: None,
            viewer_token_file: None,
            tls: None,
            allow_unauthenticated: false,
            allowed_hosts: Vec::new(),
            max_connections: 2048,
            max_memory: ByteSize::mib(48),
            batch_timeout: Duration::from_secs(60),
            read_timeout: Duration::from_secs(10),
            // Above the 90 s after which Go clients close, so that the API server never sends into a closing socket.
            idle_timeout: Duration::from_secs(120),
            shutdown_delay: Duration::ZERO,
        }
    }
}

fn address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SocketAddr, D::Error> {
    let text = String::deserialize(deserializer)?;
    let hint = r#"write an IP address and a port, such as "127.0.0.1:8080" or "[::]:8080""#;
    text.parse().map_err(|_| de::Error::custom(format!("{text:?} is not an address; {hint}")))
}

/// The keys of `[admission]` that concern its listener.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WebhookSettings {
    /// The webhook's address.
    #[serde(deserialize_with = "address")]
    listen: SocketAddr,
    /// `cert_file`, `key_file` and optionally `client_ca_file`. Required.
    tls: Option<TlsSettings>,
}

impl WebhookSettings {
    /// The names of these keys.
    pub const KEYS: &[&str] = &["listen", "tls"];

    /// Reports a port that the API's listener would take first.
    pub fn check_beside(&self, api: &Settings, setup: &mut Setup<'_>) {
        let [own, other] = [self.listen, api.listen].map(|address| address.ip());
        let shares_address = own == other || own.is_unspecified() || other.is_unspecified();
        if shares_address && self.listen.port() == api.listen.port() && api.listen.port() != 0 {
            setup.problem("listen", "`server.listen` has this port too; give each listener its own");
        }
    }
}

impl Default for WebhookSettings {
    fn default() -> Self {
        Self { listen: (Ipv4Addr::UNSPECIFIED, 8443).into(), tls: None }
    }
}

/// The admission listener with its policy.
#[derive(Clone)]
pub struct Webhook {
    pub(crate) listen: SocketAddr,
    pub(crate) tls: Tls,
    pub(crate) policy: Arc<Policy>,
}

impl Webhook {
    /// Reads the certificate; `None` after reporting why it cannot.
    pub fn new(settings: WebhookSettings, policy: Arc<Policy>, setup: &mut Setup<'_>) -> Option<Self> {
        let Some(tls) = &settings.tls else {
            let example = r#"tls = { cert_file = "tls.crt", key_file = "tls.key" }"#;
            setup.problem("tls", format!("Kubernetes calls webhooks over TLS only; add {example}"));
            return None;
        };
        Some(Self { listen: settings.listen, tls: Tls::new(tls, &mut setup.at("tls"))?, policy })
    }
}
