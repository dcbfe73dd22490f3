//! Sharing the reads of one thing among the reviews that need it, and remembering the last.

use std::{convert::Infallible, hash::Hash, sync::Arc, time::Duration};

use parking_lot::Mutex;
use quick_cache::{Weighter, sync::Cache};
use tokio::time::Instant;

use crate::client::Failure;

const CACHE_BYTES: u64 = 4 * 1024 * 1024;
/// A key and the cache's own records.
const ENTRY_BYTES: usize = 768;
const OLDEST_STAND_IN: Duration = Duration::from_secs(3600);

pub(crate) struct Readings<K, T> {
    subjects: Cache<K, Weighed<T>, Bytes>,
    bytes: fn(&T) -> usize,
}

/// With the bytes of its last success, which must not change while it is in the cache.
type Weighed<T> = (Arc<Subject<T>>, usize);

#[derive(Clone)]
struct Bytes;

impl<K, T> Weighter<K, Weighed<T>> for Bytes {
    fn weight(&self, _: &K, (_, bytes): &Weighed<T>) -> u64 {
        (ENTRY_BYTES + bytes) as u64
    }
}

struct Subject<T> {
    /// Held during a read. It keeps the last failure, with the time of its end.
    turn: tokio::sync::Mutex<Option<(Instant, Failure)>>,
    /// The last success, with the time at which its read began.
    last: Mutex<Option<(Instant, T)>>,
}

impl<K: Hash + Eq + Clone, T: Clone> Readings<K, T> {
    pub(crate) fn new(bytes: fn(&T) -> usize) -> Self {
        // An estimate of one entry keeps the room undivided.
        Self { subjects: Cache::with_weighter(1, CACHE_BYTES, Bytes), bytes }
    }

    /// The last success, if it may stand in for a read that fails.
    pub(crate) fn last(&self, key: &K) -> Option<T> {
        let (began, value) = self.subjects.get(key)?.0.last.lock().clone()?;
        (began.elapsed() < OLDEST_STAND_IN).then_some(value)
    }

    /// A reading that began at most `max_age` before this call. All who come during one read share it if that is
    /// recent enough, and otherwise the next. They share its failure too.
    pub(crate) async fn get(
        &self,
        key: &K,
        max_age: impl Fn(&T) -> Duration,
        read: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let asked = Instant::now();
        let unread = || (Arc::new(Subject { turn: None.into(), last: Mutex::new(None) }), 0);
        let Ok((subject, _)) = self.subjects.get_or_insert_with(key, || Ok::<_, Infallible>(unread()));
        let recent = || {
            let last = subject.last.lock();
            let (began, value) = last.as_ref()?;
            (asked.saturating_duration_since(*began) <= max_age(value)).then(|| value.clone())
        };
        if let Some(value) = recent() {
            return Ok(value);
        }
        let mut failed = subject.turn.lock().await;
        if let Some(value) = recent() {
            return Ok(value);
        }
        if let Some((_, failure)) = failed.as_ref().filter(|(ended, _)| *ended > asked) {
            return Err(failure.clone());
        }
        let began = Instant::now();
        let value = read.await.inspect_err(|failure| *failed = Some((Instant::now(), failure.clone())))?;
        *subject.last.lock() = Some((began, value.clone()));
        self.subjects.insert(key.clone(), (subject.clone(), (self.bytes)(&value)));
        Ok(value)
    }
}
