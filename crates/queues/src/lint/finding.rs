//! A finding, and the location in the configuration that it is about.

use serde::Serialize;

/// Something in the configuration that does not do what it seems to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// Its kind, as docs/queues.md lists them.
    pub finding: &'static str,
    /// The queue that it is about; `None` for the partition, or for a rule that names no one queue.
    pub queue: Option<String>,
    /// Where it stands in the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
    /// What is wrong.
    pub message: String,
    /// What to do.
    pub remedy: String,
}

impl Finding {
    /// The kind for a name that only a provider which cannot list its groups might yield.
    pub const CANNOT_TELL: &str = "cannot_tell";
}

/// Where something stands.
#[derive(Clone)]
pub(super) struct Location {
    pub(super) queue: Option<String>,
    pub(super) line: u64,
    /// Such as `the submitacl` or `the filter of placement rule 2`.
    pub(super) what: String,
}

impl Location {
    pub(super) fn in_queue(path: &str, line: u64, what: impl Into<String>) -> Self {
        Self { queue: Some(path.to_owned()), line, what: what.into() }
    }

    /// `predicate` goes on from what stands here.
    pub(super) fn finding(
        &self,
        finding: &'static str,
        predicate: impl AsRef<str>,
        remedy: impl Into<String>,
    ) -> Finding {
        let message = format!("{} {}", self.what, predicate.as_ref());
        Finding { finding, queue: self.queue.clone(), line: Some(self.line), message, remedy: remedy.into() }
    }
}
