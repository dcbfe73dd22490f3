//! groupd as its chart configures it, beside the real YuniKorn, API server and slapd. YuniKorn's REST API is the judge.

mod api_server;
mod audit;
mod callers;
mod everyday;
mod gangs;
mod guide;
mod intruders;
mod operators;
mod queues;
mod recipes;
mod why;

use futures_util::{FutureExt, future::join_all};
use groupd_tests::{
    Steps,
    kube::{
        scenarios,
        scene::Scene,
        stack::{BACKUP, DELEGATE, Stack},
        yunikorn::{configure, in_own_network},
    },
};
use serde_json::{Value, json};

use crate::guide::Guide;

const ROUNDS: [&str; 2] = ["behind", "bypassed"];

/// `values` with the trust and the policy that the scenarios need, and a cache that soon forgets.
fn with_front_ends(mut values: Value) -> Value {
    let admission = &mut values["config"]["admission"];
    admission["external_users"] = json!([BACKUP]);
    admission["delegates"] =
        json!([{"submitter": DELEGATE, "namespaces": ["delegate-.+"], "users": ["alice"]}]);
    values["config"]["cache"]["ttl"] = "1s".into();
    values["config"]["yunikorn"]["interval"] = "500ms".into();
    values["config"]["providers"]["corp"]["timeout"] = "20s".into();
    values["webhook"]["timeoutSeconds"] = 30.into();
    values["policy"]["requireYuniKorn"] = true.into();
    values
}

/// Runs these scenarios at once, each in the namespace `NAME-ROUND`.
macro_rules! run_scenarios {
    ($steps:expr, $stack:expr, $round:expr; $($namespace:literal: $scenario:path,)*) => {
        join_all([$(async {
            let scenario = async { $scenario(&Scene::new($stack, $namespace, $round).await).await };
            $steps.run_as(&format!("{} in round {}", stringify!($scenario), $round), scenario).await
        }
        .boxed_local()),*])
        .await;
    };
}

#[test]
#[ignore = "needs root, YuniKorn, Helm, Kubernetes and slapd; run tests/run"]
fn with_only_a_directory_every_pod_is_its_persons_and_nobody_elses() {
    in_own_network(async || {
        let steps = Steps::default();
        let stack = &Stack::start_with(&scenarios::directory(), &[]).await;
        operators::install(stack).await;
        operators::plant_an_owner(&Scene::new(stack, "planted", "alone").await).await;
        stack.install(&stack.follow_the_guide().await).await;
        run_scenarios! { steps, stack, "alone";
            "team": everyday::a_pod_that_asks_for_no_queue_lands_in_its_teams,
            "inherit": everyday::executors_join_their_driver,
            "kinds": operators::every_known_kind_passes_its_submitter_on,
            "nested": operators::children_follow_their_parent_and_are_not_rewritten,
            "forged": operators::a_forged_reference_gives_nobodys_identity,
            "planted": operators::a_planted_owner_does_not_count,
            "tokens": callers::a_finished_pods_token_acts_for_nobody,
            "service": callers::a_shared_service_acts_only_for_its_own_application,
        }
        steps.run(callers::the_audit_names_the_entry_for_a_services_pods(stack)).await;
    });
}

#[test]
#[ignore = "needs root, YuniKorn, Helm, Kubernetes and slapd; run tests/run"]
fn nobody_runs_in_anothers_application_on_either_set_up() {
    in_own_network(async || {
        let steps = Steps::default();
        let mut stack = Stack::start().await;
        for round in ROUNDS {
            everyday::create_an_old_deployment(&Scene::new(&stack, "old", round).await).await;
        }
        let guide = Guide::open(&stack);
        guide.roll_out(&stack).await;
        for round in ROUNDS {
            if round == "bypassed" {
                guide.hand_identity_over(&stack).await;
            }
            guide.verify(&stack).await;
            stack.install(&with_front_ends(guide.values())).await;
            scenarios(&steps, &stack, round).await;
            steps.run(gangs::a_restart_of_the_scheduler_keeps_a_gangs_owner(&mut stack, round)).await;
        }
        steps.run(api_server::reads_are_shared_and_their_failure_denies_only_who_needs_them(&stack)).await;
        steps.run(everyday::running_pods_outlast_groupd(&stack)).await;
        steps.run(queues::stories(&stack)).await;
        guide.roll_back(&stack).await;
    });
}

