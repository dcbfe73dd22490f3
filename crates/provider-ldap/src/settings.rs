//! The keys of an `ldap` provider, as written.

use std::{path::PathBuf, time::Duration};

use groupd_core::provider::KeyRoles;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What Active Directory knows an account or a group by.
pub(crate) const ACCOUNT_NAME: &str = "sAMAccountName";

/// What the keys of [`Settings`] mean for cached answers and rejected credentials.
pub const KEY_ROLES: KeyRoles = KeyRoles {
    proof: &["bind_password_file", "client_key_file"],
    transport: &[
        "ca_file",
        "srv_site",
        "dns_servers",
        "start_tls",
        "insecure_plaintext",
        "page_size",
        "idle_timeout",
        "max_lifetime",
        "group_name_ttl",
    ],
    account: &["bind_dn"],
    urls: &["urls"],
    service: &["preset", "srv_domain"],
};

/// The keys of a provider of type `ldap`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The kind of directory.
    pub(crate) preset: Preset,
    /// Servers with the same data, the preferred one first. Default: required, or `srv_domain`.
    pub(crate) urls: Vec<String>,
    /// In place of `urls`, the domain whose SRV records name the servers.
    pub(crate) srv_domain: Option<String>,
    /// The Active Directory site to prefer.
    pub(crate) srv_site: Option<String>,
    /// Finds the forest's Global Catalogs.
    pub(crate) srv_global_catalog: bool,
    /// The servers to ask for SRV records. Default: the system's.
    pub(crate) dns_servers: Vec<String>,
    /// The top of the directory, unless both other bases are set. Required.
    pub(crate) base_dn: Option<String>,
    /// The account to bind as. There is no Kerberos. Default: anonymous.
    pub(crate) bind_dn: Option<String>,
    /// The bind account's password.
    pub(crate) bind_password_file: Option<PathBuf>,
    /// The CAs to trust. Default: the system's.
    pub(crate) ca_file: Option<PathBuf>,
    /// A client certificate.
    pub(crate) client_cert_file: Option<PathBuf>,
    /// The client certificate's unencrypted key.
    pub(crate) client_key_file: Option<PathBuf>,
    /// Binds by the client certificate.
    pub(crate) sasl_external: bool,
    /// Encrypts `ldap://` URLs.
    pub(crate) start_tls: bool,
    /// Allows an unencrypted password beyond loopback.
    pub(crate) insecure_plaintext: bool,
    /// Includes the groups of groups.
    pub(crate) nested: bool,
    /// How groups are found. Default: by preset.
    pub(crate) membership: Option<Membership>,
    /// Where users are. Default: by preset.
    pub(crate) user_base_dn: Option<String>,
    /// Finds a user; `{user}` is the username. Default: by preset.
    pub(crate) user_filter: Option<String>,
    /// Where groups are. Default: by preset.
    pub(crate) group_base_dn: Option<String>,
    /// Finds a member's groups; `{dn}` is its DN, and `{user}` the username. Default: by preset.
    pub(crate) group_filter: Option<String>,
    /// Holds a group's name. Default: `cn`; `sAMAccountName` in Active Directory.
    pub(crate) group_name_attribute: Option<String>,
    /// The form of groups' names.
    pub(crate) name_groups_by: Option<Naming>,
    /// What `member-of` reads.
    pub(crate) member_of_attribute: String,
    /// `"found"` lets expired accounts keep their groups.
    pub(crate) expired_accounts: ExpiredAccounts,
    /// Lets the server follow aliases.
    pub(crate) dereference_aliases: bool,
    /// The entries in one page.
    pub(crate) page_size: u16,
    /// When an idle connection is closed.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub(crate) idle_timeout: Duration,
    /// When any connection is replaced.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub(crate) max_lifetime: Duration,
    /// How long groups' names are remembered.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub(crate) group_name_ttl: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            preset: Preset::Openldap,
            urls: Vec::new(),
            srv_domain: None,
            srv_site: None,
            srv_global_catalog: false,
            dns_servers: Vec::new(),
            base_dn: None,
            bind_dn: None,
            bind_password_file: None,
            ca_file: None,
            client_cert_file: None,
            client_key_file: None,
            sasl_external: false,
            start_tls: false,
            insecure_plaintext: false,
            nested: true,
            membership: None,
            user_base_dn: None,
            user_filter: None,
            group_base_dn: None,
            group_filter: None,
            group_name_attribute: None,
            name_groups_by: None,
            member_of_attribute: "memberOf".into(),
            expired_accounts: ExpiredAccounts::Disabled,
            dereference_aliases: false,
            page_size: 500,
            // Below the four minutes after which some cloud load balancers forget a connection.
            idle_timeout: Duration::from_secs(120),
            max_lifetime: Duration::from_secs(600),
            group_name_ttl: Duration::from_secs(300),
        }
    }
}

