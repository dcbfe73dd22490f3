//! Reading stored pods and workloads as admission understands them, for `groupd audit`.

use groupd_core::{Chain, Error, Pattern, Resolver, UserName, yunikorn::UserInfo};

use crate::{
    ChainChoice, Kind, Policy, Settings,
    annotation::Annotation,
    application,
    lasting::{Owned, OwnerSeal},
    object::Object,
    patch::Patch,
    settings::OnEdit,
    trust::any_matches,
};

/// An annotation that nothing reads. Being under YuniKorn's prefix, it counts as a change of the template.
const ADOPTED: &str = "yunikorn.apache.org/adopted";

/// An item of a list from the API server.
pub struct Listed<'a>(Object<'a>);

impl<'a> Listed<'a> {
    /// Reads the few fields that matter.
    pub fn from_json(json: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(json).map(Self)
    }

    /// Its namespace and its name.
    pub fn namespaced_name(&self) -> (&str, &str) {
        self.0.namespaced_name()
    }

    /// Its UID.
    pub fn uid(&self) -> &str {
        self.0.uid()
    }

    /// When it was created, as a text that sorts by time.
    pub fn created(&self) -> &str {
        self.0.created()
    }

    /// The API version, the kind and the UID of its controller, or else of its first owner.
    pub fn owner(&self) -> Option<[&str; 3]> {
        let owner = self.0.controller().or_else(|| self.0.owners().next())?;
        Some([&owner.api_version, &owner.kind, &owner.uid])
    }

    /// A pod's identity annotation.
    pub fn stamp(&self) -> Option<&str> {
        self.0.stamp()
    }

    /// The annotation with a pod's login groups.
    pub fn login_groups(&self) -> Option<&str> {
        self.0.login_groups()
    }

    /// Whether a pod or Job has ended.
    pub fn has_ended(&self) -> bool {
        self.0.has_ended()
    }

    /// The application that YuniKorn has a pod in, if it is for YuniKorn.
    pub fn application(&self) -> Option<String> {
        let named = self.0.application_id().map(|id| application::of_stored(id, self.uid()));
        self.0
            .is_for_yunikorn()
            .then(|| named.unwrap_or_else(|| application::shared(self.namespaced_name().0)))
    }

    /// Whether a pod was given its node by someone other than YuniKorn. A node's mirror pod does not count.
    pub fn bypasses_scheduler(&self) -> bool {
        (!self.0.is_for_yunikorn() || self.0.was_created_on_a_node()) && !self.0.is_mirror()
    }
}

/// Whose pods a workload makes.
#[derive(Debug)]
pub struct Ownership {
    /// What it records.
    pub identity: Option<UserInfo>,
    /// Why its pods have no user, if they have none.
    pub unstamped: Option<&'static str>,
    /// Whether its pods keep the application id that they ask for, because it selects on that.
    pub is_unscoped: bool,
    /// The JSON Patch that gives it a new owner; `None` if it can only be created again.
    pub handover: Option<Handover>,
}

/// How a workload gets a new owner.
#[derive(Debug)]
pub enum Handover {
    /// That user sends this JSON Patch, with their name in place of any `NEW_OWNER`.
    ByNewOwner(String),
    /// Someone who may name users sends this JSON Patch, with the name in place of `NEW_OWNER`.
    ByTrusted(String),
}

impl Policy {
    /// Each kind of workload. Without a key, no custom kind can be one.
    pub fn workload_kinds(&self) -> impl Iterator<Item = &Kind> {
        self.kinds.iter().filter(|kind| !kind.is_custom() || self.settings.key_file.is_some())
    }

    /// Whether `workloads` has an entry for this kind.
    pub fn lists(&self, kind: &Kind) -> bool {
        self.settings.workloads.iter().any(|entry| entry.group == kind.group && entry.kind == kind.name)
    }

    /// Whether `key_file` is set and could not be read, so that seals are taken on trust.
    pub fn lacks_its_key(&self) -> bool {
        self.settings.key_file.is_some() && self.keys.is_none()
    }

