//! The provider's keys in the configuration.

use std::path::PathBuf;

use groupd_core::UserName;
use groupd_core::provider::KeyRoles;
use schemars::JsonSchema;
use serde::Deserialize;

/// What the keys of [`Settings`] mean for cached answers and rejected credentials.
pub const KEY_ROLES: KeyRoles = KeyRoles {
    proof: &[
        "token_file",
        "token_scheme",
        "client_secret_file",
        "client_secret_in",
        "client_key_file",
        "client_key_id",
        "client_certificate_file",
        "client_assertion_file",
        "service_account_file",
    ],
    transport: &["ca_file", "known_user"],
    account: &["client_id", "token_url", "tenant", "admin_user"],
    urls: &["url"],
    service: &["preset", "realm"],
};

pub(crate) const GROUPS_POINTER: &str = "/groups";
pub(crate) const CUSTOMER: &str = "my_customer";

/// The keys of a provider of type `http`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// `entra`, `google`, `okta`, `keycloak` or `scim`.
    pub(crate) preset: Option<Vendor>,
    /// The service's address. Without a preset, it holds `{user}`.
    pub(crate) url: Option<String>,
    /// The CAs to trust. Default: the system's.
    pub(crate) ca_file: Option<PathBuf>,
    /// A lasting account, by which groupd recognises an outage. Default: a preset picks one.
    pub(crate) known_user: Option<UserName>,

    /// Without a preset, a JSON Pointer to the names; `*` is every element.
    #[schemars(extend("default" = GROUPS_POINTER))]
    pub(crate) groups_pointer: Option<String>,
    /// Without a preset, a JSON Pointer to the next page's URL; `""` for no pages.
    pub(crate) next_pointer: Option<String>,

    /// Entra ID's tenant.
    pub(crate) tenant: Option<String>,
    /// Keycloak's realm.
    pub(crate) realm: Option<String>,
    /// Google's customer id.
    #[schemars(extend("default" = CUSTOMER))]
    pub(crate) customer: Option<String>,
    /// `"id"` if usernames are the service's ids. Default: `"name"`.
    pub(crate) lookup_by: Option<LookupBy>,
    /// Whether a username's case must match. Default: `true` only for `keycloak`.
    pub(crate) match_case: Option<bool>,
    /// What stands for a group. Default: `"id"` for `entra`, `"path"` for `keycloak`, else `"name"`.
    pub(crate) group_names: Option<GroupNames>,
    /// Adds parent groups. Default: `true` for `google` and `keycloak`, `false` for `scim`.
    pub(crate) nested: Option<bool>,

    /// A token for the `Authorization` header.
    pub(crate) token_file: Option<PathBuf>,
    /// The word before the token. Default: `"Bearer"`; `"SSWS"` for `okta`.
    pub(crate) token_scheme: Option<String>,
    /// The OAuth token endpoint. Default: by preset.
    pub(crate) token_url: Option<String>,
    /// The OAuth scopes. Default: by preset.
    pub(crate) scopes: Option<Vec<String>>,
    /// The OAuth client.
    pub(crate) client_id: Option<String>,
    /// The client's secret.
    pub(crate) client_secret_file: Option<PathBuf>,
    /// Where the secret is sent. Default: `"header"`; `"body"` for `entra`.
    pub(crate) client_secret_in: Option<SecretIn>,
    /// The client's RSA key, as PEM.
    pub(crate) client_key_file: Option<PathBuf>,
    /// The `kid` of the client's key.
    pub(crate) client_key_id: Option<String>,
    /// The certificate of the client's key, for Entra ID.
    pub(crate) client_certificate_file: Option<PathBuf>,
    /// A ready JWT, as from Entra Workload ID.
    pub(crate) client_assertion_file: Option<PathBuf>,
    /// The JSON key of a Google service account.
    pub(crate) service_account_file: Option<PathBuf>,
    /// The Google administrator whom groupd acts as.
    pub(crate) admin_user: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Vendor {
    Entra,
    Google,
    Okta,
    Keycloak,
    Scim,
}

/// What a username is to the service.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LookupBy {
    Name,
    Id,
}

/// What stands for a group in the answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum GroupNames {
    Name,
    Id,
    Path,
}

/// Where a token request carries the client secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SecretIn {
    Header,
    Body,
}
