//! The chart on a real API server.

use std::{process::Command, sync::Arc};

use groupd_core::yunikorn::{USER_INFO_ANNOTATION, USERNAME_LABEL};
use groupd_tests::{
    Ran, Reply, Steps, eventually,
    kube::{
        ADMIN, Cluster,
        chart::{NAMESPACE, Options, REGISTRATIONS, Release, Replica, decode, each, render},
        scenarios::{self, objects},
        yunikorn::in_own_network,
    },
    manual::blocks,
    pki::Authority,
    slapd::{self, Slapd},
    tool,
};
use regex::Regex;
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    everything,
    probes::{DOWN, until_new_pod, until_stamped, until_untouched},
    strangers,
};

/// The files that the daemon makes.
const MADE: [&str; 6] =
    ["tls/ca.crt", "tls/tls.key", "tokens/token", "tokens/admin-token", "key/key", "key/path"];

#[test]
#[ignore = "needs root, Helm, Kubernetes and slapd; run tests/run"]
fn every_admission_scenario_holds_through_the_charts_webhooks() {
    in_own_network(async || {
        let steps = Steps::default();
        let (release, slapd) = (Release::prepare().await, Slapd::start(&scenarios::directory()).await);
        let mut config: Value = toml::from_str(&scenarios::config(&slapd)).unwrap();
        config["providers"]["corp"]["bind_password_file"] = "secrets/ldap/password".into();
        release.create_secret("ldap", json!({"password": slapd::PASSWORD})).await;
        release
            .apply(&json!({"config": config, "secrets": ["ldap"], "webhook": {"timeoutSeconds": 30}}))
            .await;
        steps.run(scenarios::run(&release.cluster, &slapd, "chart")).await;
        steps.run(the_alerts_and_the_dashboard_ask_for_real_metrics(&release.replica())).await;
    });
}

