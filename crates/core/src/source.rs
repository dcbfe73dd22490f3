//! A provider as chains see it: a backend with the settings that every provider has.

use std::{
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::FutureExt;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::{sync::watch, time::Instant};

use crate::{
    UserName,
    breaker::{CircuitBreaker, Lane},
    cache::{Answers, Cache, Cached, CachedDirectory},
    deadline::before,
    provider::{Backend, Finding, Inquiry},
    rules::{Role, Rules},
    setup::Setup,
    status::{ProviderStatus, timestamp},
    tally::{Tally, Timings},
};

/// How long a daemon leaves a new directory to its lookups, which make a check needless.
const FIRST_CHECK: Duration = Duration::from_secs(5);

/// The keys that every `[providers.*]` table takes.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SourceSettings {
    /// The deadline for a whole lookup.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub timeout: Duration,
    /// `"skip"` gives a partial answer if this provider fails.
    pub on_error: OnError,
    /// Name rules for the user that it is asked about.
    pub user: Rules,
    /// Name rules for its groups, before the chain's.
    pub groups: Rules,
    /// How many lookups a directory runs at once.
    pub max_concurrency: u16,
    /// How many lookups may run or wait for a directory.
    pub max_queue: u32,
}

impl SourceSettings {
    /// The names of these keys, by which a provider's table is split into this part and its own.
    pub const KEYS: &[&str] = &["timeout", "on_error", "user", "groups", "max_concurrency", "max_queue"];

    /// Reports values that cannot be meant.
    pub fn check(&self, setup: &mut Setup<'_>) {
        if self.timeout.is_zero() || self.timeout > Duration::from_secs(600) {
            setup.problem("timeout", "it must be above zero and at most 10m; \"3s\" is the default");
        }
        for (key, value) in [("max_concurrency", self.max_concurrency.into()), ("max_queue", self.max_queue)]
        {
            if value == 0 {
                setup.problem(key, "it must be at least 1");
            }
        }
        self.user.check(Role::ProviderUser, &mut setup.at("user"));
        self.groups.check(Role::Groups, &mut setup.at("groups"));
    }
}

impl Default for SourceSettings {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(3),
            on_error: OnError::Fail,
            user: Rules::default(),
            groups: Rules::default(),
            max_concurrency: 16,
            max_queue: 1024,
        }
    }
}

/// What a provider's failure does to the answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnError {
    /// The request fails.
    Fail,
    /// The answer comes without this provider, marked partial.
    Skip,
}

/// A configured provider. A reload that leaves its settings alone keeps it.
pub struct Source {
    pub(crate) name: String,
    pub(crate) kind: &'static str,
    pub(crate) backend: Backend,
    /// There for a directory, and only for a directory.
    pub(crate) directory: Option<Arc<CachedDirectory>>,
    pub(crate) cache: Arc<Cache>,
    pub(crate) timeout: Duration,
    pub(crate) on_error: OnError,
    pub(crate) user_rules: Rules,
    pub(crate) group_rules: Arc<Rules>,
    pub(crate) outcomes: Tally<6>,
    /// When its present problem was first seen.
    unhealthy_since: Mutex<Option<SystemTime>>,
}

impl Source {
    /// The provider `name` of type `kind`. If it is a directory, its answers go into `cache`, and it is
    /// called on the current tokio runtime, whichever runtime asks.
    pub fn new(
        name: &str,
        kind: &'static str,
        settings: SourceSettings,
        backend: Backend,
        cache: &Arc<Cache>,
    ) -> Arc<Self> {
        Self::with_answers(name, kind, settings, backend, Answers::new(cache), cache)
    }

    /// This provider with other settings, under which `backend` gives the same answers. It takes over the cached
    /// ones and any back-off, except one for rejected credentials if it has not the `same_credentials`.
    pub fn successor(&self, settings: SourceSettings, backend: Backend, same_credentials: bool) -> Arc<Self> {
        let answers =
            self.directory.as_ref().map_or_else(|| Answers::new(&self.cache), |old| old.answers.clone());
        let successor = Self::with_answers(&self.name, self.kind, settings, backend, answers, &self.cache);
        if let Some((new, old)) = successor.directory.as_ref().zip(self.directory.as_ref()) {
            new.breaker.continue_from(&old.breaker, same_credentials);
        }
        *successor.unhealthy_since.lock() = *self.unhealthy_since.lock();
        successor
    }

    /// Tells this provider that `other` has the same credentials. If they were rejected, it shares the back-off.
    pub fn spare_credentials_of(&self, other: &Self) {
        if let Some((own, other)) = self.directory.as_ref().zip(other.directory.as_ref()) {
            own.breaker.spare_credentials_of(&other.breaker);
        }
        if self.directory.as_ref().is_some_and(|own| own.breaker.problem().is_some()) {
            let since = *other.unhealthy_since.lock();
            self.unhealthy_since.lock().get_or_insert(since.unwrap_or_else(SystemTime::now));
        }
    }

