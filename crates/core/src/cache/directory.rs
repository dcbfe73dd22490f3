//! One directory behind the cache: what to serve, and one load for each user at a time.

use std::{hash::BuildHasher, pin::pin, sync::Arc, time::Duration};

use foldhash::fast::RandomState;
use tokio::time::{Instant, timeout_at};

use super::{
    Answers, Lifetimes,
    entry::{Entry, Key},
    load::{Load, Waiter},
};
use crate::{
    Groups, Priority, UserName,
    breaker::{CircuitBreaker, Lane},
    deadline::GRACE,
    provider::{Account, Failure, ProviderError},
    request::Urgency,
    status::CacheUse,
    tally::Tally,
    trace::CacheState,
};

/// An item of a batch waits for ten times the provider's `timeout`, and at least this long.
const LEAST_BATCH_WAIT: Duration = Duration::from_secs(30);
const TOO_LATE: &str = "no answer came in time";

pub(crate) struct CachedDirectory {
    pub(crate) answers: Arc<Answers>,
    pub(crate) breaker: Arc<CircuitBreaker>,
    max_queue: usize,
    jitter: RandomState,
    states: Tally<3>,
}

/// An answer, and where it came from.
pub(crate) struct Served {
    pub(crate) account: Account<Groups>,
    pub(crate) state: CacheState,
    pub(crate) age: Duration,
    /// Why the answer is stale.
    pub(crate) failure: Option<ProviderError>,
}

pub(crate) enum Fetch {
    Ready(Result<Served, ProviderError>),
    Loading(Loading),
}

/// A caller's wait for a load.
pub(crate) struct Loading {
    directory: Arc<CachedDirectory>,
    waiter: Waiter,
    key: Key,
    lifetimes: Lifetimes,
    until: Instant,
    /// What it means if that time comes.
    late: &'static str,
}

fn overloaded(what: &str) -> ProviderError {
    let remedy = "retry, or raise the provider's `max_concurrency` if the directory can take more";
    ProviderError::new(Failure::Overloaded, format!("{what}; {remedy}"))
}

impl CachedDirectory {
    pub(crate) fn new(answers: Arc<Answers>, breaker: Arc<CircuitBreaker>, max_queue: usize) -> Arc<Self> {
        Arc::new(Self {
            answers,
            breaker,
            max_queue,
            jitter: RandomState::default(),
            states: Tally::default(),
        })
    }

    pub(crate) fn fetch(self: &Arc<Self>, user: UserName, lifetimes: Lifetimes, urgency: Urgency) -> Fetch {
        let key = Key { slot: self.answers.slot, user };
        let entry = self.answers.cache.get(&key);
        let (seen, mut has_stand_in) = (entry.as_ref().map(|entry| entry.fetched), false);
        if let Some(entry) = entry {
            let age = entry.age(self.answers.cache.now());
            let ttl = if entry.account.groups().is_some() { lifetimes.ttl } else { lifetimes.negative_ttl };
            if age < ttl && !urgency.is_afresh {
                if self.is_due(&key, age, ttl) && self.breaker.refuse(&key.user).is_none() {
                    self.load(&key, seen, Lane::Refresh, self.max_queue.div_ceil(2));
                }
                return Fetch::Ready(Ok(self.serve(entry, CacheState::Hit, age, None)));
            }
            has_stand_in = age < lifetimes.max_stale;
        }
        if let Some(error) = self.breaker.refuse(&key.user) {
            return Fetch::Ready(self.fall_back(&key, lifetimes, error));
        }
        // The server bounds how many pods and items of batches it has under way.
        let (lane, max_queue) = match urgency.priority {
            Priority::Lookup => (Lane::Lookup, self.max_queue),
            Priority::Batch => (Lane::Lookup, usize::MAX),
            Priority::Admission => (Lane::Admission, usize::MAX),
        };
        let Some(waiter) = self.load(&key, seen, lane, max_queue) else {
            return Fetch::Ready(self.fall_back(&key, lifetimes, overloaded("its queue is full")));
        };
        let (until, late) = self.patience(urgency, has_stand_in);
        Fetch::Loading(Loading { directory: self.clone(), waiter, key, lifetimes, until, late })
    }

