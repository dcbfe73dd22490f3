//! `cache.peers`: a replica that starts takes the answers of those that run.

use groupd_tests::{
    Daemon, Reply, Site, eventually, free_port,
    webhook::{ADMISSION, certify},
};
use reqwest::Method;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use crate::rig::{PATIENT, PEOPLE, Rig, admit, ask_everyone, assert_answer, assert_unavailable, calls, stop};

const TOKEN: &str = "the-replicas-admin-token";
const WARNING: &str = "a peer did not give all its answers";

/// A replica's files. `cache` holds more keys of that table.
fn site(rig: &Rig, peers: &str, cache: &str) -> Site {
    let tables =
        format!("{ADMISSION}[server]\nadmin_token_file = \"admin\"\n[cache]\npeers = \"{peers}\"\n{cache}");
    let site = Site::new(&rig.config(PATIENT, &tables));
    site.write("admin", TOKEN);
    site
}

fn with_token(client: reqwest::ClientBuilder) -> reqwest::Client {
    let token = [(reqwest::header::AUTHORIZATION, format!("Bearer {TOKEN}").parse().unwrap())];
    client.no_proxy().default_headers(token.into_iter().collect()).build().unwrap()
}

async fn start(site: &Site) -> Daemon {
    certify(site);
    let mut daemon = site.serve().await;
    daemon.client = with_token(reqwest::Client::builder().tls_danger_accept_invalid_certs(true));
    daemon
}

fn nobody() -> String {
    format!("http://127.0.0.1:{}", free_port())
}

/// A replica that knows everyone, and what it hands on.
async fn first_replica(rig: &Rig) -> (Daemon, String) {
    let first = start(&site(rig, &nobody(), "")).await;
    ask_everyone(&first).await;
    let answers = first.get("/v1/cache/answers").await.text;
    (first, answers)
}

/// A peer that the test answers for.
async fn puppet() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

async fn asked(peer: &TcpListener) -> TcpStream {
    let (mut stream, _) = peer.accept().await.unwrap();
    assert_ne!(stream.read(&mut [0; 4096]).await.unwrap(), 0);
    stream
}