#[test]
#[ignore = "needs root, YuniKorn, Helm, Kubernetes and slapd; run tests/run"]
fn the_guide_the_recipes_and_the_audit_work_as_they_are_written() {
    in_own_network(async || {
        let steps = Steps::default();
        let mut stack = Stack::start().await;
        audit::create_old_objects(&stack).await;
        let guide = Guide::open(&stack);
        guide.ten_commands_reach_a_gated_queue(&stack).await;

        let mut values = recipes::with_all(audit::with_custom_kinds(guide.values()));
        values["config"]["providers"]["corp"]["timeout"] = "20s".into();
        values["webhook"]["timeoutSeconds"] = 30.into();
        stack.install(&values).await;
        guide.hand_identity_over(&stack).await;
        steps.run(audit::old_objects_are_found_and_their_remedies_work(&guide, &stack)).await;
        steps.run(audit::a_lost_group_and_a_leaver_are_found(&guide, &stack)).await;

        let configs = stack.cluster().get("/api/v1/namespaces/yunikorn/configmaps/yunikorn-configs").await;
        let queues = configs["data"]["queues.yaml"]
            .as_str()
            .unwrap()
            .replace("\" data-eng", "\" team-data-eng,data-eng");
        configure(
            stack.cluster(),
            json!({"queues.yaml": queues.replace("[data-eng]", "[data-eng, team-data-eng]")}),
        )
        .await;
        let has_it = async || {
            stack
                .exec("queues team-x --group team-data-eng")
                .await
                .stdout
                .contains("root.data-eng")
                .then_some(())
        };
        groupd_tests::eventually("YuniKorn has the team's ACL", has_it).await;
        tokio::join!(
            steps.run(recipes::gitops(&stack)),
            steps.run(recipes::jupyterhub(&stack)),
            steps.run(recipes::airflow(&stack)),
            steps.run(recipes::ci_runners(&stack)),
            steps.run(recipes::amazon_eks(&stack)),
        );
        steps.run(recipes::backup_and_restore(&stack)).await;
        assert!(stack.exec("audit").await.stdout.starts_with("0 findings"), "teams are no leavers");

        steps.run(audit::an_outage_is_an_error_and_no_list(&mut stack)).await;
        steps.run(audit::a_change_of_values_in_an_outage_stops_no_cached_user(&stack, values)).await;
    });
}

/// Runs these at once, each in the namespace `SCENARIO-ROUND`, and then removes their pods.
async fn scenarios(steps: &Steps, stack: &Stack, round: &str) {
    run_scenarios! { steps, stack, round;
        "named": intruders::naming_anothers_id_from_any_namespace_joins_nothing,
        "first": intruders::taking_an_id_first_takes_nobodys_job,
        "moved": intruders::a_running_pod_cannot_move_to_another_application,
        "plain": intruders::plain_pods_of_two_users_stay_apart,
        "leaver": intruders::a_live_application_does_not_keep_a_lost_group_for_plain_pods,
        "restore": intruders::a_restore_brings_no_revoked_group_back,
        "outside": intruders::no_pod_avoids_the_scheduler,
        "forged": gangs::a_placeholder_without_its_owner_is_denied,
        "inherit": everyday::executors_join_their_driver,
        "delegate": everyday::executors_join_their_driver_by_a_delegate,
        "queues": everyday::one_users_plain_pods_get_the_queues_that_they_ask_for,
        "kinds": everyday::the_pods_of_workloads_run_as_their_submitter,
        "apply": everyday::a_file_can_be_applied_again,
        "old": everyday::a_deployment_that_selects_on_the_id_does_not_run_away,
    }
    stack.clear(round).await;
}
