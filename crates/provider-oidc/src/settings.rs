//! The provider's keys in the configuration.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use groupd_core::{
    UserName,
    provider::Backend,
    setup::Setup,
    watch::{Watched, read_text},
};
use groupd_http_client::{Client, parse_url};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use crate::{
    claim::Claim,
    issuer::{Issuer, Location, MANY_TENANTS, is_of_many_tenants},
    jwks::KeySet,
    mapping::Mapping,
    verifier::{Keys, Userinfo, Verifier},
};

const GROUPS_CLAIM: &str = "groups";

/// The keys of a provider of type `oidc`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Exactly the tokens' `iss`, with any final `/`. Required.
    pub issuer: String,
    /// `aud` must hold one of these. Required.
    audiences: Vec<String>,
    /// A claim that users cannot edit.
    username_claim: String,
    /// Goes before the username. Give each issuer its own, or one can name another's users.
    pub username_prefix: String,
    /// Claims that hold a group or a list of groups.
    #[schemars(extend("default" = [GROUPS_CLAIM]))]
    groups_claims: Option<Vec<String>>,
    /// Characters at which a claim's text is split.
    group_separators: Option<String>,
    /// Takes an object's keys as groups.
    groups_from_keys: bool,
    /// Claims that must have these values.
    required_claims: BTreeMap<String, String>,
    /// The URL of the issuer's keys. Default: by discovery.
    jwks_url: Option<String>,
    /// A file with the issuer's keys.
    jwks_file: Option<PathBuf>,
    /// How long a withdrawn key still works.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    jwks_refresh: Duration,
    /// The CAs to trust. Default: the system's.
    ca_file: Option<PathBuf>,
    /// The leeway on `exp` and `nbf`.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    clock_skew: Duration,
    /// `true` also asks the userinfo endpoint, with an access token.
    userinfo: Option<bool>,
    /// The userinfo endpoint. Default: by discovery.
    userinfo_url: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            issuer: String::new(),
            audiences: Vec::new(),
            username_claim: "sub".into(),
            username_prefix: String::new(),
            groups_claims: None,
            group_separators: None,
            groups_from_keys: false,
            required_claims: BTreeMap::new(),
            jwks_url: None,
            jwks_file: None,
            jwks_refresh: Duration::from_secs(300),
            ca_file: None,
            clock_skew: Duration::from_secs(30),
            userinfo: None,
            userinfo_url: None,
        }
    }
}

/// Builds the provider. Inside a tokio runtime it starts fetching the issuer's keys in the background.
pub fn build(settings: Settings, setup: &mut Setup<'_>) -> Option<Backend> {
    let problems = settings.problems();
    for (key, message) in &problems {
        setup.problem(key, message);
    }
    let client = Client::new(settings.ca_file.as_deref(), setup).map(Arc::new);
    let userinfo = match (&settings.userinfo_url, settings.userinfo) {
        (Some(_), Some(false)) | (None, None | Some(false)) => Some(Userinfo::Off),
        (Some(url), _) => setup.take("userinfo_url", parse_url(url)).map(Userinfo::At),
        (None, Some(true)) => Some(Userinfo::Discovered),
    };
    let location = match (&settings.jwks_url, &settings.jwks_file) {
        (Some(url), _) => setup.take("jwks_url", parse_url(url)).map(Location::Keys),
        (None, None) if !settings.issuer.is_empty() => setup
            .take("issuer", discovery_url(&settings.issuer))
            .map(|url| Location::Discovery { url, issuer: settings.issuer.clone() }),
        (None, _) => None,
    };
    let file = settings.jwks_file.as_deref().and_then(|path| key_file(path, setup));
    let (client, userinfo) = (client?, userinfo.filter(|_| problems.is_empty())?);
    let keys = match file {
        Some(file) => Keys::File(file),
        None => Keys::Fetched(Issuer::start(location?, client.clone(), settings.jwks_refresh)),
    };
    let mapping = Mapping {
        username: Claim::new(settings.username_claim),
        prefix: settings.username_prefix,
        has_default_groups: settings.groups_claims.is_none(),
        groups: settings
            .groups_claims
            .unwrap_or_else(|| vec![GROUPS_CLAIM.into()])
            .into_iter()
            .map(Claim::new)
            .collect(),
        separators: settings.group_separators,
        from_keys: settings.groups_from_keys,
        required: settings
            .required_claims
            .into_iter()
            .map(|(name, value)| (Claim::new(name), value))
            .collect(),
    };
    for doubt in mapping.doubts() {
        setup.note("groups_claims", format!("{}; {}", doubt.what, doubt.remedy));
    }
    let Settings { issuer, audiences, clock_skew, .. } = settings;
    Some(Backend::Token(Arc::new(Verifier {
        issuer,
        audiences,
        clock_skew,
        mapping,
        keys,
        userinfo,
        client,
    })))
}

