//! Leaving a failed directory alone, and noticing its return.
//!
//! While an outage stands, lookups get its error at once. One background task probes the directory, so no caller
//! pays for a time-out and the directory's return is seen without traffic.

use std::{
    panic::AssertUnwindSafe,
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use arc_swap::ArcSwapOption;
use futures_util::FutureExt;
use tokio::time::{Instant, sleep};

use crate::{
    GroupName, UserName, limits,
    provider::{Directory, Failure, PROBE_USER, ProviderError},
    source::within,
    tally::Timings,
};

/// A directory, with the deadline, the limits and the back-off that apply to every call.
pub(super) struct Guarded {
    name: String,
    directory: Arc<dyn Directory>,
    pub(super) timeout: Duration,
    pub(super) timings: Timings,
    outage: ArcSwapOption<Outage>,
    /// Calls are numbered as they start.
    started: AtomicU64,
    /// The highest number of a call that the directory answered.
    answered: AtomicU64,
}

struct Outage {
    error: ProviderError,
    /// The version of the credentials that the failed call used.
    credentials: u64,
}

type Reply = Result<Option<Vec<GroupName>>, ProviderError>;

impl Guarded {
    pub(super) fn new(name: &str, directory: Arc<dyn Directory>, timeout: Duration) -> Arc<Self> {
        Arc::new(Self {
            name: name.to_owned(),
            directory,
            timeout,
            timings: Timings::default(),
            outage: ArcSwapOption::empty(),
            started: AtomicU64::new(0),
            answered: AtomicU64::new(0),
        })
    }

    /// The error that stands in for the directory while it is left alone.
    pub(super) fn outage(&self) -> Option<ProviderError> {
        let outage = self.outage.load();
        outage.as_ref().filter(|outage| !self.has_new_credentials(outage)).map(|outage| outage.error.clone())
    }

    fn has_new_credentials(&self, outage: &Outage) -> bool {
        outage.error.kind() == Failure::Credentials
            && self.directory.credentials_version() != outage.credentials
    }

    /// The user's groups, sorted.
    pub(super) async fn lookup(self: &Arc<Self>, user: &UserName) -> Reply {
        match self.outage() {
            Some(error) => Err(error),
            None => self.attempt(user).await,
        }
    }

    /// Calls the directory, and starts or ends an outage by the result.
    async fn attempt(self: &Arc<Self>, user: &UserName) -> Reply {
        let standing = self.outage.load_full();
        let credentials = self.directory.credentials_version();
        let number = self.started.fetch_add(1, Relaxed);
        let reply = self.call(user).await;
        // A directory that has since answered a later call is not out: this user's lookup alone was too slow.
        let overtaken = |error: &ProviderError| {
            error.kind() == Failure::Unavailable
                && error.retry_after().is_none()
                && self.answered.load(Relaxed) > number
        };
        match &reply {
            Err(error) if error.kind().is_outage() && !overtaken(error) => {
                self.fail(Outage { error: error.clone(), credentials })
            }
            Err(error) => {
                tracing::warn!(
                    provider = self.name,
                    user = user.as_str(),
                    cause = error.to_string(),
                    "lookup failed"
                )
            }
            Ok(_) => {}
        }
        // A call that began before the outage says nothing about its end.
        let answered = !reply.as_ref().is_err_and(|error| error.kind().is_outage());
        if answered {
            self.answered.fetch_max(number, Relaxed);
        }
        if answered && standing.is_some() && self.outage.swap(None).is_some() {
            tracing::info!(provider = self.name, "provider is available again");
        }
        reply
    }

    fn fail(self: &Arc<Self>, outage: Outage) {
        let cause = outage.error.to_string();
        let outage = Arc::new(outage);
        if self.outage.swap(Some(outage)).is_none() {
            tracing::error!(provider = self.name, cause, "provider is unavailable; backing off");
            start_probing(Arc::downgrade(self));
        }
    }

    async fn call(&self, user: &UserName) -> Reply {
        let started = Instant::now();
        let call = within(self.timeout, |deadline| self.directory.lookup(user, deadline));
        // A panic in a client library fails this lookup alone.
        let reply = AssertUnwindSafe(call).catch_unwind().await;
        self.timings.observe(started.elapsed());
        let reply =
            reply.map_err(|_| ProviderError::unusable("its reply could not be decoded; see the log"))?;
        let Some(mut groups) = reply? else { return Ok(None) };
        groups.sort_unstable();
        groups.dedup();
        if groups.len() > limits::GROUPS_PER_USER {
            return Err(crate::source::too_many_groups(groups.len()));
        }
        Ok(Some(groups))
    }
}

/// How long to wait before probe number `attempt`.
fn delay(error: &ProviderError, attempt: u32) -> Duration {
    let (first, longest) = match error.kind() {
        // Directories lock an account after a handful of bad passwords within some minutes.
        Failure::Credentials => (Duration::from_secs(120), Duration::from_secs(900)),
        _ => (Duration::from_millis(250), Duration::from_secs(4)),
    };
    let delay = (first * 2_u32.pow(attempt.min(8))).min(longest).mul_f64(1.0 - fastrand::f64() / 4.0);
    delay.max(error.retry_after().unwrap_or_default().min(Duration::from_secs(300)))
}

/// Probes until the outage ends or the provider is dropped.
fn start_probing(guarded: Weak<Guarded>) {
    const TICK: Duration = Duration::from_millis(250);
    tokio::spawn(async move {
        let (mut attempt, mut last, mut kind) = (0, Instant::now(), None);
        loop {
            sleep(TICK).await;
            let Some(guarded) = guarded.upgrade() else { return };
            let Some(outage) = guarded.outage.load_full() else { return };
            if kind.replace(outage.error.kind()) != kind {
                attempt = 0;
            }
            if last.elapsed() >= delay(&outage.error, attempt) || guarded.has_new_credentials(&outage) {
                if !guarded.attempt(&PROBE_USER).await.is_err_and(|error| error.kind().is_outage()) {
                    return;
                }
                (attempt, last) = (attempt + 1, Instant::now());
            }
        }
    });
}
