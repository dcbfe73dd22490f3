//! How groupd proves who it is to the service.

mod certificate;
mod credential;
mod jwt;
mod key;
mod oauth;
mod service_account;

use groupd_core::{provider::Finding, setup::Setup, watch::SecretFile};
use groupd_http_client::{Client, Reply, Request, parse_url};
use secrecy::ExposeSecret;
use tokio::time::Instant;
use url::Url;

use self::{credential::Credential, key::ClientKey, oauth::OAuth, service_account::ServiceAccount};
use crate::{Settings, error::Result, settings::SecretIn};

pub(crate) enum Auth {
    None,
    File { scheme: String, token: SecretFile },
    Client(Box<OAuth>),
}

/// What a preset knows about its vendor's authentication.
pub(crate) struct Defaults {
    /// Whether the service never answers without credentials.
    pub(crate) required: bool,
    /// The key by which it usually gets them.
    pub(crate) usual_key: &'static str,
    pub(crate) scheme: &'static str,
    pub(crate) secret_in: SecretIn,
    pub(crate) scope: Option<String>,
    pub(crate) token_url: Option<Url>,
    /// The optional key that would give `token_url`.
    pub(crate) token_url_from: Option<&'static str>,
    /// Whether `token_url` follows from required keys, so that its absence has been reported.
    pub(crate) derived: bool,
}

impl Default for Defaults {
    fn default() -> Self {
        Self {
            required: false,
            usual_key: "client_id",
            scheme: "Bearer",
            secret_in: SecretIn::Header,
            scope: None,
            token_url: None,
            token_url_from: None,
            derived: false,
        }
    }
}

pub(crate) fn build(settings: &Settings, defaults: Defaults, setup: &mut Setup<'_>) -> Option<Auth> {
    let client = (settings.client_id.is_some(), "client_id");
    let account = (settings.service_account_file.is_some(), "service_account_file");
    let signs_in = (client.0 || account.0, defaults.usual_key);
    let dependents = [
        ("token_scheme", settings.token_scheme.is_some(), (settings.token_file.is_some(), "token_file")),
        ("token_url", settings.token_url.is_some(), signs_in),
        ("scopes", settings.scopes.is_some(), signs_in),
        ("admin_user", settings.admin_user.is_some(), account),
        (
            "client_certificate_file",
            settings.client_certificate_file.is_some(),
            (settings.client_key_file.is_some(), "client_key_file"),
        ),
        ("client_secret_file", settings.client_secret_file.is_some(), client),
        ("client_key_file", settings.client_key_file.is_some(), client),
        ("client_assertion_file", settings.client_assertion_file.is_some(), client),
        (
            "client_key_id",
            settings.client_key_id.is_some(),
            (settings.client_key_file.is_some(), "client_key_file"),
        ),
        (
            "client_secret_in",
            settings.client_secret_in.is_some(),
            (settings.client_secret_file.is_some(), "client_secret_file"),
        ),
    ];
    let mut complete = true;
    for (key, is_set, (is_met, needed)) in dependents {
        if is_set && !is_met {
            setup.problem(key, format!("it needs `{needed}`; set that too, or remove this"));
            complete = false;
        }
    }
    let auth = match (&settings.token_file, signs_in) {
        (Some(_), (true, key)) => {
            setup.take("token_file", Err(format!("`{key}` is set too; keep one of them")))
        }
        (Some(path), _) => {
            let scheme = settings.token_scheme.as_deref().unwrap_or(defaults.scheme);
            let is_word = !scheme.is_empty() && scheme.bytes().all(|byte| byte.is_ascii_graphic());
            let scheme = is_word.then(|| scheme.to_owned()).ok_or("it must be one word, such as \"Bearer\"");
            let (scheme, token) = (setup.take("token_scheme", scheme), setup.secret("token_file", path));
            Some(Auth::File { scheme: scheme?, token: token? })
        }
        (None, (true, _)) => oauth(settings, defaults, setup).map(|oauth| Auth::Client(Box::new(oauth))),
        (None, (_, key)) if defaults.required && complete => {
            setup.take(key, Err(format!("the preset needs credentials; set `{key}` or `token_file`")))
        }
        (None, _) => Some(Auth::None),
    };
    auth.filter(|_| complete)
}

