//! Pods that exist, and pods that join applications. A stand-in plays the scheduler and the API server, for the
//! faults that the `yunikorn` suite cannot have on demand.

use groupd_tests::{
    Reply, Site, eventually,
    webhook::{ADMISSION, certify, patched},
};
use serde_json::{Value, json};

use crate::{
    BY_FILE, FILES,
    admission::{Hook, pod},
    example, expect,
    following::StandIn,
    site,
};

/// bob's application `old` runs in root.ml, which he may not use.
fn cluster(path: &str) -> Option<(u16, String)> {
    let leaf = |path: &str| {
        let used = json!({ "vcore": 1500 });
        let leaf = json!({ "queuePath": path, "resourceUsage": used, "runningApplications": ["old"] });
        json!({ "queuePath": "root", "resourceUsage": used, "runningApplications": ["old"], "children": [leaf] })
    };
    let refusal = |code: u16, reason| {
        (code, json!({ "kind": "Status", "status": "Failure", "code": code, "reason": reason }))
    };
    let (status, body) = match path.rsplit('/').next()? {
        "config" => return Some((200, example())),
        "users" => (200, json!([{ "userName": "bob", "queues": leaf("root.ml") }])),
        "groups" => (200, json!([{ "groupName": "data-eng", "queues": leaf("root.data-eng") }])),
        "stuck" => (
            200,
            json!({ "metadata": { "namespace": "etl", "name": "stuck" }, "spec": { "schedulerName": "yunikorn" } }),
        ),
        "member" => {
            let metadata = json!({ "namespace": "etl", "name": "member", "uid": "u", "labels": { "applicationId": "gang" } });
            (200, json!({ "metadata": metadata, "spec": { "schedulerName": "yunikorn" } }))
        }
        "gang" => {
            let ask = |key: &str| json!({ "allocationKey": key, "placeholder": key != "u", "taskGroupName": "workers" });
            (
                200,
                json!({ "user": "bob", "queueName": "root.ml", "requests": [ask("u")], "allocations": [ask("held")] }),
            )
        }
        "hidden" => refusal(403, "Forbidden"),
        "gone" => refusal(404, "NotFound"),
        _ => (404, json!({ "status_code": 404 })),
    };
    Some((status, body.to_string()))
}

fn without_scheduler(path: &str) -> Option<(u16, String)> {
    if path.starts_with("/ws/") { Some((502, String::new())) } else { cluster(path) }
}

fn following(stand_in: &StandIn, rest: &str) -> Site {
    let url = &stand_in.url;
    let site =
        site(&format!("{FILES}[yunikorn]\nurl = '{url}'\ninterval = '100ms'\ntimeout = '60s'\n{rest}"));
    let kubeconfig = json!({
        "current-context": "it",
        "clusters": [{ "name": "it", "cluster": { "server": url } }],
        "contexts": [{ "name": "it", "context": { "cluster": "it" } }],
    });
    site.write("kubeconfig", kubeconfig.to_string());
    site
}

#[tokio::test(flavor = "multi_thread")]
async fn what_cannot_be_read_is_an_error_that_names_the_cause() {
    let stand_in = StandIn::start(cluster).await;
    let site = following(&stand_in, "");
    let daemon = site.serve_with(&[("KUBECONFIG", site.path("kubeconfig").to_str().unwrap())]).await;
    let why = |pod: &str, code, words: &str| {
        expect(&site, &format!("why {pod} --server {}", daemon.url), code, &[words])
    };
    why("etl/stuck", 1, "etl/stuck is waiting\nYuniKorn does not have its application.");
    why("stuck -n etl", 1, "etl/stuck is waiting");
    why("etl/member", 1, "it is to replace a placeholder");
    why("etl/gone", 2, "there is no pod etl/gone");
    why("etl/hidden", 2, "lacks the right to get pods");
    for name in
        ["stuck", "etl/stuck -n etl", "etl/", "etl/..", "etl/stuck/log", "etl/stuck?watch=1", "Etl/stuck"]
    {
        why(name, 2, "a pod is named as NAMESPACE/POD");
    }
    stand_in.play(without_scheduler);
    why("etl/stuck", 2, "YuniKorn cannot be read");
    daemon.get("/v1/namespaces/etl/pods/stuck/why").await.assert_problem(503, "queues_unavailable", "502");
    expect(&crate::site(&format!("{FILES}{BY_FILE}")), "why etl/stuck", 2, &["set `yunikorn.url`"]);
    expect(&site, "why etl/stuck --config absent.toml", 2, &["or a daemon with --server"]);
}

#[tokio::test]
async fn only_a_viewer_may_ask() {
    let site = site(&format!("[server]\nadmin_token_file = 'admin'\n{FILES}{BY_FILE}"));
    let daemon = site.write("admin", "0123456789abcdef0123456789abcdef").serve().await;
    assert_eq!(daemon.get("/v1/namespaces/etl/pods/stuck/why").await.status, 403);
}

