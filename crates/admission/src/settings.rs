//! The `[admission]` table, as written.

use std::path::PathBuf;

use groupd_core::{DEFAULT_CHAIN, Pattern, setup::Setup};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::IgnoredAny};

use crate::{owners::Owner, trust::CONTROLLERS};

const SCHEDULER_USERS: [&str; 1] = ["system:serviceaccount:(yunikorn|kube-system):yunikorn-admin"];

/// The `[admission]` table without the listener's keys, `listen` and `tls`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// 32 or more secret characters for seals. Custom objects need it.
    pub(crate) key_file: Option<PathBuf>,
    /// 32 or more secret characters for the webhook's path.
    pub(crate) secret_path_file: Option<PathBuf>,
    /// The chain for pods.
    pub(crate) chain: String,
    /// Entries of `match` and `chain`, by namespace. The first match applies.
    pub(crate) namespace_chains: Vec<NamespaceChain>,
    /// Anyone may supply a stamp. Leave it off, even with YuniKorn's `bypassAuth`.
    pub(crate) bypass_auth: bool,
    /// `system_users` may supply a stamp.
    pub(crate) bypass_controllers: bool,
    /// The controllers that copy templates to pods. A value replaces the default.
    #[schemars(extend("default" = CONTROLLERS))]
    pub(crate) system_users: Vec<Pattern>,
    /// Submitters who may name any user and groups.
    pub(crate) external_users: Vec<Pattern>,
    /// Login groups whose members may name any user and groups.
    pub(crate) external_groups: Vec<Pattern>,
    /// Entries of `submitter`, `namespaces` and `users`: who may name whom.
    pub(crate) delegates: Vec<Delegate>,
    /// Entries of `submitter` and `namespaces`: services that act for their owner.
    pub(crate) inherit: Vec<Inherit>,
    /// Entries of `submitter`, `namespace`, `user` and `groups`: a team's robots.
    pub(crate) owners: Vec<Owner>,
    /// Submitters whose edits keep a workload's owner.
    pub(crate) keep_owner: Vec<Pattern>,
    /// The key of `userInfo.extra` that holds the real username.
    pub(crate) user_from_extra: Option<String>,
    /// Who can share an application.
    pub(crate) application_scope: Scope,
    /// YuniKorn's service account.
    #[schemars(extend("default" = SCHEDULER_USERS))]
    pub(crate) scheduler_users: Vec<Pattern>,
    /// `"drop"` records no login groups in templates.
    pub(crate) template_groups: TemplateGroups,
    /// `"deny"` refuses a submitter who names someone else.
    pub(crate) on_untrusted: OnUntrusted,
    /// `"creator"` lets a changed template keep its owner.
    pub(crate) on_edit: OnEdit,
    /// Under `bypass_auth`, turns YuniKorn's deprecated label into a stamp.
    pub(crate) convert_label: bool,
    /// Logs and warns, but changes and denies nothing.
    pub(crate) audit_only: bool,
    /// More custom kinds.
    pub(crate) workloads: Vec<CustomKind>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            key_file: None,
            secret_path_file: None,
            chain: DEFAULT_CHAIN.to_owned(),
            namespace_chains: Vec::new(),
            bypass_auth: false,
            bypass_controllers: true,
            system_users: default_system_users(),
            external_users: Vec::new(),
            external_groups: Vec::new(),
            delegates: Vec::new(),
            inherit: Vec::new(),
            owners: Vec::new(),
            keep_owner: Vec::new(),
            user_from_extra: None,
            application_scope: Scope::Identity,
            scheduler_users: built_in(&SCHEDULER_USERS),
            template_groups: TemplateGroups::Keep,
            on_untrusted: OnUntrusted::Overwrite,
            on_edit: OnEdit::Editor,
            convert_label: false,
            audit_only: false,
            workloads: Vec::new(),
        }
    }
}

impl Settings {
    /// Whether the mutating webhook may be skipped, so that the verifying one must see its seal.
    pub(crate) fn seals_reviews(&self) -> bool {
        self.secret_path_file.is_some() && !self.audit_only
    }

