//! The warnings of the webhook.

use groupd_tests::{
    Daemon, Reply, Site,
    kube::scenarios::objects,
    slapd::{Slapd, Tree},
    webhook::{ADMISSION, certify, pod_review},
};
use reqwest::Client;
use serde_json::{Value, json};

use crate::{BY_FILE, FILES, site};

pub struct Hook {
    pub daemon: Daemon,
    client: Client,
}

impl Hook {
    pub async fn start(site: &Site) -> Self {
        let client = certify(site);
        Self { daemon: site.serve().await, client }
    }

    /// The `response` to `review`, which must be admitted.
    pub async fn admit(&self, review: &Value) -> Value {
        let url = format!("{}/admission/mutate?timeout=30s", self.daemon.admission_url.as_ref().unwrap());
        let response = Reply::of(self.client.post(url).json(review)).await.json["response"].take();
        assert_eq!(response["allowed"], true, "{response}");
        response
    }

    pub async fn warnings(&self, review: &Value) -> String {
        let response = self.admit(review).await;
        response["warnings"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|warning| format!("{}\n", warning.as_str().unwrap()))
            .collect()
    }
}

pub fn pod(user: &str, queue: &str) -> Value {
    let mut review = pod_review(user, 0);
    review["request"]["object"]["metadata"]["labels"]["queue"] = queue.into();
    review
}

fn workload(group: &str, kind: &str, user: &str, queue: &str) -> Value {
    let (mut review, mut object) = (pod_review(user, 0), objects::workload(kind, "train"));
    objects::template(&mut object)["metadata"]["labels"]["yunikorn.apache.org/queue"] = queue.into();
    review["request"]["kind"] = json!({ "group": group, "version": "v1", "kind": kind });
    review["request"]["object"] = object;
    review
}

const ELSEWHERE: &str = "groupd: YuniKorn would put a new application of user \"bob\" into root.shared, not into \
                         \"root.ml\": the ACLs of root.ml admit only group ml; membership of group ml would do, or \
                         ask for another queue\n";

#[tokio::test]
async fn pods_and_workloads_that_would_land_elsewhere_are_admitted_with_a_warning() {
    let hook = Hook::start(&site(&format!("{FILES}{BY_FILE}{ADMISSION}"))).await;
    for (user, expected) in [("bob", ELSEWHERE), ("alice", "")] {
        assert_eq!(hook.warnings(&pod(user, "root.ml")).await, expected);
        for (group, kind) in [("apps", "Deployment"), ("batch", "Job"), ("batch", "CronJob")] {
            assert_eq!(hook.warnings(&workload(group, kind, user, "root.ml")).await, expected, "{kind}");
        }
    }
    assert_eq!(hook.warnings(&pod("bob", "")).await, "");
    assert!(hook.warnings(&pod("bob", "a b")).await.contains("would reject"));
    assert_eq!(hook.warnings(&pod("auth0|1", "")).await.lines().count(), 1);
}

#[tokio::test]
async fn only_what_yunikorn_may_place_anew_gets_a_warning() {
    let hook = Hook::start(&site(&format!("{FILES}{BY_FILE}{ADMISSION}"))).await;
    let mut foreign = pod("bob", "root.ml");
    foreign["request"]["object"]["spec"]["schedulerName"] = "default-scheduler".into();
    assert_eq!(hook.warnings(&foreign).await, "");
    let mut foreign = workload("apps", "Deployment", "bob", "root.ml");
    objects::template(&mut foreign["request"]["object"])["spec"]["schedulerName"] = "volcano".into();
    let condition =
        ": if YuniKorn's admission controller replaces the schedulerName, as it does by default, ";
    assert_eq!(hook.warnings(&foreign).await, ELSEWHERE.replacen(": ", condition, 1));

    let mut update = workload("apps", "Deployment", "bob", "root.ml");
    let request = &mut update["request"];
    request["object"] = objects::claiming(&json!({ "user": "bob", "groups": [] }), request["object"].take());
    (request["oldObject"], request["operation"]) = (request["object"].clone(), "UPDATE".into());
    request["object"]["spec"]["replicas"] = 7.into();
    assert_eq!(hook.warnings(&update).await, "");
    objects::template(&mut update["request"]["object"])["spec"]["containers"][0]["image"] = "newer".into();
    assert_eq!(hook.warnings(&update).await, ELSEWHERE);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs slapd; run tests/run"]
async fn a_workload_looks_its_owner_up_and_does_not_wait_for_a_frozen_directory() {
    let slapd =
        Slapd::start(&Tree::default().user("bob").user("eve").group("analytics", &["bob", "eve"])).await;
    let chain = "timeout = '10m'\n[chains.default]\nproviders = ['corp']\n";
    let hook = Hook::start(&site(&format!("{}{chain}{BY_FILE}{ADMISSION}", slapd.provider("corp")))).await;
    // On a busy machine the first try may run out of patience, and then leaves the groups in the cache.
    let review = workload("apps", "Deployment", "bob", "root.ml");
    groupd_tests::eventually("bob is warned", async || {
        (hook.warnings(&review).await == ELSEWHERE).then_some(())
    })
    .await;

    slapd.freeze();
    let response = hook.admit(&workload("apps", "Deployment", "eve", "root.ml")).await;
    assert!(response["patch"].is_string() && response["warnings"].is_null(), "{response}");
    let status = hook.daemon.get("/v1/status").await.json;
    assert_eq!(status["providers"][0]["cache"]["loading"], 1, "the workload was answered before its lookup");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs slapd; run tests/run"]
async fn a_large_workload_is_warned_only_from_the_cache() {
    let slapd = Slapd::start(&Tree::default().user("bob").group("analytics", &["bob"])).await;
    let chain = "[chains.default]\nproviders = ['corp']\n";
    let hook = Hook::start(&site(&format!("{}{chain}{BY_FILE}{ADMISSION}", slapd.provider("corp")))).await;
    let mut review = workload("apps", "Deployment", "bob", "root.ml");
    review["request"]["object"]["metadata"]["annotations"]["notes"] = "x".repeat(300_000).into();
    assert_eq!(hook.warnings(&review).await, "");
    groupd_tests::eventually("bob is warned", async || {
        (hook.warnings(&review).await == ELSEWHERE).then_some(())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs slapd; run tests/run"]
async fn a_login_that_the_directory_does_not_know_is_told_so() {
    let slapd = Slapd::start(&Tree::default().user("bob").group("analytics", &["bob"])).await;
    let providers = "[providers.pod]\ntype = 'annotation'\n[chains.default]\nproviders = ['pod', 'corp']\n";
    let hook =
        Hook::start(&site(&format!("{}{providers}{BY_FILE}{ADMISSION}", slapd.provider("corp")))).await;
    assert_eq!(hook.warnings(&pod("bob", "root.ml")).await, ELSEWHERE);
    let warning = hook.warnings(&pod("bob@example.org", "root.ml")).await;
    assert!(warning.contains("would do, but the directory does not know this name"), "{warning}");
}
