//! The amounts that YuniKorn's validation holds against each other: those of a queue, its children and its limits.
//!
//! None of this keeps a configuration from being read, since a running scheduler of another version may have taken it.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde_saphyr::Spanned;

use super::written::{Amounts, Limit, Queue, each, line};
use crate::{
    limit::{parse_quantity, show_quantity},
    names::{Side, WILDCARD},
    partition::Refusal,
};

type Resources = BTreeMap<String, u64>;

/// The bounds that the limits of one queue set for those below it.
type Bounds<'a> = HashMap<(Side, &'a str), (Resources, u64)>;

struct Validator<'a, 'r> {
    refusals: &'r mut Vec<Refusal>,
    /// Those of the queues above, from root down.
    above: Vec<Bounds<'a>>,
}

pub(super) fn tree(root: &Queue, line: u64, refusals: &mut Vec<Refusal>) {
    if root.resources.as_ref().is_some_and(|own| own.max.is_some() || own.guaranteed.is_some()) {
        let remedy = "remove them: root is as large as the cluster";
        refusals.push(Refusal::new(line, Some("root"), "root has `resources`", remedy));
    }
    Validator { refusals, above: Vec::new() }.queue(root, line, "root", &Resources::new());
}

/// The first resource of which `inner` has more than `outer`, in words. One that `outer` lacks has no bound.
fn excess(inner: &Resources, outer: &Resources) -> Option<String> {
    inner.iter().find_map(|(name, amount)| {
        let most = outer.get(name).filter(|most| *most < amount)?;
        Some(format!("{name} {} against {}", show_quantity(name, *amount), show_quantity(name, *most)))
    })
}

/// The least of each resource that either has.
fn tighter(mut own: Resources, outer: &Resources) -> Resources {
    for (name, most) in outer {
        own.entry(name.clone()).and_modify(|amount| *amount = (*amount).min(*most)).or_insert(*most);
    }
    own
}

impl<'a> Validator<'a, '_> {
    fn refuse(&mut self, (line, path): (u64, &str), what: impl Into<String>, remedy: &str) {
        self.refusals.push(Refusal::new(line, Some(path), what, remedy));
    }

    fn amounts(&mut self, written: Option<&Amounts>, location: (u64, &str)) -> Resources {
        let mut resources = Resources::new();
        for (name, text) in written.into_iter().flatten().flatten() {
            match parse_quantity(name, text.as_deref().unwrap_or_default()) {
                Ok(amount) => drop(resources.insert(name.clone(), amount)),
                Err(problem) => {
                    let (what, remedy) = problem.rsplit_once("; ").unwrap_or((&problem, ""));
                    self.refuse(location, what, remedy);
                }
            }
        }
        resources
    }

    /// Gives what the queue is guaranteed: its own amounts, or else the sum of its children's.
    fn queue(&mut self, queue: &'a Queue, line: u64, path: &str, max_above: &Resources) -> Resources {
        let (location, resources) = ((line, path), queue.resources.as_ref());
        let max = self.amounts(resources.map(|own| &own.max), location);
        let guaranteed = self.amounts(resources.map(|own| &own.guaranteed), location);
        let template = queue.childtemplate.as_ref().and_then(|template| template.resources.as_ref());
        if let Some(template) =
            template.filter(|_| queue.parent == Some(true) || each(&queue.queues).count() > 0)
        {
            self.amounts(Some(&template.max), location);
            self.amounts(Some(&template.guaranteed), location);
        }
        for acl in [&queue.submitacl, &queue.adminacl].into_iter().flatten() {
            if acl.value.split_whitespace().count() > 2 {
                let location = (self::line(acl), path);
                self.refuse(location, "the ACL has more than two parts", "write users, one space and groups");
            }
        }

        let mut bounds = Bounds::default();
        each(&queue.limits).for_each(|limit| self.limit(limit, queue, path, &max, &mut bounds));
        self.above.push(bounds);
        let (reach, mut sum) = (tighter(max.clone(), max_above), Resources::new());
        for child in each(&queue.queues) {
            let name = child.value.name.as_deref().unwrap_or_default().to_ascii_lowercase();
            let (line, path) = (self::line(child), format!("{path}.{name}"));
            if let Some(most) = queue.maxapplications.filter(|most| *most > 0)
                && !(1..=most).contains(&child.value.maxapplications.unwrap_or(0))
            {
                let what = format!("its `maxapplications` is missing or above the {most} of its parent");
                self.refuse((line, &path), what, &format!("set it to at most {most}"));
            }
            for (name, amount) in self.queue(&child.value, line, &path, &reach) {
                let total = sum.entry(name).or_default();
                *total = total.saturating_add(amount).min(i64::MAX as u64);
            }
        }
        self.above.pop();

        for (inner, outer, what) in [
            (&guaranteed, &max, "it is guaranteed more than its `max`"),
            (&max, max_above, "its `max` is above that of a queue above it"),
            (&sum, &guaranteed, "its children together are guaranteed more than it is"),
            (&sum, &reach, "its children together are guaranteed more than its `max`, or one above it"),
        ] {
            if let Some(excess) = excess(inner, outer) {
                self.refuse(
                    location,
                    format!("{what}: {excess}"),
                    "lower the first amount, or raise the second",
                );
            }
        }
        if guaranteed.values().all(|amount| *amount == 0) { sum } else { guaranteed }
    }

    fn limit(
        &mut self,
        limit: &'a Spanned<Limit>,
        queue: &Queue,
        path: &str,
        max: &Resources,
        bounds: &mut Bounds<'a>,
    ) {
        let (location, limit) = ((line(limit), path), &limit.value);
        let resources = self.amounts(Some(&limit.maxresources), location);
        let applications = limit.maxapplications.unwrap_or(0);
        if !resources.is_empty() && resources.values().all(|amount| *amount == 0) {
            self.refuse(
                location,
                "all of the limit's `maxresources` are 0",
                "allow some of one resource, or use an ACL",
            );
        }
        let too_many = |most: u64| format!("`maxapplications` {applications} against {most}");
        let most = queue.maxapplications.filter(|most| (1..applications).contains(most));
        let is_root = queue.name.as_deref() == Some("root");
        if let Some(excess) = excess(&resources, max).filter(|_| !is_root).or(most.map(too_many)) {
            self.refuse(
                location,
                format!("the limit is above its queue's maximum: {excess}"),
                "lower the limit",
            );
        }

        for (side, names) in [(Side::User, &limit.users), (Side::Group, &limit.groups)] {
            for name in each(names) {
                let nearest = |name| self.above.iter().rev().find_map(|bounds| bounds.get(&(side, name)));
                let named = nearest(name.as_str());
                let own = named.map_or(resources.clone(), |(outer, _)| tighter(resources.clone(), outer));
                let excess =
                    named.or_else(|| nearest(WILDCARD)).and_then(|(outer, most)| match applications {
                        0 if *most > 0 => Some(format!("no `maxapplications` against {most}")),
                        _ if (1..applications).contains(most) => Some(too_many(*most)),
                        _ => excess(&resources, outer),
                    });
                if let Some(excess) = excess {
                    let (word, whose) = (side.word(), if named.is_some() { name } else { WILDCARD });
                    let what = format!(
                        "the limit for {word} {name} allows more than that for {whose} in a queue above: {excess}"
                    );
                    self.refuse(location, what, "keep it within that limit");
                }
                bounds.insert((side, name), (own, applications));
            }
        }
    }
}
