//! groupd and YuniKorn's own core are given the same configurations and applications, and must agree.

use std::{collections::BTreeMap, fs::File, process::Command};

use groupd_core::Answer;
use groupd_queues::{Finding, Holder, Partition, Prediction, Submission};
use groupd_tests::{Ran, Site, process::tools_folder};
use serde_json::{Value, json};

use crate::{generator::Generator, validation::is_refused};

const CONFIGURATIONS: usize = 800;
const APPLICATIONS: usize = 10;

/// Words of groupd's reports, each of which stands for a kind of outcome.
const KINDS: [&str; 27] = [
    r#"{"rule":"provided","outcome":"placed"}"#,
    r#"{"rule":"user","outcome":"placed"}"#,
    r#"{"rule":"tag","value":"namespace","outcome":"placed"}"#,
    r#"{"rule":"fixed","value":"root.a","outcome":"placed"}"#,
    r#"{"rule":"fixed","value":"a","outcome":"placed"}"#,
    r#"{"rule":"default","outcome":"placed"}"#,
    "no queue was asked for",
    "no application has the tag",
    "its filter passes only",
    "its filter denies",
    "its filter passes nobody",
    "that match",
    "its parent rule yields nothing",
    "is not a configured queue",
    "is a parent queue",
    "admit only",
    "admit nobody",
    "admits everybody",
    "is in the adminacl",
    "no placement rule matched",
    "does not accept the username",
    "cannot be a queue",
    "no queue can be made below it",
    "the first of the user's groups",
    "name none of the user's groups",
    "no limit of the queue",
    "would do",
];

