//! Why a pod that exists runs or does not: the document of `GET /v1/namespaces/{namespace}/pods/{name}/why`.

mod blocker;
mod observed;
mod pod;

use std::collections::BTreeSet;

use groupd_core::{Answer, Chain, yunikorn::UserInfo};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) use self::blocker::too_large;
pub use self::{
    blocker::{Blocker, Share},
    observed::{Application, Holding, LiveApplication, Observed},
    pod::{Pod, WARNING_ANNOTATION},
};
use crate::{Amounts, Holder, Partition, Submission, warning::means};

/// What has become of a pod.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PodState {
    /// It has a node.
    Running,
    /// It had one.
    Finished,
    /// A limit is too full, or no limit is and YuniKorn has its own reason.
    Waiting,
    /// It asks for more than a limit's maximum.
    NeverFits,
    /// It failed without ever getting a node.
    Rejected,
    /// Another scheduler has it.
    NotYunikorn,
}

/// Why a pod runs or does not. What is not known is left out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct PodVerdict {
    /// Its namespace and name.
    pub pod: String,
    /// The user that it records.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// The groups that it records.
    pub groups: Vec<String>,
    /// The id of its application.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub application: Option<String>,
    /// The queue that it asks for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked_queue: Option<String>,
    /// The queue that YuniKorn has put its application into.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<String>,
    /// The group that YuniKorn charges now; `*` for the wildcard's shared pool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub charged_group: Option<String>,
    /// What it asks for, by resource: `vcore` in thousandths, `memory` in bytes.
    #[schema(value_type = std::collections::BTreeMap<String, u64>)]
    pub asks: Amounts,
    /// What has become of it.
    pub state: PodState,
    /// The limits that have no room for it.
    pub blocked_by: Vec<Blocker>,
    /// The state in words, such as "etl/stuck is waiting".
    pub headline: String,
    /// The reason, in sentences.
    pub summary: String,
    /// How it came by its user, which groups have changed since, its warnings, and what could not be read.
    pub notes: Vec<String>,
}

/// What a verdict is made of.
pub struct Case<'a> {
    /// The pod.
    pub pod: &'a Pod,
    /// YuniKorn's queues as they are now. A pod of another scheduler needs none.
    pub partition: Option<&'a Partition>,
    /// The chain of its namespace.
    pub chain: &'a Chain,
    /// What the scheduler has said.
    pub observed: &'a Observed,
    /// The answer to the pod's [lookup](Pod::lookup), or why there is none.
    pub today: Option<&'a Result<Answer, String>>,
}

struct Finding {
    state: PodState,
    blockers: Vec<Blocker>,
    sentences: Vec<String>,
}

fn plain(state: PodState, sentence: impl Into<String>) -> Finding {
    Finding { state, blockers: Vec::new(), sentences: vec![sentence.into()] }
}

