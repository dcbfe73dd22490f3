//! Everything that needs Keycloak, as an issuer and as a directory, in one test because it is slow to start.

use aws_lc_rs::{
    encoding::{AsDer, Pkcs8V1Der, PublicKeyX509Der},
    rsa::{KeyPair, KeySize},
    signature::KeyPair as _,
};
use base64::{Engine, engine::general_purpose::STANDARD};
use groupd_tests::{Steps, keycloak::Keycloak};
use serde_json::{Value, json};

use crate::{
    contract::{ILLEGAL_GROUP, PEOPLE, Subject},
    federation, lockouts, memberships,
    mock::{Mock, reply},
    relay::Relay,
    vendors::{SECRET, id, site},
};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Keycloak; run tests/run"]
async fn keycloak_keeps_the_contract_by_token_and_by_username() {
    let steps = Steps::default();
    let (keycloak, key) = (Keycloak::start().await, KeyPair::generate(KeySize::Rsa2048).unwrap());
    let application = Mock::start(|_| reply(200, json!({}))).await;
    keycloak.create_realm(&realm(&key, &application.url)).await;
    keycloak.join("main", &id(0), &id(9)).await;

    let relay = Relay::to(keycloak.port).await;
    let keys = directory(&relay.url("http"), "groupd") + "group_names = 'name'";
    // Every JWT starts so, and groupd's own access tokens are not known here.
    let (secrets, blinded) = (vec!["eyJhbGci".into()], vec![directory(&keycloak.url(), "may-only-query")]);
    let subject = Subject { secrets, troubled: &["odd"], blinded, ..Subject::behind(relay, keys) };
    steps.run_as("the contract by username", subject.keeps_the_contract()).await;

    let relay = Relay::to(keycloak.port).await;
    let url = format!("{}/realms/main", relay.url("http"));
    let mut subject = Subject::behind(relay, issuer(&url) + "userinfo = true");
    subject.troubled = &["odd"];
    subject.blinded = vec![issuer(&url) + "groups_claims = ['Groups']"];
    for user in PEOPLE.iter().map(|person| person.name).chain(["odd"]) {
        subject.tokens.insert(user, log_in(&keycloak, &url, user, "access_token").await);
    }
    steps.run_as("the contract by token", subject.keeps_the_contract()).await;

    steps.run(an_id_token_gives_paths_and_roles(&keycloak)).await;
    steps.run(parents_are_added_and_only_the_exact_name_of_an_enabled_user_counts(&keycloak)).await;
    steps.run_as("subgroups_are_listed_too", async { subgroups_are_listed_too(&keycloak) }).await;
    steps.run(a_wrong_set_up_is_an_error_and_never_an_unknown_user(&keycloak)).await;
    steps.run(a_client_key_and_a_users_id_work_too(&keycloak, &key)).await;
    steps.run(a_logout_token_is_no_login(&keycloak, &application)).await;
    steps.run(lockouts::wrong_passwords_neither_disable_nor_enable_a_user(&keycloak)).await;
    steps.run(federation::an_ldap_outage_behind_it_makes_nobody_absent(&keycloak)).await;
}

async fn a_logout_token_is_no_login(keycloak: &Keycloak, application: &Mock) {
    let url = format!("{}/realms/main", keycloak.url());
    log_in(keycloak, &url, "kim", "id_token").await;
    keycloak.log_out("main", &id(0)).await;
    let token = application.seen("/logout")[0].field("logout_token").to_owned();
    let daemon = site(&issuer(&url).replace("preferred_username", "sub")).serve().await;
    daemon.post("/v1/resolve", &json!({"token": token})).await.assert_problem(422, "invalid_token", "logout");
}

pub fn directory(url: &str, client: &str) -> String {
    format!(
        "type = 'http'\npreset = 'keycloak'\nurl = '{url}'\nrealm = 'main'\nclient_id = '{client}'\n\
         client_secret_file = 'secret'\n"
    )
}

fn issuer(url: &str) -> String {
    format!(
        "type = 'oidc'\nissuer = '{url}'\naudiences = ['yunikorn']\nusername_claim = 'preferred_username'\n"
    )
}

