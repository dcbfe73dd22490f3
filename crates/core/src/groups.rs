//! Lists of groups, and the compact form in which many users' lists are kept.

use std::{
    fmt,
    hash::BuildHasher,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use foldhash::{
    HashMap,
    fast::{FixedState, RandomState},
};
use indexmap::IndexSet;
use serde::{Serialize, Serializer};
use triomphe::ThinArc;

use crate::GroupName;

/// A table of names. It only grows, so a place in it keeps its meaning.
pub(crate) struct Table {
    /// Higher than that of every table made before.
    number: u64,
    names: boxcar::Vec<GroupName>,
}

impl Default for Table {
    fn default() -> Self {
        static MADE: AtomicU64 = AtomicU64::new(1);
        Self { number: MADE.fetch_add(1, Ordering::Relaxed), names: boxcar::Vec::new() }
    }
}

/// Places in a table of names: four bytes for each membership, behind one pointer.
pub(crate) type Packed = ThinArc<Arc<Table>, u32>;

/// An ordered list of groups in which none occurs twice. Collecting into it keeps first occurrences.
#[derive(Clone)]
pub struct Groups(Repr);

#[derive(Clone)]
enum Repr {
    Plain(Vec<GroupName>),
    Packed(Packed),
}

impl Groups {
    /// The groups in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &GroupName> {
        (0..self.len()).map(|position| self.at(position))
    }

    pub(crate) fn at(&self, position: usize) -> &GroupName {
        match &self.0 {
            Repr::Plain(names) => &names[position],
            Repr::Packed(packed) => &packed.header.header.names[packed.slice[position] as usize],
        }
    }

    /// The number of the table that holds the names, and their places in it; `None` if the list holds them.
    pub(crate) fn places(&self) -> Option<(u64, &[u32])> {
        let Repr::Packed(packed) = &self.0 else { return None };
        Some((packed.header.header.number, &packed.slice))
    }

    /// How many groups there are.
    pub fn len(&self) -> usize {
        match &self.0 {
            Repr::Plain(names) => names.len(),
            Repr::Packed(packed) => packed.slice.len(),
        }
    }

    /// Whether there are no groups.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn from_packed(packed: Packed) -> Self {
        Self(Repr::Packed(packed))
    }
}

impl Default for Groups {
    fn default() -> Self {
        Self(Repr::Plain(Vec::new()))
    }
}

impl FromIterator<GroupName> for Groups {
    fn from_iter<I: IntoIterator<Item = GroupName>>(names: I) -> Self {
        // Most lists repeat nothing, and are taken as they are.
        let names: Vec<GroupName> = names.into_iter().collect();
        if is_short_and_unique(&names) {
            return Self(Repr::Plain(names));
        }
        let unique: IndexSet<GroupName, RandomState> = names.into_iter().collect();
        Self(Repr::Plain(unique.into_iter().collect()))
    }
}

/// For a few names, marking their hashes in a row of bits takes less time than filling a set.
fn is_short_and_unique(names: &[GroupName]) -> bool {
    let (hasher, mut marks) = (FixedState::default(), [0_u64; 32]);
    names.len() <= 64
        && names.iter().enumerate().all(|(position, name)| {
            let hash = hasher.hash_one(name.as_bytes()) as usize;
            let (word, bit) = (&mut marks[hash / 64 % 32], 1 << (hash % 64));
            let is_unmarked = *word & bit == 0;
            *word |= bit;
            is_unmarked || !names[..position].contains(name)
        })
}

impl PartialEq for Groups {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for Groups {}

impl fmt::Debug for Groups {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl Serialize for Groups {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // Fetched in a loop of their own, the names come from memory side by side and not one after the other.
        let names: Vec<&str> = self.iter().map(GroupName::as_str).collect();
        names.serialize(serializer)
    }
}

/// A group's place in an [`Interner`]. It means nothing to another one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct GroupId(u32);

/// Stores each group name once for all the lists made from it. The lists outlive it and are cheap to clone.
#[derive(Default)]
pub struct Interner {
    table: Arc<Table>,
    ids: HashMap<GroupName, GroupId>,
}

impl Interner {
    /// Stores `name` if it is new.
    pub fn id(&mut self, name: &GroupName) -> GroupId {
        if let Some(id) = self.ids.get(name) {
            return *id;
        }
        // Memory runs out long before four billion names.
        let id = GroupId(self.table.names.push(name.clone()) as u32);
        self.ids.insert(name.clone(), id);
        id
    }

    /// The name that `id` stands for.
    pub fn name(&self, id: GroupId) -> &GroupName {
        &self.table.names[id.0 as usize]
    }

    /// How many names are stored.
    pub fn count(&self) -> usize {
        self.ids.len()
    }

    /// The list of these groups, first occurrences kept.
    pub fn list(&self, ids: impl IntoIterator<Item = GroupId>) -> Groups {
        let unique: IndexSet<GroupId, RandomState> = ids.into_iter().collect();
        Groups::from_packed(ThinArc::from_header_and_iter(self.table.clone(), unique.iter().map(|id| id.0)))
    }

    /// The list of these `names`, none of which occurs twice.
    pub(crate) fn pack<'a>(&mut self, names: impl ExactSizeIterator<Item = &'a GroupName>) -> Packed {
        ThinArc::from_header_and_iter(self.table.clone(), names.map(|name| self.id(name).0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_keep_first_occurrences_and_names_are_stored_once() {
        let names = ["b", "a", "b", "c", "a"].map(|name| GroupName::new(name).unwrap());
        let mut interner = Interner::default();
        let ids = names.each_ref().map(|name| interner.id(name));
        let packed = interner.list(ids);
        interner.pack(names[1..4].iter());
        assert_eq!(interner.count(), 3);
        drop(interner);
        assert_eq!(serde_json::to_string(&packed).unwrap(), r#"["b","a","c"]"#);
        assert_eq!(packed, names.into_iter().collect());
    }

    #[test]
    fn a_repeat_at_the_end_of_a_list_of_any_length_is_dropped() {
        for length in 1..100 {
            let names = (0..length).chain([0]).map(|number| GroupName::new(&number.to_string()).unwrap());
            assert_eq!(names.collect::<Groups>().len(), length);
        }
    }
}