    fn with_answers(
        name: &str,
        kind: &'static str,
        settings: SourceSettings,
        backend: Backend,
        answers: Arc<Answers>,
        cache: &Arc<Cache>,
    ) -> Arc<Self> {
        let directory = match &backend {
            Backend::Directory(directory) => {
                let breaker = CircuitBreaker::start(name, directory.clone(), &settings);
                Some(CachedDirectory::new(answers, breaker, settings.max_queue as usize))
            }
            _ => None,
        };
        Arc::new(Self {
            name: name.to_owned(),
            kind,
            backend,
            directory,
            cache: cache.clone(),
            timeout: settings.timeout,
            on_error: settings.on_error,
            user_rules: settings.user,
            group_rules: Arc::new(settings.groups),
            outcomes: Tally::default(),
            unhealthy_since: Mutex::default(),
        })
    }

    /// The provider's name in the configuration.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its `type`.
    pub fn kind(&self) -> &'static str {
        self.kind
    }

    /// Whether `name`, which its `user` rules gave, is one of Kubernetes' own identities that it is not asked about.
    /// No directory holds those, and an outage must not refuse their pods.
    pub(crate) fn spares(&self, name: &UserName) -> bool {
        self.directory.is_some() && self.user_rules.leaves_to_kubernetes(name)
    }

    /// Whether it is a directory in an outage.
    pub fn is_down(&self) -> bool {
        self.directory.as_ref().is_some_and(|directory| directory.breaker.is_out())
    }

    /// Tries the provider live, step by step.
    pub async fn probe(&self) -> Vec<Finding> {
        self.backend.provider().probe(self.timeout).await
    }

    /// What the provider doubts about its answer. A directory is not asked during an outage, nor past its
    /// `max_concurrency`.
    pub(crate) async fn warnings(&self, user: &UserName, token: Option<&str>) -> Vec<String> {
        let deadline = Instant::now() + self.timeout;
        let ask = async {
            let _turn = match &self.directory {
                Some(directory) if directory.breaker.is_out() => return Ok(Vec::new()),
                Some(directory) => {
                    Some(directory.breaker.limiter.enter(&watch::Sender::new(Lane::Lookup)).await)
                }
                None => None,
            };
            let warnings = self.backend.provider().warnings(Inquiry { user, token, deadline });
            Ok(AssertUnwindSafe(warnings).catch_unwind().await.unwrap_or_default())
        };
        before(deadline, self.timeout, ask).await.unwrap_or_default()
    }

    /// Notes when a problem began, and has a directory checked whenever it is idle. A daemon calls it every
    /// second. It does not wait.
    pub fn watch(&self) {
        self.status();
        self.directory.iter().for_each(|directory| directory.breaker.watch(FIRST_CHECK));
    }

    /// Checks a directory of which nothing is known yet, and waits for that. Dropping it does not end the check.
    pub async fn first_check(&self) {
        if let Some(directory) = self.directory.as_ref() {
            directory.breaker.first_check().await;
        }
    }

    /// What is known of the provider without asking it.
    pub fn status(&self) -> ProviderStatus {
        let health = self.backend.provider().health();
        let outage = self.directory.as_ref().and_then(|directory| directory.breaker.problem());
        let problem = outage.map(|error| error.to_string()).or(health.problem);
        let mut since = self.unhealthy_since.lock();
        *since = problem.as_ref().map(|_| since.unwrap_or_else(SystemTime::now));
        let [found, absent, skipped, errors, disabled, _] = self.outcomes.read();
        ProviderStatus {
            name: self.name.clone(),
            kind: self.kind.to_owned(),
            healthy: problem.is_none(),
            unchecked: problem.is_none()
                && self.directory.as_ref().is_some_and(|directory| directory.breaker.is_unchecked()),
            unhealthy_since: since.map(timestamp),
            last_good_at: health.last_good_at.map(timestamp),
            summary: health.summary,
            problem,
            found,
            absent: absent + disabled,
            skipped,
            errors,
            cache: self.directory.as_ref().map(|directory| directory.usage()),
        }
    }

    /// How long the calls to a directory took.
    pub fn timings(&self) -> Option<&Timings> {
        self.directory.as_ref().map(|directory| &directory.breaker.timings)
    }

    /// The answers of this provider that are in the cache.
    pub fn cached(&self) -> impl Iterator<Item = Cached> {
        self.directory.iter().flat_map(|directory| directory.answers.cached())
    }

    /// Puts an answer from a snapshot or a peer into the cache, at its real age, unless a newer one is there.
    pub fn restore(&self, cached: Cached) {
        if let Some(directory) = &self.directory {
            if cached.account.groups().is_some() {
                directory.breaker.add_witness(&cached.user);
            }
            directory.answers.restore(cached);
        }
    }
}
