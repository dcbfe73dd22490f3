//! The bind password: how it is read, and how seldom a wrong one is tried.

use std::{collections::HashSet, time::Duration};

use futures_util::future::join_all;
use groupd_tests::{
    Daemon, Site, eventually,
    proxy::Proxy,
    slapd::{BASE_DN, BIND_DN, PASSWORD, Slapd, site},
};
use ldap3::Mod;

use crate::{database, office};

async fn assert_burst_is_rejected(daemon: &Daemon) {
    for reply in join_all((0..40).map(async |number| daemon.lookup(&format!("user{number}")).await)).await {
        reply.assert_problem(503, "provider_unavailable", "was rejected");
    }
}

#[tokio::test]
#[ignore = "needs slapd; run tests/run"]
async fn a_wrong_password_is_tried_once_and_a_corrected_one_ends_the_back_off() {
    let (first, second) = (Slapd::start(&office()).await, Slapd::start(&office()).await);
    let site =
        site(&first.provider_at("corp", &[first.url(), second.url()]), "bind_password_file = 'password'");
    let daemon = site.write("password", "hunter2").serve().await;
    assert_burst_is_rejected(&daemon).await;
    assert_burst_is_rejected(&daemon).await;
    assert_eq!((first.binds(), second.binds()), (1, 0));

    assert_eq!(site.run(&["doctor"]).code, 1);
    assert_eq!((first.binds(), second.binds()), (2, 0), "the doctor tries once too");

    site.write("password", PASSWORD);
    eventually("the file is read", async || (daemon.lookup("alice").await.status == 200).then_some(())).await;
    assert_eq!(daemon.lookup("alice").await.groups(), ["eng", "staff"]);
    assert!(!daemon.log().contains("hunter2") && !daemon.log().contains(PASSWORD));
}

#[tokio::test]
#[ignore = "needs slapd; run tests/run"]
async fn a_wrong_password_is_tried_once_though_its_rejection_comes_after_the_timeout() {
    let slapd = Slapd::start(&office()).await;
    let proxy = Proxy::start(slapd.port).await;
    proxy.delay(Duration::from_secs(3));
    let site = site(
        &slapd.provider_at("corp", &[proxy.url()]),
        "bind_password_file = 'password'\ntimeout = '500ms'",
    );
    let daemon = site.write("password", "hunter2").serve().await;
    let is_rejected = async || daemon.lookup("alice").await.text.contains("was rejected").then_some(());
    eventually("the rejection is known", is_rejected).await;
    assert_eq!(slapd.binds(), 1);
}

#[tokio::test]
#[ignore = "needs slapd; run tests/run"]
async fn after_a_rejection_the_next_try_goes_to_one_server_however_slow_it_is() {
    let (first, second) = (Slapd::start(&office()).await, Slapd::start(&office()).await);
    let proxy = Proxy::start(first.port).await;
    let provider = first.provider_at("corp", &[proxy.url(), second.url()]);
    let site = site(&provider, "bind_password_file = 'password'\ntimeout = '4s'");
    let daemon = site.write("password", "hunter2").serve().await;
    assert_burst_is_rejected(&daemon).await;
    let binds = || first.binds() + second.binds();
    let before = binds();
    proxy.delay(Duration::from_secs(2));
    site.write("password", "hunter3");
    eventually("the slow server has had the new one", async || (first.binds() == 2).then_some(())).await;
    assert_burst_is_rejected(&daemon).await;
    assert_eq!(binds(), before + 1);
}

#[tokio::test]
#[ignore = "needs slapd; run tests/run"]
async fn a_password_that_was_changed_on_the_server_is_tried_once() {
    let mut slapd = Slapd::start(&office()).await;
    let daemon = slapd.site("").serve().await;
    assert_eq!(daemon.lookup("alice").await.groups(), ["eng", "staff"]);
    slapd.modify(BIND_DN, Mod::Replace("userPassword", HashSet::from(["rotated"]))).await;
    slapd.restart().await;
    assert_burst_is_rejected(&daemon).await;
    assert_eq!(slapd.binds(), 1);
}

#[tokio::test]
#[ignore = "needs slapd; run tests/run"]
async fn a_connection_from_before_a_rejection_is_closed_so_that_it_cannot_end_the_back_off() {
    let slapd = Slapd::start(&office()).await;
    let proxy = Proxy::start(slapd.port).await;
    let daemon = site(&slapd.provider_at("corp", &[proxy.url()]), "idle_timeout = '1h'").serve().await;
    proxy.hold("alice");
    let (early, ()) = tokio::join!(daemon.lookup("alice"), async {
        eventually("a connection is bound and busy", async || (proxy.held() == 1).then_some(())).await;
        slapd.modify(BIND_DN, Mod::Replace("userPassword", HashSet::from(["rotated"]))).await;
        assert_burst_is_rejected(&daemon).await;
        proxy.heal();
    });
    assert_eq!(early.groups(), ["eng", "staff"]);
    eventually("no connection is left", async || (proxy.open() == 0).then_some(())).await;
}

#[tokio::test]
#[ignore = "needs slapd; run tests/run"]
async fn a_line_end_is_not_part_of_the_password_and_spaces_are() {
    let slapd = Slapd::start(&office()).await;
    slapd.modify(BIND_DN, Mod::Replace("userPassword", HashSet::from([" pass word "]))).await;
    let site = slapd.site("bind_password_file = 'password'");
    for (saved, status) in [(" pass word \n", 200), (" pass word \r\n", 200), ("pass word\n", 503)] {
        assert_eq!(
            site.write("password", saved).serve().await.lookup("alice").await.status,
            status,
            "{saved:?}"
        );
    }
}

#[tokio::test]
#[ignore = "needs slapd; run tests/run"]
async fn without_a_bind_dn_the_search_is_anonymous() {
    for (rule, status) in [("access to * by * read", 200), ("", 503)] {
        let slapd = Slapd::start_with(&office(), database(rule)).await;
        let site = Site::new(&format!(
            "[providers.corp]\ntype = 'ldap'\nurls = ['{}']\nbase_dn = '{BASE_DN}'\ntimeout = '60s'\n\
             [chains.default]\nproviders = ['corp']",
            slapd.url()
        ));
        assert_eq!(site.serve().await.lookup("alice").await.status, status, "{rule}");
    }
}
