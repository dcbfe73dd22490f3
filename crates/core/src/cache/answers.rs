//! One directory's answers in the cache. They pass from a provider to its successor, if that asks the same.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::{
    Cache, Cached,
    entry::{Entry, Key},
    load::{Load, Loaded},
};
use crate::{UserName, provider::Failure};

type Loads = HashMap<UserName, Arc<Load>>;

pub(crate) struct Answers {
    pub(super) cache: Arc<Cache>,
    pub(super) slot: u32,
    /// Held while an answer is stored or removed, so that an invalidation and a load cannot cross.
    pub(super) loads: Mutex<Loads>,
}

/// Takes `load` off the list, and tells whether it was still there.
fn unlist(loads: &mut Loads, key: &Key, load: &Arc<Load>) -> bool {
    loads.get(&key.user).is_some_and(|listed| Arc::ptr_eq(listed, load)) && loads.remove(&key.user).is_some()
}

impl Answers {
    pub(crate) fn new(cache: &Arc<Cache>) -> Arc<Self> {
        Arc::new(Self { cache: cache.clone(), slot: cache.new_slot(), loads: Mutex::default() })
    }

    /// Keeps the `result` of a load. After an invalidation the load is no longer listed, and what it learnt may
    /// predate the change.
    pub(super) fn store(&self, key: Key, load: &Arc<Load>, result: &Loaded) {
        let mut loads = self.loads.lock();
        match (unlist(&mut loads, &key, load), result) {
            (true, Ok(entry)) => self.cache.insert(key, entry.clone()),
            (true, Err(error)) if error.kind() == Failure::Unusable => drop(self.cache.remove(&key)),
            _ => {}
        }
    }

    /// Gives up a load that nobody waits for, unless someone has joined it after all.
    pub(super) fn abandon(&self, key: &Key, load: &Arc<Load>) -> bool {
        let mut loads = self.loads.lock();
        let is_deserted = load.is_deserted();
        if is_deserted {
            unlist(&mut loads, key, load);
        }
        is_deserted
    }

    fn entries(&self) -> impl Iterator<Item = (Key, Entry)> {
        self.cache.entries().filter(|(key, _)| key.slot == self.slot)
    }

    /// Frees the answers that are older than `max_age` or belong to none of the `live` directories.
    pub(crate) fn sweep(cache: &Cache, live: &[&Self], max_age: Duration) {
        let now = cache.now();
        for (key, entry) in cache.entries() {
            match live.iter().find(|answers| answers.slot == key.slot) {
                Some(answers) if entry.age(now) > max_age => answers.expire(&key, entry.fetched),
                Some(_) => {}
                None => drop(cache.remove(&key)),
            }
        }
    }

    /// Forgets the users that `matches` picks, and returns how many answers there were. The loads go first: one
    /// that is still listed could store its answer behind the walk.
    pub(crate) fn invalidate(
        &self,
        matches: impl Fn(&UserName) -> bool,
        mut on_removal: impl FnMut(&UserName),
    ) -> usize {
        self.loads.lock().retain(|user, _| !matches(user));
        let removed = self.entries().filter(|(key, _)| matches(&key.user) && self.cache.remove(key));
        removed.inspect(|(key, _)| on_removal(&key.user)).count()
    }

    /// Removes the answer that was `fetched` then, unless a load has replaced it since.
    fn expire(&self, key: &Key, fetched: i64) {
        let _loads = self.loads.lock();
        if self.cache.get(key).is_some_and(|latest| latest.fetched == fetched) {
            self.cache.remove(key);
        }
    }

    pub(crate) fn cached(&self) -> impl Iterator<Item = Cached> {
        self.entries().map(|(key, entry)| Cached {
            user: key.user,
            age: entry.age(self.cache.now()),
            account: entry.account,
        })
    }

    pub(crate) fn restore(&self, cached: Cached) {
        let fetched = self.cache.now().saturating_sub(cached.age.as_micros().try_into().unwrap_or(i64::MAX));
        let (key, _loads) = (Key { slot: self.slot, user: cached.user }, self.loads.lock());
        if self.cache.get(&key).is_none_or(|held| held.fetched < fetched) {
            let account = cached.account.map(|groups| groups.iter().cloned().collect());
            self.cache.insert(key, self.cache.entry(account, fetched));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::Account;

    #[test]
    fn a_sweep_spares_an_answer_that_came_after_it_saw_the_old_one() {
        let answers = Answers::new(&Cache::new(1 << 20));
        let key = Key { slot: answers.slot, user: UserName::new("alice").unwrap() };
        answers.cache.insert(key.clone(), Entry { account: Account::Absent, fetched: 2 });
        for (seen, left) in [(1, 1), (2, 0)] {
            answers.expire(&key, seen);
            assert_eq!(answers.cached().count(), left);
        }
    }
}
