//! Where answers are kept, within a memory bound.
//!
//! The bound is divided once, in [`Cache::new`], among everything that answers keep alive.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering},
};

use foldhash::fast::RandomState;
use parking_lot::Mutex;
use quick_cache::{Weighter, sync::DefaultLifecycle};
use tokio::time::Instant;

use super::{
    entry::{Entry, Key},
    memo::Memo,
    names::Names,
};
use crate::{GroupName, Groups, name::heap_bytes, provider::Account, status::CacheStatus};

/// What the tables and the allocator spend on an entry at most, apart from its groups and a long username.
const ENTRY_BYTES: usize = 420;
/// quick_cache divides its room so that each part holds at least 32 entries of the size that it is told to expect.
/// With this one, a user in 10,000 groups fits any part.
const LARGE_ENTRY_BYTES: u64 = 256 * 1024;

type Segment = quick_cache::sync::Cache<Key, Entry, Bytes, RandomState>;

/// The answers of all remote providers. It outlives reloads of the configuration.
pub struct Cache {
    /// Accounts that exist, whether disabled or not.
    found: Segment,
    /// Apart from `found`, so that a flood of unknown names cannot push out a known user.
    absent: Segment,
    names: Mutex<Names>,
    pub(crate) memo: Memo,
    max_bytes: u64,
    created: Instant,
    slots: AtomicU32,
}

#[derive(Clone)]
struct Bytes;

impl Weighter<Key, Entry> for Bytes {
    fn weight(&self, key: &Key, entry: &Entry) -> u64 {
        (ENTRY_BYTES + heap_bytes(&key.user) + entry.account.groups().map_or(0, Groups::bytes)) as u64
    }
}

fn segment(bytes: u64) -> Segment {
    let entries = (bytes / LARGE_ENTRY_BYTES) as usize;
    Segment::with(entries, bytes, Bytes, RandomState::default(), DefaultLifecycle::default())
}

impl Cache {
    /// An empty cache that holds up to `max_bytes`.
    pub fn new(max_bytes: u64) -> Arc<Self> {
        let [absent, names, memo] = [8, 8, 32].map(|part| max_bytes / part);
        Arc::new(Self {
            found: segment(max_bytes - (absent + names + memo)),
            absent: segment(absent),
            names: Mutex::new(Names::new(names as usize)),
            memo: Memo::new(memo as usize),
            max_bytes,
            created: Instant::now(),
            slots: AtomicU32::new(0),
        })
    }

    fn segments(&self) -> [&Segment; 2] {
        [&self.found, &self.absent]
    }

    /// How full the cache is.
    pub fn status(&self) -> CacheStatus {
        let tables = self.names.lock().bytes() + self.memo.bytes();
        CacheStatus {
            entries: (self.found.len() + self.absent.len()) as u64,
            negative_entries: self.absent.len() as u64,
            bytes: self.found.weight() + self.absent.weight() + tables as u64,
            max_bytes: self.max_bytes,
        }
    }

    /// `account` in the form in which it is kept.
    pub(super) fn entry(&self, account: Account<Vec<GroupName>>, fetched: i64) -> Entry {
        Entry { account: account.map(|groups| self.names.lock().list(groups)), fetched }
    }

    pub(super) fn new_slot(&self) -> u32 {
        self.slots.fetch_add(1, Ordering::Relaxed)
    }

    pub(super) fn now(&self) -> i64 {
        self.created.elapsed().as_micros() as i64
    }

    pub(super) fn get(&self, key: &Key) -> Option<Entry> {
        self.segments().into_iter().find_map(|segment| segment.get(key))
    }

    pub(super) fn insert(&self, key: Key, entry: Entry) {
        let (right, wrong) = match entry.account {
            Account::Absent => (&self.absent, &self.found),
            Account::Found(_) | Account::Disabled(_) => (&self.found, &self.absent),
        };
        wrong.remove(&key);
        right.insert(key, entry);
    }

    /// Whether there was an answer to remove.
    pub(super) fn remove(&self, key: &Key) -> bool {
        self.segments().map(|segment| segment.remove(key).is_some()).contains(&true)
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (Key, Entry)> {
        self.segments().into_iter().flat_map(Segment::iter)
    }
}