#[tokio::test(flavor = "multi_thread")]
async fn joining_a_lost_queue_is_denied_only_to_its_direct_submitter_and_only_on_fresh_data() {
    let stand_in = StandIn::start(cluster).await;
    let site = following(&stand_in, &format!("{ADMISSION}application_scope = 'cluster'\n"));
    let client = certify(&site);
    let daemon = site.serve().await;
    let send = async |user: &str| {
        let mut review = pod(user, "");
        review["request"]["object"]["metadata"]["labels"]["yunikorn.apache.org/app-id"] = "old".into();
        let url = format!("{}/admission/mutate?timeout=30s", daemon.admission_url.as_ref().unwrap());
        Reply::of(client.post(url).json(&review)).await.json["response"].take()
    };
    let denied =
        eventually("bob is denied", async || Some(send("bob").await).filter(|it| it["allowed"] == false))
            .await;
    assert!(
        denied["status"]["message"]
            .as_str()
            .unwrap()
            .contains("is in root.ml, whose ACLs do not admit user \"bob\"")
    );
    let is_warned =
        |it: &Value| it["allowed"] == true && it["warnings"].to_string().contains("joins it there");
    assert!(is_warned(&send("carol").await), "the application is not hers");
    assert_eq!(send("alice").await["warnings"], Value::Null);
    let used =
        |queue: &str| format!(r#"groupd_group_used{{group="data-eng",queue="{queue}",resource="vcore"}}"#);
    let limit = used("root.data-eng").replace("used", "limit");
    for (series, value) in [(&used("root"), 1.5), (&used("root.data-eng"), 1.5), (&limit, 32.0)] {
        assert_eq!(daemon.metric(series).await, Some(value), "{series}");
    }
    assert!(!daemon.get("/metrics").await.text.contains("bob"));

    stand_in.play(without_scheduler);
    eventually("bob is only warned", async || is_warned(&send("bob").await).then_some(())).await;
    let is_unknown =
        async || (daemon.metric("groupd_yunikorn_usage_healthy").await == Some(0.0)).then_some(());
    eventually("the use is not known", is_unknown).await;
    assert_eq!((daemon.metric(&used("root")).await, daemon.metric(&limit).await), (None, Some(32.0)));
}

#[tokio::test]
async fn a_pod_that_can_never_run_is_warned_and_keeps_the_warning() {
    let hook = Hook::start(&site(&format!("{FILES}{BY_FILE}{ADMISSION}"))).await;
    let sized = |containers: Value| {
        let mut review = pod("alice", "root.data-eng");
        review["request"]["object"]["spec"]["containers"] = containers;
        review
    };
    let cores = |cores: &str| json!({ "resources": { "requests": { "cpu": cores } } });
    assert_eq!(hook.warnings(&sized(json!([cores("16"), cores("16")]))).await, "");
    for odd in [json!(7), json!({ "a": [] }), json!([null, "x", [[]], { "resources": 1 }])] {
        assert_eq!(hook.warnings(&sized(odd)).await, "");
    }
    let response = hook.admit(&sized(json!([cores("16"), cores("16001m")]))).await;
    let words = "it asks for 32001m vcore, and group data-eng may use at most 32 in root.data-eng";
    assert!(response["warnings"].to_string().contains(words), "{response}");
    let pod = patched(&json!({ "response": response })).unwrap().to_string();
    assert!(pod.contains("warning") && pod.contains(words), "{pod}");
}

#[test]
fn predictions_do_not_mislead() {
    let config = |groups: &str| {
        format!(
            "[providers.pod]\ntype = 'annotation'\n[providers.local]\ntype = 'static'\npath = 'groups.csv'\n\
             groups = {groups}\n[chains.default]\nproviders = ['pod', 'local']\n[chains.other]\nproviders = ['local']\n\
             {BY_FILE}{ADMISSION}namespace_chains = [{{ match = 'etl', chain = 'other' }}]\n"
        )
    };
    for (groups, remedy) in [
        ("{ keep = ['yk-.*'], rename = [{ match = 'yk-(.*)', to = '$1' }] }", "group yk-ml (ml to YuniKorn)"),
        (
            "{ rename = [{ match = 'Machine Learning', to = 'ml' }] }",
            "group ml or Machine Learning (ml to YuniKorn)",
        ),
        (
            "{ keep = ['.-.'], rename = [{ match = '(.)-(.)', to = '$1$2' }] }",
            "a group that groupd's rules turn into ml",
        ),
    ] {
        let site = site(&config(groups));
        certify(&site);
        expect(&site, "queues bob --queue root.ml", 0, &[&format!("membership of {remedy} would do")]);
    }
    let site = site(&config("{}"));
    certify(&site);
    expect(
        &site,
        "queues alcie --group dev",
        0,
        &["no directory knows this user", "some namespaces have another"],
    );
    let known = expect(&site, "queues alice --group dev -n web", 0, &[]);
    assert!(!known.contains("no directory") && !known.contains("some namespaces"), "{known}");
    expect(&site, "queues Иван", 1, &["rejected", "no configured queue"]);
    let stamp = r#"yunikorn.apache.org/user.info={"user":"bob","groups":[]}"#;
    let traced = expect(&site, &format!("resolve --explain --annotation {stamp}"), 0, &["`groupd why"]);
    assert!(!traced.contains("root.shared"), "{traced}");

    site.write("next.yaml", example().replace(" ml", " analytics").replace("name: analytics", "name: ml"));
    expect(
        &site,
        "queues bob --queue root.ml --queues next.yaml",
        0,
        &["group analytics is in the submitacl of root.ml"],
    );
    expect(&site, "queues bob --queues missing.yaml", 2, &["cannot read missing.yaml"]);
}