    /// Until when a caller waits. One with a deadline uses all of it, unless a stale answer could still be in time.
    fn patience(&self, urgency: Urgency, has_stand_in: bool) -> (Instant, &'static str) {
        let (timeout, margin) = (self.breaker.timeout, GRACE * 2);
        let (wait, late) = match urgency.priority {
            Priority::Batch => (
                LEAST_BATCH_WAIT.max(timeout * 10),
                "the item spent over ten times its `timeout` in the queue",
            ),
            Priority::Lookup | Priority::Admission => {
                (timeout, "the lookup spent its `timeout` in the queue")
            }
        };
        let until = Instant::now() + wait + margin;
        match urgency.deadline {
            Some(deadline) if !has_stand_in => (deadline + margin, TOO_LATE),
            Some(deadline) => match deadline - urgency.reserve - margin {
                latest if latest <= until => (latest, TOO_LATE),
                _ => (until, late),
            },
            None => (until, late),
        }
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
        Served { account: entry.account, state, age, failure }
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
            && let Some(entry) = self.answers.cache.get(key)
            && let age = entry.age(self.answers.cache.now())
            && age < lifetimes.max_stale
        {
            return Ok(self.serve(entry, CacheState::Stale, age, Some(error)));
        }
        self.states.add(CacheState::Miss as usize, 1);
        Err(error)
    }

    /// Joins the load that replaces the answer fetched at `seen`; `None` if a new one would pass `max_queue`.
    fn load(self: &Arc<Self>, key: &Key, seen: Option<i64>, lane: Lane, max_queue: usize) -> Option<Waiter> {
        let mut loads = self.answers.loads.lock();
        if let Some(load) = loads.get(&key.user) {
            return Some(load.join(lane));
        }
        // A load may have ended between the caller's look at the cache and the lock.
        if let Some(newer) = self.answers.cache.get(key).filter(|entry| Some(entry.fetched) != seen) {
            return Some(Waiter::done(newer));
        }
        if loads.len() >= max_queue {
            return None;
        }
        let load = Load::new(lane);
        let (waiter, refresh) = (load.join(lane), (lane == Lane::Refresh).then(|| load.join(lane)));
        loads.insert(key.user.clone(), load.clone());
        drop(loads);
        self.breaker.runtime.spawn(self.clone().run(key.clone(), load, refresh));
        Some(waiter)
    }

    /// A queued load goes with its last waiter, and a refresh is its own. One that has reached the directory runs to
    /// its end, since a reply cut short would cost a connection.
    async fn run(self: Arc<Self>, key: Key, load: Arc<Load>, _refresh: Option<Waiter>) {
        let mut entering = pin!(self.breaker.limiter.enter(&load.lane));
        let turn = loop {
            tokio::select! {
                biased;
                () = load.deserted() => if self.answers.abandon(&key, &load) { return },
                turn = &mut entering => break turn,
            }
        };
        let fetched = self.answers.cache.now();
        // Boxed, so that a queued load does not carry the state of a call around.
        let reply = Box::pin(self.breaker.lookup(&key.user)).await;
        drop(turn);
        let result = reply.map(|account| self.answers.cache.entry(account, fetched));
        self.answers.store(key, &load, &result);
        load.finish(result);
    }

    /// Forgets the users that `matches` picks, and returns how many answers there were. The provider's group names go
    /// first, so that no later load is given an old one.
    pub(crate) fn invalidate(
        &self,
        matches: impl Fn(&UserName) -> bool,
        on_removal: impl FnMut(&UserName),
    ) -> usize {
        self.breaker.directory.forget_names();
        self.answers.invalidate(matches, on_removal)
    }

    pub(crate) fn usage(&self) -> CacheUse {
        let [hits, misses, stale] = self.states.read();
        let backend_calls = self.breaker.timings.buckets().iter().map(|(_, count)| count).sum();
        CacheUse { hits, misses, stale, backend_calls, loading: self.answers.loads.lock().len() as u64 }
    }
}

impl Loading {
    pub(crate) async fn wait(self) -> Result<Served, ProviderError> {
        let Self { directory, waiter, key, lifetimes, until, late } = self;
        let result = timeout_at(until, waiter.result()).await.ok().flatten();
        match result
            .unwrap_or_else(|| Err(directory.breaker.refuse(&key.user).unwrap_or_else(|| overloaded(late))))
        {
            Ok(entry) => Ok(directory.serve(entry, CacheState::Miss, Duration::ZERO, None)),
            Err(error) => directory.fall_back(&key, lifetimes, error),
        }
    }
}
