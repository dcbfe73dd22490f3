//! What users do with kubectl, and what must come of it, on a cluster whose webhooks are already registered.
//!
//! Start the cluster with [`LOGINS`] and its controllers, slapd with [`directory`], and groupd with [`config`].
//! Register the webhooks, with rules for [`CUSTOM_RESOURCES`], and call [`run`].

mod custom;
mod everyday;
mod forgery;
pub mod objects;
mod scene;
mod trusted;

use futures_util::{FutureExt, future::join_all};
use reqwest::Method;
use serde_json::{Value, json};

use self::scene::Scene;
use super::{Cluster, Login, yunikorn::ACCOUNT as SCHEDULER};
use crate::{
    Reply, Steps, eventually,
    slapd::{Slapd, Tree},
};

const PORTAL: &str = "system:serviceaccount:portal:portal";
const AIRFLOW: &str = "system:serviceaccount:airflow:scheduler";
const OPERATOR: &str = "system:serviceaccount:operators:operator";

/// The cluster's users.
pub const LOGINS: &[Login<'static>] = &[
    ("alice", &["sso-data"]),
    ("bob", &[]),
    ("dave", &[]),
    ("erin", &["sso-data"]),
    ("mallory", &[]),
    (PORTAL, &[]),
    (AIRFLOW, &[]),
    (OPERATOR, &[]),
    (SCHEDULER, &[]),
];

/// Those whom YuniKorn's own webhook must trust as well.
pub const FRONT_ENDS: &[&str] = &[PORTAL, AIRFLOW, SCHEDULER];

/// The group, kind and resource of a kind that [`config`] lists, and of one that groupd knows.
pub const CUSTOM_RESOURCES: [(&str, &str, &str); 2] =
    [("example.org", "RenderJob", "renderjobs"), ("ray.io", "RayCluster", "rayclusters")];

/// The directory's entries.
pub fn directory() -> Tree {
    let tree = ["alice", "bob", "dave", "erin", "mallory"].into_iter().fold(Tree::default(), Tree::user);
    tree.group("data-eng", &["alice"])
        .parent("ml", &["data-eng"])
        .group("ops", &["bob", "dave"])
        .group("interns", &["mallory"])
        .group("contractors", &[])
}

/// The identity that a user's own pods get.
pub fn identity_of(user: &str) -> Value {
    let groups: &[&str] = match user {
        "alice" => &["sso-data", "data-eng", "ml"],
        "bob" | "dave" => &["ops"],
        "mallory" => &["interns"],
        _ => &["nogroup"],
    };
    json!({"user": user, "groups": groups})
}

/// groupd's configuration. It ends inside `[admission]`, and lacks that table's `listen`, `tls` and `key_file`.
pub fn config(slapd: &Slapd) -> String {
    let corp = slapd.provider("corp");
    format!(
        r#"[cache]
ttl = "1s"
negative_ttl = "1s"

[providers.pod]
type = "annotation"
groups = {{ drop = ['system:.*'] }}

{corp}timeout = "20s"

[chains.default]
providers = ["pod", "corp"]

[admission]
external_users = ['{PORTAL}']
delegates = [{{ submitter = '{AIRFLOW}', namespaces = ['delegate-.+'], users = ['alice'] }}]
workloads = [{{ group = "example.org", kind = "RenderJob", ignore = ["/spec/suspend"] }}]
"#
    )
}

/// Waits until the API server calls both of groupd's endpoints.
pub async fn wait_for_webhooks(cluster: &Cluster) {
    let dry_run = async |resource: &str, object: &Value| {
        let path = format!("/api/v1/namespaces/default/{resource}?dryRun=All");
        Reply::of(cluster.request("bob", Method::POST, &path).json(object)).await
    };
    let binding = objects::claiming(&identity_of("bob"), forgery::binding("probe"));
    eventually("groupd's webhooks are called", async || {
        let stamps =
            objects::identity(&dry_run("pods", &objects::pod("probe")).await.json) == identity_of("bob");
        (stamps && dry_run("bindings", &binding).await.text.contains("a Binding may not carry")).then_some(())
    })
    .await;
}

/// Runs every scenario at once, each in the namespace `SCENARIO-ROUND`, and fails if any does.
pub async fn run(cluster: &Cluster, slapd: &Slapd, round: &str) {
    wait_for_webhooks(cluster).await;
    custom::define_resources(cluster).await;
    let scene = async |name: &str| Scene::new(cluster, format!("{name}-{round}")).await;
    macro_rules! scenarios {
        ($($namespace:literal: $scenario:path $(, $extra:expr)?;)*) => {
            [$((stringify!($scenario), async { $scenario(&scene($namespace).await $(, $extra)?).await }.boxed_local())),*]
        };
    }
    let scenarios = scenarios! {
        "kinds": everyday::the_pods_of_every_workload_kind_get_the_submitter_and_their_groups;
        "apply": everyday::applying_replacing_and_scaling_cause_no_rollout;
        "rollout": everyday::a_restart_keeps_the_owner_and_an_undo_reuses_its_revision;
        "jobs": everyday::a_job_can_be_labelled_and_made_from_a_cron_job;
        "pods": everyday::a_pod_can_be_replaced_and_created_again;
        "leaver": everyday::the_next_pod_of_a_user_who_left_a_group_lacks_it, slapd;
        "create": forgery::a_supplied_identity_does_not_survive_creation;
        "update": forgery::a_supplied_identity_does_not_survive_a_workload_update;
        "running": forgery::a_pods_identity_cannot_be_changed;
        "binding": forgery::a_binding_cannot_carry_an_identity;
        "portal": trusted::a_listed_front_end_may_submit_for_others;
        "delegate": trusted::a_delegate_may_submit_only_for_its_own_users;
        "placeholder": trusted::the_scheduler_is_not_believed;
        "render": custom::a_custom_kind_passes_its_submitter_on_through_its_operator;
        "ray": custom::scaling_a_known_kind_keeps_its_owner_and_its_bytes;
    };
    let steps = Steps::default();
    join_all(
        scenarios
            .map(async |(name, scenario)| steps.run_as(&format!("{name} in round {round}"), scenario).await),
    )
    .await;
}
