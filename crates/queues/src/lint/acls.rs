//! ACLs that drop a name, or that change nothing.

use super::finding::{Finding, Location};
use crate::{
    Partition,
    acl::Acl,
    names::{Side, WILDCARD},
    partition::Queue,
};

pub(super) fn check(partition: &Partition, findings: &mut Vec<Finding>) {
    for (queue, acl) in
        partition.queues.iter().flat_map(|queue| queue.acls.iter().map(move |acl| (queue, acl)))
    {
        let location = Location::in_queue(&queue.path, acl.line, format!("the {}", acl.key));
        for (side, name) in &acl.ignored {
            let remedy = match side {
                _ if name == WILDCARD => "write the * alone",
                Side::Group => {
                    "set `sanitize = true` in the chain's `groups` rules, and write the name that it gives"
                }
                Side::User => "rename the user with the chain's `user` rules, or admit one of their groups",
            };
            let predicate = format!("names {} {name:?}, which YuniKorn drops from an ACL", side.word());
            findings.push(location.finding("ignored_name", predicate, remedy));
        }
        // An adminacl grants more than submission, and `*` does not pretend to keep anyone out.
        if acl.key == "submitacl" && !acl.everybody {
            findings.extend(moot(partition, queue, acl, &location));
        }
    }
}

fn moot(partition: &Partition, queue: &Queue, acl: &Acl, location: &Location) -> Option<Finding> {
    let all = || partition.upwards(queue).flat_map(|queue| queue.acls.iter().map(move |acl| (queue, acl)));
    if let Some((above, open)) = all().find(|(_, other)| other.everybody) {
        let predicate =
            format!("keeps nobody out, because the {} of {} admits everybody", open.key, above.path);
        let remedy = format!("move the * from {} to the queues that are for everybody", above.path);
        return Some(location.finding("moot_acl", predicate, remedy));
    }
    let names = [Side::User, Side::Group]
        .into_iter()
        .flat_map(|side| acl.names(side).iter().map(move |name| (side, name)));
    let granters = names.map(|(side, name)| {
        all().find(|(above, other)| above.path != queue.path && other.names(side).contains(name))
    });
    let (above, other) = *granters.collect::<Option<Vec<_>>>()?.first()?;
    Some(location.finding(
        "moot_acl",
        format!(
            "changes nothing: those whom it names are admitted above it, as by the {} of {}",
            other.key, above.path
        ),
        "an ACL adds to those above it and cannot narrow them; remove it, or narrow those",
    ))
}
