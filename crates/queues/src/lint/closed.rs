//! Queues, and whole trees, in which no pod can run.

use foldhash::HashSet;

use super::{
    finding::{Finding, Location},
    rules::futile,
};
use crate::{Partition, partition::Queue, place::DEFAULT_QUEUE, rule::Rule};

pub(super) fn check(partition: &Partition, findings: &mut Vec<Finding>) {
    if partition.doubts.iter().any(|doubt| doubt.is_general) {
        return;
    }
    let open: Vec<&Queue> = partition.queues.iter().filter(|queue| partition.admits_some(queue)).collect();
    let has_default = open.iter().any(|queue| queue.is_leaf && queue.path == DEFAULT_QUEUE);
    if !has_default && !partition.rules.iter().any(|rule| may_place(partition, rule, &open)) {
        let (cause, remedy) = if open.is_empty() {
            ("no ACL admits anybody", "give the queues a submitacl; \"*\" admits everybody")
        } else {
            (
                "no placement rule leads to a leaf whose ACLs admit anybody",
                "add such a leaf and a rule for it, or a rule with `create: true`",
            )
        };
        let location = Location::in_queue("root", partition.queues[0].line, "YuniKorn");
        findings.push(location.finding("admits_nobody", format!("rejects every pod: {cause}"), remedy));
        return;
    }
    // A rule that names such a queue has a finding of its own.
    let named: HashSet<String> = partition.rules.iter().filter_map(Rule::only_queue).collect();
    for queue in partition.queues.iter().filter(|queue| queue.is_leaf && !named.contains(&queue.path)) {
        if queue.doubt.is_none() && partition.upwards(queue).all(|above| above.acls.is_empty()) {
            findings.push(Location::in_queue(&queue.path, queue.line, "the queue").finding(
                "admits_nobody",
                "admits nobody: neither it nor a queue above it has an ACL",
                "give it a submitacl or, if it is closed on purpose, `submitacl: \" \"`",
            ));
        }
    }
}

/// Whether `rule` might lead to one of the `open` queues, or to a queue that it creates below one.
fn may_place(partition: &Partition, rule: &Rule, open: &[&Queue]) -> bool {
    let shape = rule.shape();
    let leads_to = |queue: &&Queue| {
        let Some(shape) = &shape else { return queue.is_leaf || rule.create };
        let mut parts = shape.split('.');
        queue.path.split('.').all(|name| parts.next().is_some_and(|part| part == "*" || part == name))
            && if parts.next().is_some() { rule.create && !queue.is_leaf } else { queue.is_leaf }
    };
    rule.chain().any(|own| own.doubt.is_some())
        || (futile(partition, rule).is_none() && open.iter().any(leads_to))
}
