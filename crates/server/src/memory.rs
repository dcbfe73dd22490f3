//! The limits on what load can make the daemon hold, and their sum. docs/operations.md gives the same terms.

use std::fs;

use groupd_admission::PARSING_BYTES;
use groupd_core::Pattern;
use tokio::sync::Semaphore;

use crate::{
    Live,
    budget::Budget,
    listener::{self, Listener},
    route::Route,
};

pub(crate) const KIB: usize = 1024;
pub(crate) const MIB: usize = 1024 * KIB;

/// The size of a small request or reply of the API, and of the pieces of a large reply.
pub(crate) const BUFFER: usize = 16 * KIB;
/// A review of up to this size needs no budget. Nor does its reply, which the limits on a stamp keep as small.
pub(crate) const SMALL_REVIEW: usize = 256 * KIB;
pub(crate) const TRACES_AT_ONCE: usize = 2;
/// The most that the large reviews which are being decided may take.
pub(crate) const PARSING: usize = 96 * MIB;
const _: () = assert!(PARSING_BYTES <= PARSING);

/// Code, threads and what each is working on, the log's queue, traces, predictions, and [`MONITORING`].
const BASE: usize = 64 * MIB;
const MONITORING: usize = 8 * MIB;
/// Records on their way in and out.
const TLS: usize = 4 * BUFFER;
const REVIEWS: usize = 32 * MIB;
/// What admission reads of Kubernetes: its cache, and 64 objects at once of the 1.5 MiB that etcd stores.
const OBJECTS: usize = 100 * MIB;

/// The limits that no setting changes.
pub(crate) struct Memory {
    /// Replies with metrics and status, which matter most when `server.max_memory` is in use.
    monitoring: Budget,
    /// The text of large reviews.
    pub(crate) reviews: Budget,
    /// What the large reviews become. Apart from them, so that bodies cannot take the room that they need to end.
    pub(crate) parsing: Budget,
    pub(crate) traces: Semaphore,
    /// Apart from traces, which must not wait for YuniKorn.
    pub(crate) predictions: Semaphore,
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            monitoring: Budget::new("metrics and status", MONITORING),
            reviews: Budget::new("large reviews", REVIEWS),
            parsing: Budget::new("parsing large reviews", PARSING),
            traces: Semaphore::new(TRACES_AT_ONCE),
            predictions: Semaphore::new(TRACES_AT_ONCE),
        }
    }
}

impl Memory {
    /// What a large reply is charged to. A review's is never refused, since its decision is logged by then.
    pub(crate) fn for_reply(&self, route: Route, live: &Live) -> Option<Budget> {
        match route {
            Route::Mutate | Route::Verify | Route::Validate => None,
            Route::Monitoring | Route::Admin => Some(self.monitoring.clone()),
            _ => Some(live.api.memory.clone()),
        }
    }
}

/// The size of a connection's buffers, and so of the longest head. A proxy before the API may add large cookies.
pub(crate) fn connection_buffer(listener: Listener) -> usize {
    match listener {
        Listener::Api => 64 * KIB,
        Listener::Admission => BUFFER,
    }
}

pub(crate) fn bound(live: &Live, open_files: u64) -> u64 {
    // Each has two buffers, which can overshoot by their size, and one small request or reply.
    let connections = |listener: Listener, small: usize| {
        let each = 4 * connection_buffer(listener) + small + listener.tls(live).map_or(0, |_| TLS);
        listener::cap(live, open_files) * each as u64
    };
    let admission = connections(Listener::Admission, SMALL_REVIEW) + (REVIEWS + PARSING + OBJECTS) as u64;
    let terms = [
        BASE as u64,
        live.resolver.cache().status().max_bytes,
        live.api.settings.max_memory.0,
        connections(Listener::Api, BUFFER),
        live.webhook.as_ref().map_or(0, |_| admission),
        live.directories_bytes,
        // A reload holds the old ones and the new.
        2 * Pattern::bytes_of_all() as u64,
    ];
    terms.into_iter().fold(0, u64::saturating_add)
}

pub(crate) fn resident() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"))?;
    kib.trim().parse().ok().map(|kib: u64| kib * 1024)
}
