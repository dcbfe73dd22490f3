//! The limits that have no room for a pod, and the words for them.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Observed;
use crate::{Amounts, AppliedLimit, Holder, show_quantity};

const APPLICATIONS: &str = "applications";
/// How many users a blocker lists, and how many of them its sentence names.
const LISTED: usize = 10;
const NAMED: usize = 3;

/// One resource of one limit that has no room for a pod.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Blocker {
    /// The queue that sets the limit.
    pub queue: String,
    /// Whose use it bounds.
    pub holder: Holder,
    /// The user, group or queue.
    pub name: String,
    /// A resource, or `applications`.
    pub resource: String,
    /// What the pod, or its gang, asks for, in YuniKorn's units.
    pub asks: u64,
    /// What is in use.
    pub used: u64,
    /// The most that may be.
    pub max: u64,
    /// The ten users who take the most of it.
    pub held_by: Vec<Share>,
}

/// What one user takes of a limit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Share {
    /// The owner of the applications.
    pub user: String,
    /// What they take.
    pub used: u64,
}

/// The limits that have no room for `asks`, or for one more application if it `is_starting`.
pub(super) fn find(
    observed: &Observed,
    limits: &[AppliedLimit],
    asks: &Amounts,
    is_starting: bool,
) -> Vec<Blocker> {
    let mut blockers = Vec::new();
    for limit in limits {
        let counted = (is_starting && limit.max.applications > 0).then_some((APPLICATIONS, 1));
        let measured =
            asks.iter().filter(|(name, asks)| **asks > 0 && limit.max.resources.contains_key(*name));
        for (resource, asks) in counted.into_iter().chain(measured.map(|(name, asks)| (name.as_str(), *asks)))
        {
            let (used, max) =
                (limit.used.as_ref().map_or(0, |used| used.of(resource)), limit.max.of(resource));
            if asks <= max.saturating_sub(used) {
                continue;
            }
            let shares = observed.shares(limit).into_iter().filter(|(_, used)| used.of(resource) > 0);
            let mut held_by: Vec<Share> =
                shares.map(|(user, used)| Share { user: user.into(), used: used.of(resource) }).collect();
            held_by.sort_by_key(|share| Reverse(share.used));
            held_by.truncate(LISTED);
            let (queue, holder, name) = (limit.queue.clone(), limit.holder, limit.name.clone());
            blockers.push(Blocker {
                queue,
                holder,
                name,
                resource: resource.into(),
                asks,
                used,
                max,
                held_by,
            });
        }
    }
    blockers.sort_by_key(|blocker| !blocker.is_for_good());
    blockers
}

/// Whose limit it is, and where.
fn words(queue: &str, holder: Holder, name: &str) -> (String, String) {
    match holder {
        Holder::Queue => (format!("queue {queue}"), String::new()),
        Holder::User => (format!("user {name}"), format!(" in {queue}")),
        Holder::Group => (format!("group {name}"), format!(" in {queue}")),
    }
}

/// What is said of a pod that asks for more than a maximum, without the subject.
pub(crate) fn too_large(
    queue: &str,
    holder: Holder,
    name: &str,
    resource: &str,
    amounts: [u64; 2],
) -> String {
    let ((holder, in_queue), [asks, max]) =
        (words(queue, holder, name), amounts.map(|it| show_quantity(resource, it)));
    format!("asks for {asks} {resource}, and {holder} may use at most {max}{in_queue}")
}

impl Blocker {
    /// Root's maximum is the size of the cluster.
    fn is_cluster(&self) -> bool {
        self.holder == Holder::Queue && self.queue == "root" && self.resource != APPLICATIONS
    }

    /// Whether the limit would be too small even if it were unused. A cluster can grow.
    pub(super) fn is_for_good(&self) -> bool {
        self.asks > self.max && !self.is_cluster()
    }

    /// A sentence whose subject is `who`, such as "It".
    pub(super) fn sentence(&self, who: &str) -> String {
        let Self { queue, name, resource, .. } = self;
        let show = |amount| show_quantity(resource, amount);
        let (holder, in_queue) = if self.is_cluster() {
            ("the cluster".into(), String::new())
        } else {
            words(queue, self.holder, name)
        };
        let (asks, max, left) = (show(self.asks), show(self.max), show(self.max.saturating_sub(self.used)));
        if self.is_for_good() {
            return format!(
                "{who} {}.",
                too_large(queue, self.holder, name, resource, [self.asks, self.max])
            );
        }
        let named = self.held_by.iter().take(NAMED).filter(|_| self.holder != Holder::User);
        let held: Vec<String> =
            named.map(|share| format!("{} holds {}", share.user, show(share.used))).collect();
        let held = if held.is_empty() { String::new() } else { format!("; {}", held.join(", ")) };
        if resource == APPLICATIONS {
            format!(
                "Its application has yet to start, and {holder} runs {} of {max} applications{in_queue}{held}.",
                self.used
            )
        } else {
            format!(
                "{who} asks for {asks} {resource}, and {holder} has {left} of {max} left{in_queue}{held}."
            )
        }
    }
}