impl Case<'_> {
    /// The verdict, with all its words.
    pub fn verdict(&self) -> PodVerdict {
        let Self { pod, observed, .. } = self;
        let (Finding { state, blockers, mut sentences }, identity) = (self.finding(), pod.identity());
        sentences.extend(self.other_queue());
        let words = match state {
            PodState::Running if pod.status.phase == "Pending" => "has a node",
            PodState::Running => "is running",
            PodState::Finished => "has finished",
            PodState::Waiting => "is waiting",
            PodState::NeverFits => "can never run",
            PodState::Rejected => "was rejected",
            PodState::NotYunikorn => "is not YuniKorn's",
        };
        let warnings = pod.annotation(WARNING_ANNOTATION).into_iter().flat_map(str::lines).take(8);
        let warnings = warnings.map(|warning| format!("At admission it was warned: {warning:.1024}."));
        let notes = [pod.origin()].into_iter().chain(self.changed_groups()).chain(warnings);
        PodVerdict {
            pod: pod.name(),
            user: identity.as_ref().map(|identity| identity.user.to_string()),
            groups: identity.iter().flat_map(|identity| &identity.groups).map(ToString::to_string).collect(),
            application: pod.is_for_yunikorn().then(|| pod.application()),
            asked_queue: pod.asked_queue().map(Into::into),
            queue: observed.application.as_ref().map(|application| application.queue.clone()),
            charged_group: observed.charged_group.clone(),
            asks: pod.asks(),
            state,
            blocked_by: blockers,
            headline: format!("{} {words}", pod.name()),
            summary: sentences.join(" "),
            notes: notes.chain(observed.gaps.iter().cloned()).collect(),
        }
    }

    fn finding(&self) -> Finding {
        let (pod, application) = (self.pod, self.observed.application.as_ref());
        if !pod.is_for_yunikorn() {
            let scheduler = &pod.spec.scheduler_name;
            let sentence =
                format!("Its scheduler is {scheduler}, so no queue or limit of YuniKorn applies to it.");
            return plain(PodState::NotYunikorn, sentence);
        }
        match (&pod.spec.node_name, application) {
            (Some(node), _) => self.on_node(node),
            (None, _) if pod.has_ended() => self.rejected(),
            _ if !pod.spec.scheduling_gates.is_empty() => {
                let gates: Vec<&str> = pod.spec.scheduling_gates.iter().map(|gate| &*gate.name).collect();
                let sentence =
                    format!("YuniKorn waits until its scheduling gates are removed: {}.", gates.join(", "));
                plain(PodState::Waiting, sentence)
            }
            (None, Some(application)) => self.pending(application),
            (None, None) => {
                let mut finding = plain(PodState::Waiting, "YuniKorn does not have its application.");
                finding.sentences.push(self.prediction().unwrap_or_else(|| {
                    "If that lasts, the pod's events and the scheduler's log tell why.".into()
                }));
                finding
            }
        }
    }

    fn on_node(&self, node: &str) -> Finding {
        let Observed { application, charged_group, .. } = self.observed;
        let in_queue = match (application, charged_group) {
            (None, _) => "; YuniKorn does not know its application now, so its queue is not known".to_owned(),
            (Some(it), Some(group)) => format!(", in {}, charged to group {group}", it.queue),
            (Some(it), None) if self.pod.has_ended() => format!(", in {}", it.queue),
            (Some(it), None) => format!(", in {}, charged to no group", it.queue),
        };
        match &*self.pod.status.phase {
            "Succeeded" => plain(PodState::Finished, format!("It succeeded on node {node}{in_queue}.")),
            "Failed" => plain(PodState::Finished, format!("It failed on node {node}{in_queue}.")),
            "Pending" => plain(
                PodState::Running,
                format!(
                    "It has node {node}{in_queue}. Its containers have not started; its events tell why."
                ),
            ),
            "Unknown" => {
                plain(PodState::Running, format!("It has node {node}{in_queue}. The node does not report."))
            }
            _ => plain(PodState::Running, format!("It runs on node {node}{in_queue}.")),
        }
    }

    fn rejected(&self) -> Finding {
        let status = &self.pod.status;
        let said: Vec<&str> = status.reason.iter().chain(&status.message).map(|text| text.trim()).collect();
        let said = if said.is_empty() { String::new() } else { format!(" ({:.300})", said.join(": ")) };
        let mut finding = plain(PodState::Rejected, format!("It failed before it got a node{said}."));
        finding.sentences.extend(self.prediction());
        // YuniKorn refuses a gang that is larger than its queue.
        if let Some(((gang, partition), identity)) = self.pod.gang().zip(self.partition).zip(self.recorded())
        {
            let mut limits = partition.report(self.submission(&identity)).limits;
            limits.retain(|limit| limit.holder == Holder::Queue);
            finding.blockers = blocker::find(self.observed, &limits, &gang, false);
            finding.sentences.extend(finding.blockers.iter().map(|blocker| blocker.sentence("Its gang")));
        }
        finding
    }

    fn pending(&self, application: &Application) -> Finding {
        let (pod, observed, uid) = (self.pod, self.observed, &self.pod.metadata.uid);
        if application.has_placed(uid) {
            return plain(
                PodState::Waiting,
                "YuniKorn has chosen its node, and is binding it and its volumes.",
            );
        }
        let find =
            |asks: &Amounts| blocker::find(observed, &observed.limits, asks, application.is_starting());
        let request = application.request_of(uid);
        if request.is_some_and(|request| application.holds_room_for(request)) {
            return plain(
                PodState::Waiting,
                "Its gang holds room for it, and it is to replace a placeholder.",
            );
        }
        // YuniKorn takes up the pods of a gang only once all its placeholders have nodes.
        let gang = application.unfinished_gang().filter(|_| request.is_none());
        let asks = request.map_or_else(|| pod.asks(), |request| request.resource.clone());
        let (mut who, mut blockers) = ("It", find(&asks));
        let is_too_large = blockers.iter().any(Blocker::is_for_good);
        if let Some([lacking, whole]) = gang.as_ref().filter(|_| !is_too_large) {
            (who, blockers) = ("Its gang", find(whole));
            if !blockers.iter().any(Blocker::is_for_good) {
                (who, blockers) = ("The rest of its gang", find(lacking));
            }
        }
        let never = blockers.iter().any(Blocker::is_for_good);
        blockers.retain(|blocker| blocker.is_for_good() == never);
        let mut sentences: Vec<String> = blockers.iter().map(|blocker| blocker.sentence(who)).collect();
        let never_fits = is_too_large || (never && pod.has_hard_gang());
        if never_fits {
            sentences.push("Ask for less, or have an administrator raise that limit.".into());
        } else if never {
            sentences
                .push("The gang cannot become whole, so it waits for its placeholders' time-out.".into());
        } else if blockers.is_empty() {
            sentences.push(format!("No limit of {} holds it back.", application.queue));
            sentences.push(match request {
                _ if gang.is_some() => "It waits until all the placeholders of its gang have nodes.".into(),
                None => "YuniKorn has not taken the pod up; if that lasts, its events tell why.".into(),
                Some(request) => match request.last_refusal().or(pod.unscheduled_because()) {
                    Some(reason) => format!("YuniKorn's last reason: {:.300}.", reason.trim_end_matches('.')),
                    None => "YuniKorn has given no reason; it may be that no node has room.".into(),
                },
            });
        }
        Finding {
            state: if never_fits { PodState::NeverFits } else { PodState::Waiting },
            blockers,
            sentences,
        }
    }

    fn recorded(&self) -> Option<Answer> {
        let UserInfo { user, groups, .. } = self.pod.identity()?;
        Some(Answer::whole(user, groups.into_iter().collect()))
    }

    fn submission<'s>(&'s self, identity: &'s Answer) -> Submission<'s> {
        let submission =
            Submission::new(identity, Some(&self.pod.metadata.namespace), self.pod.asked_queue());
        Submission { chain: Some(self.chain), ..submission }
    }

    /// What is wrong with the pod's request, by its recorded groups and today's queues.
    fn prediction(&self) -> Option<String> {
        let warning = self.partition?.warning(self.submission(&self.recorded()?))?;
        Some(format!("With this pod's groups, {warning}."))
    }

    /// Why it is not in the queue that it asks for, or is in another user's application.
    fn other_queue(&self) -> Option<String> {
        let Application { id, user, queue, .. } = self.observed.application.as_ref()?;
        let (identity, asked) = (self.recorded(), self.pod.asked_queue());
        if identity.as_ref().is_some_and(|identity| *identity.user != **user) {
            return Some(format!(
                "It joined the application {id}, which {user} began, and has its queue and limits."
            ));
        }
        let asked = asked.filter(|asked| !means(asked, queue))?;
        let predicted =
            identity.zip(self.partition).and_then(|(it, by)| by.report(self.submission(&it)).lands_in);
        Some(match (predicted.flatten(), self.prediction()) {
            (Some(predicted), Some(why)) if predicted == *queue => format!("It asked for {asked}. {why}"),
            (Some(predicted), None) if predicted == *queue => return None,
            _ => format!(
                "It asked for {asked}, but its application {id} was placed in {queue}, by an earlier pod or earlier rules, and a pod takes its application's queue."
            ),
        })
    }

    fn changed_groups(&self) -> Option<String> {
        let identity = self.pod.identity()?;
        let user = &identity.user;
        let today = match self.today? {
            Ok(today) if !today.partial && !today.stale => today,
            Ok(_) => {
                return Some(format!("A provider fails, so changes in the groups of {user} are not known."));
            }
            Err(cause) => return Some(format!("The groups that {user} has today are not known: {cause}.")),
        };
        let had: BTreeSet<&str> = identity.groups.iter().map(|group| group.as_str()).collect();
        let has: BTreeSet<&str> = today.groups.iter().map(|group| group.as_str()).collect();
        let changes =
            [("lost", &had - &has), ("gained", &has - &had)].into_iter().filter(|(_, it)| !it.is_empty());
        let changes: Vec<String> =
            changes.map(|(verb, groups)| format!("{verb} {}", Vec::from_iter(groups).join(", "))).collect();
        (!changes.is_empty()).then(|| format!("Since it was created, {user} has {}.", changes.join(", and ")))
    }
}
