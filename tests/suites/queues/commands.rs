//! `queues`, `resolve --explain`, `test` and `check`, and the route.

use groupd_tests::{
    Reply,
    webhook::{ADMISSION, certify},
};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{BY_FILE, FILES, example, expect, site};

#[tokio::test]
async fn the_command_prints_the_same_in_process_and_through_a_daemon() {
    let site = site(
        &(FILES.replace("[\"local\"]", "['local', 'pod']")
            + "[providers.pod]\ntype = 'annotation'\n"
            + BY_FILE),
    );
    let daemon = site.serve().await;
    for (line, code, words) in [
        ("queues alice", 0, "group data-eng in root.data-eng: memory 128Gi, vcore 32"),
        ("queues bob --queue root.ml", 0, "membership of group ml would do"),
        ("queues bob --queue root.ml --group a&b=c --group ml", 0, "queue    root.ml  group ml is in"),
        ("queues bob", 0, "note: no login groups were given"),
        ("queues bob --queue a!", 1, "rejected: \"a!\" cannot be a queue"),
        ("queues x/../alice", 0, "no provider knows this user"),
        ("queues alice --json", 0, r#""lands_in":"root.data-eng""#),
        ("queues alice --chain none", 2, "--chain: there is no chain"),
    ] {
        let local = expect(&site, line, code, &[words]);
        assert_eq!(expect(&site, &format!("{line} --server {}", daemon.url), code, &[]), local);
    }
    for server in [String::new(), format!(" --server {}", daemon.url)] {
        let page = expect(&site, &format!("resolve alice --explain{server}"), 0, &[]);
        assert!(page.ends_with("queue  root.data-eng, charged to group data-eng\n"), "{page}");
        expect(&site, &format!("resolve alice --explain --label queue=ml{server}"), 0, &["queue  root.ml,"]);
    }
}

#[tokio::test]
async fn the_route_is_for_administrators_and_says_what_is_wrong_with_a_request() {
    let site =
        site(&format!("[server]\ntoken_file = 'reader'\nadmin_token_file = 'admin'\n{FILES}{BY_FILE}"));
    let [reader, admin] = ["reader", "admin"].map(|name| format!("{name}-0123456789abcdef0123456789abcdef"));
    let daemon = site.write("reader", &reader).write("admin", &admin).serve().await;
    let get = async |query: &str, token: &str| {
        Reply::of(daemon.request(Method::GET, &format!("/v1/users/bob/queues{query}")).bearer_auth(token))
            .await
    };
    let reply = get("?namespace=&queue=&chain=", &admin).await;
    assert_eq!(
        [&reply.json["lands_in"], &reply.json["charged_group"]],
        [&json!("root.shared"), &Value::Null]
    );
    assert!(get("?group=ml", &admin).await.text.contains("the login groups are ignored"));
    get("", &reader).await.assert_problem(403, "forbidden", "administrators");
    get("", "wrong").await.assert_problem(401, "unauthenticated", "");
    get("?queues=a", &admin).await.assert_problem(400, "bad_request", "no such option");
    get("?queue=a&queue=b", &admin).await.assert_problem(400, "bad_request", "given twice");
    get("?group=", &admin).await.assert_problem(400, "bad_request", "group: ");
}

#[tokio::test]
async fn without_the_table_the_command_and_the_route_say_how_to_add_it() {
    let site = site(FILES);
    expect(&site, "queues alice", 2, &["has no [yunikorn]"]);
    site.serve().await.get("/v1/users/alice/queues").await.assert_problem(
        404,
        "queues_not_configured",
        "`url`",
    );
}

#[tokio::test]
async fn a_namespace_gets_the_chain_that_the_webhook_would_use() {
    let guests = "[providers.pod]\ntype = 'annotation'\n[chains.guests]\nproviders = ['pod']\n";
    let test = "[[tests]]\nuser = 'alice'\nnamespace = 'guest-1'\nlands_in = 'root.shared'\n";
    let site = site(&format!(
        "{FILES}{guests}{BY_FILE}{test}{ADMISSION}namespace_chains = [{{ match = 'guest-.+', chain = 'guests' }}]"
    ));
    certify(&site);
    let daemon = site.serve().await;
    for server in [String::new(), format!(" --server {}", daemon.url)] {
        expect(&site, &format!("queues alice -n guest-1{server}"), 0, &["queue    root.shared"]);
        expect(&site, &format!("queues alice -n etl{server}"), 0, &["queue    root.data-eng"]);
    }
    expect(&site, "test", 0, &["1 passed"]);
}

#[test]
fn a_test_fails_on_another_queue_or_group_and_shows_why() {
    for (keys, fault) in [
        ("lands_in = 'root.Data-Eng'\ncharged_group = 'data-eng'\nincludes = ['ml']", None),
        ("queue = 'ml'\ncharged_group = ''", None),
        ("queue = 'a b'\nlands_in = ''", None),
        ("lands_in = 'root.ml'", Some("lands_in is \"root.data-eng\", not \"root.ml\"")),
        ("lands_in = ''", Some("lands_in is \"root.data-eng\", not \"\"")),
        ("charged_group = 'ml'", Some("charged_group is \"data-eng\", not \"ml\"")),
    ] {
        let site = site(&format!("{FILES}{BY_FILE}[[tests]]\nuser = 'alice'\n{keys}"));
        match fault {
            None => expect(&site, "test", 0, &["1 passed"]),
            Some(fault) => expect(&site, "test", 1, &[fault, "2 fixed root.data-eng  placed"]),
        };
    }
    let site = site(&format!("{FILES}{BY_FILE}[[tests]]\nuser = 'alice'\nlands_in = ''"));
    site.write("queues.yaml", example().replace("name: provided", "name: primarygroup"));
    expect(&site, "test", 1, &["cannot predict"]);
    expect(&site, "check", 0, &["warning", "\"primarygroup\""]);
}

#[test]
fn check_names_the_key_and_the_line_of_each_fault() {
    for (keys, words) in [
        ("[yunikorn]", "yunikorn: set either `url`"),
        ("[yunikorn]\nurl = 'http://127.0.0.1:1'\nqueues_file = 'queues.yaml'", "set either"),
        ("[yunikorn]\nurl = 'yunikorn:9080'", "yunikorn.url: it is not an http"),
        ("[yunikorn]\nurl = 'http://127.0.0.1:1/ws/v1/config'", "leave out /ws/v1"),
        ("[yunikorn]\nurl = 'http://a:hunter2@127.0.0.1:1'", "holds credentials"),
        ("[yunikorn]\nurl = 'http://127.0.0.1:1'\ninterval = '0s'", "yunikorn.interval"),
        ("[yunikorn]\nqueue_file = 'queues.yaml'", "queues_file"),
        ("[yunikorn]\nqueues_file = 'none.yaml'", "cannot read"),
        ("[yunikorn]\nqueues_file = '.'", "it cannot be read"),
        (
            "[yunikorn]\nqueues_file = 'broken.yaml'",
            "broken.yaml: line 22: the submitacl has more than one space",
        ),
        ("[[tests]]\nuser = 'a'\nlands_in = 'root.a'", "needs [yunikorn]"),
        (&format!("{BY_FILE}[[tests]]\nuser = 'a'\nqueue = 'a'\nincludes = ['a']"), "add `lands_in`"),
    ] {
        let site = site(&format!("{FILES}{keys}"));
        site.write("broken.yaml", example().replace("\" ml\"", "\" ml, ops\""));
        assert!(!expect(&site, "check", 2, &[words]).contains("hunter2"));
    }
    expect(&site(&format!("{FILES}[yunikorn]\nurl = 'http://127.0.0.1:1'")), "check --strict", 0, &["valid"]);
}
