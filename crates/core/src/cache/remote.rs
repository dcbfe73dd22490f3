//! One directory behind the cache: what to serve, and one load for each user at a time.

use std::{hash::BuildHasher, sync::Arc, time::Duration};

use foldhash::{HashMap, fast::RandomState};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, SetOnce},
    time::{Instant, timeout_at},
};

use super::{
    Cache, Cached, Gate, Lifetimes,
    backoff::Guarded,
    store::{Entry, Key},
};
use crate::{
    GroupName, Groups, Interner, Priority, UserName,
    groups::Packed,
    provider::{Directory, Failure, ProviderError},
    source::GRACE,
    status::CacheUse,
    tally::{Tally, Timings},
    trace::CacheState,
};

/// Past this many names the interner starts afresh; the old table is freed with the last answer that uses it.
const MAX_INTERNED: usize = 100_000;

pub(crate) struct Remote {
    cache: Arc<Cache>,
    slot: u32,
    directory: Arc<Guarded>,
    gate: Gate,
    /// Held while an answer is stored or removed, so that an invalidation and a load cannot cross.
    loads: Mutex<HashMap<UserName, Arc<Load>>>,
    interner: Mutex<Interner>,
    jitter: RandomState,
    states: Tally<3>,
}

#[derive(Default)]
struct Load {
    result: SetOnce<Result<Entry, ProviderError>>,
    urgent: Notify,
}

/// An answer, and where it came from.
pub(crate) struct Served {
    pub(crate) groups: Option<Groups>,
    pub(crate) state: CacheState,
    pub(crate) age: Duration,
    /// Why the answer is stale.
    pub(crate) failure: Option<ProviderError>,
}

pub(crate) enum Fetch {
    Ready(Result<Served, ProviderError>),
    Loading(Loading),
}

/// A load that runs whether or not anyone waits for it.
pub(crate) struct Loading {
    remote: Arc<Remote>,
    load: Arc<Load>,
    key: Key,
    lifetimes: Lifetimes,
    deadline: Option<Instant>,
}

fn overloaded(what: &str) -> ProviderError {
    let remedy = "retry, or raise the provider's `max_concurrency` if the directory can take more";
    ProviderError::new(Failure::Overloaded, format!("{what}; {remedy}"))
}

impl Remote {
    pub(crate) fn new(
        name: &str,
        directory: Arc<dyn Directory>,
        timeout: Duration,
        gate: Gate,
        cache: &Arc<Cache>,
    ) -> Arc<Self> {
        Arc::new(Self {
            slot: cache.new_slot(),
            cache: cache.clone(),
            directory: Guarded::new(name, directory, timeout),
            gate,
            loads: Mutex::default(),
            interner: Mutex::default(),
            jitter: RandomState::default(),
            states: Tally::default(),
        })
    }

    pub(crate) fn fetch(self: &Arc<Self>, user: UserName, lifetimes: Lifetimes, priority: Priority) -> Fetch {
        let key = Key { slot: self.slot, user };
        let ttl_of =
            |entry: &Entry| if entry.groups.is_some() { lifetimes.ttl } else { lifetimes.negative_ttl };
        let now = self.cache.now();
        let entry = self.cache.get(&key, |entry| entry.age(now) < ttl_of(entry));
        let seen = entry.as_ref().map(|entry| entry.fetched);
        if let Some(entry) = entry {
            let (age, ttl) = (entry.age(now), ttl_of(&entry));
            if age < ttl {
                if self.is_due(&key, age, ttl) && self.directory.outage().is_none() {
                    self.load(&key, seen, |loading| self.gate.has_spare_room(loading));
                }
                return Fetch::Ready(Ok(self.serve(entry, CacheState::Hit, age, None)));
            }
        }
        if let Some(error) = self.directory.outage() {
            return Fetch::Ready(self.fall_back(&key, lifetimes, error));
        }
        let Some(load) = self.load(&key, seen, |loading| self.gate.has_room(priority, loading)) else {
            return Fetch::Ready(self.fall_back(&key, lifetimes, overloaded("its queue is full")));
        };
        if priority == Priority::Admission {
            load.urgent.notify_one();
        }
        let deadline =
            (priority != Priority::Batch).then(|| Instant::now() + self.directory.timeout + GRACE * 2);
        Fetch::Loading(Loading { remote: self.clone(), load, key, lifetimes, deadline })
    }