async fn log_in(keycloak: &Keycloak, issuer: &str, user: &str, kind: &str) -> String {
    let client = [("grant_type", "password"), ("client_id", "yunikorn"), ("scope", "openid")];
    let form = [&client[..], &[("username", user), ("password", "pw")]].concat();
    keycloak.tokens(issuer, &form).await[kind].as_str().unwrap().to_owned()
}

async fn an_id_token_gives_paths_and_roles(keycloak: &Keycloak) {
    let url = format!("{}/realms/main", keycloak.url());
    let daemon = site(&(issuer(&url) + "groups_claims = ['paths', '/realm_access/roles']")).serve().await;
    let resolve = async |kind: &str| {
        daemon.post("/v1/resolve", &json!({"token": log_in(keycloak, &url, "kim", kind).await})).await
    };
    assert_eq!(resolve("id_token").await.groups(), ["/org/eng/gpu"]);
    assert_eq!(resolve("access_token").await.groups(), ["/org/eng/gpu", "submitter"]);
    resolve("refresh_token").await.assert_problem(422, "invalid_token", "its algorithm is \"HS");
}

async fn parents_are_added_and_only_the_exact_name_of_an_enabled_user_counts(keycloak: &Keycloak) {
    let keys = directory(&keycloak.url(), "groupd");
    let daemon = site(&keys).serve().await;
    assert_eq!(daemon.lookup("kim").await.groups(), ["/org", "/org/eng", "/org/eng/gpu"]);
    assert_eq!(daemon.lookup("slash").await.groups(), ["/admins/x"]);
    // This is the subgroup `gpu` of a group that is named `org/eng`.
    keycloak.join("main", &id(12), &id(11)).await;
    assert_eq!(daemon.lookup("namesake").await.groups(), [id(10), id(11)]);
    daemon.lookup("left").await.assert_problem(404, "user_rejected", "disabled");
    for user in ["Kim", "\u{212a}im", "kim@example.org", &id(0)] {
        assert_eq!(daemon.lookup(user).await.json["found"], false, "{user}");
    }
    let daemon = site(&(keys + "nested = false\nmatch_case = false")).serve().await;
    assert_eq!(daemon.lookup("KIM").await.groups(), ["/org/eng/gpu"]);
    assert_eq!(daemon.lookup("\u{212a}im").await.json["found"], false);
}

fn subgroups_are_listed_too(keycloak: &Keycloak) {
    let site = site(&(directory(&keycloak.url(), "groupd") + "groups = { sanitize = true }"));
    site.write(
        "queues.yaml",
        "partitions: [{queues: [{name: a, submitacl: ' _org_eng_gpu,_org_eng,_ops'}]}]",
    );
    site.run(&["lint", "--queues", site.path("queues.yaml").to_str().unwrap()]).ok();
}

async fn a_wrong_set_up_is_an_error_and_never_an_unknown_user(keycloak: &Keycloak) {
    let url = keycloak.url();
    let right_token = format!("token_url = '{url}/realms/main/protocol/openid-connect/token'");
    for (keys, words) in [
        (directory(&url, "no-role"), "view-users"),
        (directory(&url, "may-only-query"), "view-users"),
        (directory(&url, "unknown"), "`client_id`"),
        (directory(&url, "groupd").replace("'main'", "'other'"), "404"),
        (directory(&url, "groupd").replace("'main'", "'other'") + &right_token + "\nlookup_by = 'id'", "404"),
        (directory(&format!("{url}/auth"), "groupd") + &right_token, "404"),
    ] {
        let daemon = site(&keys).serve().await;
        daemon.lookup(&id(0)).await.assert_problem(503, "provider_unavailable", words);
        let doctor = daemon.site.run(&["doctor"]);
        assert!(doctor.code == 1 && doctor.stdout.contains(words), "{doctor:?}");
    }
}

