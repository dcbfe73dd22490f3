//! What is wrong, given the inventory and what the providers say. Pure functions.

use std::collections::{BTreeSet, HashMap, HashSet};

use groupd_admission::Policy;
use groupd_core::{Resolver, UserName};
use groupd_yunikorn::Applications;
use serde::Serialize;

use super::{
    accounts,
    inventory::{Inventory, Pod, Stamp, Workload},
    people::People,
    remedy,
};

const UNKNOWN: &str = "no directory or file knows this user, or their account is disabled";
const NOBODYS: &str = "no person or team is behind this account";

#[derive(Serialize)]
pub(super) struct Finding<'a> {
    pub(super) finding: &'static str,
    pub(super) kind: &'a str,
    pub(super) namespace: &'a str,
    pub(super) name: &'a str,
    pub(super) user: Option<&'a str>,
    pub(super) detail: String,
    /// The running pods of a workload or an application.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) pods: Option<usize>,
    pub(super) remedy: String,
}

impl<'a> Finding<'a> {
    fn of_pod(finding: &'static str, pod: &'a Pod, inventory: &'a Inventory, detail: String) -> Self {
        let user = pod.stamp.as_ref().map(|stamp| inventory.user(stamp.identity).as_str());
        let remedy = remedy::delete_pods(&[pod]);
        Self {
            finding,
            kind: "Pod",
            namespace: &pod.namespace,
            name: &pod.name,
            user,
            detail,
            pods: None,
            remedy,
        }
    }
}

/// What is wrong with a workload.
struct WorkloadFault<'a> {
    finding: &'static str,
    user: Option<&'a UserName>,
    detail: &'static str,
    /// By default, a new owner.
    remedy: Option<String>,
}

struct ByWorkload<'a> {
    findings: Vec<Finding<'a>>,
    /// The pods that none of the findings covers.
    pods: Vec<&'a Pod>,
}

/// A finding for each workload in which `judge` sees a flaw.
fn by_workload<'a>(
    inventory: &'a Inventory,
    judge: impl Fn(&'a Workload) -> Option<WorkloadFault<'a>>,
) -> ByWorkload<'a> {
    let finding = |workload: &'a Workload| {
        let WorkloadFault { finding, user, detail, remedy } = judge(workload)?;
        let Workload { kind, namespace, name, .. } = workload;
        let (user, remedy) =
            (user.map(UserName::as_str), remedy.unwrap_or_else(|| remedy::hand_over(workload)));
        Some(Finding {
            finding,
            kind: &kind.name,
            namespace,
            name,
            user,
            detail: detail.into(),
            pods: Some(0),
            remedy,
        })
    };
    let mut findings: Vec<Option<Finding<'a>>> = inventory.workloads.iter().map(finding).collect();
    let mut others = Vec::new();
    for pod in &inventory.pods {
        match pod.workload.and_then(|index| findings[index].as_mut()?.pods.as_mut()) {
            Some(count) => *count += 1,
            None => others.push(pod),
        }
    }
    ByWorkload { findings: findings.into_iter().flatten().collect(), pods: others }
}

/// All that `user` owns, by the name that they log in with or the one that a chain gives them.
pub(super) fn owned<'a>(inventory: &'a Inventory, user: &UserName, resolver: &Resolver) -> Vec<Finding<'a>> {
    let is_theirs = |index: &usize| {
        let identity = &inventory.identities[*index];
        let renamed = resolver.chain(Some(&identity.chain)).ok().and_then(|chain| chain.rename(user));
        identity.user == *user || renamed.as_ref() == Some(&identity.user)
    };
    let theirs: HashSet<usize> = (0..inventory.identities.len()).filter(is_theirs).collect();
    let ByWorkload { mut findings, pods } = by_workload(inventory, |workload| {
        let identity = workload.identity.filter(|index| theirs.contains(index))?;
        Some(WorkloadFault {
            finding: "owned",
            user: Some(inventory.user(identity)),
            detail: "its pods run as this user",
            remedy: None,
        })
    });
    let pods = pods
        .into_iter()
        .filter(|pod| pod.stamp.as_ref().is_some_and(|stamp| theirs.contains(&stamp.identity)));
    findings.extend(pods.map(|pod| Finding::of_pod("owned", pod, inventory, "it runs as this user".into())));
    findings
}

pub(super) struct Auditor<'a> {
    pub(super) inventory: &'a Inventory,
    pub(super) people: &'a People,
    pub(super) policy: &'a Policy,
    pub(super) resolver: &'a Resolver,
    /// As the scheduler has them.
    pub(super) applications: Option<&'a Applications>,
}

