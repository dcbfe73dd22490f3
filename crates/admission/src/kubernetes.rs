//! What admission needs to know from the Kubernetes API. Another crate does the reading.

use std::{fmt, sync::Arc};

use async_trait::async_trait;

use crate::{
    annotation::Annotation,
    application,
    kinds::Kind,
    object::{Object, OwnerReference},
};

/// Asks the API server. An error names the cause and the remedy.
#[async_trait]
pub trait Kubernetes: Send + Sync + 'static {
    /// The object of that name, or `None` if there is none.
    async fn get(&self, reference: &Reference) -> Result<Option<Arc<Stored>>, String>;

    /// Whether the account has the rights of an operator over objects of this kind in this namespace: to write their
    /// `status` or, for a kind without that subresource, their `finalizers` in every namespace.
    async fn operates(&self, account: &Account, object: &Reference) -> Result<bool, String>;
}

/// A submitter, as the API server's authorizer knows them.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Account {
    /// The username.
    pub name: String,
    /// The login groups.
    pub groups: Vec<String>,
}

/// A right in every namespace that reviews need.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Right {
    /// Such as `get`.
    pub verb: &'static str,
    /// The API group.
    pub group: String,
    /// Such as `pods`.
    pub plural: String,
}

/// One of Kubernetes' own kinds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Resource {
    /// Such as `apps/v1`.
    pub api_version: &'static str,
    /// Such as `ReplicaSet`.
    pub kind: &'static str,
    /// Such as `replicasets`.
    pub plural: &'static str,
}

impl Resource {
    /// Pods.
    pub const POD: Self = Self::new("v1", "Pod", "pods");
    /// Kubernetes' own kinds with a pod template, each before the kinds that it makes.
    pub const WORKLOADS: [Self; 7] = [
        Self::new("apps/v1", "Deployment", "deployments"),
        Self::new("batch/v1", "CronJob", "cronjobs"),
        Self::new("apps/v1", "ReplicaSet", "replicasets"),
        Self::new("apps/v1", "StatefulSet", "statefulsets"),
        Self::new("apps/v1", "DaemonSet", "daemonsets"),
        Self::new("batch/v1", "Job", "jobs"),
        Self::new("v1", "ReplicationController", "replicationcontrollers"),
    ];
    /// Those whose controllers make pods, and find them by a selector.
    pub(crate) const CONTROLLERS: &[Self] = Self::WORKLOADS.split_at(2).1;

    /// The API group, which is empty for the core one.
    pub fn group(&self) -> &'static str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    const fn new(api_version: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self { api_version, kind, plural }
    }
}

/// What is wanted of an object, and so how old a reading of it may be.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Wanted {
    /// What cannot change. Any earlier reading will do.
    Fixed,
    /// Also what changes once, such as a pod's end. A reading of the last moments will do, and an older one while
    /// the API server fails.
    Recent,
    /// The owner in its metadata, as it is now.
    Owner,
}

/// One object. Its parts hold only what is safe in a URL's path.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Reference {
    /// Such as `ray.io/v1`.
    pub api_version: String,
    /// Such as `RayJob`.
    pub kind: String,
    /// Such as `rayjobs`.
    pub plural: String,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// What tells it from earlier and later objects of that name.
    pub uid: String,
    /// What is wanted of it.
    pub wanted: Wanted,
}

impl Reference {
    /// `None` if no object can be called so.
    fn new([api_version, kind, plural]: [&str; 3], coordinates: [&str; 3], wanted: Wanted) -> Option<Self> {
        let is_name = |name: &str| {
            name.len() <= 253
                && name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
        };
        api_version.splitn(2, '/').chain(coordinates).all(is_name).then(|| {
            let [api_version, kind, plural] = [api_version, kind, plural].map(str::to_owned);
            let [namespace, name, uid] = coordinates.map(str::to_owned);
            Self { api_version, kind, plural, namespace, name, uid, wanted }
        })
    }

    pub(crate) fn to_calling_pod(namespace: &str, name: &str, uid: &str) -> Option<Self> {
        let Resource { api_version, kind, plural } = Resource::POD;
        Self::new([api_version, kind, plural], [namespace, name, uid], Wanted::Recent)
    }

    /// The object that `owner` names, if it is of one of these `kinds`.
    pub(crate) fn to_owner(owner: &OwnerReference<'_>, kinds: &[Resource], namespace: &str) -> Option<Self> {
        let is_its = |kind: &&Resource| *kind.api_version == *owner.api_version && *kind.kind == *owner.kind;
        let Resource { api_version, kind, plural } = *kinds.iter().find(is_its)?;
        // Of all selectors, only a ReplicationController's can change.
        let wanted = if kind == "ReplicationController" { Wanted::Recent } else { Wanted::Fixed };
        Self::new([api_version, kind, plural], [namespace, &owner.name, &owner.uid], wanted)
    }

    /// The object of a custom `kind` with this namespace, name and UID.
    pub(crate) fn to_custom(kind: &Kind, api_version: &str, coordinates: [&str; 3]) -> Option<Self> {
        Self::new([api_version, &kind.name, &kind.plural], coordinates, Wanted::Owner)
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

/// The little that admission reads from a stored object.
#[derive(Debug)]
pub struct Stored {
    pub(crate) uid: String,
    annotations: [Option<String>; Annotation::IDENTITY.len()],
    pub(crate) application: Option<String>,
    /// It has finished, or is being deleted.
    pub(crate) is_over: bool,
    pub(crate) selects_on_id: bool,
    pub(crate) selects_on_legacy_id: bool,
}

impl Stored {
    /// Reads an object as the API server sends it.
    pub fn from_json(json: &str) -> serde_json::Result<Self> {
        let object: Object<'_> = serde_json::from_str(json)?;
        let id = object.application_id().filter(|_| object.is_for_yunikorn());
        Ok(Self {
            uid: object.uid().to_owned(),
            annotations: Annotation::IDENTITY
                .map(|annotation| object.annotation(annotation).map(str::to_owned)),
            application: id.map(|id| application::of_stored(id, object.uid())),
            is_over: object.has_ended() || object.is_terminating(),
            selects_on_id: object.selects_on_id(),
            selects_on_legacy_id: object.selects_on_legacy_id(),
        })
    }

    pub(crate) fn annotation(&self, wanted: Annotation) -> Option<&str> {
        self.annotations[Annotation::IDENTITY.iter().position(|known| *known == wanted)?].as_deref()
    }

    /// About how much memory its texts take.
    pub fn bytes(&self) -> usize {
        self.annotations.iter().chain([&self.application]).flatten().map(String::len).sum()
    }
}
