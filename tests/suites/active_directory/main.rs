//! The `active-directory` preset on a Samba domain controller.
//!
//! Provisioning a domain takes ten seconds, so one test runs all the checks on one domain. Ranges, which Samba
//! does not force, are in the `ldap` suite.

mod accounts;
mod forest;
mod groups;

use groupd_tests::{Steps, samba::Samba};

const MEMBERSHIPS: [&str; 5] = [
    "membership = 'token-groups'",
    "membership = 'in-chain'",
    "membership = 'member-of'",
    "membership = 'search'",
    "nested = false",
];

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Samba and root; run tests/run"]
async fn a_domain_controller_gives_the_right_groups() {
    let steps = Steps::default();
    let samba = Samba::start().await;
    samba.add("OU=Staff", &[("objectClass", "organizationalUnit")]).await;
    groups::populate(&samba).await;
    steps.run(groups::each_membership_gives_its_groups_from_the_domain_root(&samba)).await;
    steps.run(groups::a_group_base_leaves_the_other_groups_out(&samba)).await;
    steps.run(groups::another_primary_group_comes_with_its_parents(&samba)).await;
    steps.run(groups::more_groups_than_one_batch_or_page_are_all_named(&samba)).await;
    steps.run(groups::the_name_of_a_sid_is_remembered_for_its_ttl(&samba)).await;
    steps.run(groups::a_group_without_an_account_name_goes_by_its_cn_unless_that_is_taken(&samba)).await;
    steps.run(groups::nesting_leads_through_groups_outside_the_base(&samba)).await;
    steps.run(groups::a_hidden_group_is_an_error_and_not_a_short_list(&samba)).await;
    steps.run(accounts::a_user_is_found_by_account_name_or_whole_upn(&samba)).await;
    steps.run(accounts::only_enabled_users_are_found(&samba)).await;
    steps
        .run(accounts::a_managed_service_account_is_found_and_the_trace_helps_with_other_spellings(&samba))
        .await;
    steps.run(accounts::a_misconfiguration_is_an_error_that_the_doctor_explains(&samba)).await;
    steps.run(accounts::an_expired_account_is_refused(&samba)).await;
    steps.run(accounts::a_bind_account_that_is_disabled_is_called_so(&samba)).await;
    steps.run(forest::a_global_catalog_is_searched_from_the_empty_base(&samba)).await;
    steps.run(forest::controllers_and_catalogs_are_found_by_dns(&samba)).await;
    steps.run(accounts::the_remedy_for_a_hardened_domain_works(&samba)).await;
}
