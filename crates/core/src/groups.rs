//! Lists of groups, and the compact form in which many users' lists are kept.

use std::{fmt, sync::Arc};

use foldhash::{HashMap, HashSet, fast::RandomState};
use indexmap::IndexSet;
use serde::{Serialize, Serializer};
use triomphe::ThinArc;

use crate::GroupName;

type Names = Arc<boxcar::Vec<GroupName>>;

/// Positions in a table of names: four bytes for each membership, behind one pointer.
pub(crate) type Packed = ThinArc<Names, u32>;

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
        (0..self.len()).map(|position| match &self.0 {
            Repr::Plain(names) => &names[position],
            Repr::Packed(packed) => &packed.header.header[packed.slice[position] as usize],
        })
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
        if names.iter().map(GroupName::as_str).collect::<HashSet<_>>().len() == names.len() {
            return Self(Repr::Plain(names));
        }
        let unique: IndexSet<GroupName, RandomState> = names.into_iter().collect();
        Self(Repr::Plain(unique.into_iter().collect()))
    }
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
        serializer.collect_seq(self.iter())
    }
}

/// A group's place in an [`Interner`]. It means nothing to another one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct GroupId(u32);

/// Stores each group name once for all the lists made from it. The lists outlive it and are cheap to clone.
#[derive(Default)]
pub struct Interner {
    names: Names,
    ids: HashMap<GroupName, GroupId>,
}

impl Interner {
    /// Stores `name` if it is new.
    pub fn id(&mut self, name: &GroupName) -> GroupId {
        if let Some(id) = self.ids.get(name) {
            return *id;
        }
        // Memory runs out long before four billion names.
        let id = GroupId(self.names.push(name.clone()) as u32);
        self.ids.insert(name.clone(), id);
        id
    }

    /// The name that `id` stands for.
    pub fn name(&self, id: GroupId) -> &GroupName {
        &self.names[id.0 as usize]
    }

    /// How many names are stored.
    pub fn count(&self) -> usize {
        self.ids.len()
    }

    /// The list of these groups, first occurrences kept.
    pub fn list(&self, ids: impl IntoIterator<Item = GroupId>) -> Groups {
        let unique: IndexSet<GroupId, RandomState> = ids.into_iter().collect();
        Groups::from_packed(ThinArc::from_header_and_iter(self.names.clone(), unique.iter().map(|id| id.0)))
    }

    /// The list of these `names`, none of which occurs twice.
    pub(crate) fn pack<'a>(&mut self, names: impl ExactSizeIterator<Item = &'a GroupName>) -> Packed {
        ThinArc::from_header_and_iter(self.names.clone(), names.map(|name| self.id(name).0))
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
}
