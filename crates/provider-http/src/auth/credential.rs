//! What proves groupd's identity to a token endpoint, and the request that carries it.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use groupd_core::watch::SecretFile;
use groupd_http_client::Request;
use secrecy::ExposeSecret;
use url::Url;

use super::{key::ClientKey, service_account::ServiceAccount};
use crate::{error::Result, settings::SecretIn, urls::encode};

pub(crate) enum Credential {
    Secret {
        client_id: String,
        secret: SecretFile,
        sent_in: SecretIn,
    },
    Key {
        client_id: String,
        key: ClientKey,
    },
    /// A JWT that someone else signs and keeps fresh, such as a projected service account token.
    Assertion {
        client_id: String,
        file: SecretFile,
    },
    ServiceAccount(ServiceAccount),
}

fn read(file: &SecretFile) -> String {
    file.loaded().expose_secret().to_owned()
}

impl Credential {
    pub(super) fn version(&self) -> u64 {
        match self {
            Self::Secret { secret: file, .. } | Self::Assertion { file, .. } => file.loaded_version(),
            Self::Key { key, .. } => key.files.version(),
            Self::ServiceAccount(account) => account.file.version(),
        }
    }

    pub(super) async fn catch_up(&self) {
        match self {
            Self::Secret { secret: file, .. } | Self::Assertion { file, .. } => file.catch_up().await,
            Self::Key { key, .. } => key.files.catch_up().await,
            Self::ServiceAccount(account) => account.file.catch_up().await,
        }
    }

    pub(super) fn problem(&self) -> Option<String> {
        match self {
            Self::Secret { secret: file, .. } | Self::Assertion { file, .. } => file.problem(),
            Self::Key { key, .. } => key.files.problem(),
            Self::ServiceAccount(account) => account.file.problem(),
        }
    }

    /// What to do when the endpoint rejects it with the error `code`.
    pub(super) fn remedy(&self, code: &str) -> String {
        let setting = match self {
            Self::Secret { .. } => "`client_secret_file`",
            Self::Key { key, .. } if key.finding().is_some() => {
                "that the application has the `client_certificate_file`"
            }
            Self::Key { .. } => "`client_key_file`",
            Self::Assertion { .. } => "`client_assertion_file`",
            Self::ServiceAccount(_) if matches!(code, "unauthorized_client" | "access_denied") => {
                return "under domain-wide delegation, grant the service account's client id the scopes \
                        admin.directory.user.readonly and admin.directory.group.readonly"
                    .into();
            }
            Self::ServiceAccount(account) => {
                let admin = if account.admin.is_some() { ", that `admin_user` exists" } else { "" };
                return format!(
                    "check that the key in `service_account_file` is active{admin}, and this machine's clock"
                );
            }
        };
        format!("check `client_id` and {setting}, and that the client may use the client credentials grant")
    }

    /// Servers take each assertion once, so every attempt at the request signs its own.
    pub(super) fn request(self: &Arc<Self>, url: &Url, scope: Option<&str>) -> Result<Request> {
        let (credential, audience, scope) = (self.clone(), url.clone(), scope.map(str::to_owned));
        let request = Request::post_with(url.clone(), move || credential.form(&audience, scope.as_deref()));
        match &**self {
            Self::Secret { client_id, secret, sent_in: SecretIn::Header } => request.authorize(
                "Basic",
                &STANDARD.encode(format!("{}:{}", encode(client_id), encode(&read(secret)))),
            ),
            _ => Ok(request),
        }
    }

    fn form(&self, url: &Url, scope: Option<&str>) -> Result<Vec<(&'static str, String)>> {
        let asserting = |client_id: &String, assertion: String| {
            let kind = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
            vec![
                ("client_assertion_type", kind.to_owned()),
                ("client_assertion", assertion),
                ("client_id", client_id.clone()),
            ]
        };
        let mut form = vec![("grant_type", "client_credentials".to_owned())];
        form.extend(scope.map(|scope| ("scope", scope.to_owned())));
        form.extend(match self {
            Self::Secret { sent_in: SecretIn::Header, .. } => Vec::new(),
            Self::Secret { client_id, secret, .. } => {
                vec![("client_secret", read(secret)), ("client_id", client_id.clone())]
            }
            Self::Key { client_id, key } => asserting(client_id, key.assertion(client_id, url)?),
            Self::Assertion { client_id, file } => asserting(client_id, read(file)),
            Self::ServiceAccount(account) => {
                let grant = "urn:ietf:params:oauth:grant-type:jwt-bearer".to_owned();
                return Ok(vec![("grant_type", grant), ("assertion", account.assertion(scope, url)?)]);
            }
        });
        Ok(form)
    }
}