    /// Users become due at different ages, so that answers loaded together are not refreshed together.
    fn is_due(&self, key: &Key, age: Duration, ttl: Duration) -> bool {
        let used = age.as_secs_f32() / ttl.as_secs_f32();
        used >= 0.7 && used >= 0.7 + 0.2 * f32::from(self.jitter.hash_one(key) as u8) / 255.0
    }

    fn serve(
        &self,
        entry: Entry,
        state: CacheState,
        age: Duration,
        failure: Option<ProviderError>,
    ) -> Served {
        self.states.add(state as usize, 1);
        Served { groups: entry.into_groups(), state, age, failure }
    }

    /// The old answer if there is one to stand in, else the error. A directory that answers, however unusably,
    /// is not out: what it said before no longer holds.
    fn fall_back(
        &self,
        key: &Key,
        lifetimes: Lifetimes,
        error: ProviderError,
    ) -> Result<Served, ProviderError> {
        if error.kind() != Failure::Unusable
            && let Some(entry) = self.cache.latest(key)
            && let age = entry.age(self.cache.now())
            && age < lifetimes.max_stale
        {
            return Ok(self.serve(entry, CacheState::Stale, age, Some(error)));
        }
        self.states.add(CacheState::Miss as usize, 1);
        Err(error)
    }

    /// The load that replaces the answer fetched at `seen`; `None` if there is no room for a new one.
    fn load(
        self: &Arc<Self>,
        key: &Key,
        seen: Option<i64>,
        room: impl Fn(usize) -> bool,
    ) -> Option<Arc<Load>> {
        let mut loads = self.loads.lock();
        if let Some(load) = loads.get(&key.user) {
            return Some(load.clone());
        }
        // A load may have ended between the caller's look at the cache and the lock.
        if let Some(newer) = self.cache.latest(key).filter(|entry| Some(entry.fetched) != seen) {
            return Some(Arc::new(Load {
                result: SetOnce::new_with(Some(Ok(newer))),
                urgent: Notify::new(),
            }));
        }
        if !room(loads.len()) {
            return None;
        }
        let load = Arc::new(Load::default());
        loads.insert(key.user.clone(), load.clone());
        tokio::spawn(self.clone().run(key.clone(), load.clone()));
        Some(load)
    }

    async fn run(self: Arc<Self>, key: Key, load: Arc<Load>) {
        let turn = self.gate.enter(&load.urgent).await;
        let fetched = self.cache.now();
        let reply = self.directory.lookup(&key.user).await;
        drop(turn);
        let result =
            reply.map(|groups| Entry { groups: groups.map(|groups| self.pack(groups.iter())), fetched });
        let mut loads = self.loads.lock();
        // After an invalidation the load is no longer listed, and what it learnt may predate the change.
        if loads.get(&key.user).is_some_and(|listed| Arc::ptr_eq(listed, &load)) {
            loads.remove(&key.user);
            match &result {
                Ok(entry) => self.cache.insert(key, entry.clone()),
                Err(error) if error.kind() == Failure::Unusable => drop(self.cache.remove(&key)),
                Err(_) => {}
            }
        }
        drop(loads);
        // Only this task sets the result.
        let _ = load.result.set(result);
    }