pub fn ask_yunikorn(questions: &[Value]) -> Vec<Value> {
    let site = Site::new("");
    site.write("questions", questions.iter().map(|question| format!("{question}\n")).collect::<String>());
    let mut oracle = Command::new(tools_folder().join("yunikorn/oracle"));
    let answers = Ran::of(oracle.stdin(File::open(site.path("questions")).unwrap())).ok();
    answers.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn predict(partition: &Partition, application: &Value) -> Prediction {
    let groups = application["groups"]
        .as_array()
        .unwrap()
        .iter()
        .map(|group| group.as_str().unwrap().parse().unwrap());
    let user = application["user"].as_str().unwrap().parse().unwrap();
    let identity = Answer::whole(user, groups.collect());
    partition.report(Submission::new(
        &identity,
        application["namespace"].as_str(),
        application["queue"].as_str(),
    ))
}

fn tightest(prediction: &Prediction) -> Value {
    let mut tightest = BTreeMap::new();
    let limits = prediction.limits.iter().filter(|limit| limit.holder != Holder::Queue);
    for (resource, max) in limits.flat_map(|limit| &limit.max.resources) {
        tightest.entry(resource).and_modify(|least: &mut u64| *least = *max.min(least)).or_insert(*max);
    }
    if tightest.is_empty() { Value::Null } else { json!(tightest) }
}

#[test]
#[ignore = "needs YuniKorn; run tests/run"]
fn groupd_and_yunikorn_agree_on_queue_rejection_charged_group_and_limits() {
    let seed = std::env::var("GROUPD_TEST_SEED").map_or(13, |seed| seed.parse().unwrap());
    let mut generator = Generator::new(seed);
    let question = |_| {
        let config = generator.config();
        json!({ "config": config, "applications": (0..APPLICATIONS).map(|_| generator.application()).collect::<Value>() })
    };
    let questions: Vec<Value> = (0..CONFIGURATIONS).map(question).collect();
    let answers = ask_yunikorn(&questions);
    assert_eq!(answers.len(), CONFIGURATIONS);

    let (mut cases, mut seen) = (0, BTreeMap::<&str, usize>::from(KINDS.map(|kind| (kind, 0))));
    let (mut refused, mut created, mut with_dots, mut with_capitals) = (0, 0, 0, 0);
    let (mut elsewhere, mut unpredicted) = (0, 0);
    for (question, answer) in questions.iter().zip(&answers) {
        let config = question["config"].as_str().unwrap();
        let written = Partition::read(config.as_bytes(), "default");
        let Some(served) = answer["served"].as_str() else {
            assert!(is_refused(config), "{}\n{config}", answer["refused"]);
            refused += 1;
            continue;
        };
        let written = written.unwrap_or_else(|broken| panic!("{broken}, which YuniKorn loads:\n{config}"));
        let served = Partition::read(served.as_bytes(), "default").unwrap();
        let findings = written.lint(None);
        assert!(!written.is_invalid(), "{findings:?}\n{config}");
        with_capitals += usize::from(findings.iter().any(|finding| finding.finding == "dead_limit"));
        let outcomes = answer["outcomes"].as_array().unwrap();
        for (application, theirs) in question["applications"].as_array().unwrap().iter().zip(outcomes) {
            let ours = predict(&written, application);
            let (report, context) =
                (serde_json::to_string(&ours).unwrap(), || format!("{application}\n{theirs}\n{config}"));
            // The warning takes the indexed way through the rules.
            match (theirs["queue"].as_str(), application["queue"].as_str().unwrap_or_default()) {
                (Some(queue), asked) if !asked.is_empty() => {
                    let asked = asked.to_ascii_lowercase();
                    let is_in_path = |name: &str| format!(".{queue}.").contains(&format!(".{name}."));
                    let is_right = match &ours.warning {
                        Some(warning) => {
                            queue != asked && warning.contains(&format!("into {queue}, not into"))
                        }
                        None => is_in_path(&asked) || is_in_path(&asked.replace('.', "_dot_")),
                    };
                    assert!(is_right, "{report}\n{}", context());
                    elsewhere += usize::from(ours.warning.is_some());
                }
                (queue, _) => assert_eq!(ours.warning.is_some(), queue.is_none(), "{report}\n{}", context()),
            }
            // Each application has a scheduler of its own, in which no other has created a queue.
            if let Some(why) = &ours.cannot_predict {
                let outcome = theirs["queue"]
                    .as_str()
                    .map_or("is rejected".into(), |queue| format!("lands in {queue}"));
                assert!(why.ends_with(&format!("if not, the pod {outcome}")), "{why}\n{}", context());
                unpredicted += 1;
                continue;
            }
            assert_eq!(
                [json!(ours.lands_in), json!(ours.charged_group), tightest(&ours)],
                ["queue", "group", "headroom"].map(|key| theirs[key].clone()),
                "{report}\n{}",
                context()
            );
            assert_eq!(ours, predict(&served, application), "{}", context());
            if let Some(queue) = theirs["queue"].as_str() {
                let open = ours.queues.iter().find(|open| open.queue == queue);
                assert!(
                    open.is_none_or(|open| json!(open.charged_group) == theirs["group"]),
                    "{}",
                    context()
                );
                created += usize::from(open.is_none());
                with_dots += usize::from(queue.contains("_dot_"));
                let is_closed = |finding: &&Finding| {
                    finding.finding == "admits_nobody"
                        && ["root", queue].contains(&finding.queue.as_deref().unwrap())
                };
                assert_eq!(findings.iter().find(is_closed), None, "{}", context());
                let placer = format!("placement rule {} never", ours.placement.len());
                assert!(
                    !findings.iter().any(|finding| finding.message.starts_with(&placer)),
                    "{placer}: {}",
                    context()
                );
                let charged = format!("for group {} never", theirs["group"].as_str().unwrap_or_default());
                let mut shadowed = findings.iter().filter(|finding| finding.message.contains(&charged));
                let is_on_path = |above: &str| format!("{queue}.").starts_with(&format!("{above}."));
                assert!(
                    !shadowed.any(|finding| is_on_path(finding.queue.as_deref().unwrap())),
                    "{charged}: {}",
                    context()
                );
            }
            seen.iter_mut().for_each(|(kind, count)| *count += usize::from(report.contains(kind)));
            cases += 1;
        }
    }
    seen.extend([
        ("refused", refused),
        ("created", created),
        ("elsewhere", elsewhere),
        ("unpredicted", unpredicted),
        ("dots", with_dots),
        ("capitals", with_capitals),
    ]);
    println!("{cases} cases: {seen:#?}");
    assert!(cases >= 5000, "only {cases} cases");
    assert!(seen.values().all(|count| *count >= 5), "{seen:#?}");
}
