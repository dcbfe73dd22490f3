//! Names that do not match what the providers yield.

use std::cell::LazyCell;

use foldhash::{HashMap, HashSet};
use groupd_core::GroupName;
use regex::Regex;

use super::{
    directory::Directory,
    finding::{Finding, Location},
    rules::location_of,
};
use crate::{Partition, filter::List, names::Side};

/// How many missing names are compared with every group for a likeness, which keeps the whole linear.
const COMPARED: usize = 10;
const ALIKE: f64 = 0.85;

/// A name where it stands in the configuration.
pub(super) struct Named<'a> {
    location: Location,
    pub(super) side: Side,
    pub(super) name: &'a str,
    is_in_acl: bool,
}

/// Every name in an ACL, a limit or a filter.
pub(super) fn mentions(partition: &Partition) -> impl Iterator<Item = Named<'_>> {
    let in_queues = partition.queues.iter().flat_map(|queue| {
        let in_acls = queue.acls.iter().flat_map(move |acl| {
            let location = Location::in_queue(&queue.path, acl.line, format!("the {}", acl.key));
            let names = [Side::User, Side::Group]
                .into_iter()
                .flat_map(|side| acl.names(side).iter().map(move |name| (side, name)));
            names.map(move |(side, name)| Named { location: location.clone(), side, name, is_in_acl: true })
        });
        let in_limits = queue.limits.named();
        in_acls.chain(in_limits.map(|(side, name, line)| Named {
            location: Location::in_queue(&queue.path, line, "a limit"),
            side,
            name,
            is_in_acl: false,
        }))
    });
    let in_filters = lists(partition).flat_map(|(location, side, list)| {
        list.names.iter().map(move |name| Named { location: location.clone(), side, name, is_in_acl: false })
    });
    in_queues.chain(in_filters)
}

fn lists(partition: &Partition) -> impl Iterator<Item = (Location, Side, &List)> {
    partition.rules.iter().enumerate().flat_map(|(index, rule)| {
        let lists = rule.filters().flat_map(|filter| filter.lists().map(|list| (filter.line, list)));
        lists.map(move |(line, (side, list))| (location_of(index, rule, line, "the filter of "), side, list))
    })
}

/// A group as a limit or a filter names it.
#[derive(Debug)]
pub struct Mention<'a> {
    /// Such as `a limit (root.data-eng)`.
    pub location: String,
    /// The name, or the filter's regular expression.
    pub name: &'a str,
    /// Whether it is the latter.
    pub is_pattern: bool,
}

impl Partition {
    /// The groups in limits and filters, which can name more than an ACL can.
    pub fn group_mentions(&self) -> impl Iterator<Item = Mention<'_>> {
        let names = mentions(self).filter(|named| !named.is_in_acl);
        let patterns = lists(self).filter_map(|(location, side, list)| {
            Some(Named { location, side, name: &list.pattern.as_ref()?.0, is_in_acl: false })
        });
        let all = names.map(|it| (it, false)).chain(patterns.map(|it| (it, true)));
        all.filter(|(named, _)| named.side == Side::Group).map(
            |(Named { location, name, .. }, is_pattern)| {
                let queue = location.queue.map(|queue| format!(" ({queue})")).unwrap_or_default();
                Mention { location: location.what + &queue, name, is_pattern }
            },
        )
    }
}

