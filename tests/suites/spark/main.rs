//! The real Spark and Kubeflow's Spark operator, on the real YuniKorn. Nothing is configured but a directory and queues.

mod operator;
mod site;
mod spark;

use groupd_tests::{
    Ran, Steps,
    kube::{
        ADMIN,
        chart::each,
        scene::{GATED, Scene},
        stack::Stack,
        yunikorn::in_own_network,
    },
    manual::blocks,
};
use serde_json::json;

use crate::{operator::Operator, spark::Driver};

#[test]
#[ignore = "needs root, Spark, its operator, YuniKorn, Helm, Kubernetes and slapd; run tests/run"]
fn sparks_pods_are_one_application_of_whoever_submitted_it() {
    in_own_network(async || {
        let steps = Steps::default();
        let stack = site::start(json!({})).await;
        steps.run(spark_submit_needs_only_the_recipes_role(&stack)).await;
        let _operator = Operator::start(&stack).await;
        steps.run(the_recipes_role_may_submit_to_the_operator(&stack)).await;
        steps.run(operator::a_gang_is_its_submitters(&stack)).await;
        steps.run(operator::a_scheduled_application_is_its_submitters_whomever_it_names(&stack)).await;
        steps.run(operator::a_stamp_that_yunikorn_lets_through_is_ignored(&stack)).await;
    });
}

async fn spark_submit_needs_only_the_recipes_role(stack: &Stack) {
    let scene = &Scene::named(stack, "jobs").await;
    stack.slapd.add_member("data-eng", "erin").await;
    let everyone =
        stack.cluster().get("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/test-users").await;
    let others: Vec<_> = each(&everyone["subjects"]).filter(|subject| subject["name"] != "erin").collect();
    let patch = json!({"subjects": others});
    scene
        .kubectl(ADMIN)
        .run(&format!("patch clusterrolebinding test-users --type merge -p {patch}"))
        .await
        .ok();
    site::grant(scene, &blocks("recipes.md", "Spark", "yaml")[0]).await;
    for line in blocks("recipes.md", "Spark", "sh")[0].replace("alice", "erin").lines() {
        scene.kubectl(ADMIN).run(line.strip_prefix("kubectl").unwrap()).await.ok();
    }

    let recipe = blocks("recipes.md", "Spark", "properties").remove(1);
    let settings = recipe.lines().chain(["spark.kubernetes.submission.waitAppCompletion=false"]);
    let settings: Vec<String> = settings.map(str::to_owned).collect();
    let mut submit = spark::submit(scene, &stack.cluster().kubeconfig("erin"), "cluster", &settings);
    tokio::task::spawn_blocking(move || Ran::of(&mut submit)).await.unwrap().ok();

    let pod = scene.pods("spark-role%3Ddriver", 1).await.remove(0);
    let application = scene.placed(&pod).await.is(["erin", GATED, "data-eng"]);
    let driver = Driver::of(scene, &pod).await;
    for executor in driver.executors(scene).await {
        assert_eq!(scene.placed(&executor).await, application);
    }
    driver.finish(scene).await;
}

async fn the_recipes_role_may_submit_to_the_operator(stack: &Stack) {
    let erin = stack.cluster().kubectl("erin").in_namespace("jobs");
    erin.run("auth can-i create sparkapplications.sparkoperator.k8s.io").await.ok();
}