    /// The chain for the pods of `namespace`.
    pub fn chain<'r>(&self, namespace: &str, resolver: &'r Resolver) -> Result<&'r Chain, Error> {
        resolver.chain(ChainChoice::for_pod(None, Some(namespace)).name(Some(self)))
    }

    /// The users that `owners` gives to what is submitted in `namespace`.
    pub fn teams(&self, namespace: &str) -> impl Iterator<Item = UserName> {
        self.settings.owners.iter().filter_map(move |owner| Some(owner.team(namespace)?.ok()?.user))
    }

    /// Whether `owners` makes what `user` submits in `namespace` a team's.
    pub fn submits_for_a_team(&self, user: &str, namespace: &str) -> bool {
        self.settings.owners.iter().any(|owner| owner.applies(user, namespace))
    }

    /// Whether this is the scheduler's own account.
    pub fn is_scheduler(&self, user: &str) -> bool {
        any_matches(&self.settings.scheduler_users, user)
    }

    /// Whether this is one of `system_users`.
    pub fn is_controller(&self, user: &str) -> bool {
        any_matches(&self.settings.system_users, user)
    }

    /// What `listed`, of one of the [kinds of workload](Self::workload_kinds), records. `now` is any text that an
    /// earlier handover has not used.
    pub fn ownership(&self, kind: &Kind, listed: &Listed<'_>, now: &str) -> Ownership {
        let template = listed.0.template().ok().flatten().filter(|_| !kind.is_custom());
        let holder = template.as_ref().unwrap_or(&listed.0);
        let written = holder.annotation(kind.record());
        let parsed = || written.and_then(|text| UserInfo::parse(text).ok());
        let seal = holder.annotation(Annotation::OwnerSeal);
        let owned = match &self.keys {
            _ if !kind.is_custom() => parsed().filter(|it| !self.is_controller(&it.user)).map(Owned::By),
            Some(keys) => {
                Some(OwnerSeal { keys, namespace: listed.namespaced_name().0, kind }.open(written, seal))
            }
            None => seal.and_then(|_| parsed()).map(Owned::By),
        };
        let (identity, unstamped) = match owned {
            Some(Owned::By(identity)) => (Some(identity), None),
            Some(Owned::Unproven) => {
                (None, Some("its owner was sealed with another key, so its pods are denied"))
            }
            _ if kind.is_custom() => {
                (None, Some("it has no owner on record, so its pods run as its operator"))
            }
            _ if written.is_none() && self.settings.bypass_auth && holder.label().is_some() => (None, None),
            _ => (None, Some("its pods run as their controller")),
        };

        let is_kept = self.settings.on_edit == OnEdit::Creator
            && (identity.is_some() || !kind.is_custom() && written.is_some());
        let mut patch = Patch::at(kind.template, holder);
        if is_kept || kind.is_custom() {
            // The time makes it differ from anything that was planted.
            patch.set(kind.record(), Some(&format!(r#"{{"user":"NEW_OWNER","since":"{now}"}}"#)));
        } else {
            patch.annotate(ADOPTED, now);
        }
        let patch = serde_json::to_string(&patch.changes).unwrap_or_default();
        let handover = if is_kept { Handover::ByTrusted(patch) } else { Handover::ByNewOwner(patch) };
        let is_unscoped =
            self.settings.scopes_applications() && !kind.is_custom() && listed.0.selects_on_id();
        Ownership { identity, unstamped, is_unscoped, handover: Some(handover).filter(|_| !kind.is_job()) }
    }

    /// What `doctor` holds against YuniKorn's own settings.
    pub fn trust(&self) -> Trusted<'_> {
        let Settings { bypass_auth, external_users, external_groups, delegates, .. } = &self.settings;
        let delegates = delegates.iter().map(|entry| &entry.submitter).collect();
        Trusted { everyone: *bypass_auth, users: external_users, groups: external_groups, delegates }
    }
}

/// Who may name other users.
pub struct Trusted<'a> {
    /// By `bypass_auth`.
    pub everyone: bool,
    /// By `external_users`.
    pub users: &'a [Pattern],
    /// By `external_groups`.
    pub groups: &'a [Pattern],
    /// The submitters of `delegates`.
    pub delegates: Vec<&'a Pattern>,
}
