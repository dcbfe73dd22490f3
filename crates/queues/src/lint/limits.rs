//! Limits that never apply.

use foldhash::{HashMap, HashSet};
use groupd_core::Groups;

use super::finding::{Finding, Location};
use crate::{
    Partition,
    limit::Limit,
    names::{Names, Side, WILDCARD},
    partition::Queue,
};

/// The group of everybody who logs in to Kubernetes.
const AUTHENTICATED: &str = "system:authenticated";

pub(super) fn check(partition: &Partition, memberships: &[Groups], findings: &mut Vec<Finding>) {
    let mut members: HashMap<&str, Vec<&Groups>> = HashMap::default();
    for groups in memberships {
        groups.iter().for_each(|group| members.entry(group).or_default().push(groups));
    }
    // A group that is charged further down takes its limits with it all the way up.
    let mut charged_below: HashSet<(&str, &str)> = HashSet::default();
    for queue in &partition.queues {
        for group in queue.live_limits().iter().flat_map(|limits| &limits.groups) {
            charged_below
                .extend(partition.upwards(queue).skip(1).map(|above| (&*above.path, group.as_str())));
        }
    }
    let pooled = pooled(partition);
    for (queue, is_pooled) in partition.queues.iter().zip(pooled).filter(|(queue, _)| queue.doubt.is_none()) {
        let location = |line| Location::in_queue(&queue.path, line, "the limit");
        if queue.has_capitals {
            findings.extend(queue.limits.entries.first().map(|Limit { line, .. }| {
                let predicate = "never applies, nor does any other of this queue, because its path is spelt with capitals";
                location(*line).finding("dead_limit", predicate, "write the names of the queue and those above it in lower case")
            }));
            continue;
        }
        let order = &queue.limits.groups;
        let last_admitted = last_admitted(partition, queue, order);
        for (position, group) in order.iter().enumerate() {
            let Some(Limit { line, .. }) = queue.limits.get(Side::Group, group) else { continue };
            let is_earlier = |name: &str| order.get_index_of(name).is_some_and(|other| other < position);
            let shadow =
                |groups: &&Groups| groups.iter().find(|name| is_earlier(name)).map(|name| name.to_string());
            let reorder = "YuniKorn charges the first group that matches; put the narrower group first";
            let (cause, remedy) = if charged_below.contains(&(&*queue.path, group.as_str())) {
                continue;
            } else if is_pooled {
                (
                    "every leaf below charges its own wildcard first".into(),
                    "name the group in those limits too",
                )
            } else if is_earlier(AUTHENTICATED) {
                (format!("everybody is in {AUTHENTICATED}, which comes before it"), reorder)
            } else if let Some(last) = last_admitted.filter(|last| *last < position) {
                (format!("the ACLs admit only groups that come before it, such as {}", order[last]), reorder)
            } else if let Some(members) = members.get(group.as_str()).filter(|_| position > 0)
                && members.iter().all(|groups| shadow(groups).is_some())
                && let Some(earlier) = members.first().and_then(shadow)
            {
                (
                    format!("all its listed members are in a group that comes before it, such as {earlier}"),
                    reorder,
                )
            } else {
                continue;
            };
            findings.push(location(*line).finding(
                "shadowed_limit",
                format!("for group {group} never applies: {cause}"),
                remedy,
            ));
        }
    }
}

/// For each queue, whether all that runs below it has been charged to a wildcard or a group before it is reached.
fn pooled(partition: &Partition) -> Vec<bool> {
    // Rules may create leaves, which have no limits.
    let creates = partition.rules.iter().any(|rule| rule.create);
    let mut pooled: Vec<Option<bool>> = vec![None; partition.queues.len()];
    for (index, queue) in partition.queues.iter().enumerate().rev() {
        let has_wildcard = queue.live_limits().is_some_and(|limits| limits.groups.contains(WILDCARD));
        if let Some(parent) = queue.parent {
            pooled[parent] =
                Some(pooled[parent].unwrap_or(!creates) && (has_wildcard || pooled[index] == Some(true)));
        }
    }
    pooled.into_iter().map(|pooled| pooled == Some(true)).collect()
}

/// If only groups in `order` are admitted to the leaf `queue`, the position of the last of them.
fn last_admitted(partition: &Partition, queue: &Queue, order: &Names) -> Option<usize> {
    let acls = || partition.upwards(queue).flat_map(|queue| &queue.acls);
    if !queue.is_leaf || acls().any(|acl| acl.everybody || !acl.users.is_empty()) {
        return None;
    }
    let places = acls().flat_map(|acl| &acl.groups).map(|group| order.get_index_of(group));
    places.collect::<Option<Vec<usize>>>()?.into_iter().max()
}
