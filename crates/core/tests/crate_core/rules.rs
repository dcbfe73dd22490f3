//! Name rules, and settings that cannot be meant.

use groupd_core::Priority;

use crate::fixture::{Fixture, request, user};

#[tokio::test(start_paused = true)]
async fn group_rules_run_in_their_order() {
    for (rules, given, expected) in [
        ("keep = ['yk-.*'], drop = ['yk-tmp-.*']", "yk-a,ayk-b,yk-tmp-c", "yk-a"),
        ("drop = ['a'], rename = [{ match = 'b', to = 'a' }]", "a,b", "a"),
        ("rename = [{ match = 'a(.)', to = 'b$1' }, { match = 'b.|a.', to = 'c' }]", "a1,b2,xa1", "b1,c,xa1"),
        ("rename = [{ match = 'yk-(.*)', to = '$1' }]", "yk-,yk-a", "a"),
        ("rename = [{ match = '(?<n>.)', to = '${n}_X' }], case = 'lower'", "A", "a_x"),
        (
            "case = 'upper', sanitize = true",
            "domain users,/a/é,1x,-y,ok",
            "DOMAIN_USERS,_A__u00c9,_1X,_-Y,OK",
        ),
        ("sanitize = true", "研发,财务,büro,🚀", "_u7814_u53d1,_u8d22_u52a1,b_u00fcro,_U0001f680"),
        ("keep = ['none']", "a", "nogroup"),
    ] {
        for place in ["chain", "providers.file"] {
            let fixture =
                Fixture::new(&format!("chain.providers = ['file']\n{place}.groups = {{ {rules} }}"));
            fixture["file"].set("u", given);
            for _ in 0..2 {
                assert_eq!(
                    fixture.ask(&request("user=u")).await,
                    format!("u: {expected}"),
                    "{place}: {rules}"
                );
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_directorys_groups_are_sorted_by_the_names_that_its_own_rules_give() {
    let fixture = Fixture::new(
        "chain = { providers = ['corp'], groups.rename = [{ match = 'a', to = 'z' }] }
         providers.corp.groups.rename = [{ match = 'yk-(.*)', to = '$1' }]",
    );
    fixture["corp"].set("u", "b,yk-a,yk-c");
    assert_eq!(fixture.ask(&request("user=u")).await, "u: z,b,c");
}

#[tokio::test(start_paused = true)]
async fn a_provider_with_a_group_that_rules_make_illegal_gives_none_of_its_groups() {
    for place in ["chain", "providers.corp"] {
        let fixture = Fixture::new(&format!(
            "chain.providers = ['file', 'corp']\nproviders.corp.on_error = 'skip'
             {place}.groups.rename = [{{ match = 'long.*', to = '$0$0' }}]"
        ));
        fixture["file"].set("u", "kept");
        fixture["corp"].set("u", &format!("a,long{}", "g".repeat(600)));
        assert_eq!(fixture.ask(&request("user=u")).await, "u: kept partial", "{place}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_trace_shows_each_step_and_warns_of_merged_and_unusable_names() {
    let fixture = Fixture::new(
        "chain = { providers = ['corp'], groups = { drop = ['old'], case = 'lower' } }
         providers.corp.groups.rename = [{ match = 'yk-(.*)', to = '$1' }]",
    );
    fixture["corp"].set("7", "yk-old,yk-ML,ml,x y");
    let (answer, trace) =
        fixture.resolver.chain(None).unwrap().explain(&request("user=7"), Priority::Lookup).await;
    assert_eq!(serde_json::to_string(&answer.unwrap().groups).unwrap(), r#"["ml","x y"]"#);
    assert_eq!(
        serde_json::to_value(&trace.providers[0].groups[3]).unwrap(),
        serde_json::json!({
            "raw": "yk-old",
            "provider_steps": [{"rule": "rename", "pattern": "yk-(.*)", "result": "old"}],
            "chain_steps": [{"rule": "drop", "pattern": "old", "result": null}],
            "result": null,
        })
    );
    let expected = [
        r#"turn "ml" and "yk-ML" into one group"#,
        r#"rejects applications of user "7""#,
        r#"makes it "x_y""#,
    ];
    assert_eq!(trace.warnings.len(), expected.len());
    assert!(trace.warnings.iter().zip(expected).all(|(warning, words)| warning.contains(words)), "{trace:?}");
}

#[tokio::test(start_paused = true)]
async fn providers_start_from_the_chains_name_and_an_invalidation_follows_it() {
    let fixture = Fixture::new(
        "chain = { providers = ['corp'], user.case = 'lower' }
         providers.corp.user = { keep = ['oidc:.*'], rename = [{ match = 'oidc:(.*)', to = '$1' }] }",
    );
    fixture["corp"].set("alice", "ml");
    assert_eq!(fixture.lookup("alice").await, "alice: nogroup unknown");
    for name in ["OIDC:Alice", "oidc:alice", "alice"] {
        assert_eq!(fixture.lookup("OIDC:Alice").await, "oidc:alice: ml");
        assert_eq!(fixture.resolver.invalidate(&[&user(name)])[0], 1, "{name}");
    }
    assert_eq!(*fixture["corp"].asked.lock().unwrap(), ["alice"; 3]);
}

#[tokio::test(start_paused = true)]
async fn an_invalidation_forgets_the_user_in_every_letter_case_and_nobody_else() {
    let fixture = Fixture::new("chain.providers = ['corp']");
    for name in ["Jürgen", "JÜRGEN", "jurgen"] {
        fixture.lookup(name).await;
    }
    assert_eq!(fixture.resolver.invalidate(&[&user("jürgen")])[0], 2);
    let left: Vec<_> = fixture.source("corp").cached().map(|cached| cached.user).collect();
    assert_eq!(left, [user("jurgen")]);
}

#[tokio::test]
async fn a_setting_that_cannot_be_meant_is_reported_at_its_key() {
    for (config, expected) in [
        ("providers = []", "chains.default.providers: the chain names no provider"),
        ("providers = ['ldap']", "chains.default.providers: there is no provider \"ldap\""),
        ("providers = ['file', 'file']", "chains.default.providers: \"file\" is listed twice"),
        ("providers = ['file']\nrequire = ['corp']", "chains.default.require: \"corp\" is not among"),
        ("providers = ['file']\ndefault_groups = []", "chains.default.default_groups: an empty list"),
        (
            "providers = ['file']\nuser.drop = ['a']",
            "chains.default.user.drop: a chain's `user` rules take only",
        ),
        ("providers = ['file']\nuser.sanitize = true", "chains.default.user.sanitize: only group names"),
        ("providers = ['file']\ngroups.keep = []", "chains.default.groups.keep: an empty list"),
        (
            "providers = ['file']\ngroups.rename = [{ match = '(a)', to = '$1_x' }]",
            "chains.default.groups.rename[0].to: '(a)' has no capture group \"1_x\"",
        ),
        ("providers = ['corp']\n[providers.corp]\ntimeout = '0s'", "corp.timeout: it must be above zero"),
    ] {
        let problems = Fixture::unchecked(&format!("[chain]\n{config}")).report.problems;
        assert!(
            problems.len() == 1 && problems[0].to_string().starts_with(expected),
            "{config}: {problems:?}"
        );
    }
}

#[tokio::test]
async fn a_shell_wildcard_in_any_rule_is_refused() {
    let rules = "keep = ['yk-*'], drop = ['system:*'], rename = [{ match = 'a-*', to = 'b' }]";
    let report =
        Fixture::unchecked(&format!("chain = {{ providers = ['file'], groups = {{ {rules} }} }}")).report;
    let keys: Vec<_> =
        report.problems.iter().flat_map(|found| found.key.strip_prefix("chains.default.groups.")).collect();
    assert_eq!(keys, ["keep", "drop", "rename[0].match"]);
}