    fn pack<'a>(&self, groups: impl ExactSizeIterator<Item = &'a GroupName>) -> Packed {
        let mut interner = self.interner.lock();
        if interner.count() > MAX_INTERNED {
            *interner = Interner::default();
        }
        interner.pack(groups)
    }

    /// Forgets the users that `matches` picks, and returns how many answers there were. The loads go first: one
    /// that is still listed could store its answer behind the walk.
    pub(crate) fn invalidate(&self, matches: impl Fn(&UserName) -> bool) -> usize {
        self.loads.lock().retain(|user, _| !matches(user));
        self.cache.invalidate(self.slot, matches)
    }

    /// Removes the answer that was `fetched` then, unless a load has replaced it since.
    pub(super) fn expire(&self, key: &Key, fetched: i64) {
        let _loads = self.loads.lock();
        if self.cache.latest(key).is_some_and(|latest| latest.fetched == fetched) {
            self.cache.remove(key);
        }
    }

    pub(crate) fn cached(&self) -> impl Iterator<Item = Cached> {
        self.cache.entries().filter(|(key, _)| key.slot == self.slot).map(|(key, entry)| {
            let age = entry.age(self.cache.now());
            Cached::new(key.user.clone(), entry.into_groups(), age)
        })
    }

    pub(crate) fn restore(&self, cached: Cached) {
        let fetched = self.cache.now().saturating_sub(cached.age.as_micros().try_into().unwrap_or(i64::MAX));
        let entry = Entry { groups: cached.groups.map(|groups| self.pack(groups.iter())), fetched };
        self.cache.insert(Key { slot: self.slot, user: cached.user }, entry);
    }

    pub(super) fn slot(&self) -> u32 {
        self.slot
    }

    pub(crate) fn outage(&self) -> Option<ProviderError> {
        self.directory.outage()
    }

    pub(crate) fn timings(&self) -> &Timings {
        &self.directory.timings
    }

    pub(crate) fn usage(&self) -> CacheUse {
        let [hits, misses, stale] = self.states.read();
        let backend_calls = self.timings().buckets().iter().map(|(_, count)| count).sum();
        CacheUse { hits, misses, stale, backend_calls, loading: self.loads.lock().len() as u64 }
    }
}

impl Loading {
    pub(crate) async fn wait(self) -> Result<Served, ProviderError> {
        let result = self.load.result.wait();
        let result = match self.deadline {
            Some(deadline) => timeout_at(deadline, result).await.ok(),
            None => Some(result.await),
        };
        let late = || {
            self.remote.outage().unwrap_or_else(|| overloaded("the lookup spent its `timeout` in the queue"))
        };
        match result.cloned().unwrap_or_else(|| Err(late())) {
            Ok(entry) => Ok(self.remote.serve(entry, CacheState::Miss, Duration::ZERO, None)),
            Err(error) => self.remote.fall_back(&self.key, self.lifetimes, error),
        }
    }
}

#[cfg(test)]
mod tests {
    use async_trait::async_trait;

    use super::*;
    use crate::provider::{Finding, Provider};

    struct Unasked;

    #[async_trait]
    impl Provider for Unasked {
        async fn probe(&self, _: Duration) -> Vec<Finding> {
            unreachable!()
        }
    }

    #[async_trait]
    impl Directory for Unasked {
        async fn lookup(&self, _: &UserName, _: Instant) -> Result<Option<Vec<GroupName>>, ProviderError> {
            unreachable!()
        }
    }

    #[test]
    fn a_sweep_spares_an_answer_that_came_after_it_saw_the_old_one() {
        let cache = Cache::new(1 << 20);
        let remote = Remote::new("corp", Arc::new(Unasked), Duration::ZERO, Gate::new(1, 1), &cache);
        let key = Key { slot: remote.slot, user: UserName::new("alice").unwrap() };
        cache.insert(key.clone(), Entry { groups: None, fetched: 2 });
        for (seen, left) in [(1, 1), (2, 0)] {
            remote.expire(&key, seen);
            assert_eq!(remote.cached().count(), left);
        }
    }
}