async fn a_client_key_and_a_users_id_work_too(keycloak: &Keycloak, key: &KeyPair) {
    let keys = directory(&keycloak.url(), "by-key").replace("client_secret_file", "client_key_file");
    let der = STANDARD.encode(AsDer::<Pkcs8V1Der>::as_der(key).unwrap().as_ref());
    let site = site(&(keys + "lookup_by = 'id'\nnested = false"));
    site.write("secret", format!("-----BEGIN PRIVATE KEY-----\r\n{der}\r\n-----END PRIVATE KEY-----\r\n"));
    let daemon = site.serve().await;
    assert_eq!(daemon.lookup(&id(0)).await.groups(), ["/org/eng/gpu"]);
    for user in ["kim", "count", &id(1)] {
        assert_eq!(daemon.lookup(user).await.json["found"], false, "{user}");
    }
}

fn realm(key: &KeyPair, application: &str) -> Value {
    let flat = memberships().map(|(group, _)| group).chain(["admins/x", ILLEGAL_GROUP]);
    let mut groups: Vec<Value> = flat.map(|name| json!({"name": name})).collect();
    groups.push(
        json!({"name": "org", "subGroups": [{"name": "eng", "subGroups": [{"id": id(9), "name": "gpu"}]}]}),
    );

    groups.push(json!({"id": id(10), "name": "org/eng", "subGroups": [{"id": id(11), "name": "gpu"}]}));

    let login = json!([{"type": "password", "value": "pw"}]);
    let person = |name: &str, groups: &[&str]| json!({"username": name, "enabled": true, "groups": groups, "credentials": login});
    let mut users: Vec<Value> = PEOPLE.iter().map(|one| person(one.name, one.groups)).collect();
    users.extend([
        json!({"id": id(0), "username": "kim", "email": "kim@example.org", "enabled": true, "credentials": login,
               "realmRoles": ["submitter"]}),
        json!({"username": "slash", "enabled": true, "groups": ["admins/x"]}),
        json!({"id": id(12), "username": "namesake", "enabled": true}),
        person("odd", &[ILLEGAL_GROUP]),
        json!({"username": "left", "enabled": false, "groups": ["ops"]}),
    ]);

    let mapper = |kind: &str, mut config: Value| {
        for place in ["id", "access", "userinfo"] {
            config[format!("{place}.token.claim")] = json!("true");
        }
        json!({"name": config.to_string(), "protocol": "openid-connect", "protocolMapper": kind, "config": config})
    };
    let mut clients = vec![json!({
        "clientId": "yunikorn", "publicClient": true, "directAccessGrantsEnabled": true,
        "attributes": {"backchannel.logout.url": format!("{application}/logout")},
        "protocolMappers": [
            mapper("oidc-group-membership-mapper", json!({"claim.name": "groups", "full.path": "false"})),
            mapper("oidc-group-membership-mapper", json!({"claim.name": "paths", "full.path": "true"})),
            mapper("oidc-audience-mapper", json!({"included.client.audience": "yunikorn"})),
        ],
    })];
    let public_key = STANDARD.encode(AsDer::<PublicKeyX509Der>::as_der(key.public_key()).unwrap().as_ref());
    for (client, authenticator, roles) in [
        ("groupd", "client-secret", &["view-users"][..]),
        ("by-key", "client-jwt", &["view-users"]),
        ("may-only-query", "client-secret", &["query-users"]),
        ("no-role", "client-secret", &[]),
    ] {
        clients.push(json!({
            "clientId": client, "serviceAccountsEnabled": true, "clientAuthenticatorType": authenticator,
            "secret": SECRET, "attributes": {"jwt.credential.public.key": public_key},
        }));
        users.push(json!({
            "username": format!("service-account-{client}"), "enabled": true, "serviceAccountClientId": client,
            "clientRoles": {"realm-management": roles},
        }));
    }
    json!({
        "realm": "main", "enabled": true, "accessTokenLifespan": 3600, "groups": groups, "users": users,
        "clients": clients, "roles": {"realm": [{"name": "submitter"}]},
        "requiredActions": [{"alias": "VERIFY_PROFILE", "providerId": "VERIFY_PROFILE", "enabled": false}],
    })
}
