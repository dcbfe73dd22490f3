//! The cap on a listener's connections, and which connection is closed when a new one waits.
//!
//! A cap alone would let connections that send nothing keep every pod out until they time out.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::{sync::Notify, time::timeout};

use crate::Settings;

/// How long a client may keep a full listener waiting, so that the connections of a burst do not close each other.
const GRACE: Duration = Duration::from_millis(500);
/// The same for a silent connection, while others like it are being closed. A flood passes at this pace.
const GRACE_IN_FLOOD: Duration = Duration::from_millis(50);
/// The same for an idle connection, whose client may be about to use it.
const GRACE_WHEN_IDLE: Duration = Duration::from_secs(1);
/// The same for a review that waits for a directory or the API server, before it is hurried.
const GRACE_AT_WORK: Duration = Duration::from_secs(3);

/// What a connection is doing. A full listener closes those of an earlier stage first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    /// It is to close, unless it moves on first.
    Shed,
    /// The client has sent nothing.
    Silent,
    /// The client is in its handshake, or the head of its first request.
    Opening,
    /// The client is sending a body.
    Receiving,
    /// The client has a reply to read, or may send its next request.
    Idle,
    /// A request is being answered, or a piece of its reply made.
    Working,
}

/// A connection as its listener sees it.
pub(crate) struct Slot {
    stage: Mutex<(Stage, Instant)>,
    shed: Notify,
    hurry: Notify,
}

impl Slot {
    pub(crate) fn enter(&self, stage: Stage, now: Instant) {
        *self.stage.lock() = (stage, now);
    }

    pub(crate) fn stage(&self) -> Stage {
        self.stage.lock().0
    }

    /// Ends when the connection is shed or its client has taken too long, and gives the stage at which that was.
    ///
    /// hyper has no time-out for a client that stops reading.
    pub(crate) async fn overdue(&self, Settings { read_timeout, idle_timeout, .. }: &Settings) -> Stage {
        loop {
            let (stage, since) = *self.stage.lock();
            let left = match stage {
                Stage::Shed => Duration::ZERO,
                Stage::Silent | Stage::Opening => read_timeout.saturating_sub(since.elapsed()),
                Stage::Idle => idle_timeout.saturating_sub(since.elapsed()),
                // The route has a time-out of its own, which it can tell the client of.
                Stage::Receiving | Stage::Working => Duration::MAX,
            };
            if left.is_zero() {
                return stage;
            }
            // It may become idle at any moment.
            let _ = timeout(left.min(*idle_timeout), self.shed.notified()).await;
        }
    }

    /// Ends when its request has been at work for long, while a new connection waits for a slot.
    pub(crate) async fn hurried(&self) {
        self.hurry.notified().await;
    }

    fn shed_if(&self, is_due: impl Fn((Stage, Instant)) -> bool) {
        let mut stage = self.stage.lock();
        if is_due(*stage) {
            stage.0 = Stage::Shed;
            self.shed.notify_one();
        }
    }
}

/// The connections of one listener.
#[derive(Default)]
pub(crate) struct Slots {
    state: Mutex<State>,
    freed: Notify,
    is_crowded: AtomicBool,
}

#[derive(Default)]
struct State {
    open: HashMap<u64, Arc<Slot>>,
    accepted: u64,
    /// When a silent connection was last shed.
    flooded: Option<Instant>,
}

impl Slots {
    pub(crate) fn taken(&self) -> usize {
        self.state.lock().open.len()
    }

    /// Whether a new connection waits for those that are in use, so that each reply should close its own.
    pub(crate) fn is_crowded(&self) -> bool {
        self.is_crowded.load(Relaxed)
    }

    /// A slot for a new connection, once fewer than `cap` are taken.
    pub(crate) async fn take(self: &Arc<Self>, cap: impl Fn() -> usize) -> Taken {
        while self.taken() >= cap() {
            self.make_room();
            // Meanwhile more connections pass their grace.
            let _ = timeout(GRACE_IN_FLOOD / 4, self.freed.notified()).await;
        }
        self.is_crowded.store(false, Relaxed);
        let slot = Arc::new(Slot {
            stage: Mutex::new((Stage::Silent, Instant::now())),
            shed: Notify::new(),
            hurry: Notify::new(),
        });
        let mut state = self.state.lock();
        state.accepted += 1;
        let number = state.accepted;
        state.open.insert(number, slot.clone());
        Taken { slots: self.clone(), number, slot }
    }

    /// Sheds the oldest connection of the earliest stage, if it has had its grace. Silent ones go together.
    fn make_room(&self) {
        let State { open, flooded, .. } = &mut *self.state.lock();
        let stages = open.values().map(|slot| (*slot.stage.lock(), slot));
        // Idle connections carry the pods during a flood, but must leave it enough slots to pass through.
        let idle = stages
            .clone()
            .filter(|((stage, since), _)| *stage == Stage::Idle && since.elapsed() >= GRACE_WHEN_IDLE);
        if idle.clone().count() > open.len() * 3 / 4
            && let Some((first, oldest)) = idle.min_by_key(|(stage, _)| *stage)
        {
            return oldest.shed_if(|now| now == first);
        }
        let Some((first @ (stage, since), oldest)) = stages.clone().min_by_key(|(stage, _)| *stage) else {
            return;
        };
        self.is_crowded.store(stage >= Stage::Idle, Relaxed);
        if stage >= Stage::Idle {
            let late = stages
                .filter(|((stage, since), _)| *stage == Stage::Working && since.elapsed() >= GRACE_AT_WORK);
            late.for_each(|(_, slot)| slot.hurry.notify_waiters());
        }
        let grace = match stage {
            Stage::Shed | Stage::Working => return,
            Stage::Silent if flooded.is_some_and(|last| last.elapsed() < GRACE) => GRACE_IN_FLOOD,
            Stage::Silent | Stage::Opening | Stage::Receiving => GRACE,
            Stage::Idle => GRACE_WHEN_IDLE,
        };
        if since.elapsed() < grace {
            return;
        }
        if stage == Stage::Silent {
            *flooded = Some(Instant::now());
            for slot in open.values() {
                slot.shed_if(|(stage, since)| stage == Stage::Silent && since.elapsed() >= grace);
            }
        } else {
            oldest.shed_if(|now| now == first);
        }
    }
}

/// A slot, which is freed when this is dropped.
pub(crate) struct Taken {
    slots: Arc<Slots>,
    number: u64,
    pub(crate) slot: Arc<Slot>,
}

impl Drop for Taken {
    fn drop(&mut self) {
        self.slots.state.lock().open.remove(&self.number);
        self.slots.freed.notify_one();
    }
}
