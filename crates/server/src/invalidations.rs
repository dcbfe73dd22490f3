//! Invalidations. All that wait share one walk of the cache and one write of the snapshot. Each of the two has its own
//! queue, so that a disk which hangs keeps no revoked answer in memory.

use std::{
    mem,
    sync::{Arc, OnceLock},
    time::Duration,
};

use arc_swap::ArcSwap;
use groupd_core::{Resolver, UserName};
use tokio::{
    runtime::Handle,
    sync::{
        mpsc::{self, Sender, error::TrySendError},
        oneshot,
    },
    task::spawn_blocking,
    time::timeout,
};
use tokio_util::task::task_tracker::{TaskTracker, TaskTrackerToken};

use crate::{Host, Live, problem::Problem};

const MAX_WAITING: usize = 4096;
/// Less than the 30 s that `groupd cache invalidate` waits.
const PATIENCE: Duration = Duration::from_secs(25);

pub(crate) struct Invalidations(Sender<Invalidation>);

struct Invalidation {
    /// `None` for everyone.
    user: Option<UserName>,
    done: oneshot::Sender<Result<usize, String>>,
    /// A shutdown waits for it.
    _pending: TaskTrackerToken,
}

/// An invalidation that has yet to reach the snapshot.
struct Unsaved {
    invalidation: Invalidation,
    removed: usize,
}

/// Starts a task that hands `work` all that waits for it, round after round.
fn in_rounds<T: Send + 'static>(
    runtime: &Handle,
    work: impl Fn(Vec<T>) + Clone + Send + 'static,
) -> Sender<T> {
    let (sender, mut waiting) = mpsc::channel(MAX_WAITING);
    runtime.spawn(async move {
        let mut round = Vec::new();
        while waiting.recv_many(&mut round, MAX_WAITING).await > 0 {
            let (work, round) = (work.clone(), mem::take(&mut round));
            // A panic costs the invalidations of this round, whose callers are told.
            let _ = spawn_blocking(move || work(round)).await;
        }
    });
    sender
}

impl Invalidations {
    /// They wait until the cache is `filled`, so that they apply to what it is filled with.
    pub(crate) fn start(
        runtime: &Handle,
        live: Arc<ArcSwap<Live>>,
        host: Arc<dyn Host>,
        filled: Arc<OnceLock<()>>,
    ) -> Self {
        let unsaved = in_rounds(runtime, move |round| save(round, &*host));
        Self(in_rounds(runtime, move |round| {
            filled.wait();
            walk(round, &live.load_full().resolver, &unsaved);
        }))
    }

    /// How many answers were removed. It is carried out even if the caller hangs up: they asked for a revocation.
    pub(crate) async fn run(&self, user: Option<UserName>, tasks: &TaskTracker) -> Result<usize, Problem> {
        let (done, outcome) = oneshot::channel();
        let invalidation = Invalidation { user, done, _pending: tasks.token() };
        let full = |_| {
            Problem::overloaded(format!("{MAX_WAITING} invalidations are waiting, which is the limit; retry"))
        };
        self.0.try_send(invalidation).map_err(full)?;
        let late = |_| {
            Problem::overloaded(format!(
                "the invalidation is not done after {PATIENCE:?}; retry, and check the disk of `cache.snapshot_file`"
            ))
        };
        timeout(PATIENCE, outcome).await.map_err(late)?.map_err(Problem::internal)?.map_err(Problem::internal)
    }
}

fn walk(round: Vec<Invalidation>, resolver: &Resolver, unsaved: &Sender<Unsaved>) {
    let users: Vec<&UserName> = round.iter().filter_map(|invalidation| invalidation.user.as_ref()).collect();
    let mut each = if users.is_empty() { Vec::new() } else { resolver.invalidate(&users) }.into_iter();
    let mut rest = if users.len() < round.len() { resolver.invalidate_all() } else { 0 };
    let count = |Invalidation { user, .. }: &Invalidation| {
        let removed = if user.is_some() { each.next().unwrap_or_default() } else { mem::take(&mut rest) };
        tracing::info!(user = user.as_deref(), removed, "cache invalidated");
        removed
    };
    let removed: Vec<usize> = round.iter().map(count).collect();
    for (invalidation, removed) in round.into_iter().zip(removed) {
        // The write for those that fill the queue is yet to begin, so it takes this one along.
        if let Err(TrySendError::Full(Unsaved { invalidation, .. })) =
            unsaved.try_send(Unsaved { invalidation, removed })
        {
            let cause =
                "the answers are gone from memory, but not yet from `cache.snapshot_file`; check its disk";
            drop(invalidation.done.send(Err(cause.into())));
        }
    }
}

fn save(round: Vec<Unsaved>, host: &dyn Host) {
    let saved = host.invalidated();
    for Unsaved { invalidation, removed } in round {
        drop(invalidation.done.send(saved.clone().map(|()| removed)));
    }
}

#[cfg(test)]
mod tests {
    use groupd_core::{
        cache::{Cache, CacheSettings},
        setup::{Report, Setup},
    };

    use super::*;

    #[test]
    fn invalidations_go_on_in_memory_while_the_snapshots_disk_hangs() {
        let mut report = Report::default();
        let setup = &mut Setup::new("".as_ref(), &mut report);
        let resolver =
            Resolver::new(Vec::new(), &[], [], (Cache::new(1 << 20), &CacheSettings::default()), setup);
        let ((unsaved, _never_read), tasks) = (mpsc::channel(1), TaskTracker::new());
        let [mut first, mut second] = [(); 2].map(|()| {
            let (done, outcome) = oneshot::channel();
            walk(vec![Invalidation { user: None, done, _pending: tasks.token() }], &resolver, &unsaved);
            outcome
        });
        assert_eq!(first.try_recv(), Err(oneshot::error::TryRecvError::Empty));
        assert!(second.try_recv().unwrap().unwrap_err().contains("gone from memory"));
    }
}
