//! Limits, and the quantities in them.

use std::collections::BTreeMap;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::names::{Names, Side, WILDCARD};

/// The resource that YuniKorn counts in thousandths.
pub(crate) const VCORE: &str = "vcore";
pub(crate) const UNITS: [(&str, u64); 13] = [
    ("Ei", 1 << 60),
    ("E", 10_u64.pow(18)),
    ("Pi", 1 << 50),
    ("P", 10_u64.pow(15)),
    ("Ti", 1 << 40),
    ("T", 10_u64.pow(12)),
    ("Gi", 1 << 30),
    ("G", 10_u64.pow(9)),
    ("Mi", 1 << 20),
    ("M", 10_u64.pow(6)),
    ("Ki", 1 << 10),
    ("k", 1000),
    ("", 1),
];

/// A number of applications and amounts of resources.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Use {
    /// Running applications. As a maximum, 0 means any number.
    pub applications: u64,
    /// By resource, in YuniKorn's units: `vcore` in thousandths, `memory` in bytes.
    pub resources: BTreeMap<String, u64>,
}

impl Use {
    /// The amount of a resource, or the number of `applications`.
    pub fn of(&self, resource: &str) -> u64 {
        if resource == "applications" {
            self.applications
        } else {
            self.resources.get(resource).copied().unwrap_or(0)
        }
    }

    /// Adds `other` to it.
    pub fn add(&mut self, other: &Self) {
        self.applications = self.applications.saturating_add(other.applications);
        crate::request::add(&mut self.resources, &other.resources, 1);
    }
}

/// Whose use a limit bounds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Holder {
    /// The user's own.
    User,
    /// That of all who are charged to the group.
    Group,
    /// That of everybody in the queue.
    Queue,
}

/// A limit that applies to a pod.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct AppliedLimit {
    /// The queue that sets it: the pod's, or one above.
    pub queue: String,
    /// Whose use it bounds.
    pub holder: Holder,
    /// The user, group or queue. Group `*` is the wildcard's shared pool.
    pub name: String,
    /// The most that they may use.
    pub max: Use,
    /// What they use now, if the scheduler was asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub used: Option<Use>,
    /// What is used up: `applications`, or the names of resources.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub full: Vec<String>,
}

impl AppliedLimit {
    /// A limit whose use is not known yet.
    pub fn new(queue: &str, holder: Holder, name: &str, max: Use) -> Self {
        Self { queue: queue.to_owned(), holder, name: name.to_owned(), max, used: None, full: Vec::new() }
    }

    /// Records the current use.
    pub fn set_used(&mut self, mut used: Use) {
        let Use { applications, resources } = &self.max;
        used.resources = resources
            .keys()
            .map(|name| (name.clone(), used.resources.get(name).copied().unwrap_or(0)))
            .collect();
        // A maximum of zero holds back only the pods that ask for that resource.
        let counted = (1..=used.applications).contains(applications).then_some("applications");
        let measured = resources.iter().filter(|(name, max)| (1..=used.resources[*name]).contains(*max));
        self.full =
            counted.into_iter().chain(measured.map(|(name, _)| name.as_str())).map(Into::into).collect();
        self.used = Some(used);
    }
}

/// One entry of a queue's `limits`.
pub(crate) struct Limit {
    pub(crate) line: u64,
    pub(crate) max: Use,
}

/// A queue's `limits`, by the user or group that each names.
#[derive(Default)]
pub(crate) struct Limits {
    /// In the order of the file.
    pub(crate) entries: Vec<Limit>,
    /// With the wildcard. Each has its index in `entries`.
    users: IndexMap<String, usize, RandomState>,
    /// With the wildcard, which is last.
    pub(crate) groups: Names,
    group_entries: Vec<usize>,
}

impl Limits {
    pub(crate) fn add(
        &mut self,
        line: u64,
        max: Use,
        [users, groups]: [Vec<String>; 2],
    ) -> Result<(), String> {
        if users.is_empty() && groups.is_empty() {
            return Err("the limit is for nobody; add `users` or `groups`".into());
        }
        if max == Use::default() {
            return Err("the limit limits nothing; add `maxresources` or `maxapplications`".into());
        }
        let entry = self.entries.len();
        self.entries.push(Limit { line, max });
        for (side, names) in [(Side::User, users), (Side::Group, groups)] {
            for name in names {
                self.check(side, &name)?;
                if side == Side::User {
                    self.users.insert(name, entry);
                } else {
                    self.groups.insert(name);
                    self.group_entries.push(entry);
                }
            }
        }
        Ok(())
    }

    fn check(&self, side: Side, name: &str) -> Result<(), String> {
        let word = side.word();
        Err(if name != WILDCARD && !side.fits_limit(name) {
            format!("a limit cannot name {word} {name:?}; give it a plainer name with the chain's name rules")
        } else if self.get(side, name).is_some() {
            format!("{word} {name:?} has two limits in this queue; keep one")
        } else if self.get(side, WILDCARD).is_some() {
            format!("{word} {name:?} comes after the wildcard; put the wildcard last")
        } else if side == Side::Group && name == WILDCARD && self.groups.is_empty() {
            "the wildcard is the first group with a limit; name a group before it".into()
        } else {
            return Ok(());
        })
    }

    /// The limit for exactly this name.
    pub(crate) fn get(&self, side: Side, name: &str) -> Option<&Limit> {
        let entry = match side {
            Side::User => *self.users.get(name)?,
            Side::Group => self.group_entries[self.groups.get_index_of(name)?],
        };
        self.entries.get(entry)
    }

    /// Every name but the wildcards, with its line.
    pub(crate) fn named(&self) -> impl Iterator<Item = (Side, &str, u64)> {
        let users = self.users.iter().map(|(name, entry)| (Side::User, name, entry));
        let groups =
            self.groups.iter().zip(&self.group_entries).map(|(name, entry)| (Side::Group, name, entry));
        let all =
            users.chain(groups).map(|(side, name, entry)| (side, name.as_str(), self.entries[*entry].line));
        all.filter(|(_, name, _)| *name != WILDCARD)
    }
}

pub(crate) fn parse_quantity(resource: &str, text: &str) -> Result<u64, String> {
    let amount = || {
        let text = text.trim();
        let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        let number: u64 = digits.parse().ok()?;
        if resource == VCORE && unit.trim_ascii() == "m" {
            return Some(number);
        }
        let (_, scale) = UNITS.iter().find(|(name, _)| *name == unit.trim_ascii())?;
        number.checked_mul(*scale)?.checked_mul(if resource == VCORE { 1000 } else { 1 })
    };
    amount().filter(|amount| i64::try_from(*amount).is_ok()).ok_or_else(|| {
        format!("{text:?} is no quantity of {resource:?}; write a whole number such as 4, 16Gi or, for vcore, 500m")
    })
}

/// An amount of `resource` as a configuration would give it, such as `500m` or `16Gi`.
pub fn show_quantity(resource: &str, amount: u64) -> String {
    match (resource, amount) {
        (VCORE, _) if !amount.is_multiple_of(1000) => format!("{amount}m"),
        (VCORE, _) => (amount / 1000).to_string(),
        (_, 0) => "0".into(),
        _ => {
            let (unit, scale) =
                UNITS.iter().find(|(_, scale)| amount.is_multiple_of(*scale)).unwrap_or(&("", 1));
            format!("{}{unit}", amount / scale)
        }
    }
}
