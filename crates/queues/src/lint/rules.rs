//! Placement rules that can never place anything, and filters that are not what they seem.

use foldhash::{HashMap, HashSet};

use super::finding::{Finding, Location};
use crate::{
    Partition,
    filter::Filter,
    names::Side,
    partition::Queue,
    rule::{Kind, Rule},
};

pub(super) fn location_of(index: usize, rule: &Rule, line: u64, what: &str) -> Location {
    Location { queue: rule.only_queue(), line, what: format!("{what}placement rule {}", index + 1) }
}

pub(super) fn check(partition: &Partition, findings: &mut Vec<Finding>) {
    // The first rule that places everybody, and the first that places all of each user or group.
    let (mut takes_all, mut takes) = (None, HashMap::<(bool, &str), usize>::default());
    let refused: HashSet<_> = partition.refusals.iter().map(|own| (own.line, own.queue.clone())).collect();
    for (index, rule) in partition.rules.iter().enumerate() {
        for filter in rule.filters() {
            check_filter(filter, &location_of(index, rule, filter.line, "the filter of "), findings);
        }
        let guests =
            rule.filter.iter().filter(|filter| filter.is_guest_list()).flat_map(|filter| filter.lists());
        let guests: Vec<(Side, &str)> = guests
            .flat_map(|(side, list)| list.names.iter().map(move |name| (side, name.as_str())))
            .collect();
        let takers = guests.iter().map(|(side, name)| takes.get(&(*side == Side::User, name)).copied());
        let earlier = takes_all.or_else(|| takers.collect::<Option<Vec<usize>>>()?.into_iter().max());
        let why = earlier.map(|earlier| {
            let cause = format!("by rule {}, everybody whom it is for has been placed", earlier + 1);
            (cause, "move it up, or narrow the earlier rule with a filter")
        });
        let is_told = rule.only_queue().is_some_and(|path| refused.contains(&(rule.line, Some(path))));
        if let Some((cause, remedy)) = why.or_else(|| futile(partition, rule).filter(|_| !is_told)) {
            let location = location_of(index, rule, rule.line, "");
            findings.push(location.finding(
                "unreachable_rule",
                format!("never places a pod: {cause}"),
                remedy,
            ));
        }

        let Some(queue) = sure_queue(partition, rule) else { continue };
        let acls = || partition.upwards(queue).flat_map(|queue| &queue.acls);
        if is_for_all(rule) && acls().any(|acl| acl.everybody) {
            takes_all.get_or_insert(index);
        }
        for (side, name) in guests {
            if acls().any(|acl| acl.everybody || acl.names(side).contains(name)) {
                takes.entry((side == Side::User, name)).or_insert(index);
            }
        }
    }
}

fn is_for_all(rule: &Rule) -> bool {
    rule.filter.as_ref().is_none_or(|filter| filter.is_blank() && !filter.denies())
}

fn check_filter(filter: &Filter, location: &Location, findings: &mut Vec<Finding>) {
    if filter.kind.eq_ignore_ascii_case("deny") && !filter.denies() {
        let predicate = format!("has the type {:?}, which YuniKorn reads as allow", filter.kind);
        findings.push(location.finding("inverted_filter", predicate, "write deny in lower case"));
    }
    for (side, list) in filter.lists() {
        for name in &list.ignored {
            findings.push(location.finding(
                "ignored_name",
                format!("names {} {name:?}, which YuniKorn drops from a list", side.word()),
                "a regular expression must be the only entry; give any other name a plainer one with the name rules",
            ));
        }
    }
}

/// Why `rule` places nothing, whatever comes before it.
pub(super) fn futile(partition: &Partition, rule: &Rule) -> Option<(String, &'static str)> {
    // A whole path from the pod passes the parent rules by.
    let last = rule.chain().position(|own| matches!(own.kind, Kind::Provided | Kind::UnseenTag(_)));
    for own in rule.chain().take(last.map_or(usize::MAX, |last| last + 1)).filter(|own| own.doubt.is_none()) {
        if let Kind::AbsentTag(tag) = &own.kind {
            let cause = format!("no application has the tag {tag:?}, and a pod's labels are not tags");
            return Some((cause, "use the tag namespace, or a `provided` rule"));
        }
        if own.filter.as_ref().is_some_and(|filter| filter.is_blank() && filter.denies()) {
            return Some((
                "a deny filter without users or groups denies everybody".into(),
                "name those to deny",
            ));
        }
    }
    let path = rule.only_queue().filter(|_| rule.doubt.is_none())?;
    let Some(nearest) = partition.nearest(&path) else {
        return Some((
            format!("{path} starts with root, so it is read as a whole path"),
            "write root. before it",
        ));
    };
    match (nearest.path == path, nearest.is_leaf) {
        (true, false) => Some((format!("{path} is a parent queue"), "name a leaf below it")),
        (false, true) => Some((format!("{} is a leaf", nearest.path), "set `parent: true` on it")),
        (false, false) if !rule.create => {
            Some((format!("{path} is not a configured queue"), "add the queue, or set `create: true`"))
        }
        _ if !partition.admits_some(nearest) => {
            Some((format!("the ACLs of {path} admit nobody"), "give the queue a submitacl"))
        }
        _ => None,
    }
}

/// The queue whose ACLs alone decide whether `rule` places those who pass its filter, if there is one.
fn sure_queue<'a>(partition: &'a Partition, rule: &Rule) -> Option<&'a Queue> {
    let yields = |parent: &Rule| {
        is_for_all(parent)
            && (parent.create || parent.only_queue().is_some_and(|path| partition.queue(&path).is_some()))
    };
    if rule.chain().any(|own| own.doubt.is_some()) || !rule.chain().skip(1).all(yields) {
        return None;
    }
    let shape = rule.shape()?;
    let nearest = partition.nearest(&shape).filter(|queue| queue.doubt.is_none())?;
    let is_sure = if nearest.path == shape {
        nearest.is_leaf
    } else {
        // A user or a namespace with the name of a parent queue goes on to the next rule.
        rule.create && !nearest.is_leaf && !(shape.contains('*') && nearest.has_branches)
    };
    is_sure.then_some(nearest)
}