impl<'a> Auditor<'a> {
    pub(super) fn findings(&self) -> Vec<Finding<'a>> {
        let inventory = self.inventory;
        let ByWorkload { mut findings, pods } = by_workload(inventory, |workload| self.judge(workload));
        let members = self.members();
        for pod in pods {
            let stamp = pod.stamp.as_deref();
            let is_leaver = stamp.is_some_and(|stamp| self.is_leaver(stamp.identity, &pod.namespace));
            let bypass = "it was not scheduled by YuniKorn, so no ACL or limit applied";
            let details = [
                ("unknown_user", is_leaver.then(|| UNKNOWN.to_owned())),
                ("outdated_groups", stamp.filter(|_| !is_leaver).and_then(|stamp| self.lost_groups(stamp))),
                ("mixed_application", self.other_owner(pod, &members)),
                ("bypasses_scheduler", pod.bypasses_scheduler.then(|| bypass.to_owned())),
            ];
            let account =
                stamp.map(|stamp| inventory.user(stamp.identity)).filter(|user| self.is_account(user));
            findings.extend(account.map(|account| {
                let above = pod.workload.map(|index| &inventory.workloads[index]);
                let remedy = accounts::for_pod(account, pod, above);
                Finding { remedy, ..Finding::of_pod("service_account", pod, inventory, NOBODYS.to_owned()) }
            }));
            for (finding, detail) in details {
                findings.extend(detail.map(|detail| Finding::of_pod(finding, pod, inventory, detail)));
            }
        }
        findings.extend(members.iter().filter_map(|(id, pods)| self.outdated_application(id, pods)));
        findings
    }

    fn judge(&self, workload: &'a Workload) -> Option<WorkloadFault<'a>> {
        let user = workload.identity.map(|index| self.inventory.user(index));
        let fault = |finding, user, detail, remedy| Some(WorkloadFault { finding, user, detail, remedy });
        if let Some(detail) = workload.unstamped {
            fault("unstamped", None, detail, None)
        } else if let Some(robot) = &workload.robot {
            fault(
                "unstamped",
                Some(robot),
                "its pods run as this robot, and not as the team that `owners` names",
                None,
            )
        } else if workload.identity.is_some_and(|index| self.is_leaver(index, &workload.namespace)) {
            fault("unknown_user", user, UNKNOWN, None)
        } else if let Some(account) = user.filter(|user| workload.is_live && self.is_account(user)) {
            fault("service_account", user, NOBODYS, Some(accounts::for_workload(account, workload)))
        } else if workload.is_unscoped {
            let detail = "it selects on the application id, so its pods keep an id that others can name too";
            fault("unscoped", user, detail, Some(remedy::recreate(workload)))
        } else {
            None
        }
    }

    /// A controller's pods are told of with their workload.
    fn is_account(&self, user: &str) -> bool {
        user.starts_with("system:serviceaccount:") && !self.policy.is_controller(user)
    }

    fn is_leaver(&self, identity: usize, namespace: &str) -> bool {
        let user = self.inventory.user(identity);
        self.people.0[identity].is_unknown && !self.policy.teams(namespace).any(|team| team == *user)
    }

    fn lost_groups(&self, stamp: &Stamp) -> Option<String> {
        let current = &self.people.0[stamp.identity].answer.as_ref()?.groups;
        if stamp.groups.iter().eq(current.iter()) {
            return None;
        }
        let current: HashSet<_> = current.iter().collect();
        let lost: Vec<&str> =
            stamp.groups.iter().filter(|it| !current.contains(it)).map(|it| it.as_str()).collect();
        let doubt =
            if stamp.has_record { "" } else { ", unless from a login, which this pod is too old to tell" };
        (!lost.is_empty()).then(|| format!("the user no longer has {}{doubt}", lost.join(", ")))
    }

    /// The pods of each application, the oldest first.
    fn members(&self) -> HashMap<&'a str, Vec<&'a Pod>> {
        let mut members: HashMap<&str, Vec<&Pod>> = HashMap::new();
        for (pod, id) in self.inventory.pods.iter().filter_map(|pod| Some((pod, pod.application.as_deref()?)))
        {
            members.entry(id).or_default().push(pod);
        }
        members.values_mut().for_each(|pods| pods.sort_by_key(|pod| &pod.created));
        members
    }

    fn user_of(&self, pod: &Pod) -> Option<&'a str> {
        Some(self.inventory.user(pod.stamp.as_ref()?.identity))
    }

    /// The scheduler knows who began an application. Without it, the oldest pod tells.
    fn other_owner(&self, pod: &Pod, members: &HashMap<&str, Vec<&Pod>>) -> Option<String> {
        let (id, user) = (pod.application.as_deref()?, self.user_of(pod)?);
        let began = match self.applications.and_then(|all| all.get(id)) {
            Some(application) => application.user.as_str(),
            None => self.user_of(members.get(id)?.first()?)?,
        };
        // An application from before groupd has the name as the login had it.
        let chain = self.policy.chain(&pod.namespace, self.resolver).ok()?;
        let is_the_same =
            began == user || chain.rename(&began.parse().ok()?).is_some_and(|name| *name == *user);
        (!is_the_same).then(|| format!("it runs in the application {id}, which {began} began"))
    }

    fn outdated_application(&self, id: &'a str, pods: &[&'a Pod]) -> Option<Finding<'a>> {
        let (applications, application) = self.applications.and_then(|all| Some((all, all.get(id)?)))?;
        let owners = pods.iter().find(|pod| self.user_of(pod) == Some(&application.user))?;
        let stamp = owners.stamp.as_ref()?;
        let person = &self.people.0[stamp.identity];
        let has_lost_it = match &person.answer {
            // The queue may be open to a login group that cannot be told from the others.
            Some(_) if !stamp.has_record && !stamp.groups.is_empty() => false,
            Some(answer) => applications.admits(&application.queue, answer) == Some(false),
            None => person.is_unknown,
        };
        let others: BTreeSet<&str> = pods
            .iter()
            .filter_map(|pod| self.user_of(pod))
            .filter(|user| *user != application.user)
            .collect();
        let mut detail =
            format!("its owner may no longer use {}, where its pods still run", application.queue);
        if !others.is_empty() {
            detail += &format!("; the remedy also ends pods of {}", Vec::from_iter(others).join(", "));
        }
        has_lost_it.then(|| Finding {
            finding: "outdated_application",
            kind: "Application",
            namespace: &owners.namespace,
            name: id,
            user: Some(&application.user),
            detail,
            pods: Some(pods.len()),
            remedy: remedy::end_application(pods, &self.inventory.workloads),
        })
    }
}
