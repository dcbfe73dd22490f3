//! From settings to a provider: what each preset makes of the keys.

use std::sync::Arc;

use groupd_core::{provider::Backend, setup::Setup};
use groupd_http_client::{Client, parse_url};
use url::Url;

use crate::{
    api::Api,
    auth::{self, Defaults},
    directory::{HttpDirectory, Service},
    found_users::KNOWN_USER_REMEDY,
    generic::{Generic, UNPROVEN_URL},
    presets::{Entra, Google, Keycloak, Matching, Okta, Preset, Scim},
    settings::{CUSTOMER, GROUPS_POINTER, GroupNames, LookupBy, SecretIn, Settings, Vendor},
    urls::below,
};

/// Builds the provider. Nothing is sent before the first lookup.
pub fn build(settings: Settings, setup: &mut Setup<'_>) -> Option<Backend> {
    let keys_fit = settings.check_keys(setup);
    let client = Client::new(settings.ca_file.as_deref(), setup);
    let (service, defaults) = match settings.preset {
        None => (settings.generic(setup), Defaults::default()),
        Some(vendor) => settings.preset(vendor, setup),
    };
    let auth = auth::build(&settings, defaults, setup);
    let service = service.filter(|_| keys_fit)?;
    // Written out, "name" asks that groups of one name be one group.
    let keeps_apart = matches!(settings.group_names, None | Some(GroupNames::Path));
    let api = Api::new(client?, auth?, service.dialect());
    Some(Backend::Directory(Arc::new(HttpDirectory {
        api,
        service,
        known_user: settings.known_user,
        nesting: Default::default(),
        namesakes: keeps_apart.then(Default::default),
    })))
}

impl Settings {
    /// Reports the keys that are set and would have no effect.
    fn check_keys(&self, setup: &mut Setup<'_>) -> bool {
        let is = |vendor| self.preset == Some(vendor);
        let generic = (self.preset.is_none(), "the form without a `preset`");
        let preset = (self.preset.is_some(), "presets");
        let keycloak = (is(Vendor::Keycloak), "the preset \"keycloak\"");
        let nesting = (
            is(Vendor::Keycloak) || is(Vendor::Scim) || is(Vendor::Google),
            "the presets \"google\", \"keycloak\" and \"scim\"",
        );
        let google = (is(Vendor::Google), "the preset \"google\"");
        let keys = [
            ("groups_pointer", self.groups_pointer.is_some(), generic),
            ("next_pointer", self.next_pointer.is_some(), generic),
            ("lookup_by", self.lookup_by.is_some(), preset),
            ("match_case", self.match_case.is_some(), preset),
            ("group_names", self.group_names.is_some(), preset),
            ("group_names", preset.0 && self.group_names == Some(GroupNames::Path), keycloak),
            ("nested", self.nested.is_some(), nesting),
            ("customer", self.customer.is_some(), google),
            ("service_account_file", self.service_account_file.is_some(), google),
            (
                "client_id",
                self.client_id.is_some(),
                (!google.0, "other services than Google, which takes a `service_account_file`"),
            ),
            ("realm", self.realm.is_some(), keycloak),
            ("tenant", self.tenant.is_some(), (is(Vendor::Entra), "the preset \"entra\"")),
        ];
        let misplaced = keys.into_iter().filter(|(_, is_set, (applies, _))| *is_set && !applies);
        let report =
            |(key, _, (_, owner))| setup.problem(key, format!("this is only for {owner}; remove it"));
        misplaced.map(report).count() == 0
    }

    fn generic(&self, setup: &mut Setup<'_>) -> Option<Service> {
        if self.known_user.is_none() {
            setup.note("known_user", format!("{UNPROVEN_URL}; {KNOWN_USER_REMEDY}"));
        }
        let (names, next) = (self.groups_pointer.as_deref(), self.next_pointer.as_deref());
        Generic::new(self.url.as_deref(), names.unwrap_or(GROUPS_POINTER), next, setup).map(Service::Generic)
    }

