//! Lists of groups.

use std::fmt;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde::{Serialize, Serializer};

use crate::{GroupName, interner::Packed, name::heap_bytes};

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

    fn at(&self, position: usize) -> &GroupName {
        match &self.0 {
            Repr::Plain(names) => &names[position],
            Repr::Packed(packed) => &packed.header.header[packed.slice[position] as usize],
        }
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

    /// The memory that the list takes beside any table of names, which the allocator rounds up by up to a quarter.
    pub(crate) fn bytes(&self) -> usize {
        match &self.0 {
            Repr::Plain(names) => {
                size_of_val(&names[..]) * 5 / 4 + names.iter().map(|name| heap_bytes(name)).sum::<usize>()
            }
            Repr::Packed(packed) => 24 + size_of_val(&packed.slice) * 5 / 4,
        }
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
        let unique: IndexSet<GroupName, RandomState> = names.into_iter().collect();
        // `collect` would keep the set's own allocation, which is a third larger.
        let mut list = Vec::with_capacity(unique.len());
        list.extend(unique);
        Self(Repr::Plain(list))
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
