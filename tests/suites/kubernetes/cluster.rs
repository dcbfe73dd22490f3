//! The scenarios on one real control plane, in each of the set-ups that must work.

use groupd_core::yunikorn::{USER_INFO_ANNOTATION, USERNAME_LABEL};
use groupd_tests::{
    Daemon, Steps, eventually,
    kube::{
        ADMIN, Cluster, Credentials,
        scenarios::{self, FRONT_ENDS, LOGINS, identity_of, objects},
        yunikorn::Controller,
    },
    pki::Authority,
    slapd::Slapd,
};
use serde_json::{Value, json};

use crate::{registration::register, webhook};

const CONTROLLER_MANAGER: &str = "system:kube-controller-manager";
const REPLICA_SET_CONTROLLER: &str = "system:serviceaccount:kube-system:replicaset-controller";

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Kubernetes, YuniKorn and slapd; run tests/run"]
async fn pods_carry_their_real_user_alone_and_behind_yunikorns_webhook() {
    let steps = Steps::default();
    let (slapd, authority) = (Slapd::start(&scenarios::directory()).await, Authority::default());
    let mut cluster = Cluster::start(LOGINS).await;
    let site = webhook::site(&scenarios::config(&slapd), &authority, "");
    let daemon = site.serve_with(&[("KUBECONFIG", cluster.kubeconfig(ADMIN).to_str().unwrap())]).await;
    let alice = cluster.kubectl("alice");
    alice.send("create", &objects::pod("older")).await.ok();
    alice.send("create", &objects::workload("ReplicaSet", "older")).await.ok();
    register(&cluster, &daemon, &authority).await;
    scenarios::wait_for_webhooks(&cluster).await;
    let probe = "run probe --image=none --as=bob --dry-run=server -o jsonpath={.metadata.annotations}";
    let shown: Value = serde_json::from_str(&cluster.kubectl(ADMIN).run(probe).await.ok()).unwrap();
    assert_eq!(shown[USER_INFO_ANNOTATION], r#"{"user":"bob","groups":["ops"]}"#, "the manual's preview");

    cluster.start_controllers(Credentials::ServiceAccounts);
    steps.run(scenarios::run(&cluster, &slapd, "alone")).await;
    assert_eq!(audited(&daemon, "kinds-alone")["submitter"], REPLICA_SET_CONTROLLER);
    steps.run(objects_older_than_groupd_cannot_be_given_an_identity(&cluster)).await;

    cluster.start_controllers(Credentials::Shared);
    let yunikorn = Controller::start(&cluster, FRONT_ENDS).await;
    steps.run(scenarios::run(&cluster, &slapd, "behind")).await;
    assert_eq!(audited(&daemon, "kinds-behind")["submitter"], CONTROLLER_MANAGER);
    yunikorn.set_bypass_auth(&cluster, true).await;
    steps.run(scenarios::run(&cluster, &slapd, "bypassed")).await;

    drop(daemon);
    steps.run(without_groupd_pods_can_be_updated_and_deleted_but_not_created(&cluster)).await;
}

/// The audit event for the pod of the Deployment in `namespace`.
fn audited(daemon: &Daemon, namespace: &str) -> Value {
    let mut events = daemon.events("admission decision").into_iter();
    let event = events.find(|event| {
        let of_deployment = event["name"].as_str().is_some_and(|name| name.starts_with("deployment-"));
        of_deployment && event["namespace"] == namespace && event["kind"] == "Pod"
    });
    event.unwrap_or_else(|| panic!("no pod was audited in {namespace}"))
}

async fn objects_older_than_groupd_cannot_be_given_an_identity(cluster: &Cluster) {
    let mallory = cluster.kubectl("mallory");
    let alice = identity_of("alice");
    for (command, words) in [
        (format!("annotate pod older {USER_INFO_ANNOTATION}={alice}"), "cannot be added"),
        (format!("label pod older {USERNAME_LABEL}=alice"), "cannot be changed"),
    ] {
        let ran = mallory.run(&command).await;
        assert!(ran.code != 0 && ran.stderr.contains(words), "{ran:?}");
    }
    let patch = json!({"spec": {"template": {"metadata": {"annotations": objects::annotations(&alice)}}}});
    mallory.run(&format!("patch replicaset older -p {patch}")).await.ok();
    assert_eq!(
        objects::stamp(&cluster.get("/apis/apps/v1/namespaces/default/replicasets/older").await),
        None
    );

    mallory.run("scale replicaset older --replicas 2").await.ok();
    let stamped = eventually("the older ReplicaSet makes a pod", async || {
        let pods = cluster.get("/api/v1/namespaces/default/pods").await;
        pods["items"].as_array()?.iter().map(objects::identity).find(|identity| !identity.is_null())
    });
    assert_eq!(stamped.await, identity_of(REPLICA_SET_CONTROLLER));
}

async fn without_groupd_pods_can_be_updated_and_deleted_but_not_created(cluster: &Cluster) {
    let alice = cluster.kubectl("alice").in_namespace("pods-alone");
    alice.run("label pod p seen=yes").await.ok();
    alice.run("delete pod p").await.ok();
    let ran = alice.send("create", &objects::pod("late")).await;
    assert!(ran.code != 0 && ran.stderr.contains("failed calling webhook"), "{ran:?}");
}
