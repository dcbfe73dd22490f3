//! The webhook's TLS listener.

use std::{fs, os::unix::fs::symlink};

use groupd_tests::{
    Daemon, Reply, Site, eventually,
    pki::{Authority, Pair},
};

use crate::webhook::{alices_pod, call, response, simple_site};

const KEPT: &str = "changed file cannot be used; keeping the last good content";

async fn serves(daemon: &Daemon, authority: &Authority) -> bool {
    let sent = call(daemon, "mutate", authority, None).json(&alices_pod()).send().await;
    sent.is_ok_and(|reply| reply.status() == 200)
}

async fn wait_until_served(daemon: &Daemon, authority: &Authority) {
    eventually("the new certificate is served", async || serves(daemon, authority).await.then_some(())).await;
}

#[tokio::test]
async fn a_bad_or_half_replaced_pair_keeps_the_good_one_until_a_whole_one_arrives() {
    let (old, new) = (Authority::default(), Authority::default());
    let (daemon, pair) = (simple_site(&old, "").serve().await, new.issue_for_loopback());
    for (file, content, problem) in [
        ("tls.crt", &pair.cert[..200], "is damaged or cut short"),
        ("tls.crt", &pair.cert, "is not the key of"),
        ("tls.key", "", "holds no private key"),
    ] {
        daemon.site.write(file, content);
        eventually(&format!("groupd reports that a file {problem}"), async || {
            daemon.events(KEPT).into_iter().find(|event| event["problem"].as_str().unwrap().contains(problem))
        })
        .await;
        assert!(serves(&daemon, &old).await && !serves(&daemon, &new).await, "{problem}");
    }
    daemon.site.write("tls.key", &pair.key);
    wait_until_served(&daemon, &new).await;
    assert!(!serves(&daemon, &old).await);
}

/// Publishes `pair` as the kubelet does: in a new folder, to which the link `..data` is then swapped.
fn mount(site: &Site, folder: &str, pair: Pair) {
    site.write(&format!("{folder}/tls.crt"), pair.cert).write(&format!("{folder}/tls.key"), pair.key);
    symlink(folder, site.path("..data_tmp")).unwrap();
    fs::rename(site.path("..data_tmp"), site.path("..data")).unwrap();
}

#[tokio::test]
async fn a_mounted_secret_is_followed_through_its_symlink_swap() {
    let (old, new) = (Authority::default(), Authority::default());
    let site = simple_site(&old, "");
    mount(&site, "..first", old.issue_for_loopback());
    for name in ["tls.crt", "tls.key"] {
        fs::remove_file(site.path(name)).unwrap();
        symlink(format!("..data/{name}"), site.path(name)).unwrap();
    }
    let daemon = site.serve().await;
    assert!(serves(&daemon, &old).await);
    mount(&site, "..second", new.issue_for_loopback());
    wait_until_served(&daemon, &new).await;
}

#[tokio::test]
async fn with_a_client_ca_only_its_certificates_get_an_answer() {
    let (authority, clients) = (Authority::default(), Authority::default());
    let site = simple_site(&authority, ", client_ca_file = 'clients.pem'");
    let daemon = site.write("clients.pem", clients.pem()).serve().await;
    let (own, foreign) = (clients.issue(&["kube-apiserver"]), authority.issue(&["kube-apiserver"]));
    for endpoint in ["mutate", "validate"] {
        let call = |pair| call(&daemon, endpoint, &authority, pair);
        assert_eq!(response(call(Some(&own)), &alices_pod()).await["allowed"], true);
        let without = Reply::of(call(None).json(&alices_pod())).await;
        assert!(without.status == 401 && without.text.contains("certificate"), "{without:?}");
        assert!(call(Some(&foreign)).json(&alices_pod()).send().await.is_err());
    }
    assert_eq!(daemon.events("admission decision").len(), 2);
}

#[tokio::test]
async fn neither_listener_serves_the_others_routes() {
    let authority = Authority::default();
    let daemon = simple_site(&authority, "").serve().await;
    assert_eq!(daemon.post("/admission/mutate", &alices_pod()).await.status, 404);
    let lookup = call(&daemon, "../v1/resolve", &authority, None).json(&serde_json::json!({"user": "alice"}));
    assert_eq!(Reply::of(lookup).await.status, 404);
    let (client, lookup) = call(&daemon, "../v1/users/alice/groups", &authority, None).build_split();
    assert_eq!(Reply::of(client.get(lookup.unwrap().url().clone())).await.status, 404);
}
