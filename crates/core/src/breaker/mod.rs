//! The circuit breaker: backing off from a failed directory, and noticing its return.
//!
//! Every call to a directory goes through here, and its outcome moves the directory's one [`State`]. In an outage
//! lookups are refused at once, while one task makes *checks*: lookups of its own, which nobody waits for. It also
//! checks an idle directory, so that its health is known.
//!
//! A directory can be quick to say that a name is unknown, and slow or unable to give anyone's groups. So it is judged
//! by *witnesses*, the last few users whom it found. A made-up user stands in only while there are none.

mod limiter;
mod state;

use std::{
    panic::AssertUnwindSafe,
    pin::pin,
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::FutureExt;
use tokio::{
    runtime::Handle,
    sync::{Mutex, Notify, watch},
    time::{Instant, timeout},
};

pub(crate) use self::limiter::{Lane, Limiter};
use self::state::{Call, Purpose, Record, State, Verdict};
use crate::{
    SourceSettings, UserName,
    deadline::before,
    limits,
    provider::{Account, Directory, Failure, PROBE_USER, ProviderError},
    tally::Timings,
};

/// How often the task looks whether a check is due.
const TICK: Duration = Duration::from_millis(250);

type Reply = Result<Account, ProviderError>;

/// A directory, with the deadline, the limits and the back-off that apply to every call.
pub(crate) struct CircuitBreaker {
    name: String,
    pub(crate) directory: Arc<dyn Directory>,
    pub(crate) timeout: Duration,
    pub(crate) limiter: Limiter,
    pub(crate) timings: Timings,
    /// The runtime that the provider was built in. Calls, and so connections, run there, whichever runtime asks.
    pub(crate) runtime: Handle,
    record: watch::Sender<Record>,
    /// Held by a check, and by the one lookup that tries rejected credentials again.
    trying: Mutex<()>,
    hurry: Arc<Notify>,
}

impl CircuitBreaker {
    pub(crate) fn start(name: &str, directory: Arc<dyn Directory>, settings: &SourceSettings) -> Arc<Self> {
        let breaker = Arc::new(Self {
            name: name.to_owned(),
            record: watch::Sender::new(Record::new(directory.known_user())),
            directory,
            timeout: settings.timeout,
            limiter: Limiter::new(settings.max_concurrency.into()),
            timings: Timings::default(),
            runtime: Handle::current(),
            trying: Mutex::default(),
            hurry: Arc::default(),
        });
        breaker.runtime.spawn(make_checks(Arc::downgrade(&breaker), breaker.hurry.clone()));
        breaker
    }

    fn credentials(&self) -> u64 {
        self.directory.credentials_version()
    }

    /// Goes on where `predecessor` is, so that a reload brings no call forward.
    pub(crate) fn continue_from(&self, predecessor: &Self, same_credentials: bool) {
        let earlier = predecessor.record.borrow().clone();
        self.record.send_modify(|record| record.continue_from(earlier, same_credentials));
        if same_credentials {
            self.spare_credentials_of(predecessor);
        }
    }

    /// If the credentials of `other`, which are also these, were rejected, takes that rejection over.
    pub(crate) fn spare_credentials_of(&self, other: &Self) {
        let (others, versions) = (other.record.borrow().clone(), [other.credentials(), self.credentials()]);
        self.record.send_modify(|record| record.share_rejection(others, versions));
    }

    /// Makes `user`, whom the directory is known to have found, a witness.
    pub(crate) fn add_witness(&self, user: &UserName) {
        self.record.send_modify(|record| record.add_witness(user));
    }

    /// What is wrong with the directory.
    pub(crate) fn problem(&self) -> Option<ProviderError> {
        self.record.borrow().problem(self.credentials()).cloned()
    }

    /// Whether lookups are held back from it.
    pub(crate) fn is_out(&self) -> bool {
        let record = self.record.borrow();
        !matches!(record.state, State::Doubted(_)) && record.problem(self.credentials()).is_some()
    }

    /// Whether no call with the present credentials has ended.
    pub(crate) fn is_unchecked(&self) -> bool {
        self.record.borrow().is_unchecked(self.credentials())
    }

    /// Has the directory checked whenever it is idle, and within `delay` if nothing is known of it.
    pub(crate) fn watch(&self, delay: Duration) {
        self.record.send_modify(|record| record.watch(Instant::now() + delay));
    }

    /// Checks a directory of which nothing is known, and waits for that.
    pub(crate) async fn first_check(&self) {
        self.watch(Duration::ZERO);
        self.hurry.notify_one();
        drop(self.record.subscribe().wait_for(|record| !record.is_unchecked(self.credentials())).await);
    }

    /// Turns the lookup of `user` away, if the directory is being left alone.
    pub(crate) fn refuse(&self, user: &UserName) -> Option<ProviderError> {
        let error = self.record.borrow().refusal(user, self.credentials())?;
        self.record.send_modify(|record| record.unserved = Some(user.clone()));
        Some(error)
    }

    /// What the directory knows of `user`, with the groups sorted. The caller has a turn of the limiter.
    pub(crate) async fn lookup(&self, user: &UserName) -> Reply {
        let is_rejected = || matches!(self.record.borrow().state, State::Rejected { .. });
        // One lookup tries rejected credentials again, and the others wait to learn the result.
        let alone = if is_rejected() { Some(self.trying.lock().await) } else { None };
        let alone = alone.filter(|_| is_rejected());
        match self.refuse(user) {
            Some(error) => Err(error),
            None => self.attempt(user, if alone.is_some() { Purpose::Retry } else { Purpose::Lookup }).await,
        }
    }

    async fn check_if_due(&self) {
        let is_due = || self.record.borrow().is_check_due(self.credentials());
        if !is_due() {
            return;
        }
        let _turn = self.limiter.enter(&watch::Sender::new(Lane::Admission)).await;
        let _alone = self.trying.lock().await;
        if is_due() {
            let user = self.record.borrow().next_to_check();
            drop(self.attempt(&user, Purpose::Check).await);
        }
    }

    /// Calls the directory, and changes its state by the outcome.
    async fn attempt(&self, user: &UserName, purpose: Purpose) -> Reply {
        let call = Call { user, purpose, started: Instant::now(), credentials: self.credentials() };
        let (was_out, deadline) = (self.is_out(), call.started + self.timeout);
        let mut reply = pin!(self.call(user, deadline));
        let reply = match timeout(self.timeout / 2, &mut reply).await {
            Ok(reply) => reply,
            Err(_) => {
                self.record.send_modify(|record| record.note_delay(&call));
                self.hurry.notify_one();
                reply.await
            }
        };
        if purpose != Purpose::Check || was_out {
            self.timings.observe(call.started.elapsed());
        }
        let verdict = match &reply {
            Ok(account) => Verdict::Answered { is_found: account.groups().is_some() },
            Err(error) => self.judge(&call, error, deadline).await,
        };
        if let Err(error) = &reply
            && purpose != Purpose::Check
            && !matches!(verdict, Verdict::FailsForAll(_))
        {
            tracing::warn!(
                provider = self.name,
                user = user.as_str(),
                cause = error.to_string(),
                "lookup failed"
            );
        }
        self.record.send_modify(|record| {
            let before = record.state.clone();
            record.note(&call, verdict);
            record.state.log_change_from(&before, &self.name);
        });
        reply
    }

    /// Whose trouble the `error` of a call is. It is that user's alone if the directory has answered a later call, or
    /// answers about a witness in the time that is left.
    async fn judge(&self, call: &Call<'_>, error: &ProviderError, deadline: Instant) -> Verdict {
        let is_personal =
            |error: &ProviderError| error.kind() == Failure::Unusable || error.is_for_one_user();
        if error.kind() == Failure::Credentials || error.retry_after().is_some() {
            return Verdict::FailsForAll(error.clone());
        }
        if is_personal(error) || self.record.borrow().has_overtaken(call) {
            return Verdict::Answered { is_found: false };
        }
        if call.purpose == Purpose::Check || deadline <= Instant::now() || self.is_out() {
            return Verdict::FailsForAll(error.clone());
        }
        let witness = self.record.borrow().witness_besides(call.user);
        match self.call(&witness, deadline).await {
            Err(second) if second.kind() == Failure::Credentials => Verdict::FailsForAll(second),
            // The text of the second error may name the witness.
            Err(second) if !is_personal(&second) => Verdict::FailsForAll(match second.retry_after() {
                Some(wait) => error.clone().with_retry_after(wait),
                None => error.clone(),
            }),
            _ if witness == PROBE_USER => Verdict::Unproven(error.clone()),
            _ => Verdict::Answered { is_found: false },
        }
    }

    async fn call(&self, user: &UserName, deadline: Instant) -> Reply {
        let call = before(deadline, self.timeout, self.directory.lookup(user, deadline));
        // A panic in a client library fails this lookup alone.
        let reply = AssertUnwindSafe(call).catch_unwind().await;
        let mut account =
            reply.map_err(|_| ProviderError::unusable("its reply could not be decoded; see the log"))??;
        if let Account::Found(groups) = &mut account {
            groups.sort_unstable();
            groups.dedup();
            if groups.len() > limits::GROUPS_PER_USER {
                return Err(ProviderError::too_many_groups(groups.len()));
            }
        }
        Ok(account)
    }
}

/// The directory's task. It ends with the provider.
async fn make_checks(breaker: Weak<CircuitBreaker>, hurry: Arc<Notify>) {
    loop {
        let _ = timeout(TICK, hurry.notified()).await;
        let Some(breaker) = breaker.upgrade() else { return };
        breaker.check_if_due().await;
    }
}