/// `name` without its letter case and punctuation.
fn folded(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub(super) fn check(partition: &Partition, directory: &Directory<'_>, findings: &mut Vec<Finding>) {
    let sorted = LazyCell::new(|| {
        let mut groups: Vec<&str> = directory.groups.iter().map(GroupName::as_str).collect();
        groups.sort_unstable();
        groups
    });
    let by_spelling =
        LazyCell::new(|| sorted.iter().map(|name| (folded(name), *name)).collect::<HashMap<_, _>>());
    // The new name of a renamed group is likelier among those that the configuration does not name.
    let candidates = LazyCell::new(|| {
        let named: HashSet<&str> = mentions(partition).map(|named| named.name).collect();
        <[Vec<&str>; 2]>::from(sorted.iter().partition(|name| !named.contains(*name)))
    });
    let mut likenesses: HashMap<&str, Option<&str>> = HashMap::default();

    for Named { location, side, name, is_in_acl } in mentions(partition) {
        if side == Side::User && directory.not_users.contains(name) {
            let remedy = if is_in_acl {
                format!("groups come after a space: write \" {name}\"")
            } else {
                "move it from `users` to `groups`".into()
            };
            findings.push(location.finding(
                "group_as_user",
                format!("names {name} as a user, and it is a group"),
                remedy,
            ));
        }
        if side == Side::User || directory.groups.contains(name) {
            continue;
        }
        let claim = format!("names group {name}");
        if let Some((raw, _)) = directory.changed.get_key_value(name) {
            findings.push(changed(&location, directory, &claim, raw));
        } else if let Some(spelt) = by_spelling.get(&folded(name)) {
            let predicate = format!("{claim}, which the providers spell {spelt:?}");
            findings.push(unknown(&location, predicate, &(directory.unlisted)(Some(name)), rewrite(spelt)));
        } else {
            if likenesses.len() < COMPARED {
                likenesses
                    .entry(name)
                    .or_insert_with(|| candidates.iter().find_map(|groups| most_alike(name, groups)));
            }
            let remedy = match likenesses.get(name).copied().flatten() {
                Some(alike) => {
                    format!("if it was renamed to {alike:?} or is a slip for it, {}", rewrite(alike))
                }
                None => {
                    "if it was renamed or mistyped, write its present name; if it is gone, remove it".into()
                }
            };
            findings.push(missing(&location, &claim, &(directory.unlisted)(Some(name)), remedy));
        }
    }
    patterns(partition, directory, findings);
}

fn rewrite(name: &str) -> String {
    if Side::Group.fits_acl(name) {
        format!("write {name}")
    } else {
        "give that group this name with a `rename` rule".into()
    }
}

fn most_alike<'a>(name: &str, groups: &[&'a str]) -> Option<&'a str> {
    let scored = groups.iter().map(|group| (strsim::jaro_winkler(name, group), *group));
    scored.filter(|(score, _)| *score >= ALIKE).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, group)| group)
}

fn changed(location: &Location, directory: &Directory<'_>, claim: &str, raw: &GroupName) -> Finding {
    let (predicate, remedy) = match &directory.changed[raw] {
        (Some(new), by) => {
            (format!("{raw:?} becomes {new:?} by {by}"), format!("write {new}, or change that rule"))
        }
        (None, by) => (format!("{raw:?} is removed by {by}"), "change that rule, or remove the name".into()),
    };
    unknown(location, format!("{claim}, but {predicate}"), &(directory.unlisted)(Some(raw.as_str())), remedy)
}

fn missing(location: &Location, claim: &str, unlisted: &[&str], remedy: String) -> Finding {
    let verb = if unlisted.is_empty() { "yields" } else { "lists" };
    unknown(location, format!("{claim}, which no provider {verb}"), unlisted, remedy)
}

/// A group that is in no list is unknown only if none of the providers without a list may yield it.
fn unknown(location: &Location, predicate: String, unlisted: &[&str], remedy: String) -> Finding {
    if unlisted.is_empty() {
        return location.finding("unknown_group", predicate, remedy);
    }
    let predicate = format!("{predicate}; {} cannot list groups, and may yield it", unlisted.join(" and "));
    location.finding(Finding::CANNOT_TELL, predicate, remedy)
}

fn patterns(partition: &Partition, directory: &Directory<'_>, findings: &mut Vec<Finding>) {
    let mut seen: HashMap<&str, bool> = HashMap::default();
    let matches = |regex: &Regex| directory.groups.iter().any(|group| regex.is_match(group));
    for (location, _, list) in lists(partition).filter(|(_, side, _)| *side == Side::Group) {
        let Some((written, regex)) = &list.pattern else { continue };
        if *seen.entry(written).or_insert_with(|| matches(regex)) {
            continue;
        }
        let claim = format!("asks for a group that matches '{written}'");
        findings.push(match directory.changed.keys().filter(|raw| regex.is_match(raw)).min() {
            Some(raw) => changed(&location, directory, &claim, raw),
            None => missing(
                &location,
                &claim,
                &(directory.unlisted)(None),
                "match the groups' present names".into(),
            ),
        });
    }
}
