//! The queue configuration from whichever source, and predictions by it.

use std::{fs::File, path::Path, sync::Arc};

use groupd_core::{
    Answer, Chain, Priority, Request, trace::Outcome, watch::Watched, yunikorn::USER_INFO_ANNOTATION,
};
use groupd_queues::{Partition, Prediction, Submission, requested_queue};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{follow::Followed, settings::Settings, usage, why::Pods};

/// The source of the queue configuration. Clones share it.
#[derive(Clone)]
pub struct YuniKorn {
    pub(crate) settings: Settings,
    /// The file or the URL.
    pub(crate) name: String,
    pub(crate) source: Source,
    pub(crate) pods: Pods,
}

#[derive(Clone)]
pub(crate) enum Source {
    Fixed(Arc<Partition>),
    File(Watched<Partition>),
    Scheduler(Arc<Followed>),
}

/// The state of the queue configuration.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct YuniKornStatus {
    /// The file or the URL that it is read from.
    pub source: String,
    /// How many queues it has; 0 until it has been read.
    pub queues: u64,
    /// How many placement rules it has.
    pub rules: u64,
    /// Whether the daemon can tell why a pod runs or does not.
    pub explains_pods: bool,
    /// In the demo, the pods that it knows.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sample_pods: Vec<String>,
    /// Why the last reading failed. The last good configuration stays in use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

/// Why there is no prediction.
#[derive(Debug, thiserror::Error)]
pub enum Unpredicted {
    /// The user's groups are not known.
    #[error(transparent)]
    Lookup(#[from] groupd_core::Error),
    /// The scheduler has never given a usable configuration.
    #[error("YuniKorn's queues are not known: {0}")]
    NoQueues(String),
}

/// Reads the `partition` in the file at `path`. The error names the file.
pub fn read_file(path: &Path, partition: &str) -> Result<Partition, String> {
    let name = path.display();
    let file = File::open(path)
        .map_err(|error| format!("cannot read {name}: {error}; check the path and its permissions"))?;
    Partition::read(file, partition).map_err(|broken| format!("{name}: {broken}"))
}

impl YuniKorn {
    /// A configuration that never changes, which messages call `name`.
    pub fn fixed(name: &str, partition: Partition) -> Self {
        Self {
            settings: Settings::default(),
            name: name.to_owned(),
            source: Source::Fixed(Arc::new(partition)),
            pods: Pods::None,
        }
    }

    /// The file or the URL.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it is read from the running scheduler.
    pub fn is_scheduler(&self) -> bool {
        matches!(self.source, Source::Scheduler(_))
    }

    /// The name of the partition.
    pub fn partition_name(&self) -> &str {
        &self.settings.partition
    }

    /// The last good configuration; `None` until the scheduler has answered once.
    pub fn partition(&self) -> Option<Arc<Partition>> {
        match &self.source {
            Source::Fixed(partition) => Some(partition.clone()),
            Source::File(file) => Some(file.get()),
            Source::Scheduler(followed) => followed.partition.load_full(),
        }
    }

    pub(crate) fn problem(&self) -> Option<String> {
        match &self.source {
            Source::Fixed(_) => None,
            Source::File(file) => file.problem(),
            Source::Scheduler(followed) => followed.problem.load().as_deref().cloned(),
        }
    }

    /// What is known without asking the scheduler.
    pub fn status(&self) -> YuniKornStatus {
        let counts = self.partition().map(|partition| (partition.queue_count(), partition.rule_count()));
        let (queues, rules) = counts.unwrap_or_default();
        let samples = if let Pods::Samples(samples) = &self.pods { &**samples } else { &[] };
        YuniKornStatus {
            explains_pods: self.is_scheduler() || !samples.is_empty(),
            sample_pods: samples.iter().map(|sample| sample.pod.name()).collect(),
            source: self.name.clone(),
            queues: queues as u64,
            rules: rules as u64,
            problem: self.problem(),
        }
    }

    /// Asks the scheduler in the background from now on, until the last clone is dropped. A file is always followed.
    pub fn follow(&self) {
        if let Source::Scheduler(followed) = &self.source {
            followed.start(self.settings.interval);
        }
    }

    /// The configuration as it is now, for a command that does not [`follow`](Self::follow) it.
    pub async fn fetch(&self) -> Result<Arc<Partition>, String> {
        if let Source::Scheduler(followed) = &self.source {
            followed.refresh().await;
        }
        self.last_good()
    }

    pub(crate) fn last_good(&self) -> Result<Arc<Partition>, String> {
        self.partition().ok_or_else(|| self.problem().unwrap_or_default())
    }

    /// Resolves `request`, and tells where its pod would land. From a scheduler it adds the use of each limit.
    pub async fn predict(
        &self,
        chain: &Chain,
        request: &Request,
        namespace: Option<&str>,
        queue: Option<&str>,
    ) -> Result<Prediction, Unpredicted> {
        let partition = self.last_good().map_err(Unpredicted::NoQueues)?;
        let (answer, trace) = chain.explain(request, Priority::Lookup).await;
        let answer = answer?;
        let mut prediction = {
            let mut submission = Submission::new(&answer, namespace, queue);
            submission.chain = Some(chain);
            partition.report(submission)
        };
        let said =
            |outcome| trace.providers.iter().any(|it| it.kind != "annotation" && it.outcome == outcome);
        if answer.found && said(Outcome::Absent) && !said(Outcome::Found) && !said(Outcome::Error) {
            prediction
                .caveats
                .insert(0, "no directory knows this user, so only the login groups count".into());
        }
        let takes_groups = chain.sources().any(|source| source.kind() == "annotation");
        let caveat = match (request.groups.is_some(), takes_groups) {
            (true, false) => {
                Some("the login groups are ignored: the chain has no provider of type \"annotation\"")
            }
            (false, true) => {
                Some("no login groups were given, and a pod would also get those of its submitter")
            }
            _ => None,
        };
        if let Some(caveat) = caveat {
            prediction.caveats.insert(0, caveat.into());
        }
        if let Some(problem) = self.problem() {
            prediction.caveats.insert(0, format!("this is by the last good configuration: {problem}"));
        } else if let Source::Scheduler(followed) = &self.source
            && let Some(Some(path)) = &prediction.lands_in
            && let Err(problem) = usage::add(&followed.scheduler, path, &mut prediction.limits).await
        {
            prediction.caveats.insert(0, format!("the current use of the limits is not known: {problem}"));
        }
        Ok(prediction)
    }

    /// In a few words, where the pod that `request` describes would land, given the `answer` to it.
    pub fn summary(&self, request: &Request, answer: &Answer) -> String {
        // Its application decides, and may be older than the pod and the rules.
        if request.annotations.as_ref().is_some_and(|all| all.contains_key(USER_INFO_ANNOTATION)) {
            return "not predicted for a pod that has its identity; `groupd why NAMESPACE/POD` tells it"
                .into();
        }
        let queue = requested_queue(
            |key| request.labels.as_ref()?.get(key),
            |key| request.annotations.as_ref()?.get(key),
        );
        match self.last_good() {
            Ok(partition) => {
                partition.report(Submission::new(answer, None, queue.map(String::as_str))).summary()
            }
            Err(problem) => format!("cannot predict: {problem}"),
        }
    }
}