    fn preset(&self, vendor: Vendor, setup: &mut Setup<'_>) -> (Option<Service>, Defaults) {
        let base = setup.take("url", self.base_url(vendor));
        let names = |default| self.group_names.unwrap_or(default);
        let mut defaults = Defaults { required: vendor != Vendor::Scim, ..Defaults::default() };
        let preset: Option<Box<dyn Preset>> = match vendor {
            Vendor::Entra => {
                let login = Url::parse("https://login.microsoftonline.com").ok();
                let token_url = |(login, tenant)| below(&login, &[tenant, "oauth2", "v2.0", "token"]);
                defaults.token_url = login.zip(self.tenant.as_deref()).map(token_url);
                defaults.token_url_from = Some("tenant");
                if matches!(self.tenant.as_deref(), Some("common" | "organizations" | "consumers")) {
                    setup.problem("tenant", "that is no single tenant; write your tenant's id");
                }
                defaults.secret_in = SecretIn::Body;
                defaults.scope =
                    base.as_ref().map(|base| format!("{}/.default", base.origin().ascii_serialization()));
                if self.client_key_file.is_some()
                    && self.client_certificate_file.is_none()
                    && self.client_key_id.is_none()
                {
                    setup.note(
                        "client_key_file",
                        "Entra ID knows a key by its certificate; set `client_certificate_file`",
                    );
                }
                base.map(|base| Box::new(Entra { base, names: names(GroupNames::Id) }) as _)
            }
            Vendor::Google => {
                defaults.token_url = Url::parse("https://oauth2.googleapis.com/token").ok();
                let scope = |kind| format!("https://www.googleapis.com/auth/admin.directory.{kind}.readonly");
                defaults.scope = Some(["user", "group"].map(scope).join(" "));
                defaults.usual_key = "service_account_file";
                base.map(|base| {
                    Box::new(Google {
                        base: below(&base, &["admin", "directory", "v1"]),
                        customer: self.customer.clone().unwrap_or_else(|| CUSTOMER.into()),
                        names: names(GroupNames::Name),
                        nested: self.nested.unwrap_or(true),
                    }) as _
                })
            }
            Vendor::Okta => {
                defaults.token_url = base.as_ref().map(|base| below(base, &["oauth2", "v1", "token"]));
                defaults.scope = Some("okta.users.read okta.groups.read".into());
                defaults.scheme = "SSWS";
                if self.client_secret_file.is_some() && self.token_url.is_none() {
                    setup.warn(
                        "client_secret_file",
                        "Okta's API takes no client secret; use `client_key_file`",
                    );
                }
                base.map(|base| Box::new(Okta { base, names: names(GroupNames::Name) }) as _)
            }
            Vendor::Keycloak => {
                let realm = self.realm.as_deref().filter(|realm| !realm.is_empty());
                let realm = setup.take("realm", realm.ok_or("it is missing; name the realm of the users"));
                base.zip(realm).map(|(base, realm)| {
                    let token_path = ["realms", realm, "protocol", "openid-connect", "token"];
                    defaults.token_url = Some(below(&base, &token_path));
                    let realm = below(&base, &["admin", "realms", realm]);
                    let nested = self.nested.unwrap_or(true);
                    Box::new(Keycloak {
                        realm,
                        names: names(GroupNames::Path),
                        nested,
                        federation: Default::default(),
                    }) as _
                })
            }
            Vendor::Scim => base.map(|base| {
                Box::new(Scim::new(base, names(GroupNames::Name), self.nested == Some(true))) as _
            }),
        };
        // A token URL that follows from a wrong `url` or `realm` is not a second problem.
        defaults.derived = matches!(vendor, Vendor::Okta | Vendor::Keycloak);
        let matching = Matching {
            by: self.lookup_by.unwrap_or(LookupBy::Name),
            // Keycloak stores and issues names in lower case, so any other spelling comes from somewhere else.
            case: self.match_case.unwrap_or(vendor == Vendor::Keycloak),
        };
        (preset.map(|preset| Service::Preset(preset, matching)), defaults)
    }

    fn base_url(&self, vendor: Vendor) -> Result<Url, String> {
        let (example, extra) = match vendor {
            Vendor::Entra => ("https://graph.microsoft.com", "/v1.0/"),
            Vendor::Google => ("https://admin.googleapis.com", "/admin/directory/"),
            Vendor::Okta => ("https://your-org.okta.com", "/api/v1/"),
            Vendor::Keycloak => ("https://sso.example.org", "/realms/"),
            Vendor::Scim => ("https://id.example.org/scim/v2", "/Users/"),
        };
        let text =
            self.url.as_deref().or(matches!(vendor, Vendor::Entra | Vendor::Google).then_some(example));
        let text = text.ok_or_else(|| format!("it is missing; set it like {example}"))?;
        let url = parse_url(text)?;
        if text.contains("{user}") || url.query().is_some() || format!("{}/", url.path()).contains(extra) {
            return Err(format!(
                "the preset adds the rest of the URL itself; shorten it to the like of {example}"
            ));
        }
        Ok(url)
    }
}