/// A kind of directory. It gives the defaults for where and how to search.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Preset {
    Openldap,
    Posix,
    ActiveDirectory,
    Freeipa,
}

/// How a user's groups are found.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Membership {
    /// Search for the groups that list the user.
    Search,
    /// Read the groups that the user's entry lists.
    MemberOf,
    /// As `Search`, with the server following the nesting.
    InChain,
    /// Read the SIDs that Active Directory would put into the user's logon token.
    TokenGroups,
}

/// What a group is named by. Unless it is set, that is `group_name_attribute`, of whose values each names one group.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Naming {
    /// The value of `group_name_attribute`, however many groups have it.
    Attribute,
    /// Its DN, in lower case.
    Dn,
    /// The values in its DN below the groups' base, from the top.
    Path,
}

/// What a lookup makes of an account whose end has passed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ExpiredAccounts {
    Found,
    #[serde(alias = "absent")]
    #[schemars(extend("enum" = ["disabled", "absent"]))]
    Disabled,
}

impl Preset {
    pub(crate) fn user_filter(self) -> &'static str {
        match self {
            Self::Openldap => "(uid={user})",
            Self::Posix | Self::Freeipa => "(&(objectClass=posixAccount)(uid={user}))",
            // A computer is of class `user` too, but not of category `person`. Nor is a managed service account.
            Self::ActiveDirectory => {
                "(&(|(sAMAccountName={user})(userPrincipalName={user}))\
                 (|(&(objectCategory=person)(objectClass=user))(objectClass=msDS-ManagedServiceAccount)\
                 (objectClass=msDS-GroupManagedServiceAccount)(objectClass=msDS-DelegatedManagedServiceAccount)))"
            }
        }
    }

    pub(crate) fn group_filter(self) -> &'static str {
        match self {
            Self::Openldap => {
                "(|(&(|(objectClass=groupOfNames)(objectClass=groupOfMembers)(objectClass=groupOfURLs)\
                 (objectClass=group))(member={dn}))(&(objectClass=groupOfUniqueNames)(uniqueMember={dn})))"
            }
            Self::Posix => "(&(objectClass=posixGroup)(memberUid={user}))",
            Self::ActiveDirectory => "(&(objectClass=group)(member={dn}))",
            Self::Freeipa => "(&(objectClass=groupOfNames)(member={dn}))",
        }
    }

    pub(crate) fn group_name_attribute(self) -> &'static str {
        if self == Self::ActiveDirectory { ACCOUNT_NAME } else { "cn" }
    }

    /// What goes before `base_dn` to reach the users, and the groups.
    pub(crate) fn containers(self) -> [&'static str; 2] {
        if self == Self::Freeipa { ["cn=users,cn=accounts,", "cn=groups,cn=accounts,"] } else { ["", ""] }
    }

    pub(crate) fn membership(self, nested: bool) -> Membership {
        match (self, nested) {
            (Self::ActiveDirectory, true) => Membership::TokenGroups,
            (Self::ActiveDirectory, false) | (Self::Freeipa, true) => Membership::MemberOf,
            // FreeIPA's `memberOf` holds indirect groups too, so only a search tells the direct ones.
            (Self::Freeipa, false) | (Self::Openldap | Self::Posix, _) => Membership::Search,
        }
    }
}