impl Settings {
    fn problems(&self) -> Vec<(&'static str, &'static str)> {
        let discovers = self.jwks_url.is_none() && self.jwks_file.is_none();
        let refresh = Duration::from_secs(1)..=Duration::from_secs(86_400);
        [
            (self.issuer.is_empty(), "issuer", "it is missing; set it to the `iss` claim of your tokens"),
            (
                self.audiences.is_empty() || self.audiences.iter().any(String::is_empty),
                "audiences",
                "it must list the client ids whose tokens count, and none may be empty",
            ),
            (is_of_many_tenants(&self.issuer), "issuer", MANY_TENANTS),
            (
                self.username_prefix == "-",
                "username_prefix",
                r#""-" means none to the API server, but here it would make "-ada" of "ada"; write """#,
            ),
            (self.username_claim.is_empty(), "username_claim", "it is empty; name a claim, such as \"sub\""),
            (
                UserName::new(&format!("{}x", self.username_prefix)).is_err(),
                "username_prefix",
                "no username can start with it; remove leading spaces and control characters, or shorten it",
            ),
            (
                self.groups_claims.iter().flatten().any(String::is_empty),
                "groups_claims",
                "one is empty; remove it",
            ),
            (
                self.group_separators.as_ref().is_some_and(|text| text.contains(char::is_alphanumeric)),
                "group_separators",
                "it holds a letter or digit; give the characters themselves, such as \",\"",
            ),
            (self.required_claims.contains_key(""), "required_claims", "a claim's name is empty; remove it"),
            (
                self.jwks_url.is_some() && self.jwks_file.is_some(),
                "jwks_file",
                "`jwks_url` is set too; keep one of them",
            ),
            (!refresh.contains(&self.jwks_refresh), "jwks_refresh", "it must be between 1s and 24h"),
            (self.clock_skew > Duration::from_secs(600), "clock_skew", "it must be at most 10m"),
            (
                self.userinfo == Some(true) && self.userinfo_url.is_none() && !discovers,
                "userinfo",
                "without discovery its address is unknown; set `userinfo_url`",
            ),
        ]
        .into_iter()
        .filter_map(|(wrong, key, message)| wrong.then_some((key, message)))
        .collect()
    }
}

fn discovery_url(issuer: &str) -> Result<Url, String> {
    const SUFFIX: &str = "/.well-known/openid-configuration";
    let url = parse_url(issuer)?;
    if url.query().is_some() || url.fragment().is_some() || issuer.ends_with(SUFFIX) {
        return Err(format!("it must be the `iss` claim of your tokens; remove any query, and {SUFFIX}"));
    }
    parse_url(&format!("{}{SUFFIX}", issuer.trim_end_matches('/')))
}

fn key_file(path: &Path, setup: &mut Setup<'_>) -> Option<Watched<KeySet>> {
    let path = setup.path(path);
    let watched = Watched::open(vec![path.clone()], move || {
        let document = serde_json::from_str(&read_text(&path)?).unwrap_or_default();
        let name = path.display().to_string();
        let keys = KeySet::read(&document, &name)?;
        keys.problem(&name).map_or(Ok(keys), Err)
    });
    setup.take("jwks_file", watched)
}
