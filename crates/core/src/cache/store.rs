//! Where answers are kept, within a memory bound.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use foldhash::fast::RandomState;
use tokio::time::Instant;

use super::{Remote, recent::Recent};
use crate::{Groups, UserName, groups::Packed, status::CacheStatus};

/// What moka and the allocator spend on an entry, apart from its groups and a long username.
const ENTRY_BYTES: usize = 420;
/// The longest username that needs no allocation of its own.
const INLINE_NAME_BYTES: usize = 23;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    /// The directory. One with changed settings gets a new slot, so it never sees its predecessor's answers.
    pub(super) slot: u32,
    pub(super) user: UserName,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub(super) groups: Option<Packed>,
    /// Microseconds from the cache's creation; negative for an answer that is older than the process.
    pub(super) fetched: i64,
}

impl Entry {
    pub(super) fn age(&self, now: i64) -> Duration {
        Duration::from_micros(now.saturating_sub(self.fetched).max(0) as u64)
    }

    pub(super) fn into_groups(self) -> Option<Groups> {
        self.groups.map(Groups::from_packed)
    }
}

type Shelf = moka::sync::Cache<Key, Entry, RandomState>;

/// The answers of all remote providers. It outlives reloads of the configuration.
pub struct Cache {
    found: Shelf,
    /// Apart from `found`, so that a flood of unknown names cannot push out a known user.
    absent: Shelf,
    recent: Recent,
    max_bytes: u64,
    created: Instant,
    slots: AtomicU32,
}

fn shelf(bytes: u64) -> Shelf {
    let weigh = |key: &Key, entry: &Entry| {
        let name = if key.user.len() > INLINE_NAME_BYTES { key.user.len() + 32 } else { 0 };
        let groups = entry.groups.as_ref().map_or(0, |packed| 32 + size_of_val(&packed.slice));
        (ENTRY_BYTES + name + groups) as u32
    };
    moka::sync::Cache::builder().max_capacity(bytes).weigher(weigh).build_with_hasher(RandomState::default())
}

impl Cache {
    /// An empty cache that holds up to `max_bytes`, an eighth of them for unknown users.
    pub fn new(max_bytes: u64) -> Arc<Self> {
        Arc::new(Self {
            found: shelf(max_bytes - max_bytes / 8),
            absent: shelf(max_bytes / 8),
            recent: Recent::new(max_bytes),
            max_bytes,
            created: Instant::now(),
            slots: AtomicU32::new(0),
        })
    }

    /// How full the cache is.
    pub fn status(&self) -> CacheStatus {
        self.found.run_pending_tasks();
        self.absent.run_pending_tasks();
        CacheStatus {
            entries: self.found.entry_count() + self.absent.entry_count(),
            negative_entries: self.absent.entry_count(),
            bytes: self.found.weighted_size() + self.absent.weighted_size(),
            max_bytes: self.max_bytes,
        }
    }

    pub(super) fn new_slot(&self) -> u32 {
        self.slots.fetch_add(1, Ordering::Relaxed)
    }

    pub(super) fn now(&self) -> i64 {
        self.created.elapsed().as_micros() as i64
    }

    /// The answer for `key`, by the quickest way. One that is not `fresh` is certain to be the latest.
    pub(super) fn get(&self, key: &Key, fresh: impl Fn(&Entry) -> bool) -> Option<Entry> {
        self.recent.get(key, || self.latest(key), fresh)
    }

    pub(super) fn latest(&self, key: &Key) -> Option<Entry> {
        self.found.get(key).or_else(|| self.absent.get(key))
    }

    pub(super) fn insert(&self, key: Key, entry: Entry) {
        let (right, wrong) = match entry.groups {
            Some(_) => (&self.found, &self.absent),
            None => (&self.absent, &self.found),
        };
        wrong.invalidate(&key);
        right.insert(key.clone(), entry);
        self.recent.outdate(&key);
    }

    /// Whether there was an answer to remove.
    pub(super) fn remove(&self, key: &Key) -> bool {
        let removed = self.found.remove(key).is_some() | self.absent.remove(key).is_some();
        self.recent.outdate(key);
        removed
    }

    /// Removes the answers of one directory for the users that `matches` picks, so that no read which starts
    /// afterwards sees them. Returns how many there were. It walks the whole cache.
    pub(super) fn invalidate(&self, slot: u32, matches: impl Fn(&UserName) -> bool) -> usize {
        let removed = self
            .entries()
            .filter(|(key, _)| key.slot == slot && matches(&key.user) && self.remove(key))
            .count();
        self.recent.void();
        removed
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (Arc<Key>, Entry)> {
        self.found.iter().chain(self.absent.iter())
    }

    /// Frees the answers that are older than `max_age` or belong to none of the `live` directories.
    pub(crate) fn sweep(&self, live: &[&Remote], max_age: Duration) {
        let now = self.now();
        for (key, entry) in self.entries() {
            match live.iter().find(|remote| remote.slot() == key.slot) {
                Some(remote) if entry.age(now) > max_age => remote.expire(&key, entry.fetched),
                Some(_) => {}
                None => drop(self.remove(&key)),
            }
        }
        self.recent.empty();
        self.found.run_pending_tasks();
        self.absent.run_pending_tasks();
    }
}
