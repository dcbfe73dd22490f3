//! Reading a pod, and what the scheduler says of it.

use std::{sync::Arc, time::UNIX_EPOCH};

use futures_util::future::{BoxFuture, join};
use groupd_core::{Chain, Priority};
use groupd_queues::{Application, Case, Observed, Partition, Pod, PodVerdict};

use crate::{
    sample::SamplePod,
    scheduler::Scheduler,
    source::{Source, YuniKorn},
    trackers::Tracker,
    usage,
};

/// Gives the JSON of the pod with this namespace and name, if there is one.
type ReadPod = dyn Fn(String, String) -> BoxFuture<'static, Result<Option<String>, String>> + Send + Sync;

/// Where pods are read.
#[derive(Clone, Default)]
pub(crate) enum Pods {
    #[default]
    None,
    Cluster(Arc<ReadPod>),
    Samples(Arc<[SamplePod]>),
}

/// Why there is no verdict.
#[derive(Debug, thiserror::Error)]
pub enum Unexplained {
    /// Kubernetes allows no such name.
    #[error("a pod is named as NAMESPACE/POD, with small letters, digits, '-' and '.'")]
    BadName,
    /// The queues come from a file.
    #[error("only the running scheduler knows about a pod; set `yunikorn.url` in place of `queues_file`")]
    NoScheduler,
    /// The API server has no such pod.
    #[error("there is no pod {0}; check the namespace and the name, and whether it has been deleted")]
    NoPod(String),
    /// The API server gave no answer.
    #[error("the pod cannot be read: {0}")]
    Kubernetes(String),
    /// The scheduler gave none.
    #[error("YuniKorn cannot be read: {0}")]
    Scheduler(String),
}

/// Whether it stays one step of a URL.
fn is_name(name: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    name.len() <= 253 && name.starts_with(is_letter) && name.chars().all(|c| is_letter(c) || "-.".contains(c))
}

impl YuniKorn {
    /// Has it read pods with `read`, which takes a namespace and a name and gives the pod's JSON.
    #[must_use]
    pub fn with_pods(
        self,
        read: impl Fn(String, String) -> BoxFuture<'static, Result<Option<String>, String>>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self { pods: Pods::Cluster(Arc::new(read)), ..self }
    }

    /// Why this pod runs or does not. `chain` is the webhook's for its namespace.
    pub async fn why(&self, chain: &Chain, namespace: &str, name: &str) -> Result<PodVerdict, Unexplained> {
        if !is_name(namespace) || !is_name(name) {
            return Err(Unexplained::BadName);
        }
        let missing = || Unexplained::NoPod(format!("{namespace}/{name}"));
        let (read, followed) = match (&self.pods, &self.source) {
            (Pods::Cluster(read), Source::Scheduler(followed)) => (read, followed),
            (Pods::Samples(samples), Source::Fixed(partition)) => {
                let sample = samples.iter().find(|it| it.pod.name() == format!("{namespace}/{name}"));
                let sample @ SamplePod { pod, .. } = sample.ok_or_else(missing)?;
                let (observed, today) = (&sample.observe(samples, partition), today(chain, pod).await);
                return Ok(Case { pod, chain, partition: Some(partition), observed, today: today.as_ref() }
                    .verdict());
            }
            _ => return Err(Unexplained::NoScheduler),
        };
        let json = read(namespace.into(), name.into()).await.map_err(Unexplained::Kubernetes)?;
        // The parser's text could quote the pod, and with it a secret.
        let pod: &Pod = &serde_json::from_str(&json.ok_or_else(missing)?)
            .map_err(|_| Unexplained::Kubernetes("the reply is no pod; check KUBECONFIG".into()))?;
        let ask = async {
            if !pod.is_for_yunikorn() {
                return Ok((None, Observed::default()));
            }
            let partition = self.fetch().await?;
            self.problem().map_or(Ok(()), Err)?;
            let observed = observe(&followed.scheduler, &partition, pod).await?;
            Ok((Some(partition), observed))
        };
        let (asked, today) = join(ask, today(chain, pod)).await;
        let (partition, mut observed) = asked.map_err(Unexplained::Scheduler)?;
        let verdict = |observed: &Observed| {
            Case { pod, chain, partition: partition.as_deref(), observed, today: today.as_ref() }.verdict()
        };
        // The list of all users is long, so it is read only if it would show.
        if verdict(&observed).blocked_by.iter().any(|blocker| blocker.used > 0) {
            let scheduler = &followed.scheduler;
            match scheduler.streamed::<Vec<Tracker>>(&["usage", "users"], scheduler.timeout).await {
                Ok(users) => observed.holdings = users.iter().flatten().flat_map(Tracker::holdings).collect(),
                Err(cause) => observed.gaps.push(format!("Who holds the limit is not known: {cause}.")),
            }
        }
        Ok(verdict(&observed))
    }
}

async fn today(chain: &Chain, pod: &Pod) -> Option<Result<groupd_core::Answer, String>> {
    Some(chain.resolve(&pod.lookup()?, Priority::Lookup).await.map_err(|error| error.to_string()))
}

async fn observe(scheduler: &Scheduler, partition: &Partition, pod: &Pod) -> Result<Observed, String> {
    let (id, mut observed) = (pod.application(), Observed::default());
    let live: Option<Application> = scheduler.streamed(&["application", &id], scheduler.timeout).await?;
    if pod.has_ended() {
        match former(scheduler, pod, live).await {
            Ok(application) => observed.application = application,
            Err(cause) => {
                observed.gaps.push(format!("YuniKorn's completed applications are not known: {cause}."))
            }
        }
        return Ok(observed);
    }
    let Some(application) = live else { return Ok(observed) };
    let owner = usage::tracker(scheduler, "user", Some(&application.user)).await?;
    // YuniKorn chooses the group when it first tries to find a node.
    let expected = || partition.group_for(&application).filter(|_| application.is_starting());
    observed.charged_group =
        owner.as_ref().and_then(|owner| owner.charged(&id)).or_else(expected).map(Into::into);
    if !pod.has_node() {
        observed.limits = partition.limits_on(&application, observed.charged_group.as_deref());
        usage::add(scheduler, &application.queue, &mut observed.limits).await?;
    }
    Ok(Observed { application: Some(application), ..observed })
}

/// The application that a pod ran in. Ids are used again, so it is the last that began before the pod did.
async fn former(
    scheduler: &Scheduler,
    pod: &Pod,
    live: Option<Application>,
) -> Result<Option<Application>, String> {
    let started = pod.start_time().and_then(|time| humantime::parse_rfc3339(time).ok());
    let Some(started) = started.and_then(|time| time.duration_since(UNIX_EPOCH).ok()) else {
        return Ok(None);
    };
    let id = pod.application();
    let could_be = |it: &Application| it.id == id && it.submission_time / 1_000_000_000 <= started.as_secs();
    if let Some(live) = live.filter(could_be) {
        return Ok(Some(live));
    }
    let completed: Option<Vec<Application>> =
        scheduler.streamed(&["applications", "completed"], scheduler.timeout).await?;
    Ok(completed.into_iter().flatten().filter(could_be).max_by_key(|it| it.submission_time))
}
