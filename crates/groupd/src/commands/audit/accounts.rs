//! For what runs as a service account: the entry of `[admission]` that would give it a person or a team. Each entry is a
//! comment, so that a script that runs the remedies leaves it alone.

use super::inventory::{Pod, Workload};

/// As a pattern. A dot is the only character of an account's name that needs it.
fn exactly(name: &str) -> String {
    format!("'{}'", name.replace('.', r"\."))
}

fn add(key: &str, entry: &str, then: &str) -> String {
    format!("# add to admission.{key}: {{ {entry} }}{then}")
}

fn is_of(account: &str, namespace: &str) -> bool {
    account.split(':').nth(2) == Some(namespace)
}

/// For something whose owner is of a kind that groupd does not know, given as `VERSION KIND`.
fn new_kind(account: &str, namespace: &str, made_for: &str) -> Option<String> {
    let (version, kind) = made_for.split_once(' ')?;
    let group = version.split_once('/').map(|(group, _)| group).filter(|group| group.contains('.'))?;
    Some(if is_of(account, namespace) {
        operator(account, group, kind)
    } else {
        add("workloads", &format!("group: {group}, kind: {kind}"), ", then run the audit again")
    })
}

fn team(account: &str, namespace: &str) -> String {
    let entry = format!(
        "submitter: {}, namespace: {namespace}, user: team-{namespace}, groups: [GROUP]",
        exactly(account)
    );
    add("owners", &entry, ", or list a front end in admission.delegates")
}

/// Whoever may create a pod beside the operator can run it under the operator's account.
fn operator(account: &str, group: &str, kind: &str) -> String {
    add(
        "workloads",
        &format!("group: {group}, kind: {kind}, operators: [{}]", exactly(account)),
        ", but only if no user may create pods in this account's namespace; otherwise move the operator",
    )
}

/// An entry of `owners` for an operator would give all its users' pods to one team.
pub(super) fn for_workload(account: &str, workload: &Workload) -> String {
    let Workload { kind, namespace, name, .. } = workload;
    match &workload.parent {
        Some(parent) if is_of(account, namespace) => operator(account, &parent.group, &parent.name),
        Some(parent) => format!(
            "# once its {} has an owner, have the operator make it again: kubectl -n {namespace} delete {} {name}",
            parent.name, kind.resource
        ),
        None => {
            let entry = workload.made_for.as_ref().and_then(|kind| new_kind(account, namespace, kind));
            entry.unwrap_or_else(|| team(account, namespace))
        }
    }
}

/// `above` is the workload that the pod belongs to.
pub(super) fn for_pod(account: &str, pod: &Pod, above: Option<&Workload>) -> String {
    let (namespace, pattern) = (&*pod.namespace, exactly(account));
    let unknown = pod.made_for.as_ref().and_then(|kind| new_kind(account, namespace, kind));
    match (unknown, above.map(|workload| &workload.kind).filter(|kind| kind.is_custom)) {
        (Some(entry), _) => entry,
        (_, Some(kind)) => operator(account, &kind.group, &kind.name),
        _ if is_of(account, namespace) => {
            let entry = format!("submitter: {pattern}, namespaces: [{namespace}]");
            add(
                "inherit",
                &entry,
                ", if all its work is for whoever installed it; otherwise admission.delegates",
            )
        }
        _ => team(account, namespace),
    }
}
