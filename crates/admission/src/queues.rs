//! Warning of pods that YuniKorn would reject, put elsewhere than they ask, or never run. Nothing here denies.

use std::time::Duration;

use futures_util::FutureExt;
use groupd_core::{
    Answer, Chain, Priority, Request, Source,
    yunikorn::{UserInfo, accepts_user},
};
use groupd_queues::{Amounts, Partition, Submission};
use tokio::time::{Instant, timeout_at};

use crate::{annotation::Annotation, decision::Decision, message::shorten, object::Object, patch::Patch};

/// How long a workload waits for its owner's groups. That is enough for a nearby directory, so that someone's first
/// `kubectl apply` gets its warning too. A slower load goes on, and serves the workload's pods.
const PATIENCE: Duration = Duration::from_millis(50);

/// A longer review may hold memory for parsing that others are queuing for, so it never waits.
const WAITING_BYTES: usize = 16 * 1024;

/// What decides the queue of a template's pods.
pub(crate) struct Template {
    pub(crate) stamp: String,
    pub(crate) queue: Option<String>,
    pub(crate) asks: Amounts,
    /// Whether it names a scheduler that is neither YuniKorn nor the default.
    pub(crate) is_foreign: bool,
}

/// The warning for a pod with this identity. Groups that may be missing would make it a wrong one, and a username
/// that YuniKorn rejects has a warning of its own.
pub(crate) fn for_pod(
    partition: &Partition,
    (chain, identity): (&Chain, &Answer),
    namespace: &str,
    queue: Option<&str>,
    asks: &dyn Fn() -> Amounts,
) -> Option<String> {
    let is_sure = !identity.partial && accepts_user(&identity.user);
    let mut submission = Submission::new(identity, Some(namespace), queue);
    (submission.chain, submission.asks) = (Some(chain), Some(asks));
    is_sure.then(|| partition.warning(submission))?
}

/// Writes the warnings on the new `pod`, since only kubectl shows them.
pub(crate) fn keep_warnings(pod: &Object<'_>, decision: &mut Decision) {
    let lines: Vec<String> = decision.warnings.iter().cloned().map(shorten).collect();
    // A second review of one request no longer sees what the first has mended.
    let kept = pod.annotation(Annotation::Warning).unwrap_or_default();
    if decision.patch.is_empty() && lines.iter().all(|line| kept.contains(line)) {
        return;
    }
    let mut patch = Patch::after(pod, std::mem::take(&mut decision.patch));
    patch.set(Annotation::Warning, Some(&*lines.join("\n")).filter(|text| !text.is_empty()));
    decision.patch = patch.changes;
}

/// The warning that the pods of `template` would get, and that their controller would show to nobody.
pub(crate) async fn for_workload(
    partition: &Partition,
    chain: &Chain,
    namespace: &str,
    template: Template,
    review_bytes: usize,
    deadline: Instant,
) -> Option<String> {
    let now = Instant::now();
    let until = now + PATIENCE.min(deadline.saturating_duration_since(now) / 4);
    let may_wait = review_bytes <= WAITING_BYTES && !chain.sources().any(Source::is_down);
    let identity = UserInfo::parse(&template.stamp).ok()?;
    let mut lookup = Request::for_user(identity.user);
    lookup.groups = Some(identity.groups);
    // As a lookup, it takes none of the capacity that is kept for pods.
    let resolving = chain.resolve(&lookup, Priority::Lookup);
    let answer = if may_wait { timeout_at(until, resolving).await.ok() } else { resolving.now_or_never() };
    let warning = for_pod(partition, (chain, &answer?.ok()?), namespace, template.queue.as_deref(), &|| {
        template.asks.clone()
    })?;
    let condition = "if YuniKorn's admission controller replaces the schedulerName, as it does by default, ";
    Some(if template.is_foreign { format!("{condition}{warning}") } else { warning })
}