/// Each metric of each query must be one that the replica has, with the labels that the query selects or groups by.
async fn the_alerts_and_the_dashboard_ask_for_real_metrics(replica: &Replica) {
    let objects = render("groupd", &everything());
    let named =
        |name: &str| objects.iter().filter(|object| object["metadata"]["name"] == name).collect::<Vec<_>>();
    let rules = named("groupd").into_iter().find(|object| object["kind"] == "PrometheusRule").unwrap();
    let dashboard = named("groupd-grafana")[0]["data"]["groupd.json"].as_str().unwrap();
    let dashboard: Value = serde_json::from_str(dashboard).unwrap();
    let targets = each(&dashboard["panels"]).flat_map(|panel| each(&panel["targets"]));
    let queries: Vec<&str> = each(&rules["spec"]["groups"][0]["rules"])
        .chain(targets)
        .map(|it| it["expr"].as_str().unwrap())
        .collect();
    assert!(queries.len() >= 20, "{queries:?}");

    // The teams' gauges need a scheduler, and an idle one will do.
    let queues =
        std::fs::read_to_string(groupd_tests::repository().join("config/examples/queues.yaml")).unwrap();
    let idle = axum::Router::new()
        .route("/ws/v1/config", axum::routing::get(async || queues))
        .fallback(async || "[]");
    let listener = tokio::net::TcpListener::bind("127.0.0.1:9080").await.unwrap();
    tokio::spawn(async { axum::serve(listener, idle).await.unwrap() });
    let has_teams = async || {
        Some(replica.daemon.get("/metrics").await.text).filter(|it| it.contains("groupd_group_used"))
    };
    let metrics = eventually("the replica has read the scheduler", has_teams).await;
    let [metric, labels] =
        [r"groupd_\w+", r#"by \(([^)]*)\)|(\w+)=~?""#].map(|text| Regex::new(text).unwrap());
    for query in &queries {
        let used = labels
            .captures_iter(query)
            .flat_map(|found| found.get(1).or(found.get(2)).unwrap().as_str().split(", "));
        let used: Vec<&str> = used.filter(|label| !["job", "instance"].contains(label)).collect();
        for name in metric.find_iter(query).map(|found| found.as_str()) {
            let series = metrics.lines().find(|line| line.split([' ', '{']).next() == Some(name));
            let series = series.unwrap_or_else(|| panic!("there is no {name}"));
            assert!(
                used.iter().all(|label| series.contains(&format!("{label}=\""))),
                "{query} beside {series}"
            );
        }
    }
    let rule = |query: &&str| json!({"record": "checked", "expr": query.replace("$__rate_interval", "5m")});
    let file = json!({"groups": [{"name": "all", "rules": queries.iter().map(rule).collect::<Value>()}]});
    let site = &replica.daemon.site;
    site.write("rules.json", file.to_string());
    Ran::of(Command::new(tool("promtool")).args(["check", "rules"]).arg(site.path("rules.json"))).ok();
}

#[test]
#[ignore = "needs root, Helm and Kubernetes; run tests/run"]
fn one_provider_is_a_whole_installation_that_outlasts_upgrades_and_an_outage() {
    in_own_network(async || {
        let steps = Steps::default();
        let release = Release::prepare().await;
        let mut values = json!({
            "config": {"providers": {"local": {"type": "static", "path": "groups.csv"}}},
            "files": {"groups.csv": "user,group\nalice,secret-project\n"},
        });
        assert!(release.apply(&values).await.contains("ENFORCING"));
        until_stamped(&release.cluster, &["secret-project"]).await;
        let files = |replica: &Arc<Replica>| MADE.map(|file| replica.file(file));
        let [first, second] = &release.node.replicas()[..] else { panic!("there are not two replicas") };
        assert!(files(first) == files(second), "two replicas that start together agree");
        assert_eq!(first.file("tls/ca.crt").matches("BEGIN").count(), 1);
        steps.run(the_generated_tokens_guard_the_api(first)).await;
        let status =
            first.daemon.request(Method::GET, "/v1/status").bearer_auth(first.file("tokens/admin-token"));
        assert!(
            Reply::of(status).await.json["memory"]["bound_bytes"].as_u64().unwrap() <= 1 << 30,
            "the chart's limit"
        );
        assert!(
            Ran::of(&mut first.command(&["cache", "invalidate", "alice"]))
                .ok()
                .contains("1 peer forgot the same")
        );
        steps.run(strangers::a_reinvoked_webhook_cannot_replace_an_identity(&release)).await;

        values["config"]["cache"]["ttl"] = "1m".into();
        release.apply(&values).await;
        assert!(!Arc::ptr_eq(&release.replica(), first) && files(&release.replica()) == files(first));
        assert_eq!(release.replica().daemon.events("cache filled from a peer").len(), 1);
        steps.run(a_deleted_certificate_is_replaced(&release)).await;
        let errors = an_outage_stops_only_what_needs_an_identity(&release).await;

        let mut auditing = values.clone();
        auditing["config"]["admission"]["audit_only"] = true.into();
        release.helm("upgrade groupd", Some(&auditing)).ok();
        until_untouched(&release.cluster, "default").await;
        release.node.set(Options::default());
        release.apply(&values).await;
        steps
            .run(strangers::learn_nothing_on_any_path_that_an_error_shows(&release.replica(), &errors))
            .await;
        steps.run(the_optional_objects_are_valid(&release.cluster)).await;

        release.node.take_down().await;
        release.helm("uninstall groupd", None).ok();
        until_untouched(&release.cluster, "default").await;
    });
}

async fn the_generated_tokens_guard_the_api(replica: &Replica) {
    let (token, admin) = (replica.file("tokens/token"), replica.file("tokens/admin-token"));
    for (token, path, status) in [
        ("wrong", "/v1/users/alice/groups", 401),
        (&token, "/v1/users/alice/groups", 200),
        (&token, "/v1/status", 403),
        (&admin, "/v1/status", 200),
    ] {
        let reply = Reply::of(replica.daemon.request(Method::GET, path).bearer_auth(token)).await;
        assert_eq!(reply.status, status, "{path}: {}", reply.text);
    }
    let root = reqwest::Certificate::from_pem(replica.file("tls/ca.crt").as_bytes()).unwrap();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([root]).build().unwrap();
    let url = format!("{}/v1/users/alice/groups", replica.daemon.url.replace("http:", "https:"));
    assert_eq!(Reply::of(client.get(url).bearer_auth(&token)).await.groups(), ["secret-project"]);
    let viewer = replica.file("tokens/viewer-token");
    for (method, path, status) in [(Method::GET, "/v1/status", 200), (Method::DELETE, "/v1/cache", 403)] {
        let reply = Reply::of(replica.daemon.request(method, path).bearer_auth(&viewer)).await;
        assert_eq!(reply.status, status, "{path}: {}", reply.text);
    }
}

async fn a_deleted_certificate_is_replaced(release: &Release) {
    let old = release.replica().file("tls/ca.crt");
    release.cluster.kubectl(ADMIN).in_namespace(NAMESPACE).run("delete secret groupd-tls").await.ok();
    eventually("the new authority is trusted beside the old", async || {
        let bundle =
            decode(&release.cluster.get(REGISTRATIONS[0]).await["webhooks"][0]["clientConfig"]["caBundle"]);
        (bundle != old && bundle.ends_with(&old) && bundle == release.replica().file("tls/ca.crt"))
            .then_some(())
    })
    .await;
    until_stamped(&release.cluster, &["secret-project"]).await;
}

/// Returns the errors that users get meanwhile.
async fn an_outage_stops_only_what_needs_an_identity(release: &Release) -> String {
    let (alice, mut errors) = (release.cluster.kubectl("alice"), String::new());
    let running =
        [objects::pod("p"), objects::workload("Deployment", "d"), objects::workload("CronJob", "c")];
    for object in running {
        alice.send("create", &object).await.ok();
    }

    release.node.take_down().await;
    let cluster = &release.cluster;
    until_new_pod(cluster, "default", "is refused", |reply| reply.text.contains(DOWN)).await;
    let binding =
        json!({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": "p"}, "target": {"name": "node"}});
    let mut labelled = binding.clone();
    labelled["metadata"]["labels"] = json!({USERNAME_LABEL: "bob"});
    let bind = "create --raw /api/v1/namespaces/default/pods/p/binding";
    eventually("a Binding with the old label is refused", async || {
        alice.send(bind, &labelled).await.stderr.contains(DOWN).then_some(())
    })
    .await;
    for line in [
        "run new --image app:1",
        "create deployment new --image app:1",
        "set image deployment d main=app:2",
        "set image cronjob c main=app:2",
        &format!("annotate pod p --overwrite {USER_INFO_ANNOTATION}=other"),
        &format!("annotate pod p {USER_INFO_ANNOTATION}-"),
        "annotate pod p --overwrite groupd.internal/login-groups=[]",
        "annotate pod p groupd.internal/login-groups-",
    ] {
        let ran = alice.run(line).await;
        assert!(ran.code != 0 && ran.stderr.contains(DOWN), "{line}: {ran:?}");
        errors += &ran.stderr;
    }

    alice.send(bind, &binding).await.ok();
    for line in [
        "label pod p tier=web",
        &format!("label pod p {USERNAME_LABEL}=ignored-beside-the-annotation"),
        "set image pod p main=app:2",
        r#"patch pod p --subresource status -p {"status":{"phase":"Running"}}"#,
        "delete pod p --force",
        "label deployment d tier=web",
        "scale deployment d --replicas 0",
        r#"patch cronjob c -p {"spec":{"suspend":true}}"#,
        "delete deployment d",
    ] {
        alice.run(line).await.ok();
    }
    until_untouched(cluster, "kube-system").await;
    errors
}

/// The kinds of cert-manager and the Prometheus operator are left out, since their CRDs are not here.
async fn the_optional_objects_are_valid(cluster: &Cluster) {
    let mut items = render("other", &everything());
    items.retain(|object| {
        !["Issuer", "Certificate", "ServiceMonitor", "PrometheusRule"]
            .iter()
            .any(|kind| object["kind"] == *kind)
    });
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    let kubectl = cluster.kubectl(ADMIN).in_namespace(NAMESPACE);
    let created = kubectl.send("create --dry-run=server --validate=strict", &list).await.ok();
    assert!(created.contains("networkpolicy"), "{created}");
}

#[test]
#[ignore = "needs root, Helm, Kubernetes and slapd; run tests/run"]
fn the_guides_values_audit_and_then_enforce_with_existing_secrets_on_aks() {
    in_own_network(async || {
        let (release, authority) = (Release::prepare().await, Authority::default());
        let slapd =
            Slapd::start_with(&scenarios::directory(), slapd::Options::default().with_tls(&authority)).await;
        let mut values: Value =
            serde_saphyr::from_str(&blocks("yunikorn.md", "Install groupd", "yaml")[0]).unwrap();
        values["config"]["admission"]["audit_only"] = true.into();
        values["config"]["yunikorn"] = Value::Null;
        values["config"]["providers"]["corp"]["urls"] = json!([slapd.tls_url()]);
        let aks: Value = serde_saphyr::from_str(&blocks("yunikorn.md", "Platforms", "yaml")[0]).unwrap();
        values["webhook"] = aks["webhook"].clone();
        values["webhook"]["exemptNamespacePrefixes"] = json!(["platform-"]);
        release.create_secret("ldap", json!({"password": slapd::PASSWORD, "ca.pem": authority.pem()})).await;

        let pair = authority.issue(&["groupd.groupd.svc"]);
        release
            .create_secret(
                "own-tls",
                json!({"tls.crt": pair.cert, "tls.key": pair.key, "ca.crt": authority.pem()}),
            )
            .await;
        release
            .create_secret("own-tokens", json!({"token": "l".repeat(32), "admin-token": "a".repeat(32)}))
            .await;
        values["tls"] = json!({"existingSecret": "own-tls"});
        values["tokens"] = json!({"existingSecret": "own-tokens"});

        assert!(release.apply(&values).await.contains("AUDITING"));
        assert_eq!(release.replica().file("tokens/token"), "l".repeat(32));
        until_new_pod(&release.cluster, "default", "is only warned of", |reply| {
            let warning = reply.headers.get("warning").map_or("", |header| header.to_str().unwrap());
            warning.contains("data-eng") && reply.status == 201 && objects::stamp(&reply.json).is_none()
        })
        .await;
        let doctor = Ran::of(&mut release.replica().command(&["doctor"]));
        assert!(
            doctor.stderr.contains("audit_only") && doctor.stdout.contains(" 1 warning, 0 failed"),
            "{doctor:?}"
        );

        values["config"]["admission"]["audit_only"] = false.into();
        enforce_as_aks(&release.cluster).await;
        release.apply(&values).await;
        until_stamped(&release.cluster, &["data-eng", "ml"]).await;
        let mut doctor = release.replica().command(&["doctor", "--webhook"]);
        let tried = Ran::of(doctor.env("KUBECONFIG", release.cluster.kubeconfig("bob"))).ok();
        assert!(tried.contains(r#"gets {"user":"bob","groups":["system:authenticated","ops"]}"#), "{tried}");
        for (name, is_exempt) in [("platform-dns", true), ("calico-system", true), ("openshift-mine", false)]
        {
            let namespace = json!({"metadata": {"name": name, "labels": {"control-plane": "true"}}});
            release.cluster.create("/api/v1/namespaces", &namespace).await;
            let is_so =
                |reply: &Reply| reply.status == 201 && objects::stamp(&reply.json).is_none() == is_exempt;
            until_new_pod(&release.cluster, name, "is exempt only by its name", is_so).await;
        }

        enforce_as_aks(&release.cluster).await;
        release.helm("rollback groupd 1", None).ok();
        release.settled().await;
        until_untouched(&release.cluster, "default").await;
    });
}

/// AKS adds a term to every namespaceSelector of a configuration that has not opted out.
async fn enforce_as_aks(cluster: &Cluster) {
    for path in REGISTRATIONS {
        let configuration = cluster.get(path).await;
        if configuration["metadata"]["annotations"]["admissions.enforcer/disabled"] != "true" {
            let term = json!({"key": "control-plane", "operator": "DoesNotExist"});
            let add = |index| json!({"op": "add", "path": format!("/webhooks/{index}/namespaceSelector/matchExpressions/-"), "value": term});
            let patch: Value = (0..each(&configuration["webhooks"]).count()).map(add).collect();
            let request =
                cluster.request(ADMIN, Method::PATCH, &format!("{path}?fieldManager=admissionsenforcer"));
            assert_eq!(
                Reply::of(request.header("content-type", "application/json-patch+json").json(&patch))
                    .await
                    .status,
                200
            );
        }
    }
}