    pub(crate) fn scopes_applications(&self) -> bool {
        self.application_scope != Scope::Cluster
    }
}

pub(crate) fn default_system_users() -> Vec<Pattern> {
    built_in(&CONTROLLERS)
}

fn built_in(patterns: &[&str]) -> Vec<Pattern> {
    patterns.iter().flat_map(|pattern| Pattern::new(pattern)).collect()
}

/// The chain for the pods of some namespaces.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NamespaceChain {
    /// The pattern of the namespaces.
    #[serde(rename = "match")]
    pub(crate) namespaces: Pattern,
    /// The chain for their pods.
    pub(crate) chain: String,
}

/// A submitter that may name some users, and no groups.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Delegate {
    /// The pattern of the submitter's name.
    pub(crate) submitter: Pattern,
    /// Where it may name a user.
    pub(crate) namespaces: Vec<Pattern>,
    /// Whom it may name.
    pub(crate) users: Vec<Pattern>,
}

/// A service account that acts for the user of the pod which it runs in. No service does so unless it is listed, since
/// its users must not get the groups of whoever installed it.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Inherit {
    /// The pattern of the service account's name.
    pub(crate) submitter: Pattern,
    /// Where it acts for its user.
    pub(crate) namespaces: Vec<Pattern>,
}

/// What two pods that name one id must have in common to share an application. Groups are no part of it, since a
/// change in the directory would then split a running job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Scope {
    Cluster,
    Namespace,
    Identity,
}

/// A custom resource from which an operator makes pods.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CustomKind {
    /// The API group. Required.
    pub(crate) group: String,
    /// The kind. Required.
    pub(crate) kind: String,
    /// Its plural, if that is irregular.
    resource: Option<String>,
    /// JSON Pointers below `/spec` whose change keeps the owner; `*` is every element.
    #[serde(default)]
    pub(crate) ignore: Vec<String>,
    /// `true` if its pods serve many users.
    pub(crate) service: Option<bool>,
    /// Accounts that count as its operator, whatever their namespace and rights.
    #[serde(default)]
    pub(crate) operators: Vec<Pattern>,
    /// Another resource of its group that has the same operator.
    pub(crate) operated_like: Option<String>,
    /// Remove this key. It is read only so that its error can give the upgrade step.
    #[schemars(with = "serde_json::Value", extend("deprecated" = true))]
    annotations: Option<IgnoredAny>,
}

impl CustomKind {
    /// The chart's templates follow the same rule.
    pub(crate) fn plural(&self) -> String {
        let kind = self.kind.to_lowercase();
        self.resource.clone().unwrap_or_else(|| match kind.strip_suffix('y') {
            Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
            _ if ["s", "x", "ch", "sh"].iter().any(|end| kind.ends_with(end)) => format!("{kind}es"),
            _ => format!("{kind}s"),
        })
    }

    /// A misspelt kind would be admitted untouched.
    pub(crate) fn check(&self, setup: &mut Setup<'_>) {
        if self.group.is_empty() || self.group.contains('/') {
            setup.problem("group", "write the API group without a version, such as \"ray.io\"");
        }
        let is_word =
            |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        if !self.kind.starts_with(char::is_uppercase) || !is_word(&self.kind) {
            setup.problem("kind", "write the kind as in a manifest, such as \"RayCluster\"");
        } else if !is_word(&self.plural()) {
            setup.problem(
                "resource",
                "write the plural as in `kubectl api-resources`, such as \"rayclusters\"",
            );
        }
        if self.annotations.is_some() {
            let message = "groupd now records the owner on the object's own metadata; remove this key. Keep the \
                           operator's entry in `delegates` until `groupd audit` lists none of its objects as unstamped";
            setup.problem("annotations", message);
        }
        self.operators.iter().for_each(|pattern| pattern.check("operators", setup));
    }
}

/// Whether a template records its submitter's login groups.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum TemplateGroups {
    Keep,
    Drop,
}

/// What happens when a submitter names a user whom they may not name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OnUntrusted {
    Overwrite,
    Deny,
}

/// Who owns a workload after its template was changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OnEdit {
    Editor,
    Creator,
}