fn ok(body: &str) -> String {
    format!("HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{body}")
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs slapd; run tests/run"]
async fn every_replica_is_replaced_while_the_directory_is_down_and_cached_users_still_get_pods() {
    let mut rig = Rig::start().await;
    let (first, _) = first_replica(&rig).await;
    assert_eq!(first.events(WARNING).len(), 1, "its peer was absent");
    let second = start(&site(&rig, &first.url, "")).await;
    assert_eq!(second.events("cache filled from a peer")[0]["restored"], PEOPLE.users);
    assert_eq!(calls(&second).await, 0);
    rig.slapd.kill();

    let mut replicas = vec![first, second];
    for _ in 0..2 {
        stop(replicas.remove(0)).await;
        // The answers keep their ages, so with this `ttl` they come as stale.
        replicas.push(start(&site(&rig, &replicas[0].url, "ttl = \"1ms\"\n")).await);
    }
    for replica in &replicas {
        for index in 0..PEOPLE.users {
            assert_eq!(admit(replica, &PEOPLE.user(index)).await, json!(PEOPLE.groups_of(index)));
        }
        assert_answer(replica, 0, true).await;
    }
    let too_old = start(&site(&rig, &replicas[0].url, "ttl = \"1ms\"\nmax_stale = \"2ms\"\n")).await;
    assert_unavailable(&too_old, 0).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs slapd; run tests/run"]
async fn only_an_administrator_gets_the_answers_and_only_for_the_same_question() {
    let rig = Rig::start().await;
    let (first, _) = first_replica(&rig).await;
    let stranger = reqwest::Client::builder().no_proxy().build().unwrap();
    assert_eq!(Reply::of(stranger.get(format!("{}/v1/cache/answers", first.url))).await.status, 403);

    let other_token = site(&rig, &first.url, "");
    other_token.write("admin", "another");
    let refused = start(&other_token).await;
    assert!(refused.events(WARNING)[0]["error"].as_str().unwrap().contains("give all replicas the same"));

    let changed = site(&rig, &first.url, "");
    let config = std::fs::read_to_string(changed.path("groupd.toml")).unwrap();
    changed.write("groupd.toml", config.replace(PATIENT, "nested = false\n"));
    let taken = &start(&changed).await.events("cache filled from a peer")[0];
    assert_eq!([&taken["restored"], &taken["dropped"]], [0, PEOPLE.users]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs slapd; run tests/run"]
async fn a_peer_that_is_silent_foreign_or_cut_short_delays_the_start_and_gives_no_wrong_answer() {
    let mut rig = Rig::start().await;
    let (_first, answers) = first_replica(&rig).await;
    rig.slapd.kill();
    // Cut inside the list of the eleventh user's groups.
    let eleventh = answers.match_indices("{\"answer\"").nth(10).unwrap().0;
    let half = &answers[..eleventh + answers[eleventh..].find("\",\"").unwrap() + 1];
    let cases = [
        (ok(half), true, 10, "cut short"),
        (ok(half), false, 10, "did not finish within 5s"),
        (String::new(), false, 0, "did not finish within 5s"),
        (ok(&answers.replacen(":1}", ":2}", 1)), true, 0, "format version 2"),
        (ok("<html>\n"), true, 0, "does not start like a snapshot"),
        ("HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n".to_owned(), true, 0, "it answered 404"),
    ];
    let check = async |(reply, hangs_up, restored, words): (String, bool, usize, &str)| {
        let (peer, url) = puppet().await;
        let answer = async {
            let mut stream = asked(&peer).await;
            stream.write_all(reply.as_bytes()).await.unwrap();
            (!hangs_up).then_some(stream)
        };
        let site = site(&rig, &url, "");
        let (daemon, _open) = tokio::join!(start(&site), answer);
        let warning = &daemon.events(WARNING)[0];
        assert!(warning["error"].as_str().unwrap().contains(words), "{warning}");
        let mut answered = 0;
        for index in 0..PEOPLE.users {
            let reply = daemon.lookup(&PEOPLE.user(index)).await;
            if reply.status != 503 {
                assert_eq!(reply.groups(), PEOPLE.groups_of(index));
                answered += 1;
            }
        }
        assert_eq!(answered, restored, "{words}");
    };
    futures_util::future::join_all(cases.map(check)).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs slapd; run tests/run"]
async fn an_invalidation_reaches_a_replica_that_is_not_ready_and_outlasts_what_its_peer_sends() {
    let mut rig = Rig::start().await;
    let (_first, answers) = first_replica(&rig).await;
    rig.slapd.kill();
    let ((peer, url), address) = (puppet().await, format!("127.0.0.1:{}", free_port()));
    let (site, client) = (site(&rig, &url, ""), with_token(reqwest::Client::builder()));
    certify(&site);
    let call = |method, path: &str| client.request(method, format!("http://{address}{path}"));
    let meanwhile = async {
        let mut stream = asked(&peer).await;
        Reply::of(call(Method::GET, "/readyz")).await.assert_problem(503, "starting", "another replica");
        assert_eq!(Reply::of(call(Method::GET, "/v1/cache/answers")).await.status, 409);
        // The caller hangs up, so the request is known to have come first.
        let invalidation = call(Method::DELETE, &format!("/v1/cache/users/{}", PEOPLE.user(0)));
        let early = invalidation.timeout(std::time::Duration::from_secs(1)).send().await;
        assert!(early.unwrap_err().is_timeout(), "it must wait for the peer's answers");
        stream.write_all(ok(&answers).as_bytes()).await.unwrap();
    };
    let listen = [("GROUPD__SERVER__LISTEN", address.as_str())];
    let (daemon, ()) = tokio::join!(site.serve_with(&listen), meanwhile);
    let removed = eventually("it is carried out", async || daemon.events("cache invalidated").pop()).await;
    assert_eq!(removed["removed"], 1);
    assert_answer(&daemon, 1, false).await;
    assert_unavailable(&daemon, 0).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs slapd; run tests/run"]
async fn of_a_snapshots_answer_and_a_peers_the_newer_counts() {
    let (rig, user) = (Rig::start().await, PEOPLE.user(0));
    let (older, _) = first_replica(&rig).await;
    let lost = PEOPLE.groups_of(0).remove(0);
    rig.slapd.remove_member(&lost, &user).await;
    let site = site(&rig, &older.url, "snapshot_file = \"snapshot\"\n");
    let newer = start(&site).await;
    newer.delete("/v1/cache").await;
    assert!(!newer.lookup(&user).await.groups().contains(&&*lost));
    stop(newer).await;

    let restarted = start(&site).await;
    assert!(!restarted.lookup(&user).await.groups().contains(&&*lost));
    assert_eq!(calls(&restarted).await, 0);
}
