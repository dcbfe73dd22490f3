//! The crate's public functions. tests/suites/queues compares its placements with YuniKorn's own.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod lint;
mod pods;
mod predicting;
mod reading;

use groupd_core::Answer;
use groupd_queues::{Partition, Prediction, Submission};

const QUEUES: &str = r#"partitions:
  - name: default
    placementrules:
      - name: provided
      - name: fixed
        value: root.etl
        filter: {groups: [data]}
      - name: fixed
        value: root.shared
    queues:
      - name: root
        queues:
          - name: etl
            submitacl: " data"
            limits:
              - groups: [data]
                maxresources: {vcore: 1500m, memory: 16Gi}
          - name: ml
            submitacl: "lead ml"
          - name: shared
            submitacl: "*"
"#;

/// [`QUEUES`] with one change.
fn with(old: &str, new: &str) -> String {
    assert!(QUEUES.contains(old), "{old}");
    QUEUES.replacen(old, new, 1)
}

fn read(text: &str) -> Partition {
    Partition::read(text.as_bytes(), "default").unwrap()
}

/// The report for `who`, which is a user and their groups, in the namespace `apps`.
fn report(text: &str, who: &str, queue: &str) -> Prediction {
    read(text).report(Submission::new(&identity(who), Some("apps"), Some(queue)))
}

/// The answer for a user and their groups, separated by spaces.
fn identity(who: &str) -> Answer {
    let mut names = who.split(' ');
    let user = names.next().unwrap().parse().unwrap();
    let groups = names.map(|name| name.parse().unwrap()).collect();
    Answer::whole(user, groups)
}