fn oauth(settings: &Settings, defaults: Defaults, setup: &mut Setup<'_>) -> Option<OAuth> {
    let url = match (&settings.token_url, defaults.token_url) {
        (Some(url), _) => setup.take("token_url", parse_url(url)),
        (None, None) if !defaults.derived => {
            let key = defaults.token_url_from.unwrap_or("token_url");
            setup.take(key, Err("it is missing; set it, so that `client_id` can get its tokens"))
        }
        (None, url) => url,
    };
    let credential = match &settings.service_account_file {
        Some(path) => {
            let account = ServiceAccount::open(setup.path(path), settings.admin_user.clone());
            setup.take("service_account_file", account).map(Credential::ServiceAccount)
        }
        None => client_credential(settings, defaults.secret_in, setup),
    };
    let scope = settings.scopes.as_ref().map(|scopes| scopes.join(" ")).or(defaults.scope);
    Some(OAuth::new(url?, credential?, scope.filter(|scope| !scope.is_empty())))
}

fn client_credential(
    settings: &Settings,
    usually_sent_in: SecretIn,
    setup: &mut Setup<'_>,
) -> Option<Credential> {
    let client_id = settings.client_id.clone()?;
    match (&settings.client_secret_file, &settings.client_key_file, &settings.client_assertion_file) {
        (Some(path), None, None) => {
            let sent_in = settings.client_secret_in.unwrap_or(usually_sent_in);
            setup.secret("client_secret_file", path).map(|secret| Credential::Secret {
                client_id,
                secret,
                sent_in,
            })
        }
        (None, Some(path), None) => {
            let certificate = settings.client_certificate_file.as_deref().map(|path| setup.path(path));
            let key = ClientKey::open(setup.path(path), certificate, settings.client_key_id.clone(), setup);
            key.map(|key| Credential::Key { client_id, key })
        }
        (None, None, Some(path)) => {
            setup.secret("client_assertion_file", path).map(|file| Credential::Assertion { client_id, file })
        }
        _ => setup.take(
            "client_id",
            Err(
                "it needs exactly one of `client_secret_file`, `client_key_file` and `client_assertion_file`",
            ),
        ),
    }
}

impl Auth {
    /// Sends `request` with credentials. After a 401 to an access token it is sent once more, with a new one.
    pub(crate) async fn send(&self, client: &Client, request: Request, deadline: Instant) -> Result<Reply> {
        let send = async |scheme: &str, token: &secrecy::SecretString| {
            client.send(&request.clone().authorize(scheme, token.expose_secret().trim())?, deadline).await
        };
        match self {
            Self::None => client.send(&request, deadline).await,
            Self::File { scheme, token } => send(scheme, &token.loaded()).await,
            Self::Client(oauth) => {
                let token = oauth.token(client, None, deadline).await?;
                let reply = send("Bearer", &token).await?;
                if reply.status() != 401 {
                    return Ok(reply);
                }
                let token = oauth.token(client, Some(&token), deadline).await?;
                send("Bearer", &token).await
            }
        }
    }

    /// Takes up a change of the file with the credentials now.
    pub(crate) async fn catch_up(&self) {
        match self {
            Self::None => {}
            Self::File { token, .. } => token.catch_up().await,
            Self::Client(oauth) => oauth.credential.catch_up().await,
        }
    }

    /// What `doctor` can say of the credentials without using them.
    pub(crate) fn finding(&self) -> Option<Finding> {
        let Self::Client(oauth) = self else { return None };
        let Credential::Key { key, .. } = &*oauth.credential else { return None };
        key.finding()
    }

    /// Grows when the file with the credentials changes.
    pub(crate) fn version(&self) -> u64 {
        match self {
            Self::None => 0,
            Self::File { token, .. } => token.loaded_version(),
            Self::Client(oauth) => oauth.credential.version(),
        }
    }

    pub(crate) fn problem(&self) -> Option<String> {
        match self {
            Self::None => None,
            Self::File { token, .. } => token.problem(),
            Self::Client(oauth) => oauth.credential.problem(),
        }
    }
}
