//! A stored pod. Its images, arguments and environment are never read.

use std::collections::BTreeMap;

use groupd_core::yunikorn::{LOGIN_GROUPS_ANNOTATION, USER_INFO_ANNOTATION, UserInfo};
use groupd_core::{GroupName, Request};
use serde::Deserialize;

use crate::{Amounts, Sizes, request::of_gang, requested_queue};

/// The annotation in which a pod keeps the warnings of its admission, one a line.
pub const WARNING_ANNOTATION: &str = "groupd.internal/warning";
const APP_ID: &str = "yunikorn.apache.org/app-id";

/// A pod, as the API server gives it.
#[derive(Debug, Clone, Deserialize)]
pub struct Pod {
    pub(super) metadata: Metadata,
    pub(super) spec: Spec,
    #[serde(default)]
    pub(super) status: Status,
}

#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    pub(super) namespace: String,
    name: String,
    pub(super) uid: String,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    owner_references: Vec<Named>,
}

#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default)]
pub(super) struct Named {
    kind: String,
    pub(super) name: String,
}

#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spec {
    pub(super) scheduler_name: String,
    pub(super) node_name: Option<String>,
    pub(super) scheduling_gates: Vec<Named>,
    #[serde(flatten)]
    sizes: Sizes,
}

#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Status {
    pub(super) phase: String,
    pub(super) reason: Option<String>,
    pub(super) message: Option<String>,
    start_time: Option<String>,
    conditions: Vec<Condition>,
}

#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default)]
struct Condition {
    #[serde(rename = "type")]
    kind: String,
    status: String,
    message: Option<String>,
}

impl Pod {
    /// Its namespace and name, with a slash between.
    pub fn name(&self) -> String {
        format!("{}/{}", self.metadata.namespace, self.metadata.name)
    }

    /// Whether YuniKorn is its scheduler.
    pub fn is_for_yunikorn(&self) -> bool {
        self.spec.scheduler_name == "yunikorn"
    }

    /// Whether it has succeeded or failed.
    pub fn has_ended(&self) -> bool {
        matches!(&*self.status.phase, "Succeeded" | "Failed")
    }

    /// Whether it has, or had, a node.
    pub fn has_node(&self) -> bool {
        self.spec.node_name.is_some()
    }

    /// When its node took it, in RFC 3339.
    pub fn start_time(&self) -> Option<&str> {
        self.status.start_time.as_deref()
    }

    /// What it takes of a limit.
    pub fn asks(&self) -> Amounts {
        self.spec.sizes.asks()
    }

    /// The id of its application.
    pub fn application(&self) -> String {
        let Metadata { namespace, uid, .. } = &self.metadata;
        let sources = [
            self.label(APP_ID),
            self.annotation(APP_ID),
            self.label("applicationId"),
            self.label("spark-app-selector"),
        ];
        match sources.into_iter().flatten().next() {
            Some(id) => {
                id.strip_suffix("-uniqueautogen").map_or(id.to_owned(), |start| format!("{start}-{uid}"))
            }
            None => format!("{:.63}", format!("yunikorn-{namespace}-autogen")),
        }
    }

    /// Its user and groups, as they were recorded.
    pub fn identity(&self) -> Option<UserInfo> {
        UserInfo::parse(self.annotation(USER_INFO_ANNOTATION)?).ok()
    }

    /// The lookup that gives the groups which it would get today.
    pub fn lookup(&self) -> Option<Request> {
        let mut lookup = Request::for_user(self.identity()?.user);
        (lookup.groups, lookup.is_renamed) = (Some(self.login_groups()?), true);
        Some(lookup)
    }

    fn login_groups(&self) -> Option<Vec<GroupName>> {
        serde_json::from_str(self.annotation(LOGIN_GROUPS_ANNOTATION)?).ok()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.metadata.labels.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(super) fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(super) fn asked_queue(&self) -> Option<&str> {
        requested_queue(|key| self.label(key), |key| self.annotation(key))
    }

    pub(super) fn gang(&self) -> Option<Amounts> {
        of_gang(self.annotation("yunikorn.apache.org/task-groups")?)
    }

    /// Whether its gang fails, where others go on one by one, if it is not whole in time.
    pub(super) fn has_hard_gang(&self) -> bool {
        let parameters = self.annotation("yunikorn.apache.org/schedulingPolicyParameters");
        parameters.is_some_and(|all| all.split(' ').any(|one| one == "gangSchedulingStyle=Hard"))
    }

    /// What its scheduler has written on it.
    pub(super) fn unscheduled_because(&self) -> Option<&str> {
        let mut conditions = self.status.conditions.iter();
        conditions.find(|it| it.kind == "PodScheduled" && it.status == "False")?.message.as_deref()
    }

    /// How it came by its user, as far as the pod shows that.
    pub(super) fn origin(&self) -> String {
        let Some(UserInfo { user, .. }) = self.identity() else {
            return "It records no user, so groupd did not admit it.".into();
        };
        match self.metadata.owner_references.first() {
            _ if self.login_groups().is_none() => {
                format!(
                    "It names {user} but records no login groups, so it is older than groupd or did not pass it."
                )
            }
            Some(Named { kind, name }) => {
                format!("It belongs to {kind} {name}, and was admitted as a pod of {user}.")
            }
            None => format!("No workload made it. It was submitted by {user}, or in their name."),
        }
    }
}
