//! One list for users who have the same groups, so that more of a table stays in the processor's cache.

use foldhash::HashMap;
use groupd_core::{GroupId, Groups, Interner};

/// Each lookup writes to its list's reference count, so one list for everyone would have threads take turns.
const USERS_PER_LIST: usize = 32;
/// A file with more different lists than this has few to share.
const KNOWN_LISTS: usize = 4096;

/// Each known list, and how many users have it.
#[derive(Default)]
pub(crate) struct SharedLists(HashMap<Vec<GroupId>, (Groups, usize)>);

impl SharedLists {
    pub(crate) fn get(&mut self, ids: Vec<GroupId>, names: &Interner) -> Groups {
        if let Some((groups, users)) = self.0.get_mut(&ids) {
            if users.is_multiple_of(USERS_PER_LIST) {
                *groups = names.list(ids);
            }
            *users += 1;
            return groups.clone();
        }
        let groups = names.list(ids.iter().copied());
        if self.0.len() < KNOWN_LISTS {
            self.0.insert(ids, (groups.clone(), 1));
        }
        groups
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_user_gets_their_own_groups_in_their_own_order() {
        let (mut names, mut lists) = (Interner::default(), SharedLists::default());
        for user in 0..KNOWN_LISTS * 2 {
            let own = user.to_string();
            for written in [["a", "b"], ["b", "a"], ["a", &own]] {
                let ids = written.map(|name| names.id(&name.parse().unwrap()));
                assert!(lists.get(ids.into(), &names).iter().map(|group| group.as_str()).eq(written));
            }
        }
        assert_eq!(lists.0.len(), KNOWN_LISTS);
    }
}
